use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::thread;
use std::time::SystemTime;

use groundstop_preflight::{Decision, Execution, Fault, Verdict, Workspace};
use tempfile::TempDir;

use super::*;
use crate::{Entry, Event, Judgement, Layer, Outcome, Record, RecordId, Session};

struct Fixture {
    places: Places,
    log: Log,
    _folder: TempDir,
}

fn fixture(limits: Limits) -> Fixture {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().to_owned();
    let places = Places { config_dir: home.join("config"), state_dir: home.join("state"), home };
    Fixture { log: Log::new(&places).with_limits(limits), places, _folder: folder }
}

fn small_segments() -> Limits {
    Limits { segment_bytes: 2000, ..Limits::default() }
}

fn decision(id: RecordId, layer: Layer, command: &str, execution: Execution) -> Entry {
    let blocked = execution == Execution::NotRun;
    let mut verdict = if blocked { Verdict::fault(Fault::Internal, "no") } else { Verdict::from_findings(Vec::new()) };
    verdict.set_execution(execution);
    let judgement = Judgement {
        layer,
        agent: "test".to_owned(),
        session: None,
        call_id: None,
        cwd: None,
        workspace: None,
        command: command.to_owned(),
        seal: None,
        policy_digest: None,
        verdict,
    };
    Entry::now(id, Event::Decision(Box::new(judgement)))
}

impl Fixture {
    fn add(&self, commands: std::ops::Range<usize>) {
        for number in commands {
            self.log.append(&decision(RecordId::random(), Layer::Shim, &format!("c{number}"), Execution::Run)).unwrap();
        }
    }

    fn records(&self) -> Vec<Record> {
        self.log.newest_first(&Filter::default()).unwrap().map(Result::unwrap).collect()
    }

    fn commands(&self) -> Vec<String> {
        self.records().into_iter().map(|record| record.command).collect()
    }

    fn damage(&self) -> Vec<Damage> {
        self.log.verify().unwrap().problems.iter().map(|problem| problem.damage).collect()
    }

    fn rewrite(&self, change: impl FnOnce(&mut Vec<String>)) {
        let path = self.log.segment_path(1);
        let mut lines = fs::read_to_string(&path).unwrap().split_inclusive('\n').map(str::to_owned).collect();
        change(&mut lines);
        fs::write(path, lines.concat()).unwrap();
    }
}

#[test]
fn layers_fold_into_one_record_and_the_stricter_wins() {
    let it = fixture(Limits { segment_bytes: 4000, ..Limits::default() });
    let (stopped, ran) = (RecordId::of_call("codex", "s", "1"), RecordId::of_call("codex", "s", "2"));
    it.log.append(&decision(stopped, Layer::Hook, "a", Execution::Released)).unwrap();
    it.log.append(&decision(ran, Layer::Hook, "b", Execution::Released)).unwrap();
    it.add(0..10);
    it.log.append(&decision(ran, Layer::Shim, "b", Execution::Run)).unwrap();
    it.log.append(&decision(stopped, Layer::Shim, "a2", Execution::NotRun)).unwrap();
    it.log.append(&Entry::now(ran, Event::Outcome(Outcome::Exit(3)))).unwrap();
    let [.., b, a] = &it.records()[..] else { panic!() };
    assert_eq!(it.records().len(), 12);
    assert_eq!((a.verdict.decision, a.verdict.execution), (Decision::Blocked, Execution::NotRun));
    assert_eq!((a.command.as_str(), &a.also_seen[..]), ("a2", &["a".to_owned()][..]));
    assert_eq!((b.verdict.executed, b.exit_status, &b.layers[..]), (true, Some(3), &[Layer::Hook, Layer::Shim][..]));
    assert_eq!(it.log.find(&ran.to_string()[..7].to_uppercase(), 2).unwrap()[&ran].len(), 3);
}

