//! Whether a worker's answer counts: its citations first, then the assertions, then a blind audit of the rest.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use groundstop_evidence::redact;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::projection::Projection;
use super::result::{Cause, Citation, Delegation, Finding};
use super::source::bytes_of;
use crate::audit::blind::{self, Exhibit, Packet, Verdict, ids, sha256};
use crate::runner::{Options, object};

const MAX_CLAIMS: usize = 50;
const MAX_CITATIONS: usize = 20;
/// The auditor gets the cited files whole while they fit in this, since genuine lines can mislead out of their place.
const MAX_WHOLE_BYTES: usize = 128 << 10;
const CONTEXT_LINES: usize = 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    assertions: Vec<Decided>,
    claims: Vec<Claim>,
}

#[derive(Serialize, Deserialize)]
struct Decided {
    id: String,
    holds: bool,
    citations: Vec<Citation>,
}

#[derive(Serialize, Deserialize)]
struct Claim {
    text: String,
    citations: Vec<Citation>,
}

/// An assertion, as a program has settled it.
pub(super) struct Settled {
    pub id: String,
    pub statement: String,
    pub path: String,
    pub expression: Regex,
    pub holds: bool,
}

pub(super) fn schema() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let list = |properties| json!({"type": "array", "items": object(properties)});
    let citations =
        list(json!({"path": text, "sha256": text, "start_line": number, "end_line": number, "excerpt": text}));
    object(json!({
        "assertions": list(json!({"id": text, "holds": {"type": "boolean"}, "citations": citations})),
        "claims": list(json!({"text": text, "citations": citations})),
    }))
}

pub(super) struct Examiner<'a> {
    pub projection: &'a Projection,
    pub assertions: &'a [Settled],
    pub root: &'a Path,
    pub user_home: &'a Path,
}

