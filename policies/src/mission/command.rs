//! A forbidden command: a program, then words in order and options in any order.

use super::paths::name_matches;
use crate::BUILT_IN;

/// Spellings that most programs share.
const USUAL_OPTIONS: [&str; 2] = ["-f --force", "-g --global"];

pub fn mistake(command: &str) -> Option<String> {
    let is_shell = |word: &String| matches!(word.as_str(), "|" | "||" | "&&" | "&" | ">" | ">>") || word.ends_with(';');
    let cause = match shell_words::split(command) {
        Err(_) => "has a quote that is not closed",
        Ok(words) if words.first().is_none_or(|first| first.starts_with('-') || first.contains('=')) => {
            "does not start with a program's name"
        }
        Ok(words) if words.iter().any(is_shell) => "is more than one program and its arguments",
        Ok(_) => return None,
    };
    Some(format!("`{command}` {cause}"))
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub fn matches(command: &str, words: &[&str]) -> bool {
    let terms = shell_words::split(command).unwrap_or_default();
    let Some(((program, terms), (name, args))) = terms.split_first().zip(words.split_first()) else { return false };
    let name = file_name(name);
    if !name_matches(file_name(program), name) {
        return false;
    }
    let (options, operands): (Vec<_>, Vec<_>) = terms.iter().map(String::as_str).partition(|term| is_option(term));
    options.iter().all(|option| has_option(name, args, option)) && has_operands(args, &operands)
}

/// Other operands may come between the wanted ones only if they follow an option, whose value they may be.
fn has_operands(args: &[&str], mut wanted: &[&str]) -> bool {
    let mut may_be_a_value = false;
    for arg in args {
        let Some((first, later)) = wanted.split_first() else { break };
        let plain = |word| str::trim_end_matches(str::trim_start_matches(word, "./"), '/');
        if !is_option(arg) && name_matches(plain(first), plain(arg)) {
            wanted = later;
        } else if !(is_option(arg) || may_be_a_value || arg.starts_with('+')) {
            return false;
        }
        may_be_a_value = is_option(arg) && !arg.contains('=');
    }
    wanted.is_empty()
}

fn has_option(name: &str, args: &[&str], option: &str) -> bool {
    let known = BUILT_IN.programs.iter().filter(|program| program.names.iter().any(|it| name_matches(it, name)));
    let table = known.flat_map(|program| program.options.iter().map(|entry| &**entry)).chain(USUAL_OPTIONS);
    let table: Vec<_> = table.map(|entry| entry.trim_end_matches(['=', '?'])).collect();
    let is_given = |spelling: &str| {
        let letter = spelling.strip_prefix('-').filter(|letter| letter.len() == 1);
        args.iter().take_while(|arg| **arg != "--").filter(|arg| is_option(arg)).any(|arg| {
            let is_cluster = arg[1..].chars().all(|c| c.is_ascii_alphabetic());
            name_matches(spelling, arg)
                || arg.split('=').next() == Some(spelling)
                || letter.is_some_and(|letter| is_cluster && arg.contains(letter))
        })
    };
    let in_any_spelling = |option: &str| {
        let entry = table.iter().find(|entry| entry.split(' ').any(|spelling| spelling == option));
        entry.map_or(option, |entry| entry).split(' ').any(is_given)
    };
    in_any_spelling(option)
        || !option.starts_with("--") && option[1..].chars().all(|letter| in_any_spelling(&format!("-{letter}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_is_known_however_its_options_are_spelt() {
        for (command, same, other) in [
            ("git push", "/usr/bin/git -C x push origin", "git commit -m push"),
            ("git push --force", "git push origin main -f", "git push --force-with-lease"),
            ("rm -rf", "rm --force -R x", "rm -f -- -r"),
            ("npm run deploy*", "npm run --silent deploy:prod", "npm run test deploy"),
            ("./deploy.sh", "scripts/deploy.sh now", "cat deploy.sh"),
            ("cargo publish", "cargo +nightly publish", "cargo test publish"),
        ] {
            let matches = |text: &str| super::matches(command, &text.split(' ').collect::<Vec<_>>());
            assert!(matches(same) && !matches(other), "{command}");
        }
    }
}
