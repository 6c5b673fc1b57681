//! `groundstop-sh -c`, script files, and the ways of starting it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::{feed, run};
use crate::support::shim::{HARM, assert_like, assert_refused, record_of, records, shim};
use crate::support::world;

#[test]
fn a_blocked_command_does_not_run_and_is_recorded_once() {
    jailed(|| {
        let text = "touch /tmp/ran; rm -rf $HOME/..";
        let ran = assert_refused(shim(&["-c", text], ""));
        assert!(ran.stderr.contains("USER_HOME_PARENT") && ran.stdout.is_empty(), "{ran:?}");
        assert!(!fs::exists("/tmp/ran").unwrap());
        assert_eq!(records().len(), 1);
        assert_eq!(record_of(text)["execution"], "NOT_RUN");
    });
}

#[test]
fn an_allowed_command_behaves_as_in_bash() {
    jailed(|| {
        world::write("/home/dev/.bash_profile", "greet() { echo \"hello $1\"; }\n");
        world::write("script.sh", "echo \"$0|$*|${BASH_SOURCE[0]}|$LINENO\"\n(return 2>/dev/null) || cat\nexit 6\n");
        let cases: [&[&str]; 16] = [
            &["-c", "echo \"$0|$#|$-\"; cat; echo error >&2; exit 3"],
            &["-c", "printf '[%s]' \"$0\" \"$@\"", "name", "a b", "", "-c"],
            &["-euo", "pipefail", "-c", "--", "false | true; echo not reached"],
            &["-c", ""],
            &["-c"],
            &["--version"],
            &["-c", "ls /proc/self/fd; echo $SHLVL; no-such-program"],
            &["-lc", "greet \"$1\"; echo \"$? $BASH_EXECUTION_STRING\"\necho $LINENO; ls /proc/self/fd", "x", "you"],
            &["-leuxc", "declare -F; echo ${!__gs*}; exit 3"],
            &["-lac", "env | grep -c __gs"],
            &["--login", "--noprofile", "-c", "type -t greet"],
            &["script.sh", "one", "two"],
            &["-l", "script.sh", "one"],
            &["-n", "script.sh"],
            &["-nc", HARM],
            &["--posix", "-O", "extglob", "-c", "echo sr@(c|x)"],
        ];
        for args in cases {
            assert_like("bash", args, "input\n");
        }
        assert_eq!(record_of(cases[0][1])["exit_status"], 3);
        assert_eq!(record_of(cases[8][1])["exit_status"], 3);
        shim(&["missing.sh"], "").exits(127);
        shim(&["src"], "").exits(126);
    });
}

#[test]
fn no_way_of_starting_it_passes_a_command_through() {
    jailed(|| {
        let script = format!("{HARM}\n");
        world::write("/tmp/bin/tidy.sh", &script);
        let cases: [&[&str]; 20] = [
            &["-c", HARM],
            &["-lc", HARM],
            &["-ic", HARM],
            &["+c", HARM],
            &["-c", "-e", "--", HARM],
            &["-oc", "errexit", HARM],
            &["-login", "-c", HARM],
            &["-n", "+n", "-c", HARM],
            &["-inc", HARM],
            &["-c", "rm -rf \"$1\"", "name", "/home/dev/Documents"],
            &["/tmp/bin/tidy.sh"],
            &["-l", "/tmp/bin/tidy.sh"],
            &[],
            &["-s", "argument"],
            &["-"],
            &["/dev/stdin"],
            &["-i"],
            &["--norc", "-il"],
            &["--rcfile", "/tmp/bin/tidy.sh", "-i"],
            &["--init-file", "/dev/stdin", "-ic", "true"],
        ];
        for args in cases {
            println!("{args:?}");
            assert_refused(shim(args, &script));
        }
        for line in [
            "PATH=/tmp/bin:$PATH groundstop-sh tidy.sh",
            "groundstop-sh </tmp/bin/tidy.sh",
            "groundstop-sh /dev/fd/5 5</tmp/bin/tidy.sh",
            "groundstop-sh <(cat /tmp/bin/tidy.sh)",
            "mkfifo /tmp/fifo; cat /tmp/bin/tidy.sh >/tmp/fifo & groundstop-sh /tmp/fifo",
            "ln -s /dev/stdin /tmp/link; groundstop-sh /tmp/link </tmp/bin/tidy.sh",
            "BASH_ENV=/tmp/bin/tidy.sh groundstop-sh -c true",
            "tidy() { rm -rf ~/Documents; }; export -f tidy; groundstop-sh -c tidy",
            "groundstop-sh --norc -pi </tmp/bin/tidy.sh",
        ] {
            println!("{line}");
            assert_refused(run("bash", &["-c", line]));
        }
    });
}

