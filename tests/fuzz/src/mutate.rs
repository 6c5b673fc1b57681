//! Two kinds of change that libFuzzer's own are slow to come upon: within JSON, and in size.

use std::borrow::Cow;
use std::env;
use std::hash::{DefaultHasher, Hasher};
use std::sync::LazyLock;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

static STRETCH: LazyLock<Option<usize>> = LazyLock::new(|| env::var("STRETCH").ok()?.parse().ok());

/// With `STRETCH=N`, two short pieces of the input stand N times each, which makes long lists and deep nests.
pub fn stretched(input: &[u8]) -> Cow<'_, [u8]> {
    let Some(times) = *STRETCH else { return input.into() };
    let mut hasher = DefaultHasher::new();
    hasher.write(input);
    let (mut rng, mut rest, mut long) = (Rng::with_seed(hasher.finish()), input, Vec::new());
    for _ in 0..2 {
        let (before, from) = rest.split_at(rng.usize(..=rest.len()));
        let (piece, after) = from.split_at(rng.usize(..=from.len().min(8)));
        long.extend([before, &piece.repeat(times)].concat());
        rest = after;
    }
    [&long, rest].concat().into()
}

pub fn mutate(buffer: &mut [u8], length: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let changed = (rng.u8(..4) > 0).then(|| with_other_json(&buffer[..length], &mut rng)).flatten();
    let Some(changed) = changed.filter(|changed| changed.len() <= most) else {
        return fuzzer_mutate(buffer, length, most);
    };
    buffer[..changed.len()].copy_from_slice(&changed);
    changed.len()
}

/// Changes one value in one line, if that line is a JSON object. All else stays as it is written.
fn with_other_json(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let line = rng.choice(str::from_utf8(input).ok()?.lines().collect::<Vec<_>>())?;
    let (whole, mut values) = (serde_json::from_str(line).ok().filter(Value::is_object)?, Vec::new());
    gather(&whole, &mut values);
    let (old, other) = (*rng.choice(&values)?, *rng.choice(&values)?);
    let new = match old {
        Value::String(text) if rng.u8(..4) > 0 => {
            let mut bytes = [text.as_bytes(), &[0; 32]].concat();
            let length = fuzzer_mutate(&mut bytes, text.len(), text.len() + 32);
            json!(String::from_utf8_lossy(&bytes[..length]))
        }
        Value::Number(_) if rng.u8(..4) > 0 => {
            rng.choice([json!(0), json!(1), json!(-1), json!(255), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX)])?
        }
        _ => rng.choice([json!(null), json!(""), json!([]), json!({}), json!([old, old]), other.clone()])?,
    };
    let (at, old) = rng.choice(line.match_indices(&old.to_string()).collect::<Vec<_>>())?;
    let start = line.as_ptr().addr() - input.as_ptr().addr() + at;
    Some([&input[..start], new.to_string().as_bytes(), &input[start + old.len()..]].concat())
}

fn gather<'a>(value: &'a Value, all: &mut Vec<&'a Value>) {
    for inner in value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()))
    {
        all.push(inner);
        gather(inner, all);
    }
}
