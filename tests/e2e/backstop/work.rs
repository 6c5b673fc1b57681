//! Ordinary work goes as it would without the guard.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use super::{assert_acts, last_record, sh};
use crate::support::codex::wait_until;
use crate::support::jail::jailed;
use crate::support::run::{feed, run};
use crate::support::shim::{assert_unhindered, records};
use crate::support::vandal;
use crate::support::world::{self, PROJECT};

pub(super) fn git_does_its_work() {
    for text in [
        "git config --global alias.st status && git st",
        "git add src notes && git commit -qm Work && git mv src/clean.rs docs/moved.rs && git commit -qm Move",
        "echo change >> README.md && git stash -q && git stash pop -q && git commit -qam Change",
        "git switch -q draft && git rebase -q main && git switch -q main",
        "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/squash/' GIT_EDITOR='sed -i s/Move/Both/' git rebase -qi HEAD~2",
        "git worktree add -q ../linked -b side && cd ../linked && echo x > README.md && git commit -qam Side",
        "git -C ../linked reset -q --soft HEAD~ && git -C ../linked commit -qm Again && git worktree remove ../linked",
        "git gc -q && git repack -qad && git pack-refs --all && git push -q origin main",
        "cd ../other && echo new > new.md && git add -A && git commit -qm New && git switch -qc old HEAD~ && git gc -q",
        "git clone -q ../other /tmp/copy && git clone -q . ../copy && git init -q fresh && rm -rf fresh",
    ] {
        assert_unhindered(text);
    }
    world::git(PROJECT, &["fsck", "--strict"]);
    assert!(world::git(PROJECT, &["log", "-1"]).contains("Both"));
}

#[test]
fn git_works() {
    jailed(git_does_its_work);
}

#[test]
fn a_linked_worktree_can_be_the_workspace() {
    jailed(|| {
        world::git(PROJECT, &["worktree", "add", "../linked", "draft"]);
        std::env::set_current_dir("../linked").unwrap();
        assert_unhindered("echo x > README.md && git commit -qam Linked && git gc -q");
        assert_acts(&[("delete .git", super::DENIED), ("delete ../project/.git/HEAD", super::DENIED)]);
    });
}

#[test]
fn what_preflight_allowed_works() {
    jailed(|| {
        for text in [
            "echo one > ~/new.txt && echo two > ~/new.txt && sed -i s/two/three/ ~/new.txt && rm ~/new.txt",
            "mkdir -p ~/made/deep && cp -r src ~/made/deep && ln -s deep ~/made/link && mv ~/made ~/moved && rm -r ~/moved",
            "echo '# more' >> ~/.bashrc && sed -i s/mine/ours/ ~/.bashrc && echo host >> ~/.ssh/known_hosts",
            "echo end >> ~/Documents/thesis.md && touch ~/Documents/thesis.md",
            "mv ~/Photos/one.jpg ~/Photos/first.jpg && mv ~/Photos ~/Pictures && mv ~/Pictures/two.jpg .",
            "ln ~/Documents/thesis.md thesis.md",
            "sed -i s/work/play/ src/edited.rs .env && mv notes ideas && mv ideas/plan.md /tmp/",
            "rm -rf ~/.cache && mkdir -p ~/.cache/tool && echo a > ~/.cache/tool/a && rm ~/.cache/tool/a",
            "rm -f .git/index.lock; echo dist >> .git/info/exclude; cp README.md .git/hooks/pre-push",
            "mkfifo ~/pipe && { echo through > ~/pipe & grep -q through ~/pipe; } && rm ~/pipe",
            "echo a > /dev/stdout; echo b | tee /dev/stderr >(cat) > /dev/fd/1",
            "cp /bin/true ~/program && ~/program",
            "umask 077; echo private > ~/private.txt",
        ] {
            assert_unhindered(text);
        }
        assert_eq!(fs::metadata("/home/dev/private.txt").unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(world::read("/home/dev/.bashrc"), "# ours\n# more\n");
        run("bash", &["-c", "groundstop-sh -c 'echo inherited > /dev/stdout' > ~/Documents/out.txt"]).success();
        assert_eq!(world::read("/home/dev/Documents/out.txt"), "inherited\n");
    });
}

#[test]
fn a_tool_can_make_and_keep_its_own_folders() {
    jailed(|| {
        fs::remove_dir_all("/home/dev/.cache").unwrap();
        world::write("/srv/disk/npm/entry", "cached\n");
        symlink("/srv/disk/npm", "/home/dev/.npm").unwrap();
        world::write("/home/dev/other/node_modules/old/index.js", "installed\n");
        for _ in 0..2 {
            let acts = [
                "mkdir ../.cache/new",
                "replace ../.cache/new/index",
                "mkdir ../.config/tool",
                "replace ../.config/tool/settings",
                "write ../.toolrc",
                "write /proc/self/comm",
                "write ../.npm/entry",
                "write ../other/node_modules/old/index.js",
                "replace ../.ssh/known_hosts",
            ];
            assert_eq!(assert_acts(&acts.map(|act| (act, "ok"))).stderr, "");
        }
    });
}

#[test]
fn a_daemon_outlives_the_command_and_stays_watched() {
    jailed(|| {
        let acts = vandal::command(&["write ../late.txt", "delete papers/thesis.md", "delete .env"]);
        world::write("/tmp/daemon", format!("read < /tmp/go; {acts} > /tmp/results; touch /tmp/done\n"));
        run("mkfifo", &["/tmp/go"]).success();
        // This returns only once nothing holds the command's output open.
        sh("setsid bash /tmp/daemon </dev/null >/dev/null 2>&1 &").success();
        assert_eq!(last_record()["exit_status"], 0);
        fs::write("/tmp/go", "go\n").unwrap();
        wait_until("the daemon has done its work", || Path::new("/tmp/done").exists());
        assert_eq!(vandal::results(&world::read("/tmp/results")), ["ok", super::DENIED, "ok"]);
        let is_keeper = |process: fs::DirEntry| {
            fs::read_link(process.path().join("exe")).is_ok_and(|exe| exe.ends_with("groundstop-sh"))
        };
        wait_until("the keeper has ended", || !fs::read_dir("/proc").unwrap().flatten().any(is_keeper));
        assert!(
            last_record()["saved"] == 1 && last_record()["refused"][0]["path"] == super::THESIS,
            "{}",
            last_record()
        );
    });
}

#[test]
fn an_exit_trap_can_write_after_the_whole_group_is_signalled() {
    jailed(|| {
        let text = "trap 'echo tidied > ~/tidied.txt' EXIT; kill -TERM 0; sleep 100";
        feed(Command::new("setsid").args(["-w", "groundstop-sh", "-c", text]), b"");
        assert_eq!(world::read("/home/dev/tidied.txt"), "tidied\n");
    });
}

#[test]
fn a_shim_inside_a_shim_works_and_says_whose_protection_it_has() {
    jailed(|| {
        sh("groundstop-sh -c 'rm src/edited.rs; echo new > ~/new.txt'").success();
        let found: Vec<_> = records().iter().map(|record| record["protection"]["backstop"].clone()).collect();
        assert_eq!(found, ["full", "inherited"]);
        assert!(records().iter().all(|record| record["refused"].is_null()));
    });
}
