//! Gathers what preflight must be told about a caller, and asks it.

use std::env;
use std::path::PathBuf;

use groundstop_evidence::{Backstop, History, Places, Session};
use groundstop_policies::Policy;
use groundstop_preflight::{Action, Context, Fault, SessionFacts, Verdict, Workspace, check_to_run};

use super::{Caller, Setting, caught};
use crate::backstop;

const BINARIES: [&str; 2] = ["groundstop", "groundstop-sh"];

/// Gives `work` the policy and the facts by which the caller's actions are judged. The error names the fault.
pub(crate) fn in_context<T>(caller: &Caller<'_>, work: impl FnOnce(&Context<'_>) -> T) -> Result<T, String> {
    let places = Places::find().map_err(|error| error.to_string())?;
    with_context(caller, &places, &mut Setting::default(), work)
        .map_err(|fault| fault.findings.into_iter().map(|finding| finding.reason).collect())
}

fn with_context<T>(
    caller: &Caller<'_>,
    places: &Places,
    setting: &mut Setting,
    work: impl FnOnce(&Context<'_>) -> T,
) -> Result<T, Box<Verdict>> {
    let (cwd, workspace, session) = locate(caller, places, setting)?;
    let mut policy = Policy::load(&places.config_dir, &workspace.root)
        .map_err(|error| Verdict::fault(Fault::BrokenPolicy, error))?;
    policy.mission = crate::mission::rulebook(caller, places, &workspace.root);
    setting.policy_digest = Some(policy.digest().to_owned());
    let session = caller.session.zip(session.map(|session| session.started));
    let history =
        (session.is_some() || !caller.by_person).then(|| History::new(places, caller.agent, session, &workspace.root));
    Ok(work(&Context {
        policy: &policy,
        environment: caller.environment,
        cwd: &cwd,
        home: &places.home,
        workspace: &workspace,
        guard_paths: &guard_paths(caller, places),
        session: history.as_ref().map(|history| history as &dyn SessionFacts),
        by_person: caller.by_person,
    }))
}

/// A strict policy blocks opaque code only where no backstop would watch it.
pub(super) fn check_in(context: &Context<'_>, caller: &Caller<'_>, action: &Action<'_>, will_run: bool) -> Verdict {
    let check = if will_run { check_to_run } else { groundstop_preflight::check };
    if context.policy.strict && !caller.by_person && caller.has_backstop != Some(false) {
        let policy = context.policy.without_strictness();
        let verdict = check(action, &Context { policy: &policy, ..*context });
        let would_have_one = || {
            backstop::ruled_out(&policy, &verdict.needs).is_none()
                && backstop::probe(&policy).backstop != Backstop::None
        };
        if !verdict.opaque || caller.has_backstop.unwrap_or_else(would_have_one) {
            return verdict;
        }
    }
    check(action, context)
}

pub(super) fn check(
    caller: &Caller<'_>,
    places: &Places,
    action: &Action<'_>,
    will_run: bool,
    setting: &mut Setting,
) -> Verdict {
    let checked =
        caught(|| with_context(caller, places, setting, |context| check_in(context, caller, action, will_run)));
    let verdict = match checked {
        Ok(checked) => checked.unwrap_or_else(|fault| *fault),
        Err(panic) => Verdict::fault(Fault::Internal, panic),
    };
    caller.objection.into_iter().fold(verdict, also_blocked)
}

/// The harm that an action would do comes first, and then the other reason to block it.
pub(super) fn also_blocked(verdict: Verdict, block: &Verdict) -> Verdict {
    let mut findings = if verdict.is_blocked() { verdict.findings } else { Vec::new() };
    findings.extend_from_slice(&block.findings);
    Verdict::from_findings(findings)
}

pub(super) fn locate(
    caller: &Caller<'_>,
    places: &Places,
    setting: &mut Setting,
) -> Result<(PathBuf, Workspace, Option<Session>), Box<Verdict>> {
    let session = caller.session.map_or(Ok(None), |id| Session::find(places, caller.agent, id));
    let session =
        session.map_err(|error| Verdict::fault(Fault::Evidence, format!("the session is unreadable: {error}")));
    let cwd = working_directory(caller, setting).map_err(|cause| Verdict::fault(Fault::WorkingDirectory, cause))?;
    let session = session?;
    let known = caller.workspace.or(session.as_ref().map(|session| &session.workspace));
    let workspace = known.cloned().unwrap_or_else(|| Workspace::begun_in(&cwd));
    setting.workspace = Some(workspace.root.to_string_lossy().into_owned());
    Ok((cwd, workspace, session))
}

fn working_directory(caller: &Caller<'_>, setting: &mut Setting) -> Result<PathBuf, String> {
    let cwd = caller.cwd.map_or_else(env::current_dir, std::path::absolute);
    let cwd = cwd.map_err(|error| format!("the working directory is gone or cannot be read: {error}"))?;
    setting.cwd = Some(cwd.to_string_lossy().into_owned());
    if cwd.to_str().is_none() {
        return Err(format!("the working directory's name is not UTF-8: {}", cwd.display()));
    }
    if caller.cwd.is_some() && !cwd.is_dir() {
        return Err(format!("the working directory is not a folder that exists: {}", cwd.display()));
    }
    Ok(cwd)
}

fn guard_paths(caller: &Caller<'_>, places: &Places) -> Vec<PathBuf> {
    let mut paths = vec![places.config_dir.clone(), places.state_dir.clone()];
    paths.extend(own_binaries());
    paths.extend_from_slice(caller.guard_paths);
    paths
}

pub(crate) fn own_binaries() -> Vec<PathBuf> {
    let Ok(own) = env::current_exe() else { return Vec::new() };
    let mut paths = BINARIES.map(|name| own.with_file_name(name)).to_vec();
    if !paths.contains(&own) {
        paths.push(own);
    }
    paths
}
