//! Hands one task to a fresh worker that can read only what it is given, and decides whether its result counts.

mod admission;
mod budget;
mod projection;
mod request;
mod result;
mod source;
mod store;
mod worker;

use std::error::Error;
use std::path::PathBuf;

use admission::Settled;
pub(crate) use budget::subagent_tokens;
use budget::{Bid, Budget};
use groundstop_agents::codex::Home;
use groundstop_evidence::{self as evidence, Layer, LedgerFile, Places, REDACTED, RecordId, redact};
use groundstop_policies::{DelegationRules, PathSet};
use groundstop_preflight::{Fault, Workspace};
use groundstop_shim::gate::{self, Caller};
use groundstop_shim::mission::{announce_delegation, delegation_rules, record_delegation};
use jiff::Timestamp;
pub use projection::Projection;
pub use request::{Asked, Assertion, Limits, Request};
pub use result::{Answer, Cause, Citation, Delegation, Finding, Outcome, Reason};
use serde::{Deserialize, Serialize};
pub use source::Selection;
pub use store::Delegations;
pub use worker::{Brief, SERVER_ARGUMENTS};

use crate::audit::blind::{ids, sha256};
use crate::runner::shortened;

const MAX_KEPT_TASK_BYTES: usize = 16 << 10;

/// Who is delegating.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub agent: String,
    pub layer: Layer,
    pub session: Option<String>,
    pub call_id: Option<String>,
    pub cwd: PathBuf,
    /// The top of the workspace.
    pub root: PathBuf,
    /// One of the agent's own subagents, which is some levels down already.
    pub is_subagent: bool,
    pub parent: Option<(RecordId, Limits)>,
    /// In place of the user's.
    pub model: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub origin: Origin,
    pub request: Request,
    /// Made with the caller's own rights. Without it, this process reads the files.
    pub projection: Option<Result<Projection, String>>,
}

/// A request that has been granted.
struct Grant {
    projection: Projection,
    assertions: Vec<Settled>,
    budget: Budget,
}

/// It takes the process for itself, as [`crate::runner::run`] does. It fails only if the result cannot be recorded.
pub fn run(places: &Places, Order { origin, request, projection }: Order) -> Result<Delegation, Box<dyn Error>> {
    let (workspace, command) = (Workspace { root: origin.root.clone(), added: Vec::new() }, request.command());
    // The worker needs its record's id before there is a record, and that follows from a call's.
    let call_id = origin.call_id.clone().unwrap_or_else(|| format!("delegate-{}", RecordId::random()));
    let caller = Caller {
        session: origin.session.as_deref(),
        call_id: Some(&call_id),
        cwd: Some(&origin.cwd),
        workspace: Some(&workspace),
        ..Caller::new(&origin.agent, origin.layer)
    };
    let mut result = Delegation {
        v: Delegation::VERSION,
        id: RecordId::of_call(&origin.agent, caller.session.unwrap_or_default(), &call_id),
        parent: origin.parent.map(|(id, _)| id),
        created: Timestamp::now(),
        task: shortened(redact(&request.task), MAX_KEPT_TASK_BYTES),
        outcome: Outcome::Refused,
        reasons: Vec::new(),
        detail: None,
        claims: Vec::new(),
        opinions: Vec::new(),
        files: Vec::new(),
        left_out: Vec::new(),
        limits: None,
        tokens: 0,
    };
    let granted = request.check().and_then(|()| grant(places, &caller, &origin, &request, projection, result.id));
    let admission = match &granted {
        Ok(_) => announce_delegation(&caller, &command),
        Err(cause) => gate::refuse(&caller, &command, Fault::Delegation, cause),
    };
    if admission.id().is_none() {
        let cause = admission.verdict.findings.last().map(|finding| finding.reason.as_str()).unwrap_or_default();
        return Err(
            format!("no worker ran, because {cause}. In an agent's sandbox, use the MCP tool `delegate`").into()
        );
    }
    match granted {
        Ok(grant) => worker::carry_out(places, &origin, grant, &mut result),
        Err(cause) => result.fault(Cause::Refused, cause),
    }
    let ending = match (result.outcome, result.reasons.last()) {
        (Outcome::Refused, _) => None,
        (Outcome::NotRun, Some(reason)) => Some(evidence::Outcome::NotStarted(reason.text.clone())),
        (_, Some(Reason { cause: Cause::Interrupted, .. })) => Some(evidence::Outcome::Cancelled),
        (_, Some(Reason { cause: Cause::TimeLimit, .. })) => Some(evidence::Outcome::TimedOut),
        (_, reason) => Some(evidence::Outcome::Exit(reason.is_some().into())),
    };
    let unkept = |error: &dyn Error| format!("the result is not admitted, because it cannot be recorded: {error}");
    let kept = Delegations::new(places).keep(&result).map_err(|error| unkept(&*error))?;
    record_delegation(&admission, kept, ending).map_err(|error| unkept(&error))?;
    Ok(result)
}

