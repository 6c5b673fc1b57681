//! A throwaway home with a repository in it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

pub struct Place {
    pub home: TempDir,
    pub project: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
}

/// What a large repository has besides, as a number of files and the path of each.
#[derive(Clone, Copy)]
pub struct Bulk(pub usize, pub fn(usize) -> String);

impl Place {
    pub fn new(bulk: &[Bulk]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let place = Self { project: home.path().join("project"), home, variables: Vec::new() };
        let few =
            [(".gitignore", "target/\nnode_modules/\n"), ("src/main.rs", "fn main() {}\n"), ("target/debug/app", "")];
        let many = bulk.iter().flat_map(|Bulk(count, name)| (0..*count).map(name)).map(|name| (name, "text\n"));
        for (name, text) in few.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(many) {
            let path = place.project.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        if !bulk.is_empty() {
            // Git reads every file again that is from the same second as its index.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        for step in ["init", "add .", "-c user.name=Dev -c user.email=dev@example.invalid commit -m Start"] {
            place.run(&[&["git"], &*step.split(' ').collect::<Vec<_>>()].concat());
        }
        place
    }

    /// For what is not timed.
    pub fn run(&self, argv: &[&str]) {
        let ran = self.command(argv[0]).args(&argv[1..]).output().unwrap();
        assert!(ran.status.success(), "{argv:?}: {}", String::from_utf8_lossy(&ran.stderr));
    }

    /// Nothing of the real user's environment gets through but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        // Found now, so that no timed run spends its time searching.
        let path = env::var_os("PATH").unwrap();
        let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
        let mut command = Command::new(found.expect(program));
        command.env_clear().env("PATH", path).env("HOME", self.home.path()).current_dir(&self.project);
        command.env("CC_SAFETY_NET_NO_UPDATE_CHECK", "1");
        command.envs(self.variables.iter().cloned()).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}
