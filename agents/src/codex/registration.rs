//! The guard's hooks among the user's own, and Codex's trust in them.
//!
//! Codex skips a hook unless `hooks.state` holds its hash, under a key made of its file and position.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstRootNode};
use serde_json::{Value as Json, json};
use toml_edit::{ArrayOfTables, Item, Table, Value, value};

use super::config::Config;
use crate::client::elements;
use crate::setup::{Error, digest};

pub(super) const COMMAND_ENDING: &str = " hook codex";
pub(super) const STATE: [&str; 2] = ["hooks", "state"];

pub(super) struct HookEvent {
    pub name: &'static str,
    /// As it is spelt in trust keys and hashes.
    label: &'static str,
    matcher: Option<&'static str>,
    seconds: i64,
    blocks: bool,
}

pub(super) const EVENTS: [HookEvent; 7] = [
    HookEvent {
        name: "PreToolUse",
        label: "pre_tool_use",
        matcher: Some("Bash|apply_patch|collaborationspawn_agent|spawn_agent"),
        seconds: 30,
        blocks: true,
    },
    HookEvent {
        name: "PostToolUse",
        label: "post_tool_use",
        matcher: Some("Bash|apply_patch"),
        seconds: 30,
        blocks: false,
    },
    HookEvent { name: "SessionStart", label: "session_start", matcher: None, seconds: 30, blocks: false },
    HookEvent { name: "UserPromptSubmit", label: "user_prompt_submit", matcher: None, seconds: 30, blocks: false },
    HookEvent { name: "SubagentStart", label: "subagent_start", matcher: None, seconds: 30, blocks: false },
    HookEvent { name: "Stop", label: "stop", matcher: None, seconds: 30, blocks: false },
    HookEvent { name: "SessionEnd", label: "session_end", matcher: None, seconds: 3, blocks: false },
];

impl HookEvent {
    fn handler(&self, command: &str) -> Table {
        let fields = [("type", value("command")), ("command", value(command)), ("timeout", value(self.seconds))];
        fields.into_iter().chain(self.blocks.then(|| ("onFailure", value("block")))).collect()
    }

    fn group(&self, command: &str) -> Table {
        let handlers = Item::ArrayOfTables([self.handler(command)].into_iter().collect());
        self.matcher.map(|matcher| ("matcher", value(matcher))).into_iter().chain([("hooks", handlers)]).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    ConfigToml,
    HooksJson,
}

/// One of the guard's hooks, as it stands in a file.
pub(super) struct Registered {
    source: Source,
    group: usize,
    index: usize,
    alone: bool,
    matcher: Json,
    handler: Json,
}

impl Registered {
    pub fn command(&self) -> &str {
        self.handler["command"].as_str().unwrap_or_default()
    }

    /// Whether all but its command is as `install` writes it.
    pub fn is_unedited(&self, event: &HookEvent) -> bool {
        let handler = Value::InlineTable(event.handler(self.command()).into_inline_table());
        self.matcher.as_str() == event.matcher && self.handler == super::config::to_json(&handler)
    }

    pub fn hash(&self, event: &HookEvent) -> String {
        let mut handler = self.handler.clone();
        handler["async"] = self.handler["async"].as_bool().unwrap_or(false).into();
        let mut identity = json!({"event_name": event.label, "hooks": [handler]});
        if !self.matcher.is_null() {
            identity["matcher"] = self.matcher.clone();
        }
        identity.sort_all_objects();
        digest(&identity.to_string())
    }
}

/// The two files in which Codex looks for a user's hooks.
pub(super) struct HookFiles {
    pub config: Config,
    json_path: PathBuf,
    /// `None` if there is no such file, or Codex cannot read it.
    json: Option<CstRootNode>,
}

impl HookFiles {
    pub fn new(config: Config, json_path: PathBuf, json_text: Option<&str>) -> Self {
        let strict = json_text.filter(|text| serde_json::from_str::<Json>(text).is_ok_and(|json| json.is_object()));
        let json = strict.and_then(|text| CstRootNode::parse(text, &ParseOptions::default()).ok());
        Self { config, json_path, json }
    }

    pub fn json_text(&self) -> Option<String> {
        self.json.as_ref().map(ToString::to_string)
    }

    fn hooks(&self, source: Source) -> Json {
        match source {
            Source::ConfigToml => self.config.json(&["hooks"]),
            Source::HooksJson => {
                self.json.as_ref().and_then(CstRootNode::to_serde_value).unwrap_or_default()["hooks"].take()
            }
        }
    }

    /// Codex warns at every start if both files have hooks, so ours go where the user's are.
    fn preferred_source(&self) -> Source {
        let hooks = self.hooks(Source::HooksJson);
        let groups = hooks.as_object().into_iter().flat_map(|events| events.values()).flat_map(elements);
        let users = groups.flat_map(|group| elements(&group["hooks"])).any(|handler| !is_ours(handler));
        if users { Source::HooksJson } else { Source::ConfigToml }
    }

    pub fn registered(&self, event: &HookEvent) -> Vec<Registered> {
        let mut found = Vec::new();
        for source in [Source::HooksJson, Source::ConfigToml] {
            for (group, fields) in elements(&self.hooks(source)[event.name]).iter().enumerate() {
                let handlers = elements(&fields["hooks"]);
                found.extend(handlers.iter().enumerate().filter(|(_, handler)| is_ours(handler)).map(
                    |(index, handler)| {
                        let (matcher, handler) = (fields["matcher"].clone(), handler.clone());
                        Registered { source, group, index, alone: handlers.len() == 1, matcher, handler }
                    },
                ));
            }
        }
        found
    }

