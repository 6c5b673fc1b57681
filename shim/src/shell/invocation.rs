//! How the shim was started, and which real shell it stands for.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use groundstop_preflight::{Dialect, ShellArgs, ShellInput};
use rustix::fs::FileType;

/// Searched after `PATH`.
const USUAL_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

pub(super) struct Invocation {
    /// The shell's arguments, byte for byte, except for `--rcfile`.
    pub(super) args: Vec<OsString>,
    pub(super) parsed: ShellArgs,
    /// `--ask`: a person typed this, through the alias.
    pub(super) ask: bool,
    /// Claude Code has started this as its shell.
    pub(super) for_claude: bool,
    /// `bash`, `zsh`, or the path given with `--shell=`.
    program: PathBuf,
    /// What the real shell is told that it was started as.
    pub(super) name: OsString,
    pub(super) rc_file: Option<PathBuf>,
    /// What was read and checked of `rc_file`, if that is a pipe.
    pub(super) rc_copy: OnceLock<OwnedFd>,
}

impl Invocation {
    pub(super) fn read(argv: &[OsString]) -> Self {
        let mut argv = argv.iter().cloned().peekable();
        let started_as = argv.next().unwrap_or_default();
        let login = started_as.as_bytes().starts_with(b"-");
        let mut program = PathBuf::from(dialect_of(&started_as).name());
        let for_claude = argv.next_if(|arg| arg == groundstop_agents::claude::shell::SHIM_OPTION).is_some();
        let mut ask = false;
        while let Some(own) = argv.next_if(|arg| arg == "--ask" || arg.as_bytes().starts_with(b"--shell=")) {
            match own.as_bytes().strip_prefix(b"--shell=") {
                Some(shell) => program = OsStr::from_bytes(shell).into(),
                None => ask = true,
            }
        }
        let mut args: Vec<_> = argv.collect();
        let dialect = dialect_of(program.as_os_str());
        let parse = |args: &[OsString]| {
            ShellArgs::parse(dialect, &args.iter().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>())
        };
        let (mut parsed, mut rc_file) = (parse(&args), None);
        while parsed.rc_file.is_some()
            && let Some(at) = args[..parsed.option_count - 1].iter().position(|arg| names_rc_file(arg))
        {
            rc_file = args.drain(at..at + 2).next_back().map(expand_tilde);
            parsed = parse(&args);
        }
        parsed.login |= login;
        if parsed.input == ShellInput::Stdin && !parsed.interactive {
            parsed.interactive = io::stdin().is_terminal() && (dialect == Dialect::Zsh || io::stderr().is_terminal());
        }
        let name = if login { format!("-{}", dialect.name()).into() } else { program.clone().into() };
        let mut invocation = Self { args, parsed, ask, for_claude, program, name, rc_file, rc_copy: OnceLock::new() };
        invocation.add_inherited_options();
        invocation
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.parsed.shell.dialect
    }

    /// Bash switches on the options that these variables list.
    fn add_inherited_options(&mut self) {
        if self.dialect() == Dialect::Bash {
            for list in ["SHELLOPTS", "BASHOPTS"].into_iter().filter_map(|name| env::var(name).ok()) {
                let names = list.split(':').filter(|name| !name.is_empty());
                self.parsed.shell.options.extend(names.map(|name| (name.replace(['_', '-'], ""), true)));
            }
        }
    }

    /// Whether the last word on the option `name` switched it on.
    pub(super) fn has_option(&self, name: &str) -> bool {
        self.parsed.shell.options.iter().rfind(|(known, _)| known == name).is_some_and(|(_, on)| *on)
    }

