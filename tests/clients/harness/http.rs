//! As much of an HTTP server as a scripted model needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::Value;

/// Listens on loopback, and returns the port. `answer` turns a POST's path and body into events to stream.
pub(super) fn listen(answer: impl Fn(&str, &Value) -> Option<Vec<Value>> + Send + Sync + 'static) -> u16 {
    listen_raw(move |path, _, body| Some(streamed(&answer(path, body)?)))
}

/// A content type and a body.
type Reply = (&'static str, String);
type Answer = dyn Fn(&str, &[String], &Value) -> Option<Reply>;

/// The same, for an `answer` that also reads the request's head, or replies with something else.
pub fn listen_raw(answer: impl Fn(&str, &[String], &Value) -> Option<Reply> + Send + Sync + 'static) -> u16 {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            thread::spawn(move || serve(&stream, &*answer));
        }
    });
    port
}

fn serve(mut stream: &TcpStream, answer: &Answer) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.strip_prefix("POST ")?.split([' ', '?']).next());
    let Some((kind, body)) = path.and_then(|path| answer(path, &head, &serde_json::from_slice(&body).ok()?)) else {
        return stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    };
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close");
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub fn streamed(events: &[Value]) -> Reply {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    ("text/event-stream", events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect())
}
