//! An approved contract that is edited, lost or unreadable never runs wider, and never lets its prompts run unbound.

use std::fs;
use std::path::Path;

use super::*;
use crate::support::run::run;

#[track_caller]
fn assert_nothing_runs() {
    assert_eq!(shown("report")["status"], "damaged");
    for more in [&[][..], &["--contract", "report"]] {
        says(dry_run(more), 4, "the contract `report` is damaged");
    }
}

#[test]
fn every_kind_of_damage_stops_its_runs() {
    jailed(|| {
        approved();
        contract(&["edit", "report", "--remove", "reports"]).success();
        contract(&["approve", "report"]).success();
        let (file, wider) = (file_of(2), read(file_of(1)));
        let sound = read(&file);
        for damaged in [
            sound.replace("5000", "9000"),
            sound.replace("Write the sales report", "Something else"),
            sound.replace("\"approved\"", "\"retired\""),
            sound.replace("\"approved\"", "\"rejected\""),
            sound[..sound.find("[decision]").unwrap()].to_owned(),
            wider.replace("revision = 1", "revision = 2"),
            wider,
            String::new(),
        ] {
            write(&file, damaged);
            assert_nothing_runs();
        }
        fs::remove_file(&file).unwrap();
        assert_nothing_runs();
        write(&file, &sound);
        assert_eq!(in_force(), 2);

        fs::remove_dir_all(Path::new(&file).parent().unwrap()).unwrap();
        assert_nothing_runs();
        says(groundstop(&["run", "Write the sales report"]), 4, "NOT_RUN");
        assert_eq!(record_of("groundstop run 'Write the sales report'")["execution"], "NOT_RUN");
        contract(&["retire", "report"]).success();
        dry_run(&[]).success();
    });
}

#[test]
fn no_changed_byte_changes_what_is_in_force() {
    jailed(|| {
        approved();
        let (file, terms, mut random) = (file_of(1), shown("report")["terms"].clone(), fastrand::Rng::with_seed(3));
        let sound = fs::read(&file).unwrap();
        for _ in 0..60 {
            let mut bytes = sound.clone();
            bytes[random.usize(..sound.len())] = random.choice(*b"#0a\"\n *\xff").unwrap();
            write(&file, &bytes);
            let now = shown("report");
            assert!(now["status"] == "damaged" || now["status"] == "approved" && now["terms"] == terms, "{now}");
        }
    });
}

#[test]
fn a_person_can_approve_their_edit_and_is_shown_what_it_widens() {
    jailed(|| {
        approved();
        contract(&["edit", "report", "--tokens", "6000"]).success();
        contract(&["approve", "report"]).success();
        write(file_of(2), read(file_of(2)).replace("\"reports\"", "\".\""));
        says(contract(&["show", "report"]), 0, "WIDENS + write   .");
        contract(&["approve", "report", "--accept", &acceptance()]).success();
        assert_eq!(in_force(), 3);
    });
}

fn acceptance() -> String {
    shown("report")["accept"].as_str().unwrap().to_owned()
}

#[test]
fn edited_terms_are_never_signed_unseen() {
    jailed(|| {
        approved();
        for detour in [&["show", "report"][..], &["retire", "report"], &["edit", "report", "--tokens", "7000"]] {
            let file = shown("report")["history"][0]["file"].as_str().unwrap().to_owned();
            write(&file, read(&file).replace("\"reports\"", "\"reports\", \"elsewhere\"").replace("One", "One more"));
            contract(detour).success();
            let (code, refused) = (acceptance(), contract(&["approve", "report"]));
            for wanted in ["What was last signed cannot be known", "elsewhere", &format!("--accept {code}")] {
                assert!(refused.stdout.contains(wanted), "{}", refused.stdout);
            }
            says(refused, 1, "must be read and accepted");
            contract(&["edit", "report", "--writable", detour[0]]).success();
            says(contract(&["approve", "report", "--accept", &code]), 1, "read them again");
            assert!(shown("report")["revision"].is_null());
            contract(&["approve", "report", "--accept", &acceptance()]).success();
            assert!(shown("report")["revision"].is_number() && shown("report")["accept"].is_null());
        }
    });
}

#[test]
fn a_secrets_value_is_neither_kept_from_an_editor_nor_signed() {
    jailed(|| {
        const VALUE: &str = "k3yOfTheSales9";
        let with_secret = |verb: &str, editor: &str| {
            let mut command = Command::new("groundstop");
            feed(command.args(["contract", verb, "report"]).env("SALES_TOKEN", VALUE).env("EDITOR", editor), b"")
        };
        approved();
        says(with_secret("edit", "sed -i \"s/One/Two $SALES_TOKEN/\""), 1, "has been taken out");
        let file = shown("report")["proposal"]["file"].as_str().unwrap().to_owned();
        assert!(read(&file).contains("Two ") && !read(&file).contains(VALUE));
        write(&file, read(&file).replace("Two", VALUE));
        says(with_secret("approve", "true"), 1, "value of a secret variable");
        assert_eq!(in_force(), 1);
    });
}

#[test]
fn an_approval_holds_in_one_workspace_and_with_one_key() {
    jailed(|| {
        approved();
        let sound = read(file_of(1));
        std::env::set_current_dir("/home/dev/other").unwrap();
        says(contract(&["show", "report"]), 1, "has no contract");
        // A file that is added brings no approval with it.
        assert!(add(&sound).success().stdout.starts_with("report: proposed"));
        contract(&["approve", "report"]).success();
        write(file_of(1), sound);
        assert_nothing_runs();

        std::env::set_current_dir("/home/dev/project/src").unwrap();
        assert_eq!(in_force(), 1);
        fs::rename(format!("{STATE}/keys"), "/home/dev/old-keys").unwrap();
        assert_nothing_runs();
    });
}

#[test]
fn nothing_runs_unbound_because_routing_failed() {
    jailed(|| {
        approved();
        write("/tmp/bin/codex", "#!/bin/sh\ntouch /tmp/started\n");
        run("chmod", &["+x", "/tmp/bin/codex"]).success();
        let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        for embedder in ["/tmp/no-model", &closed] {
            let mut command = Command::new("groundstop");
            command.args(["run", "Make the report on sales"]).env("PATH", "/tmp/bin:/opt/bin:/usr/bin:/bin");
            command.env("GROUNDSTOP_EMBEDDER", embedder).env("GROUNDSTOP_EMBEDDING_MODEL", "any");
            says(feed(&mut command, b""), 4, "cannot be routed");
        }
        assert!(!fs::exists("/tmp/started").unwrap());
    });
}
