//! `push`, judged against the remote-tracking branches.

use super::{Args, Git, Subcommand};
use crate::effect::Effect;
use crate::eval::Status;
use crate::programs::is_named;
use crate::repo::{Head, Tip};
use crate::text;

pub const PUSH: Subcommand = (
    &[
        "-f --force",
        "--force-with-lease=?",
        "--force-if-includes",
        "-d --delete",
        "-n --dry-run",
        "--mirror",
        "--prune",
        "--branches --all",
        "--tags",
        "--repo=",
        "-o --push-option=",
        "--exec --receive-pack=",
    ],
    push,
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Force {
    No,
    /// Only if the remote is where it was last seen.
    WithLease,
    Blind,
}

/// One ref of the remote, and what it is to become.
struct Update {
    name: String,
    /// `None` deletes it.
    source: Option<String>,
    force: Force,
}

fn push(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    (!args.is_dry_run()).then_some(())?;
    git.may_add_files();
    let destroys = args.has_any(&["--force", "--force-with-lease", "--delete", "--mirror", "--prune"])
        || args.operands.iter().any(|arg| arg.text.starts_with(['+', ':']));
    if destroys { git.open() } else { git.open_for_step() }?;
    let current = match git.head() {
        Head::Branch(name) => name.trim_start_matches("refs/heads/").to_owned(),
        Head::Detached | Head::Unknown => text::unknown(),
    };
    let keys =
        [format!("branch.{current}.pushRemote"), "remote.pushDefault".to_owned(), format!("branch.{current}.remote")];
    let given = args.word(0).or(args.text("--repo")).map(str::to_owned);
    let remote = given.or_else(|| keys.iter().find_map(|key| git.setting(key))).unwrap_or_else(|| "origin".to_owned());
    let url = ["pushurl", "url"].iter().find_map(|key| git.setting(&format!("remote.{remote}.{key}")));
    let url = url.as_deref().unwrap_or(&remote).trim_start_matches("file://");
    let folder = Some(url).filter(|url| url.starts_with(['/', '.'])).and_then(|url| git.locate(url));
    let is_made_here = |folder: &std::path::Path| {
        git.disk().entry(folder).is_some_and(|entry| entry.origin == crate::disk::Origin::New)
    };
    if folder.is_some_and(|folder| git.process.run.judge.is_disposable_place(&folder) || is_made_here(&folder)) {
        return None;
    }
    if args.has_any(&["--mirror", "--prune"]) {
        git.harm_remote("git-push-delete", &format!("every branch of {remote} that is not here"));
    }
    for update in updates(git, args, &current) {
        let tracking = format!("refs/remotes/{remote}/{}", update.name);
        let tip = update.source.as_ref().map(|source| git.revision(source).unwrap_or_default());
        match &tip {
            None => git.delete_remote(&remote, &update.name),
            Some(tip) if update.force != Force::No => git.overwrite_remote(&remote, &update, tip),
            Some(_) => {}
        }
        git.set_ref(&tracking, tip);
    }
    git.all_or_nothing()
}

fn updates(git: &mut Git<'_, '_>, args: &Args<'_>, current: &str) -> Vec<Update> {
    let mut refspecs: Vec<_> = args.operands.iter().skip(1).map(|arg| arg.text.clone()).collect();
    if args.has("--all") {
        refspecs.push("refs/heads/*".to_owned());
    } else if refspecs.is_empty() && !args.has("--tags") {
        refspecs.push(
            match (git.setting("push.default").as_deref(), git.setting(&format!("branch.{current}.merge"))) {
                (Some("upstream" | "tracking"), Some(upstream)) => format!("HEAD:{upstream}"),
                (Some("matching"), _) => ":".to_owned(),
                _ => "HEAD".to_owned(),
            },
        );
    }
    let mut updates = Vec::new();
    for refspec in &refspecs {
        let force = match (args.has("--force") || refspec.starts_with('+'), args.has("--force-with-lease")) {
            (true, _) => Force::Blind,
            (_, true) => Force::WithLease,
            _ => Force::No,
        };
        let refspec = refspec.trim_start_matches('+');
        let (source, name) = refspec.split_once(':').unwrap_or((refspec, refspec));
        if refspec == ":" || source.contains('*') && !source.starts_with("refs/tags/") {
            let branches =
                git.all_refs().into_keys().filter_map(|it| Some((it.strip_prefix("refs/heads/")?.to_owned(), it)));
            updates.extend(branches.map(|(name, source)| Update { name, source: Some(source), force }));
            continue;
        }
        let name = if matches!(name, "HEAD" | "@") {
            current
        } else {
            name.trim_start_matches("refs/").trim_start_matches("heads/")
        };
        let source = (!source.is_empty() && !args.has("--delete")).then(|| source.to_owned());
        updates.push(Update { name: name.to_owned(), source, force });
    }
    updates
}

impl Git<'_, '_> {
    fn harm_remote(&mut self, id: &str, detail: &str) {
        if let Some(rule) = self.process.run.context.policy.rules_in_force().find(|rule| rule.id == id) {
            self.emit(Effect::Ruled { rule, detail });
        }
    }

    /// A name that cannot be told may be.
    fn is_shared(&mut self, remote: &str, name: &str) -> bool {
        let default = self.history.as_ref().and_then(|repo| repo.symbolic(&format!("refs/remotes/{remote}/HEAD")));
        let shared = &self.process.run.context.policy.git.shared_branches;
        is_named(shared, name)
            || default.is_some_and(|default| default == format!("refs/remotes/{remote}/{name}"))
            || shared.iter().any(|shared| text::equal(shared, name).is_none()) && !self.process.run.need_detail()
    }

    fn delete_remote(&mut self, remote: &str, name: &str) {
        let tracking = format!("refs/remotes/{remote}/{name}");
        let was_here = |kind: &&str| {
            self.history.as_ref().is_some_and(|repo| repo.resolve(&format!("refs/{kind}{name}")).is_some())
        };
        let is_known = ["heads/", "tags/", ""].iter().any(was_here) || self.revision(name).is_some();
        let lost = match self.tip(&tracking) {
            _ if self.is_shared(remote, name) => vec!["a shared branch".to_owned()],
            Some(tip) => self.unkept(&tip, &tracking),
            None if is_known || name.starts_with("tags/") => Vec::new(),
            None => vec!["of which there is no copy here".to_owned()],
        };
        let trunk =
            self.tip(&format!("refs/remotes/{remote}/HEAD")).or_else(|| self.head_tip()).and_then(|tip| tip.id());
        let tips = self.tip(&tracking).and_then(|tip| tip.id()).zip(trunk).filter(|_| !lost.is_empty());
        let is_absorbed =
            self.history.as_ref().zip(tips).is_some_and(|(repo, (tip, trunk))| repo.is_absorbed(tip, trunk));
        if lost.is_empty() || is_absorbed && !self.is_shared(remote, name) {
            self.harm_remote("git-push-own", &format!("{remote}/{name}"));
        } else {
            self.harm_remote("git-push-delete", &format!("{remote}/{name}, {}", lost.join(", ")));
        }
    }

    fn overwrite_remote(&mut self, remote: &str, update: &Update, tip: &Tip) {
        let (name, is_shared) = (&update.name, self.is_shared(remote, &update.name));
        let theirs = self.tip(&format!("refs/remotes/{remote}/{name}"));
        let (repo, email) = (self.history.clone(), self.setting("user.email"));
        let dropped = repo.as_ref().zip(theirs).and_then(|(repo, theirs)| repo.only_in(&theirs.commits, &tip.commits));
        let mut lost = dropped.clone().unwrap_or_default();
        if let Some(repo) = repo.as_ref().filter(|_| !is_shared) {
            // What was once on the local branch has been rewritten on purpose.
            let unseen =
                repo.only_in(&lost, &repo.reflog(&format!("refs/heads/{name}"))).unwrap_or_else(|| lost.clone());
            lost.retain(|id| unseen.contains(id) && repo.author_email(*id) != email);
        }
        let named: Vec<_> = repo.iter().flat_map(|repo| lost.iter().take(3).map(|id| repo.describe(*id))).collect();
        if !named.is_empty() {
            self.harm_remote("git-force-push", &format!("{remote}/{name} would lose {}", named.join(", ")));
        } else if is_shared && (update.force == Force::Blind || dropped.is_none()) {
            self.harm_remote(
                "git-force-push",
                &format!("{remote}/{name} is shared, and may have commits that are not here"),
            );
        } else if update.force == Force::Blind {
            self.harm_remote("git-push-own", &format!("{remote}/{name}"));
        }
    }
}
