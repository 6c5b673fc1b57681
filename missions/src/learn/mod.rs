//! Learned scopes: runs are observed, those that recur become contracts, and a contract's runs are held to it.

pub mod book;
pub mod contract;
pub mod dispatch;
pub mod enclosure;
mod hide;
pub mod meaning;
pub mod propose;
pub mod run;
pub mod runs;
pub mod scope;
