//! Making and removing working trees, and running commands in them.

use std::path::{Path, PathBuf};

use super::files::Ignoring;
use super::pathspec::Pathspec;
use super::{Args, Git, Subcommand};
use crate::arg::Arg;
use crate::disk::{Entry, Kind};
use crate::effect::Scope;
use crate::eval::Status;
use crate::file_name;
use crate::programs::Parsed;
use crate::repo::Head;
use crate::text;

/// Starts the `.git` file of a working tree that the command adds. The root of the main one follows.
pub const LINK: &str = "linked to ";

pub const INIT: Subcommand =
    (&["-b --initial-branch=", "--template=", "--separate-git-dir=", "--object-format="], |git, args| {
        let folder = git.locate(args.word(0).unwrap_or("."))?;
        if !git.has_repository(&folder) {
            git.make_tree(&folder, Entry::new(Kind::Dir, None))?;
        }
        git.done()
    });

pub const CLONE: Subcommand = (
    &[
        "-b --branch=",
        "-o --origin=",
        "-c --config=",
        "-j --jobs=",
        "-u --upload-pack=",
        "--depth=",
        "--filter=",
        "--reference=",
        "--template=",
        "--separate-git-dir=",
        "--shallow-since=",
        "--revision=",
    ],
    |git, args| {
        git.may_add_files();
        let url = args.word(0)?;
        let name =
            url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next()?;
        let name = if args.has_any(&["--bare", "--mirror"]) { format!("{name}.git") } else { name.to_owned() };
        let folder = git.locate(args.word(1).unwrap_or(&name))?;
        let url = if url.starts_with('.') { git.locate(url)?.to_string_lossy().into_owned() } else { url.to_owned() };
        git.disk().list(&folder).is_empty().then_some(())?;
        let before = git.disk().clone();
        git.make_tree(&folder, Entry::new(Kind::Dir, None))?;
        let key = format!("remote.{}.url", args.text("--origin").unwrap_or("origin"));
        git.process.state.disk.git.settings.insert((folder, key), url);
        git.process.state.disk.if_failed = Some(before.into());
        None
    },
);

pub const WORKTREE: Subcommand = (&["-b=", "-B=", "-f --force", "-d --detach", "--reason=", "--expire="], worktree);

fn worktree(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let (action, name) = args.word(0).zip(args.operands.get(1))?;
    if action == "add" {
        git.may_add_files();
        if args.has("-B") { git.open() } else { git.open_if_known() }?;
        let folder = git.locate(&name.text).filter(|folder| git.disk().list(folder).is_empty())?;
        let start = git.revision(args.word(2).unwrap_or("HEAD"));
        let branch =
            format!("refs/heads/{}", args.text("-B").or(args.text("-b")).or(args.word(2)).unwrap_or(name.file_name()));
        if args.has("-B") || git.tip(&branch).is_none() && (args.has("-b") || args.word(2).is_none()) {
            git.update_ref(&branch, Some(start.clone().unwrap_or_default()));
        }
        let head =
            if git.tip(&branch).is_some() && !args.has("--detach") { Head::Branch(branch) } else { Head::Detached };
        git.story.heads.insert(folder.clone(), (head, start.clone()));
        let main = git.history.as_ref().filter(|_| git.is_original).map_or(Path::new(""), |repo| &repo.root);
        git.make_tree(&folder, Entry::new(Kind::File, Some(&format!("{LINK}{}", main.display()))))?;
        return if start.is_some() { git.done() } else { git.all_or_nothing() };
    }
    (action == "remove").then_some(())?;
    if args.has("--force") { git.open() } else { git.open_if_known() }?;
    let is_vague = !text::is_definite(&name.text);
    if is_vague && git.process.run.need_detail() {
        return None;
    }
    let linked = git.history.iter().flat_map(|repo| repo.linked_worktrees());
    let mut folders: Vec<_> = linked.filter(|folder| is_vague || folder.ends_with(&name.text)).collect();
    folders.extend(git.locate(&name.text).filter(|folder| git.disk().kind(&folder.join(".git")) == Some(Kind::File)));
    for folder in folders {
        // Without force git keeps a tree with edits or untracked files, but not one with ignored files.
        if args.has("--force") || !git.has_work(&folder) {
            git.delete(&folder, Scope::Swept);
        }
    }
    None
}

