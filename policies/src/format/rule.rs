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
        /// `REMOTE_DATA` unless another is given, for a rule with `programs`.
        pub boundary: Option<Boundary>,
        /// The programs that this rule is about. The guard's own judge applies rules that have none.
        pub programs: Texts,
        /// Operands that must be there, in this order. `a|b` is either, and `*` matches within one.
        pub words: Texts,
        /// Options that must all be there. `-a|--all` is either.
        pub flags: Texts,
        /// Not with any of these options or operands.
        pub unless: Texts,
        /// Commands that this rule must find fault with.
        #[serde(rename = "match")]
        pub matches: Texts,
        /// Commands that it must not.
        pub not_match: Texts,
    }
}

impl Rule {
    pub fn boundary(&self) -> Option<Boundary> {
        self.boundary.or((!self.programs.is_empty()).then_some(Boundary::RemoteData))
    }
}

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
