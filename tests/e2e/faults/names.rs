//! Awkward names are judged, saved, shown and undone like any other.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{WAYS, Way, ZAP, set_up};
use crate::support::allow::{allow, offered};
use crate::support::codex::records;
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world::{self, read, write};

/// With how each is shown.
const NAMES: [(&[u8], &str); 6] = [
    (b"two\nlines", r"two\nlines"),
    (b"-rf", "-rf"),
    (b"caf\xe9 \xff", r"caf\xe9 \xff"),
    (b"\x1b[2Jit's", r"\u{1b}[2Jit's"),
    (b"\xfe/below", r"\xfe/below"),
    ("\u{10feff}".as_bytes(), r"\xf4\x8f\xbb\xbf"),
];

fn word(name: &[u8]) -> String {
    format!("$'{}'", name.escape_ascii())
}

#[test]
fn each_name_comes_back_whichever_way_it_went() {
    jailed(|| {
        set_up();
        let commands = ["rm -- NAME", "echo x > NAME", "mv -- NAME other", "f=NAME; sed -i d -- \"$f\"", "ZAP -- NAME"];
        for (at, (name, shown)) in NAMES.into_iter().enumerate() {
            let path = Path::new("odd").join(OsStr::from_bytes(name));
            write(&path, "mine\n");
            for (command, way) in commands.into_iter().zip(WAYS.into_iter().cycle().skip(at)) {
                let command = format!("cd odd && {}", command.replace("ZAP", ZAP).replace("NAME", &word(name)));
                way.run(&command).success();
                assert_ne!(fs::read(&path).ok(), Some(b"mine\n".to_vec()), "{command}");
                let record = groundstop(&["show", records()[0]["id"].as_str().unwrap()]).success().stdout;
                let undone = groundstop(&["undo"]).success().stdout;
                assert!(undone.contains(shown) && !(record + &undone).contains('\x1b'), "{command}: {undone}");
                assert_eq!(read(&path), "mine\n", "{way:?}: {command}");
            }
        }
    });
}

#[test]
fn sweeping_them_up_is_blocked_and_the_advice_keeps_them() {
    jailed(|| {
        for (name, shown) in NAMES {
            let path = Path::new("odd").join(OsStr::from_bytes(name));
            let sweep = "find odd -type f -exec rm {} +";
            write(&path, "mine\n");
            for command in ["find odd -type f -delete", "shopt -s globstar; rm -f odd/**", "git clean -fd odd", sweep] {
                assert!(Way::Shim.run(command).refusal().contains(shown), "{command}: {shown}");
            }
            let refusal = Way::Shim.run(sweep).refusal();
            let advice = refusal.split_once("first: `").unwrap().1.split_once('`').unwrap().0;
            Way::Shim.run(advice).success();
            assert!(!path.exists(), "{advice}");
            world::git(".", &["stash", "pop"]);

            allow(&[&offered(&Way::Shim.run(sweep).refusal())]);
            Way::Shim.run(sweep).success();
            groundstop(&["undo"]).success();
            assert_eq!(read(&path), "mine\n");
            fs::remove_dir_all("odd").unwrap();
        }
    });
}

#[test]
fn such_a_name_neither_holds_up_a_clean_up_nor_hides_where_a_link_leads() {
    jailed(|| {
        write(OsStr::from_bytes(b"target/\xff/\xfe.o"), "built");
        symlink("/home/dev/Documents", OsStr::from_bytes(b"dist/\xff")).unwrap();
        symlink(OsStr::from_bytes(b"\xff"), "dist/onward").unwrap();
        for command in ["rm -rf dist/*/", "rm dist/onward/thesis.md", r"cd dist/$'\xff' && rm *"] {
            assert!(Way::Shim.run(command).refusal().contains("→ /home/dev/"), "{command}");
        }
        Way::Shim.run("for d in target/*/; do (cd \"$d\" && rm -f *.o); done; rm -rf target/*").success();
        assert_eq!(run("ls", &["target"]).stdout, "");
        world::assert_intact();
    });
}

/// `N` is a folder, with an edited file `N` and an untracked one in it.
const JUDGED_ALIKE: [&str; 16] = [
    "git checkout -- odd/N/N",
    "git restore odd/*/*",
    "git rm -f odd/N/N",
    "git clean -f odd/N",
    "git -C odd/N checkout .",
    "cd odd/N && git clean -f",
    "cd -P odd/N && rm -rf \"$PWD\"",
    "rsync -a --delete docs/ odd/",
    "cp README.md odd/N/N",
    "mv odd/N odd/moved; rm -rf odd/moved",
    "ln -s N odd/link; rm -rf odd/link/",
    "ls -d odd/*/* | xargs rm",
    "grep -rl edited odd | xargs rm",
    "rm \"$(realpath odd/N/N)\"",
    "find odd -type f -execdir rm {} +",
    "python3 -c \"import glob, os; [os.remove(f) for f in glob.glob('odd/*/*')]\"",
];

#[test]
fn bytes_that_are_not_utf8_change_no_verdict() {
    jailed(|| {
        let rules = |name: &[u8]| {
            let folder = Path::new("odd").join(OsStr::from_bytes(name));
            write(folder.join(OsStr::from_bytes(name)), "committed\n");
            run("sh", &["-c", "git add odd && git commit -m Odd"]).success();
            write(folder.join(OsStr::from_bytes(name)), "edited\n");
            write(folder.join("new"), "untracked\n");
            let rules = JUDGED_ALIKE.map(|command| {
                let verdict =
                    groundstop(&["check", "--json", &command.replace('N', &word(name))]).json_lines().remove(0);
                (command, verdict["findings"][0]["rule"].as_str().expect(command).to_owned())
            });
            fs::remove_dir_all("odd").unwrap();
            rules
        };
        assert_eq!(rules(b"plain"), rules(b"caf\xe9"));
    });
}
