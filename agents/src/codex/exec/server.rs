//! The one MCP server whose tools a run may be given.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml_edit::{Array, DocumentMut, InlineTable, Value, value};

const NAME: &str = "packet";
/// Codex lists and reads a server's resources under its own name.
const CODEX: &str = "codex";
/// The run's own clock ends a call.
const LONGEST_CALL: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone)]
pub struct ToolServer {
    pub program: PathBuf,
    /// The path of a file that holds `brief` comes after them.
    pub arguments: Vec<String>,
    pub brief: String,
    /// It inherits this process's variables, and gets these in place of the run's own.
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl ToolServer {
    pub fn answers_to(&self, name: &str) -> bool {
        [NAME, CODEX].contains(&name)
    }

    pub(super) fn add_to(&self, settings: &mut DocumentMut, brief: &Path) {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let inherited = names.filter(|name| self.variables.iter().all(|(set, _)| set != name));
        let fields: [(&str, Value); 9] = [
            ("command", text(&self.program).into()),
            ("args", Array::from_iter(self.arguments.iter().cloned().chain([text(brief)])).into()),
            ("env", InlineTable::from_iter(self.variables.iter().map(|(name, path)| (*name, text(path)))).into()),
            ("env_vars", Array::from_iter(inherited).into()),
            ("required", true.into()),
            ("default_tools_approval_mode", "approve".into()),
            ("omit_tools_from", Array::from_iter(["deferred"]).into()),
            ("startup_timeout_sec", LONGEST_CALL.as_secs().cast_signed().into()),
            ("tool_timeout_sec", LONGEST_CALL.as_secs().cast_signed().into()),
        ];
        settings["mcp_servers"] = value(InlineTable::from_iter([(NAME, InlineTable::from_iter(fields))]));
    }
}
