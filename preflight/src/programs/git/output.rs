//! What reads print, where another command may use it. Until that matters, it is a hole of the right shape.

use std::path::{Path, PathBuf};

use super::files::Ignoring;
use super::{Args, Git, Subcommand};
use crate::arg::Arg;
use crate::eval::{Status, Write};
use crate::programs::patches::UNCOMMITTED;
use crate::repo::{Head, Tip};
use crate::{pattern, text};

/// An id, a count or a description: one word.
pub const NAME: Subcommand = (&[], |git, args| {
    (args.name != "rev-list" || args.has_any(&["--count", "-1", "-n", "--max-count"]))
        .then(|| git.print_hole(text::NAME))?
});

pub const ARCHIVE: Subcommand = (&["-o --output=", "--format=", "--prefix="], |git, args| {
    git.may_add_files();
    let is_used = args.name == "archive" && (args.has("--output") || git.process.state.output.is_captured());
    let is_open = is_used && !args.has("--remote") && git.process.run.wants_detail() && git.open_if_known().is_some();
    let listing = if is_open {
        let spec = git.pathspec_or_here(args.operands.get(1..).unwrap_or_default());
        let (paths, prefix) = (git.tracked(&spec), args.text("--prefix").unwrap_or_default());
        let names = paths.iter().filter_map(|path| Some(git.root.join(path).strip_prefix(&git.cwd).ok()?.to_owned()));
        crate::programs::archives::listing(names.map(|name| format!("{prefix}{}", name.display())))
    } else {
        text::unknown()
    };
    match args.value("--output").map(|file| git.path_arg(file)) {
        Some(file) => drop(git.process.run.write(git.process.state, &file, Write::Overwrite, &listing)),
        None => drop(git.process.print(&listing)),
    }
    Some(Status::Either)
});

pub const LOG: Subcommand = (&["--output=", "--pretty --format=?"], |git, args| {
    git.write_output(args);
    let is_word = matches!(
        args.text("--format")?.trim_start_matches("format:"),
        "%h" | "%H" | "%ct" | "%at" | "%cs" | "%as" | "%f"
    );
    is_word.then(|| git.print_hole(text::NAME))?
});

pub const REV_PARSE: Subcommand = (&["--short=?", "--abbrev-ref=?", "--git-path="], |git, args| {
    git.process.state.output.is_captured().then_some(())?;
    if args.has("--abbrev-ref") {
        return if args.word(0)? == "HEAD" { git.print_branch("HEAD") } else { git.print_hole(text::BELOW) };
    }
    if let Some(revision) = args.word(0) {
        let id = git.open_for_output().and_then(|()| git.revision(revision)?.id());
        let Some(id) = id.filter(|_| !git.disk().may_have_more) else { return git.print_hole(text::NAME) };
        let short = format!("{}{}", id.to_hex_with_len(4), text::NAME);
        return Some(git.process.print_line(&if args.has("--short") { short } else { id.to_string() }));
    }
    let git_dir = match git.discover() {
        Ok(git_dir) => git_dir,
        Err(super::place::Missing::Nothing) if !git.disk().may_have_more => return Some(Status::Failure),
        Err(_) => return None,
    };
    let inside = git.cwd.strip_prefix(&git.root).ok()?.to_owned();
    for (option, value) in args.in_order() {
        let is_plain = git.disk().is_dir(&git_dir);
        let line = match option.as_str() {
            "--show-toplevel" => git.root.to_string_lossy().into_owned(),
            "--show-cdup" => "../".repeat(inside.iter().count()),
            "--show-prefix" => inside.iter().map(|name| format!("{}/", name.display())).collect(),
            "--is-inside-work-tree" => (!git.cwd.starts_with(&git_dir)).to_string(),
            "--git-dir" | "--absolute-git-dir" | "--git-common-dir" if is_plain => {
                git_dir.to_string_lossy().into_owned()
            }
            "--git-path" if is_plain => git_dir.join(&value.as_ref()?.text).to_string_lossy().into_owned(),
            "--git-dir" | "--absolute-git-dir" | "--git-common-dir" | "--git-path" => {
                git.open_for_output()?;
                let own = git.index.as_ref()?.git_dir().canonicalize().ok()?;
                let folder = if option == "--git-common-dir" { git.common_dir.clone() } else { own };
                value.as_ref().map_or(folder.clone(), |name| folder.join(&name.text)).to_string_lossy().into_owned()
            }
            "--path-format" | "-q" | "--quiet" => continue,
            _ => return None,
        };
        git.process.print_line(&line);
    }
    Some(Status::Success)
});

