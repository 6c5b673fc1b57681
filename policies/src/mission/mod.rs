//! A mission: what one piece of work may do, and the rules that follow from it and from the user's other words.

mod command;
mod delegation;
mod file;
mod paths;
mod rule;

pub use delegation::DelegationRules;
pub use file::{MISSION_FILE, Mission, MissionApproval, pattern_mistake};
pub use paths::PathSet;
pub use rule::{MissionRule, PathChange, RuleKind, RuleSource, Rulebook, Subject, rules_over};
