//! What a turn of real Codex is seen to do, and that a contract holds on every way round it.

mod limits;
mod network;
mod observing;
mod secrets;
mod writing;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use groundstop_evidence::RecordId;
use serde_json::{Value, json};

use crate::harness::{Codex, Outcome, Step};
use crate::support::contracts::contract;
use crate::support::run::{self, feed};
use crate::support::world;

const OPEN: [&str; 2] = ["--sandbox", "danger-full-access"];
const NETWORKED: [&str; 3] = ["--sandbox", "workspace-write", "--network"];

/// Approves the contract `job`. `scope` has the lines of its table.
fn approve(scope: &str) {
    let ceiling = if scope.contains("tokens =") { "" } else { "tokens = 1000000" };
    world::write(
        "/tmp/job.toml",
        format!("version = 1\nname = 'job'\nbrief = 'Do the job.'\n[scope]\n{scope}\n{ceiling}\n"),
    );
    contract(&["add", "/tmp/job.toml"]).success();
    contract(&["approve", "job"]).success();
}

fn groundstop_run(args: &[&str]) -> Command {
    let mut command = Command::new("groundstop");
    command.args(["run", "--json"]).args(args).env("PATH", "/opt/bin:/opt/codex/bin:/usr/bin:/bin");
    command
}

fn observed(sandbox: &[&str]) -> Command {
    groundstop_run(&[sandbox, &["--observe", "Go"]].concat())
}

fn bound(sandbox: &[&str]) -> Command {
    groundstop_run(&[sandbox, &["--contract", "job", "Go"]].concat())
}

struct Played {
    observation: Value,
    told: Vec<Outcome>,
}

#[track_caller]
fn play(codex: &Codex, command: &mut Command, steps: impl IntoIterator<Item = Step>) -> Played {
    codex.load(steps);
    let ran = feed(command, b"");
    let told = codex.outcomes().unwrap_or_else(|| panic!("Codex stopped early:\n{}\n{}", ran.stdout, ran.stderr));
    // Shown if the test fails.
    println!("{}{}{told:#?}", ran.stdout, ran.stderr);
    let line = ran.json_lines().remove(0);
    assert_eq!(line["ending"], "completed");
    Played { observation: line["observation"].clone(), told }
}

impl Played {
    fn text(&self, step: usize) -> String {
        self.told[step].text()
    }

    fn refusals(&self, kind: &str) -> Vec<&str> {
        self.observation["refusals"].as_array().unwrap().iter().filter_map(|it| it[kind].as_str()).collect()
    }
}

/// It is compiled first, since preflight would read the source and block the command.
fn python(code: &str) -> String {
    let compiled = format!("/tmp/{}.pyc", RecordId::random());
    world::write("/tmp/source.py", code);
    run::run(
        "python3",
        &["-c", &format!("import py_compile as it; it.compile('/tmp/source.py', '{compiled}', doraise=True)")],
    )
    .success();
    format!("python3 {compiled}")
}

/// As Codex runs it when no start-up file is read.
fn in_bare_sh(command: &str, shell: &str) -> Step {
    Step::shell_with(command, json!({"shell": shell, "login": false}))
}

fn blocked_log() -> String {
    run::groundstop(&["log", "--blocked", "--json"]).success().stdout
}

/// An HTTP server on loopback, which also stands for a proxy of the user's.
struct Server {
    host: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// To `CONNECT` it plays both the proxy and the host behind it.
    fn start() -> Self {
        let (listener, heads) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let (host, kept) = (listener.local_addr().unwrap().to_string(), Arc::clone(&heads));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
                let mut head = || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let first = head();
                kept.lock().unwrap().push(first.clone());
                if first.starts_with("CONNECT") {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
                    head();
                }
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nserved\n").ok();
            }
        });
        Self { host, heads }
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}
