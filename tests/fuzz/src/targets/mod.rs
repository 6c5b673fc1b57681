//! What can be fuzzed. A target panics where a reader does, or where something that must always hold does not.

mod agents;
mod evaluator;
mod evidence;
mod learning;
mod proxy;
mod rules;

use std::fs;

use groundstop_evidence::Places;

type Run = Box<dyn Fn(&[u8]) + Send + Sync>;

pub struct Target {
    pub name: &'static str,
    /// The paths in the checkout from which its dictionary is drawn.
    pub sources: &'static [&'static str],
    pub seeds: Box<dyn Fn() -> Vec<Vec<u8>> + Send + Sync>,
    pub run: Run,
}

impl Target {
    fn of_bytes<S: Into<Vec<u8>>>(
        name: &'static str,
        sources: &'static [&'static str],
        seeds: impl Fn() -> Vec<S> + Send + Sync + 'static,
        run: impl Fn(&[u8]) + Send + Sync + 'static,
    ) -> Self {
        Self { name, sources, seeds: Box::new(move || seeds().into_iter().map(S::into).collect()), run: Box::new(run) }
    }

    /// Bytes that are not UTF-8 become U+FFFD, and NUL a space, as either would be refused unread.
    fn of_text(
        name: &'static str,
        sources: &'static [&'static str],
        seeds: impl Fn() -> Vec<String> + Send + Sync + 'static,
        run: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::of_bytes(name, sources, seeds, move |input| run(&String::from_utf8_lossy(input).replace('\0', " ")))
    }
}

pub fn all() -> impl Iterator<Item = Target> {
    [
        evaluator::targets(),
        rules::targets(),
        agents::targets(),
        evidence::targets(),
        learning::targets(),
        proxy::targets(),
    ]
    .into_iter()
    .flatten()
}

/// The guard's folders, with nothing in them.
fn empty_places() -> Places {
    let places = Places::find().unwrap();
    for folder in [&places.state_dir, &places.config_dir] {
        fs::remove_dir_all(folder).ok();
    }
    places
}

/// The text as an editor on Windows would save it, unless it has some of that already.
fn as_on_windows(text: &str) -> Option<String> {
    (!text.contains(['\r', '\u{feff}'])).then(|| format!("\u{feff}{}", text.replace('\n', "\r\n")))
}
