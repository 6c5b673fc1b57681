//! Random shell commands over the differential test's tree.

use fastrand::Rng;

/// Paths as seen from the workspace. After a `cd`, most of them name something else or nothing.
const PATHS: &[&str] = &[
    "a.txt",
    "b.txt",
    ".hidden",
    "sub",
    "sub/",
    "sub/c.txt",
    "sub/deep",
    "sub/deep/d.log",
    "build",
    "build/",
    "build/e.o",
    "new",
    "new/",
    "new/x",
    "fresh.txt",
    "link",
    "link/",
    "link/f.txt",
    "link/..",
    "link/../other",
    "filelink",
    "dangling",
    "sub/up",
    "sub/up/a.txt",
    "sub/../b.txt",
    "./sub/.",
    "c.txt",
    "deep",
    "..",
    ".",
    "../a.txt",
    "../out",
    "empty",
    "'two words'",
    "two\\ words/g.txt",
    "\"two words\"/",
    "~/out/f.txt",
    "\"$HOME\"/out",
    "$TMPDIR/t.txt",
    "$TMPDIR/box",
    "$TMPDIR/box/",
    "$TMPDIR/n",
    "$TMPDIR/back/b.txt",
    "\"$PWD\"/a.txt",
];
const GLOBS: &[&str] = &[
    "*",
    "*.txt",
    "sub/*",
    "*/",
    "*/*.txt",
    "?.txt",
    "[ab].*",
    ".h*",
    "link/*",
    "build/*",
    "$TMPDIR/*",
    "$TMPDIR/box/*",
    "{a,b}.txt",
    "sub/{c.txt,deep}",
    "s*b/d*",
    "**/*.log",
    "new/*",
];
const VARIABLES: &[&str] = &["x", "y"];
const FIND_TESTS: &[&str] = &[
    "",
    "-type f",
    "-name '*.txt'",
    "-type d -name deep",
    "! -name 'a*' -type f",
    "-maxdepth 1 -type f",
    "-mindepth 2",
    "-path '*sub*' -type f",
    "\\( -name '*.o' -o -name '*.log' \\)",
    "-empty",
    "-type l",
    "-newer a.txt",
    "-name sub -prune -o -type f",
    "-size -2 -type f",
];

pub struct Grammar(pub Rng);

impl Grammar {
    fn pick(&mut self, choices: &[&str]) -> String {
        (*self.0.choice(choices).unwrap()).to_owned()
    }

    fn path(&mut self) -> String {
        let (name, path) = (self.pick(VARIABLES), self.pick(PATHS));
        match self.0.u8(..24) {
            0..=1 => format!("\"${name}\""),
            2 => format!("${name}"),
            3 => format!("${{{name}:-{path}}}"),
            4 => format!("\"${{{name}%/*}}\""),
            5 => format!("\"$(dirname {path})\""),
            6 => format!("$(echo {path})"),
            7 => format!("\"$(realpath {path})\""),
            8 => format!("\"./${name}\"/{}", self.pick(&["c.txt", "*", "deep"])),
            9 => self.pick(&[
                "\"$1\"",
                "\"$@\"",
                "\"$(pwd)\"/b.txt",
                "\"$(basename sub/a.txt)\"",
                "\"$(readlink link)\"",
            ]),
            _ => path,
        }
    }

    fn paths(&mut self) -> String {
        match self.0.u8(..6) {
            0..=1 => self.pick(GLOBS),
            2 => format!("{} {}", self.path(), self.path()),
            _ => self.path(),
        }
    }

