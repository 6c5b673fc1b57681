//! Learned scopes: contract files, and the splitting of requests.

use std::path::Path;

use groundstop_missions::learn::book::Document;
use groundstop_missions::learn::contract::Terms;
use groundstop_missions::learn::meaning::{Embed, Error, route};

use super::Target;
use crate::seeds;

const SUBJECTS: [&str; 2] = ["report", "tests"];
const REQUESTS: [&str; 3] = [
    "Write the report, and then fix the tests. Don't touch `a, b`.",
    "Please do these:\n1. Write the report (e.g. “a”)\n  - keep it short\n- [ ] If it fails, write the tests; otherwise stop",
    "First, write the tests. Also, can you write the report? Once that’s done, email it.",
];

pub fn targets() -> Vec<Target> {
    let samples = || seeds::texts("tests/fuzz/samples/contract.toml");
    vec![
        Target::of_text("contract", &["missions/src/learn/book/file.rs"], samples, contract),
        Target::of_text(
            "request",
            &["missions/src/learn/meaning/clauses.rs"],
            || REQUESTS.map(String::from).into(),
            request,
        ),
    ]
}

/// Stands in for the model: a text means whichever subjects it names.
struct BySubject;

impl Embed for BySubject {
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let vector = |text: &&str| {
            let [report, tests] = SUBJECTS.map(|subject| text.contains(subject));
            let length = if report && tests { 2f32.sqrt() } else { 1.0 };
            [report, tests, !report && !tests].map(|has| f32::from(has) / length).to_vec()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

fn request(text: &str) {
    let contracts = SUBJECTS.map(|name| Terms {
        name: name.into(),
        brief: String::new(),
        examples: vec![format!("Write the {name}")],
        scope: Default::default(),
    });
    let parts = route(&mut BySubject, text, &contracts, &[]).unwrap();
    assert!(parts.len() > 1 || parts[0].prompt == text, "{parts:?}");
    assert!(parts.len() == 1 || parts.iter().all(|part| !part.prompt.trim().is_empty()), "{parts:?}");
}

fn contract(text: &str) {
    let parse = |text: &str| Document::parse(Path::new("contract.toml"), text, None);
    let Ok(mut document) = parse(text) else { return };
    document.is_signed("", Path::new("/"));
    document.terms.scope.writable.insert("added".to_owned());
    document.terms.scope.tokens = document.terms.scope.tokens / 2 + 1;
    document.terms.examples.push("One \"more\"\nexample".to_owned());
    document.count_as_learned();
    let read = parse(&document.text().unwrap()).unwrap();
    assert_eq!((read.terms, read.learned, read.decision), (document.terms, document.learned, document.decision));
}
