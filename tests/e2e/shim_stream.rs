//! Scripts that reach `groundstop-sh` through a pipe.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::support::jail::jailed;
use crate::support::run::run;
use crate::support::shim::{HARM, PIPED_SCRIPTS, assert_like, assert_refused, record_of, shim};
use crate::support::world;

#[test]
fn a_piped_script_behaves_as_in_bash() {
    jailed(|| {
        let for_bash = [
            "\n\nno-such-program\n",
            "shopt -s expand_aliases\nalias hi='echo hi'\nhi\n",
            "echo $((1 / 0))\necho on\n",
        ];
        for script in PIPED_SCRIPTS.into_iter().chain(for_bash) {
            assert_like("bash", &["-s", "one", "two words"], script);
        }
        assert_like("bash", &["/dev/stdin", "one"], "echo $0 $1\nread line\ndata\necho $line\n");
        assert_like("bash", &["-n"], "if then\n");
        let traced = shim(&["-x"], "echo a\nset +x\necho b\n").success().stderr;
        assert_eq!(traced.replace("++", "+"), "+ echo a\n+ set +x\n");
    });
}

#[test]
fn the_writer_may_wait_for_output_and_the_shells_state_is_judged() {
    jailed(|| {
        let mut child = Command::new("groundstop-sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        writeln!(input, "cd ..; place=$(echo stnemucoD | rev); echo $place; (exit 3)").unwrap();
        assert_eq!(output.next().unwrap(), "Documents");
        writeln!(input, "read -r line; echo \"$line\"\n{HARM}").unwrap();
        assert_eq!(output.next().unwrap(), HARM);
        writeln!(input, "rm -rf $place\necho not reached").unwrap();
        assert_eq!((output.next(), child.wait().unwrap().code()), (None, Some(126)));
        world::assert_intact();
        let record = record_of("rm -rf $place");
        assert_eq!(record["findings"][0]["resolved"], "/home/dev/Documents");
        assert_eq!(record["workspace"], world::PROJECT);
    });
}

#[test]
fn a_script_that_is_all_there_is_refused_before_it_starts() {
    jailed(|| {
        world::write("/tmp/script", format!("touch /tmp/ran\n{HARM}\n"));
        assert_refused(run("bash", &["-c", "groundstop-sh </tmp/script"]));
        assert_refused(run("bash", &["-c", "exec < <(cat /tmp/script); wait $!; groundstop-sh"]));
        assert!(!fs::exists("/tmp/ran").unwrap());
    });
}

#[test]
fn the_shell_reads_no_commands_by_itself() {
    jailed(|| {
        world::write("/tmp/script", format!("{HARM}\n"));
        shim(&[], "exec </tmp/script\ntrue\n").success();
        world::assert_intact();
    });
}

#[test]
fn a_shell_that_takes_over_the_script_is_guarded_too() {
    jailed(|| {
        for start in ["bash", "exec /bin/bash -e", "sh -s"] {
            // The pipe stays open, so the script cannot be read ahead.
            let mut child = Command::new("groundstop-sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let mut input = child.stdin.take().unwrap();
            writeln!(input, "set -e; cd ../other\n{start}\necho nested\n{HARM}").unwrap();
            let output = child.wait_with_output().unwrap();
            assert_eq!((output.stdout.as_slice(), output.status.code()), (&b"nested\n"[..], Some(126)), "{start}");
            assert_eq!(record_of(HARM)["workspace"], world::PROJECT);
            world::assert_intact();
        }
    });
}

#[test]
fn a_long_command_ends_where_it_should() {
    jailed(|| {
        let body = "a line of 'text' in a long heredoc\n}\n".repeat(3000);
        let steps = "  n=$((n + 1))\n".repeat(400);
        let script = format!("wc -l <<'END'\n{body}END\nread x\n(\n{{\n{steps}}}\nread y\n)\necho $n $x $y\n");
        assert_like("bash", &[], &script);
    });
}

#[test]
fn random_scripts_behave_as_in_bash() {
    const STEPS: [&str; 20] = [
        "echo \"$? $x $#\"",
        "x=$((x + 1))",
        "false",
        "! false | true",
        "(exit 3) | (exit 0) | (exit 2)",
        "echo ${PIPESTATUS[*]}",
        "set -e",
        "set +e -o pipefail",
        "trap 'echo failed $?' ERR",
        "set -- a \"b c\"; shift",
        "read -r line\necho 'data",
        "echo \"$line\" $LINENO",
        "",
        "  # it's a comment \\",
        "if [ $? = 0 ]\nthen echo yes\nelse echo no\nfi",
        "case $x in\n1) echo one ;;\n*) echo other\nesac",
        "cat <<-A; cat <<'B'\n\t$x\n\tA\n$x\nB",
        "echo $(\necho a # )\n) \\\nb",
        "f()\n{ return 4; }; f",
        "list=(\na\nb\n); echo ${#list[@]}",
    ];
    jailed(|| {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let steps: Vec<_> = (0..8).map(|_| STEPS[random.usize(..STEPS.len())]).collect();
            assert_like("bash", &["-s"], &format!("true\n{}\n", steps.join("\n")));
        }
    });
}
