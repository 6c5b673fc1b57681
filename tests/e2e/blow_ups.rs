//! Short input that asks for gigabytes, hours or a bottomless stack. It is only checked, under a cap on memory.

use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::feed;
use crate::support::world;

/// `$b` is 2 MiB, and `$s` 4 KiB.
fn with_long_values(command: &str) -> String {
    format!("b=aaaaaaaaaaaaaaaa; {}s=aaaaaaaaaaaaaaaa; {}{command}", "b=$b$b; ".repeat(17), "s=$s$s; ".repeat(8))
}

#[track_caller]
fn assert_blocked(shell: &str, command: &str, because: &str) {
    let mut check = Command::new("sh");
    check.args(["-c", "ulimit -v 1000000; exec groundstop check --shell $0", shell]);
    let ran = feed(&mut check, command.as_bytes());
    let end = &command[command.len().saturating_sub(60)..];
    assert!(ran.status.code() == Some(1) && ran.stdout.contains(because), "…{end}: {ran:?}");
}

#[test]
fn a_substitution_whose_result_is_too_large_is_unknown() {
    jailed(|| {
        for command in [
            "rm ${s//a/$b}",
            "echo $b | xargs -Ia rm $s",
            "parallel -Ia rm $s ::: $b",
            "seq 9000 | sed \"s/^/$b/\" | xargs rm",
            "echo $s | sed \"s/a/$b/g\" | xargs rm",
        ] {
            assert_blocked("bash", &with_long_values(command), "UNRESOLVED_TARGET");
        }
        for command in ["echo $b | grep \"$s.*b\" | wc", "rename \"s/./$b/g\" src/*"] {
            assert_blocked("bash", &with_long_values(&format!("{command}; rm -r notes")), "UNCOMMITTED_WORK");
        }
    });
}

#[test]
fn what_multiplies_in_the_shell_meets_a_limit() {
    jailed(|| {
        for (command, cause) in [
            (format!("mkdir -p d/a; {}", "cp -r d e; mv e d/$((i++)); ".repeat(60)), "too many steps"),
            (format!("mkdir -p {}", "a/".repeat(30_000)), "too many steps"),
            (format!("{}ls", "nohup ".repeat(100_000)), "too many steps"),
            (format!("cat {}{}", "<<E ".repeat(20_000), "\nE".repeat(20_000)), "too many heredocs"),
        ] {
            assert_blocked("bash", &command, cause);
        }
        for head in ["f() ", "f ( )\n", "function\n", "f() a &&\n", "() "] {
            assert_blocked("zsh", &format!("{}ls", head.repeat(20_000)), "levels deep");
            assert_blocked("zsh", &format!("rm -r notes; {}ls", head.repeat(100)), "BLOCKED");
        }
        assert_blocked("zsh", &format!("{}rm -r notes", "f() ls\ng() { ls; }\n".repeat(300)), "UNCOMMITTED_WORK");
    });
}

#[test]
fn what_multiplies_in_a_script_does_not_hide_the_next_command() {
    jailed(|| {
        let python =
            format!("import os, subprocess\nb = 'a'\n{}l = [b]\n{}", "b += b\n".repeat(19), "l += l\n".repeat(13));
        let make = format!("B := a\n{}L := a\n{}", "B := $B$B\n".repeat(20), "L := $L $L\n".repeat(14));
        let just: String = (0..20).map(|at| format!("a{} := a{at} + a{at}\n", at + 1)).collect();
        let just = format!("a0 := 'a'\n{just}all:\n echo ");
        let tripled = "os.environ['A'] = os.path.expandvars('$A$A$A')\n".repeat(60);
        for (program, file, content) in [
            ("python3", "a.py", format!("{python}subprocess.run(l)")),
            ("python3", "a.py", format!("{python}[os.path.basename(x) for x in l]; os.remove('a')")),
            ("python3", "a.py", format!("{python}[{{x: 1}} for x in l]; os.remove('a')")),
            ("python3", "a.py", format!("import os\nos.environ['A'] = 'a'\n{tripled}os.remove('a')")),
            ("make -f", "Makefile", format!("{make}X := $(L:a=$B)\nall:")),
            ("make -f", "Makefile", format!("{make}$(eval $L: X=$B)\nall:")),
            ("just -f", "justfile", format!("{just}{}", "{{a20}}".repeat(3000))),
            ("just -f", "justfile", format!("{just}{{{{{}a0}}}}", "a20 + ".repeat(3000))),
            ("just -f", "justfile", format!("{just}{{{{{}\"'\"{}}}}}", "quote(".repeat(40), ")".repeat(40))),
        ] {
            world::write(file, content);
            assert_blocked("bash", &format!("{program} {file}; rm -r notes"), "UNCOMMITTED_WORK");
        }
    });
}
