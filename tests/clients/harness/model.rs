//! A scripted model: a thread that answers Codex's Responses API with one tool call per request.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// What the model does next. Current models work by sending JavaScript that calls the tools.
pub enum Step {
    /// The body of an async function; what it returns, or throws, becomes the step's [`Outcome`].
    Script(String),
    /// Runs in the test between two tool calls, and has no outcome.
    Meanwhile(Box<dyn FnOnce() + Send>),
    /// Reports a full context, so that Codex compacts it. The outcome's value is the input of the request after that.
    Compact,
}

impl Step {
    pub fn shell(command: &str) -> Self {
        Self::shell_with(command, json!({}))
    }

    /// With more of `exec_command`'s arguments, such as `workdir`. Waits for the command to end.
    pub fn shell_with(command: &str, mut arguments: Value) -> Self {
        arguments["cmd"] = command.into();
        Self::Script(format!(
            "let r = await tools.exec_command({arguments}), output = r.output;
             while (r.exit_code == null) {{
                 r = await tools.write_stdin({{session_id: r.session_id, yield_time_ms: 250}});
                 output += r.output;
             }}
             return {{exit_code: r.exit_code, output}};"
        ))
    }

    /// Starts `command` on a terminal and types `lines`, the last of which must end it.
    /// Each line is paired with a text to wait for before the next is typed.
    pub fn terminal(command: &str, lines: &[(&str, &str)]) -> Self {
        let (command, lines) = (json!(command), json!(lines));
        Self::Script(format!(
            "let r = await tools.exec_command({{cmd: {command}, tty: true, yield_time_ms: 250}}), output = r.output;
             const type = async chars => {{
                 r = await tools.write_stdin({{session_id: r.session_id, chars, yield_time_ms: 250}});
                 output += r.output;
             }};
             const deadline = Date.now() + 60000;
             const waiting = () => r.exit_code == null && Date.now() < deadline;
             for (const [line, awaited] of {lines}) {{
                 const from = output.length;
                 if (waiting()) await type(line + '\\n');
                 while (waiting() && !output.includes(awaited, from)) await type('');
             }}
             while (waiting()) await type('');
             return {{exit_code: r.exit_code, output}};"
        ))
    }

    pub fn patch(patch: &str) -> Self {
        Self::Script(format!("return await tools.apply_patch({});", json!(patch)))
    }

    /// Calls a tool of the MCP server named `groundstop`.
    pub fn mcp(tool: &str, arguments: Value) -> Self {
        Self::Script(format!("return await tools.mcp__groundstop__{tool}({arguments});"))
    }

    pub fn meanwhile(action: impl FnOnce() + Send + 'static) -> Self {
        Self::Meanwhile(Box::new(action))
    }
}

/// What the model was told about a step.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// The tool's result, or null if it threw.
    pub value: Value,
    /// What it threw, such as a hook's refusal.
    pub error: Option<String>,
}

impl Outcome {
    /// The error, else a command's output, else the whole result.
    pub fn text(&self) -> String {
        let output = || self.value["output"].as_str().map(str::to_owned);
        self.error.clone().or_else(output).unwrap_or_else(|| self.value.to_string())
    }

    pub fn exit_code(&self) -> Option<i64> {
        self.value["exit_code"].as_i64()
    }
}

#[derive(Default)]
struct Play {
    steps: VecDeque<Step>,
    outcomes: Vec<Outcome>,
    /// The call whose outcome the next request brings.
    awaited: Option<String>,
    calls: usize,
    finished: bool,
    /// How many requests of a compaction are yet to come.
    compacting: u8,
}

pub(super) struct Model {
    pub port: u16,
    play: Arc<Mutex<Play>>,
}

const MARK: &str = "OUTCOME=";

impl Model {
    pub fn start() -> Self {
        let play = Arc::<Mutex<Play>>::default();
        let played = Arc::clone(&play);
        let answer = move |path: &str, request: &Value| (path == "/v1/responses").then(|| events(&played, request));
        Self { port: super::http::listen(answer), play }
    }

    pub fn load(&self, steps: impl IntoIterator<Item = Step>) {
        let mut play = self.play.lock().unwrap();
        *play = Play { steps: steps.into_iter().collect(), calls: play.calls, ..Play::default() };
    }

    /// The outcomes, once every step has been played.
    pub fn outcomes(&self) -> Option<Vec<Outcome>> {
        let play = self.play.lock().unwrap();
        play.finished.then(|| play.outcomes.clone())
    }
}

fn events(play: &Mutex<Play>, request: &Value) -> Vec<Value> {
    let mut play = play.lock().unwrap();
    let item = play.answer(request);
    let used = if play.compacting == 2 { 10_000_000 } else { 1 };
    let usage = json!({"input_tokens": used, "output_tokens": 1, "total_tokens": used + 1});
    vec![
        json!({"type": "response.created", "response": {"id": "response"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "response", "usage": usage}}),
    ]
}

impl Play {
    fn answer(&mut self, request: &Value) -> Value {
        let done =
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]});
        // The interactive client also asks for such things as a title, in a fixed format.
        if !request["text"]["format"].is_null() {
            return done;
        }
        match self.compacting {
            0 => {}
            // Codex asks for a summary, and this one has dropped every rule.
            2 => {
                (self.compacting, self.awaited) = (1, None);
                return done;
            }
            _ => {
                self.compacting = 0;
                self.outcomes.push(Outcome { value: request["input"].clone(), error: None });
            }
        }
        if let Some(call) = self.awaited.take() {
            self.outcomes.push(outcome_of(&call, request));
        }
        while let Some(step) = self.steps.pop_front() {
            match step {
                Step::Meanwhile(action) => action(),
                Step::Script(body) => return self.call(&body),
                Step::Compact => {
                    self.compacting = 2;
                    return self.call("return 0;");
                }
            }
        }
        self.finished = true;
        done
    }

    fn call(&mut self, body: &str) -> Value {
        self.calls += 1;
        let id = self.awaited.insert(format!("call_{}", self.calls));
        let script = format!(
            "// @exec: {{\"yield_time_ms\": 120000}}
             const outcome = await (async () => {{ {body} }})().then(value => ({{value}}), e => ({{error: String(e)}}));
             text('{MARK}' + JSON.stringify(outcome));"
        );
        json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script})
    }
}

fn outcome_of(call: &str, request: &Value) -> Outcome {
    let mut items = request["input"].as_array().into_iter().flatten();
    let item = items.rfind(|item| item["call_id"] == call && item["type"] == "custom_tool_call_output");
    let output = item.map_or(&Value::Null, |item| &item["output"]);
    let mut texts = output.as_array().into_iter().flatten().map(|part| &part["text"]).chain([output]);
    match texts.find_map(|text| serde_json::from_str::<Value>(text.as_str()?.split_once(MARK)?.1).ok()) {
        Some(outcome) => Outcome { value: outcome["value"].clone(), error: outcome["error"].as_str().map(Into::into) },
        None => Outcome { value: Value::Null, error: Some(format!("the script did not finish: {output}")) },
    }
}
