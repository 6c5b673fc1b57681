//! How a program reads its arguments, and what it does with them.

use std::borrow::Cow;

use super::{Text, Texts};

table! {
    /// A program that is not listed is opaque. One listed with nothing but its names is harmless.
    pub struct Program {
        /// File names; `*` matches within one.
        pub names: Texts,
        /// Code in the guard that works out this program's effects, where `touches` cannot say them.
        pub model: Option<Text>,
        /// One option to an entry, with all its spellings: `-t --target-directory=`. A final `=` takes a value,
        /// `=?` takes one only if attached, and `==` takes two. Other options are taken to have none.
        pub options: Texts,
        /// Options end at the first operand.
        pub options_first: bool,
        /// With any of these options it does nothing: a dry run.
        pub inert: Texts,
        pub touches: Cow<'static, [Touch]>,
        /// It runs the command that its operands spell.
        pub runs: Option<Runs>,
        /// It does more than is said here.
        pub opaque: bool,
        /// What becomes of a secret in its input or arguments.
        pub secrets: SecretUse,
    }
}

table! {
    /// Something that a program does to a file named among its arguments.
    pub struct Touch {
        pub effect: FileEffect,
        /// An option, for its value; or operands: `*`, `2`, `2..`, `last`.
        pub at: Text,
        /// Only with one of these options.
        pub when: Texts,
        /// Not with any of these options.
        pub unless: Texts,
    }
}

choice! { "kebab-case",
    #[derive(Default)]
    pub enum FileEffect {
        /// Deletes it, with all that is under it.
        #[default]
        Delete,
        Overwrite,
        Append,
        /// Changes it in place.
        Edit,
        /// Creates it empty if it is missing.
        Create,
        /// Writes its content, or something that shows it, to standard output.
        Print,
        /// Sends its content to another machine.
        Send,
    }
}

choice! { "kebab-case",
    #[derive(Default)]
    pub enum SecretUse {
        /// It uses the secret and does not show it.
        #[default]
        Use,
        Print,
        Send,
    }
}

table! {
    /// How a wrapper finds the command that it runs.
    pub struct Runs {
        /// The subcommands that run a command, such as `run` or `tool run`. With any other, the program is opaque.
        pub subcommands: Texts,
        /// The command starts after the first of these arguments, if one is there.
        pub after: Texts,
        /// The command is named by its package, perhaps with a version.
        pub package: bool,
        /// The command may be a Python file, or with `--module` a module.
        pub python: bool,
        /// It gives the command variables that cannot be known beforehand.
        pub sets_env: bool,
        /// The option whose value is a file of variables for the command.
        pub env_file: Option<Text>,
        /// Operands before the command, such as `timeout`'s duration.
        pub skip: usize,
        /// Leading `NAME=value` operands set the command's environment.
        pub assignments: bool,
        /// The operands are joined and given to `sh -c`.
        pub joined: bool,
        /// The option whose value is shell text to run.
        pub script: Option<Text>,
        /// The option whose value is the command's working directory.
        pub chdir: Option<Text>,
        /// The option that empties the environment.
        pub clear_env: Option<Text>,
        /// The option whose value is a variable to take out of it.
        pub unset_env: Option<Text>,
        /// The command runs as another user, in that user's environment.
        pub other_user: bool,
        /// With no command it starts a shell on standard input.
        pub shell: bool,
    }
}
