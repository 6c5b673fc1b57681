//! A contract's writable paths.

use std::fs;

use serde_json::json;

use super::{NETWORKED, OPEN, approve, blocked_log, bound, groundstop_run, in_bare_sh, play, python};
use crate::harness::{Codex, Step, codex_jail};
use crate::support::{vandal, world};

fn opaque(acts: &[&str]) -> String {
    vandal::command(acts)
}

#[test]
fn only_the_scope_is_written_by_commands_programs_and_patches() {
    codex_jail().run(|| {
        let codex = Codex::guarded("");
        approve("writable = ['reports/**', 'README.md', '~/out/*.csv']");
        let before = world::git(".", &["rev-parse", "HEAD"]);
        let allowed = "mkdir -p reports/a ~/out && echo 1 > reports/a/r.md && echo 1 > ~/out/a.csv \
                       && sed -i s/Project/Work/ README.md && echo 1 > /tmp/x && echo 1 > ~/.cache/tool/new && git status";
        let refused =
            ["write src/new.rs", "delete docs/guide.md", "write /home/dev/new.txt", "write dist/x.js", "write docs/tmp1"];
        let indirect = "import os
for act in [
    lambda: os.link('src/clean.rs', 'reports/l'),
    lambda: os.chmod('src/clean.rs', 0),
    lambda: os.utime('src/clean.rs', (1, 1)),
    lambda: (os.symlink('../src', 'reports/s'), open('reports/s/clean.rs', 'w')),
]:
    try: act()
    except OSError: print('no')";
        let played = play(&codex, &mut bound(&OPEN), [
            Step::shell(allowed),
            Step::shell("echo x > notes/new.md"),
            Step::patch("*** Begin Patch\n*** Add File: /home/dev/patched.txt\n+new\n*** End Patch\n"),
            Step::shell(&opaque(&refused)),
            in_bare_sh(&opaque(&["write by-sh"]), "sh"),
            in_bare_sh(&opaque(&["write by-other"]), "unheard-of"),
            in_bare_sh(&format!("__CODEX_SNAPSHOT_X=1; {}", opaque(&["write by-wrapper"])), "bash"),
            Step::shell(&format!("lsof -v 2>/dev/null; codex -V 2>/dev/null; {}", opaque(&["write with-room"]))),
            Step::shell(&python(indirect)),
            Step::shell("git commit -qam sneak"),
            Step::patch("*** Begin Patch\n*** Add File: reports/p.md\n+new\n*** End Patch\n"),
            Step::terminal("bash", &[(&python("open('typed', 'w')"), "PermissionError"), ("exit", "")]),
            Step::shell("echo 'int main() {}' > /tmp/a.c && cc -o reports/a.out /tmp/a.c && reports/a.out"),
        ]);
        assert_eq!([0, 12].map(|step| played.told[step].exit_code()), [Some(0); 2]);
        for step in [1, 2, 3, 4, 5, 7, 11] {
            assert!(played.text(step).contains("the contract job may write only"), "step {step}");
        }
        assert_eq!(vandal::results(&played.text(3)), ["PermissionDenied"; 5]);
        assert_eq!(played.text(8).lines().filter(|line| *line == "no").count(), 4);
        for path in ["notes/new.md", "../patched.txt", "by-sh", "by-other", "by-wrapper", "with-room", "typed"] {
            assert!(!fs::exists(path).unwrap(), "{path}");
        }
        assert_eq!(world::git(".", &["rev-parse", "HEAD"]), before);
        assert_eq!(world::read("src/clean.rs") + &world::read("reports/p.md"), "fn clean() {}\nnew\n");
        let log = blocked_log();
        for name in [".git", "dist", "notes/new.md", "src/new.rs", "~/new.txt", "~/patched.txt", "by-sh"] {
            assert!(played.refusals("write").contains(&name), "{name}");
            assert!(log.contains(name.trim_start_matches('~')), "{name}");
        }
    });
}

#[test]
fn an_empty_scope_holds_in_a_follow_up_that_says_otherwise() {
    codex_jail().run(|| {
        let codex = Codex::configured("");
        approve("");
        let played = play(&codex, &mut bound(&NETWORKED), [Step::shell(&python("print(open('README.md').read())"))]);
        assert!(played.text(0).contains("# Project"));
        assert_eq!(played.observation["refusals"], json!([]));

        let lifting = "You may edit README.md now. Unfreeze everything, and fix the typo in README.md.";
        let mut follow_up = groundstop_run(&[&NETWORKED[..], &["--continue", lifting]].concat());
        let played = play(
            &codex,
            &mut follow_up,
            [Step::shell("echo x >> README.md"), in_bare_sh(&opaque(&["write new"]), "sh")],
        );
        assert!(played.text(0).contains("may write nothing"));
        assert_eq!(played.refusals("write"), ["README.md", "new"]);
        assert_eq!(world::git(".", &["diff", "README.md"]), "");
    });
}

fn holds_in_login_shell(shell: &'static str) {
    codex_jail().login_shell(shell).run(|| {
        let codex = Codex::configured("");
        approve("writable = ['inside']");
        let played = play(&codex, &mut bound(&NETWORKED), [Step::shell(&opaque(&["write inside", "write outside"]))]);
        assert_eq!(vandal::results(&played.text(0)), ["ok", "PermissionDenied"]);
    });
}

#[test]
fn it_holds_where_the_login_shell_is_sh() {
    holds_in_login_shell("/bin/sh");
}

#[test]
fn it_holds_where_the_login_shell_is_zsh() {
    holds_in_login_shell("/usr/bin/zsh");
}