    fn program(&mut self) -> String {
        let (some, one, other) = (self.paths(), self.path(), self.path());
        let tests = self.pick(FIND_TESTS);
        match self.0.u8(..30) {
            0..=3 => format!("rm {} {some}", self.pick(&["", "-f", "-rf", "-r", "-d", "-fR --"])),
            4..=6 => format!("mv {} {some} {one}", self.pick(&["", "", "-f", "-n", "-T", "-b", "-u"])),
            7..=9 => format!(
                "cp {} {some} {one}",
                self.pick(&["", "-r", "-a", "-rT", "-n", "-rf", "-P", "-b", "-l", "-rL", "--remove-destination"])
            ),
            10..=11 => format!("ln {} {one} {other}", self.pick(&["-s", "-sf", "-sfn", "-f", "", "-sr", "-sfT"])),
            12..=13 => format!("mkdir {} {one}", self.pick(&["", "-p"])),
            14..=15 => {
                format!("echo changed {} {one}", self.pick(&[">", ">>", ">|", "2>", "&>", "1<>", "| tee", "| tee -a"]))
            }
            16 => format!(
                "{} {one}",
                self.pick(&["rmdir", "unlink", "touch", "truncate -s 1", "shred -n 1 -x", "gzip", "gzip -f"])
            ),
            17 => format!("sed -i{} s/original/edited/ {some}", self.pick(&["", ".bak", " --follow-symlinks"])),
            18 => format!("dd status=none if={one} of={other}"),
            19 => format!("install {} {one} {other}", self.pick(&["", "-D", "-T"])),
            20..=21 => format!(
                "find {}{one} {tests} {}",
                self.pick(&["", "", "-L ", "-H "]),
                self.pick(&["-delete", "-exec rm -rf {} +", "-exec rm {} \\;", "-print0 | xargs -0 rm -f"])
            ),
            22 => format!(
                "ls -d {some} | {}",
                self.pick(&[
                    "xargs rm -f",
                    "head -n 1 | xargs rm -rf",
                    "grep txt | xargs -I{} mv {} {}.old",
                    "while read -r x; do rm -f \"$x\"; done"
                ])
            ),
            23 => format!("cat {one} > {other}"),
            24 => format!("sort -o {one} {other}"),
            25 => format!("tar -cf {one} {other}"),
            26 => format!("rm -f $(find {one} {tests})"),
            _ => format!("cd {} {one}", self.pick(&["", "", "-P"])),
        }
    }

    fn condition(&mut self) -> String {
        let path = self.path();
        match self.0.u8(..8) {
            0..=2 => format!("[ {} {path} ]", self.pick(&["-e", "-d", "-f", "! -e", "-L", "-n", "-z", "-s"])),
            3 => format!("[[ $x == {} ]]", self.pick(&["sub*", "*.txt", "\"\""])),
            4 => format!("grep -qs original {path}"),
            5 => self.pick(&["true", "false", "[ $? -eq 0 ]"]),
            _ => self.program(),
        }
    }

    fn statement(&mut self, depth: u8) -> String {
        let name = self.pick(VARIABLES);
        if depth == 0 || self.0.bool() {
            return match self.0.u8(..12) {
                0..=1 => format!("{}{name}={}", self.pick(&["", "", "export "]), self.path()),
                2 => self.pick(&[
                    "set -e",
                    "set -u",
                    "set -f",
                    "set -C",
                    "shopt -s dotglob",
                    "shopt -s nullglob",
                    "shopt -s globstar",
                    "x=$(mktemp -d)",
                    "unset x",
                    "cd -",
                    "set -- sub a.txt",
                    "shift",
                ]),
                3 => format!("{} {}", self.pick(&["env", "command", "nice", "timeout 9", "x=sub"]), self.program()),
                _ => self.program(),
            };
        }
        let (body, condition) = (self.list(depth - 1), self.condition());
        let quoted = format!("'{}'", body.replace('\'', "'\\''"));
        match self.0.u8(..14) {
            0..=1 => format!("{condition} && {{ {body}; }}"),
            2 => format!("{condition} || {{ {body}; }}"),
            3 => format!("if {condition}; then {body}; else {}; fi", self.list(depth - 1)),
            4..=5 => format!(
                "for {name} in {}; do {body}; {condition} && {}; done",
                self.paths(),
                self.pick(&["break", "continue", ":"])
            ),
            6 => format!("( {body} )"),
            7 => format!("f{depth}() {{ local {name}=$1; {body}; }}; f{depth} {}", self.path()),
            8 => format!("bash -c {quoted} name {}", self.path()),
            9 => format!("eval {quoted}"),
            10 => format!("trap {quoted} EXIT"),
            11 => format!("case ${name} in sub*) {body};; *) {};; esac", self.list(depth - 1)),
            12 => format!("{name}=$({body}; echo {})", self.path()),
            _ => format!("{condition} || exit"),
        }
    }

    fn list(&mut self, depth: u8) -> String {
        (0..self.0.u8(1..=2)).map(|_| self.statement(depth)).collect::<Vec<_>>().join("; ")
    }

    pub fn command(&mut self) -> String {
        (0..self.0.u8(1..=3)).map(|_| self.statement(2)).collect::<Vec<_>>().join("\n")
    }
}