    /// Whether the shell may run the user's start-up files, and so differ from our environment, before a command.
    pub(super) fn reads_startup_files(&self) -> bool {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        if self.dialect() == Dialect::Zsh {
            return self.parsed.read_rc;
        }
        // A first-level bash reads ~/.bashrc if it seems to serve a remote login.
        let remote = || {
            let from_socket =
                || rustix::fs::fstat(io::stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_socket());
            env::var("SHLVL").ok().and_then(|level| level.parse::<i32>().ok()).unwrap_or(0) < 1
                && (is_set("SSH_CLIENT") || is_set("SSH2_CLIENT") || from_socket())
        };
        self.parsed.login || self.parsed.interactive || is_set("BASH_ENV") || remote()
    }

    /// Whether commands are entered at a prompt.
    pub(super) fn takes_entries(&self) -> bool {
        self.parsed.interactive && self.parsed.input == ShellInput::Stdin
    }

    /// `-n` checks syntax and runs nothing. Interactive shells ignore it, and zsh can take it back in other words.
    pub(super) fn only_parses(&self) -> bool {
        let mut names = self.parsed.shell.options.iter().map(|(name, _)| name);
        self.has_option("noexec") && !self.parsed.interactive && !names.any(|name| name == "exec")
    }

    /// The options among the arguments, without the `--` that ends them.
    pub(super) fn options(&self) -> &[OsString] {
        match &self.args[..self.parsed.option_count] {
            [options @ .., last] if last == "--" || last == "-" => options,
            options => options,
        }
    }

    /// Where the shell finds what `--rcfile` named.
    pub(super) fn rc_path(&self) -> Option<PathBuf> {
        let copy = self.rc_copy.get().map(|copy| format!("/dev/fd/{}", copy.as_raw_fd()).into());
        copy.or_else(|| self.rc_file.clone())
    }

    /// The real shell, ready for [`Self::args`] or [`Self::options`].
    pub(super) fn command(&self) -> io::Result<Command> {
        let mut command = self.bare_command()?;
        if let Some(path) = self.rc_path() {
            command.arg("--rcfile").arg(path);
        }
        Ok(command)
    }

    /// The real shell, without arguments.
    pub(super) fn bare_command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.real_shell()?);
        command.arg0(&self.name);
        Ok(command)
    }

    fn real_shell(&self) -> io::Result<PathBuf> {
        let missing = |cause| io::Error::new(io::ErrorKind::NotFound, format!("{}: {cause}", self.program.display()));
        if !self.program.file_name().is_some_and(|name| name.to_string_lossy().contains(self.dialect().name())) {
            return Err(missing("the shell must be bash or zsh"));
        }
        let own_size = fs::metadata("/proc/self/exe").or_else(|_| env::current_exe()?.metadata()).map(|own| own.len());
        let own_size = own_size.ok();
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
        let mut candidates = folders.chain(USUAL_FOLDERS.map(PathBuf::from)).map(|folder| folder.join(&self.program));
        candidates.find(|candidate| is_real_shell(candidate, own_size)).ok_or_else(|| missing("no such shell"))
    }
}

fn names_rc_file(arg: &OsStr) -> bool {
    arg.to_str()
        .is_some_and(|arg| arg.starts_with('-') && matches!(arg.trim_start_matches('-'), "rcfile" | "init-file"))
}

/// Bash does this to the name of an rc file. Made absolute, a name cannot mean anything else to it.
fn expand_tilde(name: OsString) -> PathBuf {
    let name = PathBuf::from(name);
    let in_home = name.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
    in_home.or_else(|| std::path::absolute(&name).ok()).unwrap_or(name)
}

fn dialect_of(program: &OsStr) -> Dialect {
    let name = Path::new(program).file_name().unwrap_or_default();
    if name.to_string_lossy().contains("zsh") { Dialect::Zsh } else { Dialect::Bash }
}

/// A link to the shim, a copy of it or a script that wraps it may stand on `PATH` under the shell's name.
fn is_real_shell(candidate: &Path, own_size: Option<u64>) -> bool {
    let is_program = candidate
        .metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0 && Some(file.len()) != own_size);
    let mut start = [0; 2];
    is_program && !(File::open(candidate).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!")
}
