//! A rule has matched. Its placeholders say which arguments to look into before finding fault.

use groundstop_policies::Rule;

use super::stores::{manifest_loss, mongo_loss, redis_loss};
use super::{Capture, http, http_loss, listed, ssh};
use crate::arg::{Arg, Spelling};
use crate::disk::Kind;
use crate::effect::{Effect, Scope};
use crate::eval::{Run, State, Write};
use crate::file_name;
use crate::judge::Elsewhere;
use crate::text;

/// How much of a file of statements is read.
const MAX_FILE_BYTES: usize = 8 << 20;

/// What a plan to destroy everything is taken to hold, once the command has saved one.
const DESTROY_PLAN: &str = "destroy\u{fdd0}";

pub struct Matched<'m, 'a> {
    pub run: &'m mut Run<'a>,
    pub state: &'m mut State,
    pub rule: &'m Rule,
    pub name: &'m str,
    pub args: &'m [Arg],
    pub captures: Vec<Capture<'m>>,
    pub spelling: &'m Spelling,
}

impl Matched<'_, '_> {
    pub fn judge(mut self) {
        // Options as they were written, then operands, then standard input.
        self.captures
            .sort_by_key(|it| (it.arg.is_none(), it.position, it.arg.as_ref().map(|it| it.spelling.span.start)));
        let losses =
            [self.sql(), self.redis(), self.mongo(), self.manifests(), self.requests(), self.cleared(), self.plans()];
        if let Some(detail) = listed(losses.into_iter().flatten()) {
            self.run.emit(&self.state.disk, Effect::Ruled { rule: self.rule, detail: &detail }, self.spelling);
        }
        self.shell();
        for language in ["python", "ruby"] {
            for code in self.texts(language).iter().filter(|code| !code.is_empty()) {
                let code = Arg::new(code, self.spelling);
                crate::languages::follow_code(self.run, self.state, language == "ruby", &code, self.args);
            }
        }
        self.args_of("deleted").iter().for_each(|path| _ = self.run.delete(self.state, path, true));
        for (kind, content) in [("replaced", text::unknown()), ("destroy-plan", DESTROY_PLAN.to_owned())] {
            if let Some(file) = self.args_of(kind).first() {
                self.run.write(self.state, file, Write::Overwrite, &content);
            }
        }
        if self.captures.iter().any(|capture| capture.kind == "dump") {
            self.print_drops();
        }
        if self.captures.iter().any(|capture| capture.kind == "secret") {
            self.run.print_stored_secret(self.state, self.spelling);
        }
    }

    pub(super) fn args_of(&self, kind: &str) -> Vec<Arg> {
        self.captures.iter().filter(|it| it.kind == kind).filter_map(|it| it.arg.clone()).collect()
    }

    /// The text of each `{kind}` and `{kind-file}`, in order.
    pub(super) fn texts(&mut self, kind: &str) -> Vec<String> {
        let is_wanted = |capture: &&Capture<'_>| capture.kind.trim_end_matches("-file") == kind;
        let wanted: Vec<_> =
            self.captures.iter().filter(is_wanted).map(|it| (it.kind != kind, it.arg.clone())).collect();
        let texts = wanted.into_iter().map(|(is_file, arg)| match arg {
            Some(file) if is_file => self.file(&file.text),
            Some(arg) => arg.text,
            None => self.input(),
        });
        let texts: Vec<_> = texts.collect();
        if texts.iter().any(|text| text.contains(text::ANY)) {
            self.run.need_detail();
        }
        texts
    }

    fn input(&mut self) -> String {
        let Some((input, at)) = self.run.peek_input(self.state) else { return String::new() };
        // The shell model leaves a large file unread.
        let file = self.run.only_file_read().filter(|_| input[at..] == text::unknown());
        let content = file.and_then(|file| self.state.disk.read_start(&file, MAX_FILE_BYTES));
        let is_unread = |content: &&str| content.len() > crate::MAX_COMMAND_BYTES || content.contains(text::INVALID);
        content.as_deref().filter(is_unread).unwrap_or(&input[at..]).to_owned()
    }

    pub(super) fn file(&mut self, name: &str) -> String {
        if matches!(name, "-" | "/dev/stdin") {
            return self.input();
        }
        let path = self.run.locate(self.state, name, true);
        let content = path.and_then(|path| self.state.disk.read_start(&path, MAX_FILE_BYTES));
        self.run.spend(content.as_ref().map_or(0, |content| content.len() / 256));
        content.map_or_else(text::unknown, |content| content.trim_start_matches('\u{feff}').to_owned())
    }

