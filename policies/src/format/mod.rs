//! A policy file. The built-in rules, the user's and the project's all have this one shape.
//!
//! The build script shares this module, and bakes the built-in files into values of these types.

use std::borrow::Cow;

/// Declares a table of the format. Every key is optional, and an unknown one is a mistake.
macro_rules! table {
    ($(#[$meta:meta])* pub struct $name:ident { $($body:tt)* }) => {
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[cfg_attr(not(baked), derive(databake::Bake), databake(path = groundstop_policies))]
        #[serde(deny_unknown_fields, default)]
        $(#[$meta])*
        pub struct $name { $($body)* }
    };
}

/// Declares a choice among names.
macro_rules! choice {
    ($case:literal, $(#[$meta:meta])* pub enum $name:ident { $($body:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[cfg_attr(not(baked), derive(databake::Bake), databake(path = groundstop_policies))]
        #[serde(rename_all = $case)]
        $(#[$meta])*
        pub enum $name { $($body)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    };
}

mod program;
mod rule;

pub use program::*;
pub use rule::*;

pub const FORMAT_VERSION: u32 = 1;

pub type Text = Cow<'static, str>;
pub type Texts = Cow<'static, [Text]>;

table! {
    /// A Groundstop policy. Its lists add to those of the layers beneath.
    pub struct PolicyFile {
        /// The format's version: 1.
        pub version: Option<u32>,
        /// Block code that preflight cannot read, where it would run without the backstop.
        pub strict: Option<bool>,
        /// Ids of program rules to switch off.
        pub disable: Texts,
        pub paths: Paths,
        pub files: Files,
        pub shell: ShellPolicy,
        pub git: GitPolicy,
        pub undo: UndoPolicy,
        pub backstop: BackstopPolicy,
        #[serde(rename = "program")]
        pub programs: Cow<'static, [Program]>,
        #[serde(rename = "rule")]
        pub rules: Cow<'static, [Rule]>,
        #[serde(rename = "allow")]
        pub allows: Cow<'static, [Allow]>,
    }
}

table! {
    /// Places, each with all that is under it. A path starts with `/`, `~/` or `$NAME/`, or is relative to the
    /// workspace. `*` matches within a name and `**` any number of folders. `frozen`, `precious`,
    /// `credentials` and `guard` always apply; of the others, the most specific wins.
    pub struct Paths {
        /// Never changed, and nothing is created there.
        pub frozen: Texts,
        /// Part of the workspace, wherever the session began.
        pub writable: Texts,
        /// Temp and caches: anything there may go.
        pub disposable: Texts,
        /// Cannot be had back, so never deleted or replaced.
        pub precious: Texts,
        /// Tools' settings: edited with caution, never deleted or replaced.
        pub settings: Texts,
        /// Keys and tokens: never destroyed, printed or sent.
        pub credentials: Texts,
        /// The operating system and installed software.
        pub system: Texts,
        /// What keeps the guard in force.
        pub guard: Texts,
        /// Devices that are safe to write to.
        pub sinks: Texts,
    }
}

table! {
    /// Files and folders by name, wherever they are. `*` matches within the name, and case is ignored. A name that
    /// ends in `/` is a folder's, and one that starts with `!` is an exception to its list.
    pub struct Files {
        /// Made by a tool, which makes it again: expendable unless git tracks it.
        pub disposable: Texts,
        /// A folder with one of these in it is disposable.
        pub disposable_markers: Texts,
        /// Usually build output: expendable if git ignores it, and removed with caution if it is only untracked.
        pub build_output: Texts,
        /// Build output only if git ignores it.
        pub ignored_output: Texts,
        /// Cannot be had back unless git holds it.
        pub precious: Texts,
        /// A credential if it holds a private key.
        pub keys: Texts,
        /// Not secret, even among credentials.
        pub public: Texts,
    }
}

table! {
    pub struct ShellPolicy {
        /// Commands whose output only sets up the environment, and so may be given to `eval` or `source` unread.
        /// Each is a program's name and words that must be among its arguments.
        pub setup: Texts,
        /// Commands, written in the same way, that print the path of a folder that may go, such as a tool's cache.
        pub caches: Texts,
    }
}

table! {
    pub struct GitPolicy {
        /// Branches that others build on, besides the remote's default. `*` matches any part of a name.
        pub shared_branches: Texts,
    }
}

table! {
    /// How long saved files are kept. All projects share one store, so only the user's own policy sets this.
    pub struct UndoPolicy {
        /// By default 14.
        pub keep_days: Option<u32>,
        /// In MiB, for all saved files together. By default 4096.
        pub max_megabytes: Option<u32>,
    }
}

table! {
    /// What watches a command while it runs. A command in these lists is a program's name and words that must be among
    /// its arguments.
    pub struct BackstopPolicy {
        /// On unless this is `false`.
        pub enabled: Option<bool>,
        /// Use no more of Landlock than this version has. With 0, none of it.
        pub max_landlock_abi: Option<u32>,
        /// Commands that gain privileges, which the kernel forbids under the backstop. Only root keeps its supervisor.
        pub privileged: Texts,
        /// Agents that sandbox their own commands. They run without the backstop.
        pub agents: Texts,
        /// Commands that mount, or look into other processes, which Landlock forbids. They run without the wall.
        pub unwalled: Texts,
        /// Commands that may replace and remove installed software.
        pub installers: Texts,
        /// Programs that renew their own credentials. What they replace is saved first.
        pub credential_tools: Texts,
        /// Programs that may change `.git`.
        pub git: Texts,
        /// Places where an agent keeps its state. It writes there while its command runs, so a change could not be undone.
        pub in_use: Texts,
    }
}

fn append<T: Clone>(list: &mut Cow<'static, [T]>, more: Cow<'static, [T]>) {
    if !more.is_empty() {
        list.to_mut().extend(more.into_owned());
    }
}

/// Later layers are asked first.
fn prepend<T: Clone>(list: &mut Cow<'static, [T]>, mut more: Cow<'static, [T]>) {
    if !more.is_empty() {
        append(&mut more, std::mem::take(list));
        *list = more;
    }
}

impl PolicyFile {
    /// Lays `top` over this.
    pub fn extend(&mut self, top: Self) {
        let Paths { frozen, writable, disposable, precious, settings, credentials, system, guard, sinks } = top.paths;
        let Files {
            disposable: names,
            disposable_markers,
            build_output,
            ignored_output,
            precious: precious_names,
            keys,
            public,
        } = top.files;
        let (paths, files) = (&mut self.paths, &mut self.files);
        for (list, more) in [
            (&mut self.disable, top.disable),
            (&mut self.shell.setup, top.shell.setup),
            (&mut self.shell.caches, top.shell.caches),
            (&mut self.git.shared_branches, top.git.shared_branches),
            (&mut self.backstop.privileged, top.backstop.privileged),
            (&mut self.backstop.agents, top.backstop.agents),
            (&mut self.backstop.unwalled, top.backstop.unwalled),
            (&mut self.backstop.installers, top.backstop.installers),
            (&mut self.backstop.credential_tools, top.backstop.credential_tools),
            (&mut self.backstop.in_use, top.backstop.in_use),
            (&mut self.backstop.git, top.backstop.git),
            (&mut paths.frozen, frozen),
            (&mut paths.writable, writable),
            (&mut paths.disposable, disposable),
            (&mut paths.precious, precious),
            (&mut paths.settings, settings),
            (&mut paths.credentials, credentials),
            (&mut paths.system, system),
            (&mut paths.guard, guard),
            (&mut paths.sinks, sinks),
            (&mut files.disposable, names),
            (&mut files.disposable_markers, disposable_markers),
            (&mut files.build_output, build_output),
            (&mut files.ignored_output, ignored_output),
            (&mut files.precious, precious_names),
            (&mut files.keys, keys),
            (&mut files.public, public),
        ] {
            append(list, more);
        }
        prepend(&mut self.programs, top.programs);
        append(&mut self.rules, top.rules);
        append(&mut self.allows, top.allows);
        self.strict = top.strict.or(self.strict);
        self.undo.keep_days = top.undo.keep_days.or(self.undo.keep_days);
        self.undo.max_megabytes = top.undo.max_megabytes.or(self.undo.max_megabytes);
        self.backstop.enabled = top.backstop.enabled.or(self.backstop.enabled);
        self.backstop.max_landlock_abi = top.backstop.max_landlock_abi.or(self.backstop.max_landlock_abi);
    }

    /// Only what can make a verdict stricter.
    pub fn tightening_part(&self) -> Self {
        let without_exceptions = |list: &Texts| list.iter().filter(|name| !name.starts_with('!')).cloned().collect();
        Self {
            version: self.version,
            strict: self.strict.filter(|&strict| strict),
            paths: Paths {
                frozen: self.paths.frozen.clone(),
                precious: self.paths.precious.clone(),
                credentials: self.paths.credentials.clone(),
                guard: self.paths.guard.clone(),
                ..Paths::default()
            },
            files: Files {
                precious: without_exceptions(&self.files.precious),
                keys: without_exceptions(&self.files.keys),
                ..Files::default()
            },
            git: self.git.clone(),
            rules: self.rules.clone(),
            ..Self::default()
        }
    }
}
