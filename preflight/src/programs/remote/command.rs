//! A rule's `commands`, matched against parsed arguments.
//!
//! A command is a program and terms: words in order, options in any order, and `{placeholders}` that say what an
//! argument is. docs/remote-data.md has the grammar.

use std::collections::HashSet;

use crate::arg::Arg;
use crate::pattern;
use crate::programs::Parsed;

/// An argument that a placeholder stands for.
#[derive(Clone)]
pub struct Capture<'t> {
    pub kind: &'t str,
    /// `None` for standard input or output.
    pub arg: Option<Arg>,
    /// Where it is among the arguments, if it is an operand.
    pub position: Option<usize>,
}

/// One run of a program, read by what policy knows of its options.
pub struct Invocation<'i> {
    name: &'i str,
    pub args: &'i [Arg],
    pub parsed: Parsed,
    /// Where each operand is among the arguments.
    positions: Vec<usize>,
    /// The values of the variables that the terms name.
    variables: Vec<(String, String)>,
}

fn is_one_of(choices: &str, text: &str) -> bool {
    choices.split('|').any(|choice| pattern::matches(choice, text))
}

/// Whether `command` is about the program `name`. This is asked of every rule for every program, so it is kept quick.
pub fn is_about(command: &str, name: &str) -> bool {
    let mut rest = command.as_bytes();
    loop {
        let end = rest.iter().position(|byte| matches!(byte, b' ' | b'|')).unwrap_or(rest.len());
        let is_it = match &rest[..end] {
            [start @ .., b'*'] => name.as_bytes().starts_with(start),
            whole => whole == name.as_bytes(),
        };
        if is_it || rest.get(end) != Some(&b'|') {
            return is_it;
        }
        rest = &rest[end + 1..];
    }
}

fn placeholder(term: &str) -> Option<&str> {
    term.trim_start_matches(['<', '>']).strip_prefix('{')?.strip_suffix('}')
}