pub const SYMBOLIC_REF: Subcommand = (&[], |git, args| {
    if args.has("--short") && args.word(0) == Some("HEAD") { git.print_branch("") } else { git.print_hole(text::BELOW) }
});

pub const LS_FILES: Subcommand = (
    &[
        "-c --cached",
        "-o --others",
        "-m --modified",
        "-d --deleted",
        "-i --ignored",
        "--exclude-standard",
        "--directory",
    ],
    |git, args| {
        let known = ["-c", "-o", "-m", "-d", "-i", "-z", "--exclude-standard", "--directory", "--full-name"];
        args.has_only(&known).then(|| git.open_for_output())??;
        let spec = git.pathspec_or_here(&args.operands);
        let ignoring =
            Ignoring { standard: args.has("--exclude-standard"), listed: args.has("-i"), ..Ignoring::default() };
        let mut paths = Vec::new();
        if args.has("--cached") || !args.has_any(&["-o", "-m", "-d"]) {
            paths.extend(
                git.tracked(&spec).into_iter().filter(|path| !args.has("-i") || git.is_ignored(path, false, &ignoring)),
            );
        }
        if args.has_any(&["-m", "-d"]) {
            let edited = git.changes(&spec)?.into_iter().filter(|it| it.edited).map(|it| it.path);
            paths.extend(edited.filter(|path| args.has("-m") || git.disk().kind(&git.root.join(path)).is_none()));
        }
        if args.has("--others") {
            let found =
                git.untracked(&spec, &ignoring, |_, _, ignored| args.has("--directory") && ignored == args.has("-i"))?;
            paths.extend(found.into_iter().filter(|it| it.ignored == args.has("-i")).map(|it| it.path));
        }
        git.print_paths(args, &paths, !args.has("--full-name"))
    },
);

/// Every file that may match: a pattern with special characters is taken to match anywhere.
pub const GREP: Subcommand = (&["-l --name-only --files-with-matches", "-e=", "-z --null"], |git, args| {
    (args.has("-l") && !args.has_any(&["--untracked", "--no-index"])).then(|| git.open_for_output())??;
    let spec = git.pathspec_or_here(args.operands.get(usize::from(!args.has("-e"))..)?);
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    let word = args.word(0).filter(is_plain).filter(|_| args.has_only(&["-l", "-z", "-w", "-F", "-E", "-I"]));
    let may_match = |path: &PathBuf| {
        let content =
            word.and_then(|_| git.disk().read(&git.root.join(path))).filter(|content| text::is_known(content));
        word.zip(content).is_none_or(|(word, content)| content.contains(word))
    };
    let paths: Vec<_> = git.tracked(&spec).into_iter().filter(may_match).collect();
    git.print_paths(args, &paths, true).and(Some(Status::Either))
});