pub const SUBMODULE: Subcommand =
    (&["-f --force", "-b --branch=", "-j --jobs=", "--depth=", "--reference=", "--name="], |git, args| {
        match args.word(0)? {
            "foreach" => return foreach(git),
            "add" | "update" => git.may_add_files(),
            "deinit" => {}
            _ => return None,
        }
        (args.has("--force") && args.word(0)? != "add").then(|| git.open())??;
        let spec = git.pathspec(&args.operands[1..]);
        if args.word(0)? == "update" {
            git.reset_submodules(&spec);
        } else {
            git.submodules(&spec).iter().for_each(|folder| git.delete(folder, Scope::Swept));
        }
        None
    });

fn foreach(git: &mut Git<'_, '_>) -> Option<Status> {
    let all = &git.process.parsed.operands;
    let parsed = Parsed::new(&["--recursive"], true, &all[all.iter().position(|arg| arg.text == "foreach")? + 1..]);
    let (code, rest) = parsed.operands.split_first()?;
    git.open()?;
    let script = if rest.is_empty() { code.text.clone() } else { format!("{} \"$@\"", code.text) };
    let words: Vec<_> = ["sh", "-c", &script, "sh"].into_iter().chain(rest.iter().map(AsRef::as_ref)).collect();
    for folder in git.submodules(&Pathspec::default()) {
        let (top, path) =
            (git.root.to_string_lossy().into_owned(), folder.strip_prefix(&git.root).ok()?.to_string_lossy());
        let mut variables = ["name", "path", "sm_path", "displaypath"].map(|name| (name, &*path)).to_vec();
        variables.push(("toplevel", &top));
        git.spawn_in(&folder, &words, &variables);
        if parsed.has("--recursive") {
            git.spawn_in(&folder, &Vec::from_iter(["git"].into_iter().chain(all.iter().map(AsRef::as_ref))), &[]);
        }
    }
    None
}

pub const BISECT: Subcommand = (&[], |git, args| {
    git.may_add_files();
    let command = git.process.parsed.operands.get(2..).filter(|_| args.word(0) == Some("run"))?;
    let folder = PathBuf::from(git.folder());
    git.spawn_in(&folder, &Vec::from_iter(command.iter().map(AsRef::as_ref)), &[]);
    None
});

impl Git<'_, '_> {
    fn make_tree(&mut self, folder: &Path, dot_git: Entry) -> Option<()> {
        let arg = Arg::new(file_name::as_text(folder), self.process.spelling);
        self.process.run.make_folders(self.process.state, folder, &arg).then_some(())?;
        self.process.state.disk.set(&folder.join(".git"), Some(dot_git));
        Some(())
    }

    /// The folders of the submodules that are checked out.
    fn submodules(&self, spec: &Pathspec) -> Vec<PathBuf> {
        let paths = self.index.iter().flat_map(|repo| repo.submodules()).filter(|path| spec.matches(path));
        paths.map(|path| self.root.join(path)).filter(|folder| self.has_repository(folder)).collect()
    }

    pub(super) fn reset_submodules(&mut self, spec: &Pathspec) {
        for folder in self.submodules(spec) {
            self.spawn_in(&folder, &["git", "reset", "--hard", "--recurse-submodules"], &[]);
        }
    }

    /// Whether the working tree in `folder` has edits or untracked files.
    fn has_work(&mut self, folder: &Path) -> bool {
        let index = self.process.run.judge.repos.around(folder).filter(|repo| repo.root == folder);
        let own = (std::mem::replace(&mut self.root, folder.to_owned()), std::mem::replace(&mut self.index, index));
        let all = Pathspec::default();
        let has_work = self.changes(&all).is_some_and(|changes| !changes.is_empty())
            || self.untracked(&all, &Ignoring::standard(false), |_, _, _| false).is_some_and(|found| !found.is_empty());
        (self.root, self.index) = own;
        has_work
    }
}
