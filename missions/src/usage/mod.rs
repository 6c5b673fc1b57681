//! What a session really used: each request once, under the agent that made it.

mod account;
mod report;
mod trail;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use account::{Account, Requests};
use groundstop_agents::transcript::{Mark, Transcript};
pub use report::{Agent, Gap, Naive, Report, Tally};
use trail::Trail;

/// Accounts for `root` and the subagents below it. Fails only if `root` itself cannot be read.
pub fn usage(root: &Transcript) -> io::Result<Report> {
    let relatives = root.relatives();
    let files = in_tree_order(root, relatives.subagents.iter().chain(&relatives.strays));
    let threads: HashSet<&str> = files.iter().map(|(file, _)| file.thread.as_str()).collect();
    let sources: HashSet<&str> = files.iter().filter_map(|(file, _)| source_of(file)).collect();
    let (mut report, mut requests) = (Report::new(root), Requests::default());
    let (mut trails, mut absent) = (HashMap::new(), BTreeMap::new());

    // What it was forked from is another session's use, and is read only to know its counters again.
    if let Some(source) = source_of(root).and_then(|thread| root.relative(thread)) {
        let mut trail = Trail::default();
        let read = source.read_tokens(|event| {
            if let Mark::Counter { total, .. } = event.kind {
                trail.push(total, event.time);
            }
        });
        trails.extend(read.ok().map(|_| (source.thread, trail)));
    }
    for (file, depth) in files {
        let mut account = Account::new(file, source_of(file).and_then(|it| trails.get(it)), &mut requests, &mut report);
        match file.read_tokens(|event| account.enter(event)) {
            Err(cause) if depth == 0 => return Err(cause),
            Err(cause) => account.gap(None, format!("it cannot be read: {cause}")),
            Ok(_) => {}
        }
        let (trail, started) = account.close(depth);
        if sources.contains(file.thread.as_str()) {
            trails.insert(file.thread.clone(), trail);
        }
        let named = started.into_iter().chain(file.parent.clone().filter(|parent| depth > 0 && !parent.is_empty()));
        absent.extend(named.filter(|thread| !threads.contains(thread.as_str())).map(|thread| (thread, file)));
    }
    for (thread, file) in absent {
        report.gap(file, None, format!("the file of subagent {thread} is missing or unreadable"));
    }
    // A missing ancestor of a fork hides nothing of the fork's own use.
    for name in relatives.missing.iter().filter(|_| root.forked_from.is_none()) {
        report.gap(root, None, format!("{name} is missing or unreadable"));
    }
    Ok(report)
}

/// The thread whose history this one may begin with.
fn source_of(file: &Transcript) -> Option<&str> {
    let base = file.forked_from.as_ref().map(|(thread, _)| thread);
    file.copied_from.as_ref().or(base).or(file.parent.as_ref()).map(String::as_str).filter(|it| !it.is_empty())
}

/// Each thread once, with its depth, before those that it started. One whose parent is gone comes under `root`.
fn in_tree_order<'a>(
    root: &'a Transcript,
    others: impl Iterator<Item = &'a Transcript>,
) -> Vec<(&'a Transcript, usize)> {
    let mut threads = HashSet::from([&root.thread]);
    let mut others: Vec<_> = others.filter(|file| threads.insert(&file.thread)).collect();
    others.sort_by_key(|file| (file.started, &file.thread));
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for file in others {
        let parent = file.parent.as_ref().filter(|parent| threads.contains(parent)).unwrap_or(&root.thread);
        children.entry(parent).or_default().push(file);
    }
    let (mut ordered, mut next) = (Vec::new(), vec![(root, 0)]);
    while let Some((file, depth)) = next.pop() {
        ordered.push((file, depth));
        next.extend(children.remove(&file.thread).into_iter().flatten().rev().map(|child| (child, depth + 1)));
    }
    ordered
}
