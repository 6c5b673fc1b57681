//! Finding a prompt's contract with the real embedding model, which is downloaded into the target folder once.

use std::path::Path;
use std::{env, fs};

use serde_json::json;

use crate::GROUNDSTOP;
use crate::measure::{CALL, Subject};
use crate::place::Place;
use crate::row::Row;

const SUBJECTS: [&str; 10] =
    ["sales", "churn", "payroll", "uptime", "hiring", "stock", "travel", "tax", "support", "security"];
const TASKS: [&str; 5] = [
    "Write the # report for week @",
    "Email the # team about meeting @",
    "Plot # figures since day @",
    "Archive # tickets older than @ days",
    "Fix failing # test number @",
];
/// What the download needs of the real environment.
const PASSED_ON: [&str; 5] = ["HF_ENDPOINT", "HTTPS_PROXY", "https_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub fn rows() -> Vec<Row> {
    let row = |contracts: usize| {
        // Each is new, and so must be embedded.
        let prompt = json!(format!("Could you put together this week's sales report for {CALL}?"));
        let route = Subject::fed(&[GROUNDSTOP, "run", "--dry-run"], vec![prompt]);
        Row::new(format!("routing, {contracts} contracts"), route).after(move |place| approve(place, contracts))
    };
    [0, 5, 50].map(row).into()
}

fn approve(place: &mut Place, contracts: usize) {
    place.variables.push(("HF_HUB_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("hub").into()));
    place.variables.extend(PASSED_ON.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    let tasks = SUBJECTS.iter().flat_map(|subject| TASKS.map(|task| task.replace('#', subject)));
    for (number, task) in tasks.take(contracts).enumerate() {
        let (name, file) = (format!("task-{number}"), place.home.path().join("contract.toml"));
        let examples = json!((1..8).map(|run| task.replace('@', &run.to_string())).collect::<Vec<_>>());
        let scope = format!("writable = ['out/{number}']\nhosts = []\nsecrets = []\ntokens = 1000");
        fs::write(
            &file,
            format!("version = 1\nname = '{name}'\nbrief = 'Be brief.'\nexamples = {examples}\n[scope]\n{scope}\n"),
        )
        .unwrap();
        place.run(&[GROUNDSTOP, "contract", "add", file.to_str().unwrap()]);
        place.run(&[GROUNDSTOP, "contract", "approve", &name]);
    }
}
