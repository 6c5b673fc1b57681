//! Takes a forgotten run's prompt out of the contracts that were learned from it.

use std::collections::BTreeSet;
use std::path::Path;

use groundstop_evidence::{Key, RecordId};
use groundstop_policies::read_file;
use groundstop_shim::approve::Person;

use super::{Book, Contract, Document, Error, replace};

const MARK: &str = "[forgotten]";

impl Book<'_> {
    /// No scope changes. The revisions that were sound are signed again.
    pub fn forget(&self, _: &Person, id: RecordId, prompt: &str) -> Result<(), Error> {
        if self.contracts()?.is_empty() {
            return Ok(());
        }
        let _turn = self.turn()?;
        for Contract { name, revisions, proposal } in self.contracts()? {
            match proposal.map(|proposal| proposal.map(|it| without(&it, id, prompt))) {
                Some(Ok(Some(clean))) => replace(&self.proposal_path(&name), &clean.text()?)?,
                Some(Err(_)) => blot_out(&self.proposal_path(&name), prompt)?,
                _ => {}
            }
            for revision in revisions {
                let path = self.revision_path(&name, revision.number);
                let Some(document) = revision.document else {
                    blot_out(&path, prompt)?;
                    continue;
                };
                let Some(mut clean) = without(&document, id, prompt) else { continue };
                if revision.ruling.is_ok() {
                    clean.sign(&Key::open(self.places)?, &self.root);
                }
                replace(&path, &clean.text()?)?;
            }
        }
        Ok(())
    }
}

/// For a file with a mistake in it, where the prompt can only be found as text.
fn blot_out(path: &Path, prompt: &str) -> Result<(), Error> {
    let text = read_file(path).ok().flatten().filter(|text| text.contains(prompt));
    text.map_or(Ok(()), |text| replace(path, &text.replace(prompt, MARK)))
}

/// `None` if it has nothing of the prompt.
fn without(document: &Document, id: RecordId, prompt: &str) -> Option<Document> {
    let mut clean = document.clone();
    // One part of a request has the context of the rest below it.
    let is_own = |example: &String| {
        prompt.strip_prefix(example.trim()).is_some_and(|it| it.is_empty() || it.starts_with("\n\n"))
    };
    let (own, others): (Vec<_>, Vec<_>) = clean.terms.examples.into_iter().partition(is_own);
    let shared: BTreeSet<_> = others.iter().flat_map(|example| example.split_whitespace().map(bare)).collect();
    let mut unique: BTreeSet<_> = own.iter().flat_map(|example| example.split_whitespace().map(bare)).collect();
    unique.retain(|word| !word.is_empty() && !shared.contains(word));
    // A person's own words may happen to hold a short prompt, such as "go on".
    if document.runs().contains(&id) || prompt.split_whitespace().count() > 2 {
        let line = prompt.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in clean.learned.iter_mut().map(|it| &mut it.reason).chain([&mut clean.terms.brief]) {
            *text = text.replace(prompt, MARK).replace(&line, MARK);
        }
    }
    // A brief also quotes pieces of its examples, after a colon.
    let masked = |line: &str| {
        let Some((lead, quoted)) = line.split_once(": ").filter(|_| !line.starts_with('-')) else {
            return line.to_owned();
        };
        let words = quoted.split(' ').map(|word| if unique.contains(&bare(word)) { MARK } else { word });
        format!("{lead}: {}", words.collect::<Vec<_>>().join(" "))
    };
    clean.terms.brief = clean.terms.brief.split('\n').map(masked).collect::<Vec<_>>().join("\n");
    clean.terms.examples = others;
    if document.is_as_learned() {
        clean.count_as_learned();
    }
    (clean != *document).then_some(clean)
}

fn bare(word: &str) -> String {
    word.trim_matches(|mark: char| mark.is_ascii_punctuation()).to_lowercase()
}
