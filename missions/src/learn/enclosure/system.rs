//! What this system lets a run see and enforce, found by trying.

use std::env;
use std::process::{Command, Stdio};

use groundstop_agents::codex::CALL_VARIABLE;
use groundstop_agents::setup::{Guard, shim_beside};
use groundstop_evidence::{Backstop, Places};
use groundstop_policies::Policy;
use groundstop_shim::backstop;

use super::{NotRun, Setting, not_run};
use crate::learn::scope::Scope;

const OWN_PROXY: &str = "Codex's `network_proxy` feature keeps its commands from any other proxy";

pub(super) fn guard(places: &Places, policy: &Policy) -> Result<Guard, NotRun> {
    let groundstop = env::current_exe().and_then(|own| own.canonicalize()).map_err(not_run)?;
    Ok(Guard {
        shim: shim_beside(&groundstop).map_err(NotRun)?,
        groundstop,
        places: places.clone(),
        strict: policy.strict,
    })
}

pub(super) fn cannot_observe(setting: &Setting) -> Option<String> {
    let protection = backstop::probe(&setting.policy);
    if protection.backstop < Backstop::Narrowed {
        return Some(format!("the backstop is {protection}"));
    }
    setting.codex.has_own_proxy().then(|| OWN_PROXY.to_owned())
}

pub(super) fn cannot_enforce(setting: &Setting, scope: &Scope) -> Option<String> {
    let protection = backstop::probe(&setting.policy);
    if protection.backstop != Backstop::Full {
        return Some(format!("it needs the full backstop, which is {protection}"));
    }
    if let Err(error) = backstop::see_sockets() {
        return Some(format!("the backstop may not take hold of a program's sockets (pidfd_getfd): {error}"));
    }
    if setting.codex.has_own_proxy() && !scope.hosts.is_empty() {
        return Some(OWN_PROXY.to_owned());
    }
    let mut sh = Command::new("/bin/sh");
    sh.args(["-c", ":"]).env_remove(CALL_VARIABLE).stdin(Stdio::null());
    let cause = match backstop::cover_files(&mut sh, &setting.codex.covers()).and_then(|()| sh.output()) {
        Ok(ran) if ran.status.success() => return None,
        Ok(ran) => crate::runner::quoted(&String::from_utf8_lossy(&ran.stderr)),
        Err(error) => error.to_string(),
    };
    Some(format!("Codex needs a user and mount namespace, in which `sh` leads to the shim: {cause}"))
}
