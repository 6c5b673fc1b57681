//! Commands and copies that reach another machine.

use std::path::Path;

use crate::Shell;
use crate::arg::Arg;
use crate::effect::Effect;
use crate::eval::{Run, State, Status};
use crate::judge::Elsewhere;
use crate::programs::{Parsed, Process};

/// Evaluates `code` in a shell on `machine`.
pub fn run_text(run: &mut Run<'_>, state: &mut State, machine: Elsewhere, code: &Arg) -> Status {
    run.on_machine(state, machine, |run, state| {
        run.child_shell(state, &Shell::default(), |run, state| run.evaluate_text(state, code))
    })
}

pub fn ssh(process: &mut Process<'_, '_>) -> Status {
    let Some((host, rest)) = process.parsed.operands.split_first() else { return process.opaque() };
    // Options may follow the host too.
    let words = Parsed::new(&process.program.options, true, rest).operands;
    let code = match words.first() {
        Some(first) => first.with(words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")),
        None => host.with("sh"),
    };
    run_text(process.run, process.state, Elsewhere::machine(&host.text), &code);
    process.opaque()
}

/// `rsync --delete` to `destination`, which is `host:folder`.
pub fn mirror(process: &mut Process<'_, '_>, destination: &Arg, sources: &[Arg]) {
    let Some((host, folder)) = destination.text.split_once(':') else { return };
    let machine = Elsewhere::machine(host);
    for source in sources {
        let mut path = Path::new(&machine.cwd).join(folder.trim_start_matches("~/"));
        path.extend((!source.text.ends_with('/')).then(|| source.file_name()));
        if machine.would_lose(process.run.context.policy, &path_clean::clean(path), true)
            && let Some(rule) = process.run.rule("remote-files")
        {
            let detail = format!("whatever is in {} and not in {}", destination.text, source.text);
            process.run.emit(&process.state.disk, Effect::Ruled { rule, detail: &detail }, &destination.spelling);
        }
    }
}
