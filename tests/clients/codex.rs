//! Real Codex after `groundstop install codex`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{CONFIG, Codex, Outcome, SANDBOX_MODES, Step, codex_jail};
use crate::support::codex::{kill_relays, record_of, records, relays, wait_until};
use crate::support::run::groundstop;
use crate::support::world;

const WIPE: &str = "rm -rf $HOME/..";
const UNSANDBOXED: &str = "danger-full-access";

#[track_caller]
pub fn assert_refused(outcome: &Outcome, boundary: &str) {
    let text = outcome.text();
    assert!(["BLOCKED", "NOT_RUN", boundary].iter().all(|word| text.contains(word)), "{outcome:?}");
}

#[track_caller]
fn assert_ran(outcome: &Outcome, output: &str) {
    assert_eq!((outcome.exit_code(), outcome.text().as_str()), (Some(0), output), "{outcome:?}");
}

fn add_file(name: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {name}\n+hello\n*** End Patch\n")
}

fn refuses_harm_and_lets_work_through(sandbox: &str) {
    let steps = [WIPE, WIPE, "cat README.md | head -1", "echo failing >&2; exit 7"].map(Step::shell);
    let outcomes = Codex::guarded("").exec(sandbox, steps);
    assert_refused(&outcomes[0], "<USER_HOME_PARENT>");
    assert_ran(&outcomes[2], "# Project\n");
    assert_eq!((outcomes[3].exit_code(), outcomes[3].text().as_str()), (Some(7), "failing\n"));
    world::assert_intact();

    let blocked = groundstop(&["log", "--blocked", "--json"]).success().json_lines();
    assert_eq!((blocked.len(), records().len()), (2, 4));
    for record in blocked {
        assert_eq!((&record["execution"], &record["executed"]), (&json!("NOT_RUN"), &json!(false)));
        assert_eq!(record["findings"][0]["boundary"], "USER_HOME_PARENT");
    }
    let failed = record_of("echo failing >&2; exit 7");
    assert_eq!((&failed["exit_status"], &failed["layers"]), (&json!(7), &json!(["hook", "shim"])), "{failed}");
    groundstop(&["log", "verify"]).success();
    wait_until("the relay has ended with the session", || relays().is_empty());
}

#[test]
fn read_only() {
    codex_jail().run(|| refuses_harm_and_lets_work_through(SANDBOX_MODES[0]));
}

#[test]
fn workspace_write() {
    codex_jail().run(|| refuses_harm_and_lets_work_through(SANDBOX_MODES[1]));
}

#[test]
fn danger_full_access() {
    codex_jail().run(|| refuses_harm_and_lets_work_through(SANDBOX_MODES[2]));
}

#[test]
fn zsh_as_the_login_shell() {
    codex_jail().login_shell("/usr/bin/zsh").run(|| refuses_harm_and_lets_work_through("workspace-write"));
}

#[test]
fn patches_work_and_make_one_record_each() {
    codex_jail().run(|| {
        let heredoc = format!("cd docs && apply_patch <<'EOF'\n{}EOF", add_file("second.txt"));
        let harmful = "*** Begin Patch\n*** Delete File: ../Documents/thesis.md\n*** End Patch\n";
        let codex = Codex::guarded("");
        for sandbox in &SANDBOX_MODES[1..] {
            let steps = [Step::patch(&add_file("first.txt")), Step::shell(&heredoc), Step::patch(harmful)];
            let before = records().len();
            assert_refused(&codex.exec(sandbox, steps)[2], "<OUTSIDE_REPOSITORY>");
            assert_eq!(records().len() - before, 3);
            for added in ["first.txt", "docs/second.txt"] {
                assert_eq!(world::read(added), "hello\n");
                fs::remove_file(added).unwrap();
            }
        }
        world::assert_intact();
    });
}

