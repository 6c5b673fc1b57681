//! Asks the client's user about a blocked call, where the client can show a form.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use groundstop_evidence::{Approvals, RecordId};
use groundstop_shim::approve::{self, Given, Person, Proposal, Term};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, ElicitRequest, InputRequest, InputRequiredResult,
    ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};

/// Within the minute after which many clients give up on a call.
const PATIENCE: Duration = Duration::from_secs(50);
const MAX_PENDING: usize = 64;
const FIELD: &str = "allow";
const NO: &str = "No";
const YES: &str = "Yes, run it once";

pub struct Question {
    person: Person,
    proposal: Proposal,
    form: ElicitRequest,
    /// What the call comes to unless the user says yes.
    refusal: CallToolResult,
}

impl Question {
    /// `None` unless `result` is a block that the user can lift, and this client can ask them.
    pub fn about(result: &CallToolResult, context: &RequestContext<RoleServer>) -> Option<Self> {
        let answer = result.structured_content.as_ref().filter(|answer| answer["decision"] == "BLOCKED")?;
        // A client that names no mode has forms.
        context.client_capabilities()?.elicitation.filter(|modes| modes.form.is_some() || modes.url.is_none())?;
        let proposal = approve::propose_recent(answer["id"].as_str()?.parse().ok()?)?;
        // A client that accepts by itself sends nothing, the default or the first choice. None of those is a yes.
        let choice = json!({"type": "string", "title": "Allow it?", "enum": [NO, YES]});
        let form = json!({
            "message": format!("Groundstop blocked this. {proposal}"),
            "requestedSchema": {"type": "object", "properties": {FIELD: choice}, "required": [FIELD]},
        });
        let form = ElicitRequest::new(serde_json::from_value(form).ok()?);
        Some(Self { person: Person::behind_client()?, proposal, form, refusal: result.clone() })
    }

    /// In the generation with a handshake, the server sends the form and waits.
    pub async fn put(self, context: &RequestContext<RoleServer>) -> Result<(), Box<CallToolResult>> {
        let reply = async {
            let (form, options) = (self.form.clone(), PeerRequestOptions::with_timeout(PATIENCE));
            let sent = context.peer.send_request_with_option(ServerRequest::ElicitRequest(form), options).await;
            serde_json::to_value(sent.ok()?.await_response().await.ok()?).ok()
        };
        let reply = context.ct.run_until_cancelled(reply).await.flatten();
        self.settle(reply.as_ref())
    }

    /// Succeeds if the call is now approved. The error is its result.
    fn settle(mut self, reply: Option<&Value>) -> Result<(), Box<CallToolResult>> {
        if reply.is_some_and(|reply| reply["action"] == "accept" && reply["content"][FIELD] == YES) {
            let Err(error) = approve::grant(&self.person, &self.proposal, Term::Once, Given::Form) else {
                return Ok(());
            };
            self.refusal.content.push(ContentBlock::text(format!("The user's approval could not be kept: {error}")));
        }
        Err(self.refusal.into())
    }
}

/// In the later generation the form is the call's result, and the client calls again with the reply. What it echoes is
/// not trusted: it only names a question that is kept here.
#[derive(Default)]
pub struct Pending(Mutex<VecDeque<Asked>>);

struct Asked {
    name: String,
    at: Instant,
    call: CallToolRequestParams,
    question: Question,
}

impl Pending {
    pub fn put(&self, question: Question, call: CallToolRequestParams) -> InputRequiredResult {
        let (name, form) = (RecordId::random().to_string(), InputRequest::Elicitation(question.form.clone()));
        let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pending.truncate(MAX_PENDING - 1);
        pending.push_front(Asked { name: name.clone(), at: Instant::now(), call, question });
        InputRequiredResult::new(Some([(FIELD.to_owned(), form)].into()), Some(name))
    }

    /// Takes the reply that `call` brings, if it brings one. Unless that is a refusal, the call is to be judged afresh.
    pub fn settle(&self, call: &CallToolRequestParams) -> Result<(), Box<CallToolResult>> {
        let is_it = |asked: &Asked| {
            call.request_state.as_ref() == Some(&asked.name)
                && (&asked.call.name, &asked.call.arguments) == (&call.name, &call.arguments)
                && asked.at.elapsed() < Approvals::LIFETIME.unsigned_abs()
        };
        let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let asked = pending.iter().position(is_it).and_then(|at| pending.remove(at));
        drop(pending);
        let reply = call.input_responses.as_ref().and_then(|replies| replies.get(FIELD));
        asked.map_or(Ok(()), |asked| asked.question.settle(reply))
    }
}
