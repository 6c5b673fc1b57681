//! A shell's own command line, read as bash, zsh and dash read it.

use crate::{Dialect, Shell};

/// Where the shell takes its commands from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ShellInput {
    /// `-c`, with the index of the text among the arguments.
    Command(usize),
    /// A script file, with its index among the arguments.
    Script(usize),
    /// Standard input: a script, or a person if it is a terminal.
    Stdin,
    /// The shell prints its version, its help or a usage error and runs nothing.
    Nothing,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShellArgs {
    pub input: ShellInput,
    pub shell: Shell,
    pub interactive: bool,
    pub login: bool,
    /// False after `--norc`, or zsh's `-f`.
    pub read_rc: bool,
    pub read_profile: bool,
    pub rc_file: Option<String>,
    /// How many arguments were options.
    pub option_count: usize,
}

/// Bash also takes these after a single dash.
const BASH_LONG_OPTIONS: &str = "debug debugger dump-po-strings dump-strings help init-file login noediting \
    noprofile norc posix pretty-print rcfile restricted verbose version";

impl ShellArgs {
    /// Reads the arguments after the shell's name.
    pub fn parse<S: AsRef<str>>(dialect: Dialect, args: &[S]) -> Self {
        let mut parsed = Self {
            input: ShellInput::Stdin,
            shell: Shell { dialect, ..Shell::default() },
            interactive: false,
            login: false,
            read_rc: true,
            read_profile: true,
            rc_file: None,
            option_count: 0,
        };
        let (mut command, mut from_stdin, mut short_seen) = (false, false, false);
        let mut rest = args.iter().map(AsRef::as_ref).peekable();
        while let Some(arg) = rest.next_if(|arg| arg.starts_with(['-', '+'])) {
            if matches!(arg, "-" | "--") || dialect == Dialect::Zsh && matches!(arg, "+" | "+-") {
                break;
            }
            let one_dash_long = dialect == Dialect::Bash
                && !short_seen
                && BASH_LONG_OPTIONS.split(' ').any(|name| arg.strip_prefix('-') == Some(name));
            if one_dash_long || arg.starts_with("--") {
                parsed.long_option(arg.trim_start_matches('-'), &mut rest);
                continue;
            }
            short_seen = true;
            let on = arg.starts_with('-');
            let mut last_option = false;
            for (at, letter) in arg.char_indices().skip(1) {
                match letter {
                    'c' => command = true,
                    's' => from_stdin = true,
                    'i' => parsed.interactive = on,
                    'l' => parsed.login = true,
                    'f' if dialect == Dialect::Zsh => parsed.read_rc = !on,
                    'o' if dialect == Dialect::Zsh && at + 1 < arg.len() => {
                        parsed.named_option(&arg[at + 1..], on);
                        break;
                    }
                    'b' | '-' if dialect == Dialect::Zsh => last_option = true,
                    'O' if dialect == Dialect::Zsh => {}
                    'o' | 'O' => parsed.named_option(rest.next().unwrap_or_default(), on),
                    _ => parsed.shell.options.extend(option_name(letter).map(|name| (name.to_owned(), on))),
                }
            }
            if last_option {
                break;
            }
        }
        parsed.option_count = args.len() - rest.len();
        if parsed.input == ShellInput::Nothing {
            return parsed;
        }
        // zsh has long names for `-s`.
        from_stdin |=
            parsed.shell.options.iter().any(|(name, on)| *on && matches!(name.as_str(), "shinstdin" | "stdin"));
        if command {
            parsed.input = rest.next().map_or(ShellInput::Nothing, |_| ShellInput::Command(parsed.option_count));
            parsed.shell.name = rest.next().map(str::to_owned);
        } else if !from_stdin && let Some(script) = rest.next() {
            parsed.input = ShellInput::Script(parsed.option_count);
            parsed.shell.name = Some(script.to_owned());
        }
        parsed.shell.args = rest.map(str::to_owned).collect();
        parsed
    }

    fn long_option<'a>(&mut self, name: &str, rest: &mut impl Iterator<Item = &'a str>) {
        match name {
            "help" | "version" => self.input = ShellInput::Nothing,
            "rcfile" | "init-file" => self.rc_file = rest.next().map(str::to_owned),
            "emulate" => drop(rest.next()),
            "noprofile" => self.read_profile = false,
            _ => self.named_option(name, true),
        }
    }

    fn named_option(&mut self, name: &str, on: bool) {
        match normal_option_name(name).as_str() {
            "login" => self.login = on,
            "interactive" => self.interactive = on,
            "norc" | "norcs" => self.read_rc = !on,
            "rcs" => self.read_rc = on,
            name => self.shell.options.push((name.to_owned(), on)),
        }
    }
}

/// zsh ignores case and underscores in option names.
pub(crate) fn normal_option_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '-'], "")
}

/// The long name of a one-letter option that changes what a command does.
pub(crate) fn option_name(letter: char) -> Option<&'static str> {
    match letter {
        'a' => Some("allexport"),
        'C' => Some("noclobber"),
        'e' => Some("errexit"),
        'f' => Some("noglob"),
        'n' => Some("noexec"),
        'p' => Some("privileged"),
        'P' => Some("physical"),
        'u' => Some("nounset"),
        _ => None,
    }
}
