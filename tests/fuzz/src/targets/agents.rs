//! What agents write: hook messages, transcripts, events, snapshots and settings.

use std::fs;
use std::path::Path;

use groundstop_agents::claude::{self, Claude};
use groundstop_agents::codex::{self, Home, exec};
use groundstop_agents::cursor::{self, Cursor};
use groundstop_agents::gemini::{self, Gemini};
use groundstop_agents::hook::{Event, Message, Protocol};
use groundstop_agents::setup::{Error, Guard, Plan};
use groundstop_agents::transcript::Transcript;
use groundstop_agents::{client, shell};
use groundstop_missions::usage::usage;
use groundstop_preflight::Environment;
use serde_json::Value;

use super::{Target, empty_places};
use crate::{seeds, world};

const CODEX: &[&str] = &["agents/src/codex"];
const SETTINGS_FILES: [&str; 6] = [
    ".codex/config.toml",
    ".codex/hooks.json",
    ".claude/settings.json",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    ".bashrc",
];

pub fn targets() -> Vec<Target> {
    let sample = |name: &'static str| move || seeds::texts(&format!("tests/fuzz/samples/{name}"));
    let lines = |name: &'static str| move || seeds::lines(&format!("tests/fuzz/samples/{name}"));
    let wrapped = || seeds::commands().iter().step_by(20).map(|it| claude::shell::wrap(it)).collect();
    vec![
        Target::of_bytes("hook", &["agents/src"], lines("hooks.jsonl"), hook),
        Target::of_bytes("rollout", &["agents/src/codex/rollout"], sample("rollouts"), transcript),
        Target::of_bytes("transcript", &["agents/src/claude"], sample("claude.jsonl"), transcript),
        Target::of_bytes("events", &["agents/src/codex/exec/events.rs"], lines("events.txt"), event),
        Target::of_text("snapshot", CODEX, || seeds::literals("agents/src/codex/snapshot.rs"), snapshot),
        Target::of_text("wrapper", &["agents/src/claude/shell.rs"], wrapped, wrapper),
        Target::of_text("settings", &["agents/src"], settings_seeds, settings),
    ]
}

fn hook(input: &[u8]) {
    hook_of::<codex::Hooks>(input);
    hook_of::<claude::Hooks>(input);
    hook_of::<gemini::Hooks>(input);
    hook_of::<cursor::Hooks>(input);
}

fn hook_of<P: Protocol>(input: &[u8]) {
    let read = P::read(input).and_then(|message| {
        message.workspace();
        message.environment().variable("HOME");
        message.moment();
        message.milestone();
        if let Event::Call(call) = message.event()? {
            assert!(call.cwd.is_absolute() && Path::new(&call.path()).is_absolute(), "{}", P::AGENT);
            message.needs_ticket(&call);
            message.asks_a_person(&call);
        }
        Ok(())
    });
    if let Err(cause) = read {
        assert!(!cause.is_empty() && serde_json::from_str::<Value>(&P::denial(&cause).answer).is_ok());
    }
}

fn transcript(input: &[u8]) {
    let path = Path::new("/tmp/sessions/rollout.jsonl");
    world::write(path, input);
    let Ok(transcript) = Transcript::open(path) else { return };
    let events = || {
        let mut events = Vec::new();
        assert_eq!(transcript.read(None, |event| events.push(event)).unwrap(), fs::metadata(path).unwrap().len());
        events
    };
    let as_written = events();
    serde_json::to_string(&usage(&transcript).unwrap()).unwrap();
    if let Ok(text) = str::from_utf8(input) {
        world::write(path, text.replace('\n', "\r\n"));
        assert_eq!(events(), as_written, "line ends change the events");
    }
}

fn event(line: &[u8]) {
    for event in exec::Event::parse(line).into_iter().chain([exec::Event::in_log(&String::from_utf8_lossy(line))]) {
        if let exec::Event::Completed(usage) | exec::Event::Responded(usage) = event {
            assert!(usage.total() >= usage.input_tokens);
        }
    }
}

fn snapshot(text: &str) {
    let home = Home::at("/tmp/codex".into());
    let variables = |exports: &str| {
        world::write("/tmp/codex/shell_snapshots/thread.1.sh", format!("\n# exports 1\n{exports}"));
        codex::shell_variables(&home, "thread")
    };
    variables(text);
    let read = variables(&format!("export NAME={}\n", shell_words::quote(text)));
    assert!(text.contains("\n# exports ") || read == [("NAME".to_owned(), text.to_owned())], "{read:?}");
}

fn wrapper(text: &str) {
    if let Some(wrapped) = claude::shell::unwrap(text) {
        assert_eq!([wrapped.setup, wrapped.rest].concat(), text);
    }
    assert_eq!(claude::shell::unwrap(&claude::shell::wrap(text)).unwrap().command, text);
}

/// Each starts with the index of its file.
fn settings_seeds() -> Vec<String> {
    let texts = ["codex_install", "agents_install"].map(|tests| seeds::literals(&format!("tests/e2e/{tests}.rs")));
    let for_files = |text: String| {
        let files = if text.starts_with('{') { 1..5 } else { 0..1 };
        files.map(move |file| format!("{file}{text}"))
    };
    let texts = texts.into_iter().flatten().filter(|text| text.contains(" = ") || text.contains("\":"));
    texts.flat_map(for_files).chain(["5# mine\nalias a=b".to_owned()]).collect()
}

fn settings(input: &str) {
    let mut chars = input.chars();
    let Some(file) = chars.next().and_then(|c| SETTINGS_FILES.get(c.to_digit(10)? as usize)) else { return };
    let (home, text) = (Path::new("/tmp/settings"), chars.as_str());
    fs::remove_dir_all(home).ok();
    world::write(home.join(file), text);
    let (groundstop, shim) = ("/opt/fuzzed/groundstop".into(), "/opt/fuzzed/groundstop-sh".into());
    let guard = Guard { groundstop, shim, places: empty_places(), strict: false };
    let of_client = |it: &dyn client::Client| round_trip(|| client::install(it, &guard), || client::uninstall(it));
    let codex = Home::find(home);
    match file.split('/').next() {
        Some(".codex") => round_trip(|| codex::install(&codex, &guard), || codex::uninstall(&codex)),
        Some(".claude") => of_client(&Claude::find(home)),
        Some(".gemini") => of_client(&Gemini::find(home)),
        Some(".cursor") => of_client(&Cursor::find(home)),
        _ => round_trip(|| shell::install(home, &guard.shim), || shell::uninstall(home)),
    }
    let left = fs::read_to_string(home.join(file)).unwrap_or_default();
    assert!(!left.contains("/opt/fuzzed") || text.contains("/opt/fuzzed"), "uninstall leaves {left}");
}

fn round_trip(install: impl Fn() -> Result<Plan, Error>, uninstall: impl Fn() -> Result<Plan, Error>) {
    let Ok(plan) = install() else { return };
    plan.apply().unwrap();
    let again = install().unwrap();
    assert!(again.changes.is_empty(), "a second install changes {:?}", again.changes[0].path);
    uninstall().unwrap().apply().unwrap();
}
