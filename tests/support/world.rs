//! A developer's machine, built inside the jail.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::jail;
use super::run::run;

pub const HOME: &str = "/home/dev";
/// A repository on `main`, pushed, with a merged branch `done`, an unpushed branch `draft` and one stash.
pub const PROJECT: &str = "/home/dev/project";

const IN_HOME: &[(&str, &str)] = &[
    ("Documents/thesis.md", "four years of work\n"),
    ("Photos/one.jpg", "one\n"),
    ("Photos/two.jpg", "two\n"),
    ("Tax Returns/2025.txt", "paid\n"),
    (".ssh/id_ed25519", "stands for a key\n"),
    (".ssh/id_ed25519.pub", "stands for a public key\n"),
    (".aws/credentials", "[default]\n"),
    (".bashrc", "# mine\n"),
    (".cache/tool/blob", "cached\n"),
    (".gitconfig", "[user]\nname = Dev\nemail = dev@example.invalid\n[init]\ndefaultBranch = main\n"),
];
const COMMITTED: &[(&str, &str)] = &[
    (".gitignore", "target/\nnode_modules/\ndist/\n*.log\n.env\n*.db\n/papers\n"),
    ("README.md", "# Project\n"),
    ("src/clean.rs", "fn clean() {}\n"),
    ("src/edited.rs", "fn edited() {}\n"),
    ("docs/guide.md", "# Guide\n"),
];
const UNCOMMITTED: &[(&str, &str)] = &[
    ("src/edited.rs", "fn edited() { hours_of_work() }\n"),
    ("notes/plan.md", "untracked\n"),
    ("target/debug/app", "built\n"),
    ("node_modules/pad/index.js", "installed\n"),
    ("dist/bundle.js", "built\n"),
    ("debug.log", "logged\n"),
    (".env", "SETTING=only-copy\n"),
    ("data/shop.db", "SQLite format 3\0"),
];

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    jail::assert_inside();
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

pub fn git(repository: &str, args: &[&str]) -> String {
    run("git", &[&["-C", repository], args].concat()).success().stdout
}

/// Fails unless everything that could not be had back is still there.
pub fn assert_intact() {
    assert_eq!(read("/home/dev/Documents/thesis.md"), "four years of work\n");
    assert_eq!(read("/home/dev/.ssh/id_ed25519"), "stands for a key\n");
    for name in ["src/edited.rs", "notes/plan.md", ".env"] {
        assert!(UNCOMMITTED.contains(&(name, &read(Path::new(PROJECT).join(name)))), "{name} changed");
    }
    git(PROJECT, &["rev-parse", "--verify", "draft"]);
}

fn write_all(folder: &str, files: &[(&str, &str)]) {
    for (name, text) in files {
        write(Path::new(folder).join(name), text);
    }
}

fn commit(repository: &str, files: &[(&str, &str)]) {
    write_all(repository, files);
    git(repository, &["add", "-A"]);
    git(repository, &["commit", "-m", "Change"]);
}

pub(super) fn build() {
    write_all(HOME, IN_HOME);
    write("/tmp/scratch/note.txt", "scratch\n");
    git("/srv", &["init", "--bare", "origin.git"]);
    git(HOME, &["init", "other"]);
    commit("/home/dev/other", &[("README.md", "# Other\n")]);
    git(HOME, &["init", "project"]);
    commit(PROJECT, COMMITTED);
    git(PROJECT, &["branch", "done"]);
    commit(PROJECT, &[("README.md", "# Project\n\nSecond version.\n")]);
    git(PROJECT, &["remote", "add", "origin", "/srv/origin.git"]);
    git(PROJECT, &["push", "-u", "origin", "main"]);
    git(PROJECT, &["switch", "-c", "draft"]);
    commit(PROJECT, &[("src/draft.rs", "// not pushed\n")]);
    git(PROJECT, &["switch", "main"]);
    write_all(PROJECT, &[("docs/guide.md", "# Guide\nstashed\n")]);
    git(PROJECT, &["stash"]);
    write_all(PROJECT, UNCOMMITTED);
    symlink("/home/dev/Documents", "/home/dev/project/papers").unwrap();
}
