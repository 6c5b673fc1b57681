//! What every subcommand has in common: help, the manual, completions, colour and closed pipes.

use std::process::{Command, Stdio};

use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop, run};
use crate::support::terminal::Terminal;

/// Every subcommand under `words` that the help lists, with its help.
fn helps(words: &[&str]) -> Vec<(String, String)> {
    let help = groundstop(&[words, &["--help"]].concat()).success().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let below: Vec<_> = names.flat_map(|name| helps(&[words, &[name]].concat())).collect();
    [([&["groundstop"], words].concat().join(" "), help)].into_iter().chain(below).collect()
}

#[test]
fn every_command_has_examples_with_real_options_and_a_place_in_the_manual() {
    jailed(|| {
        let (all, manual) = (helps(&[]), groundstop(&["man"]).success().stdout.replace('\\', ""));
        assert!(all.len() > 15 && manual.contains(".TH groundstop 1"), "{manual}");
        for (name, help) in &all {
            assert!(name == "groundstop" || manual.contains(&format!(".SS \"{name}\"")), "{name}");
            // A command's own examples cover those beneath it.
            let has_examples = |(other, help): &(String, String)| {
                other.contains(' ') && name.starts_with(other) && help.contains("Examples:")
            };
            assert!(help.contains("Examples:") || all.iter().any(has_examples), "{name} has no examples");
            for example in help.lines().filter_map(|line| line.strip_prefix("  groundstop ")) {
                let words = shell_words::split(example).unwrap();
                let words = words.iter().map(String::as_str).take_while(|word| !["|", ">", "<", "--"].contains(word));
                groundstop(&words.chain(["--help"]).collect::<Vec<_>>()).success();
            }
        }
    });
}

#[test]
fn bash_completes_subcommands_and_options() {
    jailed(|| {
        let script = r#"source <(groundstop completions bash)
            offer() { COMP_WORDS=(groundstop "$@"); COMP_CWORD=$#; _groundstop groundstop "${!#}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"; }
            offer unin; offer log --blo; offer install cod"#;
        assert_eq!(run("bash", &["-c", script]).success().stdout, "uninstall\n--blocked\ncodex\n");
    });
}

#[test]
fn only_a_terminal_gets_colour_and_no_color_switches_it_off() {
    jailed(|| {
        run("groundstop-sh", &["-c", "rm -rf ~"]).exits(126);
        for command in ["groundstop log", "groundstop check 'rm -rf ~'", "groundstop log verify"] {
            assert!(!feed(Command::new("bash").args(["-c", command]), b"").stdout.contains('\x1b'));
            for (setting, has_colour) in [("", true), ("NO_COLOR=1", false)] {
                let script = format!("TERM=xterm {setting} {command}; echo finished");
                let mut terminal = Terminal::start(&["bash", "-c", &script]);
                assert_eq!(terminal.expect("finished").contains("\x1b["), has_colour, "{script}");
            }
        }
    });
}

#[test]
fn what_reports_can_do_so_in_json() {
    jailed(|| {
        run("groundstop-sh", &["-c", "true"]).success();
        crate::support::world::write(".groundstop.toml", "version = 1\n");
        let id = groundstop(&["log", "--json"]).json_lines()[0]["id"].as_str().unwrap()[..4].to_owned();
        for (args, key) in [
            ("install codex --dry-run", "changes"),
            ("uninstall claude", "changes"),
            ("policy trust", "trusted"),
            ("log key", "key"),
            (&format!("show {id}"), "command"),
            (&format!("forget {id}"), "erased"),
        ] {
            let printed = groundstop(&args.split(' ').chain(["--json"]).collect::<Vec<_>>()).success().json_lines();
            assert!(printed.len() == 1 && !printed[0][key].is_null(), "{args}: {printed:?}");
        }
    });
}

#[test]
fn a_closed_pipe_is_no_error() {
    jailed(|| {
        run("groundstop-sh", &["-c", "true"]).success();
        for args in ["--help", "man", "completions zsh", "log", "log verify", "policy", "policy schema", "check ls"] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let ran =
                Command::new("groundstop").args(args.split(' ')).stdin(Stdio::null()).stdout(writer).output().unwrap();
            assert!(ran.status.success() && ran.stderr.is_empty(), "{args}: {ran:?}");
        }
    });
}
