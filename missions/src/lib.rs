//! The user's rules for a piece of work, and the proof afterwards that they were kept.
#![forbid(unsafe_code)]

pub mod audit;
pub mod delegate;
pub mod learn;
pub mod mission;
pub mod rules;
pub mod runner;
pub mod usage;
pub mod verify;
