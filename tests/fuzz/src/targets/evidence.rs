//! What the guard keeps and is sent: the log, its head and index, exports, journals, sessions and relay messages.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use groundstop_evidence::{
    Entry, Event, Filter, Judgement, Layer, LedgerFile, Limits, Log, Need, Outcome, Places, Record, RecordId,
    RulesFile, Session, SignedFile, Store, export, redact,
};
use groundstop_missions::rules::{Tree, from_prompts};
use groundstop_policies::Policy;
use groundstop_preflight::Workspace;
use groundstop_shim::relay::{Channel, serve};
use serde_json::{Value, json};

use super::evaluator::judge_bash;
use super::{Target, empty_places};
use crate::{seeds, world};

const LOG: &[&str] = &["evidence/src/log", "evidence/src/entry.rs"];
const SEGMENT: &str = "log/000000000001.jsonl";
const INDEX: &str = "index/000000000001.v1";
const SESSION: &str = "session";

pub fn targets() -> Vec<Target> {
    let stored = |file: &'static str| move || vec![fs::read(sample_log().state_dir.join(file)).unwrap()];
    let lines = |values: Vec<Value>| vec![values.iter().map(|value| format!("{value}\n")).collect::<String>()];
    vec![
        Target::of_text(
            "redact",
            &["evidence/src/redact"],
            || seeds::literals("evidence/src/redact/tests.rs"),
            secrets,
        ),
        Target::of_text("entries", LOG, move || lines(sample_entries().iter().map(|it| json!(it)).collect()), entries),
        Target::of_bytes("log", LOG, stored(SEGMENT), |input| damaged_log(SEGMENT, input)),
        Target::of_bytes("head", LOG, stored("head"), |input| damaged_log("head", input)),
        Target::of_bytes("index", LOG, stored(INDEX), |input| damaged_log(INDEX, input)),
        Target::of_bytes("export", &["evidence/src/export"], || vec![exported(&sample_log())], signed_file),
        Target::of_bytes("journal", &["evidence/src/store"], || vec![fs::read(sample_journal().1).unwrap()], journal),
        Target::of_bytes("session", &["evidence/src/session"], session_seeds, session),
        Target::of_bytes("relay", &["shim/src/relay"], move || lines(sample_requests()), relay),
    ]
}

fn secrets(text: &str) {
    let token = ["ghp", "_", "Zq7Lm2Xv9Rt4Kb8Nw3Hs6Pd1"].concat();
    redact(text);
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let redacted = redact(&format!("{before} {token} {after}"));
    assert!(!redacted.contains(&token), "{redacted}");
}

fn id(call: &str) -> RecordId {
    RecordId::of_call("codex", SESSION, call)
}

fn sample_entries() -> Vec<Entry> {
    let decision = |call: &str, command: &str| {
        let judgement = Judgement {
            layer: Layer::Shim,
            agent: "codex".into(),
            session: Some(SESSION.into()),
            call_id: Some(call.into()),
            cwd: Some(world::PROJECT.into()),
            workspace: Some(world::PROJECT.into()),
            command: command.into(),
            seal: None,
            policy_digest: None,
            verdict: judge_bash(command, &Policy::default()),
        };
        Entry::now(id(call), Event::Decision(judgement.into()))
    };
    let later = [Event::Saved { files: 1 }, Event::MoreRefused { count: 1 }, Event::MoreRefused { count: 2 }];
    let later =
        later.into_iter().chain([Event::Made { paths: vec!["/tmp/a".into()] }, Event::Outcome(Outcome::Exit(0))]);
    let decisions = [decision("blocked", "TOKEN=a1b2c3d4e5 rm -r /"), decision("run", "ls")];
    decisions.into_iter().chain(later.map(|event| Entry::now(id("run"), event))).collect()
}

/// Two segments, the first with an index.
fn sample_log() -> Places {
    let places = empty_places();
    let entries = sample_entries();
    let (last, first) = entries.split_last().unwrap();
    first.iter().for_each(|entry| Log::new(&places).append(entry).unwrap());
    Log::new(&places).with_limits(Limits { segment_bytes: 1, ..Limits::default() }).append(last).unwrap();
    places
}

fn records(log: &Log, filter: &Filter) -> Vec<Record> {
    log.newest_first(filter).unwrap().map(Result::unwrap).collect()
}

fn exported(places: &Places) -> Vec<u8> {
    let mut file = Vec::new();
    export(places, &Filter::default(), &mut file).unwrap();
    file
}

fn entries(text: &str) {
    let (places, mut written) = (empty_places(), Vec::new());
    let log = Log::new(&places);
    for entry in text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok()) {
        if !entry.event.is_housekeeping() && !matches!(entry.event, Event::Forgotten { .. }) {
            log.append(&entry).unwrap();
            written.push(entry);
        }
    }
    let verification = log.verify().unwrap();
    assert!(verification.intact && verification.entries == written.len() as u64, "{verification:?}");
    let records = records(&log, &Filter::default());
    for entry in &written {
        assert!(log.find(&entry.id.to_string(), 1).unwrap()[&entry.id].iter().any(|read| read.time == entry.time));
    }
    assert!(records.len() <= written.len());
    let file = exported(&places);
    assert!(file.is_empty() || SignedFile::check(&file[..]).is_ok());
}

