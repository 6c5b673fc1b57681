//! `groundstop completions` and `groundstop man`, both made from the table that parses the command line.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::report;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop completions bash > ~/.local/share/bash-completion/completions/groundstop
  groundstop completions zsh > ~/.zfunc/_groundstop
  groundstop completions fish > ~/.config/fish/completions/groundstop.fish")]
pub struct CompletionsArgs {
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop man | man -l -
  groundstop man > ~/.local/share/man/man1/groundstop.1")]
pub struct ManArgs {}

/// Each is a heading, and its terms and their meanings.
const APPENDICES: [(&str, &[(&str, &str)]); 2] = [
    (
        "ENVIRONMENT",
        &[
            ("GROUNDSTOP_CONFIG_DIR", "Holds your policy. By default $XDG_CONFIG_HOME/groundstop."),
            ("GROUNDSTOP_STATE_DIR", "Holds the log and saved files. By default $XDG_STATE_HOME/groundstop."),
            ("NO_COLOR", "Switches colour off. Only a terminal gets any."),
        ],
    ),
    (
        "EXIT STATUS",
        &[
            ("0", "Success. For check: allowed, or allowed with caution."),
            ("1", "Blocked, damaged, violated or failed."),
            ("2", "A mistake on the command line, or input that verify cannot use."),
            ("126", "groundstop-sh, which takes a shell's arguments, blocked the command."),
        ],
    ),
];

pub fn completions(args: &CompletionsArgs, mut command: Command) -> ExitCode {
    report::on_output(|out| {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(args.shell, &mut command, "groundstop", &mut script);
        out.write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    })
}

pub fn man(command: Command) -> ExitCode {
    report::on_output(|out| {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        let page = Man::new(command.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        page.render_description_section(out)?;
        let mut rest = Roff::new();
        examples(&command, &mut rest);
        rest.control("SH", ["COMMANDS"]).to_writer(out)?;
        describe_subcommands(&command, out)?;
        for (heading, terms) in APPENDICES {
            let mut section = Roff::new();
            section.control("SH", [heading]);
            for &(term, meaning) in terms {
                section.control("TP", []).text([bold(term)]).text([roman(meaning)]);
            }
            section.to_writer(out)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn describe_subcommands(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let mut section = Roff::new();
        section.control("SS", command.get_bin_name());
        section.text([roman(
            command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default(),
        )]);
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help") {
            let short = arg.get_short().filter(|_| arg.get_long().is_some()).map(|short| format!("-{short}, "));
            let values: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
            let values =
                (arg.get_action().takes_values() && !values.is_empty()).then(|| format!("[{}]", values.join(", ")));
            let help: Vec<_> = arg.get_help().map(ToString::to_string).into_iter().chain(values).collect();
            section
                .control("TP", [])
                .text([bold(format!("{}{arg}", short.unwrap_or_default()))])
                .text([roman(help.join(" "))]);
        }
        examples(command, &mut section);
        section.to_writer(out)?;
        describe_subcommands(command, out)?;
    }
    Ok(())
}

fn examples(command: &Command, section: &mut Roff) {
    if let Some(text) = command.get_after_help() {
        section.control("PP", []).control("nf", []).text([roman(text.to_string())]).control("fi", []);
    }
}
