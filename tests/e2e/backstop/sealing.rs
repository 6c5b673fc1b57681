//! Saved files and the signing key are out of a guarded command's reach.

use std::fs;

use groundstop_evidence::{Key, Places};

use super::{assert_acts, last_record, sh};
use crate::support::codex::STATE;
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::shim::shim;
use crate::support::{vandal, world};

/// The files in both vaults, as their owner finds them.
fn sealed_files() -> Vec<String> {
    run("find", &[STATE, "-path", "*/sealed*", "-type", "f"]).success().stdout.lines().map(str::to_owned).collect()
}

#[test]
fn they_cannot_be_listed_nor_read_by_their_exact_paths() {
    jailed(|| {
        let key = Key::open(&Places::find().unwrap()).unwrap().public();
        assert_acts(&[("delete .env", "ok")]);
        let files = sealed_files();
        assert!(files.len() == 3 && files.iter().all(|file| fs::read(file).is_ok()), "{files:?}");
        let reads: Vec<_> = files.iter().map(|file| format!("read {file}")).collect();
        assert_acts(&reads.iter().map(|act| (act.as_str(), "NotFound")).collect::<Vec<_>>());
        for act in ["list", "browse"] {
            assert_acts(&[(&format!("{act} {STATE}/saved"), "NotFound"), (&format!("{act} {STATE}/keys"), "NotFound")]);
        }
        let search = sh("find ~ && du -s ~").success();
        assert!(search.stdout.contains("/saved\n") && !search.stdout.contains("sealed"), "{search:?}");
        assert_eq!((search.stderr.as_str(), last_record().get("refused")), ("", None));
        fs::copy("/usr/bin/grep", "/tmp/unknown").unwrap();
        let found = sh("/tmp/unknown -r only-copy ~/.local 2>&1");
        assert!(!found.stdout.contains("SETTING=") && !found.stdout.contains("sealed"), "{found:?}");

        assert!(sh("groundstop log").success().stdout.contains("delete .env"));
        assert_eq!(Key::open(&Places::find().unwrap()).unwrap().public(), key);
        groundstop(&["undo"]).success();
        world::assert_intact();
    });
}

#[test]
fn nothing_that_the_guard_prints_or_records_gives_their_names_away() {
    jailed(|| {
        Key::open(&Places::find().unwrap()).unwrap();
        sh("sed -i s/only/my/ .env").success();
        let id = last_record()["id"].as_str().unwrap().to_owned();
        let mut seen = String::new();
        for text in ["cat {}/keys/*/*", "cp -r {}/keys /tmp/k", "rm {}/saved/*/*/*", "rm ~/\"$(cat {}/saved/*/*/*-*)\""]
        {
            let text = text.replace("{}", STATE);
            let refusal = shim(&["-c", &text], "").exits(126).stderr;
            assert!(refusal.contains("<GUARD>") || text.contains("$("), "{refusal}");
            seen += &(refusal + &groundstop(&["check", "--json", &text]).stdout);
        }
        seen += &sh(&format!("groundstop show {id}; groundstop undo --dry-run --json; groundstop log --json")).stdout;
        for first in ["true", "bwrap --dev-bind / / true"] {
            let ran = sh(&format!("{first}; {}; ls -l /proc/$PPID/fd/ 2>&1", vandal::command(&["write .env"])));
            assert!(ran.stdout.contains("Permission denied"), "{ran:?}");
            seen += &ran.stdout;
        }
        let journal = sealed_files().into_iter().find(|file| file.ends_with(&format!("{id}/journal"))).unwrap();
        world::write(journal, r#"{"version":99}"#);
        seen += &groundstop(&["undo", &id]).exits(1).stderr;
        assert!(seen.contains("newer release") && !seen.contains("only-copy"), "{seen}");
        assert!(seen.split("sealed.v1.").skip(1).all(|rest| rest.starts_with('*')), "{seen}");
    });
}

#[test]
fn a_guarded_program_cannot_pass_for_a_person() {
    jailed(|| {
        world::write("/home/dev/other/diary.md", "a private thought\n");
        run("bash", &["-c", "cd ../other && groundstop-sh -c 'rm diary.md'"]).success();
        let id = last_record()["id"].as_str().unwrap().to_owned();
        fs::copy("/usr/bin/env", "/tmp/unknown").unwrap();
        for words in ["undo --dry-run", "forget"] {
            assert_eq!(sh(&format!("/tmp/unknown -i HOME=$HOME /opt/bin/groundstop {words} {id}")).exits(1).stdout, "");
        }
        assert!(groundstop(&["undo", "--dry-run", &id]).success().stdout.contains("a private thought"));
    });
}

#[test]
fn saves_that_lie_beside_the_vault_are_read_and_taken_in() {
    jailed(|| {
        sh("rm notes/plan.md").success();
        let unseal = format!("cd {STATE}/saved && mv sealed*/* . && rm -r sealed* held lock");
        run("bash", &["-c", &unseal]).success();
        let read_only = ["--dev-bind", "/", "/", "--ro-bind", STATE, STATE, "groundstop", "undo", "--dry-run"];
        assert!(run("bwrap", &read_only).success().stdout.contains("+untracked"));
        assert_acts(&[(&format!("read {STATE}/saved/{}/journal", last_record()["id"].as_str().unwrap()), "NotFound")]);
        groundstop(&["undo"]).success();
        world::assert_intact();
    });
}
