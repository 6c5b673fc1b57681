//! `find` and `fd`: the search is really made, on the disk as the command has left it.

use std::path::{Path, PathBuf};

use super::Process;
use super::find_expression::{self, Action, Candidate, Expression, Settings, Test};
use super::xargs::{filled, run_all};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::effect::Scope;
use crate::eval::{Status, Write};
use crate::file_name;
use crate::limits::MAX_ENTRIES;
use crate::{EffectKind, text};

/// Deeper folders than this are taken as a whole.
const MAX_DEPTH: usize = 100;

struct Search<'s> {
    expression: &'s Expression,
    settings: &'s Settings,
    start: &'s Arg,
    /// The folders now being walked, to notice a loop of links.
    open: Vec<PathBuf>,
    /// Commands that end in `{} +`, each with the names gathered for it.
    batches: Vec<(&'s [Arg], Vec<Arg>)>,
    pruned: bool,
}

struct Found<'f> {
    spelt: &'f str,
    /// `None` for a name with a hole, which stands for whatever may be found.
    path: Option<&'f Path>,
    kind: Kind,
}

pub fn find(process: &mut Process<'_, '_>) -> Status {
    let args = process.args;
    let leading = args
        .iter()
        .take_while(|arg| matches!(arg.text.as_str(), "-H" | "-L" | "-P" | "-E" | "-x" | "-s" | "-O1" | "-O2" | "-O3"))
        .count();
    let links =
        args[..leading].iter().rev().map(|arg| arg.text.as_str()).find(|option| matches!(*option, "-H" | "-L" | "-P"));
    let count = args[leading..]
        .iter()
        .take_while(|arg| !arg.text.starts_with('-') && !matches!(arg.text.as_str(), "(" | "!"))
        .count();
    let (starts, words) = args[leading..].split_at(count);
    let Some((expression, mut settings)) = find_expression::parse(words) else { return Status::Failure };
    settings.follow |= links == Some("-L");
    if let Some(word) = settings.unknown.as_ref().filter(|_| !settings.deletes && !settings.executes) {
        process.run.opaque(process.state, "find", &word.spelling);
    }
    for file in &settings.outputs {
        process.run.write(process.state, file, Write::Overwrite, &text::unknown());
    }
    let here = [Arg::new(".", process.spelling)];
    let mut batches = Vec::new();
    for start in if starts.is_empty() { &here[..] } else { starts } {
        let mut search =
            Search { expression: &expression, settings: &settings, start, open: Vec::new(), batches, pruned: false };
        search.run(process, settings.follow || links == Some("-H"));
        batches = search.batches;
    }
    for (command, names) in batches {
        let command = &command[..command.len() - 1];
        if !settings.follow {
            run_all(process, [[command, &names].concat()]);
            continue;
        }
        // One name may lead through a link that another removes, and their order is not certain.
        for name in names {
            let before = process.state.disk.clone();
            run_all(process, [[command, &[name]].concat()]);
            process.state.disk.join(&before);
        }
    }
    Status::Either
}

/// Whether the expression deletes whatever it is given.
fn deletes_everything(expression: &Expression) -> bool {
    match expression {
        Expression::Action(Action::Delete(_)) => true,
        Expression::And(terms) => terms
            .iter()
            .find(|term| !matches!(term, Expression::Test(Test::Constant(true))))
            .is_some_and(deletes_everything),
        Expression::Or(terms) | Expression::Each(terms) => terms.first().is_some_and(deletes_everything),
        _ => false,
    }
}

