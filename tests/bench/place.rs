//! A throwaway home with a small repository in it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

pub struct Place {
    pub home: TempDir,
    pub project: PathBuf,
}

impl Place {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let place = Self { project: home.path().join("project"), home };
        for (name, text) in [(".gitignore", "target/\n"), ("src/main.rs", "fn main() {}\n"), ("target/debug/app", "")] {
            let path = place.project.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        for step in ["init", "add .", "-c user.name=Dev -c user.email=dev@example.invalid commit -m Start"] {
            assert!(place.command("git").args(step.split(' ')).stderr(Stdio::null()).status().unwrap().success());
        }
        place
    }

    /// Nothing of the real user's environment gets through but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        // Found now, so that no timed run spends its time searching.
        let path = env::var_os("PATH").unwrap();
        let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
        let mut command = Command::new(found.expect(program));
        command.env_clear().env("PATH", path).env("HOME", self.home.path()).current_dir(&self.project);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}