pub const DIFF: Subcommand = (&["--output=", "--staged --cached", "--diff-filter=", "--exit-code"], |git, args| {
    git.write_output(args);
    if args.has("--no-index") && !args.has_any(&["--quiet", "--stat", "--name-only"]) {
        let files: Vec<_> = args.operands.iter().map(|file| git.path_arg(file)).collect();
        let content = git.process.read_all(&files);
        return Some(git.process.print(&text::derived_from(&content)).join(Status::Failure));
    }
    let tests = args.has_any(&["--quiet", "--exit-code"]);
    let is_patch = args.has_only(&["--cached", "--binary", "-R", "--no-color", "--no-ext-diff", "-p"]);
    if tests && git.process.run.wants_detail() {
        git.open_if_known()?;
    } else {
        (is_patch || args.has("--name-only")).then(|| git.open_for_output())??;
    }
    let is_revision =
        |arg: &&Arg| arg.text.contains("..") && !arg.text.starts_with("../") || git.revision(&arg.text).is_some();
    let count = args.dashes.unwrap_or_else(|| args.operands.iter().take_while(is_revision).count());
    let revisions: Vec<_> = args.operands[..count].iter().flat_map(|arg| arg.text.split("..")).collect();
    let spec = git.pathspec(&args.operands[count..]);
    let mut paths = Vec::new();
    if revisions.len() < 2 {
        let is_listed =
            |it: &super::files::Changed| if args.has("--cached") { it.slot.staged } else { it.edited || count > 0 };
        paths.extend(git.changes(&spec)?.into_iter().filter(is_listed).map(|it| it.path));
    }
    if !revisions.is_empty() && revisions != ["HEAD"] {
        let id = |name: Option<&&str>| {
            git.revision(name.map(|it| it.trim_start_matches('.')).filter(|it| !it.is_empty()).unwrap_or("HEAD"))?
                .commits
                .first()
                .copied()
        };
        paths.extend(
            git.history
                .as_ref()?
                .between(Some(id(revisions.first())?), id(revisions.get(1))?)?
                .into_keys()
                .filter(|path| spec.matches(path)),
        );
    }
    if args.text("--diff-filter") == Some("U") {
        paths.retain(|path| git.index.as_ref().and_then(|repo| repo.indexed(path)).is_some_and(|it| it.conflicted));
    }
    if is_patch {
        let part = |path: &PathBuf| format!("diff --git {}\n+++ b/{}\n{0}\n", text::ANY, path.display());
        if revisions.len() < 2 {
            git.process.print(UNCOMMITTED[usize::from(args.has("-R"))]);
        }
        git.process.print(&paths.iter().map(part).collect::<String>());
        return None;
    }
    if !tests {
        return git.print_paths(args, &paths, args.has("--relative"));
    }
    let is_sure =
        !paths.is_empty() && args.has_only(&["--quiet", "--exit-code", "--cached"]) && !git.may_have_changed();
    is_sure.then_some(Status::Failure)
});

pub const STATUS: Subcommand =
    (&["-s --short", "--porcelain=?"], |git, args| {
        (args.has_any(&["--short", "--porcelain"])
            && args.has_only(&["--short", "--porcelain"])
            && args.text("--porcelain").is_none_or(|it| it == "v1"))
        .then(|| git.open_for_output())??;
        let spec = git.pathspec(&args.operands);
        let letter = |is: bool| if is { 'M' } else { ' ' };
        let mut lines: Vec<_> = git
            .changes(&spec)?
            .iter()
            .map(|it| format!("{}{} {}\n", letter(it.slot.staged), letter(it.edited), it.path.display()))
            .collect();
        let found = git.untracked(&spec, &Ignoring::standard(false), |_, _, _| false)?;
        lines.extend(found.iter().map(|it| {
            format!("?? {}\n", it.within.as_ref().map_or(it.path.clone(), |folder| folder.join("")).display())
        }));
        lines.dedup();
        (!git.may_have_changed()).then(|| git.process.print(&lines.concat()))
    });

pub const FOR_EACH_REF: Subcommand = (&["--format=", "--sort=", "--merged=?", "--no-merged=?"], |git, args| {
    let is_listed = |name: &str| {
        args.operands.is_empty()
            || args.operands.iter().any(|it| name.starts_with(&it.text) || pattern::matches(&it.text, name))
    };
    git.print_refs(args, args.text("--format")?, None, is_listed)
});

pub fn branches(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    if args.has("--show-current") {
        return git.print_branch("");
    }
    let base = args.word(0).filter(|_| args.has_any(&["--merged", "--no-merged"]));
    let patterns = &args.operands[usize::from(base.is_some())..];
    let is_listed = |name: &str| {
        let kind = if name.starts_with("refs/remotes/") {
            args.has_any(&["-r", "-a"])
        } else {
            name.starts_with("refs/heads/") && !args.has("-r")
        };
        kind && is_among(patterns, short(name))
    };
    git.print_refs(args, args.text("--format").unwrap_or("%(HEAD) %(refname:short)"), base, is_listed)
}

