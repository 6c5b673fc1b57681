//! Asks the user's Codex one question: fresh, ephemeral and read-only, in an empty place, with none of their tools
//! or instructions.

pub(crate) mod process;
pub mod process_tree;
pub mod warden;

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use groundstop_agents::codex::Home;
use groundstop_agents::codex::exec::{Event, Place, Settings};
pub use groundstop_agents::codex::exec::{ToolServer, Usage};
use groundstop_evidence::redact;
use process::{Stream, Watch};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The catalog that comes with Codex is about 1 MiB.
const MAX_CATALOG_BYTES: u64 = 32 << 20;
const MAX_QUOTED_BYTES: usize = 400;

pub struct Task<'a> {
    /// They stand in for Codex's own.
    pub instructions: &'a str,
    pub prompt: &'a str,
    /// The JSON Schema of the answer, for the model. What is checked here is the type that [`run`] returns.
    pub schema: &'a Value,
    pub options: &'a Options,
}

/// Is told of tokens as they are spent, and ends the run by failing with the cause.
pub type Meter = Rc<dyn Fn(u64) -> Result<(), String>>;

#[derive(Clone)]
pub struct Options {
    /// In place of the user's.
    pub model: Option<String>,
    pub time_limit: Duration,
    /// For each of Codex's two streams.
    pub max_output_bytes: u64,
    /// For all the model's messages together.
    pub max_said_bytes: u64,
    pub meter: Option<Meter>,
    /// The model's only tools.
    pub server: Option<ToolServer>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: None,
            time_limit: Duration::from_secs(600),
            max_output_bytes: 4 << 20,
            max_said_bytes: u64::MAX,
            meter: None,
            server: None,
        }
    }
}

#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    /// `None` if Codex chose it.
    pub model: Option<String>,
    pub usage: Usage,
}

/// Text that came from Codex or the model is redacted and cut short, but not escaped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Codex is missing, not signed in, or cannot be set up. Nothing was sent.
    #[error("{0}")]
    Unavailable(String),
    #[error("Codex failed: {0}")]
    Failed(String),
    #[error("Codex gave no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("it was interrupted")]
    Interrupted,
    #[error("Codex wrote more than {0} bytes")]
    TooMuchOutput(u64),
    #[error("{0}")]
    OverBudget(String),
    #[error("the model called a tool: {0}")]
    ToolUsed(String),
    #[error("{0}")]
    InvalidOutput(String),
}