    pub fn trust_key(&self, event: &HookEvent, hook: &Registered) -> String {
        format!("{}{}:{}", self.key_prefix(event, hook.source), hook.group, hook.index)
    }

    fn key_prefix(&self, event: &HookEvent, source: Source) -> String {
        let file = if source == Source::HooksJson { &self.json_path } else { &self.config.path };
        format!("{}:{}:", file.display(), event.label)
    }

    /// Leaves exactly one hook for `event`, trusted and switched on. It goes last, so no other hook's key moves.
    pub fn register(&mut self, event: &HookEvent, command: &str) -> Result<(), Error> {
        let source = self.preferred_source();
        let is_current =
            |hook: &Registered| hook.source == source && hook.command() == command && hook.is_unedited(event);
        if !matches!(self.registered(event).as_slice(), [only] if is_current(only)) {
            self.unregister(event);
            self.append(event, source, event.group(command))?;
        }
        for hook in self.registered(event) {
            let key = self.trust_key(event, &hook);
            self.config.set(&[STATE[0], STATE[1], &key, "trusted_hash"], hook.hash(event).into())?;
            self.config.remove(&[STATE[0], STATE[1], &key, "enabled"]);
        }
        Ok(())
    }

    fn append(&mut self, event: &HookEvent, source: Source, group: Table) -> Result<(), Error> {
        let not_a_list = |file| Error::unusable(file, format!("`hooks.{}` must be a list", event.name));
        if source == Source::HooksJson {
            let hooks = self.json.as_ref().and_then(|json| json.object_value()?.object_value("hooks"));
            let groups = hooks.and_then(|hooks| hooks.array_value_or_create(event.name));
            groups.ok_or_else(|| not_a_list(&self.json_path))?.append(to_cst(&group.into_inline_table().into()));
            return Ok(());
        }
        let hooks = self.config.table(&["hooks"])?;
        if !hooks.contains_key(event.name) {
            hooks.insert(event.name, Item::ArrayOfTables(ArrayOfTables::new()));
        }
        match hooks.get_mut(event.name) {
            Some(Item::ArrayOfTables(groups)) => groups.push(group),
            Some(Item::Value(Value::Array(groups))) => groups.push(group.into_inline_table()),
            _ => return Err(not_a_list(&self.config.path)),
        }
        Ok(())
    }

    /// Takes the guard's hooks out. The user's that come after them move up, and their trust moves with them.
    pub fn unregister(&mut self, event: &HookEvent) {
        for hook in self.registered(event).iter().rev() {
            match hook.source {
                Source::ConfigToml => self.remove_from_config(event, hook),
                Source::HooksJson => self.remove_from_json(event, hook),
            };
            self.config.remove(&[STATE[0], STATE[1], &self.trust_key(event, hook)]);
            self.close_gap(event, hook);
        }
    }

    fn remove_from_config(&mut self, event: &HookEvent, hook: &Registered) -> Option<()> {
        let path = ["hooks", event.name];
        let groups = self.config.item_mut(&path)?;
        let (list, at) =
            if hook.alone { (groups, hook.group) } else { (groups.get_mut(hook.group)?.get_mut("hooks")?, hook.index) };
        match list {
            Item::ArrayOfTables(list) => drop(list.remove(at)),
            list => drop(list.as_array_mut()?.remove(at)),
        }
        if self.config.json(&path) == json!([]) {
            self.config.remove(&path);
        }
        Some(())
    }

    fn remove_from_json(&self, event: &HookEvent, hook: &Registered) -> Option<()> {
        let property = self.json.as_ref()?.object_value()?.object_value("hooks")?.get(event.name)?;
        let groups = property.array_value()?;
        let nth = |list: &CstArray, at: usize| list.elements().into_iter().nth(at);
        let group = nth(&groups, hook.group)?;
        if !hook.alone {
            nth(&group.as_object()?.array_value("hooks")?, hook.index)?.remove();
        } else if groups.elements().len() > 1 {
            group.remove();
        } else {
            property.remove();
        }
        Some(())
    }

    fn close_gap(&mut self, event: &HookEvent, gone: &Registered) -> Option<()> {
        let prefix = self.key_prefix(event, gone.source);
        let position = |key: &str| -> Option<(usize, usize)> {
            let (group, index) = key.strip_prefix(&prefix)?.split_once(':')?;
            group.parse().ok().zip(index.parse().ok())
        };
        let mut positions: Vec<_> = self.config.entries(&STATE).filter_map(|(key, _)| position(key)).collect();
        positions.sort_unstable();
        let state = self.config.item_mut(&STATE)?.as_table_like_mut()?;
        for (group, index) in positions {
            let moved = match gone.alone {
                true if group > gone.group => (group - 1, index),
                false if group == gone.group && index > gone.index => (group, index - 1),
                _ => continue,
            };
            let trust = state.remove(&format!("{prefix}{group}:{index}"))?;
            state.insert(&format!("{prefix}{}:{}", moved.0, moved.1), trust);
        }
        Some(())
    }
}

fn is_ours(handler: &Json) -> bool {
    handler["command"]
        .as_str()
        .is_some_and(|command| command.contains("groundstop") && command.ends_with(COMMAND_ENDING))
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Array(values) => CstInputValue::Array(values.iter().map(to_cst).collect()),
        Value::InlineTable(table) => {
            CstInputValue::Object(table.iter().map(|(key, value)| (key.to_owned(), to_cst(value))).collect())
        }
        Value::Integer(number) => CstInputValue::Number(number.value().to_string()),
        other => CstInputValue::String(other.as_str().unwrap_or_default().to_owned()),
    }
}
