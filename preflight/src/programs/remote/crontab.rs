//! `crontab` keeps no copy of the table that it removes or replaces.

use crate::effect::Effect;
use crate::eval::Status;
use crate::programs::Process;

pub fn crontab(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has("-l") {
        process.run.has_kept_crontab |= process.state.output.is_captured();
    } else if !parsed.has("-e")
        && !process.run.has_kept_crontab
        && let Some(rule) = process.run.rule("crontab")
    {
        process.run.emit(&process.state.disk, Effect::Ruled { rule, detail: "" }, process.spelling);
    }
    process.print_unknown()
}
