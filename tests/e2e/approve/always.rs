//! `allow --always`, and `[[allow]]` in a policy.

use std::fs;
use std::os::unix::fs::symlink;

use groundstop_policies::{Allow, Policy, allow_always};

use super::{POLICY, blocked, exists, sh};
use crate::support::allow::{allow, offered};
use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::shim::record_of;
use crate::support::vandal;
use crate::support::world::{self, read, write};

const RULE: &str = r#"[[allow]]
command = "rm -rf data"
folder = "/home/dev/project"
rule = "precious"
target = "/home/dev/project/data"
"#;

#[test]
fn the_rule_is_for_one_command_folder_and_target() {
    jailed(|| {
        let id = blocked("rm -rf data");
        allow(&[&id, "--always"]);
        allow(&[&id, "--always"]);
        assert_eq!(read(POLICY), format!("# From `groundstop allow {id} --always`.\n{RULE}"));
        assert_eq!(record_of(&format!("groundstop allow {id} --always"))["approval"]["until"], serde_json::Value::Null);
        for command in ["rm -rf data/", "rm -rf data .env", "cd src; rm -rf ../data"] {
            blocked(command);
        }
        groundstop(&["check", "rm -rf data"]).success();
        for name in ["data/one.db", "data/two.db"] {
            write(name, "rows");
            sh("rm -rf data").success();
            assert!(!exists("data"));
        }
        assert_eq!(record_of("rm -rf data")["allowed_by"]["kind"], "policy");
        groundstop(&["undo"]).success();
        assert_eq!(read("data/two.db"), "rows");
        write("data/notes.md", "another rule's concern");
        blocked("rm -rf data");
    });
}

#[test]
fn several_targets_are_held_to_their_folder() {
    jailed(|| {
        symlink("/home/dev/Photos", "album").unwrap();
        allow(&[&blocked("rm album/*"), "--always"]);
        assert!(read(POLICY).contains("within = \"/home/dev/Photos\""), "{}", read(POLICY));
        write("album/three.jpg", "three");
        sh("rm album/*").success();
        fs::remove_file("album").unwrap();
        symlink("/home/dev/Documents", "album").unwrap();
        blocked("rm album/*");
    });
}

#[test]
fn the_users_file_is_otherwise_left_as_it_is() {
    jailed(|| {
        let command = "rm -rf data # \"it's\" ''' \\\n# [[allow]]\tünï";
        let id = blocked(command);
        write(POLICY, "");
        fs::remove_file(POLICY).unwrap();
        symlink("/home/dev/dotfiles/policy.toml", POLICY).unwrap();
        for text in [
            "# Mine.\nstrict = false # why\n\n[paths]\nfrozen = [ 'docs' ]\n# The end.",
            "\u{feff}# Mine.\r\n[paths]\r\nfrozen = ['docs']\r\n",
            RULE,
            "# Mine.\nallow = [",
        ] {
            write("/home/dev/dotfiles/policy.toml", format!("{text}{}", if text.ends_with('[') { "]\n" } else { "" }));
            groundstop(&["check", command]).exits(1);
            allow(&[&id, "--always"]);
            let now = read(POLICY);
            assert!(now.starts_with(text) && fs::read_link(POLICY).is_ok(), "{now}");
            assert!(!text.contains('\r') || !now.replace("\r\n", "").contains('\n'), "{now:?}");
            groundstop(&["check", command]).success();
        }
    });
}

#[test]
fn a_projects_rule_waits_for_trust_and_no_rule_opens_home() {
    jailed(|| {
        write(".groundstop.toml", RULE);
        blocked("rm -rf data");
        groundstop(&["policy", "trust"]).success();
        sh("rm -rf data").success();

        write(POLICY, "[[allow]]\ncommand = 'rm -rf ~'\nfolder = '/home/dev/project'\nrule = 'home'\nwithin = '/'\n");
        let refusal = groundstop(&["check", "rm -rf ~"]).exits(1).stdout;
        assert!(refusal.contains("policy.toml:1") && refusal.contains("`home` cannot be allowed"), "{refusal}");
    });
}

#[test]
fn what_the_backstop_refused_can_be_allowed_always() {
    jailed(|| {
        let command = vandal::command(&["write /home/dev/Photos/one.jpg"]);
        allow(&[&offered(&sh(&command).stderr), "--always"]);
        for _ in 0..2 {
            assert_eq!(vandal::results(&sh(&command).stdout), ["ok"]);
            groundstop(&["undo"]).success();
            assert_eq!(read("/home/dev/Photos/one.jpg"), "one\n");
        }
        assert!(sh(&format!("{command} ")).stderr.contains("REFUSED"));
        world::assert_intact();
    });
}

#[test]
fn any_command_is_read_back_as_it_was_written() {
    const PIECES: [&str; 14] =
        ["\n", "\r\n", "\r", "\t", "\"", "'''", "\\", "\u{7f}", "\u{1b}", "é😀", "[[allow]]", "# ", " = ", "\u{feff}"];
    let mut random = fastrand::Rng::with_seed(5);
    for start in ["", "strict = true\r\n", "allow = []"] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("policy.toml"), start).unwrap();
        let mut written = Vec::new();
        for round in 0..30 {
            let text: String = (0..random.usize(..8)).map(|_| random.choice(PIECES).unwrap()).collect();
            let (command, target) = (format!("{text}{round}").into(), Some(format!("/{text}").into()));
            written.push(Allow { command, folder: "/".into(), rule: "precious".into(), target, within: None });
            allow_always(folder.path(), &written, "A test.").unwrap();
        }
        assert_eq!(*Policy::load(folder.path(), folder.path()).unwrap().allows, written);
    }
}
