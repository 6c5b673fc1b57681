//! A scripted model for the one question that Groundstop itself asks Codex.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http;
use crate::support::codex::CONFIG;
use crate::support::world;

type Script = dyn Fn(&Asked) -> Vec<Value> + Send + Sync;

/// A request as Codex really sent it.
#[derive(Clone)]
pub struct Asked {
    pub head: String,
    pub body: Value,
}

impl Asked {
    /// The text of each message, with its role.
    pub fn messages(&self) -> Vec<(&str, &str)> {
        let items = self.body["input"].as_array().unwrap().iter();
        let parts =
            items.flat_map(|item| item["content"].as_array().into_iter().flatten().map(move |part| (item, part)));
        parts.map(|(item, part)| (item["role"].as_str().unwrap(), part["text"].as_str().unwrap())).collect()
    }

    pub fn prompt(&self) -> Value {
        serde_json::from_str(self.messages().into_iter().find(|(role, _)| *role == "user").unwrap().1).unwrap()
    }
}

#[derive(Clone)]
pub struct Auditor {
    port: u16,
    script: Arc<Mutex<Arc<Script>>>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Auditor {
    /// What its stand-in for the sign-in service hands out.
    pub const FRESH_TOKEN: &str = "fresh-access-token";

    pub fn start() -> Self {
        let mut auditor =
            Self { port: 0, script: Arc::new(Mutex::new(Arc::new(|_| Vec::new()))), asked: Arc::default() };
        let shared = auditor.clone();
        auditor.port = http::listen_raw(move |path, head, body| match path {
            "/token" => Some((
                "application/json",
                json!({"access_token": Self::FRESH_TOKEN, "refresh_token": "next"}).to_string(),
            )),
            "/v1/responses" => {
                Some(http::streamed(&shared.events(Asked { head: head.join("\n"), body: body.clone() })))
            }
            _ => None,
        });
        auditor.configure("model = 'gpt-6.2-sol'", "");
        auditor
    }

    /// Writes the user's settings, with `top` before the provider's table and `rest` at its end.
    pub fn configure(&self, top: &str, rest: &str) {
        let url = format!("http://127.0.0.1:{}", self.port);
        let provider = format!(
            "name = 'scripted'\nbase_url = '{url}/v1'\nwire_api = 'responses'\nrequest_max_retries = 0\nstream_max_retries = 0"
        );
        world::write(
            CONFIG,
            format!(
                "{top}\nmodel_provider = 'scripted'\nchatgpt_base_url = '{url}/'\n[model_providers.scripted]\n{provider}\n{rest}"
            ),
        );
    }

    /// `script` gives the items of each response.
    pub fn answers(&self, script: impl Fn(&Asked) -> Vec<Value> + Send + Sync + 'static) {
        *self.script.lock().unwrap() = Arc::new(script);
        self.asked.lock().unwrap().clear();
    }

    /// Since the script was last set.
    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    /// `groundstop`, with Codex on its `PATH`.
    pub fn groundstop(&self, args: &[&str]) -> Command {
        let mut command = Command::new("groundstop");
        command.args(args).env("PATH", "/opt/bin:/opt/codex/bin:/usr/bin:/bin");
        command.env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("http://127.0.0.1:{}/token", self.port));
        command
    }

    pub fn says(text: &str) -> Value {
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
    }

    fn events(&self, asked: Asked) -> Vec<Value> {
        self.asked.lock().unwrap().push(asked.clone());
        let script = Arc::clone(&self.script.lock().unwrap());
        let items = script(&asked).into_iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
        let usage = json!({"input_tokens": 70, "output_tokens": 7, "total_tokens": 77});
        let completed = json!({"type": "response.completed", "response": {"id": "response", "usage": usage}});
        [json!({"type": "response.created", "response": {"id": "response"}})]
            .into_iter()
            .chain(items)
            .chain([completed])
            .collect()
    }
}
