//! Programs that print what they are given, or something made up on the spot.

use super::Process;
use crate::eval::{Status, Value};
use crate::limits::MAX_WORDS;
use crate::syntax::unescape;
use crate::{Dialect, text};

pub fn echo(process: &mut Process<'_, '_>) -> Status {
    let is_option = |text: &str| {
        text.strip_prefix('-').is_some_and(|letters| !letters.is_empty() && letters.chars().all(|c| "neE".contains(c)))
    };
    let words: Vec<_> = process.args.iter().map(|arg| arg.text.as_str()).collect();
    let (options, words) = words.split_at(words.iter().take_while(|word| is_option(word)).count());
    let options = options.concat();
    let decodes =
        options.rfind(['e', 'E']).map_or(process.state.dialect != Dialect::Bash, |at| options[at..].starts_with('e'));
    let line = words.join(" ") + if options.contains('n') { "" } else { "\n" };
    process.print(&if decodes { unescape(&line) } else { line })
}

pub fn printf(process: &mut Process<'_, '_>) -> Status {
    let words: Vec<_> = process.args.iter().map(|arg| arg.text.as_str()).collect();
    let (variable, words) = match words.as_slice() {
        ["-v", name, rest @ ..] => (Some(*name), rest),
        all => (None, all),
    };
    let Some((format, mut values)) = words.strip_prefix(&["--"]).unwrap_or(words).split_first() else {
        return Status::Failure;
    };
    let mut output = String::new();
    loop {
        let before = values.len();
        format_once(process, format, &mut values, &mut output);
        if values.is_empty() || values.len() == before || !process.run.spend(format.len() / 16 + 1) {
            break;
        }
    }
    match variable {
        Some(name) => process.run.assign(process.state, name, Value::scalar(output)),
        None => drop(process.print(&output)),
    }
    Status::Success
}

fn format_once(process: &mut Process<'_, '_>, mut format: &str, values: &mut &[&str], output: &mut String) {
    while let Some((plain, rest)) = format.split_once('%') {
        output.push_str(&unescape(plain));
        let (flags, rest) = rest.split_at(rest.find(|c: char| !"-+ #.*0123456789".contains(c)).unwrap_or(rest.len()));
        let mut chars = rest.chars();
        let conversion = chars.next();
        format = chars.as_str();
        if conversion == Some('%') {
            output.push('%');
            continue;
        }
        let value = values.split_off_first().copied().unwrap_or_default();
        let width = flags.strip_prefix('0').and_then(|width| width.parse::<u8>().ok()).map(usize::from);
        output.push_str(&match (conversion, value.parse::<i64>()) {
            (Some('s'), _) if flags.is_empty() => value.to_owned(),
            (Some('b'), _) if flags.is_empty() => unescape(value),
            (Some('q'), _) => shell_words::quote(value).into_owned(),
            (Some('d' | 'i'), Ok(number)) if flags.is_empty() || width.is_some() => {
                format!("{number:0width$}", width = width.unwrap_or(0))
            }
            (Some('d' | 'i'), _) => text::DIGITS.to_string(),
            (Some('('), _) => {
                let (time, rest) = format.split_once(")T").unwrap_or((format, ""));
                format = rest;
                time_like(process, time)
            }
            _ => text::derived_from(value),
        });
    }
    output.push_str(&unescape(format));
}

/// What `strftime` makes of `format` at some moment. To the second, it is a name that nothing has yet.
fn time_like(process: &mut Process<'_, '_>, format: &str) -> String {
    let mut pieces = format.split('%');
    let mut output = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mut chars = piece.trim_start_matches(|c: char| "-_^".contains(c) || c.is_ascii_digit()).chars();
        output.push_str(&match chars.next() {
            Some('s' | 'S' | 'N' | 'T') if !process.parsed.has_any(&["--date", "--reference", "-v"]) => {
                process.run.fresh_name()
            }
            Some('Y' | 'y' | 'm' | 'd' | 'H' | 'M' | 'S' | 'j' | 's') => text::DIGITS.to_string(),
            Some('F') => format!("{0}-{0}-{0}", text::DIGITS),
            _ => text::NAME.to_string(),
        });
        output.push_str(chars.as_str());
    }
    output
}

pub fn date(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let iso = parsed.has("--iso-8601").then(|| {
        if parsed.text("--iso-8601").is_some_and(|unit| unit.starts_with(['s', 'n'])) { "%FT%T" } else { "%F" }
    });
    let format = parsed.operands.iter().find_map(|operand| operand.text.strip_prefix('+')).or(iso);
    let time = time_like(process, format.unwrap_or("%c"));
    process.print_line(&time)
}

pub fn uuidgen(process: &mut Process<'_, '_>) -> Status {
    let name = process.run.fresh_name();
    process.print_line(&name)
}

pub fn seq(process: &mut Process<'_, '_>) -> Status {
    let numbers: Option<Vec<i64>> = process.args.iter().map(|arg| arg.text.parse().ok()).collect();
    let (first, step, last) = match numbers.as_deref() {
        Some(&[last]) => (1, 1, last),
        Some(&[first, last]) => (first, 1, last),
        Some(&[first, step, last]) if step > 0 => (first, step, last),
        _ if process.parsed.has_any(&["--format", "--separator"]) => return process.print_unknown(),
        _ => return process.print_line(&text::DIGITS.to_string()),
    };
    if last.saturating_sub(first) / step >= MAX_WORDS as i64 {
        return process.print_line(&text::DIGITS.to_string());
    }
    process.print(&(first..=last).step_by(step as usize).map(|number| format!("{number}\n")).collect::<String>())
}

pub fn printenv(process: &mut Process<'_, '_>) -> Status {
    let [name] = process.parsed.operands.as_slice() else { return process.print_unknown() };
    process.run.exported(process.state, &name.text).map_or(Status::Failure, |value| process.print_line(&value))
}

/// Scripts and makefiles branch on the name of the system, which is the one that the guard runs on.
pub fn uname(process: &mut Process<'_, '_>) -> Status {
    match std::env::consts::OS {
        "linux" if process.parsed.has_only(&["-s"]) => process.print_line("Linux"),
        "macos" if process.parsed.has_only(&["-s"]) => process.print_line("Darwin"),
        _ => process.print_line(&text::NAME.to_string()).join(Status::Failure),
    }
}

pub fn whoami(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let is_own_name = process.name != "id" || parsed.has("-u") && parsed.has("-n") && parsed.operands.is_empty();
    let name = is_own_name.then(|| process.run.exported(process.state, "USER")).flatten();
    process.print_line(&name.unwrap_or_else(|| text::NAME.to_string()))
}

pub fn test(process: &mut Process<'_, '_>) -> Status {
    let words: Vec<_> = process.args.iter().map(|arg| arg.text.as_str()).collect();
    let words = if process.name == "[" { words.strip_suffix(&["]"]) } else { Some(&words[..]) };
    words.map_or(Some(false), |words| process.run.test(process.state, words)).into()
}
