//! A rule: the permanent id of a kind of finding, what to do about it, and examples.

use super::{Text, Texts};

table! {
    pub struct Rule {
        pub id: Text,
        /// What would happen, in a few words.
        pub summary: Text,
        /// One thing to do that is not itself blocked. `{path}` stands for the target.
        pub next_step: Text,
        pub decision: Decision,
        /// `REMOTE_DATA` unless another is given, for a program rule.
        pub boundary: Option<Boundary>,
        /// What the rule is about, any one of which is enough: a program, then words in order and options in any order.
        /// `a|b` is either, `*` matches within a word, `...` skips words, `!x` must be absent, and a placeholder such
        /// as `{sql}` says what an argument is. The guard's own code applies rules that have none.
        pub commands: Texts,
        /// Not with any of these: an option, a word, `NAME=value` in the environment, or a whole command.
        pub unless: Texts,
        /// `MAKER {name} => DESTROYER {name}`: the second passes where the same command has run the first with success.
        pub made_by: Texts,
        /// Commands that this rule must find fault with.
        #[serde(rename = "match")]
        pub matches: Texts,
        /// Commands that it must not.
        pub not_match: Texts,
    }
}

table! {
    /// Lets one command in one folder past one rule. `groundstop allow ID --always` writes these.
    pub struct Allow {
        /// The whole command, letter for letter.
        pub command: Text,
        /// Its working directory.
        pub folder: Text,
        /// The id of the rule that would block it.
        pub rule: Text,
        /// What the command's target must resolve to, if the rule is about a path.
        pub target: Option<Text>,
        /// Instead of `target`, a folder that must hold every target.
        pub within: Option<Text>,
    }
}

impl Rule {
    pub fn boundary(&self) -> Option<Boundary> {
        self.boundary.or(self.names_programs().then_some(Boundary::RemoteData))
    }

    pub fn names_programs(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn may_be_disabled(&self) -> bool {
        self.names_programs() || self.boundary == Some(Boundary::RemoteData)
    }
}

/// What may stand between braces in a rule's command.
pub const PLACEHOLDERS: [&str; 24] = [
    "sql",
    "sql-file",
    "database",
    "dump",
    "redis",
    "mongo",
    "mongo-file",
    "manifest",
    "manifest-file",
    "method",
    "url",
    "body",
    "body-file",
    "request",
    "shell",
    "python",
    "ruby",
    "cleared",
    "secret",
    "replaced",
    "deleted",
    "name",
    "plan",
    "destroy-plan",
];

choice! { "SCREAMING_SNAKE_CASE",
    /// Ordered, so that the strictest wins.
    #[derive(Default)]
    pub enum Decision {
        /// Nothing irreplaceable is lost.
        Allowed,
        /// It runs, and changes something that git cannot give back.
        Caution,
        /// No part of it runs.
        #[default]
        Blocked,
    }
}

choice! { "SCREAMING_SNAKE_CASE",
    /// What a command must not cross.
    pub enum Boundary {
        FilesystemRoot,
        System,
        Device,
        UserHomeParent,
        UserHome,
        Credentials,
        Guard,
        RepositoryRoot,
        RepositoryGitDir,
        OutsideRepository,
        UncommittedWork,
        Precious,
        Frozen,
        RemoteData,
        UnresolvedTarget,
    }
}
