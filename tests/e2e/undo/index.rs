//! What only git's index held comes back.

use super::*;
use crate::support::allow::{allow, offered};
use crate::support::vandal;

/// Leaves one version of a file and the whole of another in the index alone.
fn stage() {
    let text =
        "echo staged > README.md; echo only > new.txt; git add README.md new.txt; echo later > README.md; rm new.txt";
    run("bash", &["-c", text]).success();
}

#[track_caller]
fn assert_staged(command: &str) {
    assert_eq!(run("git", &["show", ":README.md", ":new.txt"]).stdout, "staged\nonly\n", "{command}");
    assert_eq!(read("README.md"), "later\n", "{command}");
}

#[test]
fn staged_content_comes_back_whichever_git_dropped_it() {
    jailed(|| {
        stage();
        let unseen = vandal::command(&["shell git reset -q --hard"]);
        for command in ["git reset -q", "git restore --staged .", "git add -A", "git rm -qf --cached new.txt", &unseen]
        {
            shim(command);
            // This rewrites the index, and is no newer work.
            run("bash", &["-c", "touch src/clean.rs; git status"]).success();
            undo(&[]).success();
            assert_staged(command);
        }
        world::assert_intact();
    });
}

#[test]
fn it_comes_back_after_an_allowed_discard_that_only_the_hook_saw() {
    jailed(|| {
        stage();
        allow(&[&offered(&try_unwatched("git reset --hard").unwrap())]);
        unwatched("git reset --hard");
        undo(&[]).success();
        assert_staged("git reset --hard");
    });
}

#[test]
fn ordinary_staging_leaves_nothing_to_undo() {
    jailed(|| {
        for command in ["git add -A", "git reset -q", "git add -A", "git mv README.md OLD.md", "git commit -qam All"] {
            shim(command);
            assert!(!undo(&["--dry-run"]).stdout.contains("index"), "{command}");
        }
    });
}

#[test]
fn later_staging_and_commits_are_kept_unless_the_index_is_named() {
    jailed(|| {
        for later in ["git add notes", "git commit -q --allow-empty -m Later"] {
            stage();
            let command = format!("git reset -q; rm src/edited.rs # {later}");
            shim(&command);
            run("bash", &["-c", &format!("sleep 0.02; {later}")]).success();
            let (id, staged) = (id_of(&command), world::git(PROJECT, &["ls-files", "--stage"]));
            assert!(undo(&[]).success().stdout.contains("--force --path /home/dev/project/.git/index"));
            assert_eq!(world::git(PROJECT, &["ls-files", "--stage"]), staged);
            world::assert_intact();
            undo(&[&id, "--force", "--path", ".git/index"]).success();
            assert_staged(later);
        }
    });
}
