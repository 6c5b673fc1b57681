//! Preflight: shell text, and the files and patterns that it reads on the way. Nothing is run.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use groundstop_policies::Policy;
use groundstop_preflight::{
    Action, Context, Decision, Dialect, Hindsight, Outline, ProcessEnvironment, Refusal, Shell, ShellArgs, ShellInput,
    Verdict, Workspace, check_to_run, is_incomplete,
};

use super::Target;
use crate::{seeds, world};

static BUILT_IN: LazyLock<Policy> = LazyLock::new(Policy::default);

const SHELL: &[&str] = &["preflight/src/eval", "preflight/src/programs"];
const LANGUAGES: &[&str] = &["preflight/src/languages"];
const TASKS: &[&str] = &["preflight/src/programs/tasks"];
const REMOTE: &[&str] = &["preflight/src/programs/remote"];

const PATCH: &str = "*** Begin Patch\n*** Add File: new/a.txt\n+a\n*** Update File: src/edited.rs\n\
    *** Move to: src/b.rs\n@@\n-a\n+b\n*** Delete File: .env\n*** End Patch\n";
const PATTERN_USES: &str = "shopt -s extglob globstar; x=src/edited.rs; case $x in $1) rm $x;; esac; \
    echo ${x#$1} ${x%%$1} ${x//$1/a}; rm -r $1; find . -path \"$1\" -delete; git clean -fde \"$1\" -- \"$1\"; \
    rsync -a --delete --exclude \"$1\" docs/ src/";
const PATTERNS: [&str; 6] =
    ["*.rs", "**/[a-e]*", "!(src|docs)", "+(a|?(b)).[[:alpha:]]", ".[!.]*", ":(glob,exclude)s*"];

pub fn targets() -> Vec<Target> {
    vec![
        Target::of_text("bash", SHELL, seeds::commands, |text| shell_text(text, Dialect::Bash)),
        Target::of_text("zsh", SHELL, seeds::commands, |text| shell_text(text, Dialect::Zsh)),
        Target::of_text("syntax", &["preflight/src/syntax"], seeds::commands, syntax),
        Target::of_text("hindsight", SHELL, seeds::commands, hindsight),
        Target::of_text("arguments", &["preflight/src/shell_args.rs"], shells_arguments, arguments),
        code("script", SHELL, "fuzz.sh", "bash fuzz.sh", &[]),
        code("python", LANGUAGES, "fuzz.py", "python3 fuzz.py", &["python", "python3"]),
        code("javascript", LANGUAGES, "fuzz.js", "node fuzz.js", &["node"]),
        code("typescript", LANGUAGES, "fuzz.ts", "bun fuzz.ts", &["node", "bun"]),
        code("perl", LANGUAGES, "fuzz.pl", "perl fuzz.pl", &["perl"]),
        code("ruby", LANGUAGES, "fuzz.rb", "ruby fuzz.rb", &["ruby"]),
        code("php", LANGUAGES, "fuzz.php", "php -r \"$(cat fuzz.php)\"", &["php"]),
        code("awk", LANGUAGES, "fuzz.awk", "awk \"$(cat fuzz.awk)\"", &["awk"]),
        code(
            "sql",
            REMOTE,
            "q.sql",
            "mysql <q.sql; sqlite3 data/shop.db <q.sql; psql -f q.sql",
            &["psql", "mysql", "sqlite3"],
        ),
        code("kubernetes", REMOTE, "fuzz.yaml", "kubectl delete -f fuzz.yaml", &[]),
        code("make", TASKS, "Makefile", "make", &["make"]),
        code("just", TASKS, "justfile", "just", &["just"]),
        code("package", TASKS, "package.json", "npm", &["npm"]),
        Target::of_text("patch", &["preflight/src/patch.rs"], || vec![PATCH.into()], patch),
        Target::of_text("glob", &["preflight/src/pattern.rs"], || PATTERNS.map(String::from).into(), pattern),
        Target::of_bytes("archive", &[], archives, archive),
    ]
}

