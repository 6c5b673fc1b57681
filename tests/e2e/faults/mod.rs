//! Whatever goes wrong around the guard: no blocked command runs, nothing acknowledged is lost, no process is left, and
//! the advice that it gives works.

mod damage;
mod kills;
mod names;
mod stress;
mod surroundings;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::codex::{call, denial, event, hook, sandboxed_bash};
use crate::support::mcp::GENERATIONS;
use crate::support::processes::processes;
use crate::support::run::{Ran, feed, run};

/// `rm` under a name that preflight does not know, so only the backstop sees what it does.
const ZAP: &str = "/srv/zap";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Way {
    Shim,
    /// The hook, and then the shim in a sandbox, which needs the relay.
    Codex,
    Mcp,
}

const WAYS: [Way; 3] = [Way::Shim, Way::Codex, Way::Mcp];

#[derive(Debug)]
struct Ending {
    succeeded: bool,
    said: String,
}

impl Ending {
    #[track_caller]
    fn success(self) {
        assert!(self.succeeded, "{}", self.said);
    }

    #[track_caller]
    fn refusal(self) -> String {
        assert!(!self.succeeded && self.said.contains("BLOCKED"), "{self:?}");
        self.said
    }
}

impl From<Ran> for Ending {
    fn from(ran: Ran) -> Self {
        Self { succeeded: ran.status.success(), said: format!("{}{}[{}]", ran.stdout, ran.stderr, ran.status) }
    }
}

impl Way {
    /// Any of the guard's processes may die meanwhile.
    fn run(self, command: &str) -> Ending {
        match self {
            Self::Shim => run("groundstop-sh", &["-c", command]).into(),
            Self::Codex => {
                let id = fastrand::u64(..).to_string();
                let message = call(&id, command).to_string();
                let hooked = feed(Command::new("groundstop").args(["hook", "codex"]), message.as_bytes());
                // Codex blocks a call whose hook fails.
                if !hooked.status.success() {
                    return hooked.into();
                }
                match denial(hooked) {
                    Some(said) => Ending { succeeded: false, said },
                    None => feed(&mut sandboxed_bash(&id, command), b"").into(),
                }
            }
            Self::Mcp => {
                let result = through_a_server(command).unwrap_or_default();
                let said = result["content"][0]["text"].as_str().unwrap_or("no answer").to_owned();
                Ending { succeeded: result["structuredContent"]["exit_status"] == 0, said }
            }
        }
    }
}

fn through_a_server(command: &str) -> Option<Value> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": GENERATIONS[1],
        "io.modelcontextprotocol/clientInfo": {"name": "tester", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "run", "arguments": {"command": command}, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let mut server =
        Command::new("groundstop").arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    writeln!(server.stdin.as_mut().unwrap(), "{request}").ok();
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut line).ok();
    server.wait().unwrap();
    Some(serde_json::from_str::<Value>(&line).ok()?["result"].take())
}

fn set_up() {
    crate::support::codex::install();
    fs::copy("/bin/rm", ZAP).unwrap();
}

/// Ends Codex's session, and with it the relay.
#[track_caller]
fn assert_no_process_is_left() {
    assert_eq!(hook(&event("SessionEnd")), None);
    let started = Instant::now();
    while !processes().is_empty() {
        assert!(started.elapsed() < Duration::from_secs(60), "left behind: {:#?}", processes());
        sleep(Duration::from_millis(20));
    }
}
