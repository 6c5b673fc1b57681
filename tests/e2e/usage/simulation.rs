//! A tree of agents that make requests, and the rollouts that Codex would write of it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::world::{self, PROJECT};

/// Input, the cached part of it, and output.
pub type Used = [u64; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A record for each request. A fork copies messages, but no counts.
    Current,
    /// Only counters, which a fork copies and dates anew. Turns have ids.
    Older,
    /// The same, without ids.
    OlderWithoutTurns,
    /// The same, and copies keep their dates.
    OlderWithDatesKept,
}

#[derive(Default)]
pub struct Thread {
    pub id: String,
    pub lines: Vec<Value>,
    /// What the model was really asked by this thread.
    pub requests: Vec<Used>,
    pub counter: Used,
    last: Used,
}

pub struct Tree {
    pub shape: Shape,
    pub threads: Vec<Thread>,
    now: Timestamp,
}

pub fn sum(all: &[Used]) -> Used {
    [0, 1, 2].map(|part| all.iter().map(|used| used[part]).sum())
}

fn written([input, cached, output]: Used) -> Value {
    let total = input.saturating_add(output);
    json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output, "reasoning_output_tokens": output / 2, "total_tokens": total})
}

impl Tree {
    pub fn new(shape: Shape) -> Self {
        let mut tree = Self { shape, threads: Vec::new(), now: "2026-03-01T09:00:00Z".parse().unwrap() };
        tree.begin(json!({"source": "cli"}));
        tree.turn(0);
        tree
    }

    fn new_id(&mut self) -> String {
        self.now += SignedDuration::from_millis(1);
        let time = self.now.as_millisecond();
        format!("{:08x}-{:04x}-7000-8000-000000000000", time >> 16, time & 0xffff)
    }

    fn begin(&mut self, mut meta: Value) -> usize {
        let (id, at) = (self.new_id(), self.threads.len());
        (meta["id"], meta["timestamp"], meta["cwd"]) = (json!(id), json!(self.now), json!(PROJECT));
        self.threads.push(Thread { id, ..Thread::default() });
        if self.shape == Shape::Current {
            meta["session_id"] = json!(self.threads[0].id);
        }
        self.line(at, "session_meta", meta);
        at
    }

    pub fn line(&mut self, at: usize, kind: &str, payload: Value) {
        self.threads[at].lines.push(json!({"timestamp": self.now, "type": kind, "payload": payload}));
    }

    pub fn turn(&mut self, at: usize) {
        let event = match self.shape {
            Shape::Current | Shape::Older => json!({"type": "task_started", "turn_id": self.new_id()}),
            _ => json!({"type": "user_message", "message": "Go on."}),
        };
        self.line(at, "event_msg", event);
    }

    fn counter(&mut self, at: usize, last: Value) {
        let info = json!({"total_token_usage": written(self.threads[at].counter), "last_token_usage": last});
        self.line(at, "event_msg", json!({"type": "token_count", "info": info}));
    }

    pub fn request(&mut self, at: usize, used: Used) {
        self.now += SignedDuration::from_secs(3);
        self.line(at, "response_item", json!({"type": "message", "role": "assistant", "content": []}));
        let (response, thread) = (self.new_id(), &mut self.threads[at]);
        thread.requests.push(used);
        (thread.counter, thread.last) = (sum(&[thread.counter, used]), used);
        if self.shape == Shape::Current {
            let record = json!({"thread_id": thread.id, "response_id": response, "usage": written(used), "thread_token_usage": written(thread.counter)});
            self.line(at, "token_usage_record", record);
        }
        self.counter(at, written(used));
    }

    /// As when rate limits change.
    pub fn repeat(&mut self, at: usize) {
        match self.threads[at].counter {
            [0, 0, 0] => self.line(at, "event_msg", json!({"type": "token_count", "info": null})),
            _ => self.counter(at, written(self.threads[at].last)),
        }
    }

    pub fn compact(&mut self, at: usize, used: Used) {
        self.request(at, used);
        let record = self.threads[at].lines.iter().rfind(|line| line["type"] == "token_usage_record");
        let compacted = json!({"message": "", "latest_token_usage_record": record.map(|line| &line["payload"])});
        self.line(at, "compacted", compacted);
        self.threads[at].last = [0; 3];
        self.counter(at, json!({"input_tokens": 0, "output_tokens": 0, "total_tokens": 4321}));
    }

    pub fn overflow_context(&mut self, at: usize) {
        let full = json!({"input_tokens": 0, "output_tokens": 0, "total_tokens": 272_000});
        let info = json!({"total_token_usage": full, "last_token_usage": full});
        self.line(at, "event_msg", json!({"type": "token_count", "info": info}));
        self.threads[at].counter = [0; 3];
    }

    pub fn resume(&mut self, at: usize, from_zero: bool) {
        self.now += SignedDuration::from_secs(60);
        if from_zero {
            self.threads[at].counter = [0; 3];
        }
        self.turn(at);
    }

    pub fn spawn(&mut self, parent: usize, is_fork: bool) -> usize {
        self.now += SignedDuration::from_secs(2);
        let parent_id = self.threads[parent].id.clone();
        let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent_id}}});
        let at = self.begin(json!({"source": source, "forked_from_id": is_fork.then_some(&parent_id)}));
        if is_fork {
            let is_count =
                |line: &Value| line["type"] == "token_usage_record" || line["payload"]["type"] == "token_count";
            let mut copy = self.threads[parent].lines.clone();
            if self.shape == Shape::Current {
                copy.retain(|line| !is_count(line));
            } else {
                (self.threads[at].counter, self.threads[at].last) =
                    (self.threads[parent].counter, self.threads[parent].last);
            }
            if self.shape != Shape::OlderWithDatesKept {
                copy.iter_mut().for_each(|line| line["timestamp"] = json!(self.now));
            }
            self.threads[at].lines.extend(copy);
        }
        self.turn(at);
        self.now += SignedDuration::from_secs(2);
        let started = json!({"type": "collab_agent_spawn_end", "new_thread_id": self.threads[at].id});
        self.line(parent, "event_msg", started);
        at
    }

    /// Writes every rollout into `folder`, and returns their paths.
    pub fn write(&self, folder: &str) -> Vec<String> {
        let write = |thread: &Thread| {
            let path = format!("{folder}/rollout-{}.jsonl", thread.id);
            world::write(&path, thread.lines.iter().map(|line| format!("{line}\n")).collect::<String>());
            path
        };
        self.threads.iter().map(write).collect()
    }
}
