//! `groundstop check`: the verdict on a command, which is neither run nor recorded.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

use groundstop_evidence::Layer;
use groundstop_preflight::{Action, Change, Dialect, Fault, MAX_COMMAND_BYTES, Refusal, Shell, Verdict};
use groundstop_shim::gate::{self, Caller};
use serde::Serialize;

use super::report;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop check 'git reset --hard'
  groundstop check --json --cwd ~/project 'rm -rf build'
  groundstop check < cleanup.sh")]
pub struct Args {
    /// The command, quoted so that your shell leaves it alone. Without it, standard input is read
    command: Option<OsString>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// Judge it as if an agent's session had begun in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The shell that would run it
    #[arg(long, default_value = "bash", value_parser = ["bash", "zsh", "sh"])]
    shell: String,
    /// Also list every existing file or folder that it may change, harmless ones included
    #[arg(long)]
    changes: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a [Change]>,
}

fn command_text(args: &Args) -> io::Result<String> {
    let mut bytes = args.command.clone().map(OsString::into_vec).unwrap_or_default();
    if args.command.is_none() {
        io::stdin().take(MAX_COMMAND_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    }
    // A cut in the middle of a character must not hide the real cause.
    if bytes.len() > MAX_COMMAND_BYTES {
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    String::from_utf8(bytes).map_err(|error| io::Error::other(format!("the command is not UTF-8: {error}")))
}

pub fn run(args: &Args) -> ExitCode {
    let dialect =
        [Dialect::Zsh, Dialect::Sh].into_iter().find(|dialect| dialect.name() == args.shell).unwrap_or_default();
    let (shell, text) = (Shell { dialect, ..Shell::default() }, command_text(args));
    let caller = Caller { cwd: args.cwd.as_deref(), ..Caller::new("check", Layer::Shim) };
    let verdict = match &text {
        Ok(text) if text.starts_with("*** Begin Patch") => gate::judge(&caller, &Action::Patch { text }),
        Ok(text) => gate::judge(&caller, &Action::Command { text, shell: &shell }),
        Err(error) => Verdict::fault(Fault::BadInput, error),
    };
    // The exit status is the verdict, whether or not anyone is reading.
    print(args, &verdict, text.as_deref().unwrap_or_default()).ok();
    ExitCode::from(u8::from(verdict.is_blocked()))
}

fn print(args: &Args, verdict: &Verdict, command: &str) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let changes = args.changes.then_some(verdict.changes.as_slice());
    if args.json {
        report::json_line(&mut out, &Report { verdict, changes })?;
    } else {
        let words = Refusal { verdict, command, id: None }.to_string();
        writeln!(out, "{}", words.replacen(&verdict.decision.to_string(), &report::decision(verdict.decision), 1))?;
        for Change { path, effect } in changes.unwrap_or_default() {
            writeln!(out, "{effect} {}", groundstop_preflight::printable(&path.to_string_lossy()))?;
        }
    }
    out.flush()
}
