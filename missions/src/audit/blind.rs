//! A model's judgement of claims against evidence. It is told nothing else, so it cannot know what is hoped for.

use std::collections::BTreeSet;
use std::path::Path;

use groundstop_evidence::{printable_json, redact};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::screen::redact_source;
use crate::runner::{self, Answer, Failure, Options, Task, object, quoted, shortened};
use crate::verify::display_as_serialized;

pub const INSTRUCTIONS: &str = include_str!("instructions.md");
pub const MAX_CLAIMS: usize = 200;
pub const MAX_EXHIBITS: usize = 800;
pub const MAX_PROMPT_BYTES: usize = 640 << 10;
const MAX_REASON_BYTES: usize = 1000;

/// One piece of evidence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exhibit {
    /// What it is, such as a file's path.
    pub source: String,
    pub text: String,
}

/// All that the model is shown. Claims are numbered `C1`, `C2`, … and exhibits `E1`, `E2`, …, in the order given.
#[derive(Debug, Clone)]
pub struct Packet {
    claims: Vec<String>,
    exhibits: Vec<Exhibit>,
    sha256: String,
    prompt: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Supports,
    Contradicts,
    Insufficient,
}

display_as_serialized!(Verdict);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opinion {
    pub verdict: Verdict,
    /// The model's words: redacted and cut short, but not escaped.
    pub reason: String,
    pub citations: Vec<Citation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    pub id: String,
    pub source: String,
    /// Of the exhibit's text as it was sent.
    pub sha256: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is too much to judge at once: the limit is {0} {1}")]
pub struct TooLarge(usize, &'static str);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Run(#[from] Failure),
    #[error("the answer cites `{0}`, which was not among the evidence")]
    UnknownCitation(String),
    #[error("the answer names another hash than that of the evidence that was sent")]
    StaleHash,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    sha256: String,
    opinions: Vec<Said>,
}

#[derive(Serialize, Deserialize)]
struct Said {
    claim: String,
    reason: String,
    citations: Vec<String>,
    verdict: Verdict,
}

pub(crate) fn sha256(text: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(text))
}

pub(crate) fn ids(letter: char, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{letter}{number}")).collect()
}

impl Packet {
    /// Redacts the secrets that it recognises. Leaving out secret files is the caller's job.
    pub fn new(claims: &[String], exhibits: &[Exhibit]) -> Result<Self, TooLarge> {
        let bytes = claims.iter().chain(exhibits.iter().flat_map(|it| [&it.source, &it.text])).map(String::len).sum();
        let within = |count: usize, limit, unit| if count > limit { Err(TooLarge(limit, unit)) } else { Ok(()) };
        within(claims.len(), MAX_CLAIMS, "claims")?;
        within(exhibits.len(), MAX_EXHIBITS, "pieces of evidence")?;
        within(bytes, MAX_PROMPT_BYTES, "bytes")?;
        let claims: Vec<_> = claims.iter().map(|claim| redact(claim)).collect();
        let exhibits: Vec<_> =
            exhibits.iter().map(|it| Exhibit { source: redact(&it.source), text: redact_source(&it.text) }).collect();
        // As JSON strings, no text can end its own item or pose as another.
        let list = |items: Vec<Value>| items.iter().flat_map(printable_json).collect::<Vec<_>>().join(",\n");
        let asked = ids('C', claims.len()).into_iter().zip(&claims).map(|(id, text)| json!({"id": id, "text": text}));
        let shown = ids('E', exhibits.len()).into_iter().zip(&exhibits);
        let shown = shown.map(|(id, it)| json!({"id": id, "source": it.source, "text": it.text}));
        let body = format!("\"claims\":[\n{}\n],\"evidence\":[\n{}\n]", list(asked.collect()), list(shown.collect()));
        let sha256 = sha256(&body);
        Ok(Self { prompt: format!("{{{body},\"sha256\":\"{sha256}\"}}\n"), claims, exhibits, sha256 })
    }

    /// Of the claims and the evidence.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    pub fn schema(&self) -> Value {
        let one_of = |values: Value| json!({"type": "string", "enum": values});
        let opinion = object(json!({
            "claim": one_of(json!(ids('C', self.claims.len()))),
            "reason": {"type": "string"},
            "citations": {"type": "array", "items": one_of(json!(ids('E', self.exhibits.len())))},
            "verdict": one_of(json!([Verdict::Supports, Verdict::Contradicts, Verdict::Insufficient])),
        }));
        object(json!({"sha256": {"type": "string"}, "opinions": {"type": "array", "items": opinion}}))
    }

    /// One opinion for each claim, in their order, or none at all. See [`runner::run`] for what it asks of the process.
    pub fn judge(&self, user_home: &Path, options: &Options) -> Result<Answer<Vec<Opinion>>, Error> {
        let task = Task { instructions: INSTRUCTIONS, prompt: &self.prompt, schema: &self.schema(), options };
        let Answer { value, model, usage } = runner::run(user_home, &task)?;
        Ok(Answer { value: self.admit(value)?, model, usage })
    }

    fn admit(&self, reply: Reply) -> Result<Vec<Opinion>, Error> {
        if reply.sha256 != self.sha256 {
            return Err(Error::StaleHash);
        }
        let invalid = |fault: String| Error::Run(Failure::InvalidOutput(format!("the answer {fault}")));
        let (claims, exhibits) = (ids('C', self.claims.len()), ids('E', self.exhibits.len()));
        let mut opinions = vec![None; claims.len()];
        for Said { claim, reason, citations, verdict } in reply.opinions {
            let index = claims.iter().position(|id| *id == claim);
            let index = index.ok_or_else(|| invalid(format!("judges `{}`, which was not a claim", quoted(&claim))))?;
            let find =
                |id: &String| exhibits.iter().position(|it| it == id).ok_or_else(|| Error::UnknownCitation(quoted(id)));
            let cited = citations.iter().map(find).collect::<Result<BTreeSet<_>, _>>()?;
            if cited.is_empty() && verdict != Verdict::Insufficient {
                return Err(invalid(format!("cites nothing for {claim}")));
            }
            let citation = |index: usize| {
                let Exhibit { source, text } = &self.exhibits[index];
                Citation { id: exhibits[index].clone(), source: source.clone(), sha256: sha256(text) }
            };
            let (reason, citations) =
                (shortened(redact(&reason), MAX_REASON_BYTES), cited.into_iter().map(citation).collect());
            if opinions[index].replace(Opinion { verdict, reason, citations }).is_some() {
                return Err(invalid(format!("judges {claim} more than once")));
            }
        }
        let given = |(opinion, id): (Option<_>, _)| opinion.ok_or_else(|| invalid(format!("leaves out {id}")));
        opinions.into_iter().zip(claims).map(given).collect()
    }
}
