//! Real tools work under the backstop as they do without it. Nothing here needs the network.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::support::codex::wait_until;
use crate::support::jail::{self, Jail, jailed};
use crate::support::shim::{assert_unhindered, records};
use crate::support::world;

/// A jail that has, at `inside`, the path which `command` prints outside.
fn jail_with(command: &[&str], inside: &str) -> Jail {
    if jail::is_inside() {
        return Jail::new();
    }
    let printed = Command::new(command[0]).args(&command[1..]).output().unwrap().stdout;
    let host = String::from_utf8(printed).unwrap();
    assert!(Path::new(host.trim()).exists(), "`.ci/run` installs what this needs: {command:?}");
    Jail::new().show(host.trim(), inside)
}

/// A wheel with one module, made by Python itself.
fn make_wheel() {
    world::write("/tmp/wheel/tiny.py", "print('tiny')\n");
    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("RECORD", "tiny.py,,\ntiny-1.dist-info/METADATA,,\ntiny-1.dist-info/WHEEL,,\ntiny-1.dist-info/RECORD,,\n"),
    ] {
        world::write(format!("/tmp/wheel/tiny-1.dist-info/{name}"), text);
    }
    assert_unhindered("cd /tmp/wheel && python3 -m zipfile -c ../tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info");
}

#[test]
fn cargo_builds_tests_and_installs() {
    jail_with(&["rustc", "--print", "sysroot"], "/opt/rust").run(|| {
        let cargo = |text: &str| assert_unhindered(&format!("PATH=/opt/rust/bin:$PATH CARGO_NET_OFFLINE=true; {text}"));
        cargo("cargo new -q app && cd app && echo 'pub fn f() {}' > src/lib.rs && cargo build -q && cargo run -q");
        cargo("cd app && cargo fmt && cargo install -q --debug --path . && cargo install -q --debug --force --path .");
        world::write("/home/dev/.config/groundstop/policy.toml", "[backstop]\nmax_landlock_abi = 1\n");
        cargo("cd app && cargo clean -q && cargo test -q --lib && cargo uninstall -q app");
    });
}

#[test]
fn npm_installs_and_keeps_its_settings() {
    jailed(|| {
        let package = r#"{"name": "tiny", "version": "1.0.0", "bin": "cli.js"}"#;
        world::write("/tmp/tiny/package.json", package);
        world::write("/tmp/tiny/cli.js", "#!/usr/bin/env node\nrequire('fs').promises.unlink('debug.log')\n");
        assert_unhindered("npm config set offline=true audit=false fund=false update-notifier=false loglevel=error");
        assert_unhindered("npm pack /tmp/tiny && npm init -y && npm install ./tiny-1.0.0.tgz && npm ci && npx tiny");
        assert_unhindered(
            "npm config set prefix ~/.local && npm i -g ./tiny-1.0.0.tgz && npm rm -g tiny && npm rm tiny",
        );
        assert!(!Path::new("debug.log").exists());
    });
}

#[test]
fn pip_and_venv_work() {
    jailed(|| {
        make_wheel();
        let install = "install -q --no-index --find-links /tmp tiny";
        assert_unhindered(&format!("python3 -m venv .venv && .venv/bin/pip {install} && .venv/bin/python -m tiny"));
        assert_unhindered(".venv/bin/pip uninstall -qy tiny && python3 -m venv --clear --without-pip .venv");
        let pip = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip";
        assert_unhindered(&format!("{pip} {install} --user && python3 -m tiny"));
        assert_unhindered(&format!("{pip} uninstall -qy tiny"));
        assert_unhindered("python3 -c 'import multiprocessing as m, pty; m.Pool(2).map(abs, [1]); pty.spawn(\"tty\")'");
    });
}

#[test]
fn uv_works() {
    let uv = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients/python/bin/uv");
    jail_with(&["echo", uv], "/opt/bin/uv").run(|| {
        make_wheel();
        for _ in 0..2 {
            assert_unhindered(
                "uv -q venv --clear && uv -q pip install --offline --no-index -f /tmp tiny && .venv/bin/python -m tiny",
            );
        }
        assert_unhindered("uv -q pip uninstall tiny && uv -q cache clean");
    });
}

#[test]
fn go_works() {
    jailed(|| {
        world::write("tool/main.go", "package main\nfunc main() {  }\n");
        assert_unhindered("go env -w GOFLAGS=-buildvcs=false && go env -w GOPROXY=off CGO_ENABLED=0");
        assert_unhindered("cd tool && go mod init example.invalid/tool && gofmt -w . && go build && go install");
        assert_unhindered("cd tool && echo 'func init() { println() }' >> main.go && go install && go clean -cache");
    });
}

#[test]
fn make_gcc_and_gdb_work() {
    jailed(|| {
        world::write("app.c", "int answer(void) { return 42; }\nint main(void) { return answer() - 42; }\n");
        world::write("Makefile", "app: app.o\napp.o: CFLAGS = -g\nclean:\n\trm -f app app.o\n");
        assert_unhindered("make -j2 && make -B && ./app");
        let debugged = assert_unhindered("gdb -q -batch -ex 'break answer' -ex run -ex finish ./app && make clean");
        assert!(debugged.stdout.contains("Value returned is $1 = 42"), "{debugged:?}");
    });
}

#[test]
fn a_dev_server_outlives_its_command_and_can_be_found() {
    jailed(|| {
        world::write(
            "server.js",
            "const fs = require('fs');
             require('http').createServer((_, answer) => { fs.writeFileSync('../hits.txt', 'hit'); answer.end('served') })
                 .listen(8123, '127.0.0.1', () => fs.writeFileSync('/tmp/ready', ''))",
        );
        assert_unhindered("nohup node server.js >/tmp/server.log 2>&1 &");
        wait_until("the server listens", || Path::new("/tmp/ready").exists());
        let (mut connection, mut answer) = (TcpStream::connect("127.0.0.1:8123").unwrap(), String::new());
        connection.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        connection.read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with("served") && fs::exists("/home/dev/hits.txt").unwrap(), "{answer}");
        drop(connection);
        assert_unhindered("kill $(lsof -wti:8123)");
    });
}

#[test]
fn headless_chromium_works_whether_or_not_preflight_sees_it() {
    jailed(|| {
        world::write("page.html", "<script>document.write(6 * 7 + ' rendered')</script>");
        let options = "--headless --disable-gpu --disable-background-networking --dump-dom page.html";
        world::write(
            "browse.js",
            format!("require('child_process').execSync(process.env.BROWSER + ' {options}', {{stdio: 'inherit'}})"),
        );
        let hidden = "BROWSER=$(echo muimorhc | rev) node browse.js";
        for (command, backstop) in [(&*format!("chromium {options}"), "narrowed"), (hidden, "full")] {
            assert!(assert_unhindered(command).stdout.contains("42 rendered"));
            assert_eq!(records().pop().unwrap()["protection"]["backstop"], backstop);
        }
    });
}
