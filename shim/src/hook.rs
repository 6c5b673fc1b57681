//! A hook call from start to end, for any agent: read the message, judge and record the call, answer.

use std::io::{self, ErrorKind, Read};

use groundstop_agents::hook::{Call, Denial, Event, Message, Milestone, Protocol, Tool};
use groundstop_agents::route;
use groundstop_evidence::{Layer, Places, RecordId, Session, Store, Tickets};
use groundstop_preflight::{Action, Fault, MAX_COMMAND_BYTES, Shell};

use crate::approve::prompt;
use crate::enclosure::{Enclosure, Question};
use crate::gate::{self, Admission, Caller};
use crate::relay::Channel;

/// Room for the longest command with every byte escaped.
const MAX_INPUT_BYTES: usize = 7 * MAX_COMMAND_BYTES;
/// How much of unusable input goes on the record.
const SHOWN_BYTES: usize = 1024;

enum Stop {
    Refuse(String),
    /// The user decides.
    Ask(String),
}

pub enum Answer {
    Denial(Denial),
    /// For standard output, at an event that is not a call.
    Reply(String),
}

/// Is given an agent and its session's id, and may have something to show the user. It lives in a crate above this.
pub type Verifier = fn(&str, &str, &Milestone<'_>) -> Option<String>;

/// `None` to let the agent go on without a word.
pub fn answer<P: Protocol>(input: impl Read, verifier: Verifier) -> Option<Answer> {
    if let Some(seconds) = P::GIVES_UP_AFTER_SECONDS {
        crate::sys::die_after(seconds);
    }
    let anonymous = Caller::new(P::AGENT, Layer::Hook);
    let mut reply = None;
    let refusal = gate::caught(|| decide::<P>(anonymous, input, verifier, &mut reply))
        .unwrap_or_else(|panic| refusal(&gate::refuse(&anonymous, "", Fault::Internal, panic)));
    let denial = refusal.map(|stop| match stop {
        Stop::Refuse(reason) => P::denial(&reason),
        Stop::Ask(question) => Denial::question(&question),
    });
    denial.map(Answer::Denial).or(reply.map(Answer::Reply))
}

fn decide<P: Protocol>(
    caller: Caller<'_>,
    input: impl Read,
    verifier: Verifier,
    reply: &mut Option<String>,
) -> Option<Stop> {
    let mut bytes = Vec::with_capacity(8 << 10);
    let read = read_all(input, &mut bytes);
    let refuse = |caller: &Caller<'_>, fault, cause: String| {
        let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]);
        refusal(&gate::refuse(caller, &shown, fault, cause))
    };
    let message = match read.and_then(|()| P::read(&bytes).map_err(|cause| (Fault::BadInput, cause))) {
        Ok(message) => message,
        Err((fault, cause)) => return refuse(&caller, fault, cause),
    };
    let caller = Caller { session: message.session(), ..caller };
    match message.event() {
        Err(cause) => refuse(&caller, Fault::BadInput, cause),
        Ok(Event::Call(call)) => judge(caller, &message, &call),
        Ok(Event::Spawn(spawn)) => crate::mission::judge_spawn(caller, &message, &spawn).map(Stop::Refuse),
        // Nothing can be blocked here. If the state folder is at fault, the first call is refused with the cause.
        Ok(event) => {
            follow_session(&caller, &message, &event).ok();
            if let Some(run) = Enclosure::find().filter(|_| message.moment().is_some()) {
                run.ask(&Question::Hooked).ok();
            }
            if matches!(event, Event::SessionStarted | Event::SessionResumed) {
                open_for_unannounced(&caller, &message);
            }
            *reply = crate::mission::follow(P::AGENT, &message);
            // A refusal of Stop would make the agent go on, so not even a panic may become one.
            let warning = gate::caught(|| verifier(P::AGENT, message.session()?, &message.milestone()?));
            *reply = warning
                .ok()
                .flatten()
                .map(|text| serde_json::json!({"systemMessage": text}).to_string())
                .or(reply.take());
            None
        }
    }
}

fn read_all(mut input: impl Read, bytes: &mut Vec<u8>) -> Result<(), (Fault, String)> {
    let read = input.by_ref().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(bytes);
    read.map_err(|error| (Fault::BadInput, format!("the hook's input cannot be read: {error}")))?;
    if bytes.len() > MAX_INPUT_BYTES {
        // An agent that cannot finish writing reports that, instead of the cause.
        io::copy(&mut input.take(64 << 20), &mut io::sink()).ok();
        return Err((Fault::Limit, format!("the command is longer than the limit of {} MiB", MAX_COMMAND_BYTES >> 20)));
    }
    Ok(())
}