pub fn tags(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let is_listed = |name: &str| name.starts_with("refs/tags/") && is_among(&args.operands, short(name));
    git.print_refs(args, args.text("--format").unwrap_or("%(refname:short)"), None, is_listed)
}

fn is_among(patterns: &[Arg], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|it| pattern::matches(&it.text, name))
}

fn short(name: &str) -> &str {
    name.splitn(3, '/').last().unwrap_or(name)
}

impl Git<'_, '_> {
    fn may_have_changed(&self) -> bool {
        self.disk().may_have_more
            || self.disk().git.stories.iter().any(|story| story.lost_track)
            || self.disk().changes_below(&self.root).next().is_some()
    }

    fn print_hole(&mut self, hole: char) -> Option<Status> {
        self.process.print_line(&hole.to_string());
        Some(Status::Either)
    }

    fn print_branch(&mut self, detached: &str) -> Option<Status> {
        match self.open_for_output().map(|()| self.head()) {
            Some(Head::Branch(name)) => Some(self.process.print_line(short(&name))),
            Some(Head::Detached) => Some(self.process.print_line(detached).join(Status::Failure)),
            _ => self.print_hole(text::BELOW),
        }
    }

    fn write_output(&mut self, args: &Args<'_>) -> Option<PathBuf> {
        let file = self.path_arg(args.value("--output")?);
        self.process.run.write(self.process.state, &file, Write::Overwrite, &text::unknown())
    }

    fn print_paths(&mut self, args: &Args<'_>, paths: &[PathBuf], from_here: bool) -> Option<Status> {
        let here = self.cwd.strip_prefix(&self.root).ok().filter(|_| from_here).unwrap_or(Path::new("")).to_owned();
        let spelt = |path: &PathBuf| {
            let (ups, rest) =
                here.ancestors().enumerate().find_map(|(ups, at)| Some((ups, path.strip_prefix(at).ok()?)))?;
            Some(format!("{}{}", "../".repeat(ups), rest.display()))
        };
        let mut names: Vec<_> = paths.iter().filter_map(spelt).collect();
        // What an unseen program made is new, and so no loss. But the list may not be empty.
        names.extend((names.is_empty() && self.disk().may_have_more).then(|| self.process.run.fresh_name()));
        let end = if args.has("-z") { '\0' } else { '\n' };
        Some(self.process.print(&names.iter().map(|name| format!("{name}{end}")).collect::<String>()))
    }

    fn print_refs(
        &mut self,
        args: &Args<'_>,
        format: &str,
        base: Option<&str>,
        is_listed: impl Fn(&str) -> bool,
    ) -> Option<Status> {
        let known = ["--format", "--list", "--merged", "--no-merged", "--remotes", "--all", "--no-color"];
        args.has_only(&known).then(|| self.open_for_output())??;
        let filter = args.last_of(&["--merged", "--no-merged"]);
        let base = filter.map(|option| self.revision(args.text(option).or(base).unwrap_or("HEAD")));
        let is_kept = |tip: &Tip| match (&base, &self.history) {
            (Some(Some(base)), Some(repo)) => repo
                .only_in(&tip.commits, &base.commits)
                .is_none_or(|only| only.is_empty() == (filter == Some("--merged"))),
            _ => true,
        };
        let head = self.head();
        let line = |name: String| {
            let mark = if head == Head::Branch(name.clone()) { "*" } else { " " };
            format.replace("%(HEAD)", mark).replace("%(refname:short)", short(&name)).replace("%(refname)", &name)
                + "\n"
        };
        let lines: String = self
            .all_refs()
            .into_iter()
            .filter(|(name, tip)| is_listed(name) && is_kept(tip))
            .map(|(name, _)| line(name))
            .collect();
        (!lines.contains("%(")).then(|| self.process.print(&lines))
    }
}
