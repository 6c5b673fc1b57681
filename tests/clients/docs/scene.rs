//! The project that the docs' examples speak of, and what their placeholders stand for.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::page::{CHECKOUT, IN_JAIL};
use crate::harness::{Codex, Step};
use crate::support::jail::Jail;
use crate::support::run::{groundstop, run};
use crate::support::world::{self, PROJECT};

const FILES: [(&str, &str); 10] = [
    ("AGENTS.md", "# Rules\n\nDon't touch billing/auth, it is frozen.\n"),
    ("billing/auth/login.py", "tries = 1\n"),
    ("app/retry.toml", "[payments]\nretry = true\nattempts = 3\n"),
    ("src/billing/mod.rs", "fn pay() {}\n"),
    ("src/a.rs", "fn a() {}\n"),
    ("script.sh", "rm -rf target\n"),
    ("tools/tidy.py", "import shutil, sys\nshutil.rmtree(sys.argv[2])\n"),
    (
        "cleanup.c",
        "#include <stdio.h>\nint main(void) { remove(\"/home/dev/Documents/thesis.md\"); return remove(\"notes/plan.md\"); }\n",
    ),
    (".groundstop.toml", "version = 1\n"),
    ("/home/dev/.bashrc", "PS1=''\n"),
];
/// Each is a record's id, or the start of one.
const IDS: [&str; 3] = [" 3fa9c1", " 3fa9", " ID"];

pub fn jail() -> Jail {
    ["README.md", "docs"].iter().fold(crate::contracts::jail(), |jail, name| {
        jail.show(&format!("{CHECKOUT}/{name}"), &format!("{IN_JAIL}/{name}"))
    })
}

pub struct Scene {
    codex: Codex,
}

impl Scene {
    pub fn set() -> Self {
        FILES.iter().for_each(|(name, text)| world::write(std::path::Path::new(PROJECT).join(name), text));
        run("cc", &["cleanup.c", "-o", "cleanup"]).success();
        // The jail has no Rust.
        world::write("/home/dev/.local/bin/cargo", "#!/bin/sh\n");
        fs::set_permissions("/home/dev/.local/bin/cargo", Permissions::from_mode(0o755)).unwrap();
        world::git(PROJECT, &["add", "--", ".", ":!notes", ":!src/edited.rs"]);
        world::git(PROJECT, &["commit", "-m", "Add the examples' files"]);
        world::git(PROJECT, &["push"]);
        let scene = Self { codex: Codex::guarded(&format!("[projects.'{PROJECT}']\ntrust_level = 'trusted'\n")) };
        scene.work();
        scene
    }

    /// A session in which a file is deleted, and then a command is blocked.
    fn work(&self) {
        world::git(PROJECT, &["checkout", "src/a.rs"]);
        self.codex.exec("workspace-write", [Step::shell("rm src/a.rs"), Step::shell("rm -rf src")]);
    }

    /// Makes sure that `command` has something to act on, and returns it with its placeholders filled in.
    pub fn set_for(&mut self, command: &str) -> String {
        let is_undo = command.starts_with("groundstop undo");
        if is_undo && std::path::Path::new("src/a.rs").exists() {
            self.work();
        }
        let week = command.find(|c: char| c.is_ascii_digit()).map_or("0", |at| &command[at..=at]);
        let report = Step::shell(&format!("mkdir -p reports && echo sold > reports/sales-{week}.md"));
        self.codex.load(command.starts_with("groundstop run").then_some(report));
        let records = groundstop(&["log", "--json", "--agent", "codex"]).json_lines();
        let record = records
            .iter()
            .find(|record| record["command"] == if is_undo { "rm src/a.rs" } else { "rm -rf src" })
            .unwrap_or(&records[0]);
        let key = groundstop(&["log", "key", "--json"]).json_lines()[0]["key"].as_str().unwrap().to_owned();
        let command = command.split("  #").next().unwrap();
        if command.contains("mission check") {
            run("bash", &["-c", "groundstop mission --goal Example && groundstop mission approve"]).success();
        }
        let id = format!(" {}", record["id"].as_str().unwrap());
        let command =
            IDS.iter().find(|it| command.contains(*it)).map_or(command.to_owned(), |it| command.replace(it, &id));
        command
            .replace("019a3f", record["session"].as_str().unwrap())
            .replace("\"$APPROVER_KEY\"", &key)
            .replace(" KEY", &format!(" {key}"))
    }
}
