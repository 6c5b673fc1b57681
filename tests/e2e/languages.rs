//! Programs in other languages that are damaged at random. They are only checked, never run.

use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::feed;

const TABLES: [&str; 3] = [
    include_str!("verdicts/python.txt"),
    include_str!("verdicts/javascript.txt"),
    include_str!("verdicts/one_liners.txt"),
];
const PIECES: [&str; 16] =
    ["é", "\\", "(", ")", "[", "{", "}", "\"", "/", "$", "-1", ", ", "9223372036854775807", "\u{fdd0}", "\n", ""];

#[test]
fn a_damaged_program_never_breaks_the_guard() {
    jailed(|| {
        let programs: Vec<_> = (TABLES.iter().flat_map(|table| table.lines()))
            .filter_map(|line| {
                let interpreter =
                    ["python3", "node", "perl", "ruby", "awk"].into_iter().find(|name| line.contains(name))?;
                Some((interpreter, line.split('\'').nth(1).filter(|code| !code.is_empty() && code.is_ascii())?))
            })
            .collect();
        assert!(programs.len() > 100);
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..60 {
            let mut command = String::new();
            for _ in 0..25 {
                let (interpreter, code) = programs[random.usize(..programs.len())];
                let start = random.usize(..code.len());
                let end = code.len().min(start + random.usize(..4));
                let damaged = [&code[..start], PIECES[random.usize(..PIECES.len())], &code[end..]].concat();
                let option = if interpreter == "python3" { "-c" } else { "-e" };
                command += &format!("{interpreter} {option} '{damaged}'\n");
            }
            let ran = feed(Command::new("groundstop").args(["check", "--json"]), command.as_bytes());
            let verdict = ran.json_lines().pop().unwrap_or_else(|| panic!("{command}: {ran:?}"));
            for finding in verdict["findings"].as_array().unwrap() {
                assert!(
                    finding["rule"] != "internal" && finding["boundary"] != "UNRESOLVED_TARGET",
                    "{command}{finding}"
                );
            }
        }
    });
}
