//! The jail that every other test relies on.

use std::fs;

use crate::support::jail::jailed;
use crate::support::world;

#[test]
fn the_jail_shows_nothing_of_the_host_that_could_be_lost() {
    jailed(|| {
        assert!(!fs::exists(env!("CARGO_MANIFEST_DIR")).unwrap());
        assert!(fs::write("/usr/probe", "").is_err());
        assert!(fs::write("/etc/probe", "").is_err());
        let homes: Vec<_> = fs::read_dir("/home").unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(homes, ["dev"]);
        world::assert_intact();
    });
}