fn with_context<T>(policy: &Policy, work: impl FnOnce(&Context<'_>) -> T) -> T {
    work(&Context {
        policy,
        environment: &ProcessEnvironment,
        cwd: Path::new(world::PROJECT),
        home: Path::new(world::HOME),
        workspace: &Workspace { root: world::PROJECT.into(), added: Vec::new() },
        guard_paths: &[],
        session: None,
        by_person: false,
    })
}

/// The verdict, once what holds of every verdict has been checked.
fn judge(action: &Action<'_>, policy: &Policy) -> Verdict {
    let (verdict, command) = (with_context(policy, |context| check_to_run(action, context)), action.text());
    for finding in &verdict.findings {
        assert_ne!(finding.rule, "internal", "{finding:?}");
        assert!(finding.decision <= verdict.decision, "{verdict:?}");
        assert!(finding.span.is_none_or(|span| command.get(span.start..span.end).is_some()), "{finding:?}");
    }
    let shown = Refusal { verdict: &verdict, command: &command, id: None }.to_string();
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    verdict
}

pub fn judge_bash(text: &str, policy: &Policy) -> Verdict {
    judge(&Action::Command { text, shell: &Shell::default() }, policy)
}

fn shell_text(text: &str, dialect: Dialect) {
    let shell = Shell { dialect, ..Shell::default() };
    let verdict = |text: &str| judge(&Action::Command { text, shell: &shell }, &BUILT_IN);
    // Text that is blocked only for its syntax may be completed by what is added.
    if verdict(text).deciding().any(|finding| finding.resolved.is_some() && finding.decision == Decision::Blocked) {
        if text.len().is_multiple_of(2) {
            assert!(verdict(&format!("true\n{text}")).is_blocked(), "a harmless line before it lifts the block");
        } else if !is_incomplete(text, dialect) {
            assert!(verdict(&format!("{text}\ntrue")).is_blocked(), "a harmless line after it lifts the block");
        }
    }
}

fn syntax(text: &str) {
    for dialect in [Dialect::Bash, Dialect::Zsh] {
        is_incomplete(text, dialect);
        assert!(Outline::of(text, dialect).commands.iter().all(|words| !words.is_empty()));
    }
    let quoted = Outline::of(&format!("echo '{}'", text.replace('\'', r"'\''")), Dialect::Bash);
    assert!(quoted.commands.is_empty() || quoted.commands == [["echo", text]], "quoted text is misread: {quoted:?}");
}

fn hindsight(text: &str) {
    let action = Action::Command { text, shell: &Shell::default() };
    with_context(&BUILT_IN, |context| Hindsight::new(context, []).account(&action, context.cwd, &|_| None));
}

fn shells_arguments() -> Vec<String> {
    ["-lc x a b", "--rcfile a -i", "-euo pipefail +O extglob a.sh b", "-s -- a", "--emulate sh -fonoglob -"]
        .map(String::from)
        .into()
}

fn arguments(text: &str) {
    let words: Vec<_> = text.split(' ').collect();
    for dialect in [Dialect::Bash, Dialect::Zsh, Dialect::Sh] {
        let parsed = ShellArgs::parse(dialect, &words);
        if let ShellInput::Command(at) | ShellInput::Script(at) = parsed.input {
            assert!(at < words.len() && words.ends_with(&Vec::from_iter(parsed.shell.args.iter().map(String::as_str))));
        }
    }
}

/// The input's first line is added to `command`, and the rest is the content of `file`.
fn code(
    name: &'static str,
    sources: &'static [&'static str],
    file: &'static str,
    command: &'static str,
    programs: &'static [&'static str],
) -> Target {
    let ending = file.trim_start_matches("fuzz");
    Target::of_text(
        name,
        sources,
        move || seeds::code(ending, programs),
        move |text| {
            let (arguments, content) = text.split_once('\n').unwrap_or(("", text));
            fs::write(file, content).unwrap();
            let words: Vec<_> = arguments.split_whitespace().collect();
            judge_bash(&format!("{command} {}", shell_words::join(words)), &BUILT_IN);
        },
    )
}

fn patch(text: &str) {
    if judge(&Action::Patch { text }, &BUILT_IN).is_blocked() {
        let text = &format!("{text}\n*** Add File: harmless.txt\n+a\n");
        assert!(judge(&Action::Patch { text }, &BUILT_IN).is_blocked(), "a harmless file after it lifts the block");
    }
}

fn pattern(pattern: &str) {
    // From the root, a pattern would spend the time in the system's folders.
    let shell = Shell { args: vec![pattern.trim_start_matches('/').to_owned()], ..Shell::default() };
    judge(&Action::Command { text: PATTERN_USES, shell: &shell }, &BUILT_IN);
}

fn archives() -> Vec<Vec<u8>> {
    let packed = |format| {
        world::git(world::PROJECT, &["archive", "--format", format, "--output", "/tmp/packed", "HEAD", "src"]);
        fs::read("/tmp/packed").unwrap()
    };
    ["tar", "tgz", "zip"].map(packed).into()
}

fn archive(bytes: &[u8]) {
    fs::write("/tmp/packed", bytes).unwrap();
    judge_bash("tar -xf /tmp/packed --strip-components 1 -C src; unzip -o /tmp/packed", &BUILT_IN);
}
