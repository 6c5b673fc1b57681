//! `groundstop review` at a person's terminal, plain HTTP to it, and a past to show on it.

use std::io::{Read, Write};
use std::net::TcpStream;

use groundstop_evidence::{Backstop, Entry, Event, Judgement, Layer, Log, Outcome, Places, Protection, RecordId};
use groundstop_preflight::{Execution, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::jail;
use super::run::groundstop;
use super::terminal::Terminal;
use super::world::PROJECT;

/// Preflight cannot tell what this does, so it is the backstop that stops it.
pub const HIDDEN_DELETION: &str =
    r#"python3 -c 'import os; getattr(os, os.popen("echo unlink | cat -v").read().strip())("../Photos/one.jpg")'"#;

pub struct Review {
    pub terminal: Terminal,
    /// `127.0.0.1:PORT`
    pub host: String,
    /// The last one shown.
    pub code: String,
    /// Empty until it is unlocked.
    pub secret: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }
}

impl Review {
    pub fn start() -> Self {
        Self::at(Terminal::start(&["groundstop", "review"]))
    }

    pub fn at(terminal: Terminal) -> Self {
        let mut review = Self { terminal, host: String::new(), code: String::new(), secret: String::new() };
        review.read_link();
        review
    }

    pub fn unlocked() -> Self {
        let mut review = Self::start();
        review.secret = review.post("/unlock", &review.code).is(200);
        review
    }

    pub fn read_link(&mut self) {
        self.terminal.expect("http://");
        let link = self.terminal.expect("\n");
        let (host, code) = link.trim().split_once("/#code=").unwrap();
        (self.host, self.code) = (host.to_owned(), code.to_owned());
    }

    pub fn link(&self) -> String {
        format!("http://{}/#code={}", self.host, self.code)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &self.headers(), "")
    }

    pub fn post(&self, path: &str, body: &str) -> Answer {
        self.send(&format!("POST {path}"), &self.headers(), body)
    }

    /// Host, Origin and Authorization, as the page's own script sends them.
    pub fn headers(&self) -> [String; 3] {
        let Self { host, secret, .. } = self;
        [format!("Host: {host}"), format!("Origin: http://{host}"), format!("Authorization: Bearer {secret}")]
    }

    pub fn send(&self, request: &str, headers: &[String], body: &str) -> Answer {
        jail::assert_inside();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let (headers, length) = (headers.iter().map(|line| format!("{line}\r\n")).collect::<String>(), body.len());
        let text =
            format!("{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(text.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }
}

/// Each piece of `html` that follows `start`, up to the next quote.
pub fn values<'a>(html: &'a str, start: &str) -> Vec<&'a str> {
    html.split(start).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

/// A command with its real verdict, to be written into the log as of some time ago. It is never run.
pub struct Past(Judgement);

impl Past {
    pub fn of(command: &str) -> Self {
        Self::within(PROJECT, command)
    }

    pub fn within(project: &str, command: &str) -> Self {
        let checked = groundstop(&["check", "--json", "--cwd", project, command]);
        let mut verdict: Verdict = serde_json::from_str(&checked.stdout).unwrap();
        verdict.set_execution(if verdict.is_blocked() { Execution::NotRun } else { Execution::Run });
        let judgement = serde_json::json!({
            "layer": Layer::Hook, "agent": "", "cwd": project, "workspace": project, "command": command, "verdict": verdict,
        });
        Self(serde_json::from_value(judgement).unwrap())
    }

    pub fn record(&self, agent: &str, session: &str, seconds_ago: i64) -> RecordId {
        jail::assert_inside();
        let (id, time) = (RecordId::random(), Timestamp::now() - SignedDuration::from_secs(seconds_ago));
        let judgement = Judgement { agent: agent.to_owned(), session: Some(session.to_owned()), ..self.0.clone() };
        let protection =
            Protection { backstop: Backstop::Full, landlock_abi: Some(6), reason: None, ..Protection::none("") };
        let events =
            [Event::Decision(judgement.into()), Event::Protection(protection), Event::Outcome(Outcome::Exit(0))];
        let log = Log::new(&Places::find().unwrap());
        for event in events.into_iter().take(if self.0.verdict.is_blocked() { 1 } else { 3 }) {
            log.append(&Entry { id, time, event }).unwrap();
        }
        id
    }
}
