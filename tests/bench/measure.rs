//! Runs one thing many times, checking each time that it gave the right answer.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wait4::Wait4;

use crate::place::Place;
use crate::server::Server;
use crate::{GROUNDSTOP, clients, first_view};

/// Makes the benchmark's binary run the rest of its arguments and print their peak memory.
pub const WEIGH: &str = "--weigh";
/// In a hook's message, these stand for the throwaway project and for an id that no other call has.
pub const PROJECT: &str = "/home/dev/project";
pub const CALL: &str = "exec-NUMBER";
const WARM_UP_RUNS: usize = 10;
const FEWEST_RUNS: usize = 4;
pub const ROW_TIME: Duration = Duration::from_secs(8);
const MEBIBYTE: f64 = 1024.0 * 1024.0;
/// Of a row with many inputs, so many are weighed, evenly spread.
const WEIGHED_CASES: usize = 500;

pub struct Subject {
    kind: Kind,
    /// Shell text that runs before each time, and is not timed.
    prepare: Option<String>,
    /// The same, for a call of a tool.
    earlier_call: Option<(&'static str, Value)>,
    /// Whether the guard must refuse it. `None` if either answer will do.
    is_refused: Option<bool>,
}

enum Kind {
    /// A whole process that must succeed. It is given each of the inputs in turn.
    Process { argv: Vec<String>, inputs: Vec<Value> },
    /// One round trip to a running MCP server.
    Tool { name: &'static str, inputs: Vec<Value>, is_codexs: bool },
    /// The requests that open the review page.
    FirstView,
}

pub struct Started<'a> {
    subject: &'a Subject,
    place: &'a Place,
    server: Option<Server>,
    calls: usize,
}

/// In milliseconds, sorted.
pub struct Times(Vec<f64>);

/// What `agent` sends its hook before a shell command.
pub fn shell_call(agent: &str, command: &str) -> Value {
    if agent == "cursor" {
        let event = "beforeShellExecution";
        return json!({"conversation_id": "benchmark", "workspace_roots": [PROJECT], "cwd": "", "hook_event_name": event, "command": command});
    }
    let (event, tool) = if agent == "gemini" { ("BeforeTool", "run_shell_command") } else { ("PreToolUse", "Bash") };
    message(event, json!({"tool_name": tool, "tool_input": {"command": command}, "tool_use_id": CALL}))
}

pub fn message(event: &str, fields: Value) -> Value {
    let mut message = json!({
        "session_id": "benchmark", "turn_id": "turn", "transcript_path": null, "cwd": PROJECT,
        "hook_event_name": event, "model": "model", "permission_mode": "default",
    });
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

impl Subject {
    fn of(kind: Kind) -> Self {
        Self { kind, prepare: None, earlier_call: None, is_refused: None }
    }

    pub fn fed(argv: &[&str], inputs: Vec<Value>) -> Self {
        Self::of(Kind::Process { argv: argv.iter().map(|&arg| arg.to_owned()).collect(), inputs })
    }

    pub fn process(argv: &[&str]) -> Self {
        Self::fed(argv, Vec::new())
    }

    pub fn groundstop(args: &[&str]) -> Self {
        Self::process(&[&[GROUNDSTOP], args].concat())
    }

    pub fn hook(agent: &str, messages: Vec<Value>) -> Self {
        Self::fed(&[GROUNDSTOP, "hook", agent], messages).refused(Some(false))
    }

    pub fn peer(commands: &[String]) -> Self {
        let spread = commands.iter().step_by(commands.len().div_ceil(crate::PEER_RUNS));
        Self::fed(&["node", &clients::peer(), "hook", "--codex"], spread.map(|it| shell_call("codex", it)).collect())
    }

    pub fn tool(name: &'static str, arguments: Value, is_codexs: bool) -> Self {
        Self::tool_with_each(name, vec![arguments], is_codexs).refused(Some(false))
    }

    pub fn tool_with_each(name: &'static str, inputs: Vec<Value>, is_codexs: bool) -> Self {
        Self::of(Kind::Tool { name, inputs, is_codexs })
    }

    pub fn first_view() -> Self {
        Self::of(Kind::FirstView)
    }

    pub fn each_time_after(self, prepare: &str) -> Self {
        Self { prepare: Some(prepare.to_owned()), ..self }
    }

    pub fn each_call_after(self, tool: &'static str, arguments: Value) -> Self {
        Self { earlier_call: Some((tool, arguments)), ..self }
    }

    pub fn refused(self, is_refused: Option<bool>) -> Self {
        Self { is_refused, ..self }
    }

    pub fn program(&self) -> &str {
        if let Kind::Process { argv, .. } = &self.kind { &argv[0] } else { GROUNDSTOP }
    }

    pub fn cases(&self) -> usize {
        if let Kind::Process { inputs, .. } | Kind::Tool { inputs, .. } = &self.kind { inputs.len().max(1) } else { 1 }
    }

    pub fn start<'a>(&'a self, place: &'a Place) -> Started<'a> {
        let server =
            if let Kind::Tool { is_codexs, .. } = self.kind { Some(Server::start(place, is_codexs)) } else { None };
        Started { subject: self, place, server, calls: 0 }
    }
}

impl Started<'_> {
    /// Milliseconds for one run.
    fn time(&mut self) -> f64 {
        self.prepare();
        let (is_refused, answer, time) = match &self.subject.kind {
            Kind::FirstView => return first_view::measure(self.place).0,
            Kind::Tool { name, inputs, .. } => {
                let arguments = serde_json::from_str(&self.next_input(inputs).unwrap()).unwrap();
                let server = self.server.as_mut().unwrap();
                self.subject.earlier_call.iter().for_each(|(tool, arguments)| drop(server.call(tool, arguments)));
                let (result, time) = server.call(name, &arguments);
                let is_blocked = result["structuredContent"]["decision"] == "BLOCKED";
                (is_blocked || result["isError"] != false, result.to_string(), time)
            }
            Kind::Process { argv, inputs } => {
                let mut command = self.command(argv, inputs);
                let answer = self.place.home.path().join("answer");
                command.stdout(File::create(&answer).unwrap());
                let start = Instant::now();
                let status = command.status().unwrap();
                let time = start.elapsed().as_secs_f64() * 1000.0;
                let answer = fs::read_to_string(answer).unwrap();
                assert!(status.success(), "{} ended with {status}: {answer}", argv[0]);
                (answer.contains("BLOCKED"), answer, time)
            }
        };
        assert!(self.subject.is_refused.is_none_or(|expected| expected == is_refused), "{answer}");
        time
    }

    fn prepare(&self) {
        self.subject.prepare.iter().for_each(|text| self.place.run(&["bash", "-c", text]));
    }

    /// The largest resident size of any one of its processes.
    pub fn peak_mebibytes(&mut self) -> f64 {
        let (argv, inputs) = match &self.subject.kind {
            Kind::FirstView => return first_view::measure(self.place).1,
            Kind::Tool { .. } => return peak_mebibytes_of(self.server.as_ref().unwrap().process.id()),
            Kind::Process { argv, inputs } => (argv, inputs),
        };
        // The kernel counts the size of the process that starts it too, so that is a fresh and small one.
        let own = std::env::current_exe().unwrap().to_str().unwrap().to_owned();
        let (argv, cases) = ([&[own, WEIGH.to_owned()], &argv[..]].concat(), self.subject.cases());
        let weigh = |_| {
            self.calls += cases.div_ceil(WEIGHED_CASES) - 1;
            self.prepare();
            let output = self.command(&argv, inputs).stdout(Stdio::piped()).output().unwrap();
            String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().unwrap() / MEBIBYTE
        };
        (0..cases.min(WEIGHED_CASES)).map(weigh).fold(0.0, f64::max)
    }

    fn next_input(&mut self, inputs: &[Value]) -> Option<String> {
        self.calls += 1;
        let input = inputs.get(self.calls % self.subject.cases())?.to_string();
        Some(
            input.replace(PROJECT, self.place.project.to_str().unwrap()).replace(CALL, &format!("exec-{}", self.calls)),
        )
    }

    fn command(&mut self, argv: &[String], inputs: &[Value]) -> Command {
        let mut process = self.place.command(&argv[0]);
        process.args(&argv[1..]);
        if let Some(input) = self.next_input(inputs) {
            let path = self.place.home.path().join("input");
            fs::write(&path, input).unwrap();
            process.stdin(File::open(path).unwrap());
        }
        process
    }
}

impl Times {
    pub fn interleaved<const N: usize>(subjects: [&mut Started<'_>; N], runs: usize) -> [Self; N] {
        let mut times = [const { Vec::new() }; N];
        let fewest = FEWEST_RUNS.max(subjects[0].subject.cases().min(runs));
        let start = Instant::now();
        for run in (0..WARM_UP_RUNS + runs).take_while(|&run| run < fewest || start.elapsed() < ROW_TIME) {
            for turn in (run..run + N).map(|turn| turn % N) {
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
