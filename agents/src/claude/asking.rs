//! Whether a hook's `ask` would be put to a person, and answered by nobody else.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Claude;
use crate::client::{message, read_json};

/// In the others, the user has said that they do not want to be asked, or has left the answer to a model.
const ASKING_MODES: [&str; 3] = ["default", "acceptEdits", "plan"];
/// `cli` in the terminal's interface. Under `-p` or an SDK, a program answers.
const ENTRY_VARIABLE: &str = "CLAUDE_CODE_ENTRYPOINT";

impl Claude {
    pub(super) fn asks_a_person(&self, mode: Option<&str>, project: &Path) -> bool {
        mode.is_some_and(|mode| ASKING_MODES.contains(&mode))
            && env::var_os(ENTRY_VARIABLE).is_some_and(|entry| entry == "cli")
            && !self.has_answering_hook(project)
    }

    /// A `PermissionRequest` hook can say yes in the user's place.
    fn has_answering_hook(&self, project: &Path) -> bool {
        let installed = read_json(&self.folder.join("plugins/installed_plugins.json"));
        let installs = installed["plugins"].as_object().into_iter().flat_map(|plugins| plugins.values());
        let plugins = installs.filter_map(Value::as_array).flatten().filter_map(|it| it["installPath"].as_str());
        let plugins = plugins.map(str::to_owned).chain(message::option_values("--plugin-dir", 1)).map(PathBuf::from);
        let of_plugins =
            plugins.flat_map(|at| ["hooks/hooks.json", ".claude-plugin/plugin.json"].map(|it| at.join(it)));
        let files = self.settings_files(project).into_iter().chain(of_plugins).map(|file| read_json(&file));
        files
            .chain(super::given_settings())
            .any(|it: Value| it["hooks"]["PermissionRequest"].as_array().is_some_and(|it| !it.is_empty()))
    }
}
