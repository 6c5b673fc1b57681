//! Policy's program rules, matched against parsed arguments.

use groundstop_policies::{Boundary, Mentions, Policy, Program, Rule, Text};

use super::is_named;
use super::remote::{Invocation, Matched, is_about, made};
use crate::arg::{Arg, Spelling};
use crate::effect::Effect;
use crate::eval::{Run, State};
use crate::pattern;

/// These run a script, and a rule may be about that: `python manage.py`, `php artisan`.
const INTERPRETERS: &str = "python*|pypy*|php*|ruby|node|bun|ts-node|tsx";

pub fn apply(run: &mut Run<'_>, state: &mut State, name: &str, args: &[Arg], spelling: &Spelling) {
    apply_to(run, state, name, args, spelling);
    if is_about(INTERPRETERS, name) {
        // Before the script come options, and settings such as `memory_limit=1G` that are their values.
        let is_script = |arg: &Arg| !arg.text.starts_with('-') && !arg.text.contains('=');
        if let Some(at) = args.iter().position(is_script) {
            apply_to(run, state, args[at].file_name(), &args[at + 1..], spelling);
        }
    }
}

/// How the policy describes the program with this file name.
pub fn program_named<'p>(policy: &'p Policy, name: &str) -> Option<&'p Program> {
    policy.programs.get(mentions(policy, name).program?)
}

fn mentions(policy: &Policy, name: &str) -> Mentions {
    let is_about_it = |rule: &Rule| {
        rule.commands.iter().chain(&*rule.made_by).any(|command| is_about(command, name))
            && !policy.disable.contains(&rule.id)
    };
    policy.mentions(name, || Mentions {
        program: policy.programs.iter().position(|program| is_named(&program.names, name)),
        rules: policy.rules.iter().enumerate().filter(|(_, rule)| is_about_it(rule)).map(|(at, _)| at).collect(),
    })
}

fn apply_to(run: &mut Run<'_>, state: &mut State, name: &str, args: &[Arg], spelling: &Spelling) {
    let (context, policy) = (run.context, run.context.policy);
    for rule in mentions(policy, name).rules.into_iter().filter_map(|at| policy.rules.get(at)) {
        let commands = || rule.commands.iter().filter(|command| is_about(command, name));
        if context.by_person && rule.boundary == Some(Boundary::Guard) {
            continue;
        }
        let program = program_named(policy, name);
        let terms = commands()
            .chain(&*rule.unless)
            .chain(rule.made_by.iter().filter(|it| is_about(it, name)))
            .flat_map(|it| it.split_whitespace());
        let options = program.map_or(&[][..], |program| &program.options);
        let invocation = Invocation::new(name, args, options, terms, |name| match name.starts_with("./") {
            true => run.locate(state, name, true).and_then(|path| state.disk.kind(&path)).map(|_| String::new()),
            false => run.exported(state, name),
        });
        let matches: Vec<_> = commands().filter_map(|command| invocation.matching(command)).collect();
        let holds = |it: &Text| if it.contains(' ') { invocation.matching(it).is_some() } else { invocation.has(it) };
        if matches.is_empty() && rule.made_by.is_empty() || invocation.asks_for_help() || rule.unless.iter().any(holds)
        {
            continue;
        }
        made::note(run, state, rule, &invocation);
        if matches.is_empty() || made::is_own(run, state, rule, &invocation) {
            continue;
        }
        if matches.iter().any(Vec::is_empty) {
            let words: Vec<_> = invocation.parsed.operands.iter().map(|operand| operand.text.as_str()).collect();
            // A URL or a setting may hold a password.
            let shown: Vec<_> = words.into_iter().filter(|word| !word.contains(['@', '='])).take(6).collect();
            run.emit(&state.disk, Effect::Ruled { rule, detail: &shown.join(" ") }, spelling);
            continue;
        }
        let mut captures = matches.concat();
        // What only sets up the environment is not shown.
        captures.retain(|it| {
            it.kind != "secret" || !(state.output.is_captured() && is_listed(&policy.shell.setup, name, args))
        });
        Matched { run, state, rule, name, args, captures, spelling }.judge();
    }
}

/// Whether this command is in `list`, whose entries are a program and words that must be among its arguments.
pub fn is_listed(list: &[Text], name: &str, args: &[Arg]) -> bool {
    list.iter().any(|entry| {
        let mut words = entry.split(' ');
        words.next().is_some_and(|program| program == name || program == "*")
            && words.all(|word| args.iter().any(|arg| pattern::matches(word, &arg.text)))
    })
}
