//! A JavaScript package: its manifest, its workspaces and its scripts.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value as Json;

use super::{in_turn, plain_shell, source_at};
use crate::arg::{Arg, Spelling};
use crate::disk::GlobOptions;
use crate::effect::Scope;
use crate::eval::{Flow, Run, State, Status};
use crate::{Dialect, pattern, text};

#[derive(Clone)]
pub struct Package {
    pub folder: PathBuf,
    text: Rc<str>,
    manifest: Rc<Json>,
}

impl Package {
    /// A manifest that cannot be read has no scripts.
    fn at(state: &State, folder: &Path) -> Option<Self> {
        let text = read(state, folder, "package.json")?;
        let manifest = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        Some(Self { folder: folder.to_owned(), text, manifest: Rc::new(manifest) })
    }

    /// The package that the working directory is in.
    pub fn nearest(run: &mut Run<'_>, state: &mut State) -> Option<Self> {
        let cwd = run.locate(state, ".", true)?;
        let package = cwd.ancestors().find_map(|folder| Self::at(state, folder))?;
        if !text::is_known(&package.text) {
            run.need_detail();
        }
        Some(package)
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.manifest.get(name)?.as_str()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest.get("scripts")?.get(name)?.as_str()
    }

    pub fn script_names(&self) -> impl Iterator<Item = &str> {
        self.manifest.get("scripts").and_then(Json::as_object).into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// Whether the package's `.npmrc` has this setting.
    pub fn is_set(&self, state: &State, setting: &str) -> bool {
        read(state, &self.folder, ".npmrc").is_some_and(|rc| rc.lines().any(|line| line.replace(' ', "") == setting))
    }

    /// The patterns of the folders that are this package's workspaces.
    fn member_patterns(&self, state: &State) -> Vec<String> {
        if let Some(yaml) = read(state, &self.folder, "pnpm-workspace.yaml") {
            let list = yaml.split_once("packages:").map_or("", |(_, list)| list).lines().enumerate();
            let list = list.take_while(|(index, line)| *index == 0 || !line.starts_with(char::is_alphabetic));
            let items = list.flat_map(|(_, line)| line.split('#').next().unwrap_or_default().split(','));
            let bare = items.map(|item| item.trim_matches([' ', '\t', '-', '[', ']', '"', '\'']));
            return bare.filter(|item| !item.is_empty()).map(str::to_owned).collect();
        }
        let listed = self.manifest.get("workspaces").map(|it| it.get("packages").unwrap_or(it));
        listed.and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
    }

    /// The nearest package at or above this one that has workspaces.
    pub fn root(&self, state: &State) -> Self {
        let mut above = self.folder.ancestors().filter_map(|folder| Self::at(state, folder));
        above.find(|package| !package.member_patterns(state).is_empty()).unwrap_or_else(|| self.clone())
    }

    /// The workspaces that `filters` select by name or folder. With no filter, all of them.
    pub fn members(&self, run: &mut Run<'_>, state: &State, filters: &[&str]) -> Vec<Self> {
        let patterns = self.member_patterns(state);
        let mut members: Vec<Self> = Vec::new();
        for folders in patterns.iter().filter(|folders| !folders.starts_with('!')) {
            // A walk of every level would go through each node_modules.
            for levels in ["*", "*/*", "*/*/*"].iter().take(if folders.contains("**") { 3 } else { 1 }) {
                let folders = folders.replace("**", levels);
                let found = state.disk.glob(&self.folder, &folders, GlobOptions::default(), &mut run.visited);
                let found = found.unwrap_or_default().into_iter().filter(|name| !name.contains("node_modules"));
                let folders = found.filter_map(|name| state.disk.resolve(&self.folder, &name, true));
                members.extend(folders.filter_map(|folder| Self::at(state, &folder)));
            }
        }
        members.retain(|member| {
            let is_chosen = |filter: &&str| member.is_chosen(&self.folder, filter);
            let mut wanted = filters.iter().copied().filter(|filter| !filter.starts_with('!')).peekable();
            let all = patterns.iter().map(String::as_str).chain(filters.iter().copied());
            (wanted.peek().is_none() || wanted.any(|filter| is_chosen(&filter)))
                && !all.filter_map(|filter| filter.strip_prefix('!')).any(|filter| is_chosen(&filter))
        });
        members
    }

    fn is_chosen(&self, root: &Path, filter: &str) -> bool {
        // Which packages depend on one, or have changed, is not worked out: any may.
        if filter.contains("...") || filter.contains('[') || !text::is_known(filter) {
            return true;
        }
        let filter = filter.trim_matches(['{', '}']).trim_start_matches("./").trim_end_matches('/');
        let name = self.field("name").unwrap_or_default();
        let folder = self.folder.strip_prefix(root).unwrap_or(&self.folder);
        [name, name.rsplit('/').next().unwrap_or(name), &folder.to_string_lossy()]
            .iter()
            .any(|known| pattern::matches(filter, known))
            || folder.starts_with(filter)
    }

    /// Does `work` in a process that starts in the package's folder.
    pub fn inside(
        &self,
        run: &mut Run<'_>,
        state: &mut State,
        mut work: impl FnMut(&mut Run<'_>, &mut State) -> Status,
    ) -> Status {
        run.child(state, |run, mut state| {
            let started_in = run.cwd(&mut state);
            state.variables.export("INIT_CWD", &started_in);
            let entered = run.enter(state, &self.folder.to_string_lossy(), true).split().0;
            entered.map_or_else(Flow::default, |state| {
                run.each_choice(state, |run, mut state| {
                    self.set_environment(run, &mut state);
                    let status = work(run, &mut state);
                    Flow::next(state, status)
                })
            })
        })
    }

    fn set_environment(&self, run: &mut Run<'_>, state: &mut State) {
        let folder = self.folder.to_string_lossy();
        let path = run.exported(state, "PATH").unwrap_or_default();
        state.variables.export("PATH", &format!("{folder}/node_modules/.bin:{path}"));
        state.variables.export("npm_package_json", &format!("{folder}/package.json"));
        state.variables.export("npm_config_local_prefix", &folder);
        state.variables.export("npm_execpath", "npm");
        state.variables.export("npm_node_execpath", "node");
        for name in ["name", "version"] {
            self.field(name).inspect(|value| state.variables.export(&format!("npm_package_{name}"), value));
        }
        for (name, value) in self.manifest.get("config").and_then(Json::as_object).into_iter().flatten() {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            state.variables.export(&format!("npm_package_config_{name}"), &value);
        }
    }

    /// Runs the script `name` with `args`, and with `hooks` its pre and post scripts too.
    pub fn run_script(
        &self,
        run: &mut Run<'_>,
        state: &mut State,
        (name, args): (&str, &[Arg]),
        hooks: bool,
        caller: &Spelling,
    ) -> Status {
        let (pre, post) = (format!("pre{name}"), format!("post{name}"));
        let steps = [(pre.as_str(), &[][..]), (name, args), (post.as_str(), &[][..])];
        self.run_scripts(run, state, if hooks { &steps } else { &steps[1..2] }, caller)
    }

    /// Runs those of `steps` that the package has, each with its arguments.
    pub fn run_scripts(
        &self,
        run: &mut Run<'_>,
        state: &mut State,
        steps: &[(&str, &[Arg])],
        caller: &Spelling,
    ) -> Status {
        let steps: Vec<_> = steps.iter().filter_map(|&(name, args)| Some((name, self.script(name)?, args))).collect();
        if steps.is_empty() {
            return Status::Success;
        }
        let manifest = self.folder.join("package.json");
        let file = manifest.strip_prefix(run.context.cwd).unwrap_or(&manifest).to_string_lossy();
        self.inside(run, state, |run, state| {
            in_turn(run, state, &steps, |run, state, &(name, script, args)| {
                let words: String = args.iter().map(|arg| format!(" {}", shell_words::quote(&arg.text))).collect();
                let source = source_at(caller, &file, self.line_of(name), &format!("{script}{words}"));
                state.variables.export("npm_lifecycle_event", name);
                let found = args.iter().filter(|arg| arg.scope > Scope::Named).map(|arg| arg.text.clone());
                let outer = std::mem::replace(&mut run.found_words, found.collect());
                let status = run.run_task(state, &plain_shell(Dialect::Sh), &format!("{file} {name}"), &source);
                run.found_words = outer;
                status
            })
        })
    }

    fn line_of(&self, script: &str) -> usize {
        let scripts = self.text.find("\"scripts\"").unwrap_or(0);
        let at = scripts + self.text[scripts..].find(&format!("\"{script}\"")).unwrap_or(0);
        self.text[..at].matches('\n').count() + 1
    }
}

fn read(state: &State, folder: &Path, name: &str) -> Option<Rc<str>> {
    state.disk.read(&state.disk.resolve(folder, name, true)?)
}
