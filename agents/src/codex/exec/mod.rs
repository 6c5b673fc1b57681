//! One `codex exec` that knows nothing of its user but their sign-in, model and provider.

pub(super) mod events;
mod server;
mod settings;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub use events::{Event, Usage};
use serde_json::{Value, json};
pub use server::ToolServer;
pub use settings::Settings;

use super::Home;

pub const PROGRAM: &str = "codex";
const SIGN_IN: &str = "auth.json";
/// Codex holds this while it refreshes a token, which can be done only once.
const SIGN_IN_LOCK: &str = "auth.lock";
/// Codex reads variables from this, such as a provider's key.
pub(super) const VARIABLES: &str = ".env";
/// Codex's other variables belong to the session that we may have been started in, or send its state elsewhere.
const PASSED_ON: [&str; 7] = [
    "CODEX_API_KEY",
    "CODEX_ACCESS_TOKEN",
    "CODEX_CA_CERTIFICATE",
    "CODEX_OSS_BASE_URL",
    "CODEX_OSS_PORT",
    "CODEX_REFRESH_TOKEN_URL_OVERRIDE",
    "CODEX_SANDBOX_NETWORK_DISABLED",
];
/// Codex finds skills in `~/.agents` whatever its settings say, and sends one whenever the prompt holds `$name`.
const INSTRUCTION_FOLDERS: [&str; 2] = [".agents", ".codex"];

/// The files of one run, in a folder that the caller makes and removes.
pub struct Place<'a> {
    folder: &'a Path,
    settings: &'a Settings,
}

impl<'a> Place<'a> {
    /// `folder` is empty, and only its owner can enter it.
    pub fn lay_out(folder: &'a Path, settings: &'a Settings, user_home: &Path) -> io::Result<Self> {
        let place = Self { folder, settings };
        ["codex", "home", "tmp", "empty"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
        // Version managers that start Codex, and providers' credential helpers, have their settings in these.
        for entry in fs::read_dir(user_home).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if (name.starts_with('.') || name == "Library") && !INSTRUCTION_FOLDERS.contains(&name.as_str()) {
                symlink(entry.path(), folder.join("home").join(entry.file_name()))?;
            }
        }
        let (theirs, ours) = (settings.home.path(), place.home());
        let variables = fs::read(theirs.join(VARIABLES)).unwrap_or_default();
        if let Some(name) = overridden(&String::from_utf8_lossy(&variables)) {
            return Err(io::Error::other(format!("Codex's {VARIABLES} sets {name}; set it in your shell instead")));
        }
        for (needed, name) in [(SIGN_IN, SIGN_IN), (SIGN_IN, SIGN_IN_LOCK), (VARIABLES, VARIABLES)] {
            if theirs.join(needed).exists() {
                symlink(theirs.join(name), ours.path().join(name))?;
            }
        }
        fs::write(ours.config(), settings.with(&[]).to_string())?;
        Ok(place)
    }

    fn home(&self) -> Home {
        Home::at(self.folder.join("codex"))
    }

    fn codex(&self) -> Command {
        let mut codex = Command::new(PROGRAM);
        for (name, _) in env::vars_os() {
            let is_dropped = |name: &str| name.starts_with("CODEX_") && !PASSED_ON.contains(&name);
            if name.to_str().is_some_and(|name| is_dropped(name) && !self.settings.reads_variable(name)) {
                codex.env_remove(name);
            }
        }
        // These would send a launcher script through the guard.
        codex.env_remove("BASH_ENV").env_remove("ZDOTDIR").env_remove("OLDPWD");
        codex.envs(self.settings.secrets.iter().map(|(name, value)| (name, value)));
        codex.env(Home::VARIABLE, self.home().path()).env("RUST_LOG", events::LOG_FILTER).env("NO_COLOR", "1");
        codex.envs(
            [("HOME", "home"), ("TMPDIR", "tmp"), ("PWD", "empty")].map(|(name, at)| (name, self.folder.join(at))),
        );
        codex.current_dir(self.folder.join("empty"));
        codex
    }

    /// Prints the catalog of models, for [`Self::exec`].
    pub fn list_models(&self) -> Command {
        let mut codex = self.codex();
        codex.args(["debug", "models"]);
        codex
    }

    /// Reads its prompt on standard input, and writes [`Event`]s on standard output and standard error.
    pub fn exec(
        &self,
        catalog: &[u8],
        instructions: &str,
        schema: &Value,
        server: Option<&ToolServer>,
    ) -> io::Result<Command> {
        let write = |name: &str, text: &str| -> io::Result<PathBuf> {
            fs::write(self.folder.join(name), text)?;
            Ok(self.folder.join(name))
        };
        let catalog = without_tools(catalog).ok_or_else(|| io::Error::other("`codex debug models` gave no catalog"))?;
        let files = [
            ("model_catalog_json", write("models.json", &catalog.to_string())?),
            ("model_instructions_file", write("instructions.md", instructions)?),
        ];
        let mut settings = self.settings.with(&files);
        if let Some(server) = server {
            server.add_to(&mut settings, &write("brief.json", &server.brief)?);
        }
        fs::write(self.home().config(), settings.to_string())?;
        let mut codex = self.codex();
        // Where there are tools, calls are no fault, and the log would repeat the model's words.
        let calls = if server.is_some() { "off" } else { events::LOG_FILTER };
        codex.env("RUST_LOG", format!("{calls},{}", events::USAGE_FILTER));
        codex.args(["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]);
        codex.arg("--output-schema").arg(write("schema.json", &schema.to_string())?).arg("-");
        Ok(codex)
    }

    /// Codex 0.177 writes a refreshed token through the link. If one replaces the link instead, the user's own token
    /// is spent, and they would be signed out unless they got the new one.
    pub fn hand_back_sign_in(&self) -> io::Result<()> {
        let (ours, theirs) = (self.home().path().join(SIGN_IN), self.settings.home.path().join(SIGN_IN));
        let Some(refreshed) = ours.symlink_metadata().ok().filter(|it| it.is_file()) else { return Ok(()) };
        let Ok(theirs) = theirs.canonicalize() else { return Ok(()) };
        let text = fs::read(&ours)?;
        if theirs.metadata()?.modified()? > refreshed.modified()? || serde_json::from_slice::<Value>(&text).is_err() {
            return Ok(());
        }
        let draft = tempfile::NamedTempFile::new_in(theirs.parent().unwrap_or(&theirs))?;
        fs::write(&draft, text)?;
        draft.persist(&theirs)?;
        Ok(())
    }
}

/// Codex lets its `.env` override the environment. With these, that would hide calls of tools or bring back skills.
fn overridden(variables: &str) -> Option<&str> {
    names_in(variables).find(|name| ["RUST_LOG", "HOME"].contains(name))
}

/// The variables that the text of a `.env` sets.
pub(super) fn names_in(variables: &str) -> impl Iterator<Item = &str> {
    let lines = variables.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.filter_map(|line| line.split_once('=')?.0.split_whitespace().last())
}

/// Some tools come with the model, and no setting switches them off.
fn without_tools(catalog: &[u8]) -> Option<Value> {
    let mut catalog: Value = serde_json::from_slice(catalog).ok()?;
    for model in catalog.get_mut("models")?.as_array_mut()? {
        let none = [
            ("apply_patch_tool_type", Value::Null),
            ("tool_mode", Value::Null),
            ("experimental_supported_tools", json!([])),
            ("supports_search_tool", json!(false)),
        ];
        model.as_object_mut()?.extend(none.map(|(key, value)| (key.to_owned(), value)));
    }
    Some(catalog)
}
