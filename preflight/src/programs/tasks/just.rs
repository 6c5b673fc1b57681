//! just: the recipes that a command line runs. An expression beyond strings, variables, `+`, `/` and a few functions
//! is a hole.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{plain_shell, read_file, source_at};
use crate::arg::Spelling;
use crate::eval::{Flow, Run, State, Status};
use crate::limits::MAX_NESTING;
use crate::programs::Process;
use crate::programs::wrappers::load_env_file;
use crate::{Dialect, Shell, text};

#[derive(Default)]
struct Recipe<'t> {
    parameters: Vec<&'t str>,
    dependencies: Vec<&'t str>,
    attributes: String,
    body: Vec<(usize, &'t str)>,
}

#[derive(Default)]
struct Justfile<'t> {
    /// The expression of each, and whether it is exported.
    variables: HashMap<&'t str, (&'t str, bool)>,
    settings: HashMap<&'t str, &'t str>,
    aliases: HashMap<&'t str, &'t str>,
    recipes: Vec<(&'t str, Recipe<'t>)>,
}

/// Splits at each `is_separator` outside quotes and brackets, leaving out empty parts.
fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut quote, mut depth) = (None, 0);
    let parts = text.split(|c| {
        match (quote, c) {
            (Some(open), _) => quote = (open != c).then_some(open),
            (None, '"' | '\'' | '`') => quote = Some(c),
            (None, '(' | '{') => depth += 1,
            (None, ')' | '}') => depth -= 1,
            _ => return depth == 0 && is_separator(c),
        }
        false
    });
    parts.filter(|part| !part.is_empty()).map(str::trim).collect()
}

impl<'t> Justfile<'t> {
    fn parse(content: &'t str) -> Self {
        let (mut file, mut attributes, mut in_recipe) = (Self::default(), String::new(), false);
        for (index, line) in content.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            if line.starts_with([' ', '\t']) {
                file.recipes
                    .last_mut()
                    .filter(|_| in_recipe)
                    .into_iter()
                    .for_each(|it| it.1.body.push((index + 1, line)));
                continue;
            }
            in_recipe = false;
            let Some(line) = split(line, |c| c == '#').first().copied().filter(|_| !line.starts_with('#')) else {
                continue;
            };
            let (head, value) = line.split_once(":=").map_or((line, None), |(head, it)| (head, Some(it.trim())));
            match (head.split_whitespace().collect::<Vec<_>>().as_slice(), value) {
                _ if line.starts_with('[') => attributes.push_str(line),
                (["set", name], _) if !name.ends_with(':') => _ = file.settings.insert(name, value.unwrap_or("true")),
                (["alias", name], Some(value)) => _ = file.aliases.insert(name, value),
                ([export @ .., name], Some(value)) => _ = file.variables.insert(name, (value, !export.is_empty())),
                _ if line.contains(':') => {
                    let parts = split(line, |c| c == ':');
                    let words =
                        |index: usize| split(parts.get(index).copied().unwrap_or_default(), char::is_whitespace);
                    let (mut parameters, attributes) = (words(0), std::mem::take(&mut attributes));
                    let is_elsewhere = attributes.contains("[windows") && !attributes.contains("linux");
                    in_recipe = !parameters.is_empty() && !is_elsewhere;
                    if in_recipe {
                        let name = parameters.remove(0).trim_start_matches('@');
                        file.recipes
                            .push((name, Recipe { parameters, dependencies: words(1), attributes, body: Vec::new() }));
                    }
                }
                _ => {}
            }
        }
        file
    }

    fn is_set(&self, setting: &str) -> bool {
        self.settings.get(setting) == Some(&"true")
    }

    fn recipe(&self, name: &str) -> Option<&Recipe<'t>> {
        let name = self.aliases.get(name).copied().unwrap_or(name);
        self.recipes.iter().find(|(known, _)| *known == name).map(|(_, recipe)| recipe)
    }
}

struct Just<'r, 'a> {
    run: &'r mut Run<'a>,
    state: &'r mut State,
    file: &'r Justfile<'r>,
    path: &'r Path,
    caller: &'r Spelling,
    started_in: &'r str,
    values: HashMap<String, String>,
    done: HashSet<Vec<String>>,
}

