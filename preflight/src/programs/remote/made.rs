//! Things elsewhere that the command has itself made, and so may destroy.

use std::rc::Rc;

use groundstop_policies::Rule;

use super::Invocation;
use crate::eval::{Run, State};
use crate::text;

/// What says which server is meant. A thing of the same name on another is not the same thing.
const PLACE_OPTIONS: [&str; 9] = [
    "--host",
    "--port",
    "--context",
    "--kubeconfig",
    "--namespace",
    "--region",
    "--profile",
    "--project",
    "--endpoint-url",
];
const PLACE_VARIABLES: [&str; 5] = ["PGHOST", "PGPORT", "DOCKER_HOST", "KUBECONFIG", "AWS_PROFILE"];

/// Each entry of the rule's `made_by`, as the command that makes and the one that destroys.
pub fn pairs(rule: &Rule) -> impl Iterator<Item = (&str, &str)> {
    rule.made_by.iter().filter_map(|pair| pair.split_once(" => "))
}

/// What identifies each thing that `command` names, if it matches. `None` stands for one whose name is not known.
fn things(
    run: &mut Run<'_>,
    state: &mut State,
    invocation: &Invocation<'_>,
    maker: &str,
    command: &str,
) -> Vec<Option<String>> {
    let Some(names) = invocation.matching(command) else { return Vec::new() };
    let (options, variables) =
        (PLACE_OPTIONS.map(|it| invocation.parsed.text(it)), PLACE_VARIABLES.map(|it| run.exported(state, it)));
    let names = names.into_iter().map(|name| name.arg.filter(|name| text::is_definite(&name.text)));
    names.map(|name| Some(format!("{maker} {} {options:?} {variables:?}", name?.text))).collect()
}

/// Notes what this run makes. It counts only if it succeeds, as it fails where the thing is already there.
pub fn note(run: &mut Run<'_>, state: &mut State, rule: &Rule, invocation: &Invocation<'_>) {
    for (maker, _) in pairs(rule) {
        if let Some(Some(thing)) = things(run, state, invocation, maker, maker).into_iter().next()
            && !state.disk.made_elsewhere.contains(&thing)
        {
            state.disk.may_have_more = true;
            state.disk.if_failed = Some(Rc::new(state.disk.clone()));
            state.disk.made_elsewhere.insert(thing);
        }
    }
}

/// Whether all that this run destroys was made by the command.
pub fn is_own(run: &mut Run<'_>, state: &mut State, rule: &Rule, invocation: &Invocation<'_>) -> bool {
    !state.disk.made_elsewhere.is_empty()
        && pairs(rule).any(|(maker, destroyer)| {
            let things = things(run, state, invocation, maker, destroyer);
            !things.is_empty()
                && things.iter().all(|it| it.as_ref().is_some_and(|it| state.disk.made_elsewhere.contains(it)))
        })
}
