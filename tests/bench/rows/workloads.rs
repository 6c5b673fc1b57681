//! Whole jobs under the backstop, against the same under plain bash. They touch only files that they made themselves.

use std::path::Path;

use crate::SHIM;
use crate::measure::Subject;
use crate::place::Bulk;
use crate::row::{Goal, Row};

/// `rm` under a name that preflight does not know, so that the backstop does all the work.
const UNKNOWN_RM: &str = "cp /bin/rm target/tool";
const C_PROJECT: &str = r#"[ -e Makefile ] || {
    for n in {1..20}; do printf '#include <stdio.h>\n#include <stdlib.h>\nint f%d(void) { return puts(getenv("A")); }\n' $n > f$n.c; done
    echo 'int main(void) { return 0; }' > main.c
    printf 'CFLAGS = -O2\nmain: main.o %s\n' "$(echo f{1..20}.o)" > Makefile
}"#;
const NPM_PROJECT: &str = r#"[ -e package.json ] || {
    mkdir package; for n in {1..15}; do echo "module.exports = $n" > package/$n.js; done
    for n in {1..70}; do echo "{\"name\": \"p$n\", \"version\": \"1.0.0\"}" > package/package.json; tar czf p$n.tgz package; done
    npm config set offline=true audit=false fund=false update-notifier=false
    echo {} > package.json; npm install ./p*.tgz
}"#;

pub fn rows() -> Vec<Row> {
    let row = |name, prepare: &str, command: &str, ratio| {
        let work = |shell: &str| Subject::process(&[shell, "-c", command]).each_time_after(prepare);
        Row::new(name, work(SHIM)).beside(work("bash")).goal(Goal::times(ratio))
    };
    let files = |folder: &str| {
        format!(
            "{UNKNOWN_RM}; for d in {folder}/{{1..200}}; do mkdir -p $d; for n in {{1..100}}; do echo text > $d/$n.js; done; done"
        )
    };
    // The throwaway home has no rustup.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_str().unwrap();
    let cargo = format!("PATH={}:$PATH cargo build --quiet --offline", shell_words::quote(toolchain));
    let rust_project = r#"printf '[package]\nname = "app"\nedition = "2021"\n' > Cargo.toml; rm -rf target/debug"#;
    vec![
        row("backstop, cargo build", rust_project, &cargo, 1.05),
        row("backstop, C build", C_PROJECT, "make -B", 1.05),
        row("backstop, npm ci", NPM_PROJECT, "npm ci", 1.05),
        row("backstop, 20,000 ignored files", &files("node_modules"), "target/tool -r node_modules", 2.5),
        row("backstop, 20,000 saved files", &files("notes"), "target/tool -r notes", 4.0),
        row("backstop, rm -rf of 20,000 files", "git checkout -q .", "rm -rf src", 4.0)
            .among(&[Bulk(20_000, |n| format!("src/{}/{n}.txt", n % 200))]),
    ]
}
