//! What the programs in a command need of the backstop.

use groundstop_policies::Policy;
use serde::{Deserialize, Serialize};

use crate::arg::Arg;
use crate::pattern;
use crate::programs::is_named;

/// One for each list of commands in the policy's `backstop` table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Leeway {
    Privileges,
    OwnSandbox,
    NoWall,
    Installing,
    Credentials,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub leeway: Leeway,
    pub program: String,
}

impl Need {
    pub(crate) fn of(policy: &Policy, name: &str, args: &[Arg]) -> Option<Self> {
        let is_it = |entry: &str| {
            let mut words = entry.split(' ');
            words.next().is_some_and(|program| is_named(&[program], name))
                && words.all(|word| args.iter().any(|arg| pattern::matches(word, &arg.text)))
        };
        let lists = [
            (&policy.backstop.privileged, Leeway::Privileges),
            (&policy.backstop.agents, Leeway::OwnSandbox),
            (&policy.backstop.unwalled, Leeway::NoWall),
            (&policy.backstop.installers, Leeway::Installing),
            (&policy.backstop.credential_tools, Leeway::Credentials),
        ];
        let (_, leeway) = lists.into_iter().find(|(list, _)| list.iter().any(|entry| is_it(entry)))?;
        Some(Self { leeway, program: name.to_owned() })
    }
}
