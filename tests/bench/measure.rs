//! Runs one thing many times, checking each time that it gave the right answer.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wait4::Wait4;

use crate::place::Place;
use crate::{GROUNDSTOP, first_view};

/// Makes the benchmark's binary run the rest of its arguments and print their peak memory.
pub const WEIGH: &str = "--weigh";
const WARM_UP_RUNS: usize = 10;
const FEWEST_RUNS: usize = 4;
pub const ROW_TIME: Duration = Duration::from_secs(15);
const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub enum Subject {
    /// A whole process that must succeed.
    Process { argv: Vec<String> },
    /// The same, each time after some shell text that is not timed.
    Work { argv: Vec<String>, prepare: String },
    /// A whole `groundstop hook codex`, asked about a shell command.
    Hook { command: String, blocked: bool },
    /// One round trip to a running MCP server.
    Preflight { command: String },
    /// The requests that open the review page.
    FirstView,
}

pub struct Started<'a> {
    subject: &'a Subject,
    place: &'a Place,
    server: Option<(Child, BufReader<ChildStdout>)>,
    calls: usize,
}

/// In milliseconds, sorted.
pub struct Times(Vec<f64>);

impl Subject {
    pub fn process(argv: &[&str]) -> Self {
        Self::Process { argv: argv.iter().map(|&arg| arg.to_owned()).collect() }
    }

    pub fn program(&self) -> &str {
        self.argv()[0]
    }

    fn argv(&self) -> Vec<&str> {
        match self {
            Self::Process { argv } | Self::Work { argv, .. } => argv.iter().map(String::as_str).collect(),
            Self::Hook { .. } => vec![GROUNDSTOP, "hook", "codex"],
            Self::Preflight { .. } => vec![GROUNDSTOP, "mcp"],
            Self::FirstView => vec![GROUNDSTOP, "review"],
        }
    }

    pub fn start<'a>(&'a self, place: &'a Place) -> Started<'a> {
        let mut started = Started { subject: self, place, server: None, calls: 0 };
        if let Self::Preflight { .. } = self {
            let mut server =
                started.command(&self.argv()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let output = BufReader::new(server.stdout.take().unwrap());
            started.server = Some((server, output));
            let client = json!({"name": "benchmark", "version": "1"});
            let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
            started.request("initialize", &hello);
            started.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        }
        started
    }
}

impl Started<'_> {
    /// Milliseconds for one run.
    fn time(&mut self) -> f64 {
        if let Subject::FirstView = self.subject {
            return first_view::measure(self.place).0;
        }
        if let Subject::Preflight { command } = self.subject {
            let (answer, time) =
                self.request("tools/call", &json!({"name": "preflight", "arguments": {"command": command}}));
            assert_eq!(answer["result"]["structuredContent"]["decision"], "ALLOWED", "{answer}");
            return time;
        }
        self.prepare();
        let mut command = self.command(&self.subject.argv());
        let answer = self.place.home.path().join("answer");
        command.stdout(File::create(&answer).unwrap());
        let start = Instant::now();
        let status = command.status().unwrap();
        let time = start.elapsed().as_secs_f64() * 1000.0;
        let answer = fs::read_to_string(answer).unwrap();
        assert!(status.success(), "{} ended with {status}: {answer}", self.subject.program());
        if let Subject::Hook { blocked, .. } = self.subject {
            assert_eq!(answer.contains("BLOCKED"), *blocked, "{answer}");
        }
        time
    }

    fn prepare(&self) {
        if let Subject::Work { prepare, .. } = self.subject {
            assert!(self.place.command("bash").args(["-c", prepare]).status().unwrap().success());
        }
    }

    /// The largest resident size of any one of its processes.
    pub fn peak_mebibytes(&mut self) -> f64 {
        if let Some((server, _)) = &mut self.server {
            return peak_mebibytes_of(server.id());
        }
        if let Subject::FirstView = self.subject {
            return first_view::measure(self.place).1;
        }
        self.prepare();
        // The kernel counts the size of the process that starts it too, so that is a fresh and small one.
        let own = std::env::current_exe().unwrap();
        let output = self
            .command(&[&[own.to_str().unwrap(), WEIGH], &*self.subject.argv()].concat())
            .stdout(Stdio::piped())
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().parse::<f64>().unwrap() / MEBIBYTE
    }

    fn command(&mut self, argv: &[&str]) -> Command {
        let mut process = self.place.command(argv[0]);
        process.args(&argv[1..]);
        if let Subject::Hook { command, .. } = self.subject {
            self.calls += 1;
            let input = json!({
                "session_id": "benchmark", "turn_id": "turn", "transcript_path": null, "cwd": self.place.project,
                "hook_event_name": "PreToolUse", "model": "model", "permission_mode": "default", "tool_name": "Bash",
                "tool_input": {"command": command}, "tool_use_id": format!("exec-{}", self.calls),
            });
            let path = self.place.home.path().join("input");
            fs::write(&path, input.to_string()).unwrap();
            process.stdin(File::open(path).unwrap());
        }
        process
    }

    fn send(&mut self, line: &str) {
        let (server, _) = self.server.as_mut().unwrap();
        server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: &Value) -> (Value, f64) {
        self.calls += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}).to_string();
        let mut answer = String::new();
        let start = Instant::now();
        self.send(&request);
        self.server.as_mut().unwrap().1.read_line(&mut answer).unwrap();
        let time = start.elapsed().as_secs_f64() * 1000.0;
        (serde_json::from_str(&answer).unwrap(), time)
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.server.as_mut().map(|(server, _)| server.wait());
    }
}

impl Times {
    pub fn interleaved(subjects: [&mut Started<'_>; 2], runs: usize) -> [Self; 2] {
        let mut times = [Vec::new(), Vec::new()];
        let start = Instant::now();
        for run in (0..WARM_UP_RUNS + runs).take_while(|&run| run < FEWEST_RUNS || start.elapsed() < ROW_TIME) {
            for turn in [run % 2, 1 - run % 2] {
                times[turn].push(subjects[turn].time());
            }
        }
        times.map(|mut times| {
            times.drain(..WARM_UP_RUNS.min(times.len() / 4));
            times.sort_by(f64::total_cmp);
            Self(times)
        })
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn p99(&self) -> f64 {
        self.percentile(99)
    }

    fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

/// Of a process that is still running.
pub fn peak_mebibytes_of(process: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kibibytes = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    kibibytes.map_or(f64::NAN, |size| size.parse::<f64>().unwrap() / 1024.0)
}

#[allow(clippy::zombie_processes, reason = "wait4 reaps it")]
pub fn print_peak_memory(argv: &[String]) {
    let child = Command::new(&argv[0]).args(&argv[1..]).stdout(Stdio::null()).spawn().unwrap();
    println!("{}", child.wait4().unwrap().rusage.maxrss);
}
