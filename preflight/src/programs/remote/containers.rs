//! Commands that run inside a container.

use crate::arg::Arg;
use crate::eval::{Flow, Status};
use crate::judge::{Elsewhere, Volume};
use crate::programs::{Parsed, Process, execute};
use crate::text;

/// The options of `run` and `exec` that take no value. There are far fewer of these than of the others.
const SWITCHES: &str = "--rm --detach --interactive --tty --privileged --init --read-only --no-deps --build --quiet \
    --service-ports --use-aliases --no-TTY --no-tty --remove-orphans --publish-all --quiet-pull --sig-proxy \
    --no-healthcheck --oom-kill-disable --replace --latest";
const OPTIONS: [&str; 12] = [
    "-v --volume=",
    "--mount=",
    "-w --workdir=",
    "-e --env=",
    "--entrypoint=",
    "-u --user=",
    "-p --publish=",
    "-l --label=",
    "-h --hostname=",
    "-m --memory=",
    "-a --attach=",
    "-c --cpu-shares=",
];

/// Reads the options before the first operand, taking each unknown long one to have a value.
fn leading_options(args: &[Arg]) -> Parsed {
    let long = args.iter().map(|arg| arg.text.as_str()).filter(|text| text.starts_with("--") && !text.contains('='));
    let entry = |name: &str| format!("{name}{}", if SWITCHES.split(' ').any(|it| it == name) { "" } else { "=" });
    let table: Vec<_> = OPTIONS.iter().map(|it| (*it).to_owned()).chain(long.take(256).map(entry)).collect();
    Parsed::new(&table, true, args)
}

pub fn docker(process: &mut Process<'_, '_>) -> Status {
    // `-f` names a file before compose's verb and means "force" after it, so policy cannot list it.
    let options: Vec<_> = process.program.options.iter().map(AsRef::as_ref).chain(["-f="]).collect();
    let mut words = Parsed::new(&options, true, process.args).operands;
    let is_compose = process.name.ends_with("compose") || words.first().is_some_and(|word| word.text == "compose");
    if words.first().is_some_and(|word| matches!(word.text.as_str(), "compose" | "container")) {
        words = Parsed::new(&options, true, &words[1..]).operands;
    }
    if let Some((verb, rest)) = words.split_first().filter(|(verb, _)| matches!(verb.text.as_str(), "run" | "exec")) {
        let parsed = leading_options(rest);
        if let Some((name, command)) = parsed.operands.split_first() {
            let mut container = Elsewhere::machine(&name.text);
            // A service's volumes are in its compose file, which is not read.
            container.is_new = verb.text == "run" && !is_compose && !parsed.has("--volumes-from");
            container.volumes = volumes(process, &parsed);
            parsed.text("--workdir").into_iter().for_each(|folder| folder.clone_into(&mut container.cwd));
            let settings = parsed.values("--env").filter_map(|setting| setting.text.split_once('='));
            container.variables = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            let entrypoint = parsed.value("--entrypoint").filter(|entrypoint| !entrypoint.text.is_empty());
            run_in(process, container, &entrypoint.into_iter().chain(command).cloned().collect::<Vec<_>>());
        }
    }
    process.opaque()
}

fn volumes(process: &mut Process<'_, '_>, parsed: &Parsed) -> Vec<Volume> {
    let short = parsed.values("--volume").filter_map(|volume| {
        let mut parts = volume.text.split(':');
        Some((parts.next()?, parts.next()?, parts.next().is_some_and(|modes| modes.split(',').any(|it| it == "ro"))))
    });
    let long = parsed.values("--mount").filter_map(|mount| {
        let fields = || mount.text.split(',').map(|field| field.split_once('=').unwrap_or((field, "true")));
        let field = |names: &[&str]| fields().find(|(name, _)| names.contains(name)).map(|(_, value)| value);
        let is_read_only = field(&["ro", "readonly"]).is_some_and(|value| value != "false");
        Some((field(&["source", "src"])?, field(&["target", "destination", "dst"])?, is_read_only))
    });
    let writable = short.chain(long).filter(|&(.., is_read_only)| !is_read_only);
    let volume = |(source, at, _): (&str, &str, bool)| {
        let is_path = source.starts_with('.') || source.contains('/');
        Volume { at: at.into(), host: is_path.then(|| process.run.locate(process.state, source, true)).flatten() }
    };
    writable.map(volume).collect()
}

pub fn kubectl(process: &mut Process<'_, '_>) -> Status {
    let operands = &process.parsed.operands;
    if let [verb, pod, ..] = operands.as_slice()
        && matches!(verb.text.as_str(), "exec" | "run" | "debug" | "rsh")
    {
        let dashes = process.args.iter().position(|arg| arg.text == "--");
        let command = dashes.map_or(&operands[2..], |at| &process.args[at + 1..]);
        run_in(process, Elsewhere { is_new: verb.text == "run", ..Elsewhere::machine(&pod.text) }, command);
    } else if let [verb, kind, ..] = operands.as_slice()
        && verb.text == "get"
        && process.parsed.text("--output") == Some("name")
    {
        // The kind decides what a `delete` that is fed these would lose.
        return process.print_line(&format!("{}/{}", kind.text, text::NAME)).join(Status::Failure);
    }
    process.opaque()
}

/// The new root is a bind mount of a folder here.
pub fn chroot(process: &mut Process<'_, '_>) -> Status {
    let Some((root, command)) = process.parsed.operands.split_first() else { return process.print_unknown() };
    let shell = [root.with("sh")];
    let command = if command.is_empty() { &shell[..] } else { command };
    let host = process.locate(root, true);
    if host.as_ref().is_some_and(|host| host.parent().is_none()) {
        return process.spawn_with(command, |run, state| run.enter(state, "/", true)).join(Status::Failure);
    }
    let volumes = vec![Volume { at: "/".into(), host }];
    run_in(process, Elsewhere { cwd: "/".to_owned(), volumes, ..Elsewhere::machine(&root.text) }, command);
    process.opaque()
}

/// With another process's mounts, the disk is that process's.
pub fn nsenter(process: &mut Process<'_, '_>) -> Status {
    let (parsed, shell) = (process.parsed, [Arg::new("sh", process.spelling)]);
    let command = if parsed.operands.is_empty() { &shell[..] } else { &parsed.operands };
    if !parsed.has_any(&["--mount", "--all", "--root"]) {
        return process.spawn(command).join(Status::Failure);
    }
    let name = format!("process {}", parsed.text("--target").unwrap_or_default());
    run_in(process, Elsewhere { cwd: "/".to_owned(), ..Elsewhere::machine(&name) }, command);
    process.opaque()
}

fn run_in(process: &mut Process<'_, '_>, container: Elsewhere, command: &[Arg]) {
    let spelling = process.spelling;
    process.run.on_machine(process.state, container, |run, state| {
        run.child(state, |run, state| {
            run.nested(state, "", spelling, |run, mut state| {
                let status = execute(run, &mut state, command, spelling);
                Flow::next(state, status)
            })
        })
    });
}
