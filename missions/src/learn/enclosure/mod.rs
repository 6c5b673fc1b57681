//! One turn of Codex, watched from outside the model and held to a scope.
