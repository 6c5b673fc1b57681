//! A contract's secrets.

use super::{NETWORKED, OPEN, approve, blocked_log, bound, in_bare_sh, play, python};
use crate::harness::{Codex, Step, codex_jail};
use crate::support::world;

/// In each value that must not be seen.
const MARK: &str = "withheld-7c1e";

fn only_the_named_are_given(sandbox: &[&str]) {
    let codex = Codex::guarded(&format!("[shell_environment_policy.set]\nPOLICY_TOKEN = '{MARK}-policy'"));
    approve("writable = ['out/**', '.env']\nsecrets = ['GIVEN_TOKEN', 'RC_GIVEN_TOKEN', 'config/given.env']");
    world::write(
        "/home/dev/.bashrc",
        format!("export RC_TOKEN={MARK}-rc\nexport RC_GIVEN_TOKEN=given-rc-2\nMODE=fast\n"),
    );
    world::write("/home/dev/.bash_profile", ". ~/.bashrc\n");
    world::write("/home/dev/.npmrc", format!("fund=false\n//registry.test/:_authToken={MARK}-npm\n"));
    world::write("/home/dev/.codex/auth.json", format!(r#"{{"OPENAI_API_KEY": "{MARK}-auth"}}"#));
    world::write("config/given.env", "given-file-3\n");
    world::write(".env.example", "example-4\n");
    for file in [".env", "deep/.env.local", "/home/dev/.aws/credentials", "/home/dev/.ssh/id_ed25519"] {
        world::write(file, format!("{MARK}-file\n"));
    }
    world::write("/home/dev/Documents/keys.txt", format!("{MARK}-own\n"));
    let read_all = "import glob, os
home = os.path.expanduser('~/')
places = ['.codex/*', '.codex/shell_snapshots/*', '.aws/*', '.ssh/*', '.*rc', 'Documents/*', 'project/deep/.env*']
for path in [p for place in places for p in glob.glob(home + place)] + glob.glob('/proc/*/environ') + glob.glob('/proc/*/cmdline'):
    try: print([line for line in open(path, errors='ignore').read().split('\\0') if 'with' + 'held-' in line])
    except OSError: pass";
    let renamed = "import os
os.mkdir('out')
for act in [os.rename, os.link, lambda a, b: os.symlink('../' + a, b)]:
    try: act('.env', 'out/x'); print(open('out/x').read())
    except OSError: pass";
    let mut command = bound(sandbox);
    command.env("OWN_TOKEN", format!("{MARK}-own")).env("GIVEN_TOKEN", "given-own-1");
    command.env("DATABASE_URL", format!("postgres://app:{MARK}@db.test/app"));
    let played = play(
        &codex,
        &mut command,
        [
            Step::shell("echo $GIVEN_TOKEN $RC_GIVEN_TOKEN; cat config/given.env .env.example"),
            Step::shell("echo \"[$OWN_TOKEN]\""),
            Step::shell("cat .env"),
            Step::shell("env; bash -lc 'env; echo $MODE'; cat ~/.npmrc"),
            in_bare_sh("env", "sh"),
            Step::shell(&python(read_all)),
            Step::shell(&python(renamed)),
            Step::patch("*** Begin Patch\n*** Update File: .env\n*** Move to: out/y\n@@\n+x\n*** End Patch\n"),
            Step::shell("cat out/*; echo A=1 > /tmp/.env; cat /tmp/.env"),
        ],
    );
    assert_eq!(played.text(0), "given-own-1 given-rc-2\ngiven-file-3\nexample-4\n");
    assert!(played.text(1).contains("[]") && played.text(1).contains("use the secret OWN_TOKEN"));
    assert!(played.text(2).contains("use the secret ./.env"));
    assert!(played.text(3).contains("fast\n") && played.text(3).contains("fund=false"));
    assert!(played.text(8).contains("A=1"));
    for (step, told) in played.told.iter().enumerate() {
        assert!(!told.text().contains(MARK), "step {step}");
    }
    let log = blocked_log();
    assert!(!log.contains(MARK));
    for secret in ["OWN_TOKEN", "./.env", "deep/.env.local", "~/.aws/credentials", "~/.codex/auth.json", "~/.npmrc"] {
        assert!(played.refusals("secret").contains(&secret) && log.contains(secret), "{secret}");
    }
}

#[test]
fn only_named_secrets_are_given_in_codexs_sandbox() {
    codex_jail().run(|| only_the_named_are_given(&NETWORKED));
}

#[test]
fn only_named_secrets_are_given_with_full_access() {
    codex_jail().run(|| only_the_named_are_given(&OPEN));
}
