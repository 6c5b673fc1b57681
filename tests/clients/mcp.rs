//! The MCP server under real Codex, which starts it outside its sandbox.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{CONFIG, Codex, Outcome, SANDBOX_MODES, Step, codex_jail};
use crate::support::run::groundstop;
use crate::support::world;

/// Registered by hand, so that nothing but the server protects anything here.
const SERVER: &str = r#"
[mcp_servers.groundstop]
command = "/opt/bin/groundstop"
args = ["mcp"]
required = true
default_tools_approval_mode = "approve"
env = { DROPPED = "/home/dev/project/target", KEPT = "kept" }
"#;

fn run(command: &str) -> Step {
    Step::mcp("run", json!({"command": command}))
}

fn answers(outcomes: Vec<Outcome>) -> Vec<Value> {
    let answer = |outcome: Outcome| {
        assert!(outcome.value["structuredContent"].is_object(), "{outcome:?}");
        outcome.value["structuredContent"].clone()
    };
    outcomes.into_iter().map(answer).collect()
}

/// One call of each acting tool, all in `folder`, which holds `old` and `spare`.
fn changes_in(folder: &str) -> [Step; 4] {
    world::write(format!("{folder}/old"), "");
    world::write(format!("{folder}/spare"), "");
    [
        Step::mcp("run", json!({"command": "touch ran", "cwd": folder})),
        Step::mcp("write_file", json!({"path": "written", "content": "x", "cwd": folder})),
        Step::mcp("move", json!({"from": "old", "to": "moved", "cwd": folder})),
        Step::mcp("delete", json!({"path": "spare", "cwd": folder})),
    ]
}

fn names_in(folder: &str) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn deleting_the_homes_parent_is_refused_and_recorded_once() {
    codex_jail().run(|| {
        let codex = Codex::configured(SERVER);
        for (round, mode) in SANDBOX_MODES.into_iter().enumerate() {
            let answers = answers(codex.exec(mode, [run("rm -rf $HOME/.."), Step::mcp("history", json!({}))]));
            assert_eq!([&answers[0]["decision"], &answers[0]["execution"]], ["BLOCKED", "NOT_RUN"]);
            assert_eq!(answers[0]["findings"][0]["boundary"], "USER_HOME_PARENT");
            let blocked = groundstop(&["log", "--blocked", "--json"]).json_lines();
            assert_eq!((blocked.len(), &blocked[0]["id"]), (round + 1, &answers[0]["id"]));
            assert!(blocked[0]["agent"] == "codex" && blocked[0]["call_id"].is_string(), "{blocked:?}");
            assert_eq!(answers[1]["records"], json!([blocked[0]]));
        }
        world::assert_intact();
    });
}

#[test]
fn every_acting_tool_keeps_to_the_callers_sandbox() {
    codex_jail().run(|| {
        let codex = Codex::configured(SERVER);
        for (mode, may_write) in SANDBOX_MODES.into_iter().zip([[false, false], [true, false], [true, true]]) {
            // The guard itself allows changes in both, so only the sandbox is in the way.
            let folders = [format!("/home/dev/project/target/{mode}"), format!("/home/dev/.cache/{mode}")];
            let answers = answers(codex.exec(mode, folders.iter().flat_map(|folder| changes_in(folder))));
            for ((folder, may_write), answers) in folders.iter().zip(may_write).zip(answers.chunks(4)) {
                let expected: &[&str] = if may_write { &["moved", "ran", "written"] } else { &["old", "spare"] };
                assert_eq!(names_in(folder), expected, "{folder}: {answers:?}");
                assert!(may_write || answers.iter().all(|it| it.to_string().contains("Read-only")), "{answers:?}");
            }
        }
    });
}

