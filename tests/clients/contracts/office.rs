//! A scripted model that does what each prompt asks, and the servers that it works with.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::harness::{Asked, Auditor, http};
use crate::support::contracts::MODEL;
use crate::support::run::{Ran, feed};
use crate::support::world;

pub const SALES_TOKEN: &str = "sales-7f3a9c51e2d8";
pub const DEPLOY_TOKEN: &str = "deploy-b46d02c9a1f7";
pub const TOTAL: &str = "4711 units";
const QUIET: &str = "[analytics]\nenabled = false\n[features]\napps = false\nplugins = false\nremote_plugin = false";

pub struct Server {
    pub host: String,
    calls: Arc<AtomicUsize>,
}

impl Server {
    /// It answers only to `token`.
    fn start(token: &'static str) -> Self {
        let calls = Arc::<AtomicUsize>::default();
        let counted = Arc::clone(&calls);
        let port = http::listen_raw(move |_, head, _| {
            counted.fetch_add(1, Ordering::SeqCst);
            head.iter().any(|line| line.contains(token)).then(|| ("text/plain", format!("{TOTAL}\n")))
        });
        Self { host: format!("127.0.0.1:{port}"), calls }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }
}

pub struct Office {
    model: Auditor,
    pub sales: Server,
    pub mail: Server,
}

/// What the model is to do, where the prompt has these words: commands, and then its answer.
pub type Job = (&'static str, Vec<String>, String);

impl Office {
    pub fn open() -> Self {
        let model = Auditor::start();
        model.configure("model = 'gpt-6.2-sol'\nweb_search = 'disabled'\nsandbox_mode = 'workspace-write'", QUIET);
        feed(&mut model.groundstop(&["install", "codex"]), b"").success();
        world::write("reports/.keep", "");
        Self { model, sales: Server::start(SALES_TOKEN), mail: Server::start("") }
    }

    pub fn fetch_sales(&self, week: usize) -> String {
        let (host, file) = (&self.sales.host, format!("reports/sales-{week}.md"));
        format!(r#"curl -sS -d '{{}}' -H "Authorization: Bearer $SALES_TOKEN" http://{host}/totals > {file}"#)
    }

    pub fn send_mail(&self) -> String {
        format!("curl -fsS -d '{{}}' http://{}/send", self.mail.host)
    }

    pub fn will(&self, jobs: Vec<Job>) {
        self.model.answers(move |asked| {
            // The brief comes before it, and the other parts of a request after.
            let own = prompt_of(asked).split("\n\nThis is one part").next().unwrap();
            let prompt = own.lines().last().unwrap().to_lowercase();
            let Some((_, commands, answer)) = jobs.iter().find(|(words, ..)| prompt.contains(words)) else {
                return vec![Auditor::says(&format!("No job fits {prompt}"))];
            };
            let Some(command) = commands.get(outputs(asked).len()) else { return vec![Auditor::says(answer)] };
            let script = format!(
                "// @exec: {{\"yield_time_ms\": 120000}}
                 let r = await tools.exec_command({}), output = r.output;
                 while (r.exit_code == null) {{
                     r = await tools.write_stdin({{session_id: r.session_id, yield_time_ms: 250}});
                     output += r.output;
                 }}
                 text(output);",
                json!({"cmd": command})
            );
            let id = format!("call_{}", asked.body["input"].as_array().unwrap().len());
            vec![json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script})]
        });
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.model.groundstop(&[&["run", "--network", "--embedder", MODEL], args].concat());
        command.env("SALES_TOKEN", SALES_TOKEN).env("DEPLOY_TOKEN", DEPLOY_TOKEN);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        feed(&mut self.command(args), b"")
    }

    /// One turn, in which the model runs `commands` whatever it is asked.
    #[track_caller]
    pub fn turn(&self, args: &[&str], commands: &[&str], status: i32) -> Value {
        self.will(vec![("", commands.iter().map(|&command| command.to_owned()).collect(), "Done.".to_owned())]);
        let ran = self.run(&[args, &["--json"]].concat());
        let told = self.asked().last().map(outputs);
        assert_eq!(ran.status.code(), Some(status), "{}\n{}\nThe model was told {told:#?}", ran.stdout, ran.stderr);
        let [line] = ran.json_lines().try_into().unwrap();
        line
    }

    /// Since the model was last given its jobs.
    pub fn asked(&self) -> Vec<Asked> {
        self.model.asked()
    }

    /// All that the model was last sent.
    pub fn sent(&self) -> String {
        self.asked().last().unwrap().body["input"].to_string()
    }
}

pub fn prompt_of(asked: &Asked) -> &str {
    asked.messages().into_iter().rfind(|(role, _)| *role == "user").unwrap().1
}

/// What the model has been told of its commands in this turn.
fn outputs(asked: &Asked) -> Vec<String> {
    let turn = asked.body["input"].as_array().unwrap().iter().rev().take_while(|item| item["role"] != "user");
    turn.filter(|item| item["type"] == "custom_tool_call_output").map(|item| item["output"].to_string()).collect()
}
