//! What a hook does about the rules when a session starts, is prompted, or has lost its memory.

use std::io;

use groundstop_agents::hook::{Message, Moment};
use groundstop_evidence::{Places, RulesFile, Session};

use super::briefing::briefing;

/// Brings the session's rules up to date, and returns the hook's output, if it has any.
pub(crate) fn follow(agent: &str, message: &impl Message) -> Option<String> {
    let moment = message.moment()?;
    // At other moments nothing is lost: the files are read again before the first change.
    let briefing = updated(agent, message, &moment).unwrap_or_else(|error| {
        let told =
            format!("Groundstop could not keep this prompt's rules. Ask the user to run `groundstop doctor`: {error}");
        matches!(moment, Moment::Prompt { .. }).then_some(told)
    });
    message.reply(briefing.as_deref())
}

fn updated(agent: &str, message: &impl Message, moment: &Moment<'_>) -> io::Result<Option<String>> {
    let Some(id) = message.session() else { return Ok(None) };
    let places = Places::find().map_err(io::Error::other)?;
    let root = Session::begin(&places, agent, id, || message.workspace()).map_err(io::Error::other)?.workspace.root;
    let drawn = super::standing(&places, &root);
    let all = RulesFile::new(&places, agent, id, &root).update(&places, |all| {
        super::take_in(all, drawn);
        if let Moment::Prompt { text, .. } = moment
            && let Ok(drawing) = super::drawing()
        {
            all.prompts += 1;
            (drawing.prompt)(&mut all.rules, all.prompts, text, &root);
        }
    });
    let all = all.map_err(io::Error::other)?;
    Ok(match moment {
        Moment::Start | Moment::Prompt { reminds: true, .. } => briefing(&all, false),
        Moment::Forgotten => briefing(&all, true),
        Moment::Prompt { .. } => None,
    })
}
