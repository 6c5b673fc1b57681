//! The review page's first view: all that a browser asks for until it has the list of blocks and the newest in full.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Instant;

use crate::GROUNDSTOP;
use crate::measure::peak_mebibytes_of;
use crate::place::Place;

/// Milliseconds and peak MiB. The server has only just started, so it is counting the log meanwhile.
pub fn measure(place: &Place) -> (f64, f64) {
    let mut terminal = place.command("script");
    terminal.args(["-qfc", &format!("echo $$; exec {} review", shell_words::quote(GROUNDSTOP)), "/dev/null"]);
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut screen = BufReader::new(terminal.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (process, shown) = (screen.next().unwrap(), screen.next().unwrap());
    let (host, code) =
        shown.split_once("http://").and_then(|(_, link)| link.trim().split_once("/#code=")).expect(&shown);
    let ask = |request: &str, secret: &str, body: &str| {
        let headers = format!("Host: {host}\r\nOrigin: http://{host}\r\nAuthorization: Bearer {secret}");
        let text = format!("{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        stream.write_all(text.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    };

    let start = Instant::now();
    for path in ["", "review.css", "review.js", "list.js", "server.js"] {
        ask(&format!("GET /{path}"), "", "");
    }
    let secret = ask("POST /unlock", "", code);
    let list = ask("GET /pages/records", &secret, "");
    let ids: Vec<_> = list.split(r#"data-id=""#).skip(1).map(|rest| &rest[..16]).collect();
    let newest = ask(&format!("GET /record?id={}", ids[0]), &secret, "");
    let measured = (start.elapsed().as_secs_f64() * 1000.0, peak_mebibytes_of(process.trim().parse().unwrap()));

    assert!(!ids.is_empty() && newest.contains("Blocked"), "{list}");
    terminal.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    terminal.wait().unwrap();
    measured
}