pub fn just(process: &mut Process<'_, '_>) -> Status {
    let (parsed, caller) = (process.parsed, process.spelling);
    let started_in = process.run.cwd(process.state);
    let path = match parsed.value("--justfile") {
        Some(file) => process.locate(file, true),
        None => Path::new(&started_in)
            .ancestors()
            .flat_map(|folder| ["justfile", "Justfile", ".justfile", "JUSTFILE"].map(|name| folder.join(name)))
            .find(|path| process.state.disk.kind(path).is_some()),
    };
    let Some((content, path)) = path.and_then(|path| Some((read_file(process.state, &path)?, path))) else {
        return process.opaque();
    };
    let file = Justfile::parse(&content);
    let own_folder = path.parent().unwrap_or(&path).to_string_lossy();
    let folder = parsed.text("--working-directory").unwrap_or(&own_folder);
    let enter = |run: &mut Run<'_>, state: State| run.enter(state, folder, true);
    let status = process.in_child(enter, |run, state| {
        run.child(state, |run, state| {
            run.within(state, caller.following("justfile", "".into()), |run, state| {
                run.each_choice(state, |run, mut state| {
                    let (values, done) = Default::default();
                    let (file, path, started_in) = (&file, &*path, &*started_in);
                    let mut just = Just { run, state: &mut state, file, path, caller, started_in, values, done };
                    // `--set` leaves only its value behind, so any variable may have it.
                    if parsed.has("--set") {
                        just.values.extend(file.variables.keys().map(|name| ((*name).to_owned(), text::unknown())));
                    }
                    just.carry_out(&parsed.operands.iter().map(|arg| arg.text.clone()).collect::<Vec<_>>());
                    Flow::next(state, Status::Either)
                })
            })
        })
    });
    // Imports, modules and recipes in other languages are not read.
    process.opaque().join(status)
}

impl Just<'_, '_> {
    fn carry_out(&mut self, mut words: &[String]) {
        let file = self.file;
        while let Some((name, value)) = words.first().and_then(|word| word.split_once('=')) {
            self.values.insert(name.to_owned(), value.to_owned());
            words = &words[1..];
        }
        if file.is_set("dotenv-load") {
            load_env_file(self.run, self.state, ".env");
        }
        self.state.variables.unsure |= file.settings.keys().any(|it| matches!(*it, "dotenv-path" | "dotenv-filename"));
        let mut names: Vec<_> = file.variables.iter().collect();
        names.sort();
        for (name, (_, is_exported)) in names {
            let value = self.evaluate(name, 0);
            if *is_exported || file.is_set("export") {
                self.state.variables.export(name, &value);
            }
        }
        if let Some((name, _)) = file.recipes.first().filter(|_| words.is_empty()) {
            self.run_recipe(&[(*name).to_owned()], 0);
        }
        while let Some(recipe) = words.first().and_then(|name| file.recipe(name)) {
            let takes_all = recipe.parameters.last().is_some_and(|last| last.starts_with(['*', '+']));
            let (call, rest) =
                words.split_at(if takes_all { words.len() } else { words.len().min(1 + recipe.parameters.len()) });
            words = if self.run_recipe(call, 0) { rest } else { &[] };
        }
    }

    fn evaluate(&mut self, expression: &str, depth: usize) -> String {
        if depth >= MAX_NESTING || !self.run.spend(1 + expression.len() / 64) {
            return text::unknown();
        }
        let value = self.value_of(expression, depth);
        if self.run.spend(value.len() / 64) { value } else { text::unknown() }
    }

    fn value_of(&mut self, expression: &str, depth: usize) -> String {
        for (operator, between) in [('+', ""), ('/', "/")] {
            let parts = split(expression, |c| c == operator);
            if parts.len() > 1 {
                return parts.iter().map(|part| self.evaluate(part, depth + 1)).collect::<Vec<_>>().join(between);
            }
        }
        let expression = expression.trim();
        let quoted = |quote: char| expression.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
        if let Some(literal) = quoted('\'').or(quoted('"').filter(|it| !it.contains('\\'))) {
            return literal.to_owned();
        }
        if let Some(code) = quoted('`') {
            let source = source_at(self.caller, "justfile", 1, code);
            return self.run.task_output(self.state, &plain_shell(Dialect::Bash), &source);
        }
        if let Some((name, args)) = expression.strip_suffix(')').and_then(|call| call.split_once('(')) {
            let args: Vec<_> = split(args, |c| c == ',').iter().map(|arg| self.evaluate(arg, depth + 1)).collect();
            return self.function(name, &args).unwrap_or_else(text::unknown);
        }
        if let (None, Some((definition, _))) = (self.values.get(expression), self.file.variables.get(expression)) {
            let value = self.evaluate(definition, depth + 1);
            self.values.insert(expression.to_owned(), value);
        }
        self.values.get(expression).cloned().unwrap_or_else(text::unknown)
    }

    fn function(&mut self, name: &str, args: &[String]) -> Option<String> {
        match name.replace("_directory", "_dir").as_str() {
            "" => args.first().cloned(),
            "env" | "env_var" | "env_var_or_default" => {
                self.run.exported(self.state, args.first()?).or(args.get(1).cloned())
            }
            "home_dir" => self.run.exported(self.state, "HOME"),
            "justfile_dir" | "source_dir" => Some(self.path.parent()?.to_string_lossy().into_owned()),
            "invocation_dir" => Some(self.started_in.to_owned()),
            "quote" => Some(shell_words::quote(args.first()?).into_owned()),
            _ => None,
        }
    }