/// However it ends, no process or file of it is left.
///
/// This process must have no other child meanwhile. From now on SIGINT, SIGTERM and SIGHUP end a run, and not it.
pub fn run<T: Serialize + DeserializeOwned>(user_home: &Path, task: &Task<'_>) -> Result<Answer<T>, Failure> {
    let settings = Settings::read(Home::find(user_home), task.options.model.as_deref());
    let settings = settings.map_err(|error| Failure::Unavailable(error.to_string()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_prepare)?;
    let (text, usage) = runtime.block_on(async {
        // Signals are caught before there is anything to leave behind.
        let mut watch = Watch::begin(task.options.time_limit).map_err(cannot_prepare)?;
        let mut private = tempfile::Builder::new();
        let folder = private.prefix("groundstop-codex-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(cannot_prepare)?;
        watch.remove_if_killed(folder.path()).map_err(cannot_prepare)?;
        let place = Place::lay_out(folder.path(), &settings, user_home).map_err(cannot_prepare)?;
        let said = converse(&mut watch, &place, &settings, task).await;
        let lost =
            |error| Failure::Failed(format!("its refreshed sign-in could not be kept ({error}); run `codex login`"));
        place.hand_back_sign_in().map_err(lost)?;
        said
    })?;
    Ok(Answer { value: exactly(&text)?, model: settings.model().map(str::to_owned), usage })
}

fn cannot_prepare(error: io::Error) -> Failure {
    Failure::Unavailable(format!("cannot prepare a place for Codex: {error}"))
}

/// The model's last message.
async fn converse(
    watch: &mut Watch,
    place: &Place<'_>,
    settings: &Settings,
    task: &Task<'_>,
) -> Result<(String, Usage), Failure> {
    let (mut catalog, mut complaints) = (Vec::new(), Complaints::default());
    let listing = watch.run(place.list_models(), "", MAX_CATALOG_BYTES, |stream, line| {
        match stream {
            Stream::Output => catalog.extend(line),
            Stream::Log => complaints.add(&String::from_utf8_lossy(line)),
        }
        Ok(())
    });
    if !listing.await? {
        return Err(Failure::Unavailable(format!("Codex cannot list its models: {}", complaints.summary())));
    }
    if let Some(cause) = settings.missing_sign_in() {
        return Err(Failure::Unavailable(cause.to_owned()));
    }
    let Options { max_said_bytes, meter, server, .. } = task.options;
    let exec = place.exec(&catalog, task.instructions, task.schema, server.as_ref()).map_err(cannot_prepare)?;
    let (mut message, mut usage, mut complaints) = (None, None, Complaints::default());
    let spend = |tokens| meter.as_ref().map_or(Ok(()), |meter| meter(tokens).map_err(Failure::OverBudget));
    let (mut said_bytes, mut metered) = (0, 0u64);
    let turn = watch.run(exec, task.prompt, task.options.max_output_bytes, |stream, line| {
        let text = || String::from_utf8_lossy(line);
        let unknown =
            || Failure::InvalidOutput(format!("Codex wrote an event that is not understood: {}", quoted(&text())));
        match if stream == Stream::Log { Event::in_log(&text()) } else { Event::parse(line).ok_or_else(unknown)? } {
            Event::Tool(name) => return Err(Failure::ToolUsed(quoted(&name))),
            Event::Failed(cause) => return Err(Failure::Failed(quoted(&cause))),
            // The tool may have spent from the same budget.
            Event::ServerCall(name) if server.as_ref().is_some_and(|server| server.answers_to(&name)) => spend(0)?,
            Event::ServerCall(name) => return Err(Failure::ToolUsed(format!("mcp_tool_call of {}", quoted(&name)))),
            Event::Message(text) => {
                said_bytes += text.len() as u64;
                if said_bytes > *max_said_bytes {
                    return Err(Failure::TooMuchOutput(*max_said_bytes));
                }
                message = Some(text);
            }
            Event::Responded(used) => {
                metered = metered.saturating_add(used.total());
                spend(used.total())?;
            }
            Event::Completed(used) => usage = Some(used),
            Event::Complaint(text) => complaints.add(&text),
            Event::Thread(_) | Event::Other => {}
        }
        Ok(())
    });
    let succeeded = turn.await?;
    // Whatever the log did not show.
    spend(usage.map_or(0, |usage: Usage| usage.total().saturating_sub(metered)))?;
    match (succeeded, usage, message) {
        (true, Some(usage), Some(message)) => Ok((message, usage)),
        (true, Some(_), None) => Err(Failure::InvalidOutput("the model gave no answer".to_owned())),
        _ => Err(Failure::Failed(complaints.summary())),
    }
}

/// The last few, since a cause can take several lines.
#[derive(Default)]
pub(crate) struct Complaints(Vec<String>);

impl Complaints {
    pub fn add(&mut self, text: &str) {
        self.0.drain(..self.0.len().saturating_sub(3));
        self.0.push(quoted(text));
    }

    pub fn summary(&self) -> String {
        if self.0.is_empty() { "it ended without saying why".to_owned() } else { self.0.join(" ") }
    }
}

/// The schema of an object with exactly these properties.
pub(crate) fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect();
    serde_json::json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Codex does not check an answer against its schema, and serde alone takes other spellings of a value.
fn exactly<T: Serialize + DeserializeOwned>(text: &str) -> Result<T, Failure> {
    let invalid =
        |cause: &str| Failure::InvalidOutput(format!("the answer does not fit its schema: {}", quoted(cause)));
    let value = serde_json::from_str(text).map_err(|error| invalid(&error.to_string()))?;
    let is_exact = serde_json::to_value(&value).ok() == serde_json::from_str(text).ok();
    if is_exact { Ok(value) } else { Err(invalid("it has other fields or another shape")) }
}

/// Another's text, fit to be kept.
pub(crate) fn quoted(text: &str) -> String {
    shortened(redact(text.trim()), MAX_QUOTED_BYTES)
}

pub(crate) fn shortened(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text.push('…');
    }
    text
}
