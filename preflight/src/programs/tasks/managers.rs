//! npm, pnpm, yarn and bun: which scripts and programs a command line starts.

use super::package::Package;
use super::{in_turn, joined, shell_command};
use crate::arg::{Arg, Spelling};
use crate::eval::{Flow, Run, State, Status};
use crate::programs::wrappers::program_of_package;
use crate::programs::{Parsed, Process, execute};

const ON_INSTALL: &[&str] =
    &["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];
const ON_PACK: &[&str] = &["prepack", "prepare", "postpack"];
const ON_PUBLISH: &[&str] = &["prepublishOnly", "prepack", "prepare", "postpack", "publish", "postpublish"];
const ON_VERSION: &[&str] = &["preversion", "version", "postversion"];

/// Subcommands of pnpm, yarn and bun that neither a script nor a program can stand in for.
const OWN_COMMANDS: &[&str] = &[
    "audit",
    "bin",
    "cache",
    "config",
    "dedupe",
    "env",
    "global",
    "help",
    "import",
    "info",
    "init",
    "licenses",
    "link",
    "list",
    "ln",
    "login",
    "logout",
    "ls",
    "outdated",
    "patch",
    "pm",
    "prune",
    "rebuild",
    "remove",
    "rm",
    "root",
    "set",
    "store",
    "un",
    "uninstall",
    "unlink",
    "up",
    "update",
    "upgrade",
    "view",
    "why",
    "workspaces",
];

enum Action {
    /// With `or_program`, a name that is no script's is a program's.
    Script {
        command: Vec<Arg>,
        or_program: bool,
    },
    Program(Vec<Arg>),
    Lifecycle(&'static [&'static str]),
    Other,
}

struct Request<'p> {
    manager: &'p str,
    options: Parsed,
    /// Workspaces that are named outside the options. `*` is all of them.
    workspace: Option<String>,
    action: Action,
    spelling: &'p Spelling,
}

pub fn package_manager(process: &mut Process<'_, '_>) -> Status {
    let request = Request::read(process);
    if request.options.has("--help") {
        return process.print_unknown();
    }
    if matches!(request.action, Action::Other) {
        return process.opaque();
    }
    let prepare = |run: &mut Run<'_>, mut state: State| {
        // npm passes the options that it does not know on to scripts.
        for (spellings, value) in request.options.in_order().filter(|_| request.manager == "npm") {
            let name = spellings.rsplit(' ').next().unwrap_or_default().trim_start_matches('-').replace('-', "_");
            state.variables.export(&format!("npm_config_{name}"), value.as_ref().map_or("true", |it| &it.text));
        }
        match request.options.value("--prefix") {
            Some(folder) => run.enter(state, &folder.text, true),
            None => Flow::next(state, Status::Success),
        }
    };
    process.in_child(prepare, |run, state| request.carry_out(run, state)).join(Status::Failure)
}

