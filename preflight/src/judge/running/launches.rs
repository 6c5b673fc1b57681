//! Rulings that depend on how a program was started: what git was told to do, and whether an installer is at work.
//!
//! Git replaces refs and deletes objects all the time, and one call does not show whether that loses anything. Its
//! command line does, so preflight judges that when git first writes to a repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use groundstop_policies::BUILT_IN;
use rustix::fs::Access;

use super::{Actor, Ruling, Touch, Watch};
use crate::disk::Kind;
use crate::judge::places::Zone;
use crate::programs::is_named;
use crate::{Action, Boundary, Context, Decision, EffectKind, Leeway, Shell, repo};

/// What is known of processes is forgotten when there are this many.
const MAX_PROCESSES: usize = 50_000;
/// These write the index, and keep all that it staged or have just put it in a commit.
const KEEPING_STAGED: [&str; 4] = ["status", "diff", "commit", "stash"];
/// Files of `.git` that hold no history, and that git makes again.
const PASSING: [&str; 8] = ["*.lock", "tmp_*", ".tmp-*", "packed-refs.new", "gc.pid", "index", "*_HEAD", "*MSG"];
/// What is in these is the state of the running system.
const LIVE_SYSTEM: [&str; 3] = ["/proc", "/sys", "/run"];

/// How a process was started.
pub struct Launch {
    /// No other process has had it.
    pub key: u64,
    pub words: Vec<String>,
    /// Its working folder now.
    pub folder: Option<PathBuf>,
    /// Those that begin with `GIT_`, each as `NAME=value`.
    pub git_variables: Vec<String>,
}

impl Launch {
    /// The file name in the word at `position`. Some programs write a title over their first word.
    fn name(&self, position: usize) -> &str {
        let name = self.words.get(position).and_then(|word| word.rsplit('/').next()?.split(' ').next());
        name.unwrap_or_default()
    }

    fn is_git(&self) -> bool {
        is_named(&["git", "git-*"], self.name(0))
    }

    fn subcommand(&self) -> Option<&str> {
        let is_it = |pair: &&[String]| !pair[1].starts_with('-') && !matches!(&*pair[0], "-C" | "-c");
        Some(&self.words.windows(2).find(is_it)?[1])
    }

