//! Plays the user who runs `groundstop allow` at a terminal.

use super::terminal::Terminal;

pub const QUESTION: &str = "[y/N] ";
/// Shell text that prints the line which a detached program writes to `/tmp/said`.
pub const AWAIT_SAID: &str = "timeout 60 sh -c 'until grep -s user /tmp/said; do sleep 0.1; done'";

/// The id that a refusal says the user can allow.
#[track_caller]
pub fn offered(refusal: &str) -> String {
    let (_, rest) = refusal.split_once("`groundstop allow ").unwrap_or_else(|| panic!("no offer in: {refusal}"));
    rest[..16].to_owned()
}

/// Says yes, and returns what was shown before the question.
#[track_caller]
pub fn allow(args: &[&str]) -> String {
    let mut terminal = Terminal::start(&[&["groundstop", "allow"], args].concat());
    let shown = terminal.expect(QUESTION);
    terminal.press("y\n").expect("Allowed");
    assert!(terminal.finish().success());
    shown
}