impl<'p> Request<'p> {
    fn read(process: &Process<'p, '_>) -> Self {
        let manager = process.name.trim_end_matches("pkg");
        // npm takes options from anywhere before `--`. The others leave what follows a script's name to the script.
        let parse = |args: &[Arg]| Parsed::new(&process.program.options, manager != "npm", args);
        let mut args = process.args.to_vec();
        let mut options = parse(&args);
        let mut take_word = |options: &mut Parsed| {
            let word = options.operands.first()?.clone();
            if manager == "npm" {
                options.operands.remove(0);
            } else {
                args.remove(args.len() - options.operands.len());
                *options = parse(&args);
            }
            Some(word)
        };
        let first = |options: &Parsed| options.operands.first().map(|arg| arg.text.clone()).unwrap_or_default();
        let mut workspace = None;
        match (manager, first(&options).as_str(), options.operands.get(1).map(|arg| arg.text.as_str())) {
            ("yarn", "workspace", _) => {
                take_word(&mut options);
                workspace = take_word(&mut options).map(|name| name.text);
            }
            ("yarn", "workspaces", Some("foreach" | "run")) => {
                take_word(&mut options);
                take_word(&mut options);
                workspace = Some("*".to_owned()).filter(|_| !options.has("--workspace"));
            }
            ("pnpm", "recursive" | "multi" | "m", _) => workspace = take_word(&mut options).map(|_| "*".to_owned()),
            _ => {}
        }
        let (word, command) = (first(&options), options.operands.clone());
        let is_script = manager != "npm" && !OWN_COMMANDS.contains(&word.as_str());
        let policy = process.run.context.policy;
        let mut rest = |options: &mut Parsed| take_word(options).map(|_| options.operands.clone()).unwrap_or_default();
        let action = match (manager, word.as_str()) {
            ("bun", _) if options.has_any(&["--eval", "--print"]) => {
                let code = options.value("--eval").or(options.value("--print"));
                Action::Program(code.map(|it| vec![it.with("tsx"), it.with("-e"), it.clone()]).unwrap_or_default())
            }
            ("yarn", "") => Action::Lifecycle(ON_INSTALL),
            (_, "") | ("bun", "test" | "build" | "repl") => Action::Other,
            (_, "run" | "run-script" | "rum" | "urn") => {
                Action::Script { command: rest(&mut options), or_program: matches!(manager, "yarn" | "bun") }
            }
            ("npm" | "pnpm", "test" | "t" | "tst" | "start" | "stop" | "restart") => {
                let name = command[0].with(if word.starts_with('t') { "test" } else { &word });
                Action::Script { command: [&[name], &command[1..]].concat(), or_program: false }
            }
            (_, "exec" | "x" | "dlx" | "create") | ("npm", "init") => {
                let mut command = rest(&mut options);
                if let Some(name) = command.first_mut() {
                    let package = if matches!(word.as_str(), "create" | "init") {
                        initializer(&name.text)
                    } else {
                        name.text.clone()
                    };
                    name.text = program_of_package(policy, &package);
                }
                let is_text = options.has("--shell-mode") || word == "exec" && manager != "npm" && command.len() == 1;
                let code = options.value("--call").cloned().or_else(|| joined(&command).filter(|_| is_text));
                Action::Program(code.map_or(command, |code| shell_command(&code).to_vec()))
            }
            (_, "install" | "i" | "ci" | "clean-install" | "add" | "pack" | "publish" | "version") => {
                let has_operands = !rest(&mut options).is_empty();
                match word.as_str() {
                    "pack" => Action::Lifecycle(ON_PACK),
                    "publish" => Action::Lifecycle(ON_PUBLISH),
                    "version" if has_operands || manager == "yarn" => Action::Lifecycle(ON_VERSION),
                    "version" => Action::Other,
                    _ if options.has_any(&["--global", "--dry-run", "--package-lock-only", "--lockfile-only"]) => {
                        Action::Other
                    }
                    // Adding a package runs the project's own scripts only with yarn and bun.
                    _ if has_operands && matches!(manager, "npm" | "pnpm") => Action::Other,
                    _ => Action::Lifecycle(ON_INSTALL),
                }
            }
            _ if is_script => Action::Script { command, or_program: true },
            _ => Action::Other,
        };
        Self { manager, options, workspace, action, spelling: process.spelling }
    }

    /// The workspaces that the command is for, if it names any.
    fn chosen(&self, run: &mut Run<'_>, state: &State, nearest: &Package) -> Option<Vec<Package>> {
        let named = self.options.values("--workspace").map(|filter| filter.text.as_str());
        let filters: Vec<_> = named.chain(self.workspace.as_deref()).collect();
        let installs = matches!(self.action, Action::Lifecycle(ON_INSTALL)) && filters.is_empty();
        if filters.is_empty() && !installs && !self.options.has("--workspaces") {
            return self.options.has("--workspace-root").then(|| vec![nearest.root(state)]);
        }
        let root = nearest.root(state);
        let mut members = root.members(run, state, &filters);
        if installs || self.options.has("--include-workspace-root") || members.is_empty() && filters.is_empty() {
            members.push(root);
        }
        Some(members)
    }