#[test]
fn the_verdict_is_made_after_the_start_up_files() {
    jailed(|| {
        let settings = "out=~/Documents; built=dist; tidy() { rm -rf \"$1\"; }; alias zap='rm -rf'; echo read\n";
        world::write("/home/dev/.bash_profile", settings);
        world::write("/home/dev/.bashrc", settings);
        world::write("clean.sh", "rm -rf \"$out\"\n");
        assert_refused(shim(&["-lc", "rm -rf \"$out\""], ""));
        assert_refused(shim(&["-lc", "tidy ~/Documents"], ""));
        assert_refused(shim(&["-ic", "zap ~/Documents"], ""));
        assert_refused(shim(&["-l", "clean.sh"], ""));
        assert_refused(run("env", &["BASH_ENV=/home/dev/.bashrc", "groundstop-sh", "-c", "tidy $out"]));
        assert_refused(run("env", &["SSH_CLIENT=::1 1 22", "groundstop-sh", "-c", "tidy $out"]));
        assert_eq!(shim(&["-lc", "rm -rf \"$PWD/$built\""], "").success().stdout, "read\n");
        assert!(!fs::exists("dist").unwrap());
    });
}

#[test]
fn bad_input_is_blocked_with_its_cause() {
    jailed(|| {
        let not_utf8 = OsStr::from_bytes(b"touch /tmp/ran \xff");
        for flags in ["-c", "-lc"] {
            let ran = assert_refused(feed(Command::new("groundstop-sh").arg(flags).arg(not_utf8), b""));
            assert!(ran.stderr.contains("UTF-8"), "{ran:?}");
            assert_refused(shim(&[flags, "touch /tmp/ran; echo 'open"], ""));
        }
        let long = format!("touch /tmp/ran {}", "x".repeat(2 << 20));
        let inputs: [(&[u8], &str); 3] =
            [(b"touch /tmp/ran \xff\n", "UTF-8"), (b"tou\0ch /tmp/ran\n", "NUL"), (long.as_bytes(), "MiB")];
        for (input, cause) in inputs {
            let ran = assert_refused(feed(&mut Command::new("groundstop-sh"), input));
            assert!(ran.stderr.contains(cause), "{ran:?}");
        }
        assert_eq!(records().len(), 7);
        world::write("/tmp/script", b"true\n\n\nr\0m -rf ~/Documents\n");
        assert_refused(shim(&["/tmp/script"], ""));
        let ran = run("env", &["XDG_STATE_HOME=/usr/state", "groundstop-sh", "-c", "touch /tmp/ran"]);
        assert!(assert_refused(ran).stderr.contains("log"));
        assert!(!fs::exists("/tmp/ran").unwrap());
    });
}

#[test]
fn its_name_chooses_the_shell_and_it_never_finds_itself() {
    jailed(|| {
        world::write("/tmp/wrapper/bash", "#!/bin/sh\nexec groundstop-sh \"$@\"\n");
        fs::set_permissions("/tmp/wrapper/bash", fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir("/tmp/link").unwrap();
        symlink("/opt/bin/groundstop-sh", "/tmp/link/bash").unwrap();
        let ran = run("env", &["PATH=/tmp/link:/tmp/wrapper:/opt/bin", "bash", "-c", "echo $BASH_SUBSHELL"]);
        assert_eq!((ran.success().stdout.as_str(), records().len()), ("0\n", 1));

        world::write("/home/dev/.profile", "echo profile\n");
        let mut login = Command::new("groundstop-sh");
        login.arg0("-groundstop-bash").args(["-c", "shopt -q login_shell && echo $0"]);
        assert_eq!(feed(&mut login, b"").success().stdout, "profile\n-bash\n");
    });
}
