//! Policy's program rules, matched against parsed arguments.

use groundstop_policies::{Boundary, Policy, Rule};

use super::{Parsed, is_named};
use crate::arg::{Arg, Spelling};
use crate::effect::Effect;
use crate::eval::{Run, State};
use crate::pattern;

pub fn apply(run: &mut Run<'_>, state: &State, name: &str, parsed: &Parsed, spelling: &Spelling) {
    let context = run.context;
    for rule in context.policy.rules_in_force().filter(|rule| is_named(&rule.programs, name)) {
        if matches(rule, parsed) && !(context.by_person && rule.boundary == Some(Boundary::Guard)) {
            run.emit(&state.disk, Effect::Ruled { rule, detail: "" }, spelling);
        }
    }
}

fn matches(rule: &Rule, parsed: &Parsed) -> bool {
    let is_word =
        |choices: &str, operand: &Arg| choices.split('|').any(|choice| pattern::matches(choice, &operand.text));
    let is_present = |choices: &str| {
        choices.split('|').any(|flag| parsed.has(flag)) || parsed.operands.iter().any(|it| is_word(choices, it))
    };
    let mut operands = parsed.operands.iter();
    rule.words.iter().all(|choices| operands.any(|operand| is_word(choices, operand)))
        && rule.flags.iter().all(|choices| is_present(choices))
        && !rule.unless.iter().any(|choices| is_present(choices))
        && !parsed.has("--help")
}

/// Whether policy lists this command as one whose output only sets up the environment.
pub fn is_setup(policy: &Policy, name: &str, args: &[Arg]) -> bool {
    policy.shell.setup.iter().any(|entry| {
        let mut words = entry.split(' ');
        words.next().is_some_and(|program| program == name || program == "*")
            && words.all(|word| args.iter().any(|arg| pattern::matches(word, &arg.text)))
    })
}
