//! Measures learning and routing on a file of prompts: `cargo run --release --example routing -- FILE [MODEL_FOLDER]`.
//!
//! Each line is `{"prompt": "…", "task": 1, "domains": ["…"]}`. The first seven tenths of each task's prompts are
//! observed runs that reached their `domains`. The rest are routed. Only the scoring sees `task`.
//! With `--cross-validate` the rest are left alone, and each of the seven tenths is routed in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use groundstop_evidence::RecordId;
use groundstop_missions::learn::contract::Terms;
use groundstop_missions::learn::meaning::{Embedder, Model, Router};
use groundstop_missions::learn::propose;
use groundstop_missions::learn::run::{Ending, Run};
use groundstop_missions::learn::scope::Observation;
use serde::Deserialize;

/// The points of the curve.
const MARGINS: [f32; 8] = [-1.0, 0.0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.8];

#[derive(Deserialize)]
struct Case {
    prompt: String,
    task: serde_json::Value,
    domains: BTreeSet<String>,
}

#[derive(Default)]
struct Tally {
    asked: usize,
    routed: usize,
    split: usize,
    wrong_scope: usize,
    /// To a contract that was mostly learned from another task.
    wrong_task: usize,
    /// To a contract that was learned from no prompt of its task.
    foreign_task: usize,
}

#[derive(Default)]
struct Results {
    contracts: usize,
    /// Those with a domain that one of their runs did not need.
    too_wide: usize,
    standard: Tally,
    curve: [Tally; MARGINS.len()],
    /// How often prompts of one task went to a contract of another.
    misroutes: BTreeMap<(String, String), usize>,
}

fn main() -> ExitCode {
    measure().inspect_err(|error| eprintln!("routing: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn measure() -> Result<(), Box<dyn Error>> {
    let (flags, paths): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|argument| argument == "--cross-validate");
    let file = paths.first().ok_or("usage: routing [--cross-validate] FILE [MODEL_FOLDER]")?;
    let text = fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
    let cases = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter::<Case>();
    let cases = cases.collect::<Result<Vec<_>, _>>().map_err(|error| format!("{file}: {error}"))?;
    let mut tasks: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    cases.iter().enumerate().for_each(|(at, case)| tasks.entry(case.task.to_string()).or_default().push(at));
    let tenths = |wanted: &dyn Fn(usize) -> bool| -> Vec<&Case> {
        let places =
            tasks.values().flat_map(|task| task.iter().enumerate().map(|(nth, &at)| (nth * 10 / task.len(), at)));
        let places: BTreeSet<_> = places.filter(|&(tenth, _)| wanted(tenth)).map(|(_, at)| at).collect();
        places.into_iter().map(|at| &cases[at]).collect()
    };
    let model = paths.get(1).map_or(Model::Standard, |folder| Model::Folder(folder.into()));
    let mut embedder = Embedder::new(model, &env::current_exe()?.with_file_name("routing-vectors"));
    let mut results = Results::default();
    if flags.is_empty() {
        results.add(&mut embedder, &tenths(&|tenth| tenth < 7), &tenths(&|tenth| tenth >= 7))?;
    }
    for fold in (0..7).filter(|_| !flags.is_empty()) {
        results.add(&mut embedder, &tenths(&|tenth| tenth < 7 && tenth != fold), &tenths(&|tenth| tenth == fold))?;
    }
    results.print();
    Ok(())
}

fn observed(at: usize, case: &Case) -> Run {
    Run {
        id: RecordId::of_call("routing", "", &at.to_string()),
        prompt: case.prompt.clone(),
        thread: None,
        follows: None,
        contract: None,
        ending: Ending::Completed,
        observation: Observation { hosts: case.domains.clone(), ..Observation::default() },
    }
}

impl Results {
    fn add(&mut self, embedder: &mut Embedder, learning: &[&Case], held_out: &[&Case]) -> Result<(), Box<dyn Error>> {
        let runs: Vec<_> = learning.iter().enumerate().map(|(at, case)| observed(at, case)).collect();
        let case_of: BTreeMap<_, _> = runs.iter().map(|run| run.id).zip(learning).collect();
        let proposals = propose::contracts(embedder, &runs, &[])?;
        let mut learned = BTreeMap::new();
        for proposal in &proposals {
            let (hosts, mut tasks) = (&proposal.terms.scope.hosts, BTreeMap::<String, usize>::new());
            proposal.runs.iter().for_each(|id| *tasks.entry(case_of[id].task.to_string()).or_default() += 1);
            self.too_wide += usize::from(proposal.runs.iter().any(|id| !hosts.is_subset(&case_of[id].domains)));
            learned.insert(&*proposal.terms.name, (hosts, tasks));
        }
        self.contracts += proposals.len();
        let contracts: Vec<Terms> = proposals.iter().map(|proposal| proposal.terms.clone()).collect();
        let mut router = Router::new(embedder, &contracts, &runs);
        let margins = [router.scope_margin].into_iter().chain(MARGINS);
        for (nth, (margin, tally)) in margins.zip([&mut self.standard].into_iter().chain(&mut self.curve)).enumerate() {
            router.scope_margin = margin;
            for case in held_out {
                let parts = router.route(&case.prompt)?;
                // A request that was split is wrong if any of its contracts is.
                let reached: Vec<_> = parts.iter().filter_map(|part| learned.get(part.route.contract()?)).collect();
                let task = case.task.to_string();
                let mains = reached.iter().filter_map(|(_, tasks)| tasks.iter().max_by_key(|(_, count)| **count));
                let other = mains.map(|(main, _)| main).find(|main| **main != task);
                tally.asked += 1;
                tally.routed += usize::from(!reached.is_empty());
                tally.split += usize::from(parts.len() > 1);
                tally.wrong_scope += usize::from(reached.iter().any(|(hosts, _)| **hosts != case.domains));
                tally.foreign_task += usize::from(reached.iter().any(|(_, tasks)| !tasks.contains_key(&task)));
                tally.wrong_task += usize::from(other.is_some());
                if let Some(other) = other.filter(|_| nth == 0) {
                    *self.misroutes.entry((task, other.clone())).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    fn print(&self) {
        let share = |part: usize, whole: usize| format!("{part} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64);
        println!("{} contracts, of which {} are wider than one of their runs needed", self.contracts, self.too_wide);
        println!("{} prompts to route\n", self.standard.asked);
        println!("| Scope margin | Routed | Split | Wrong scope | Mostly another task | None of its task |");
        println!("|---|--:|--:|--:|--:|--:|");
        let curve = MARGINS.iter().map(f32::to_string).zip(&self.curve);
        for (margin, tally) in [("standard".to_owned(), &self.standard)].into_iter().chain(curve) {
            let wrong =
                [tally.wrong_scope, tally.wrong_task, tally.foreign_task].map(|count| share(count, tally.routed));
            println!("| {margin} | {} | {} | {} |", share(tally.routed, tally.asked), tally.split, wrong.join(" | "));
        }
        let misroutes = self.misroutes.iter().map(|((from, to), count)| format!("{from}→{to} ×{count}"));
        println!("\nMisroutes by task: {}", misroutes.collect::<Vec<_>>().join(", "));
    }
}