#[test]
fn a_later_block_cannot_hide_that_something_ran() {
    let id = RecordId::random();
    let entries = [decision(id, Layer::Shim, "a", Execution::Run), decision(id, Layer::Shim, "b", Execution::NotRun)];
    let record = Record::fold(entries).unwrap();
    assert!(record.verdict.executed && record.also_seen == ["a"]);
}

#[test]
fn each_kind_of_tampering_is_named_and_survives_later_writes() {
    type Tamper = fn(&mut Vec<String>);
    let cases: [(Tamper, Damage); 8] = [
        (|lines| lines[2] = lines[2].replace("\"c2\"", "\"cX\""), Damage::Edited { seq: 3 }),
        (|lines| lines[4] = lines[4].replace("\"c4\"", "\"longer\""), Damage::Edited { seq: 5 }),
        (|lines| drop(lines.remove(2)), Damage::Removed { from: 3, to: 3 }),
        (|lines| drop(lines.remove(0)), Damage::Removed { from: 1, to: 1 }),
        (|lines| lines.swap(1, 2), Damage::Reordered { seq: 2 }),
        (|lines| lines.insert(2, lines[1].clone()), Damage::Reordered { seq: 2 }),
        (|lines| lines.insert(2, "{}\n".to_owned()), Damage::NotAnEntry),
        (|lines| lines.truncate(3), Damage::CutOff { from: 4, to: 5 }),
    ];
    for (tamper, damage) in cases {
        let it = fixture(Limits::default());
        it.add(0..5);
        it.rewrite(tamper);
        assert_eq!(it.damage(), [damage]);
        it.add(5..6);
        assert_eq!(it.commands()[0], "c5");
        assert_eq!(it.damage().len(), 1, "{damage}");
    }
}

#[test]
fn changing_any_byte_is_found() {
    let it = fixture(Limits::default());
    it.add(0..3);
    let path = it.log.segment_path(1);
    let original = fs::read(&path).unwrap();
    for at in 0..original.len() {
        let mut changed = original.clone();
        changed[at] ^= 1;
        fs::write(&path, changed).unwrap();
        assert!(!it.log.verify().unwrap().intact, "byte {at}");
    }
}

#[test]
fn a_lost_head_is_reported_even_after_it_is_rebuilt() {
    let it = fixture(small_segments());
    it.add(0..9);
    fs::remove_file(it.log.head_path()).unwrap();
    assert_eq!(it.damage(), [Damage::HeadMissing]);
    it.add(9..10);
    assert_eq!(it.damage(), [Damage::HeadWasLost { seq: 10 }]);
    assert_eq!(it.records().len(), 10);
}

#[test]
fn a_writer_stopped_at_any_byte_leaves_a_log_that_goes_on() {
    let it = fixture(Limits::default());
    it.add(0..2);
    let (path, head) = (it.log.segment_path(1), fs::read(it.log.head_path()).unwrap());
    let before = fs::read(&path).unwrap().len();
    it.add(2..3);
    let whole = fs::read(&path).unwrap();
    for length in before..=whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        fs::write(it.log.head_path(), &head).unwrap();
        assert_eq!(it.damage(), [], "at {length}");
        it.add(3..4);
        let expected: &[&str] = if length == whole.len() { &["c3", "c2", "c1", "c0"] } else { &["c3", "c1", "c0"] };
        assert_eq!(it.commands(), expected);
        assert_eq!(it.damage(), [], "at {length}");
    }
}

#[test]
fn writers_and_readers_at_once_lose_nothing() {
    let it = &fixture(small_segments());
    thread::scope(|scope| {
        for writer in 0..8 {
            scope.spawn(move || it.add(writer * 50..writer * 50 + 50));
        }
        (0..20).for_each(|_| assert_eq!(it.damage(), []));
    });
    let mut commands = it.commands();
    commands.sort();
    commands.dedup();
    assert_eq!((commands.len(), it.damage()), (400, vec![]));
}

