//! What programs do. Policy says how each reads its arguments; a model here works out what data alone cannot say.

mod archives;
mod copy;
mod download;
mod filters;
mod find;
mod find_expression;
mod git;
mod listing;
mod options;
mod patches;
mod paths;
mod permissions;
mod printing;
pub mod remote;
mod remove;
mod renaming;
mod rsync;
mod rules;
mod scripts;
mod search;
mod sed;
mod tasks;
mod touches;
mod wrappers;
mod write;
mod xargs;

use groundstop_policies::Program;

pub use copy::rename;
pub use options::Parsed;
pub use paths::{basename, dirname, which};
pub use tasks::deno_task;

use crate::arg::{Arg, Spelling};
use crate::eval::{Flow, Run, State, Status};
use crate::{EffectKind, languages, pattern, text};

/// One program being run.
pub struct Process<'r, 'a> {
    pub run: &'r mut Run<'a>,
    pub state: &'r mut State,
    /// The file name that it was started by.
    pub name: &'r str,
    pub program: &'a Program,
    /// The arguments after the name, as they came.
    pub args: &'r [Arg],
    /// The same, read by the program's table of options.
    pub parsed: &'r Parsed,
    /// The whole command.
    pub spelling: &'r Spelling,
}

const SYSTEM_FOLDERS: [&str; 5] = ["/bin/", "/sbin/", "/usr/", "/nix/", "/opt/homebrew/"];

type Model = fn(&mut Process<'_, '_>) -> Status;

fn model(name: &str) -> Option<Model> {
    Some(match name {
        "apply-patch" => crate::patch::apply_patch,
        "at" => tasks::at,
        "awk" => languages::awk,
        "basename" => paths::basename_program,
        "cat" => filters::cat,
        "chmod" => permissions::chmod,
        "chown" => permissions::chown,
        "chroot" => remote::chroot,
        "composer" => tasks::composer,
        "compress" => archives::compress,
        "concurrently" => tasks::concurrently,
        "cp" => copy::cp,
        "crontab" => remote::crontab,
        "curl" => download::curl,
        "cut" => filters::cut,
        "date" => printing::date,
        "dd" => write::dd,
        "deno" => languages::deno,
        "dirname" => paths::dirname_program,
        "docker" => remote::docker,
        "dotenv" => wrappers::dotenv,
        "echo" => printing::echo,
        "env" => wrappers::env,
        "false" => |_| Status::Failure,
        "fd" => find::fd,
        "find" => find::find,
        "git" => git::git,
        "grep" => search::grep,
        "head" => filters::head,
        "httpie" => download::httpie,
        "install" => copy::install,
        "kubectl" => remote::kubectl,
        "just" => tasks::just,
        "ln" => copy::ln,
        "ls" => listing::ls,
        "make" => tasks::make,
        "mkdir" => write::mkdir,
        "mkfs" => write::mkfs,
        "mktemp" => write::mktemp,
        "mount" => write::mount,
        "mv" => copy::mv,
        "nix-shell" => wrappers::nix_shell,
        "node" => languages::node,
        "nsenter" => remote::nsenter,
        "npm-run-all" => tasks::run_all,
        "package-manager" => tasks::package_manager,
        "other-shell" => scripts::other_shell,
        "parallel" => xargs::parallel,
        "patch" => patches::patch,
        "php" => languages::php,
        "rename" => renaming::rename,
        "perl" => languages::perl,
        "printenv" => printing::printenv,
        "printf" => printing::printf,
        "prisma" => tasks::prisma,
        "pwd" => paths::pwd,
        "python" => languages::python,
        "readlink" => paths::readlink,
        "realpath" => paths::realpath,
        "rimraf" => remove::rimraf,
        "rm" => remove::rm,
        "rmdir" => remove::rmdir,
        "rsync" => rsync::rsync,
        "rtk" => wrappers::rtk,
        "ruby" => languages::ruby,
        "scp" => rsync::scp,
        "screen" => tasks::screen,
        "sed" => sed::sed,
        "seq" => printing::seq,
        "shell" => scripts::shell,
        "shred" => remove::shred,
        "sort" => filters::sort,
        "ssh" => remote::ssh,
        "tee" => write::tee,
        "ssh-keygen" => write::ssh_keygen,
        "su" => wrappers::su,
        "tar" => archives::tar,
        "test" => printing::test,
        "tmux" => tasks::tmux,
        "tr" => filters::tr,
        "true" => |_| Status::Success,
        "truncate" => write::truncate,
        "umount" => write::umount,
        "uname" => printing::uname,
        "uniq" => filters::uniq,
        "unzip" => archives::unzip,
        "uuidgen" => printing::uuidgen,
        "wget" => download::wget,
        "which" => |process| which(process.run, process.state, &process.parsed.operands),
        "whoami" => printing::whoami,
        "word" => |process| process.print_line(&text::NAME.to_string()).join(Status::Failure),
        "workspace-runner" => tasks::workspace_runner,
        "xargs" => xargs::xargs,
        "zip" => archives::zip,
        _ => return None,
    })
}

