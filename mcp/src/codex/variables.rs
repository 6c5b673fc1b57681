//! The environment of Codex's commands, as last seen. To learn it afresh means starting Codex's sandbox.

use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use serde_json::Value;

use super::Codex;
use crate::worker::Variables;

/// All that the environment depends on.
#[derive(PartialEq)]
pub struct Circumstances {
    state: Value,
    thread: Option<String>,
    changed: [Option<SystemTime>; 2],
}

#[derive(Default)]
pub struct LastVariables(Mutex<Option<(Circumstances, Variables)>>);

impl Codex {
    pub fn circumstances(&self) -> Circumstances {
        let changed = self.home.variable_sources().map(|path| path.metadata().and_then(|it| it.modified()).ok());
        Circumstances { state: self.state.clone(), thread: self.thread.clone(), changed }
    }
}

impl LastVariables {
    pub fn under(&self, now: &Circumstances) -> Option<Variables> {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.as_ref().filter(|(then, _)| then == now).map(|(_, variables)| variables.clone())
    }

    pub fn keep(&self, circumstances: Circumstances, variables: &Variables) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((circumstances, variables.clone()));
    }
}