    /// Runs the recipe that `call` names, with the arguments after the name. False if it is sure to fail.
    fn run_recipe(&mut self, call: &[String], depth: usize) -> bool {
        let file = self.file;
        let Some(recipe) = call.first().and_then(|name| file.recipe(name)) else { return true };
        if depth >= MAX_NESTING || !self.run.spend(1 + self.values.len() / 8) || !self.done.insert(call.to_vec()) {
            return true;
        }
        let outer = (self.values.clone(), self.state.variables.clone());
        for (index, parameter) in recipe.parameters.iter().enumerate() {
            let (name, default) = parameter.split_once('=').map_or((*parameter, None), |(name, it)| (name, Some(it)));
            let value = match (call.get(index + 1), default) {
                (Some(_), _) if name.starts_with(['*', '+']) => call[index + 1..].join(" "),
                (Some(given), _) => given.clone(),
                (None, Some(default)) => self.evaluate(default, 0),
                (None, None) if name.starts_with('*') => String::new(),
                (None, None) => return false,
            };
            let bare = name.trim_start_matches(['*', '+', '$']);
            if name.contains('$') || file.is_set("export") {
                self.state.variables.export(bare, &value);
            }
            self.values.insert(bare.to_owned(), value);
        }
        let mut groups = recipe.dependencies.splitn(2, |word| *word == "&&");
        let succeeds = self.run_dependencies(groups.next().unwrap_or_default(), depth)
            && self.run_body(recipe, call)
            && self.run_dependencies(groups.next().unwrap_or_default(), depth);
        (self.values, self.state.variables) = outer;
        succeeds
    }

    fn run_dependencies(&mut self, dependencies: &[&str], depth: usize) -> bool {
        dependencies.iter().all(|dependency| {
            let inside = dependency.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(dependency);
            let words = split(inside, char::is_whitespace).into_iter().enumerate();
            let call: Vec<_> =
                words.map(|(at, it)| if at == 0 { it.to_owned() } else { self.evaluate(it, 0) }).collect();
            self.run_recipe(&call, depth + 1)
        })
    }

    fn interpolate(&mut self, mut rest: &str) -> String {
        let mut line = String::new();
        while let Some((before, (inside, after))) =
            rest.split_once("{{").and_then(|(it, rest)| Some((it, rest.split_once("}}")?)))
        {
            line = line + before + &self.evaluate(inside, 0);
            rest = after;
        }
        line + rest
    }

    fn run_body(&mut self, recipe: &Recipe<'_>, call: &[String]) -> bool {
        let Some(&(start, first)) = recipe.body.first() else { return true };
        let indent = &first[..first.len() - first.trim_start().len()];
        let is_script = first.trim_start().starts_with("#!");
        if is_script && !first.split([' ', '/']).any(|word| matches!(word, "sh" | "bash" | "zsh")) {
            return true;
        }
        let mut commands: Vec<(usize, String)> = Vec::new();
        for &(number, line) in &recipe.body {
            let line = self.interpolate(line.strip_prefix(indent).unwrap_or(line));
            match commands.last_mut().filter(|(_, last)| is_script || last.ends_with('\\')) {
                Some((_, last)) => last.extend(["\n", &line]),
                None => commands.push((if is_script { start } else { number }, line)),
            }
        }
        // just's own shell is `sh -cu`.
        let nounset = !is_script && self.file.settings.get("shell").is_none_or(|shell| shell.contains('u'));
        let shell = Shell {
            options: vec![("nounset".to_owned(), nounset)],
            args: call[1..].to_vec(),
            ..plain_shell(Dialect::Bash)
        };
        let named = recipe.attributes.split_once("working-directory").and_then(|(_, it)| it.split(']').next());
        let folder = match named.or(self.file.settings.get("working-directory").copied()) {
            _ if recipe.attributes.contains("no-cd") => self.started_in.to_owned(),
            Some(folder) => self.evaluate(folder.trim_start_matches(':'), 0),
            None => ".".to_owned(),
        };
        commands.iter().all(|(number, command)| {
            let code = command.trim_start_matches(['@', '-']);
            let source = source_at(self.caller, "justfile", *number, code);
            let status = self.run.child(self.state, |run, state| {
                run.enter(state, &folder, true).split().0.map_or_else(Flow::default, |mut state| {
                    let status = run.run_task(&mut state, &shell, "", &source);
                    Flow::next(state, status)
                })
            });
            status != Status::Failure || command[..command.len() - code.len()].contains('-')
        })
    }
}
