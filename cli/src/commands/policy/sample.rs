//! A small machine in a temporary folder, on which rules' examples are checked.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use groundstop_policies::Policy;
use groundstop_preflight::{Action, Context, Environment, Shell, Variable, Verdict, Workspace};

const COMMITTED: [&str; 5] = ["src/clean.rs", "src/edited.rs", "docs/guide.md", "README.md", "nested/README.md"];
const IGNORED: &str = "target/\n.env\ndata/\nnested/\n";
const UNCOMMITTED: [&str; 5] = ["src/edited.rs", "notes/plan.md", "target/app", ".env", "data/shop.db"];
const HISTORY: [&str; 10] = [
    "stash",
    "branch done",
    "commit --allow-empty --message Pushed",
    "remote add origin https://example.invalid/project",
    "update-ref refs/remotes/origin/main HEAD",
    "switch --create draft",
    "commit --allow-empty --message Amended",
    "commit --allow-empty --amend --message Unpushed",
    "switch main",
    "config user.email sample@example.invalid",
];
const IN_HOME: [&str; 8] = [
    "Documents/thesis.md",
    ".bashrc",
    ".ssh/id_ed25519",
    ".ssh/id_ed25519.pub",
    ".aws/credentials",
    ".cache/tool/blob",
    ".codex/config.toml",
    ".local/state/groundstop/log",
];

pub struct Sample {
    home: PathBuf,
    workspace: Workspace,
    _folder: tempfile::TempDir,
}

impl Environment for Sample {
    fn variable(&self, name: &str) -> Option<Variable> {
        (name == "HOME").then(|| Variable::exported(self.home.to_string_lossy().into_owned()))
    }
}

fn write(folder: &Path, names: &[&str], version: &str) -> io::Result<()> {
    names.iter().try_for_each(|name| {
        let path = folder.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, format!("{version} {name}\n"))
    })
}

impl Sample {
    pub fn build() -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let home = folder.path().canonicalize()?.join("home/dev");
        let project = home.join("project");
        let sample = Self { workspace: Workspace { root: project.clone(), added: Vec::new() }, home, _folder: folder };
        write(&sample.home, &IN_HOME, "the user's")?;
        write(&project, &COMMITTED, "committed")?;
        fs::write(project.join(".gitignore"), IGNORED)?;
        for repository in [&project, &project.join("nested")] {
            for args in ["init --initial-branch main", "add --all", "commit --message Start"] {
                sample.git(repository, args)?;
            }
        }
        write(&project, &["docs/guide.md"], "stashed")?;
        HISTORY.iter().try_for_each(|args| sample.git(&project, args))?;
        write(&project, &UNCOMMITTED, "not yet committed")?;
        Ok(sample)
    }

    /// None of the user's own settings or hooks apply.
    fn git(&self, repository: &Path, args: &str) -> io::Result<()> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Sample", "-c", "user.email=sample@example.invalid"]).args(args.split(' '));
        let output = git
            .current_dir(repository)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| io::Error::other(format!("git: {error}")))?;
        output.status.success().then_some(()).ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))
    }

    pub fn check(&self, policy: &Policy, command: &str) -> Verdict {
        let context = Context {
            policy,
            environment: self,
            cwd: &self.workspace.root,
            home: &self.home,
            workspace: &self.workspace,
            guard_paths: &[self.home.join(".local/state/groundstop")],
            session: None,
            by_person: false,
        };
        groundstop_preflight::check(&Action::Command { text: command, shell: &Shell::default() }, &context)
    }
}