#[test]
fn the_size_limit_removes_the_oldest_and_is_not_taken_for_tampering() {
    let it = fixture(Limits { bytes: 10_000, ..small_segments() });
    it.add(0..100);
    let commands = it.commands();
    assert!((8..25).contains(&commands.len()), "{commands:?}");
    assert!(commands.iter().zip((0..100).rev()).all(|(command, number)| *command == format!("c{number}")));
    let found = it.log.verify().unwrap();
    assert!(found.intact && found.expired > 70, "{found:?}");
    fs::remove_file(it.log.segment_path(it.log.segments().unwrap()[0])).unwrap();
    assert!(matches!(it.damage()[..], [Damage::Removed { .. }]));
}

#[test]
fn the_age_limit_removes_old_segments_and_sessions() {
    let it = fixture(Limits { segment_age: Duration::ZERO, ..Limits::default() });
    Session::begin(&it.places, "codex", "s", || Workspace::begun_in(&it.places.home)).unwrap();
    it.add(0..3);
    let session = fs::read_dir(it.places.state_dir.join("sessions")).unwrap().next().unwrap().unwrap().path();
    for path in [it.log.segment_path(1), it.log.segment_path(2), session] {
        File::open(path).unwrap().set_modified(SystemTime::now() - 200 * DAY).unwrap();
    }
    it.add(3..4);
    assert_eq!((it.commands(), it.damage()), (vec!["c3".to_owned(), "c2".to_owned()], vec![]));
    assert_eq!(Session::find(&it.places, "codex", "s").unwrap(), None);
}