    fn carry_out(&self, run: &mut Run<'_>, state: &mut State) -> Status {
        let Some(nearest) = Package::nearest(run, state) else { return self.act(run, state, None) };
        match self.chosen(run, state, &nearest) {
            None => self.act(run, state, Some(&nearest)),
            Some(packages) if packages.is_empty() => self.unseen(run, state),
            Some(packages) => in_turn(run, state, &packages, |run, state, package| {
                package.inside(run, state, |run, state| self.act(run, state, Some(package))).join(Status::Success)
            }),
        }
    }

    fn act(&self, run: &mut Run<'_>, state: &mut State, package: Option<&Package>) -> Status {
        let ignores_scripts = |state: &State, package: &Package| {
            self.options.has("--ignore-scripts") && self.options.text("--ignore-scripts") != Some("false")
                || !self.options.has("--ignore-scripts") && package.is_set(state, "ignore-scripts=true")
        };
        match (&self.action, package) {
            (Action::Program(command), _) if !command.is_empty() => {
                run.opaque_silently(state, self.manager, self.spelling);
                execute(run, state, command, self.spelling)
            }
            (Action::Lifecycle(events), Some(package)) if !ignores_scripts(state, package) => {
                run.opaque(state, self.manager, self.spelling);
                let steps: Vec<_> = events.iter().map(|event| (*event, &[][..])).collect();
                package.run_scripts(run, state, &steps, self.spelling)
            }
            (Action::Script { command, or_program }, _) => {
                let Some((name, args)) = command.split_first() else { return self.unseen(run, state) };
                let args = match args.split_first() {
                    Some((first, rest)) if first.text == "--" && self.manager != "npm" => rest,
                    _ => args,
                };
                let names = package.map(|package| scripts_named(package, &name.text)).unwrap_or_default();
                match package.filter(|_| !names.is_empty()) {
                    Some(package) => {
                        let has_hooks = names.iter().any(|name| {
                            ["pre", "post"].iter().any(|hook| package.script(&format!("{hook}{name}")).is_some())
                        });
                        let hooks = has_hooks && !ignores_scripts(state, package);
                        in_turn(run, state, names, |run, state, name| {
                            package.run_script(run, state, (name, args), hooks, self.spelling)
                        })
                    }
                    None if *or_program && crate::text::is_known(&name.text) => {
                        let is_file = self.manager == "bun" && (name.text.contains('.') || name.text == "-");
                        let runtime =
                            is_file.then(|| name.with(if name.text.ends_with(".sh") { "sh" } else { "node" }));
                        let command: Vec<_> = runtime.into_iter().chain([name.clone()]).chain(args.to_vec()).collect();
                        execute(run, state, &command, self.spelling)
                    }
                    None if name.text == "start" => {
                        execute(run, state, &[name.with("node"), name.with("server.js")], self.spelling)
                    }
                    None => self.unseen(run, state),
                }
            }
            _ => self.unseen(run, state),
        }
    }

    fn unseen(&self, run: &mut Run<'_>, state: &mut State) -> Status {
        run.opaque(state, self.manager, self.spelling);
        Status::Either
    }
}

/// The script called `name`, or for pnpm's `/expression/`, those that match.
fn scripts_named<'p>(package: &'p Package, name: &str) -> Vec<&'p str> {
    let expression = name.strip_prefix('/').and_then(|it| regex_lite::Regex::new(it.strip_suffix('/')?).ok());
    package.script_names().filter(|it| *it == name || expression.as_ref().is_some_and(|re| re.is_match(it))).collect()
}

/// The package that `npm create NAME` runs.
fn initializer(name: &str) -> String {
    match name.strip_prefix('@').map(|scoped| scoped.split_once('/').ok_or(scoped)) {
        Some(Ok((scope, name))) => format!("@{scope}/create-{name}"),
        Some(Err(scope)) => format!("create-{scope}"),
        None => format!("create-{}", name.trim_start_matches("create-")),
    }
}
