//! The model's download and the embeddings endpoint, against loopback servers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use groundstop_missions::learn::meaning::{Embed, Embedder, Model};
use serde_json::json;

use super::MODEL;
use crate::harness::http::listen_raw;
use crate::support::jail::{Jail, jailed};

#[test]
fn an_endpoint_is_asked_once_without_secrets_and_a_bad_answer_is_an_error() {
    jailed(|| {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&asked);
        let port = listen_raw(move |path, _, body| {
            let count = body["input"].as_array()?.len();
            heard.lock().unwrap().push(body.to_string());
            let item = |index: usize, value: f32| json!({ "index": index, "embedding": [value, 0.0] });
            let data: Vec<_> = match path.strip_suffix("/embeddings")? {
                "/good" => (0..count).map(|at| item(at, 2.0)).collect(),
                "/short" => vec![item(0, 1.0)],
                "/reversed" => (0..count).rev().map(|at| item(at, 1.0)).collect(),
                "/zero" => (0..count).map(|at| item(at, 0.0)).collect(),
                _ => return None,
            };
            Some(("application/json", json!({ "data": data }).to_string()))
        });
        let embed = |base: &str, texts: &[&str]| {
            let model = Model::Endpoint {
                url: format!("http://127.0.0.1:{port}/{base}"),
                model: "m".into(),
                key_variable: None,
            };
            Embedder::new(model, "/tmp/vectors".as_ref()).embed(texts)
        };
        let texts: Vec<_> = (0..40).map(|at| format!("deploy {at} with API_TOKEN=hunter2hunter2")).collect();
        for _ in 0..2 {
            assert_eq!(embed("good", &Vec::from_iter(texts.iter().map(String::as_str))).unwrap(), [[1.0, 0.0]; 40]);
        }
        let bodies = asked.lock().unwrap().clone();
        assert!(bodies.len() == 2 && !bodies.concat().contains("hunter2"), "{bodies:?}");
        for (base, cause) in
            [("short", "1 vectors for 2"), ("reversed", "out of order"), ("zero", "zero or"), ("x", "404")]
        {
            let error = embed(base, &["a", "b"]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    });
}

#[test]
fn the_model_is_downloaded_once_and_only_whole() {
    // The hub is named by the environment, so each use is a process of its own.
    if let Ok(text) = env::var("EMBED") {
        return drop(Embedder::new(Model::Standard, "/tmp/vectors".as_ref()).embed(&[&text]).unwrap());
    }
    Jail::new().show(MODEL, "/opt/model").run(|| {
        let (listener, served) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (port, log) = (listener.local_addr().unwrap().port(), Arc::clone(&served));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                let mut body = fs::read(format!("/opt/model/{}", path.rsplit('/').next().unwrap())).unwrap();
                log.lock().unwrap().push(path.to_owned());
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .unwrap();
                body[0] ^= u8::from(path.starts_with("/changed"));
                body.truncate(if path.starts_with("/cut") { 100 } else { body.len() });
                drop(stream.write_all(&body));
            }
        });
        let start = |hub: &str, text: &str| {
            let mut test = Command::new("/opt/test");
            test.args(["--exact", "meaning::sources::the_model_is_downloaded_once_and_only_whole"]);
            test.env("EMBED", text).env("HF_ENDPOINT", format!("http://127.0.0.1:{port}/{hub}"));
            test.stdout(Stdio::piped()).spawn().unwrap()
        };
        for hub in ["cut", "changed"] {
            let printed = String::from_utf8(start(hub, "a").wait_with_output().unwrap().stdout).unwrap();
            assert!(printed.contains("Download {"), "{printed}");
        }
        for mut child in [start("good", "a"), start("good", "b")] {
            assert!(child.wait().unwrap().success());
        }
        assert!(start("cut", "c").wait().unwrap().success());
        assert_eq!(served.lock().unwrap().len(), 2 + 3);
    });
}
