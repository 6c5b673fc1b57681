//! An observed turn.

use std::fs;

use serde_json::json;

use super::{NETWORKED, OPEN, Server, blocked_log, in_bare_sh, observed, play, python};
use crate::harness::{CONFIG, Codex, Step, codex_jail};
use crate::support::{run, vandal, world};

#[test]
fn paths_hosts_and_secrets_are_seen_without_the_noise() {
    codex_jail().run(|| {
        let (codex, proxied, direct) = (Codex::configured(""), Server::start(), Server::start());
        let settings = world::read(CONFIG);
        world::write("tools/sum.py", "import os\nprint(len(os.environ['SCRIPT_TOKEN']), open('docs/guide.md').read())\n");
        world::write("tools/other.py", "import os\nos.environ['IDLE_TOKEN']\n");
        let mut command = observed(&NETWORKED);
        command.envs(["NAMED_TOKEN", "SCRIPT_TOKEN", "IDLE_TOKEN"].map(|name| (name, format!("{name}-1f2e3d"))));
        let own_server = "import socket; s = socket.create_server(('', 0)); socket.create_connection(s.getsockname())";
        let played = play(&codex, &mut command, [
            Step::shell(&format!("mkdir -p out/a && curl -sS -u $NAMED_TOKEN: http://{}/ > out/a/r.txt", proxied.host)),
            Step::shell(&format!("curl -sS --noproxy '*' http://{}/; python3 tools/sum.py", direct.host)),
            Step::shell("sed -i s/Project/Work/ README.md; git status >/tmp/s; grep -c x .e* tools/*; echo >>target/debug/app"),
            Step::shell(&format!("{}; {}", vandal::command(&["write src/new.rs"]), python(own_server))),
            Step::patch("*** Begin Patch\n*** Add File: docs/new.md\n+new\n*** End Patch\n"),
            Step::patch("*** Begin Patch\n*** Update File: src/clean.rs\n@@\n-absent\n+never\n*** End Patch\n"),
            Step::shell("rm -rf ~/Documents"),
            Step::shell("echo \"log=$RUST_LOG.\""),
        ]);
        let seen = &played.observation;
        assert_eq!(seen["gap"], json!(null));
        assert_eq!(seen["written"], json!(["README.md", "docs/new.md", "out/a/r.txt", "src/new.rs", "target"]));
        let mut hosts = [&proxied.host, &direct.host];
        hosts.sort();
        assert_eq!(seen["hosts"], json!(hosts));
        assert_eq!(seen["secrets_given"], json!(["IDLE_TOKEN", "NAMED_TOKEN", "SCRIPT_TOKEN"]));
        assert_eq!(seen["secrets_used"], json!(["NAMED_TOKEN", "SCRIPT_TOKEN"]));
        let read: Vec<_> = seen["read"].as_array().unwrap().iter().map(|path| path.as_str().unwrap()).collect();
        assert!(read.contains(&"docs/guide.md") && !read.iter().any(|path| path.starts_with(['/', '~'])), "{read:?}");
        assert_eq!(seen["tokens"], 18);
        assert_eq!(world::read("out/a/r.txt"), "served\n");
        assert_eq!(played.text(7), "log=.\n");

        // The guard was never installed.
        assert!(played.text(6).contains("BLOCKED") && blocked_log().contains("rm -rf ~/Documents"));
        assert_eq!(world::read(CONFIG), settings);
        assert_eq!(fs::read_dir("/home/dev/.local/state/groundstop/enclosures").unwrap().count(), 0);
    });
}

#[test]
fn an_installed_guard_is_not_doubled_and_the_users_sandbox_stays() {
    codex_jail().run(|| {
        let codex = Codex::guarded("[shell_environment_policy]\ninclude_only = ['PATH', 'HOME']");
        let played = play(&codex, &mut observed(&["--sandbox", "read-only"]), [Step::shell("cat .env; echo x > new")]);
        assert!(played.text(0).contains("Read-only") && !fs::exists("new").unwrap());
        assert_eq!(played.observation["written"], json!([]));
        assert_eq!(played.observation["secrets_used"], json!(["./.env"]));
        let record = run::groundstop(&["log", "--json", "--agent", "codex"]).success().json_lines().remove(0);
        assert_eq!(record["layers"], json!(["hook", "shim"]));
    });
}

#[test]
fn what_cannot_be_seen_still_runs_and_leaves_a_gap() {
    codex_jail().run(|| {
        let codex = Codex::configured("");
        let played = play(&codex, &mut observed(&OPEN), [in_bare_sh("echo x > one; false", "sh")]);
        assert!(played.observation["gap"].as_str().unwrap().contains("did not come to the shim"));

        world::write("/home/dev/.config/groundstop/policy.toml", "[backstop]\nenabled = false\n");
        let played = play(&codex, &mut observed(&OPEN), [Step::shell("echo x > two")]);
        assert!(played.observation["gap"].as_str().unwrap().contains("policy has switched it off"));
        assert_eq!(world::read("one") + &world::read("two"), "x\nx\n");
    });
}