impl<'s> Search<'s> {
    fn run(&mut self, process: &mut Process<'_, '_>, follow_start: bool) {
        let (settings, start) = (self.settings, self.start);
        if !(settings.deletes || settings.executes || process.state.output.is_captured()) || start.text.is_empty() {
            return;
        }
        let path = process.locate(start, follow_start);
        let is_whole = deletes_everything(self.expression) && settings.max_depth.is_none() && !settings.follow;
        if let Some(path) = path.as_ref().filter(|_| is_whole && settings.min_depth == 0) {
            return process.run.delete_path(process.state, path, start);
        }
        if path.as_ref().is_some_and(|path| process.state.disk.is_out_of_sight(path)) {
            return self.suppose(process);
        }
        let is_among_secrets = process.run.secret_under(process.state, start, false).is_some();
        match path.filter(|_| is_among_secrets || process.run.wants_detail()) {
            Some(path) if is_whole && settings.min_depth == 1 => {
                for (name, _) in process.state.disk.list(&path) {
                    let child = Arg { scope: Scope::WholeFolder, ..start.with(format!("{}/{name}", start.text)) };
                    process.run.delete(process.state, &child, true);
                }
            }
            Some(path) => process
                .state
                .disk
                .kind(&path)
                .into_iter()
                .for_each(|kind| self.visit(process, &start.text, &path, kind)),
            None => self.guess(process, &start.text),
        }
    }

    /// In a folder on another machine, supposes a file for each pattern that is asked for, and one that fits none.
    fn suppose(&mut self, process: &mut Process<'_, '_>) {
        let asked =
            process.args.windows(2).filter(|pair| ["-name", "-iname", "-path"].contains(&pair[0].text.as_str()));
        for name in asked.map(|pair| pair[1].text.as_str()).chain(["*"]) {
            let spelt = format!("{}/{name}", self.start.text.trim_end_matches('/'));
            process
                .locate(&self.start.with(&spelt), false)
                .into_iter()
                .for_each(|path| self.visit(process, &spelt, &path, Kind::Hidden));
        }
    }

    /// Takes every action once, on a name that stands for anything under `folder`.
    fn guess(&mut self, process: &mut Process<'_, '_>, folder: &str) {
        let spelt = format!("{}/{}", folder.trim_end_matches('/'), text::BELOW);
        self.evaluate(process, self.expression, &Found { spelt: &spelt, path: None, kind: Kind::Hidden }, false);
    }

    fn visit(&mut self, process: &mut Process<'_, '_>, spelt: &str, path: &Path, kind: Kind) {
        let (settings, depth) = (self.settings, self.open.len());
        let led_to = (settings.follow && kind == Kind::Link)
            .then(|| process.state.disk.resolve(path, &file_name::as_text(path), true))
            .flatten();
        let led_to = led_to.and_then(|target| Some((process.state.disk.kind(&target)?, target)));
        let (kind, folder) = led_to.as_ref().map_or((kind, path), |(kind, target)| (*kind, target.as_path()));
        // find reports a link that loops, and does nothing with it.
        if self.open.iter().any(|open| open == folder) {
            return;
        }
        let found = Found { spelt, path: Some(path), kind };
        self.pruned = false;
        if !settings.children_first && depth >= settings.min_depth {
            self.evaluate(process, self.expression, &found, true);
        }
        let descends = kind == Kind::Dir && !self.pruned && settings.max_depth.is_none_or(|most| depth < most);
        if descends && !folder.starts_with("/proc") && !folder.starts_with("/sys") {
            self.descend(process, spelt, folder);
        }
        if settings.children_first && depth >= settings.min_depth {
            self.evaluate(process, self.expression, &found, true);
        }
    }

    fn descend(&mut self, process: &mut Process<'_, '_>, spelt: &str, folder: &Path) {
        let settings = self.settings;
        let does_more = settings.executes || settings.follow || settings.prints && process.state.output.is_captured();
        if settings.deletes && !does_more && process.run.judge.is_expendable(&process.state.disk, folder) {
            process.run.predict_below(&process.state.disk, folder, EffectKind::Delete);
            process.state.disk.doubt_below(folder);
            return;
        }
        if process.run.visited > MAX_ENTRIES || self.open.len() > MAX_DEPTH {
            return self.guess(process, spelt);
        }
        self.open.push(folder.to_owned());
        let names = process.state.disk.list(folder);
        process.run.visited += names.len() + 1;
        for (name, kind) in names {
            if process.run.is_halted() {
                break;
            }
            self.visit(
                process,
                &format!("{}/{name}", spelt.strip_suffix('/').unwrap_or(spelt)),
                &folder.join(file_name::as_path(&name)),
                kind,
            );
        }
        self.open.pop();
    }

