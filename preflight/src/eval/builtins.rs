//! The builtins that change the shell itself. Those that are also programs, such as `echo`, are in `programs`.

use std::rc::Rc;

use super::variables::ARGUMENTS;
use super::{End, Flow, Run, State, Status, Value};
use crate::arg::{Arg, Spelling};
use crate::shell_args::option_name;
use crate::{programs, text};

/// Builtins that change nothing that matters here.
const INERT: [&str; 30] = [
    "wait", "jobs", "fg", "bg", "disown", "hash", "rehash", "type", "ulimit", "umask", "history", "dirs", "help",
    "times", "bind", "complete", "compgen", "compopt", "caller", "enable", "suspend", "autoload", "zstyle", "bindkey",
    "zle", "zmodload", "compdef", "emulate", "whence", "unalias",
];

impl Run<'_> {
    /// Gives the state back if `args` does not name a builtin.
    pub(super) fn builtin(&mut self, mut state: State, args: &[Arg], spelling: &Spelling) -> Result<Flow, Box<State>> {
        let Some((name, rest)) = args.split_first() else { return Ok(Flow::next(state, Status::Success)) };
        let number = rest.first().map(|arg| arg.text.parse::<usize>().ok());
        let mut status = Status::Success;
        match name.text.as_str() {
            ":" => {}
            "cd" | "chdir" => return Ok(self.cd(state, rest)),
            "pushd" => return Ok(self.pushd(state, rest)),
            "popd" => return Ok(self.popd(state, rest)),
            "break" | "continue" => {
                let end = if name.text == "break" { End::Break } else { End::Continue };
                // Outside a loop it is only a warning.
                let levels = number.flatten().unwrap_or(1).max(1).min(self.loops);
                return Ok(Flow::of(if levels == 0 { End::Next } else { end(levels) }, state.with_status(status)));
            }
            "return" | "exit" | "logout" => {
                let is_nonzero = rest.first().is_some_and(|arg| arg.text == text::NONZERO);
                let status = if is_nonzero {
                    Status::Failure
                } else {
                    number.map_or(state.status, |code| code.map(|code| code % 256 == 0).into())
                };
                // Outside a function or a sourced file, bash's `return` is only an error.
                return Ok(match name.text.as_str() {
                    "return" if self.calls.iter().all(|name| name.is_empty()) => Flow::next(state, Status::Failure),
                    "return" => Flow::of(End::Return, state.with_status(status)),
                    _ => Flow::of(End::Exit, state.with_status(status)),
                });
            }
            "eval" => {
                let rest = after_dashes(rest);
                let Some(first) = rest.first() else { return Ok(Flow::next(state, status)) };
                let code = rest.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ");
                return Ok(self.evaluate_text(state, &first.with(code)));
            }
            "source" | "." => return Ok(self.source_builtin(state, after_dashes(rest))),
            "exec" => {
                let parsed = programs::Parsed::new(&["-a="], true, rest);
                let status = programs::execute(self, &mut state, &parsed.operands, spelling);
                return Ok(Flow::of(
                    if parsed.operands.is_empty() { End::Next } else { End::Exit },
                    state.with_status(status),
                ));
            }
            "command" | "builtin" | "noglob" | "nocorrect" => {
                let parsed = programs::Parsed::new::<&str>(&[], true, rest);
                if !(parsed.has("-v") || parsed.has("-V")) {
                    return Ok(self.nested(state, "", spelling, |run, state| {
                        run.call_command(state, &parsed.operands, spelling)
                    }));
                }
                status = programs::which(self, &mut state, &parsed.operands).join(Status::Success);
            }
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare_args(&mut state, &name.text, rest),
            "unset" => self.unset(&mut state, rest),
            "read" => status = self.read_builtin(&mut state, rest, false),
            "mapfile" | "readarray" => status = self.read_builtin(&mut state, rest, true),
            "set" => self.set(&mut state, rest),
            "shopt" | "setopt" | "unsetopt" => {
                let has = |letter: char| rest.iter().any(|arg| arg.text.starts_with('-') && arg.text.contains(letter));
                if name.text == "shopt" && !has('s') && !has('u') {
                    status = Status::Either;
                    state.output.push(&text::SETUP.to_string());
                } else {
                    rest.iter().for_each(|option| state.options.set(&option.text, name.text == "setopt" || has('s')));
                }
            }
            "shift" => status = self.shift(&mut state, number.unwrap_or(Some(1))),
            "trap" => trap(&mut state, after_dashes(rest)),
            "let" => {
                status = rest
                    .iter()
                    .map(|arg| self.arithmetic(&mut state, &arg.text))
                    .last()
                    .flatten()
                    .map(|value| value != 0)
                    .into()
            }
            "getopts" => status = self.getopts(&mut state, rest),
            "alias" => {
                for (name, text) in rest.iter().filter_map(|arg| arg.text.split_once('=')) {
                    state.variables.set(&format!(".alias {name}"), Value::scalar(text));
                }
            }
            setup if setup.chars().eq([text::SETUP]) => state.variables.unsure = true,
            inert if INERT.contains(&inert) => {
                state.output.push(&text::unknown());
                status = Status::Either;
            }
            _ => return Err(Box::new(state)),
        }
        Ok(Flow::next(state, status))
    }

    fn source_builtin(&mut self, mut state: State, args: &[Arg]) -> Flow {
        let Some((file, arguments)) = args.split_first() else { return Flow::next(state, Status::Failure) };
        if arguments.is_empty() {
            return self.evaluate_file(state, file);
        }
        let outer = state.variables.save(ARGUMENTS);
        state.variables.set(ARGUMENTS, Value::list(arguments.iter().map(|arg| arg.text.clone())));
        self.evaluate_file(state, file).each(|state| state.variables.restore(ARGUMENTS, outer.clone()))
    }

    fn set(&mut self, state: &mut State, mut args: &[Arg]) {
        if args.is_empty() {
            state.output.push(&text::unknown());
        }
        while let [option, rest @ ..] = args {
            if matches!(option.text.as_str(), "--" | "-") || !option.text.starts_with(['-', '+']) {
                let arguments = if option.text.starts_with('-') { rest } else { args };
                return state.variables.set(ARGUMENTS, Value::list(arguments.iter().map(|arg| arg.text.clone())));
            }
            args = rest;
            for letter in option.text.chars().skip(1) {
                let name = if letter == 'o' {
                    args.split_off_first().map(|name| name.text.as_str())
                } else {
                    option_name(letter)
                };
                match name {
                    Some(name) => state.options.set(name, option.text.starts_with('-')),
                    None if letter == 'o' => state.output.push(&text::SETUP.to_string()),
                    None => {}
                }
            }
        }
    }

    fn shift(&mut self, state: &mut State, count: Option<usize>) -> Status {
        let arguments = self.value(state, ARGUMENTS).items();
        let definite = arguments.iter().take_while(|arg| text::is_definite(arg)).count();
        let (kept, status) = match count {
            Some(count) if count <= definite => (arguments[count..].to_vec(), Status::Success),
            Some(_) if definite == arguments.len() => return Status::Failure,
            _ if arguments.is_empty() => return Status::Either,
            // An argument with a hole may be one or many, so what is left is unknown, unless more follow it.
            Some(count) if count < arguments.len() => (arguments[count..].to_vec(), Status::Success),
            _ => (vec![text::unknown()], Status::Either),
        };
        state.variables.set(ARGUMENTS, Value::list(kept));
        status
    }

    fn getopts(&mut self, state: &mut State, args: &[Arg]) -> Status {
        let [letters, name, given @ ..] = args else { return Status::Failure };
        let arguments = if given.is_empty() {
            self.value(state, ARGUMENTS).items()
        } else {
            given.iter().map(|arg| arg.text.clone()).collect()
        };
        let index = self.value(state, "OPTIND").first().map_or(Some(1), |index| index.parse::<usize>().ok());
        let current = index.map(|index| arguments.get(index.saturating_sub(1)).map_or("", String::as_str));
        let mut set = |name: &str, value: &str| self.assign(state, name, Value::scalar(value));
        let (Some(index), Some(current)) =
            (index, current.filter(|it| text::is_known(it) && !(it.len() > 2 && it.starts_with('-'))))
        else {
            // Clusters and unknown arguments are not modelled.
            [(name.text.as_str(), text::NAME), ("OPTARG", text::ANY), ("OPTIND", text::DIGITS)]
                .iter()
                .for_each(|(name, hole)| set(name, &hole.to_string()));
            return Status::Either;
        };
        let Some(letter) = current.strip_prefix('-').filter(|letter| !matches!(*letter, "" | "-")) else {
            set("OPTIND", &(index + usize::from(current == "--")).to_string());
            return Status::Failure;
        };
        let takes_value = letters.text.contains(&format!("{letter}:"));
        set(&name.text, if letters.text.contains(letter) { letter } else { "?" });
        set("OPTARG", arguments.get(index).filter(|_| takes_value).map_or("", String::as_str));
        set("OPTIND", &(index + 1 + usize::from(takes_value)).to_string());
        Status::Success
    }
}

fn trap(state: &mut State, args: &[Arg]) {
    let Some((handler, signals)) = args.split_first().filter(|(first, _)| !matches!(first.text.as_str(), "-l" | "-p"))
    else {
        return state.output.push(&text::SETUP.to_string());
    };
    let resets = signals.is_empty() || matches!(handler.text.as_str(), "" | "-");
    for signal in if signals.is_empty() { args } else { signals } {
        let signal = if signal.text == "0" { "EXIT".to_owned() } else { signal.text.to_uppercase() };
        let traps = Rc::make_mut(&mut state.traps);
        // A handler that has been replaced may already have run, unless it was for the exit.
        traps.retain(|(known, old)| *known != signal || signal != "EXIT" && !resets && old.text != handler.text);
        if !resets && !traps.iter().any(|(known, old)| old.text == handler.text && known != "EXIT" && signal != "EXIT")
        {
            traps.push((signal, handler.clone()));
        }
    }
}

fn after_dashes(args: &[Arg]) -> &[Arg] {
    args.split_first().filter(|(first, _)| first.text == "--").map_or(args, |(_, rest)| rest)
}
