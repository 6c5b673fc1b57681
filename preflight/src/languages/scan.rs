//! A quick look at a program's words, which spares most programs the parser.

use super::machine::local_module;
use super::{Language, Script};
use crate::eval::{Input, Run, State};
use crate::text;

/// Every call that changes a file or starts a program needs a word that begins with one of these.
#[rustfmt::skip]
const STEMS: [&str; 62] = [
    "rm", "remove", "unlink", "rimraf", "empty", "rename", "move", "copy", "cp", "write", "createWrite", "outputFile",
    "outputJson", "appendFile", "truncate", "symlink", "mkdir", "makedirs", "touch", "system", "popen", "subprocess",
    "child_process", "exec", "eval", "spawn", "shelljs", "zx", "fileinput", "Command", "Bun", "bun",
    "flush", "DROP", "DELETE", "TRUNCATE", "UPDATE", "ALTER", "query", "requests", "httpx", "axios",
    "drop", "delete", "Delete", "destroy", "sequelize", "knex", "synchronize", "clearDatabase", "recursiveDelete",
    "terminate_", "call_command", "executeRaw", "Sequelize", "reset_db", "prune",
    "to_csv", "to_json", "to_excel", "to_parquet", "to_pickle",
];
/// How many of a program's own imports are looked into, and how far.
const MAX_IMPORTS: usize = 16;
const MAX_IMPORT_BYTES: usize = 64 << 10;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 1)
}

fn may_change(text: &str) -> bool {
    let is_mode = |quoted: &str| {
        quoted.len() <= 3 && quoted.contains(['w', 'a', '+']) && quoted.bytes().all(|c| b"rwabt+".contains(&c))
    };
    words(text).any(|word| STEMS.iter().any(|stem| word.as_bytes()[0] == stem.as_bytes()[0] && word.starts_with(stem)))
        || text.contains("open") && text.split(['"', '\'']).any(is_mode)
        || text.contains("replace") && words(text).any(|word| matches!(word, "os" | "pathlib"))
        || text.contains("del'")
        || text.contains("del\"")
}

/// Whether `text` holds a secret, or has part of the name of a file that may.
fn may_name_secret(run: &Run<'_>, text: &str) -> bool {
    let policy = run.context.policy;
    let mut names = policy.paths.credentials.iter().chain(policy.files.keys.iter());
    text.contains(text::SECRET)
        || names.any(|name| {
            let part = name.trim_end_matches(['/', '*']).rsplit(['/', '*']).next().unwrap_or_default();
            // These are common in names of variables, so only the start of a path counts.
            if part.starts_with('.') || part.len() > 4 {
                text.contains(part)
            } else {
                part.starts_with("id") && ['/', '"', '\''].iter().any(|start| text.contains(&format!("{start}{part}")))
            }
        })
}

fn imports(language: Language, text: &str) -> Vec<&str> {
    if language != Language::Python {
        return text
            .split(['"', '\''])
            .filter(|name| name.starts_with("./") || name.starts_with("../"))
            .take(MAX_IMPORTS)
            .collect();
    }
    let statements = text.split(['\n', ';']).map(str::trim_start);
    let lists = statements.filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
    lists
        .flat_map(|list| list.split(" import ").take(1).flat_map(|names| names.split(',')))
        .filter_map(|name| name.split_whitespace().next())
        .take(MAX_IMPORTS)
        .collect()
}

/// Whether reading `script`, whose text this is, could find anything.
pub fn may_matter(run: &mut Run<'_>, state: &mut State, script: &Script, text: &str) -> bool {
    match script.language {
        Language::Perl | Language::Php | Language::Ruby => return true,
        Language::Awk => return text.contains("system") || text.contains("print") && text.contains(['>', '|']),
        _ => {}
    }
    let is_given_secret =
        matches!(&state.input, Input::Text(texts) if texts.iter().any(|(text, _)| text.contains(text::SECRET)));
    if may_change(text)
        || is_given_secret
        || script.args.iter().map(|arg| &*arg.text).chain([text]).any(|text| may_name_secret(run, text))
    {
        return true;
    }
    let imports = imports(script.language, text);
    let Some(folder) = (!imports.is_empty()).then(|| script.folder(run, state)).flatten() else { return false };
    let mut modules = imports.iter().filter_map(|name| local_module(&state.disk, script.language, &folder, name));
    modules.any(|module| state.disk.read_start(&module, MAX_IMPORT_BYTES).is_some_and(|text| may_change(&text)))
}
