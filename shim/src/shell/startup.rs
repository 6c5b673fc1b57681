//! Start-up files that are named when the shell is started. They are code to check, unlike the user's standing ones.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use groundstop_evidence::Places;
use groundstop_preflight::{Action, Dialect, MAX_COMMAND_BYTES};

use super::guard::{Guard, admit_text, is_certain_harm};
use super::link::out_of_the_way;
use super::whole::{admit_script, is_plain_file};
use crate::gate::{self, Caller};

/// Whether the shell may go on to read the files that `--rcfile` and `BASH_ENV` name.
pub(super) fn admit(guard: &'static Guard) -> io::Result<bool> {
    let invocation = &guard.invocation;
    let (caller, shell) = (Caller { own_record: true, ..guard.origin.caller() }, &invocation.parsed.shell);
    if invocation.dialect() == Dialect::Zsh {
        return Ok(true);
    }
    if !invocation.parsed.interactive {
        // Systems set BASH_ENV for every shell, to files full of `eval`: only certain harm stops them.
        let Some(path) = env::var("BASH_ENV").ok().filter(|path| !path.is_empty() && !is_our_own(path)) else {
            return Ok(true);
        };
        let script = Action::Script { path: &path, shell };
        return Ok(
            !is_certain_harm(&gate::judge(&caller, &script)) || guard.settle(gate::admit(&caller, &script), None)
        );
    }
    let Some(path) = invocation.rc_file.as_deref().filter(|path| !is_usual_rc(path)) else { return Ok(true) };
    let admission = match is_plain_file(path) {
        Ok(true) => admit_script(&caller, path, shell),
        Ok(false) => {
            // A pipe can be read only once, so the shell gets a copy.
            let mut text = Vec::new();
            File::open(path)?.take(MAX_COMMAND_BYTES as u64 + 1).read_to_end(&mut text)?;
            let mut copy = in_scratch_folder(tempfile::tempfile_in)?;
            copy.write_all(&text)?;
            copy.rewind()?;
            invocation.rc_copy.set(out_of_the_way(copy)?).ok();
            admit_text(&caller, &text, shell)
        }
        // The shell cannot read it either.
        Err(_) => return Ok(true),
    };
    Ok(guard.settle(admission, None))
}

fn is_usual_rc(path: &Path) -> bool {
    let usual = env::home_dir().and_then(|home| fs::canonicalize(home.join(".bashrc")).ok());
    usual.is_some() && usual == fs::canonicalize(path).ok()
}

/// The file that routes an agent's shell here.
fn is_our_own(path: &str) -> bool {
    Places::find()
        .is_ok_and(|places| [places.config_dir, places.state_dir].iter().any(|own| Path::new(path).starts_with(own)))
}

/// Makes something temporary. In a read-only sandbox, only `/dev/shm` can be written.
pub(super) fn in_scratch_folder<T>(make: impl Fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    make(env::temp_dir()).or_else(|error| make("/dev/shm".into()).map_err(|_| error))
}
