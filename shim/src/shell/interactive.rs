//! An interactive shell with the user's own start-up files, and hooks that ask for a verdict on each entered command.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use groundstop_evidence::Outcome;
use groundstop_preflight::{Dialect, Fault};
use shell_words::quote;

use super::guard::{Guard, Purpose, admit_text, with_way_out};
use super::invocation::Invocation;
use super::link::{Link, Message};
use super::say;
use super::startup::in_scratch_folder;
use crate::gate::{self, Caller};

const LEAVE_POSIX_MODE: &str = "builtin set +o posix; builtin shopt -u inherit_errexit
[[ ${HISTFILE-} != ~/.sh_history ]] || HISTFILE=~/.bash_history\n";
const READ_PROFILES: &str = "if [[ -r /etc/profile ]]; then . /etc/profile; fi
if [[ -r ~/.bash_profile ]]; then . ~/.bash_profile
elif [[ -r ~/.bash_login ]]; then . ~/.bash_login
elif [[ -r ~/.profile ]]; then . ~/.profile; fi\n";

pub(super) fn run(guard: &'static Guard) -> io::Result<i32> {
    let (command, link, hooks) = match prepare(guard) {
        Ok(prepared) => prepared,
        Err(error) if guard.origin.by_person => {
            say(format_args!("groundstop: this shell is NOT guarded: {error}"));
            let mut command = guard.invocation.command()?;
            command.args(&guard.invocation.args);
            return guard.run(command);
        }
        Err(error) => return Err(error),
    };
    let ended = guard.run_linked(command, link, hooks, &Purpose::Commands(Vec::new()), move |link| serve(guard, link));
    Ok(guard.record_end(ended)?.exit_code())
}

fn serve(guard: &'static Guard, link: &Link) -> io::Result<()> {
    loop {
        let request = match link.receive()? {
            Message::Check(request) => request,
            Message::Ended(status) => {
                guard.close_record(Outcome::Exit(status));
                continue;
            }
        };
        // No prompt comes between the commands of a paste.
        guard.close_record(Outcome::Exit(request.status));
        let caller = Caller { own_record: true, ..guard.caller_for(link, &request) };
        let caller = with_way_out(caller, &request, &request.text);
        let admission = if request.text.is_empty() {
            gate::refuse(&caller, "", Fault::BadInput, "the shell kept no history of this command; enter it again")
        } else {
            admit_text(&caller, &request.text, &request.shell)
        };
        if guard.settle(admission, Some(link)) { link.allow("") } else { link.refuse() }?;
    }
}

fn prepare(guard: &Guard) -> io::Result<(Command, Link, String)> {
    let (invocation, origin) = (&guard.invocation, &guard.origin);
    let link = Link::open(invocation.dialect())?;
    let text = |path: &Path| quote(&path.to_string_lossy()).into_owned();
    let mut hooks = format!(
        "__gs_shim={} __gs_agent={} __gs_workspace={}\n{}",
        text(&env::current_exe()?),
        quote(if origin.by_person { "" } else { origin.agent() }),
        origin.workspace.as_ref().map(|workspace| text(&workspace.root)).unwrap_or_default(),
        include_str!("hooks/interactive.sh"),
    );
    let mut command = match invocation.dialect() {
        Dialect::Zsh => hook_zsh(invocation, &link, &mut hooks)?,
        Dialect::Bash | Dialect::Sh => hook_bash(invocation, &link, &mut hooks)?,
    };
    command.args(["-i", "-s", "--"]).args(&invocation.args[invocation.parsed.option_count..]);
    Ok((command, link, hooks))
}

/// Bash reads our hooks in place of the user's files, and the hooks read those.
fn hook_bash(invocation: &Invocation, link: &Link, hooks: &mut String) -> io::Result<Command> {
    let parsed = &invocation.parsed;
    let posix = invocation.has_option("posix")
        || ["POSIXLY_CORRECT", "POSIX_PEDANTIC"].iter().any(|name| env::var_os(name).is_some());
    let mut command = invocation.bare_command()?;
    hooks.push_str(include_str!("hooks/interactive.bash"));
    if parsed.read_rc && !parsed.login && !posix {
        command.args(["--rcfile", &link.hooks_path()]);
        let rc = invocation.rc_path();
        let rc = rc.map_or_else(|| "~/.bashrc".to_owned(), |path| quote(&path.to_string_lossy()).into_owned());
        hooks.push_str(&format!("if [[ -e {rc} ]]; then . {rc}; fi\n"));
    } else {
        // The one file that such a shell can be made to read is $ENV, in POSIX mode.
        if invocation.has_option("privileged") || parsed.shell.options.contains(&("posix".to_owned(), false)) {
            return Err(io::Error::other("bash would not load the guard with these options"));
        }
        command.arg("--posix").env("ENV", link.hooks_path());
        hooks.push_str(&restore("ENV"));
        if posix {
            hooks.push_str("if [[ -n ${ENV-} && -r ${ENV@P} ]]; then . \"${ENV@P}\"; fi\n");
        } else {
            hooks.push_str(LEAVE_POSIX_MODE);
            hooks.push_str(if parsed.login && parsed.read_profile { READ_PROFILES } else { "" });
        }
    }
    hooks.push_str("{ __gs_begin; } 2>/dev/null\n");
    command.args(invocation.options());
    Ok(command)
}

/// zsh reads our hooks as the `.zshenv` of a folder of our own, and then goes on to the user's files by itself.
fn hook_zsh(invocation: &Invocation, link: &Link, hooks: &mut String) -> io::Result<Command> {
    let folder = in_scratch_folder(|within| tempfile::Builder::new().prefix("groundstop-").tempdir_in(within))?;
    let mut probe = invocation.bare_command()?;
    probe.args(["-fc", "print -rn -- $ZDOTDIR"]).env("ZDOTDIR", folder.path()).stdin(Stdio::null());
    if !probe.output()?.stdout.ends_with(folder.path().as_os_str().as_encoded_bytes()) {
        return Err(io::Error::other("the system's zshenv overrides ZDOTDIR, so zsh would not load the guard"));
    }
    if invocation.has_option("privileged") || invocation.options().iter().any(|option| option == "--emulate") {
        return Err(io::Error::other("zsh would not load the guard with these options"));
    }
    fs::write(folder.path().join(".zshenv"), format!("builtin . {}\n", link.hooks_path()))?;
    hooks.push_str(include_str!("hooks/interactive.zsh"));
    hooks.push_str("builtin command -p rm -r -- \"$ZDOTDIR\"\n");
    hooks.push_str(&restore("ZDOTDIR"));
    hooks.push_str(if invocation.parsed.read_rc {
        "if [[ -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then . \"${ZDOTDIR:-$HOME}/.zshenv\"; fi\n"
    } else {
        "builtin unsetopt rcs\n"
    });
    let mut command = invocation.bare_command()?;
    command.env("ZDOTDIR", folder.keep()).args(invocation.options()).args(["-o", "rcs"]);
    Ok(command)
}

/// Code that gives a variable that we borrowed its own value back.
fn restore(name: &str) -> String {
    match env::var_os(name) {
        Some(value) => format!("{name}={}\n", quote(&value.to_string_lossy())),
        None => format!("builtin unset {name}\n"),
    }
}
