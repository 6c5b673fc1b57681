//! The HTTP proxy on loopback through which commands reach hosts. It dials only the host that was asked about.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use groundstop_preflight::printable;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy, copy_bidirectional};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};

use super::network::{self, Host};
use super::upstream::Upstream;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 256;
/// These are about the way to us, or are written anew.
const NOT_PASSED_ON: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

pub(super) enum Errand {
    /// The answer is the proxy to go through, if any, or else the refusal.
    Admit {
        host: Host,
        is_secure: bool,
        answer: oneshot::Sender<Result<Option<Upstream>, String>>,
    },
    Reached(Host),
}

type Errands = mpsc::UnboundedSender<Errand>;

/// It serves until the runtime ends.
pub(super) async fn start(errands: Errands) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((client, peer)) if is_ours(peer, address) => drop(tokio::spawn(serve(client, errands.clone()))),
                Ok(_) => {}
                // Descriptors may have run out.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    });
    Ok(address)
}

/// Other users of this machine are not to have the use of it, or of the user's own proxy behind it.
fn is_ours(peer: SocketAddr, proxy: SocketAddr) -> bool {
    let user = rustix::process::geteuid().as_raw();
    let is_there =
        || network::sockets().any(|it| it.port == peer.port() && it.peers_port == proxy.port() && it.user == user);
    // The table can skip a line while others come and go.
    (0..3).any(|_| is_there())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    Bytes(u64),
    Chunks,
}

struct Request {
    host: Host,
    /// `None` for `CONNECT`.
    plain: Option<Plain>,
}

struct Plain {
    method: String,
    authority: String,
    path: String,
    /// From the end of the first line's target.
    rest: Vec<u8>,
    body: Body,
    upgrades: bool,
}

async fn serve(mut client: TcpStream, errands: Errands) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (from_client, mut to_client) = client.split();
    let mut from_client = BufReader::new(from_client);
    let Some(Request { host, plain }) = parse(&read_head(&mut from_client).await?) else {
        return refuse(&mut to_client, 400, "groundstop: this is no request that an HTTP proxy takes").await;
    };
    let (answer, answered) = oneshot::channel();
    errands.send(Errand::Admit { host: host.clone(), is_secure: plain.is_none(), answer }).ok();
    let upstream = match answered.await.map_err(io::Error::other)? {
        Err(told) => return refuse(&mut to_client, 403, &told).await,
        Ok(Some(Upstream::Unusable)) => {
            return refuse(&mut to_client, 502, "groundstop: the user's own proxy is not an HTTP one").await;
        }
        Ok(Some(Upstream::Http { host, headers })) => Some((host, headers)),
        Ok(None) => None,
    };
    let next = upstream.as_ref().map_or(&host, |(proxy, _)| proxy);
    let mut server = match TcpStream::connect((next.name.as_str(), next.port)).await {
        Ok(server) => server,
        // An answer would look like the server's, and programs that wait for one to come up would go on.
        Err(error) if plain.is_some() => return Err(error),
        Err(error) => return refuse(&mut to_client, 502, &format!("groundstop: cannot reach {next}: {error}")).await,
    };
    server.set_nodelay(true)?;
    let credentials = upstream.as_ref().map(|(_, headers)| headers.as_str());
    let Some(plain) = plain else {
        let head = match credentials {
            Some(headers) => tunnel(&mut server, &host, headers).await?,
            None => b"HTTP/1.1 200 Connection established\r\n\r\n".to_vec(),
        };
        to_client.write_all(&head).await?;
        if head.get(9) != Some(&b'2') {
            return Ok(());
        }
        errands.send(Errand::Reached(host)).ok();
        return copy_bidirectional(&mut tokio::io::join(from_client, to_client), &mut server).await.map(drop);
    };
    errands.send(Errand::Reached(host)).ok();
    let Plain { method, authority, path, rest, body, upgrades } = plain;
    let origin = credentials.map(|_| format!("http://{authority}")).unwrap_or_default();
    let (start, end) = (format!("{method} {origin}{path}"), format!("{}\r\n", credentials.unwrap_or_default()));
    server.write_all(&[start.as_bytes(), &rest, end.as_bytes()].concat()).await?;
    // The user's proxy would take what follows for another request, to any host.
    if upgrades && credentials.is_none() {
        return copy_bidirectional(&mut tokio::io::join(from_client, to_client), &mut server).await.map(drop);
    }
    let (mut from_server, mut to_server) = server.split();
    let sending = async {
        // A server may answer before it has read all.
        if send_body(&mut from_client, &mut to_server, body).await.is_err()
            || from_client.fill_buf().await.is_ok_and(<[u8]>::is_empty)
        {
            to_server.shutdown().await.ok();
            std::future::pending::<()>().await;
        }
    };
    // A client that sends a second request here is cut off, and asks again on a new connection.
    tokio::select! {
        copied = copy(&mut from_server, &mut to_client) => copied.map(drop),
        () = sending => Ok(()),
    }
}