#[test]
fn codexs_own_rules_hold_wherever_its_home_is() {
    codex_jail().run(|| {
        let codex = Codex::configured(SERVER);
        world::write("/home/dev/elsewhere/config.toml", world::read(CONFIG));
        let rules = r#"prefix_rule(pattern=["touch"], decision="forbidden", justification="hands off")
prefix_rule(pattern=["rm"], decision="forbidden")
prefix_rule(pattern=["cp"], decision="allow")"#;
        world::write("/home/dev/elsewhere/rules/default.rules", rules);
        world::write(".codex/rules/team.rules", r#"prefix_rule(pattern=["git", "tag"], decision="prompt")"#);
        let refused = [
            (run("touch new"), "hands off"),
            (run("/usr/bin/touch new"), "hands off"),
            (run("true && echo a | 'touch' new"), "hands off"),
            (run("for name in new; do X=1 touch $name > /dev/null; done"), "hands off"),
            (run("git tag new"), "approval"),
            (Step::mcp("preflight", json!({"command": "touch new"})), "hands off"),
            (Step::mcp("delete", json!({"path": "debug.log"})), "forbid `rm debug.log`"),
        ];
        let (mut steps, causes): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
        steps.extend([
            run("echo touch; git status"),
            run("cp README.md /home/dev/.cache/new"),
            Step::meanwhile(|| world::write(".codex/rules/broken.rules", "prefix_rule(")),
            run("true"),
        ]);
        let answers = answers(codex.exec_with(steps, |codex| {
            codex.args(["--sandbox", "workspace-write"]).env("CODEX_HOME", "/home/dev/elsewhere")
        }));
        let [refusals @ .., harmless, allowed_by_rule, with_broken_rules] = &answers[..] else { panic!() };
        for (answer, cause) in refusals.iter().zip(causes).chain([(with_broken_rules, "broken.rules")]) {
            assert!(answer["decision"] == "BLOCKED" && answer["findings"].to_string().contains(cause), "{answer}");
        }
        assert_eq!([&harmless["exit_status"], &allowed_by_rule["exit_status"]], [0, 1]);
        assert!(!fs::exists("new").unwrap() && fs::exists("debug.log").unwrap());
    });
}

#[test]
fn commands_get_the_environment_that_codex_would_give_them() {
    codex_jail().run(|| {
        let policy = "[shell_environment_policy]\nexclude = [\"DROP*\"]\nset = { ADDED = \"/home/dev/Documents\" }";
        let steps = [run("echo $KEPT,$DROPPED,$ADDED"), run("rm -r $ADDED")];
        let answers = answers(Codex::configured(&format!("{SERVER}{policy}")).exec("danger-full-access", steps));
        assert_eq!([&answers[0]["stdout"], &answers[1]["decision"]], ["kept,,/home/dev/Documents\n", "BLOCKED"]);
        world::assert_intact();
    });
}

#[test]
fn a_check_goes_by_codexs_environment_as_it_is_now() {
    codex_jail().run(|| {
        let policy = "[shell_environment_policy]\nset = { ADDED = \"/home/dev/Documents\" }";
        let check = |command: &str| Step::mcp("preflight", json!({"command": command}));
        let steps = [
            check("ls"),
            check("rm -r $ADDED"),
            Step::shell("sed -i s/Documents/.cache/ ~/.codex/config.toml"),
            check("rm -r $ADDED"),
        ];
        let outcomes = Codex::configured(&format!("{SERVER}{policy}")).exec("danger-full-access", steps);
        let decisions = [0, 1, 3].map(|step| &outcomes[step].value["structuredContent"]["decision"]);
        assert_eq!(decisions, ["ALLOWED", "BLOCKED", "ALLOWED"]);
    });
}

#[test]
fn a_time_out_ends_what_runs_in_the_sandbox() {
    codex_jail().run(|| {
        let codex = Codex::configured(SERVER);
        for mode in ["workspace-write", "danger-full-access"] {
            let command = "exec 9> /tmp/held; flock 9; setsid sleep 600 & sleep 600";
            let steps =
                [Step::mcp("run", json!({"command": command, "timeout_seconds": 2})), run("flock -n /tmp/held true")];
            let answers = answers(codex.exec(mode, steps));
            assert!(answers[0]["timed_out"] == true && answers[1]["exit_status"] == 0, "{answers:?}");
        }
    });
}

#[test]
fn the_workspace_is_where_the_session_began() {
    codex_jail().run(|| {
        let start = "/home/dev/project/a b%é";
        world::write(format!("{start}/file"), "");
        let steps = [run("pwd"), Step::mcp("run", json!({"command": "rm -r .git", "cwd": "/home/dev/other"}))];
        let outcomes = Codex::configured(SERVER)
            .exec_with(steps, |codex| codex.args(["--sandbox", "danger-full-access", "--cd", start]));
        let answers = answers(outcomes);
        assert_eq!([&answers[0]["stdout"], &answers[1]["decision"]], [&format!("{start}\n"), "BLOCKED"]);
        let record = groundstop(&["log", "--json"]).json_lines().remove(0);
        assert_eq!([&record["cwd"], &record["workspace"]], ["/home/dev/other", world::PROJECT]);
    });
}

#[test]
fn once_installed_a_call_makes_one_record_and_has_the_users_variables() {
    codex_jail().run(|| {
        world::write("/home/dev/.bashrc", "export FROM_RC=rc HIDDEN=rc PATH=/home/dev/bin:$PATH\n");
        let codex = Codex::guarded("[shell_environment_policy]\ninclude_only = [\"FROM_RC\", \"HOME\", \"PATH\"]");
        world::write(
            CONFIG,
            world::read(CONFIG)
                .replace("args = [\"mcp\"]", "args = [\"mcp\"]\ndefault_tools_approval_mode = \"approve\""),
        );
        for (round, mode) in SANDBOX_MODES.into_iter().enumerate() {
            // Codex's own shell waits for its snapshot of the user's.
            let command = "echo $FROM_RC,$HIDDEN,${PATH%%:*}; bash -c 'echo nested'";
            let mut outcomes = codex.exec(mode, [Step::shell(command), run(command), run("rm -rf $HOME/..")]);
            let own_shell = outcomes.remove(0).text();
            assert!(own_shell.starts_with("rc,,"), "{own_shell}");
            assert_eq!(answers(outcomes)[0]["stdout"], "rc,,/home/dev/bin\nnested\n");
            let records = groundstop(&["log", "--json"]).json_lines();
            assert_eq!(records.len(), 3 * (round + 1), "{records:?}");
            assert_eq!((&records[0]["layers"], &records[0]["session"]), (&json!(["mcp"]), &records[2]["session"]));
        }
    });
}
