//! What only a person may do to a contract.

use std::fs;
use std::path::{Path, PathBuf};

use groundstop_evidence::Key;
use groundstop_shim::approve::Person;
use groundstop_shim::mission::on_the_record;
use jiff::Timestamp;

use super::{Book, Contract, Decision, Document, Error, Ruling, Status, replace};
use crate::learn::contract::Terms;
use crate::learn::hide::{hide, holds_a_value, without_values};
use crate::learn::scope::Scope;
use crate::mission::user_name;

/// Of a contract that is begun by hand.
const FIRST_CEILING: u64 = 500_000;

/// Each list is added to the contract's own.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub brief: Option<String>,
    pub examples: Vec<String>,
    pub writable: Vec<String>,
    pub hosts: Vec<String>,
    pub secrets: Vec<String>,
    pub tokens: Option<u64>,
    /// Entries to take out of whichever list has them.
    pub remove: Vec<String>,
}

impl Edit {
    fn apply(&self, Terms { name, brief, examples, scope }: &mut Terms) -> Result<(), String> {
        for entry in &self.remove {
            let before = examples.len();
            examples.retain(|example| example != entry);
            let found = [&mut scope.writable, &mut scope.hosts, &mut scope.secrets].map(|list| list.remove(entry));
            if !found.contains(&true) && examples.len() == before {
                return Err(format!("`{name}` has no entry `{entry}` to remove"));
            }
        }
        self.brief.iter().for_each(|new| brief.clone_from(new));
        for example in self.examples.iter().map(|example| hide(example)) {
            if !examples.contains(&example) {
                examples.push(example);
            }
        }
        scope.writable.extend(self.writable.iter().cloned());
        scope.hosts.extend(self.hosts.iter().map(|host| host.to_ascii_lowercase()));
        scope.secrets.extend(self.secrets.iter().cloned());
        scope.tokens = self.tokens.unwrap_or(scope.tokens);
        Ok(())
    }
}

fn blank(name: &str) -> Document {
    let scope = Scope { tokens: FIRST_CEILING, ..Scope::default() };
    Document::new(Terms { name: name.to_lowercase(), brief: String::new(), examples: Vec::new(), scope })
}

fn undecided(document: &Document) -> Document {
    let mut document = document.clone();
    (document.decision, document.learned) = (None, None);
    document
}

/// The shell makes `--secret $TOKEN` into the value, which may well look like a name.
fn refuse_values(document: &Document) -> Result<(), Error> {
    let mistake = "the contract would hold the value of a secret variable; write the variable's name, without `$`";
    if holds_a_value(&document.text()?) { Err(mistake.to_owned().into()) } else { Ok(()) }
}

fn approvable<'c>(contract: &'c Contract, accepted: Option<&str>) -> Result<&'c Document, Error> {
    let (name, candidate) = (&contract.name, contract.candidate()?);
    // Its file may have been edited by any means.
    if !candidate.is_as_learned() {
        refuse_values(&undecided(candidate))?;
    }
    match (contract.acceptance(), accepted) {
        (Some(_), None) => Err(format!("`{name}` has been damaged, so its terms must be read and accepted").into()),
        (wanted, Some(code)) if wanted.as_deref() != Some(code) => {
            Err(format!("that code is not for the terms of `{name}` as they now are; read them again").into())
        }
        _ => Ok(candidate),
    }
}

