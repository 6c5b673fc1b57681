//! The guard's reading of a makefile, against GNU make's.

use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::run;
use crate::support::world;

const NAMES: [&str; 3] = ["A", "B", "C"];
const WORDS: [&str; 5] = ["a.c", "b.o", "sub/c.c", "d", "e.f.g"];

fn word(random: &mut fastrand::Rng) -> &'static str {
    random.choice(WORDS).unwrap()
}

/// An expression that uses only the first `known` variables, so that none refers to itself.
fn expression(random: &mut fastrand::Rng, known: usize, depth: usize) -> String {
    let name = NAMES[..known].get(random.usize(..known.max(1))).unwrap_or(&"UNSET");
    if depth == 0 {
        return match random.u8(..4) {
            0 => format!("$({name})"),
            1 => format!("${{{name}:.c=.o}}"),
            _ => format!("{} {}", word(random), word(random)),
        };
    }
    let (first, second) = (expression(random, known, depth - 1), expression(random, known, depth - 1));
    match random.u8(..14) {
        0 => format!("$(patsubst %.c,obj/%.o,{first})"),
        1 => format!("$(subst .,-,{first})"),
        2 => format!("$(filter %.c d,{first})"),
        3 => format!("$(filter-out {first},{second})"),
        4 => format!("$(if {first},{second},none)"),
        5 => format!("$(foreach it,{first},x$(it))"),
        6 => format!("$(call pair,{first},{second})"),
        7 => format!("$(addprefix p-,{first})"),
        8 => format!("$(or $(strip {first}),{second})"),
        9 => format!("$(word 2,{first})"),
        10 => format!("$(join {first},{second})"),
        11 => format!("$(origin {name})"),
        _ => {
            let functions = ["sort", "dir", "notdir", "basename", "suffix", "firstword", "lastword", "words"];
            format!("$({} {first})", random.choice(functions).unwrap())
        }
    }
}

fn makefile(random: &mut fastrand::Rng) -> String {
    let mut text = "define pair\n$(2) $(1)\nendef\n".to_owned();
    for _ in 0..6 {
        let index = random.usize(..NAMES.len());
        let operator = random.choice(["=", ":=", "?=", "+="]).unwrap();
        let line = format!("{} {operator} {}", NAMES[index], expression(random, index, 1));
        text += &match random.u8(..7) {
            0 => format!("override {line}\n"),
            1 => format!("ifdef {}\n{line}\nendif\n", random.choice(NAMES).unwrap()),
            2 => format!("ifeq ($(words $(A)),2)\nC = two\nelse ifneq \"$(B)\" \"\"\n{line}\nendif\n"),
            3 => format!("$(eval {line})\n"),
            _ => format!("{line} # a comment\n"),
        };
    }
    let value = expression(random, NAMES.len(), 2);
    let target = "/home/dev/Documents/$(subst /,_,$(subst $() ,+,$(strip $@ $* $(OWN) $(A) $(B) $(C) $(LAST)))).txt";
    text + &format!("LAST = {value}\nall: OWN = mine\nall: one.done\n%.done:\n\trm -f {target}\n")
}

/// The file that `make -n` would delete is made, and the guard must name just that one.
#[test]
fn random_makefiles_are_read_as_make_reads_them() {
    jailed(|| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut compared = 0;
        for _ in 0..120 {
            let text = makefile(&mut random);
            world::write("/home/dev/project/Makefile", &text);
            // Under -e, what `origin` says depends on whether the makefile has tried to set the variable. That is not modelled.
            let lines = ["make", "make B=given", "A=inherited make", "C=inherited make -e"];
            let line = lines[random.usize(..lines.len() - usize::from(text.contains("origin")))];
            let printed = run("sh", &["-c", &format!("{line} -n")]).success().stdout;
            let file = printed.trim().strip_prefix("rm -f ").unwrap();
            // A longer name cannot be a file's.
            if file.len() > 250 {
                continue;
            }
            world::write(file, "only copy\n");
            let checked = Command::new("groundstop").args(["check", "--json", line]).output().unwrap();
            let verdict: serde_json::Value = serde_json::from_slice(&checked.stdout).unwrap();
            assert_eq!(verdict["findings"][0]["resolved"], file, "{line}\n{text}");
            compared += 1;
        }
        assert!(compared > 100, "only {compared} makefiles were compared");
    });
}