    /// The expression's value, if it can be told. Unless `certain`, this part may not be reached at all.
    fn evaluate(
        &mut self,
        process: &mut Process<'_, '_>,
        expression: &'s Expression,
        found: &Found<'_>,
        mut certain: bool,
    ) -> Option<bool> {
        match expression {
            Expression::And(terms) | Expression::Or(terms) => {
                let stops_at = matches!(expression, Expression::Or(_));
                let mut value = Some(!stops_at);
                for term in terms {
                    match self.evaluate(process, term, found, certain) {
                        Some(decided) if decided == stops_at => return Some(stops_at),
                        Some(_) => {}
                        None => (value, certain) = (None, false),
                    }
                }
                value
            }
            Expression::Each(terms) => terms.iter().map(|term| self.evaluate(process, term, found, certain)).last()?,
            Expression::Not(term) => self.evaluate(process, term, found, certain).map(|value| !value),
            Expression::Test(Test::Constant(value)) => Some(*value),
            Expression::Test(test) => {
                let (disk, path) = (&process.state.disk, found.path?);
                let metadata =
                    || disk.entry(path).filter(|entry| entry.written.is_none())?.origin.path()?.symlink_metadata().ok();
                test.holds(&Candidate {
                    spelt: found.spelt,
                    kind: found.kind,
                    metadata: &metadata,
                    is_empty_folder: &|| disk.list(path).is_empty(),
                })
            }
            Expression::Action(action) => {
                let before =
                    (!certain || self.settings.follow && self.settings.executes).then(|| process.state.clone());
                let value = self.act(process, action, found, certain);
                before.into_iter().for_each(|before| process.state.disk.join(&before.disk));
                value
            }
        }
    }

    fn act(
        &mut self,
        process: &mut Process<'_, '_>,
        action: &'s Action,
        found: &Found<'_>,
        certain: bool,
    ) -> Option<bool> {
        let name = self.start.with(found.spelt).swept();
        match action {
            Action::Prune => self.pruned |= certain && !self.settings.children_first,
            Action::Print(format) => {
                let below = found.spelt.strip_prefix(&self.start.text).unwrap_or_default().trim_start_matches('/');
                let fields = [
                    ('p', found.spelt.to_owned()),
                    ('f', super::basename(found.spelt)),
                    ('h', super::dirname(found.spelt)),
                    ('P', below.to_owned()),
                ];
                let mut pieces = format.split('%');
                let start = pieces.next().unwrap_or_default().to_owned();
                let field = |piece: &str| {
                    fields.iter().find_map(|(letter, value)| Some(format!("{value}{}", piece.strip_prefix(*letter)?)))
                };
                process.print(&pieces.fold(start, |line, piece| {
                    line + &field(piece).unwrap_or_else(|| text::unknown() + piece.get(1..).unwrap_or_default())
                }));
            }
            Action::Delete(word) => {
                // It deletes a folder only once that is empty.
                let disk = &process.state.disk;
                if found.path.is_none_or(|path| !disk.is_dir(path) || disk.list(path).is_empty()) {
                    // find holds the folder open, so it does not matter if the link that led there has gone.
                    let text = found.path.filter(|_| self.settings.follow).map_or(name.text, file_name::as_text);
                    process.run.delete(
                        process.state,
                        &Arg { text, spelling: word.spelling.clone(), scope: name.scope },
                        true,
                    );
                }
            }
            Action::Execute { command, batched: true, in_folder: false } => {
                match self.batches.iter_mut().find(|(known, _)| std::ptr::eq(*known, &command[..])) {
                    Some((_, names)) => names.push(name),
                    None => self.batches.push((command, vec![name])),
                }
            }
            Action::Execute { command, in_folder: false, .. } => {
                return run_all(process, [filled(command, "{}", found.spelt)]).decided();
            }
            Action::Execute { command, in_folder: true, .. } => {
                let enter = ["env", "-C", &super::dirname(found.spelt)].map(|word| name.with(word));
                return run_all(
                    process,
                    [[&enter[..], &filled(command, "{}", &format!("./{}", super::basename(found.spelt)))].concat()],
                )
                .decided();
            }
        }
        Some(true)
    }
}

