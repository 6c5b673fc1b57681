//! Which runs are one task: those that mean the same and used the same.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::footprint::Footprint;
use super::space::Similarities;
use super::words::wording;

/// Two ways of asking for one thing are about this alike, or more.
const RELATED: f32 = 0.45;
/// One way of asking with other names and numbers in it is this alike.
const CLOSE: f32 = 0.7;
/// With this many close wordings, a group is a task in its own right.
const SETTLED_WORDINGS: usize = 3;

pub struct Group {
    pub members: Vec<usize>,
    /// It takes in other groups, but none that is settled too.
    pub is_settled: bool,
}

impl Group {
    pub fn of(member: usize) -> Self {
        Self { members: vec![member], is_settled: false }
    }
}

/// Each task's runs, by their places in `prompts`. Runs that differ in a host, a secret or a top folder are never one.
pub fn tasks(prompts: &[&str], used: &[Footprint], similarities: &Similarities) -> Vec<Vec<usize>> {
    let mut alike: BTreeMap<Footprint, Vec<Group>> = BTreeMap::new();
    for (at, used) in used.iter().enumerate() {
        alike.entry(used.shapes()).or_default().push(Group::of(at));
    }
    let mut by_area: BTreeMap<Footprint, Vec<Group>> = BTreeMap::new();
    for (shapes, runs) in alike {
        let mut groups = merge(runs, similarities, CLOSE);
        // Writing the same files is a sign of one task. Without it, only the words can tell two tasks apart.
        for group in groups.iter_mut().filter(|_| shapes.paths.is_empty()) {
            let wordings: BTreeSet<_> = group.members.iter().map(|&at| wording(prompts[at])).collect();
            group.is_settled = wordings.len() >= SETTLED_WORDINGS;
        }
        let groups = merge(groups, similarities, RELATED).into_iter();
        // A task whose files recur stays apart from another such. One that writes new files each time comes together.
        let groups = groups.map(|group| Group { is_settled: group.members.len() > 1, ..group });
        by_area.entry(shapes.areas()).or_default().extend(groups);
    }
    let groups = by_area.into_values().flat_map(|groups| merge(groups, similarities, RELATED));
    let mut tasks: Vec<_> = groups.map(|group| group.members).collect();
    tasks.iter_mut().for_each(|members| members.sort_unstable());
    tasks.sort_unstable();
    tasks
}

/// The pairs of members between two groups.
#[derive(Clone, Copy)]
struct Link {
    total: f32,
    pairs: u32,
    near: u32,
}

/// Joins groups, the most alike on average first, while more than half of the pairs between two are at least `least`
/// alike. One text that is near two unrelated groups is in at most half of those pairs, so it cannot join them.
pub fn merge(groups: Vec<Group>, similarities: &Similarities, least: f32) -> Vec<Group> {
    let link = |one: &Group, other: &Group| {
        let pairs = one.members.iter().flat_map(|&one| other.members.iter().map(move |&other| (one, other)));
        pairs.map(|(one, other)| similarities.between(one, other)).fold(
            Link { total: 0.0, pairs: 0, near: 0 },
            |link, pair| Link {
                total: link.total + pair,
                pairs: link.pairs + 1,
                near: link.near + u32::from(pair >= least),
            },
        )
    };
    let mut links: Vec<Vec<_>> =
        groups.iter().map(|one| groups.iter().map(|other| link(one, other)).collect()).collect();
    // The bits of floats that are not negative sort as the floats do.
    let offer = |link: Link, one: usize, other: usize| {
        let mean = (link.total / link.pairs as f32).max(0.0);
        (link.near * 2 > link.pairs).then_some((mean.to_bits(), one, other, link.pairs))
    };
    let pairs = (0..groups.len()).flat_map(|one| (0..one).map(move |other| (one, other)));
    let mut offers: BinaryHeap<_> = pairs.filter_map(|(one, other)| offer(links[one][other], one, other)).collect();
    let mut groups: Vec<_> = groups.into_iter().map(Some).collect();
    while let Some((_, kept, gone, pairs)) = offers.pop() {
        let Ok([Some(one), Some(other)]) = groups.get_disjoint_mut([kept, gone]) else { continue };
        // An offer from before either grew is out of date.
        if pairs != links[kept][gone].pairs || one.is_settled && other.is_settled {
            continue;
        }
        one.members.append(&mut other.members);
        one.is_settled |= other.is_settled;
        groups[gone] = None;
        for third in (0..groups.len()).filter(|&third| third != kept && groups[third].is_some()) {
            let (one, other) = (links[kept][third], links[gone][third]);
            let both =
                Link { total: one.total + other.total, pairs: one.pairs + other.pairs, near: one.near + other.near };
            (links[kept][third], links[third][kept]) = (both, both);
            offers.extend(offer(both, kept, third));
        }
    }
    groups.into_iter().flatten().collect()
}