impl Book<'_> {
    /// Proposes a contract that a person wrote, or a new revision of one. Returns its name.
    pub fn add(&self, _: &Person, path: &Path, text: &str) -> Result<String, Error> {
        let (document, _turn) = (undecided(&Document::parse(path, text, None)?), self.turn()?);
        refuse_values(&document)?;
        let name = document.terms.name.clone();
        let contract = self.find(&name)?;
        if contract
            .as_ref()
            .is_some_and(|it| it.in_force().is_ok_and(|it| it.is_some_and(|it| *it.1 == document.terms)))
        {
            return Err(format!("`{name}` is already approved as this file has it").into());
        }
        self.write(&document)?;
        Ok(name)
    }

    /// Changes the proposal, which starts as the contract stands, or blank. Nothing is written unless it is sound.
    pub fn edit(&self, _: &Person, name: &str, edit: &Edit) -> Result<(), Error> {
        let _turn = self.turn()?;
        let mut document = self.draft(name)?;
        edit.apply(&mut document.terms)?;
        refuse_values(&document)?;
        self.write(&document)?;
        self.drop_idle_proposal(name)
    }

    /// The same, by whatever `editor` does to the proposal's file. One with a mistake stays, to be mended.
    pub fn edit_file(
        &self,
        _: &Person,
        name: &str,
        editor: impl FnOnce(PathBuf) -> Result<(), String>,
    ) -> Result<(), Error> {
        let turn = self.turn()?;
        let is_waiting = self.find(name)?.is_some_and(|contract| contract.proposal.is_some());
        let fresh = if is_waiting { None } else { Some(self.draft(name)?) };
        fresh.iter().try_for_each(|document| self.write(document))?;
        drop(turn);
        let edited = editor(self.proposal_path(&name.to_lowercase()));
        let _turn = self.turn()?;
        self.take_out_values(name)?;
        let contract = self.contract(name)?;
        let proposal = contract.proposal.transpose()?;
        if proposal.zip(fresh).is_some_and(|(proposal, fresh)| proposal.terms == fresh.terms) {
            self.remove_proposal(&contract.name)?;
            edited?;
            return Err("nothing was changed, so nothing is proposed".to_owned().into());
        }
        edited?;
        self.drop_idle_proposal(name)
    }

    /// The rest of the person's edit stays, whether or not it can be parsed.
    fn take_out_values(&self, name: &str) -> Result<(), Error> {
        let path = self.proposal_path(&name.to_lowercase());
        let bytes = fs::read(&path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        if !holds_a_value(&text) {
            return Ok(());
        }
        replace(&path, &without_values(&text))?;
        let mend = "edit it again, and write the variable's name there";
        Err(format!("the value of a secret variable has been taken out of the proposal; {mend}").into())
    }

    fn draft(&self, name: &str) -> Result<Document, Error> {
        let Some(contract) = self.find(name)? else { return Ok(blank(name)) };
        let standing = || Ok(contract.latest().map_or_else(|| blank(name), undecided));
        let mut document = contract.proposal.clone().unwrap_or_else(standing)?;
        document.decision = None;
        Ok(document)
    }

    /// One that says what is in force proposes nothing.
    fn drop_idle_proposal(&self, name: &str) -> Result<(), Error> {
        let contract = self.contract(name)?;
        match (&contract.proposal, contract.in_force()) {
            (Some(Ok(proposal)), Ok(Some((_, terms)))) if proposal.terms == *terms => {
                self.remove_proposal(&contract.name)
            }
            _ => Ok(()),
        }
    }

    /// Records and signs the decision. `agrees` sees the contract as it is at that moment, and can still call it off.
    /// `accepted` is the code that the person was shown with terms that are in doubt.
    pub fn decide(
        &self,
        person: &Person,
        name: &str,
        ruling: Ruling,
        accepted: Option<&str>,
        agrees: impl FnOnce(&Contract) -> Result<(), String>,
    ) -> Result<(), Error> {
        self.contract(name)?;
        let _turn = self.turn()?;
        let contract = self.contract(name)?;
        agrees(&contract)?;
        let (name, status) = (&contract.name, contract.status());
        let waiting = contract.proposal.as_ref().and_then(|proposal| proposal.as_ref().ok());
        let turned_down = waiting.map(|proposal| (Ruling::Rejected, proposal.clone()));
        let decided: Vec<_> = match ruling {
            Ruling::Approved => vec![(ruling, approvable(&contract, accepted)?.clone())],
            Ruling::Retired if matches!(status, Status::Approved | Status::Damaged) => turned_down
                .into_iter()
                .chain([(ruling, contract.latest().map_or_else(|| blank(name), undecided))])
                .collect(),
            _ if contract.proposal.is_some() => turned_down.into_iter().collect(),
            Ruling::Rejected if status == Status::Approved => {
                return Err(
                    format!("no change to `{name}` is proposed; `groundstop contract retire {name}` ends it").into()
                );
            }
            _ => return Err(format!("`{name}` is {status}, and nothing is proposed for it").into()),
        };
        let verb = match ruling {
            Ruling::Approved => "approve",
            Ruling::Rejected => "reject",
            Ruling::Retired => "retire",
        };
        let (key, newest) = (Key::open(self.places)?, contract.revisions.last().map_or(0, |it| it.number));
        let last =
            newest.checked_add(decided.len() as u32).ok_or_else(|| format!("`{name}` has too many revisions"))?;
        on_the_record(person, &self.root, &format!("groundstop contract {verb} {name} # revision {last}"), |record| {
            for ((status, mut document), before) in decided.into_iter().zip(newest..last) {
                let (by, at, signature) = (user_name(), Timestamp::now(), String::new());
                let decision = Decision { status, revision: before + 1, by, at, record, key: key.public(), signature };
                // What is signed must be what is read back.
                document = Document::parse(Path::new(name), &document.text()?, Some(name))?;
                document.decision = Some(decision);
                document.sign(&key, &self.root);
                self.write(&document)?;
            }
            self.remove_proposal(name)
        })
    }
}
