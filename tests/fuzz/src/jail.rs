//! The folders that `run.sh` lays out.

use std::path::Path;

/// The source tree, read-only.
pub const CHECKOUT: &str = "/jail/checkout";
/// It outlasts the jail.
pub const FINDINGS: &str = "/jail/kept/findings";

pub fn assert_inside() {
    assert!(Path::new(CHECKOUT).is_dir(), "start this with tests/fuzz/run.sh");
}