/// `fd`, as the `find` that finds at least as much. Ignore files are not read.
pub fn fd(process: &mut Process<'_, '_>) -> Status {
    let is_exec = |arg: &Arg| matches!(arg.text.as_str(), "-x" | "--exec" | "-X" | "--exec-batch");
    let (own, exec) = process.args.split_at(process.args.iter().position(is_exec).unwrap_or(process.args.len()));
    let parsed = super::Parsed::new(&process.program.options, false, own);
    let mut words: Vec<String> = vec!["find".into()];
    words.extend(parsed.has("--follow").then(|| "-L".to_owned()));
    let starts: Vec<_> = parsed
        .operands
        .iter()
        .skip(1)
        .chain(parsed.values("--search-path"))
        .chain(parsed.values("--base-directory"))
        .collect();
    words.extend(starts.iter().map(|start| start.text.clone()).chain(starts.is_empty().then(|| ".".to_owned())));
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| (*word).to_owned()));
    add(&["-mindepth", "1", "-regextype", "egrep"]);
    parsed.text("--max-depth").into_iter().for_each(|depth| add(&["-maxdepth", depth]));
    if !parsed.has_any(&["--hidden", "--unrestricted"]) {
        add(&["-name", ".*", "-prune", "-o"]);
    }
    parsed.values("--exclude").for_each(|name| add(&["-name", &name.text, "-prune", "-o"]));
    match parsed.operands.first().filter(|_| !parsed.has("--full-path")) {
        Some(pattern) if parsed.has("--glob") => add(&["-iname", &pattern.text]),
        Some(pattern) if parsed.has("--fixed-strings") => {
            add(&["-iname", &format!("*{}*", crate::pattern::escape(&pattern.text))])
        }
        Some(pattern) => add(&[
            "-iregex",
            &pattern
                .text
                .strip_prefix('^')
                .map_or_else(|| format!(".*({})[^/]*", pattern.text), |rest| format!(".*/({rest})[^/]*")),
        ]),
        None => {}
    }
    let extensions: Vec<_> = parsed
        .values("--extension")
        .map(|extension| regex_lite::escape(extension.text.trim_start_matches('.')))
        .collect();
    if !extensions.is_empty() {
        add(&["-iregex", &format!(".*\\.({})", extensions.join("|"))]);
    }
    let types: String = parsed.values("--type").filter_map(|kind| kind.text.chars().next()).collect();
    if !types.is_empty() && types.chars().all(|kind| "fdl".contains(kind)) {
        add(&["-type", &types]);
    }
    let mut command: Vec<_> = words.into_iter().map(|word| Arg::new(word, process.spelling)).collect();
    match exec.split_first() {
        Some((option, template)) => {
            let template = template.iter().take_while(|arg| arg.text != ";").map(|arg| {
                arg.with(
                    ["{.}", "{/}", "{//}", "{/.}"]
                        .iter()
                        .fold(arg.text.clone(), |text, form| text.replace(form, &text::unknown())),
                )
            });
            command.extend([option.with("-exec")].into_iter().chain(template));
            command.extend(
                (!exec.iter().any(|arg| arg.text.contains('{')))
                    .then(|| option.with("{}"))
                    .into_iter()
                    .chain([option.with(";")]),
            );
        }
        None => command.extend(parsed.has("--print0").then(|| Arg::new("-print0", process.spelling))),
    }
    process.spawn(&command)
}