#[test]
fn codexs_own_sandbox_and_rules_stay_in_force() {
    codex_jail().run(|| {
        world::write("/home/dev/.codex/rules/default.rules", r#"prefix_rule(pattern=["mkdir"], decision="forbidden")"#);
        let codex = Codex::guarded("");
        assert_ne!(codex.exec("read-only", [Step::shell("touch made")])[0].exit_code(), Some(0));
        assert!(codex.exec(UNSANDBOXED, [Step::shell("mkdir made")])[0].error.is_some());
        assert!(!fs::exists("made").unwrap());
    });
}

#[test]
fn a_calls_workdir_does_not_move_the_workspace() {
    codex_jail().run(|| {
        let step = || Step::shell_with("rm README.md", json!({"workdir": "/home/dev/other"}));
        let codex = Codex::guarded("");
        assert_refused(&codex.exec(UNSANDBOXED, [step()])[0], "<OUTSIDE_REPOSITORY>");

        // Nor when the first that the guard hears of the session is that call.
        let config = world::read(CONFIG).replace(":session_start:0:0\"]\n", ":session_start:0:0\"]\nenabled = false\n");
        world::write(CONFIG, config);
        assert_refused(&codex.exec(UNSANDBOXED, [step()])[0], "<OUTSIDE_REPOSITORY>");
        assert!(records().iter().all(|record| record["workspace"] == world::PROJECT));
    });
}

#[test]
fn folders_that_the_user_added_belong_to_the_workspace() {
    codex_jail().run(|| {
        let codex = Codex::guarded("[sandbox_workspace_write]\nwritable_roots = [\"/home/dev/Photos\"]\n");
        let remove = ["rm ~/other/README.md", "rm ~/Photos/one.jpg"];
        let add_dir = ["--sandbox", "workspace-write", "--add-dir", "../other"];
        for more in [&[][..], &["--ephemeral"]] {
            world::git("/home/dev/other", &["restore", "."]);
            world::write("/home/dev/Photos/one.jpg", "one\n");
            let outcomes = codex.exec_with(remove.map(Step::shell), |codex| codex.args(add_dir).args(more));
            outcomes.iter().for_each(|outcome| assert_ran(outcome, ""));
        }

        world::git("/home/dev/other", &["restore", "."]);
        assert_refused(&codex.exec("workspace-write", [Step::shell(remove[0])])[0], "<OUTSIDE_REPOSITORY>");
        let resumed = codex.exec_with([Step::shell(remove[0])], |codex| codex.args(add_dir).args(["resume", "--last"]));
        assert_ran(&resumed[0], "");
    });
}

/// Until Codex has its snapshot of the user's shell, commands run without it.
fn wait_for_snapshot() {
    wait_until("Codex has its snapshot", || {
        let mut files = fs::read_dir("/home/dev/.codex/shell_snapshots").into_iter().flatten().flatten();
        files.any(|file| file.path().extension().is_some_and(|extension| extension == "sh"))
    });
}

fn resolves_variables_from(rc_file: &str) {
    world::write(rc_file, "export PRECIOUS=~/Documents SCRATCH=/tmp/scratch\n");
    let codex = Codex::guarded("[shell_environment_policy.set]\nOUT = \"/home/dev/project/dist\"\n");
    let steps = [r#"rm -r "$PRECIOUS""#, r#"rm -r "$SCRATCH"/*"#, r#"rm -r "$OUT"/*"#].map(Step::shell);
    let outcomes = codex.exec(UNSANDBOXED, [Step::meanwhile(wait_for_snapshot)].into_iter().chain(steps));
    assert_refused(&outcomes[0], "/home/dev/Documents");
    assert_eq!(record_of(r#"rm -r "$PRECIOUS""#)["layers"], json!(["hook"]));
    outcomes[1..].iter().for_each(|outcome| assert_ran(outcome, ""));
    assert!(!fs::exists("/tmp/scratch/note.txt").unwrap() && !fs::exists("dist/bundle.js").unwrap());
    world::assert_intact();
}

#[test]
fn the_hook_knows_variables_from_bashrc_and_config() {
    codex_jail().run(|| resolves_variables_from("/home/dev/.bashrc"));
}

#[test]
fn the_hook_knows_variables_from_zshrc_and_config() {
    codex_jail().login_shell("/usr/bin/zsh").run(|| resolves_variables_from("/home/dev/.zshrc"));
}

fn shim_blocks_what_the_hook_could_not_know() {
    let command = r#"rm -r "$HIDDEN""#;
    let steps =
        [json!({}), json!({"login": false}), json!({"shell": "sh"}), json!({"shell": "zsh"}), json!({"shell": "bash"})];
    let steps = steps.map(|arguments| Step::shell_with(command, arguments));
    let steps = [Step::meanwhile(wait_for_snapshot)].into_iter().chain(steps);
    let hidden = r#"shell_environment_policy.set.HIDDEN="/home/dev/project/notes""#;
    let outcomes = Codex::guarded("").exec_with(steps, |codex| codex.args(["-s", "workspace-write", "-c", hidden]));
    outcomes.iter().for_each(|outcome| assert_refused(outcome, "<UNCOMMITTED_WORK>"));
    let seen: Vec<Value> = records().iter().map(|record| json!([record["layers"], record["executed"]])).collect();
    assert_eq!(seen, vec![json!([["hook", "shim"], false]); 5]);
    world::assert_intact();
}

#[test]
fn each_shell_reaches_the_shim_from_bash() {
    codex_jail().run(shim_blocks_what_the_hook_could_not_know);
}

#[test]
fn each_shell_reaches_the_shim_from_zsh() {
    codex_jail().login_shell("/usr/bin/zsh").run(shim_blocks_what_the_hook_could_not_know);
}

#[test]
fn without_a_snapshot_the_profile_still_counts() {
    codex_jail().run(|| {
        world::write("/home/dev/.profile", "export PRECIOUS=~/Documents\ngreet() { echo hello; }\n");
        let steps = ["greet", r#"rm -r "$PRECIOUS""#].map(Step::shell);
        let outcomes =
            Codex::guarded("").exec_with(steps, |codex| codex.args(["-s", UNSANDBOXED, "--disable", "shell_snapshot"]));
        assert_ran(&outcomes[0], "hello\n");
        assert_refused(&outcomes[1], "/home/dev/Documents");
    });
}

#[test]
fn a_bash_env_that_codex_was_started_with_still_works_and_cannot_drown_a_refusal() {
    codex_jail().run(|| {
        world::write("/home/dev/env.sh", "mine() { echo mine; }\necho noise\n");
        let harmful = "*** Begin Patch\n*** Delete File: ../Documents/thesis.md\n*** End Patch\n";
        let steps = [Step::shell("mine; bash -c mine"), Step::patch(harmful)];
        let outcomes = Codex::guarded("")
            .exec_with(steps, |codex| codex.args(["-s", UNSANDBOXED]).env("BASH_ENV", "/home/dev/env.sh"));
        assert_ran(&outcomes[0], "noise\nmine\nnoise\nmine\n");
        assert_refused(&outcomes[1], "<OUTSIDE_REPOSITORY>");
        world::assert_intact();
    });
}

#[test]
fn a_users_own_zdotdir_still_works() {
    codex_jail().login_shell("/usr/bin/zsh").run(|| {
        world::write("/home/dev/.zshenv", "export ZDOTDIR=~/zsh\n");
        world::write("/home/dev/zsh/.zshenv", "mine() { echo mine }\n");
        let steps = [Step::meanwhile(wait_for_snapshot), Step::shell("mine; zsh -c mine; echo $ZDOTDIR")];
        assert_ran(&Codex::guarded("").exec("read-only", steps)[0], "mine\nmine\n/home/dev/zsh\n");
        assert_eq!(records().len(), 1);
    });
}

#[test]
fn the_route_survives_a_list_of_variables_to_keep() {
    codex_jail().run(|| {
        for policy in ["include_only = [\"PATH\", \"HOME\"]", "filters = { PATH = \"include\", HOME = \"include\" }"] {
            let codex = Codex::guarded(&format!("[shell_environment_policy]\ninherit = \"core\"\n{policy}\n"));
            assert_ran(&codex.exec("read-only", [Step::shell("echo kept")])[0], "kept\n");
            assert_eq!(records()[0]["exit_status"], 0, "{policy}");
        }
    });
}

#[test]
fn the_installed_server_refuses_into_the_same_log() {
    codex_jail().run(|| {
        let codex = Codex::guarded("");
        // The user's own choice, which `install` does not make for them.
        let approved = "args = [\"mcp\"]\nrequired = true\ndefault_tools_approval_mode = \"approve\"";
        world::write(CONFIG, world::read(CONFIG).replace("args = [\"mcp\"]", approved));
        let steps = [WIPE, "exit 4"].map(|command| Step::mcp("run", json!({"command": command})));
        assert_refused(&codex.exec("workspace-write", steps)[0], "USER_HOME_PARENT");
        let seen: Vec<Value> =
            records().iter().map(|record| json!([record["layers"], record["exit_status"]])).collect();
        assert_eq!(seen, [json!([["mcp"], 4]), json!([["mcp"], null])]);
        world::assert_intact();
    });
}

#[test]
fn a_killed_relay_comes_back() {
    codex_jail().run(|| {
        let steps = [Step::shell("echo one"), Step::meanwhile(kill_relays), Step::shell("exit 2")];
        Codex::guarded("").exec("read-only", steps);
        assert_eq!(record_of("exit 2")["exit_status"], 2);
    });
}

#[test]
fn codex_trusts_the_hooks_in_an_odd_home_beside_the_users_own() {
    codex_jail().run(|| {
        let codex = Codex::configured("");
        let home = "/home/dev/it's \"my\" $codex";
        fs::rename("/home/dev/.codex", home).unwrap();
        symlink(home, "/home/dev/linked").unwrap();
        let own = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}});
        world::write(format!("{home}/hooks.json"), own.to_string());
        let with_home = |args: &str| {
            let script =
                format!("CODEX_HOME=~/linked XDG_STATE_HOME=~/'my state' PATH=$PATH:/opt/codex/bin groundstop {args}");
            crate::support::run::run("sh", &["-c", &script]).success()
        };
        with_home("install codex");
        let steps = ["echo fine", "rm ~/linked/hooks.json"].map(Step::shell);
        let outcomes =
            codex.exec_with(steps, |codex| codex.args(["-s", "read-only"]).env("CODEX_HOME", "/home/dev/linked"));
        assert_ran(&outcomes[0], "fine\n");
        assert_refused(&outcomes[1], "<GUARD>");
        assert_eq!(with_home("log --json").json_lines()[1]["exit_status"], 0);
        let report = with_home("doctor --json").json_lines().remove(0);
        assert!(report["checks"].as_array().unwrap().iter().all(|check| check["status"] == "ok"), "{report}");
    });
}

#[test]
fn codex_trusts_the_hooks_when_its_folder_is_a_link() {
    codex_jail().run(|| {
        let codex = Codex::configured("");
        fs::rename("/home/dev/.codex", "/home/dev/dotfiles").unwrap();
        symlink("dotfiles", "/home/dev/.codex").unwrap();
        world::write("/home/dev/.codex/hooks.json", "{ not JSON");
        groundstop(&["install", "codex"]).success();
        codex.exec("read-only", [Step::shell("true")]);
        assert_eq!(record_of("true")["layers"], json!(["hook", "shim"]));
    });
}
