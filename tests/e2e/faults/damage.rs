//! Each kind of file in the state folder, damaged in each way. `GROUNDSTOP_TEST_CASES=200` tries them all.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fastrand::Rng;

use super::{WAYS, Way, assert_no_process_is_left, set_up};
use crate::support::codex::{STATE, call, event, hook, hook_output, record_of, with};
use crate::support::jail::{jailed, knob};
use crate::support::run::{groundstop, run};
use crate::support::shim::HARM;
use crate::support::world::{self, read, write};

#[derive(Debug, Clone, Copy)]
enum Harm {
    Truncated,
    Garbled,
    Missing,
    /// A folder in a file's place, or the other way round.
    Swapped,
    Closed,
}

impl Harm {
    /// Whether it applies to this kind of file.
    fn befall(self, path: &Path, rng: &mut Rng) -> bool {
        let file = fs::metadata(path).unwrap();
        let remove = || if file.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        let noise: Vec<_> = (0..file.len() + 9).map(|_| rng.u8(..)).collect();
        let done = match self {
            Self::Truncated if file.is_file() => fs::write(path, &fs::read(path).unwrap()[..file.len() as usize / 2]),
            Self::Garbled if !file.is_dir() => remove().and_then(|()| fs::write(path, noise)),
            Self::Truncated | Self::Garbled => return false,
            Self::Missing => remove(),
            Self::Swapped => {
                remove().and_then(|()| if file.is_dir() { fs::write(path, "") } else { fs::create_dir(path) })
            }
            Self::Closed => fs::set_permissions(path, Permissions::from_mode(0o000)),
        };
        done.unwrap();
        true
    }
}

fn state_files() -> Vec<String> {
    let mut paths: Vec<_> = run("find", &[STATE]).success().stdout.lines().map(str::to_owned).collect();
    paths.sort();
    paths
}

fn state_file(ending: &str) -> String {
    state_files().into_iter().find(|path| path.ends_with(ending)).unwrap()
}

#[test]
fn any_damage_is_survived_or_else_named_by_doctor_and_mended_by_repair() {
    jailed(|| {
        set_up();
        write("AGENTS.md", "Do not modify `docs/`.\n");
        hook_output(&with(event("SessionStart"), serde_json::json!({"source": "startup"})));
        Way::Codex.run("rm notes/plan.md").success();
        write("notes/plan.md", "untracked\n");
        groundstop(&["log", "key"]).success();
        crate::support::codex::kill_relays();
        run("cp", &["-a", STATE, "/tmp/sound"]).success();
        let harms = [Harm::Truncated, Harm::Garbled, Harm::Missing, Harm::Swapped, Harm::Closed];
        let mut cases: Vec<_> = state_files().into_iter().flat_map(|path| harms.map(|it| (path.clone(), it))).collect();
        let mut rng = Rng::with_seed(knob("SEED", 1));
        rng.shuffle(&mut cases);
        for (path, harm) in cases.iter().take(knob("CASES", 25) as usize) {
            if !harm.befall(Path::new(path), &mut rng) {
                continue;
            }
            println!("{harm:?}: {path}");
            for command in [HARM, "rm docs/guide.md"] {
                assert!(hook(&call("harm", command)).is_some());
            }
            write("mine.txt", "mine");
            let overwrite = || Way::Codex.run("echo changed > mine.txt");
            let first = overwrite();
            if !first.succeeded {
                let said = first.refusal();
                assert!(said.contains("`groundstop doctor`") || said.contains("`groundstop repair`"), "{said}");
                assert_eq!(read("mine.txt"), "mine");
                let found = groundstop(&["doctor"]).exits(1).stdout;
                assert!(found.contains("Run `groundstop repair`"), "{found}");
                groundstop(&["repair"]).success();
                overwrite().success();
            }
            for args in [&["undo"][..], &["log", "key"]] {
                let tried = groundstop(args);
                if !tried.status.success() {
                    assert!(tried.stderr.contains("`groundstop repair`"), "{tried:?}");
                    groundstop(&["repair"]).success();
                    groundstop(args).success();
                }
            }
            assert_eq!(read("mine.txt"), "mine");
            world::assert_intact();
            groundstop(&["repair"]).success();
            assert_no_process_is_left();
            run("sh", &["-c", "chmod -R u+rwX \"$0\" && rm -r \"$0\" && cp -a /tmp/sound \"$0\"", STATE]).success();
        }
    });
}

#[test]
fn repair_is_the_persons_deletes_nothing_and_leaves_a_newer_releases_files() {
    jailed(|| {
        set_up();
        Way::Codex.run("true").success();
        let session = state_file(".json");
        write(&session, read(&session).replace(r#""v":1"#, r#""v":2"#));
        assert!(groundstop(&["repair"]).success().stdout.starts_with("Nothing"));
        write(&session, "half of it");
        Way::Shim.run("groundstop repair").refusal();
        run("env", &["CODEX_THREAD_ID=t", "groundstop", "repair"]).exits(1);
        assert!(groundstop(&["repair", "--dry-run"]).exits(1).stdout.contains(&session));
        groundstop(&["repair"]).success();
        assert_eq!(read(state_files().iter().find(|path| path.contains("/damaged-")).unwrap()), "half of it");
    });
}

#[test]
fn a_read_only_store_blocks_everything_until_it_is_repaired() {
    jailed(|| {
        set_up();
        Way::Shim.run("rm notes/plan.md").success();
        run("chmod", &["-R", "a-w", STATE]).success();
        for way in WAYS {
            assert!(way.run("touch ran").refusal().contains("`groundstop doctor`") && !fs::exists("ran").unwrap());
        }
        groundstop(&["repair"]).success();
        groundstop(&["undo"]).success();
        world::assert_intact();
        WAYS.into_iter().for_each(|way| way.run("true").success());
    });
}

#[test]
fn saves_outlive_the_loss_of_the_log() {
    jailed(|| {
        Way::Shim.run("rm notes/plan.md").success();
        Way::Shim.run("rm src/edited.rs").success();
        let id = record_of("rm src/edited.rs")["id"].as_str().unwrap().to_owned();
        fs::remove_dir_all(format!("{STATE}/log")).unwrap();
        Way::Shim.run("true").success();
        run("env", &["CODEX_THREAD_ID=t", "groundstop", "undo", &id]).exits(1);
        assert!(groundstop(&["undo", &id[..6]]).success().stdout.contains("its record is lost"));
        groundstop(&["undo", "--path", "notes"]).success();
        world::assert_intact();

        assert!(groundstop(&["log", "verify"]).exits(1).stdout.contains("move both `log/` and `head`"));
        run("mv", &[&format!("{STATE}/log"), &format!("{STATE}/head"), "/tmp"]).success();
        Way::Shim.run("true").success();
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn a_damaged_journal_is_not_taken_for_nothing_to_undo() {
    jailed(|| {
        Way::Shim.run("rm notes/plan.md src/edited.rs").success();
        let journal = state_file("/journal");
        let whole = read(&journal);
        for damaged in ["noise", &whole[..whole.find("plan.md").unwrap()]] {
            write(&journal, damaged);
            let said = groundstop(&["undo"]).exits(1).stderr;
            let folder = said.split(": ").nth(1).unwrap();
            assert!(said.contains("journal is damaged"), "{said}");
            assert!(run("sh", &["-c", &format!("cat {folder}/*")]).stdout.contains("hours_of_work"));
        }
        groundstop(&["undo", "--path", "src"]).success();
        assert!(read("src/edited.rs").contains("hours_of_work"));
    });
}