fn judge(caller: Caller<'_>, message: &impl Message, call: &Call<'_>) -> Option<Stop> {
    let (environment, guard_paths) = (message.environment(), message.guard_paths());
    let caller = Caller {
        call_id: call.id,
        cwd: Some(call.cwd),
        environment: &environment,
        guard_paths: &guard_paths,
        has_backstop: (!message.is_routed()).then_some(false),
        ..caller
    };
    // The hook may have been installed after the session began.
    let begun = follow_session(&caller, message, &Event::SessionStarted);
    let unstored = begun.is_err().then(|| message.workspace());
    let caller = Caller { workspace: unstored.as_ref(), ..caller };
    let (shell, path);
    let action = match call.tool {
        Tool::Shell(dialect) => {
            shell = Shell { dialect, ..Shell::default() };
            Action::Command { text: call.text, shell: &shell }
        }
        Tool::Patch => Action::Patch { text: call.text },
        file_tool => {
            path = call.path();
            match file_tool {
                Tool::Edit => Action::Edit { path: &path },
                Tool::Delete => Action::Delete { path: &path, recursive: false },
                Tool::Read => Action::Read { path: &path },
                _ => Action::Write { path: &path, append: false },
            }
        }
    };
    // Without a stored session, the next call could move the workspace.
    if let Err(error) = begun
        && !gate::judge(&caller, &action).is_blocked()
    {
        let cause = format!("the log's folder cannot keep the session: {error}");
        return refusal(&gate::refuse(&caller, call.text, Fault::Evidence, cause));
    }
    if let Some(Err(cause)) = Enclosure::find().map(|run| run.announce(call, || gate::judge(&caller, &action))) {
        return refusal(&gate::refuse(&caller, call.text, Fault::Contract, cause));
    }
    let admission = gate::admit(&caller, &action);
    if !admission.is_blocked() {
        // A shim that needs the relay and finds none refuses the command itself.
        release(&caller, message, call).ok();
    } else if admission.verdict.can_be_allowed() && caller.session.and(call.id).is_some() && message.asks_a_person(call)
    {
        let shim_follows = matches!(call.tool, Tool::Shell(_)) && message.is_routed();
        if let Some(question) = prompt::prepare(&caller, &action, &admission, shim_follows)
            && release(&caller, message, call).is_ok()
        {
            return Some(Stop::Ask(question));
        }
    }
    refusal(&admission)
}

fn refusal(admission: &Admission<'_>) -> Option<Stop> {
    admission.is_blocked().then(|| Stop::Refuse(admission.refusal().to_string()))
}

fn follow_session(caller: &Caller<'_>, message: &impl Message, event: &Event<'_>) -> io::Result<()> {
    let Some(id) = caller.session else { return Ok(()) };
    let places = Places::find().map_err(io::Error::other)?;
    let session = match event {
        Event::SessionStarted => Session::begin(&places, caller.agent, id, || message.workspace()),
        Event::SessionResumed => Session::resume(&places, caller.agent, id, message.workspace()),
        Event::SessionEnded => {
            route::forget_inherited(&places, id);
            Tickets::new(&places, caller.agent, id).discard();
            return Channel::new(&places, caller.agent, id).close();
        }
        // Where no shim saw the call end, as with a patch, only this tells what it left.
        Event::CallEnded(call) => {
            let record = RecordId::of_call(caller.agent, id, call);
            if message.may_have_asked() {
                prompt::conclude(&places, record);
            }
            let saves = Store::new(&places).reopen(record);
            return saves
                .and_then(|saves| saves.map_or(Ok(()), |mut saves| saves.finish_rest()))
                .map_err(io::Error::other);
        }
        Event::Call(_) | Event::Spawn(_) | Event::Other => return Ok(()),
    };
    session.map(drop).map_err(io::Error::other)
}

/// An agent whose shim goes by tickets also runs commands that are no tool calls, such as a skill's. In its sandbox they
/// need the relay, and a call to be recorded after, before there has been any.
fn open_for_unannounced(caller: &Caller<'_>, message: &impl Message) {
    let start = Call { id: Some("start"), cwd: "/".as_ref(), text: "", tool: Tool::Shell(Shell::default().dialect) };
    if message.needs_ticket(&start) && message.is_routed() {
        release(&Caller { call_id: start.id, ..*caller }, message, &start).ok();
    }
}

/// Tells the layers that will see the call next.
fn release(caller: &Caller<'_>, message: &impl Message, call: &Call<'_>) -> io::Result<()> {
    let Some((session, call_id)) = caller.session.zip(caller.call_id) else { return Ok(()) };
    let places = Places::find().map_err(io::Error::other)?;
    if message.needs_ticket(call) {
        places.drawing_on_reserve(|| Tickets::new(&places, caller.agent, session).leave(call.text, call_id))?;
    }
    if !matches!(call.tool, Tool::Shell(_)) {
        return Ok(());
    }
    let channel = Channel::new(&places, caller.agent, session);
    places.drawing_on_reserve(|| match channel.expect(call_id) {
        Err(error) if error.kind() == ErrorKind::NotFound && message.is_routed() => {
            route::leave_inherited(&places, session)?;
            channel.create()?;
            channel.expect(call_id)
        }
        done => done,
    })
}
