//! What the guard costs through each interface: `cargo bench --bench overhead`. Add `-- WORD` to choose rows by name.
//!
//! Each row takes turns with its baseline, so that load on the machine falls on both. `GROUNDSTOP_BENCH_RUNS` sets
//! how often. Everything happens in a throwaway home, and nothing that is executed reaches outside it.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a benchmark fails by panicking")]

mod clients;
mod first_view;
mod measure;
mod place;
mod row;
mod rows;
mod server;

use std::env;

use measure::Times;
use place::Place;
use row::Row;

const GROUNDSTOP: &str = env!("CARGO_BIN_EXE_groundstop");
const SHIM: &str = env!("CARGO_BIN_EXE_groundstop-sh");
const DEFAULT_RUNS: usize = 500;
/// It takes about a tenth of a second a run.
const PEER_RUNS: usize = 15;

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    if let Some(argv) = args.strip_prefix(&[measure::WEIGH.to_owned()]) {
        return measure::print_peak_memory(argv);
    }
    clients::install();
    let words: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    let runs = env::var("GROUNDSTOP_BENCH_RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a number of runs"));
    let build = if cfg!(debug_assertions) { "a debug build, so not representative" } else { "an optimised build" };
    let seconds = measure::ROW_TIME.as_secs();
    println!("{runs} runs of each (of a large job, as many as fit in {seconds} s), in {build}.\n");
    println!(
        "| {:<44} | Baseline  | Median ms |   Ratio | p99 ms | p99 ratio | Peak MiB | Peer ms | Peer MiB | Goal |",
        "Case"
    );
    println!(
        "|{:-<46}|-----------|----------:|--------:|-------:|----------:|---------:|--------:|---------:|------|",
        ""
    );
    for row in rows::all().iter().filter(|row| words.iter().all(|word| row.name.contains(*word))) {
        report(row, runs);
    }
}

fn report(row: &Row, runs: usize) {
    let mut place = Place::new(&row.bulk);
    (row.setup)(&mut place);
    let (mut subject, mut baseline) = (row.subject.start(&place), row.baseline.start(&place));
    let [ours, theirs] = Times::interleaved([&mut subject, &mut baseline], runs.max(row.subject.cases()));
    let mebibytes = subject.peak_mebibytes();
    let peer = row.peer.as_ref().map(|peer| {
        let mut peer = peer.start(&place);
        let [times] = Times::interleaved([&mut peer], PEER_RUNS);
        [times.median(), peer.peak_mebibytes()].map(|figure| format!("{figure:.1}"))
    });
    let [peer_time, peer_memory] = peer.unwrap_or_default();
    println!(
        "| {:<44} | {:<9} | {:>9.2} | {:>6.2}x | {:>6.2} | {:>8.2}x | {mebibytes:>8.1} | {peer_time:>7} | {peer_memory:>8} | {} |",
        row.name,
        row.baseline.program(),
        ours.median(),
        ours.median() / theirs.median(),
        ours.p99(),
        ours.p99() / theirs.median(),
        row.goal.judge(&ours, theirs.median(), mebibytes),
    );
}
