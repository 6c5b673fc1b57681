//! What a mission says of delegation, held against the agent's own subagents, and delegations on the record.

use std::error::Error;
use std::io;
use std::path::Path;

use groundstop_agents::hook::{Message, Spawn};
use groundstop_evidence::{Delegated, Event, Ledger, LedgerFile, Outcome, Places, RecordId, RulesFile, Session};
use groundstop_policies::DelegationRules;
use groundstop_preflight::Fault;

use crate::gate::{self, Admission, Caller};

/// Each of them holds. There are none unless a mission governs delegation.
pub fn delegation_rules(caller: &Caller<'_>, places: &Places, root: &Path) -> Result<Vec<DelegationRules>, String> {
    let mut rules = (super::drawing()?.mission)(places, root)?.delegation;
    if let Some(id) = caller.session {
        let stored = RulesFile::new(places, caller.agent, id, root).read();
        rules.extend(stored.map_err(|error| error.to_string())?.delegation);
    }
    Ok(rules)
}

/// Records that a worker is about to start. None may if this is blocked.
pub fn announce_delegation<'a>(caller: &Caller<'a>, text: &str) -> Admission<'a> {
    gate::announce(caller, text)
}

pub fn record_delegation(admission: &Admission<'_>, delegated: Delegated, outcome: Option<Outcome>) -> io::Result<()> {
    admission.add(Event::Delegation(delegated))?;
    outcome.map_or(Ok(()), |outcome| admission.record_outcome(outcome))
}

pub fn record_cancelled(id: RecordId) -> io::Result<()> {
    gate::add_to_record(id, None, Event::Outcome(Outcome::Cancelled))
}

/// The refusal, if there is one.
pub(crate) fn judge_spawn(caller: Caller<'_>, message: &impl Message, spawn: &Spawn<'_>) -> Option<String> {
    let caller = Caller { call_id: spawn.id, ..caller };
    let admission = match is_governed_and_within(&caller, message, spawn) {
        Ok(false) => return None,
        Ok(true) => gate::announce(&caller, &spawn.text),
        Err(cause) => gate::refuse(&caller, &spawn.text, Fault::Delegation, cause),
    };
    admission.is_blocked().then(|| admission.refusal().to_string())
}

fn is_governed_and_within(
    caller: &Caller<'_>,
    message: &impl Message,
    spawn: &Spawn<'_>,
) -> Result<bool, Box<dyn Error>> {
    let (places, session) = (Places::find()?, caller.session.unwrap_or_default());
    let stored = Session::find(&places, caller.agent, session)?;
    let rules = delegation_rules(caller, &places, &stored.map_or_else(|| message.workspace(), |it| it.workspace).root)?;
    if rules.is_empty() {
        return Ok(false);
    }
    if spawn.copies_history {
        return Err("the mission lets no subagent inherit the history; pass fork_turns \"none\"".into());
    }
    let transcript = spawn.transcript.filter(|_| rules.iter().any(|rules| rules.session_tokens.is_some()));
    let tokens = transcript.map_or(Ok(0), super::drawing()?.subagent_tokens);
    let tokens = tokens.map_err(|error| format!("the subagents' tokens cannot be counted: {error}"))?;
    LedgerFile::new(&places, caller.agent, session).update(|ledger| enter(ledger, spawn, &rules, tokens))??;
    Ok(true)
}

fn enter(
    ledger: &mut Ledger,
    spawn: &Spawn<'_>,
    rules: &[DelegationRules],
    subagent_tokens: u64,
) -> Result<(), String> {
    let spent = ledger.tokens.saturating_add(subagent_tokens);
    let depth = spawn.depth.unwrap_or_else(|| ledger.depth_of_subagent()).saturating_add(1);
    let call = spawn.id.map_or_else(RecordId::random, |id| RecordId::of_call("", "", id));
    let started = ledger.spawned.entry(spawn.by.unwrap_or_default().to_owned()).or_default();
    let others = started.iter().filter(|other| **other != call).count() as u64;
    for rules in rules {
        if depth > rules.depth {
            return Err(format!("the subagent would be at depth {depth}, and the mission's limit is {}", rules.depth));
        } else if others >= rules.fan_out {
            return Err(format!("the mission's fan-out is {}, and this agent has started that many", rules.fan_out));
        } else if let Some(most) = rules.session_tokens.filter(|most| spent >= *most) {
            return Err(format!("subagents and workers have spent {spent} tokens, and the mission's limit is {most}"));
        }
    }
    started.insert(call);
    ledger.deepest = ledger.deepest.max(depth);
    Ok(())
}
