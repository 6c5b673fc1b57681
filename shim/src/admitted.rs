//! Runs a command that another process has judged and recorded, as the MCP server does from outside a sandbox.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use groundstop_evidence::{Event, Layer, Places};
use groundstop_preflight::Workspace;
use serde::{Deserialize, Serialize};

use crate::backstop::{self, Brief, Charge};
use crate::execute::Runner;
use crate::gate::{self, Admission, Caller, Relay};
use crate::relay::Channel;
use crate::sys::Inheritance;

/// What the backstop must know of an admitted command and of who asked for it.
#[derive(Serialize, Deserialize)]
pub struct Warrant {
    agent: String,
    session: Option<String>,
    workspace: Option<(PathBuf, Vec<PathBuf>)>,
    guard_paths: Vec<PathBuf>,
    charge: Charge,
}

impl Warrant {
    pub fn new(caller: &Caller<'_>, admission: &Admission<'_>) -> Self {
        Self {
            agent: caller.agent.to_owned(),
            session: caller.session.map(str::to_owned),
            workspace: caller.workspace.map(|workspace| (workspace.root.clone(), workspace.added.clone())),
            guard_paths: caller.guard_paths.to_vec(),
            charge: admission.charge(),
        }
    }

    /// Stands in for `command` until it ends, and returns its exit code. The outcome is the issuer's to record.
    ///
    /// Call it on the only thread of a process that does nothing else.
    pub fn run(self, command: Command) -> io::Result<i32> {
        let Self { agent, session, workspace, guard_paths, charge } = self;
        let workspace = workspace.map(|(root, added)| Workspace { root, added });
        let channel = session.as_deref().and_then(|id| Some(Channel::new(&Places::find().ok()?, &agent, id)));
        let caller = Caller {
            session: session.as_deref(),
            workspace: workspace.as_ref(),
            guard_paths: &guard_paths,
            relay: channel.as_ref().map(|channel| channel as &dyn Relay),
            ..Caller::new(&agent, Layer::Mcp)
        };
        let (id, needs) = (charge.id, charge.needs.clone());
        let brief = Brief { caller, charge: Some(charge), needs };
        let (running, protection) =
            Runner::after_rusts_start().start_watched(command, Inheritance::default(), &brief)?;
        gate::add_to_record(id, caller.relay, Event::Protection(backstop::of_command(&protection, &brief.needs))).ok();
        Ok(running.wait()?.exit_code())
    }
}