/// Whether `name` is one of `names`, in which `*` is a wildcard.
pub fn is_named<S: AsRef<str>>(names: &[S], name: &str) -> bool {
    names
        .iter()
        .map(AsRef::as_ref)
        .any(|known| known == name || known.bytes().any(|byte| byte == b'*') && pattern::matches(known, name))
}

/// Runs the program that `command` spells, never a builtin or a function. `spelling` is the whole command.
pub fn execute(run: &mut Run<'_>, state: &mut State, command: &[Arg], spelling: &Spelling) -> Status {
    let Some((path, args)) = command.split_first() else { return Status::Success };
    if !run.spend_on_words(command.len()) {
        return Status::Either;
    }
    if let Some(assumed) = run.look_back_at_program(state, command) {
        return assumed;
    }
    let name = path.file_name();
    if !text::is_definite(name) && !is_named_enough(name) {
        run.uncertain("unresolved-program", EffectKind::RunOpaque, "", &path.spelling);
        run.opaque(state, &path.text, spelling);
        return Status::Either;
    }
    let policy = run.context.policy;
    let program = rules::program_named(policy, name);
    let options_first = program.is_some_and(|program| program.options_first || program.runs.is_some());
    let parsed = Parsed::new(program.map_or(&[][..], |program| &program.options), options_first, args);
    let is_inert = program.is_some_and(|program| parsed.has_any(&program.inert))
        || matches!(args, [only] if only.text == "--help" || only.text == "--version");
    if !is_inert {
        rules::apply(run, state, name, args, spelling);
        run.note_needs(name, args);
        run.check_forbidden(command, spelling);
    }
    // A repository on another machine cannot be looked at, so rules alone judge git there.
    if name == "git" && state.disk.is_unseen {
        rules::apply(run, state, "git@remote", args, spelling);
        run.opaque(state, name, spelling);
        return Status::Either;
    }
    if state.output.is_captured() && rules::is_listed(&policy.shell.caches, name, args) {
        run.opaque_silently(state, name, spelling);
        // Where the program is missing, it prints nothing.
        if run.choose(2) == Some(1) {
            return Status::Failure;
        }
        let cache = format!("{}/.cache/{}\n", run.context.home.display(), run.fresh_name());
        run.print(state, &cache);
        return Status::Success;
    }
    // A version manager prints where it keeps that program.
    if let [verb, wanted] = args
        && verb.text == "which"
        && state.output.is_captured()
        && is_named(&["rustup", "*env", "asdf", "mise", "volta"], name)
    {
        run.opaque_silently(state, name, spelling);
        run.print(state, &format!("{}/{}\n", text::unknown(), wanted.text));
        return Status::Either;
    }
    if state.output.is_captured() && rules::is_listed(&policy.shell.setup, name, args) {
        run.opaque_silently(state, name, spelling);
        run.print(state, &format!("{}\n", text::SETUP));
        return Status::Either;
    }
    if let Some(status) = tasks::node_run(run, state, name, args, spelling) {
        return status;
    }
    if let Some(status) = scripts::follow(run, state, command, program.is_some(), spelling) {
        return status;
    }
    let Some(program) = program else {
        run.opaque(state, name, spelling);
        return Status::Either;
    };
    // `./test` is somebody's own program. It is taken to do what its namesake does, and perhaps more.
    if path.text.contains('/') && !SYSTEM_FOLDERS.iter().any(|folder| path.text.starts_with(folder)) {
        run.opaque_silently(state, name, spelling);
    }
    let mut process = Process { run, state, name, program, args, parsed: &parsed, spelling };
    if is_inert {
        return process.print_unknown();
    }
    let writer = crate::judge::Writer::of_model(program.model.as_deref(), program.opaque);
    let outer = std::mem::replace(&mut process.run.writer, writer);
    touches::apply(&mut process);
    let status = match (program.model.as_deref(), &program.runs) {
        (Some(name), _) => model(name).unwrap_or(|process| process.opaque())(&mut process),
        (None, Some(runs)) => wrappers::wrapper(&mut process, runs),
        (None, None) if program.opaque => process.opaque(),
        (None, None) if program.touches.iter().any(touches::creates) => touches::status_of_creating(&mut process),
        (None, None) => process.print_unknown(),
    };
    process.run.writer = outer;
    status
}