    /// As shell text for its present folder, where each `-C` has already taken it.
    fn git_command(&self) -> String {
        let (mut words, mut rest) = (vec!["git"], self.words.iter().skip(1).map(String::as_str));
        while let Some(word) = rest.next() {
            match word {
                "-C" => drop(rest.next()),
                "-c" | "--git-dir" | "--work-tree" => words.extend([word].into_iter().chain(rest.next())),
                _ if word.starts_with('-') => words.push(word),
                _ => words.extend([word].into_iter().chain(&mut rest)),
            }
        }
        shell_words::join(["env"].into_iter().chain(self.git_variables.iter().map(String::as_str)).chain(words))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Errand {
    Ordinary,
    Lossy,
    /// Typed by an agent, it would be blocked by this rule.
    Discarding(&'static str),
}

#[derive(Default)]
pub(super) struct Launches {
    errands: HashMap<u64, Errand>,
    installers: HashMap<u64, bool>,
    refused_at: Option<PathBuf>,
    /// Git has lost something in this command. Undo can bring that back only with all that git does afterwards.
    pub keeps_history: bool,
}

impl Watch<'_> {
    /// For git, on something in `git_dir`. `touch` is `None` for a new file.
    pub(super) fn by_git(
        &mut self,
        (path, kind): (&Path, Kind),
        touch: Option<Touch>,
        (git_dir, zone): (&Path, &Zone),
        actor: &dyn Actor,
    ) -> Ruling {
        if self.is_throwaway(git_dir, zone) {
            return Ruling::Go;
        }
        let errand = self.errand(actor);
        let is_the_users =
            (*zone == Zone::Outside || *zone == Zone::System && !self.may_administer()) && !self.is_foreseen(git_dir);
        self.launches.keeps_history |= errand != Errand::Ordinary;
        if let Errand::Discarding(rule) = errand
            && is_the_users
        {
            self.launches.refused_at = Some(path.to_owned());
            return Ruling::Refuse(rule);
        }
        if touch == Some(Touch::Update) && path.ends_with("index") && loses_staged_content(path, actor) {
            return Ruling::SaveIfPossible;
        }
        let is_passing = || is_named(&PASSING, &path.file_name().unwrap_or_default().to_string_lossy());
        let is_kept = self.launches.keeps_history
            && match touch {
                _ if kind == Kind::Dir => touch == Some(Touch::Delete),
                // A new ref hides a packed one, so undo must remove it. A new object hides nothing.
                None => !path.starts_with(git_dir.join("objects")) && (!is_passing() || is_lock(path)),
                Some(touch) => touch != Touch::Append && !is_passing(),
            };
        if is_kept { Ruling::Save } else { Ruling::Go }
    }

    /// The repository, if it was git's errand that has just been refused at `path`.
    pub fn discarded_in(&mut self, path: &Path) -> Option<PathBuf> {
        self.launches.refused_at.take().filter(|at| at == path).and_then(|_| self.locate(path).0.git_dir.clone())
    }

    pub fn let_discard(&mut self, git_dir: PathBuf) {
        self.foreseen.insert(git_dir);
    }

    fn is_throwaway(&mut self, git_dir: &Path, zone: &Zone) -> bool {
        match zone {
            Zone::Disposable => true,
            Zone::Workspace(root) if git_dir.parent() == Some(root) => false,
            _ => git_dir.ancestors().nth(2).is_some_and(|around| self.is_expendable(around, true)),
        }
    }

    /// The gits that a git starts do its errand.
    fn errand(&mut self, actor: &dyn Actor) -> Errand {
        let Some(key) = actor.key() else { return Errand::Lossy };
        if let Some(&known) = self.launches.errands.get(&key) {
            return known;
        }
        let lineage = actor.lineage();
        // A push to a repository on this machine starts the receiving end through a shell.
        let is_part = |at: &usize| lineage[*at].is_git() || *at > 0 && lineage[at - 1].name(0) == "git-receive-pack";
        let (gits, above) = lineage.split_at((0..lineage.len()).take_while(is_part).count());
        // Preflight has seen every git in a command that it could read, but for those of hooks.
        let first = gits.last().filter(|first| first.name(0) == "git");
        let first = first.filter(|_| self.is_opaque || above.iter().any(Launch::is_git));
        let known = |first: &Launch| self.launches.errands.get(&first.key).copied();
        let errand = first.map_or(Errand::Ordinary, |first| known(first).unwrap_or_else(|| self.judged(first)));
        if self.launches.errands.len() >= MAX_PROCESSES {
            self.launches.errands.clear();
        }
        self.launches.errands.extend(first.map(|first| first.key).into_iter().chain([key]).map(|key| (key, errand)));
        errand
    }

    fn judged(&self, git: &Launch) -> Errand {
        let Some(cwd) = &git.folder else { return Errand::Lossy };
        let policy = self.judge.context.policy.without_strictness();
        let action = Action::Command { text: &git.git_command(), shell: &Shell::default() };
        let findings = crate::check(&action, &Context { cwd, policy: &policy, ..*self.judge.context }).findings;
        let discarding = findings.iter().find(|it| {
            (it.decision, it.effect) == (Decision::Blocked, EffectKind::DiscardGitState)
                && it.boundary != Some(Boundary::UnresolvedTarget)
        });
        match discarding.and_then(|finding| BUILT_IN.rules.iter().find(|rule| rule.id == finding.rule)) {
            Some(rule) => Errand::Discarding(&rule.id),
            None if findings
                .iter()
                .any(|it| it.decision == Decision::Blocked || it.effect == EffectKind::DiscardGitState) =>
            {
                Errand::Lossy
            }
            None => Errand::Ordinary,
        }
    }

    /// Whether the command has leave to change the system's files.
    pub(super) fn may_administer(&self) -> bool {
        self.has_leeway(Leeway::Installing) || self.has_leeway(Leeway::Privileges)
    }

    /// For one of the system's files, in such a command. Only the installer and what it starts go unsaved.
    pub(super) fn in_system(&mut self, path: &Path, touch: Touch, actor: &dyn Actor) -> Ruling {
        let is_writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        // A service edits its own data all the time.
        let is_saved = !matches!(touch, Touch::Append | Touch::Edit)
            && !LIVE_SYSTEM.iter().any(|place| path.starts_with(place))
            && !self.is_installer(actor)
            && path.ancestors().take(2).any(is_writable);
        if is_saved { Ruling::Save } else { Ruling::Go }
    }

    fn is_installer(&mut self, actor: &dyn Actor) -> bool {
        let Some(key) = actor.key() else { return false };
        let listed = || self.needs.iter().filter(|need| need.leeway == Leeway::Installing);
        // A script is the second word, after its interpreter. `pip` may run as `pip3`.
        let is_it = |launch: &Launch| listed().any(|need| (0..2).any(|at| launch.name(at).starts_with(&need.program)));
        *self.launches.installers.entry(key).or_insert_with(|| actor.lineage().iter().any(is_it))
    }
}

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "lock") && !path.ends_with("index.lock")
}

/// For a git that is about to put its new index in the place of `index`. Git works at the top of the working tree.
fn loses_staged_content(index: &Path, actor: &dyn Actor) -> bool {
    let Some(git) = actor.lineage().into_iter().next() else { return false };
    git.subcommand().is_none_or(|name| !KEEPING_STAGED.contains(&name))
        && git.folder.is_some_and(|root| repo::loses_staged_content(index, &index.with_extension("lock"), &root))
}