async fn read_head(from: &mut (impl AsyncBufReadExt + Unpin)) -> io::Result<Vec<u8>> {
    let (mut limited, mut head) = (from.take(MAX_HEAD_BYTES), Vec::new());
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && limited.read_until(b'\n', &mut head).await? > 0 {}
    Ok(head)
}

/// Asks the user's proxy for a tunnel, and returns its answer.
async fn tunnel(proxy: &mut TcpStream, host: &Host, headers: &str) -> io::Result<Vec<u8>> {
    proxy.write_all(format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n").as_bytes()).await?;
    // What follows the head is the host's.
    read_head(&mut BufReader::with_capacity(1, proxy)).await
}

fn parse(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok().filter(httparse::Status::is_complete)?;
    let (method, target) = request.method.zip(request.path)?;
    if method == "CONNECT" {
        return Some(Request { host: Host::parse(target, None)?, plain: None });
    }
    let address = target.get(7..).filter(|_| target[..7].eq_ignore_ascii_case("http://"))?;
    let (authority, path) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
    let named = |name: &str| -> Vec<_> {
        let found = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).trim().to_lowercase()).collect()
    };
    let body = match (&named("content-length")[..], &named("transfer-encoding")[..]) {
        ([], []) => Body::Bytes(0),
        ([length], []) if !length.starts_with('+') => Body::Bytes(length.parse().ok()?),
        ([], [coding]) if coding == "chunked" => Body::Chunks,
        _ => return None,
    };
    let upgrades = !named("upgrade").is_empty();
    let connection = if upgrades { "Upgrade" } else { "close" };
    // Another name there could lead a shared server to another site.
    let mut rest =
        format!(" HTTP/1.{}\r\nHost: {authority}\r\nConnection: {connection}\r\n", request.version?).into_bytes();
    for header in request.headers.iter().filter(|it| !NOT_PASSED_ON.contains(&it.name.to_lowercase().as_str())) {
        rest.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    let path = if path.starts_with('/') { path.to_owned() } else { format!("/{path}") };
    let plain = Plain { method: method.to_owned(), authority: authority.to_owned(), path, rest, body, upgrades };
    Some(Request { host: Host::parse(authority, Some(80))?, plain: Some(plain) })
}

/// Passes on one request's body, and nothing after it.
async fn send_body(from: &mut BufReader<ReadHalf<'_>>, to: &mut WriteHalf<'_>, body: Body) -> io::Result<()> {
    if let Body::Bytes(length) = body {
        return copy(&mut from.take(length), to).await.map(drop);
    }
    loop {
        let mut line = Vec::new();
        from.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).await?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(ErrorKind::InvalidData.into());
        };
        to.write_all(format!("{size:x}\r\n").as_bytes()).await?;
        copy(&mut from.take(size), to).await?;
        // After the last chunk come trailers, which are dropped.
        while !matches!(&line[..], b"\r\n" | b"") {
            line.clear();
            from.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).await?;
        }
        to.write_all(b"\r\n").await?;
        if size == 0 {
            return Ok(());
        }
    }
}

/// Some programs show only the first line of an answer to `CONNECT`.
async fn refuse(client: &mut WriteHalf<'_>, status: u16, text: &str) -> io::Result<()> {
    let (text, kind) = (printable(text), "Content-Type: text/plain; charset=utf-8\r\nConnection: close");
    let length = text.len() + 1;
    client
        .write_all(format!("HTTP/1.1 {status} {text}\r\n{kind}\r\nContent-Length: {length}\r\n\r\n{text}\n").as_bytes())
        .await
}