/// Whatever becomes of one file, the log can be read, and takes a new record.
fn damaged_log(file: &str, input: &[u8]) {
    let places = sample_log();
    let (log, path) = (Log::new(&places), places.state_dir.join(file));
    let content = if file == INDEX { with_stamp_of(&fs::read(&path).unwrap(), input) } else { input.to_owned() };
    fs::write(path, content).unwrap();
    log.verify().unwrap();
    let narrow = Filter { blocked: true, text: Some("rm".into()), project: Some("/home".into()), ..Filter::default() };
    // Damage may be an error, though not for what is written afterwards.
    for filter in [narrow, Filter::default()] {
        log.newest_first(&filter).into_iter().flatten().take_while(Result::is_ok).count();
    }
    log.find("", 10).ok();
    log.forget(id("blocked")).ok();
    let mut follower = log.follow().unwrap();
    let new = Entry { id: RecordId::random(), ..sample_entries().remove(1) };
    log.append(&new).unwrap();
    follower.poll().unwrap();
    assert_eq!(log.find(&new.id.to_string(), 1).unwrap().get(&new.id), Some(&vec![new]));
}

/// An index is read only if it starts with its segment's size and time.
fn with_stamp_of(index: &[u8], input: &[u8]) -> Vec<u8> {
    let end = |bytes: &[u8]| bytes.iter().position(|&byte| byte == b']').unwrap_or(0);
    [&index[..end(index)], &input[end(input)..]].concat()
}

fn signed_file(input: &[u8]) {
    if let Ok(file) = SignedFile::check(input) {
        assert!(file.other_lines == 2 && String::from_utf8_lossy(input).contains(" rm -r /\""), "a forgery passes");
    }
}

fn named(places: &Places, name: &str) -> PathBuf {
    seeds::files(&places.state_dir).into_iter().find(|path| path.ends_with(name)).unwrap()
}

fn sample_needs() -> Vec<Need> {
    let path = |name: &str| Path::new(world::PROJECT).join(name).as_path().into();
    vec![
        Need::Spare(path(".env")),
        Need::Write(path("src/edited.rs")),
        Need::Write(path("new/file")),
        Need::Removal(path("papers")),
        Need::Removal(path("notes/plan.md")),
        Need::Removal(path("notes")),
        Need::Move { from: path("docs"), to: path("manual") },
        Need::ForeseenCreation(path("docs")),
    ]
}

fn sample_journal() -> (Store, PathBuf) {
    let places = empty_places();
    let store = Store::new(&places);
    let mut saves = store.open(id("run"), SystemTime::now() + Duration::from_secs(1)).unwrap();
    sample_needs().iter().for_each(|need| saves.prepare(need).unwrap());
    saves.settle(true).unwrap();
    (store, named(&places, "journal"))
}

fn journal(input: &[u8]) {
    let (store, path) = sample_journal();
    fs::write(path, input).unwrap();
    store.files(id("run")).ok();
    for only in [vec![], vec![Path::new(world::PROJECT).join("notes")]] {
        store.plan(&[id("run")], &only).ok();
    }
    store.start(id("run")).ok();
    store.finish(id("run")).ok();
    store.plan(&[id("run"), id("run")], &[]).ok();
}

fn use_session(places: &Places) {
    let root = Path::new(world::PROJECT);
    Session::begin(places, "codex", SESSION, || Workspace::begun_in(root)).ok();
    let file = RulesFile::new(places, "codex", SESSION, root);
    file.enforced().ok();
    let drawn = from_prompts(["Don't touch docs/."], &Tree::new(root, ["docs/guide.md"]));
    file.update(places, |rules| rules.rules.extend(drawn)).ok();
    LedgerFile::new(places, "codex", SESSION).update(|ledger| ledger.depth_of_subagent()).ok();
}

fn session_files() -> (Places, Vec<PathBuf>) {
    let places = empty_places();
    use_session(&places);
    let files = seeds::files(&places.state_dir.join("sessions"));
    (places, files)
}

fn session_seeds() -> Vec<Vec<u8>> {
    session_files().1.iter().map(|file| fs::read(file).unwrap()).collect()
}

fn session(input: &[u8]) {
    let (places, files) = session_files();
    files.iter().for_each(|file| fs::write(file, input).unwrap());
    use_session(&places);
}

fn sample_requests() -> Vec<Value> {
    let mut bodies: Vec<_> = sample_entries().iter().map(|entry| json!({"append": entry})).collect();
    bodies.insert(2, json!({"save": {"id": id("run"), "started": SystemTime::now(), "needs": sample_needs()}}));
    bodies.insert(2, json!({"claim": {"approval": id("blocked"), "record": id("run"), "call_id": "run"}}));
    bodies.into_iter().map(|body| json!({"nonce": id("nonce"), "body": body})).collect()
}

fn relay(input: &[u8]) {
    let places = empty_places();
    Session::begin(&places, "codex", SESSION, || Workspace::begun_in(Path::new(world::PROJECT))).unwrap();
    Channel::new(&places, "codex", SESSION).create().unwrap();
    fs::write(named(&places, "released"), format!("{} 1\n{} 1\n", id("blocked"), id("run"))).unwrap();
    attach(input).unwrap();
    serve("codex", SESSION).unwrap();
    let log = Log::new(&places);
    assert!(log.verify().unwrap().intact);
    for record in records(&log, &Filter::default()) {
        assert_eq!((record.agent.as_str(), record.session.as_deref()), ("codex", Some(SESSION)));
    }
}

/// The server reads standard input and answers on standard output.
fn attach(requests: &[u8]) -> io::Result<()> {
    fs::write("/tmp/requests", requests)?;
    rustix::stdio::dup2_stdin(File::open("/tmp/requests")?)?;
    Ok(rustix::stdio::dup2_stdout(File::create("/tmp/replies")?)?)
}
