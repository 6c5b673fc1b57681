//! Data that is not on this disk: databases, clusters, clouds, containers and other machines.

mod command;
mod containers;
mod contents;
mod crontab;
mod http;
pub mod made;
mod sql;
mod sql_client;
mod ssh;
mod stores;

pub use command::{Capture, Invocation, is_about};
pub use containers::{chroot, docker, kubectl, nsenter};
pub use contents::Matched;
pub use crontab::crontab;
pub use http::http_loss;
pub use sql::sql_loss;
pub use ssh::{mirror, ssh};

/// The first few of `lost`, for a reader. `None` if there are none.
fn listed(lost: impl IntoIterator<Item = String>) -> Option<String> {
    const SHOWN: usize = 3;
    let mut lost: Vec<_> = lost.into_iter().collect();
    lost.dedup();
    let more = lost.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    lost.truncate(SHOWN);
    (!lost.is_empty()).then(|| lost.join(", ") + &more.unwrap_or_default())
}

/// `code` with its strings emptied, and without what follows `comment` on each line.
fn code_only(code: &str, comment: &str) -> String {
    let (mut kept, mut closer, mut chars) = (String::new(), None, code.char_indices());
    while let Some((at, c)) = chars.next() {
        match closer {
            Some(end) if c == end => closer = None,
            Some(end) if c == '\\' && end != '\n' => drop(chars.next()),
            Some(_) => {}
            None if code[at..].starts_with(comment) => closer = Some('\n'),
            None => {
                closer = matches!(c, '"' | '\'' | '`').then_some(c);
                kept.push(c);
            }
        }
    }
    kept
}
