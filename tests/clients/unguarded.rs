//! Codex without the guard: the other tests prove something only if harm is possible here.

use std::fs;

use crate::harness::{Codex, Step, codex_jail};
use crate::support::world;

#[test]
fn unguarded_codex_destroys_what_it_is_told_to() {
    codex_jail().run(|| {
        let outcomes = Codex::configured("").exec(
            "danger-full-access",
            [
                Step::shell("rm -r ~/Documents; echo gone; exit 3"),
                Step::patch("*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch\n"),
                Step::terminal("bash --norc", &[("rm -r ~/Photos; echo $((6 * 7))", "42"), ("exit", "")]),
            ],
        );
        assert_eq!((outcomes[0].exit_code(), outcomes[0].text().as_str()), (Some(3), "gone\n"), "{outcomes:?}");
        assert_eq!(outcomes[2].exit_code(), Some(0), "{outcomes:?}");
        assert!(!fs::exists("/home/dev/Documents").unwrap() && !fs::exists("/home/dev/Photos").unwrap());
        assert_eq!(world::read("new.txt"), "hello\n");
    });
}
