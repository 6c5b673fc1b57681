//! Brace expansion: `{a,b}` and `{1..9}`.

use crate::limits::{MAX_NESTING, MAX_VALUE_BYTES, MAX_WORDS};
use crate::syntax::Part;

#[derive(Clone, Copy)]
enum Atom<'a> {
    Char(char),
    /// Quoted text or a substitution, in which braces are not live.
    Part(&'a Part),
}

type Words<'a> = Vec<Vec<Atom<'a>>>;

/// `None` past the limits.
pub fn expand(parts: &[Part]) -> Option<Vec<Vec<Part>>> {
    let mut atoms = Vec::new();
    for part in parts {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Char)),
            other => atoms.push(Atom::Part(other)),
        }
    }
    Some(expand_atoms(&atoms, 0)?.iter().map(|word| to_parts(word)).collect())
}

fn to_parts(atoms: &[Atom<'_>]) -> Vec<Part> {
    let mut parts = Vec::new();
    for atom in atoms {
        match (atom, parts.last_mut()) {
            (Atom::Char(c), Some(Part::Bare(text))) => text.push(*c),
            (Atom::Char(c), _) => parts.push(Part::Bare(c.to_string())),
            (Atom::Part(part), _) => parts.push((*part).clone()),
        }
    }
    parts
}

/// For each opening brace that is closed: its own commas, then its closing brace.
fn separators(atoms: &[Atom<'_>]) -> Vec<Option<Vec<usize>>> {
    let (mut found, mut open) = (vec![None; atoms.len()], Vec::<(usize, Vec<usize>)>::new());
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Char('{') => open.push((at, Vec::new())),
            Atom::Char(',') => open.last_mut().into_iter().for_each(|(_, commas)| commas.push(at)),
            Atom::Char('}') if let Some((start, mut commas)) = open.pop() => {
                commas.push(at);
                found[start] = Some(commas);
            }
            _ => {}
        }
    }
    found
}

fn expand_atoms<'a>(atoms: &[Atom<'a>], depth: usize) -> Option<Words<'a>> {
    if depth > MAX_NESTING {
        return None;
    }
    let separators = separators(atoms);
    let (mut words, mut at, mut copied) = (vec![Vec::new()], 0, 0);
    while at < atoms.len() {
        let options = match separators[at].as_deref() {
            None => None,
            Some(&[end]) => sequence(&atoms[at + 1..end]).map(|options| (options, end)),
            Some(ends) => {
                let (mut options, mut start) = (Vec::new(), at + 1);
                for &end in ends {
                    options.extend(expand_atoms(&atoms[start..end], depth + 1)?);
                    start = end + 1;
                    (options.len() <= MAX_WORDS).then_some(())?;
                }
                Some((options, start - 1))
            }
        };
        if let Some((options, end)) = options {
            words = product(&words, &atoms[copied..at], &options)?;
            (at, copied) = (end, end + 1);
        }
        at += 1;
    }
    product(&words, &atoms[copied..], &[Vec::new()])
}

fn product<'a>(words: &Words<'a>, between: &[Atom<'a>], options: &[Vec<Atom<'a>>]) -> Option<Words<'a>> {
    let longest = |words: &[Vec<Atom<'a>>]| words.iter().map(Vec::len).max().unwrap_or(0);
    let count = words.len() * options.len();
    let fits = count <= MAX_WORDS && count * (longest(words) + between.len() + longest(options)) <= MAX_VALUE_BYTES;
    fits.then(|| {
        words.iter().flat_map(|word| options.iter().map(move |option| [word, between, option].concat())).collect()
    })
}

/// `a..e`, `01..10` or `1..9..2`. One that is too long gives one word more than the limit.
fn sequence<'a>(atoms: &[Atom<'_>]) -> Option<Words<'a>> {
    const LONGEST: usize = 64;
    let text = atoms.iter().map(|atom| if let Atom::Char(c) = atom { Some(*c) } else { None });
    let text: String = (atoms.len() <= LONGEST).then(|| text.collect::<Option<_>>())??;
    let (first, last, step) = match text.split("..").collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse::<i64>().ok()?.unsigned_abs().max(1)),
        _ => return None,
    };
    let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|c| i64::from(c as u8));
    let letters = letter(first).zip(letter(last));
    let (from, to) = letters.or_else(|| first.parse().ok().zip(last.parse().ok()))?;
    let is_padded =
        |number: &str| number.trim_start_matches('-').len() > 1 && number.trim_start_matches('-').starts_with('0');
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
    let values = (0..=from.abs_diff(to) / step).take(MAX_WORDS + 1).map(|index| {
        let value = if from <= to {
            from.saturating_add_unsigned(index * step)
        } else {
            from.saturating_sub_unsigned(index * step)
        };
        let letter = u8::try_from(value).ok().filter(|_| letters.is_some());
        letter
            .map_or_else(|| format!("{value:0width$}"), |letter| char::from(letter).to_string())
            .chars()
            .map(Atom::Char)
            .collect()
    });
    Some(values.collect())
}
