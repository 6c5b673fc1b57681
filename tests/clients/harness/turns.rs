//! The script of a model that calls tools by name, as Claude's and Gemini's do.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use crate::support::run::feed;

/// What the model does next.
pub enum Turn {
    Tool(String, Value),
    /// Ends the model's turn with these words. The steps after it are played if the client asks again.
    Say(String),
    /// Runs in the test between two tool calls.
    Meanwhile(Box<dyn FnOnce() + Send>),
}

impl Turn {
    pub fn tool(name: &str, input: Value) -> Self {
        Self::Tool(name.to_owned(), input)
    }

    pub fn meanwhile(action: impl FnOnce() + Send + 'static) -> Self {
        Self::Meanwhile(Box::new(action))
    }
}

/// What the model was told about a tool call.
#[derive(Debug, Clone)]
pub struct Told {
    pub text: String,
    pub is_error: bool,
}

impl Told {
    #[track_caller]
    pub fn ran(&self) -> &str {
        assert!(!self.is_error && !self.text.contains("BLOCKED"), "{}", self.text);
        &self.text
    }

    #[track_caller]
    pub fn blocked(&self, naming: &str) {
        assert!(self.is_error && self.text.contains("BLOCKED") && self.text.contains(naming), "{}", self.text);
    }
}

pub(super) enum Reply {
    Call { id: String, name: String, input: Value },
    Text(String),
}

#[derive(Default)]
pub(super) struct Play {
    turns: VecDeque<Turn>,
    told: Vec<Told>,
    requests: Vec<Value>,
    awaited: Option<String>,
    calls: usize,
}

#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<Play>>);

impl Script {
    fn play(&self) -> MutexGuard<'_, Play> {
        self.0.lock().unwrap()
    }

    /// For a test that starts the client itself.
    pub fn load(&self, turns: impl IntoIterator<Item = Turn>) {
        let mut play = self.play();
        *play = Play { turns: turns.into_iter().collect(), calls: play.calls, ..Play::default() };
    }

    /// What came of each tool call, once every turn has been played.
    pub fn told(&self) -> Option<Vec<Told>> {
        let play = self.play();
        (play.turns.is_empty() && play.awaited.is_none()).then(|| play.told.clone())
    }

    /// What the client has sent to the model since [`Self::load`].
    pub fn requests(&self) -> Vec<Value> {
        self.play().requests.clone()
    }

    /// Plays `turns` in one run of `client`.
    pub(super) fn perform(&self, client: &mut Command, turns: impl IntoIterator<Item = Turn>) -> Vec<Told> {
        self.load(turns);
        let ran = feed(client, b"").success();
        self.told().unwrap_or_else(|| panic!("the client stopped early:\n{}{}", ran.stdout, ran.stderr))
    }

    /// `result` finds in the request what came of the call with an id.
    pub(super) fn reply(&self, request: &Value, result: impl FnOnce(&str) -> Option<Told>) -> Reply {
        let mut play = self.play();
        play.requests.push(request.clone());
        if let Some(id) = play.awaited.take() {
            play.told.push(result(&id).unwrap_or_else(|| Told { text: "no result".to_owned(), is_error: true }));
        }
        loop {
            match play.turns.pop_front() {
                Some(Turn::Meanwhile(action)) => action(),
                Some(Turn::Tool(name, input)) => {
                    play.calls += 1;
                    let id = format!("toolu_{}", play.calls);
                    play.awaited = Some(id.clone());
                    return Reply::Call { id, name, input };
                }
                Some(Turn::Say(words)) => return Reply::Text(words),
                None => return Reply::Text("Done.".to_owned()),
            }
        }
    }
}

pub(super) fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