    fn redis(&mut self) -> Option<String> {
        let operands = self.args_of("redis");
        if !operands.is_empty() {
            let words: Vec<_> = operands.iter().map(|arg| arg.text.as_str()).collect();
            return redis_loss(&words).or_else(|| redis_loss(&words.first()?.split(' ').collect::<Vec<_>>()));
        }
        let input = self.texts("redis").concat();
        listed(input.lines().filter_map(|line| redis_loss(&line.split_whitespace().collect::<Vec<_>>())))
    }

    fn mongo(&mut self) -> Option<String> {
        listed(self.texts("mongo").iter().filter_map(|script| mongo_loss(script)))
    }

    fn manifests(&mut self) -> Option<String> {
        // A folder stands for the files in it.
        for folder in self.args_of("manifest-file") {
            let path = self.run.locate(self.state, &folder.text, true);
            let names = path.map(|path| self.state.disk.list(&path)).unwrap_or_default();
            let is_manifest = |name: &str| [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
            if !names.is_empty() {
                self.captures.retain(|it| it.arg.as_ref().is_none_or(|arg| arg.text != folder.text));
            }
            for (name, _) in names.iter().filter(|(name, kind)| is_manifest(name) || *kind == Kind::Dir) {
                let arg = Some(folder.with(format!("{}/{name}", folder.text)));
                self.captures.push(Capture { kind: "manifest-file", arg, position: None });
            }
        }
        listed(self.texts("manifest").iter().filter_map(|manifest| manifest_loss(manifest)))
    }

    fn plans(&mut self) -> Option<String> {
        let plan = self.args_of("plan").into_iter().next()?;
        (self.file(&plan.text) == DESTROY_PLAN).then(|| format!("all that {} plans to destroy", plan.text))
    }

    fn requests(&mut self) -> Option<String> {
        let (mut urls, mut method, mut bodies) =
            (self.args_of("url"), self.args_of("method").pop(), self.texts("body"));
        // HTTPie's operands: a method or none, the URL, and the body's fields.
        let mut request = self.args_of("request").into_iter().peekable();
        let is_method =
            |arg: &Arg| ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].contains(&&*arg.text.to_uppercase());
        method = request.next_if(is_method).or(method);
        urls.extend(request.next());
        bodies.extend(request.map(|field| field.text).filter(|field| field.contains('=') && !field.contains("==")));
        bodies.retain(|body| !body.is_empty());
        for body in &mut bodies {
            let file = body.strip_prefix('@').or_else(|| body.strip_prefix("query=@"));
            *body = file.map(|file| self.file(file)).unwrap_or_else(|| std::mem::take(body));
        }
        // Beside a plain URL, other operands are the values of options that policy does not list.
        let is_plain = |url: &Arg| url.text.contains("://") || http::is_loopback(&url.text);
        if urls.iter().any(is_plain) {
            urls.retain(is_plain);
        }
        let method = method.as_ref().map_or(if bodies.is_empty() { "GET" } else { "POST" }, |method| &method.text);
        let loss = |url: &Arg| {
            bodies.iter().map(String::as_str).chain([""]).find_map(|body| http_loss(method, &url.text, body))
        };
        listed(urls.iter().filter_map(loss))
    }

    /// Folders that are emptied. The judge weighs one on this disk; one elsewhere is lost.
    fn cleared(&mut self) -> Option<String> {
        let folder = self.args_of("cleared").into_iter().next()?;
        if crate::programs::rsync::is_remote(&folder) {
            return Some(format!("what is in {}", folder.text));
        }
        let Some(path) = self.run.locate(self.state, &folder.text, true).filter(|path| self.state.disk.is_dir(path))
        else {
            self.run.delete(self.state, &folder, true);
            return None;
        };
        let names = self.state.disk.list(&path);
        // Scaffolders spare the repository.
        for (name, _) in names.iter().filter(|(name, _)| name != ".git" || !self.name.contains("create")) {
            let effect = Effect::Delete { path: &path.join(file_name::as_path(name)), scope: Scope::WholeFolder };
            self.run.emit(&self.state.disk, effect, &folder.spelling);
        }
        None
    }

    /// Shell text that another machine runs. As an operand, it is all the arguments from there on.
    fn shell(&mut self) {
        let Some(Capture { arg: Some(first), position, .. }) = self.captures.iter().find(|it| it.kind == "shell")
        else {
            return;
        };
        let words = position.map_or(std::slice::from_ref(first), |at| &self.args[at..]);
        let code = match words {
            [only] => only.clone(),
            _ => first.with(shell_words::join(words.iter().filter(|word| word.text != "--"))),
        };
        ssh::run_text(self.run, self.state, Elsewhere::machine(self.name), &code);
    }
}
