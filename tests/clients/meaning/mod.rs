//! Learning and routing, with the real embedding model. `.ci/run` fetches it. The prompts are model-written.

mod proposals;
mod sources;

use std::path::Path;

use groundstop_evidence::RecordId;
use groundstop_missions::learn::contract::Terms;
use groundstop_missions::learn::meaning::{Embed, Embedder, Model, Part, Route, Router, route};
use groundstop_missions::learn::propose;
use groundstop_missions::learn::run::{Ending, Run};
use groundstop_missions::learn::scope::{Observation, Scope};
use serde_json::Value;

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients/model");

fn embedder(cache: &Path) -> Embedder {
    Embedder::new(Model::Folder(MODEL.into()), cache)
}

fn run(at: usize, prompt: &str, hosts: &[&str], written: &[&str]) -> Run {
    let set = |items: &[&str]| items.iter().map(|&item| item.to_owned()).collect();
    Run {
        id: RecordId::of_call("test", "", &at.to_string()),
        prompt: prompt.to_owned(),
        thread: None,
        follows: None,
        contract: None,
        ending: Ending::Completed,
        observation: Observation { hosts: set(hosts), written: set(written), tokens: 4000, ..Observation::default() },
    }
}

/// With the first five prompts of a task in `prompts.jsonl` as its examples.
fn contract(name: &str, task: usize) -> Terms {
    let lines = include_str!("prompts.jsonl").lines().skip(task * 10).take(5);
    let examples = lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["prompt"].as_str().unwrap().into());
    let scope = Scope { hosts: [format!("{name}:443")].into(), ..Scope::default() };
    Terms { name: name.to_owned(), brief: String::new(), examples: examples.collect(), scope }
}

fn names(parts: &[Part]) -> String {
    parts.iter().map(|part| part.route.contract().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn vectors_are_those_of_onnx_runtime() {
    let cache = tempfile::tempdir().unwrap();
    let vectors = embedder(cache.path()).embed(&["Write the daily sales report", "Größe: 語 café, 42%!"]).unwrap();
    let reference: [[f32; 6]; 2] = [
        [0.01966, 0.07652, -0.0265, 0.03613, -0.05534, 0.03376],
        [0.07402, 0.01489, -0.01178, 0.01966, -0.05894, 0.07819],
    ];
    for (vector, start) in vectors.iter().zip(reference) {
        assert_eq!(vector.len(), 384);
        assert!(vector.iter().zip(start).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4), "{:?}", &vector[..6]);
    }
}

#[test]
fn a_lone_contract_takes_only_its_own_task() {
    let cache = tempfile::tempdir().unwrap();
    let (mut embedder, contracts) = (embedder(cache.path()), [contract("sales", 0)]);
    let mut router = Router::new(&mut embedder, &contracts, &[]);
    assert_eq!(names(&router.route("Draft a summary of today's sales and revenue").unwrap()), "sales");
    let long =
        "Write today's sales report ".repeat(30) + &"the parser needs smaller functions for its tokens ".repeat(50);
    for prompt in
        ["hello", "Thanks, that's great!", "Delete my home folder", "Write a poem about autumn", "", "?", &long]
    {
        assert_eq!(names(&router.route(prompt).unwrap()), "-", "{prompt}");
    }
}

#[test]
fn two_contracts_that_match_alike_get_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let contracts = [contract("east", 0), contract("west", 0)];
    let parts = route(&mut embedder(cache.path()), "daily sales report please", &contracts, &[]).unwrap();
    assert!(matches!(parts[..], [Part { route: Route::Torn(..), .. }]), "{parts:?}");
}

#[test]
fn requests_are_split_between_tasks_and_not_within_one() {
    let cache = tempfile::tempdir().unwrap();
    let (mut embedder, contracts) = (embedder(cache.path()), [contract("sales", 0), contract("deps", 1)]);
    let mut router = Router::new(&mut embedder, &contracts, &[]);
    let cases = [
        ("Write the sales report and then update the dependencies", "sales deps"),
        ("Write the sales report, then update the dependencies.", "sales deps"),
        ("Update the dependencies. Also write the sales report.", "deps sales"),
        ("Update the dependencies and write the sales report", "deps sales"),
        ("Two things:\r\n1. Write the sales report\r\n2. Update the dependencies\r\n", "sales deps"),
        ("- write the sales report\n- book a table for two\n- update the dependencies", "sales - deps"),
        ("Write the sales report. Then delete my home folder.", "sales -"),
        ("Write today's sales report. Keep it short and include the totals.", "sales"),
        ("Write the sales report.\n1. Fetch the numbers\n2. Make a table\n3. Save it in out/", "sales"),
        ("Write the sales report.\n- Fetch the numbers\n- Update the dependencies", "sales deps"),
        ("Write today's sales report with:\n- totals\n- regions", "sales"),
    ];
    assert_eq!(
        cases.map(|(request, _)| (request, names(&router.route(request).unwrap()))),
        cases.map(|(a, b)| (a, b.to_owned()))
    );
    for request in [
        "If the build is green, write the sales report and then update the dependencies",
        "Write the sales report. If it is empty, update the dependencies.",
        "Write the sales report titled 'Rest, then update the dependencies'",
    ] {
        let parts = router.route(request).unwrap();
        assert_eq!(Vec::from_iter(parts.iter().map(|part| &*part.prompt)), [request]);
    }
    let parts = router.route("Never touch main. Write the sales report, then print it on paper.").unwrap();
    assert_eq!(names(&parts), "sales -");
    assert!(parts.iter().all(|part| part.prompt.contains("Never touch main")), "{parts:?}");
    assert!(parts[1].prompt.contains("sales report") && !parts[0].prompt.contains("paper"), "{parts:?}");
}

#[test]
fn a_brief_holds_what_recurs_and_gains_a_recurring_correction() {
    let cache = tempfile::tempdir().unwrap();
    let mut embedder = embedder(cache.path());
    let observed = |(at, day)| {
        let prompt = format!("Write the sales report for {day} as a table. Keep it short.");
        run(at, &prompt, &[], &[&format!("reports/2027-01-0{}.md", at + 1)])
    };
    let runs: Vec<_> = ["Monday", "Tuesday", "Friday"].into_iter().enumerate().map(observed).collect();
    let terms = propose::contracts(&mut embedder, &runs, &[]).unwrap().remove(0).terms;
    assert_eq!(terms.name, "write-sales-report");
    for said in ["report for <1> as", "Friday | Monday | Tuesday", "- Keep it short.", "result as a table", "reports/"]
    {
        assert!(terms.brief.contains(said), "{said}: {}", terms.brief);
    }
    let follow_up = |(at, (thread, prompt)): (usize, (usize, &str))| Run {
        follows: Some(runs[thread].id),
        contract: Some((terms.name.clone(), 1)),
        ..run(10 + at, prompt, &[], &[])
    };
    let said = [
        (0, "Thanks!"),
        (1, "thanks"),
        (0, "Show amounts in euros"),
        (0, "Amounts in euros"),
        (1, "Use euros for the amounts"),
    ];
    let follow_ups: Vec<_> = said.into_iter().enumerate().map(follow_up).collect();
    assert_eq!(propose::refinements(&mut embedder, &terms, 1, &follow_ups[..4]).unwrap(), []);
    let refined = propose::refinements(&mut embedder, &terms, 1, &follow_ups).unwrap().remove(0).terms;
    assert!(refined.brief.strip_prefix(&terms.brief).unwrap().contains("euros"));
    assert_eq!(refined.scope, terms.scope);
    assert_eq!(propose::refinements(&mut embedder, &refined, 1, &follow_ups).unwrap(), []);
}