/// `NAME=value`, as its two sides. `./file` is a variable that is set if the file is there.
fn variable(term: &str) -> Option<(&str, &str)> {
    if term.starts_with("./") {
        return Some((term, "*"));
    }
    term.split_once('=')
        .filter(|(name, _)| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'))
}

impl<'i> Invocation<'i> {
    /// `terms` add the options that they show to take a value, or to be one word after a single dash.
    pub fn new<'t>(
        name: &'i str,
        args: &'i [Arg],
        listed: &[impl AsRef<str>],
        terms: impl Iterator<Item = &'t str>,
        mut exported: impl FnMut(&str) -> Option<String>,
    ) -> Self {
        let terms: Vec<_> = terms.map(|term| term.trim_start_matches('!')).collect();
        let mut table: Vec<String> = listed.iter().map(|entry| entry.as_ref().to_owned()).collect();
        for term in terms.iter().filter(|term| term.starts_with('-')) {
            let entries = match term.split_once('=') {
                Some((names, _)) => vec![names.replace('|', " ") + "="],
                None => term.split('|').filter(|it| !it.starts_with("--") && it.len() > 2).map(str::to_owned).collect(),
            };
            for entry in entries {
                let first = entry.split([' ', '=']).next();
                if !table.iter().any(|known| known.split([' ', '=']).any(|it| Some(it) == first)) {
                    table.push(entry);
                }
            }
        }
        let parsed = Parsed::new(&table, false, args);
        let mut rest = args.iter().enumerate();
        let position = |operand: &Arg| {
            let found = rest.find(|(_, arg)| arg.text == operand.text && arg.spelling.span == operand.spelling.span);
            found.map_or(0, |(position, _)| position)
        };
        let positions = parsed.operands.iter().map(position).collect();
        // make and rake take settings among their operands.
        let given = |name: &str| {
            parsed.operands.iter().rev().find_map(|it| Some(it.text.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        let names = terms.iter().filter_map(|term| Some(variable(term)?.0));
        let variables = names.filter_map(|it| Some((it.to_owned(), given(it).or_else(|| exported(it))?))).collect();
        Self { name, args, parsed, positions, variables }
    }

    pub fn asks_for_help(&self) -> bool {
        let own = || self.args.iter().take_while(|arg| arg.text != "--");
        self.parsed.has("--help")
            || own().any(|arg| arg.text == "-help")
            || own().last().is_some_and(|it| it.text == "-h")
    }

    /// Whether an option or a word is anywhere among the arguments, or a variable has a value.
    pub fn has(&self, term: &str) -> bool {
        if let Some((name, values)) = variable(term) {
            return self.variables.iter().any(|(it, value)| it == name && is_one_of(values, value));
        }
        if let Some((names, values)) = term.split_once('=').filter(|_| term.starts_with('-')) {
            return self.values(names).any(|value| is_one_of(values, &value.text));
        }
        term.split('|').any(|choice| match choice.starts_with('-') {
            true => self.parsed.has(choice) && !matches!(self.parsed.text(choice), Some("false" | "none")),
            false => self.parsed.operands.iter().any(|operand| pattern::matches(choice, &operand.text)),
        })
    }

    fn values(&self, names: &str) -> impl Iterator<Item = &Arg> {
        let is_named = move |spellings: &str| spellings.split(' ').any(|it| names.split('|').any(|name| name == it));
        self.parsed.in_order().filter(move |(spellings, _)| is_named(spellings)).filter_map(|(_, value)| value.as_ref())
    }

    /// What the placeholders of `command` stand for, if it matches.
    pub fn matching<'t>(&self, command: &'t str) -> Option<Vec<Capture<'t>>> {
        is_about(command, self.name).then_some(())?;
        let (mut words, mut captures) = (Vec::new(), Vec::new());
        for term in command.split_whitespace().skip(1) {
            let value = term.split_once('=').and_then(|(names, value)| Some((names, placeholder(value)?)));
            match (term.as_bytes()[0], value) {
                (b'!', _) => (!self.has(&term[1..])).then_some(())?,
                (b'<' | b'>', _) => captures.push(Capture { kind: placeholder(term)?, arg: None, position: None }),
                (b'-', Some((names, kind))) => {
                    self.values(names).next()?;
                    captures.extend(self.values(names).map(|it| Capture {
                        kind,
                        arg: Some(it.clone()),
                        position: None,
                    }));
                }
                (_, Some((name, kind))) => {
                    let (_, value) = self.variables.iter().find(|(it, value)| it == name && !value.is_empty())?;
                    captures.push(Capture { kind, arg: Some(self.args.first()?.with(value)), position: None });
                }
                (b'-', None) => self.has(term).then_some(())?,
                _ if variable(term).is_some() => self.has(term).then_some(())?,
                _ => words.push(term),
            }
        }
        self.words(&words, 0, &mut captures, &mut HashSet::new()).then_some(captures)
    }

    /// An operand that follows an option may be its value, unless policy has said which options take one.
    fn may_be_a_value(&self, index: usize) -> bool {
        let before = self.positions[index].checked_sub(1).map(|at| self.args[at].text.as_str());
        before.is_some_and(|before| before.starts_with('-') && before != "--" && !before.contains('='))
    }

    /// Matches `terms` from the operand at `from`. No term is `tried` twice at one operand, so this takes linear time.
    fn words<'t>(
        &self,
        terms: &[&'t str],
        from: usize,
        captures: &mut Vec<Capture<'t>>,
        tried: &mut HashSet<(usize, usize)>,
    ) -> bool {
        let (Some((&term, later)), operands) = (terms.split_first(), &self.parsed.operands) else { return true };
        for index in from..=operands.len() {
            if !tried.insert((terms.len(), index)) {
                break;
            } else if term == "..." {
                if self.words(later, index, captures, tried) {
                    return true;
                }
                continue;
            }
            let (kind, default) = placeholder(term).map(|it| it.split_once(':').unwrap_or((it, ""))).unzip();
            let Some(operand) = operands.get(index) else {
                let default = default.filter(|it| !it.is_empty()).zip(self.args.first()).map(|(it, arg)| arg.with(it));
                let Some((kind, arg)) = kind.zip(default) else { break };
                captures.push(Capture { kind, arg: Some(arg), position: None });
                return true;
            };
            if (kind.is_some() || is_one_of(term, &operand.text)) && self.words(later, index + 1, captures, tried) {
                // The last placeholder takes the rest.
                let taken = index..if later.is_empty() { operands.len() } else { index + 1 };
                let capture = |kind, at: usize| Capture {
                    kind,
                    arg: Some(operands[at].clone()),
                    position: Some(self.positions[at]),
                };
                captures.extend(kind.into_iter().flat_map(|kind| taken.clone().map(move |at| capture(kind, at))));
                return true;
            }
            if !self.may_be_a_value(index) {
                break;
            }
        }
        false
    }
}