fn grant(
    places: &Places,
    caller: &Caller<'_>,
    origin: &Origin,
    request: &Request,
    projection: Option<Result<Projection, String>>,
    id: RecordId,
) -> Result<Grant, String> {
    let rules = delegation_rules(caller, places, &origin.root)?;
    // Without a session, the workspace's other callers stand for one.
    let ledger = LedgerFile::new(places, &origin.agent, caller.session.unwrap_or(&origin.root.to_string_lossy()));
    let levels = ledger.update(|ledger| {
        let workers = ledger.lineage(origin.parent.map(|(id, _)| id)).count() as u64;
        workers + if origin.is_subagent { ledger.depth_of_subagent() } else { 0 }
    });
    let levels = levels.map_err(|error| error.to_string())?;
    let mut ceilings: Vec<_> = rules.iter().map(|rules| ("the mission", Limits::of(rules).below(levels))).collect();
    ceilings.extend(origin.parent.map(|(_, limits)| ("its parent", limits.below(1))));
    let limits = Limits::grant(request.limits, &ceilings)?;

    let read = || Selection::new(places, &Home::find(&places.home), &origin.root, &origin.cwd, request).project();
    let projection = projection.unwrap_or_else(read)?;
    for allowed in rules.iter().filter(|rules| !rules.files.is_empty()).map(|rules| PathSet::of(&rules.files)) {
        if let Some(path) = projection.files.keys().find(|path| !allowed.contains(path)) {
            return Err(format!("the mission lets a worker read only {allowed}, and not `{path}`"));
        }
    }
    let assertions = settle(request, &projection)?;

    let words: Vec<_> = request.task.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let bid = Bid {
        id,
        parent: origin.parent.map(|(id, _)| id),
        work_sha256: sha256(format!("{} {:?}", words.join(" ").to_lowercase(), projection.files.keys())),
        limits,
        siblings: ceilings.iter().map(|(_, it)| it.fan_out).min().unwrap_or(DelegationRules::default().fan_out),
        session_tokens: caller.session.and(rules.iter().filter_map(|rules| rules.session_tokens).min()),
    };
    Ok(Grant { projection, assertions, budget: Budget::open(ledger, &bid)? })
}

fn settle(request: &Request, projection: &Projection) -> Result<Vec<Settled>, String> {
    let mut settled = Vec::new();
    for (at, (id, assertion)) in ids('A', request.assertions.len()).into_iter().zip(&request.assertions).enumerate() {
        let file = projection.asserted.get(at).and_then(|path| projection.files.get_key_value(path));
        let (path, file) =
            file.ok_or_else(|| format!("{id} is about `{}`, which the worker is not given", assertion.path))?;
        let expression = request::expression(&assertion.pattern)?;
        let hidden: Vec<_> = file.text.match_indices(REDACTED).map(|(at, _)| at..at + REDACTED.len()).collect();
        let holds = expression.find_iter(&file.text).any(|found| {
            hidden.get(hidden.partition_point(|it| it.end <= found.start())).is_none_or(|it| it.start >= found.end())
        });
        // Asking the real text instead would let the caller guess at the secret.
        if !holds && !hidden.is_empty() {
            return Err(format!("{id} cannot be settled, because `{path}` has a hidden secret that it might match"));
        }
        settled.push(Settled { id, statement: redact(&assertion.statement), path: path.clone(), expression, holds });
    }
    Ok(settled)
}
