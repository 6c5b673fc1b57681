//! The backstop: what watches a command while it runs, for what preflight could not see.
//!
//! On Linux the shim starts a keeper, and the keeper the shell. The keeper's supervisor is asked about each call that
//! could destroy a file, and Landlock is the wall behind it. Elsewhere there is none, and records say so.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod absent;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
mod snapshot;

use groundstop_evidence::{Backstop, Protection, RecordId};
use groundstop_policies::Policy;
use groundstop_preflight::{Change, Leeway, Need};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
use self::absent as system;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use self::linux as system;
pub(crate) use self::snapshot::with_snapshot;
pub(crate) use self::system::{Keeper, Orders, is_inherited, is_open_for_writing, start};
pub use self::system::{cover_files, see_sockets};
use crate::approve::Cleared;
use crate::gate::Caller;

/// An admitted command, as the backstop needs to know it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Charge {
    pub(crate) id: RecordId,
    pub(crate) opaque: bool,
    pub(crate) changes: Vec<Change>,
    pub(crate) needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Cleared::is_empty")]
    pub(crate) cleared: Cleared,
}

/// What a shell is to be watched for.
pub(crate) struct Brief<'a> {
    pub(crate) caller: Caller<'a>,
    /// `None` if the shell will ask for its verdicts once it runs.
    pub(crate) charge: Option<Charge>,
    /// As far as they are known before the shell starts. Its protection cannot be changed afterwards.
    pub(crate) needs: Vec<Need>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Begin(Charge),
    End,
}

/// The protection that a command started from here would get, found by trying it in a thread.
pub fn probe(policy: &Policy) -> Protection {
    match ruled_out(policy, &[]) {
        Some(protection) => protection,
        None if is_inherited() => inherited(),
        None => system::probe(policy),
    }
}

/// Why there is to be no backstop, whatever the kernel can do.
pub(crate) fn ruled_out(policy: &Policy, needs: &[Need]) -> Option<Protection> {
    if policy.backstop.enabled == Some(false) {
        return Some(Protection::none("policy has switched it off"));
    }
    let Need { leeway, program } = needs.iter().find(|need| excludes_backstop(need))?;
    let why = if *leeway == Leeway::Privileges { "gains privileges" } else { "guards or sandboxes commands itself" };
    Some(Protection::none(format_args!("{program} {why}")))
}

/// Root has its privileges already, so the supervisor is not in its way.
fn excludes_backstop(need: &Need) -> bool {
    need.leeway == Leeway::OwnSandbox || need.leeway == Leeway::Privileges && !geteuid().is_root()
}

pub(crate) fn inherited() -> Protection {
    Protection { backstop: Backstop::Inherited, ..Protection::none("a guarded command started this one") }
}

/// The protection of one command in a shell that has `protection`.
pub(crate) fn of_command(protection: &Protection, needs: &[Need]) -> Protection {
    match needs.iter().find(|need| need.leeway == Leeway::Installing) {
        Some(Need { program, .. }) if protection.backstop == Backstop::Full => {
            let reason = Some(format!("{program} may change installed software"));
            Protection { backstop: Backstop::Narrowed, reason, ..*protection }
        }
        _ => protection.clone(),
    }
}

/// A program among `needs` that cannot do its work under `protection`.
pub(crate) fn hindered<'a>(protection: &Protection, needs: &'a [Need]) -> Option<&'a str> {
    let is_hindered = |need: &&Need| match need.leeway {
        _ if excludes_backstop(need) => protection.backstop != Backstop::None,
        Leeway::NoWall | Leeway::Privileges | Leeway::OwnSandbox => protection.landlock_abi.is_some(),
        Leeway::Installing | Leeway::Credentials => false,
    };
    needs.iter().find(is_hindered).map(|need| need.program.as_str())
}
