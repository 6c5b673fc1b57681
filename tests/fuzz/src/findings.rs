//! Keeps the shortest input for each place that panics, and goes on, so that one fault does not hide the next.

use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::jail::FINDINGS;

/// Where the current input first panicked, and with what message.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

/// The hook also sees a panic that the guard catches itself.
pub fn catch_panics() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|at| format!("{}-{}", at.file().rsplit("src/").next().unwrap(), at.line()));
        PANIC.lock().unwrap().get_or_insert((place.unwrap_or_default().replace('/', "-"), panic.to_string()));
    }));
}

pub fn passes(input: &[u8], run: impl FnOnce(&[u8])) -> bool {
    panic::catch_unwind(AssertUnwindSafe(|| run(input))).ok();
    let Some((place, message)) = PANIC.lock().unwrap().take() else { return true };
    let path = format!("{FINDINGS}/panic-{place}");
    if !fs::metadata(&path).is_ok_and(|kept| kept.len() <= input.len() as u64) {
        fs::write(&path, input).unwrap();
        fs::write(path + ".txt", message + "\n").unwrap();
    }
    false
}