impl Examiner<'_> {
    /// Gives `result` the claims, and a reason for every fault. `audit` is asked for only if there is none so far.
    pub fn examine(&self, reply: Reply, result: &mut Delegation, audit: impl FnOnce() -> Options) {
        self.take_in(reply, result);
        if result.reasons.is_empty() {
            self.check_citations(result);
            self.check_sources(result);
            self.check_assertions(result);
        }
        if result.reasons.is_empty() && result.claims.len() > self.assertions.len() {
            self.audit(result, &audit());
            self.check_sources(result);
        }
        for cited in result.claims.iter_mut().flat_map(|claim| &mut claim.citations) {
            [&mut cited.path, &mut cited.sha256, &mut cited.excerpt].into_iter().for_each(|text| *text = redact(text));
        }
    }

    /// The assertions come first, in their order.
    fn take_in(&self, Reply { mut assertions, claims }: Reply, result: &mut Delegation) {
        let is_whole = assertions.len() == self.assertions.len();
        for Settled { id, statement, .. } in self.assertions {
            let Some(at) = assertions.iter().position(|decided| decided.id == *id) else { continue };
            let Decided { id, holds, citations } = assertions.swap_remove(at);
            result.claims.push(Finding { id, text: statement.clone(), holds, citations });
        }
        if !is_whole || !assertions.is_empty() {
            result.fault(Cause::InvalidOutput, "the worker did not decide each assertion exactly once");
        }
        if claims.len() > MAX_CLAIMS {
            return result.fault(Cause::OutputLimit, format!("the worker made more than {MAX_CLAIMS} claims"));
        }
        let finding = |(id, Claim { text, citations })| Finding { id, text: redact(&text), holds: true, citations };
        result.claims.extend(ids('C', claims.len()).into_iter().zip(claims).map(finding));
        if result.claims.is_empty() || result.claims.iter().any(|claim| claim.text.trim().is_empty()) {
            result.fault(Cause::InvalidOutput, "the worker made no claim, or an empty one");
        } else if result.claims.iter().any(|claim| claim.citations.len() > MAX_CITATIONS) {
            result.fault(Cause::OutputLimit, format!("a claim has more than {MAX_CITATIONS} citations"));
        }
    }

    fn check_citations(&self, result: &mut Delegation) {
        let mut faults = Vec::new();
        for Finding { id, holds, citations, .. } in &mut result.claims {
            if *holds && citations.is_empty() {
                faults.push((Cause::Uncited, format!("{id} cites nothing")));
            }
            for (number, citation) in (1..).zip(citations) {
                match self.genuine_lines(citation) {
                    Ok(lines) => citation.excerpt = lines,
                    Err(fault) => faults.push((Cause::ForgedCitation, format!("{id}, citation {number}: {fault}"))),
                }
            }
        }
        faults.into_iter().for_each(|(cause, text)| result.fault(cause, text));
    }

    /// Only the space at the ends of lines may differ.
    fn genuine_lines(&self, citation: &Citation) -> Result<String, String> {
        let Citation { path, sha256, start_line, end_line, excerpt } = citation;
        let file = self.projection.files.get(path).ok_or("the worker was not given that file")?;
        let lines: Vec<_> = file.text.lines().collect();
        let range = start_line.checked_sub(1).filter(|start| start < end_line).and_then(|it| lines.get(it..*end_line));
        let cited = range.ok_or_else(|| format!("{path} has no such lines"))?.join("\n");
        if !sha256.eq_ignore_ascii_case(&file.sha256) {
            Err(format!("the hash is not that of {path}"))
        } else if cited.trim().is_empty()
            || !cited.trim().lines().map(str::trim).eq(excerpt.trim().lines().map(str::trim))
        {
            Err(format!("the excerpt is not what {path}:{start_line}-{end_line} says"))
        } else {
            Ok(cited)
        }
    }

    fn check_sources(&self, result: &mut Delegation) {
        let cited = result.claims.iter().flat_map(|claim| &claim.citations).map(|citation| citation.path.clone());
        let relied_on: BTreeSet<_> = cited.chain(self.assertions.iter().map(|it| it.path.clone())).collect();
        for (path, file) in relied_on.iter().filter_map(|path| self.projection.files.get_key_value(path)) {
            if !bytes_of(self.root, path).is_ok_and(|now| sha256(now) == file.sha256) {
                result.fault(Cause::StaleSource, format!("{path} has changed since the worker was given it"));
            }
        }
    }

    fn check_assertions(&self, result: &mut Delegation) {
        for (at, Settled { id, path, expression, holds, .. }) in self.assertions.iter().enumerate() {
            let Some(said) = result.claims.get_mut(at).filter(|said| said.holds == *holds) else {
                result.fault(Cause::FailedAssertion, format!("{id}: the worker's answer is not what {path} shows"));
                continue;
            };
            let had_citations = !said.citations.is_empty();
            // No audit sees these, so one that shows nothing must not be passed on as proof.
            said.citations.retain(|cited| cited.path == *path && *holds && expression.is_match(&cited.excerpt));
            if *holds && had_citations && said.citations.is_empty() {
                result.fault(Cause::Uncited, format!("{id} does not cite the lines of {path} that show it"));
            }
        }
    }

    fn audit(&self, result: &mut Delegation, options: &Options) {
        let claims = result.claims[self.assertions.len()..].to_vec();
        let worded = |claim: &Finding| {
            let places = claim.citations.iter().map(|it| format!("{}:{}-{}", it.path, it.start_line, it.end_line));
            format!("{}\n(Its author cites {}.)", claim.text, places.collect::<Vec<_>>().join(", "))
        };
        let unchecked = |result: &mut Delegation, why: &str| {
            result.fault(Cause::Unchecked, format!("the meaning of the claims could not be checked{why}"));
        };
        let packet = match Packet::new(&claims.iter().map(worded).collect::<Vec<_>>(), &self.exhibits(&claims)) {
            Ok(packet) => packet,
            Err(error) => return unchecked(result, &format!(": {error}")),
        };
        let opinions = match packet.judge(self.user_home, options) {
            Ok(answer) => answer.value,
            Err(blind::Error::Run(failure)) => {
                unchecked(result, "");
                return result.failed("the audit", &failure);
            }
            Err(error) => {
                result.detail = Some(error.to_string());
                return unchecked(result, ": the audit's own answer was rejected");
            }
        };
        for (Finding { id, citations, .. }, opinion) in claims.into_iter().zip(opinions) {
            let is_cited = |source: &str| citations.iter().any(|citation| source_of(&citation.path) == source);
            match opinion.verdict {
                Verdict::Supports if opinion.citations.iter().any(|it| is_cited(&it.source)) => {}
                Verdict::Contradicts => {
                    result.fault(
                        Cause::Contradicted,
                        format!("{id}: the blind audit finds that the files contradict it"),
                    );
                }
                _ => result.fault(Cause::Unchecked, format!("{id}: the blind audit cannot tell it from what it cites")),
            }
            result.opinions.push((id, opinion));
        }
    }

    /// Text of the projection, never the worker's own copy of it.
    fn exhibits(&self, claims: &[Finding]) -> Vec<Exhibit> {
        let citations = || claims.iter().flat_map(|claim| &claim.citations);
        let cited: BTreeSet<_> = citations().map(|citation| &citation.path).collect();
        let (mut exhibits, mut room) = (Vec::new(), MAX_WHOLE_BYTES);
        for (path, file) in cited.iter().filter_map(|path| self.projection.files.get_key_value(*path)) {
            let is_whole = room.checked_sub(file.text.len()).map(|left| room = left).is_some();
            let near = |it: &Citation| it.start_line.saturating_sub(CONTEXT_LINES)..=it.end_line + CONTEXT_LINES;
            let shown: Vec<_> = citations().filter(|it| it.path == *path).map(near).collect();
            let mut text = if is_whole { "The complete file.\n" } else { "Only parts of the file.\n" }.to_owned();
            for (number, line) in file.numbered().filter(|(at, _)| is_whole || shown.iter().any(|it| it.contains(at))) {
                writeln!(text, "{number}: {line}").ok();
            }
            exhibits.push(Exhibit { source: source_of(path), text });
        }
        let scope =
            format!("The author had {} files. The {} cited are shown.", self.projection.files.len(), cited.len());
        let settled = |it: &Settled| format!("\nA program found this to be {}: {}", it.holds, it.statement);
        let text = scope + &self.assertions.iter().map(settled).collect::<String>();
        exhibits.push(Exhibit { source: "scope of the evidence".to_owned(), text });
        exhibits
    }
}

fn source_of(path: &str) -> String {
    redact(&format!("file {path}"))
}
