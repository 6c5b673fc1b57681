//! What Groundstop keeps: the log of decisions, saved files, and agents' sessions.
#![forbid(unsafe_code)]

mod approval;
mod entry;
mod error;
mod export;
mod json;
mod log;
mod places;
mod protection;
mod record;
mod redact;
mod repair;
mod reserve;
mod session;
mod signing;
mod store;
mod vault;

pub use approval::{Approval, Approvals, Claim, Given, Grant, Leave, Scope};
pub use entry::{Audited, Delegated, Entry, Event, Judgement, Layer, Outcome, Ran, RecordId, Review};
pub use error::Error;
pub use export::{Cover, Exported, Flaw, Mask, SignedFile, SignedWriter, export};
pub use json::printable_json;
pub use log::{Change, Damage, Filter, Follower, Limits, Log, Problem, Records, Verification};
pub use places::Places;
pub use protection::{Backstop, Protection, Refused, Snapshot};
pub use record::Record;
pub use redact::{MARK as REDACTED, is_secret_variable, redact};
pub use repair::Defect;
pub use session::Session;
pub use session::history::History;
pub use session::ledger::{Account, Ledger, LedgerFile};
pub use session::rules::{ApprovedMission, RulesFile, SessionRules, workspace_key};
pub use session::tickets::{Ticket, Tickets};
pub use signing::{Key, Purpose, Signature};
pub use store::{Act, Content, Fingerprint, Need, Plan, RawPath, SavedFile, Saves, Step, Store};