/// `tool-$(uname -m)` is some tool that we do not know. It is not `rm`.
fn is_named_enough(name: &str) -> bool {
    name.chars().filter(|&c| !text::is_hole(c)).count() >= 4 && !name.starts_with(text::is_hole)
}

impl Process<'_, '_> {
    pub fn print(&mut self, text: &str) -> Status {
        self.run.print(self.state, text);
        Status::Success
    }

    pub fn print_line(&mut self, text: &str) -> Status {
        self.print(&format!("{text}\n"))
    }

    /// It prints something, changes nothing, and may fail.
    pub fn print_unknown(&mut self) -> Status {
        self.print(&text::unknown());
        Status::Either
    }

    /// It does things that cannot be seen.
    pub fn opaque(&mut self) -> Status {
        self.run.opaque(self.state, self.name, self.spelling);
        Status::Either
    }

    /// The rest of standard input.
    pub fn input(&mut self) -> String {
        self.run.take_input(self.state).unwrap_or_else(text::unknown)
    }

    /// The text of `files` one after another, or with none, standard input.
    pub fn read_all(&mut self, files: &[Arg]) -> String {
        if files.is_empty() { self.input() } else { files.iter().map(|file| self.run.read(self.state, file)).collect() }
    }

    /// The one path that `arg` names, if that is known.
    pub fn locate(&mut self, arg: &Arg, follow: bool) -> Option<std::path::PathBuf> {
        self.run.locate(self.state, &arg.text, follow)
    }

    /// Runs `command` as a child process, after `prepare` has changed its environment or folder.
    pub fn spawn_with(&mut self, command: &[Arg], prepare: impl FnOnce(&mut Run<'_>, State) -> Flow) -> Status {
        let spelling = self.spelling;
        self.in_child(prepare, |run, state| execute(run, state, command, spelling))
    }

    pub fn spawn(&mut self, command: &[Arg]) -> Status {
        self.spawn_with(command, |_, state| Flow::next(state, Status::Success))
    }

    /// Does `work` in a child process, unless `prepare` fails.
    pub fn in_child(
        &mut self,
        prepare: impl FnOnce(&mut Run<'_>, State) -> Flow,
        mut work: impl FnMut(&mut Run<'_>, &mut State) -> Status,
    ) -> Status {
        let spelling = self.spelling;
        self.run.child(self.state, |run, state| {
            run.nested(state, "", spelling, |run, state| {
                let (prepared, failed) = prepare(run, state).split();
                let mut flow = failed.map_or_else(Flow::default, |state| Flow::next(state, Status::Failure));
                if let Some(state) = prepared {
                    flow.merge(run.each_choice(state, |run, mut state| {
                        let status = work(run, &mut state);
                        Flow::next(state, status)
                    }));
                }
                flow
            })
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_model_that_policy_names_exists() {
        for name in groundstop_policies::BUILT_IN.programs.iter().filter_map(|program| program.model.as_deref()) {
            assert!(super::model(name).is_some(), "{name}");
        }
    }
}
