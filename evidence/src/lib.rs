//! What Groundstop keeps: the log of decisions, and agents' sessions.
#![forbid(unsafe_code)]

mod entry;
mod error;
mod log;
mod places;
mod record;
mod reserve;
mod session;

pub use entry::{Entry, Event, Judgement, Layer, Outcome, RecordId};
pub use error::Error;
pub use log::{Filter, Limits, Log};
pub use places::Places;
pub use record::Record;
pub use session::Session;
