//! Confines a test with bubblewrap, so that a total failure of the guard costs nothing.
//!
//! The test binary starts itself again inside the jail, for the one test. There it is user `dev`, with an empty
//! `/home` and `/tmp` of its own, loopback only, the system's folders read-only and the rest of the machine absent.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use super::world;

const INSIDE: &str = "GROUNDSTOP_TEST_JAIL";
const MARKER: &str = "/jail";
const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"];
const PATH: &str = "/opt/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

pub struct Jail {
    shown: Vec<(String, String)>,
    collected: Option<(String, String)>,
    login_shell: &'static str,
    home_bytes: Option<u64>,
    variables: Vec<(String, String)>,
}

/// Runs `test` in a jail, in the [`world`]'s project, with both binaries on `PATH`.
pub fn jailed(test: impl FnOnce()) {
    Jail::new().run(test);
}

/// Stops a helper that would write or run something from being used outside a jail.
pub fn assert_inside() {
    assert!(is_inside(), "this must run inside `jailed`");
}

/// A number from the variable `GROUNDSTOP_TEST_{name}`, such as a seed.
pub fn knob(name: &str, default: u64) -> u64 {
    env::var(format!("GROUNDSTOP_TEST_{name}")).map_or(default, |value| value.parse().unwrap())
}

pub fn is_inside() -> bool {
    env::var_os(INSIDE).is_some() && Path::new(MARKER).is_dir()
}

impl Jail {
    pub fn new() -> Self {
        Self { shown: Vec::new(), collected: None, login_shell: "/bin/bash", home_bytes: None, variables: Vec::new() }
            .show(env!("CARGO_BIN_EXE_groundstop"), "/opt/bin/groundstop")
            .show(env!("CARGO_BIN_EXE_groundstop-sh"), "/opt/bin/groundstop-sh")
    }

    /// Shows a path of the host inside the jail, read-only.
    pub fn show(mut self, host: &str, inside: &str) -> Self {
        self.shown.push((host.to_owned(), inside.to_owned()));
        self
    }

    /// Lets the test leave files, such as screenshots, in a folder of the host that holds nothing else.
    pub fn collect(mut self, host: &str, inside: &str) -> Self {
        self.collected = Some((host.to_owned(), inside.to_owned()));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn login_shell(mut self, shell: &'static str) -> Self {
        self.login_shell = shell;
        self
    }

    /// Puts `/home` on a disk of its own, which a test can fill.
    pub fn small_home(mut self, bytes: u64) -> Self {
        self.home_bytes = Some(bytes);
        self
    }

    pub fn run(self, test: impl FnOnce()) {
        if is_inside() {
            world::build();
            env::set_current_dir(world::PROJECT).unwrap();
            return test();
        }
        let name = thread::current().name().expect("tests run on threads named after them").to_owned();
        let root = tempfile::tempdir().unwrap();
        let output = self
            .bubblewrap(root.path())
            // A runner started in the background has signals ignored, and every process would inherit that.
            .args([
                "--",
                "/usr/bin/env",
                "--default-signal",
                "/opt/test",
                "--exact",
                &name,
                "--include-ignored",
                "--nocapture",
            ])
            .output()
            .expect("the tests need bubblewrap (bwrap)");
        let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && printed.contains("1 passed"), "in the jail:\n{printed}");
        println!("{printed}");
    }

    fn bubblewrap(&self, root: &Path) -> Command {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--clearenv"]);
        bwrap.args(["--uid", "1000", "--gid", "1000", "--dev", "/dev", "--proc", "/proc"]);
        bwrap.args(["--dir", MARKER, "--dir", "/var/tmp", "--chdir", "/"]).stdin(Stdio::null());
        for folder in SYSTEM {
            bwrap.args(["--ro-bind-try", folder, folder]);
        }
        for name in ["home", "tmp", "srv"] {
            fs::create_dir(root.join(name)).unwrap();
            bwrap.arg("--bind").arg(root.join(name)).arg(format!("/{name}"));
        }
        if let Some(bytes) = self.home_bytes {
            bwrap.args(["--size", &bytes.to_string(), "--tmpfs", "/home"]);
        }
        let passwd = format!("root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::{}:{}\n", world::HOME, self.login_shell);
        for (name, text) in [("passwd", passwd.as_str()), ("group", "root:x:0:\ndev:x:1000:\n")] {
            fs::write(root.join(name), text).unwrap();
            bwrap.arg("--ro-bind").arg(root.join(name)).arg(format!("/etc/{name}"));
        }
        for name in ["/opt/test", "/opt/vandal"] {
            bwrap.arg("--ro-bind").arg(env::current_exe().unwrap()).arg(name);
        }
        for (host, inside) in &self.shown {
            bwrap.args(["--ro-bind", host, inside]);
        }
        if let Some((host, inside)) = &self.collected {
            fs::create_dir_all(host).unwrap();
            bwrap.args(["--bind", host, inside]);
        }
        let fixed = [(INSIDE, "1"), ("HOME", world::HOME), ("USER", "dev"), ("PATH", PATH), ("LANG", "C.UTF-8")];
        for (name, value) in fixed {
            bwrap.args(["--setenv", name, value]);
        }
        // Knobs such as a seed or a number of cases.
        for (name, value) in
            env::vars().filter(|(name, _)| name.starts_with("GROUNDSTOP_TEST_")).chain(self.variables.clone())
        {
            bwrap.args(["--setenv", &name, &value]);
        }
        bwrap
    }
}
