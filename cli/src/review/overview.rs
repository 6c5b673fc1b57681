//! What stands above the list: decisions over time and the rules that fire most, or the facts of one session.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::error::Error;

use askama::Template;
use groundstop_preflight::Decision;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use super::selection::Selection;
use super::tally::{Counts, SLOT_SECONDS, Session, Tally};
use super::{App, Rendered, reports, text};

const MAX_BARS: i64 = 72;
const TOP_RULES: usize = 4;
/// The chart is at least this many seconds wide.
const LEAST_WIDTH: i64 = 3600;
/// A bar's length in minutes. The shortest that needs no more than `MAX_BARS` is taken.
const STEPS: [i64; 8] = [5, 15, 30, 60, 180, 360, 720, DAY];
const DAY: i64 = 1440;
/// Each lane has its own scale, or the few blocks would be lost among the many allowed.
const LANES: [Decision; 3] = [Decision::Blocked, Decision::Caution, Decision::Allowed];

struct Bar {
    counts: Counts,
    label: String,
    link: String,
}

struct Lane {
    tone: String,
    total: i64,
    peak: i64,
    /// For each bar, out of 100.
    heights: Vec<i64>,
}

struct Rule<'a> {
    name: &'a str,
    counts: Counts,
    link: String,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    bars: Vec<Bar>,
    lanes: Vec<Lane>,
    ticks: Vec<&'a str>,
    step: String,
    rules: Vec<Rule<'a>>,
    is_complete: bool,
}

#[derive(Template)]
#[template(path = "session.html")]
struct Banner<'a> {
    id: &'a str,
    session: Option<&'a Session>,
    zone: &'a TimeZone,
}

pub fn render(app: &App, selection: Selection) -> Rendered {
    let seen = app.watch.seen();
    if let Some(id) = &selection.session {
        return Ok(Banner { id, session: seen.tally.sessions.get(id), zone: &app.zone }.render()?);
    }
    let now = Timestamp::now().as_second();
    let oldest = seen.tally.slots.keys().next().copied().unwrap_or(now);
    let from = selection.hours.map_or(oldest, |hours| now - i64::from(hours) * 3600).min(now - LEAST_WIDTH);
    let from = from - from.rem_euclid(SLOT_SECONDS);
    let edges = edges(from, now, &app.zone)?;

    let minutes = edges.get(1).map_or(0, |end| end.duration_since(edges[0]).as_mins());
    let pattern = if minutes > DAY / 2 + 60 {
        "%b %-d"
    } else if now - from > 86_400 {
        "%b %-d, %H:%M"
    } else {
        "%H:%M"
    };
    let labels: Vec<_> = edges.iter().map(|edge| app.zone.to_datetime(*edge).strftime(pattern).to_string()).collect();
    let mut bars = Vec::new();
    for (pair, label) in edges.windows(2).zip(&labels) {
        let mut counts = Counts::default();
        let slots = seen.tally.slots.range(pair[0].as_second().max(from)..pair[1].as_second());
        slots.for_each(|(_, slot)| counts.add(slot.decisions));
        let within = Selection { since: Some(pair[0]), until: Some(pair[1]), ..selection.clone() };
        bars.push(Bar { counts, label: label.clone(), link: within.link() });
    }
    let overview = Overview {
        lanes: LANES.map(|decision| lane(&bars, decision)).into(),
        ticks: (0..4).map(|quarter| labels[bars.len() * quarter / 4].as_str()).collect(),
        step: text::duration(edges[0], edges[1]).trim_start_matches("1 ").to_owned(),
        rules: top_rules(&seen.tally, from, &selection),
        is_complete: seen.is_complete,
        bars,
    };
    Ok(overview.render()?)
}

/// Where the bars begin and end, on round local times. There are at least two.
fn edges(from: i64, to: i64, zone: &TimeZone) -> Result<Vec<Timestamp>, Box<dyn Error>> {
    let least = (to - from) / 60 / MAX_BARS;
    let step = STEPS.into_iter().find(|step| *step > least).unwrap_or((least / DAY + 1) * DAY);
    let step: Span = if step < DAY { step.minutes() } else { (step / DAY).days() };
    let mut edge = Timestamp::from_second(from)?.to_zoned(zone.clone()).start_of_day()?;
    let mut edges = vec![edge.timestamp()];
    while edge.timestamp().as_second() <= to {
        edge = edge.checked_add(step)?;
        if edge.timestamp().as_second() <= from {
            edges.clear();
        }
        edges.push(edge.timestamp());
    }
    Ok(edges)
}

fn lane(bars: &[Bar], decision: Decision) -> Lane {
    let values: Vec<i64> = bars.iter().map(|Bar { counts, .. }| *counts.clone().of(decision)).collect();
    let peak = values.iter().copied().max().unwrap_or(0);
    // One record among thousands is still seen.
    let height = |&value: &i64| if value > 0 { (100 * value / peak).max(10) } else { 0 };
    let tone = decision.to_string().to_lowercase();
    Lane { tone, total: values.iter().sum(), peak, heights: values.iter().map(height).collect() }
}

fn top_rules<'a>(tally: &'a Tally, from: i64, selection: &Selection) -> Vec<Rule<'a>> {
    let mut sums = BTreeMap::<&str, Counts>::new();
    for (name, counts) in tally.slots.range(from..).flat_map(|(_, slot)| &slot.rules) {
        sums.entry(name).or_default().add(*counts);
    }
    let mut sums: Vec<_> = sums.into_iter().filter(|(_, counts)| counts.total() > 0).collect();
    sums.sort_by_key(|(_, counts)| Reverse(counts.total()));
    let link = |name| Selection { hours: selection.hours, ..Selection::of_rule(name) }.link();
    sums.into_iter().take(TOP_RULES).map(|(name, counts)| Rule { name, counts, link: link(name) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_cover_any_period_and_stay_few() {
        let zone = TimeZone::posix("NST3:30NDT,M3.2.0,M11.1.0").unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let to = 1_800_000_000 + random.i64(0..40_000_000);
            let from = to - LEAST_WIDTH - (random.i64(0..1_000_000_000) >> random.u32(0..24));
            let edges: Vec<_> = edges(from, to, &zone).unwrap().iter().map(|edge| edge.as_second()).collect();
            let count = edges.len();
            assert!(edges[0] <= from && from < edges[1] && edges[count - 2] <= to && to < edges[count - 1]);
            assert!(count as i64 <= MAX_BARS + 3 && edges.iter().all(|edge| edge % SLOT_SECONDS == 0), "{edges:?}");
        }
    }
}