#[test]
fn a_follower_sees_each_change_once_across_segments() {
    let it = fixture(small_segments());
    let mut follower = it.log.follow().unwrap();
    let mut seen = Vec::new();
    it.add(0..12);
    let newest = it.log.segment_path(*it.log.segments().unwrap().last().unwrap());
    File::options().append(true).open(newest).unwrap().write_all(br#"{"v":1,"se"#).unwrap();
    for round in 0..20 {
        seen.extend(follower.poll().unwrap().into_iter().map(|change| change.record.command));
        if round == 10 {
            it.add(12..14);
        }
    }
    assert_eq!(seen, (0..14).map(|number| format!("c{number}")).collect::<Vec<_>>());
}

#[test]
fn a_sessions_first_writer_wins_whatever_its_id() {
    let it = fixture(Limits::default());
    for id in ["../../escape", "", "a\0b/\n", &"long".repeat(1000)] {
        let begin = |root: usize| {
            let workspace = || Workspace { root: format!("/{root}").into(), added: vec!["/added".into()] };
            Session::begin(&it.places, "codex", id, workspace).unwrap()
        };
        let sessions =
            thread::scope(|scope| [1, 2, 3].map(|n| scope.spawn(move || begin(n))).map(|t| t.join().unwrap()));
        assert!(sessions.iter().all(|session| *session == begin(4)));
        assert_eq!(Session::find(&it.places, "other", id).unwrap(), None);
    }
    assert_eq!(fs::read_dir(it.places.state_dir.join("sessions")).unwrap().count(), 4);
}

#[test]
fn only_the_owner_can_read_the_state() {
    let it = fixture(Limits::default());
    it.add(0..1);
    for path in [it.places.state_dir.clone(), it.log.folder(), it.log.head_path(), it.log.segment_path(1)] {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

/// Users keep their logs, so this line must be readable for ever.
#[test]
fn a_version_1_line_is_read() {
    let content = concat!(
        r#""salt":"0000000000000000","entry":{"id":"00000000000000ab","time":"2027-01-02T03:04:05Z","event":{"decision":"#,
        r#"{"layer":"hook","agent":"codex","session":"s","call_id":"c","cwd":"/a","workspace":"/a","command":"ls","#,
        r#""policy_digest":"d","verdict":{"decision":"ALLOWED","execution":"RELEASED","executed":false,"opaque":false,"#,
        r#""findings":[]}}}}}"#,
    );
    let digest = String::from_utf8(line::hash(content.as_bytes()).to_vec()).unwrap();
    let it = fixture(Limits::default());
    fs::create_dir_all(it.log.folder()).unwrap();
    let line = format!(r#"{{"v":1,"seq":1,"prev":"{}","digest":"{digest}",{content}"#, "0".repeat(64));
    fs::write(it.log.segment_path(1), line + "\n").unwrap();
    assert_eq!((it.commands(), it.damage()), (vec!["ls".to_owned()], vec![Damage::HeadMissing]));
}

/// Records that lie across segments, and entries that come long after their decision.
#[test]
fn every_filter_finds_what_folding_the_whole_log_finds_with_or_without_indexes() {
    for seed in 0..6 {
        let (it, mut random) =
            (fixture(Limits { segment_bytes: 8000, ..Limits::default() }), fastrand::Rng::with_seed(seed));
        let mut written: Vec<Vec<Entry>> = Vec::new();
        for number in 0..150 {
            let execution =
                |random: &mut fastrand::Rng| if random.u8(..12) == 0 { Execution::NotRun } else { Execution::Run };
            let command = ["ls", "RM \"a b\"", "rm c\\d"][random.usize(..3)];
            let mut entry = decision(RecordId::random(), Layer::Hook, command, execution(&mut random));
            if let Event::Decision(judgement) = &mut entry.event {
                (judgement.session, judgement.cwd) =
                    (Some(format!("S{}", number / 40)), Some(format!("/p/{}x", number % 50)));
            }
            let again = Entry { time: entry.time, ..decision(entry.id, Layer::Shim, command, execution(&mut random)) };
            written.push(vec![entry, again]);
            written[number].iter().for_each(|entry| it.log.append(entry).unwrap());
            let earlier = &mut written[random.usize(..=number)];
            let [program, operation, path, rule] = ["tool", "delete", "/x", "outside"].map(str::to_owned);
            let refused =
                Event::Refused(crate::Refused { program, operation, path, rule, boundary: None, quote: None });
            earlier.push(Entry::now(
                earlier[0].id,
                if number % 9 == 0 { refused } else { Event::Saved { files: number } },
            ));
            it.log.append(earlier.last().unwrap()).unwrap();
        }
        let all: Vec<_> = written.iter().rev().map(|entries| Record::fold(entries.clone()).unwrap()).collect();
        let filters = [
            Filter::default(),
            Filter { blocked: true, ..Filter::default() },
            Filter { refused: true, ..Filter::default() },
            Filter { refused: true, blocked: true, session: Some("S0".into()), ..Filter::default() },
            Filter { session: Some("S1".into()), ..Filter::default() },
            Filter { session: Some("S2".into()), blocked: true, ..Filter::default() },
            Filter { project: Some("/p/17x".into()), ..Filter::default() },
            Filter { until: Some(all[100].time), ..Filter::default() },
            Filter { text: Some("b\" Rm".into()), ..Filter::default() },
            Filter { text: Some("c\\d /P/1".into()), ..Filter::default() },
        ];
        let indexes = it.places.state_dir.join("index");
        let each_index =
            |change: fn(PathBuf)| fs::read_dir(&indexes).unwrap().for_each(|file| change(file.unwrap().path()));
        assert_eq!(fs::read_dir(&indexes).unwrap().count(), it.log.segments().unwrap().len() - 1);
        let damages: [fn(PathBuf); 3] = [
            drop,
            |path| File::options().append(true).open(path).unwrap().write_all(b"x").unwrap(),
            |path| fs::write(path, "").unwrap(),
        ];
        for damage in damages {
            each_index(damage);
            for filter in &filters {
                let found: Vec<_> = it.log.newest_first(filter).unwrap().map(Result::unwrap).collect();
                let wanted: Vec<_> = all.iter().filter(|record| filter.matches(record)).cloned().collect();
                assert!(!wanted.is_empty() && found == wanted, "seed {seed}: {filter:?}");
            }
            assert_eq!(it.log.find(&written[3][0].id.to_string()[..9], 2).unwrap()[&written[3][0].id], written[3]);
        }
    }
}
