//! The fields that are read from a rollout's lines, and the kinds of line that tell of no action.
//!
//! One pass over a line finds the fields. They are parsed only once its type says that they matter.

use serde::Deserialize;

use crate::transcript::Raw;

#[derive(Deserialize)]
pub(super) struct Envelope<'a> {
    #[serde(borrow)]
    pub timestamp: Raw<'a>,
    pub ordinal: Option<u64>,
    pub r#type: Raw<'a>,
    pub payload: Option<Payload<'a>>,
    pub record_type: Raw<'a>,
}

#[derive(Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(borrow)]
    pub r#type: Raw<'a>,
    pub item: Option<Item<'a>>,
    pub action: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
    pub arguments: Raw<'a>,
    pub call_id: Raw<'a>,
    pub changes: Raw<'a>,
    pub command: Raw<'a>,
    pub content: Raw<'a>,
    pub cwd: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub history_mode: Raw<'a>,
    pub id: Raw<'a>,
    pub input: Raw<'a>,
    pub message: Raw<'a>,
    pub name: Raw<'a>,
    pub output: Raw<'a>,
    pub role: Raw<'a>,
    pub started_at_ms: Raw<'a>,
    pub status: Raw<'a>,
    pub success: Raw<'a>,
}

#[derive(Deserialize)]
pub(super) struct Item<'a> {
    #[serde(borrow)]
    pub r#type: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
    pub changes: Raw<'a>,
    pub command: Raw<'a>,
    pub content: Raw<'a>,
    pub cwd: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub id: Raw<'a>,
    #[serde(rename = "readOnlyHint")]
    pub read_only: Raw<'a>,
    pub server: Raw<'a>,
    pub status: Raw<'a>,
    pub tool: Raw<'a>,
}

pub(super) const QUIET_LINES: [&str; 4] =
    ["token_usage_record", "world_state", "inter_agent_communication", "inter_agent_communication_metadata"];

#[rustfmt::skip]
pub(super) const QUIET_RESPONSES: [&str; 12] = [
    "message", "reasoning", "agent_message", "additional_tools", "tool_search_call", "tool_search_output",
    "web_search_call", "image_generation_call", "compaction", "compaction_summary", "context_compaction",
    "ghost_snapshot",
];

#[rustfmt::skip]
pub(super) const QUIET_ITEMS: [&str; 15] = [
    "AgentMessage", "Reasoning", "Plan", "HookPrompt", "ContextCompaction", "CollabAgentToolCall", "McpToolCall",
    "DynamicToolCall", "WebSearch", "ImageView", "ImageGeneration", "EnteredReviewMode", "ExitedReviewMode", "Sleep",
    "Extension",
];

#[rustfmt::skip]
const QUIET_EVENTS: [&str; 23] = [
    "token_count", "task_started", "task_complete", "turn_started", "turn_complete", "turn_aborted", "turn_diff",
    "context_compacted", "item_started", "entered_review_mode", "exited_review_mode", "error", "warning",
    "stream_error", "background_event", "plan_update", "session_configured", "view_image_tool_call", "undo_started",
    "undo_completed", "guardian_assessment", "hook_started", "hook_completed",
];

/// The calls that these tell of are read from the model's own request.
#[rustfmt::skip]
const QUIET_EVENT_FAMILIES: [&str; 10] = [
    "agent_message", "agent_reasoning", "thread_", "collab_", "web_search_", "image_generation_", "mcp_",
    "dynamic_tool_call_", "exec_command_", "patch_apply_",
];

pub(super) fn is_quiet_event(name: &str) -> bool {
    QUIET_EVENTS.contains(&name) || QUIET_EVENT_FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Codex gives the model its own context in the user's name.
pub(super) fn is_injected(text: &str) -> bool {
    let text = text.trim();
    text.starts_with('<') && text.ends_with('>')
        || ["# AGENTS.md instructions", "Another language model started"].iter().any(|start| text.starts_with(start))
}
