//! What prompts mean: which are one task, and which contract a new one belongs to.
