//! The enclosure's proxy. It is private to its crate, so its source is compiled again here.

#[allow(dead_code, reason = "the enclosure uses the rest")]
#[path = "../../../../missions/src/learn/enclosure"]
mod enclosure {
    mod network;
    mod proxy;
    mod upstream;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use network::Host;

    /// Sends `request` through the proxy. Whatever host it names, it is passed on to a listener of our own.
    pub async fn exchange(request: &[u8]) -> std::io::Result<()> {
        let (sender, mut errands) = tokio::sync::mpsc::unbounded_channel();
        let (next, address) = (TcpListener::bind("127.0.0.1:0").await?, proxy::start(sender).await?);
        let mut client = TcpStream::connect(address).await?;
        client.write_all(request).await?;
        client.shutdown().await?;
        let passing_on = async {
            let Some(proxy::Errand::Admit { host, is_secure, answer }) = errands.recv().await else { return Ok(()) };
            let ours = Host { name: "127.0.0.1".into(), port: next.local_addr()?.port() };
            answer.send(Ok(Some(upstream::Upstream::Http { host: ours, headers: String::new() }))).ok();
            let (mut server, mut received) = (next.accept().await?.0, Vec::new());
            server.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            server.read_to_end(&mut received).await?;
            let named = super::only_host(&received);
            assert!(Host::parse(&named, (!is_secure).then_some(80)).as_ref() == Some(&host), "{named} is not {host}");
            Ok(())
        };
        let mut answer = Vec::new();
        tokio::select! {
            passed = passing_on => passed,
            read = client.read_to_end(&mut answer) => read.map(drop),
        }
    }
}

use super::Target;

const REQUESTS: [&str; 3] = [
    "CONNECT [::1]:443 HTTP/1.1\r\n\r\nhello",
    "POST http://example.com:81/a?b HTTP/1.1\r\nHost: other\r\nContent-Length: 2\r\nUpgrade: a\r\n\r\nab",
    "PUT http://EXAMPLE.com. HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nab\r\n0\r\nA: b\r\n\r\n",
];

pub fn targets() -> Vec<Target> {
    let run = |request: &[u8]| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        // The proxy may hang up at any point.
        runtime.block_on(enclosure::exchange(request)).ok();
    };
    vec![Target::of_bytes("proxy", &["missions/src/learn/enclosure/proxy.rs"], || REQUESTS.into(), run)]
}

fn only_host(request: &[u8]) -> String {
    let mut headers = [httparse::EMPTY_HEADER; 300];
    let mut parsed = httparse::Request::new(&mut headers);
    assert!(parsed.parse(request).unwrap().is_complete());
    let hosts: Vec<_> = parsed.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host")).collect();
    assert_eq!(hosts.len(), 1);
    String::from_utf8_lossy(hosts[0].value).into_owned()
}
