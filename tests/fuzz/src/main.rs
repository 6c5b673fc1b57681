//! One fuzzer for all targets, so that the libraries are linked once. `run.sh` starts it in a jail.
#![no_main]

mod dictionary;
mod findings;
mod jail;
mod mutate;
mod seeds;
mod targets;

#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../../support"]
mod support {
    use crate::jail;
    pub mod run;
    pub mod table;
    pub mod world;

    pub fn build_world() {
        world::build();
    }
}

use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, process};

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

use support::world;
use targets::Target;

/// An input that takes longer is not built upon, or the fuzzer would soon try little else.
const WORTH_KEEPING: Duration = Duration::from_millis(500);

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("TARGET").unwrap_or_default();
    targets::all().find(|target| target.name == name).unwrap_or_else(|| {
        targets::all().for_each(|target| println!("{}", target.name));
        process::exit(i32::from(!name.is_empty()))
    })
});

/// libFuzzer reads its corpus and dictionary after this.
fn prepare() {
    let target = &*TARGET;
    support::build_world();
    env::set_current_dir(world::PROJECT).unwrap();
    for (number, seed) in (target.seeds)().iter().enumerate() {
        world::write(format!("/tmp/seeds/{number}"), seed);
    }
    world::write("/tmp/dictionary", dictionary::of(target.sources));
    findings::catch_panics();
}

fuzz_target!(init: prepare(), |input: &[u8]| -> Corpus {
    let (input, started) = (mutate::stretched(input), Instant::now());
    let passed = findings::passes(&input, &TARGET.run);
    if passed && started.elapsed() < WORTH_KEEPING { Corpus::Keep } else { Corpus::Reject }
});

fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    mutate::mutate(buffer, length, most, seed)
});
