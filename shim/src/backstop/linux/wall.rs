//! The Landlock wall: existing files can be written or removed only where programs usually do that.
//!
//! It holds where the supervisor cannot see. What the supervisor allows beyond it, the broker does.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use groundstop_policies::Policy;
use rustix::fs::{Mode, OFlags};

use crate::sys::landlock::{self, REFER, REMOVE_DIR, REMOVE_FILE, Ruleset, TRUNCATE, WRITE_FILE};

/// For terminals, and for a program's own settings and debugging.
const ALWAYS_OPEN: [&str; 2] = ["/dev/pts", "/proc"];
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];

pub(super) struct Wall {
    pub abi: u32,
    ruleset: Ruleset,
    places: Vec<PathBuf>,
}

/// What the wall lets through.
pub(super) struct Openings {
    abi: u32,
    places: Vec<PathBuf>,
}

impl Wall {
    /// The error is the reason for the record.
    pub fn build(policy: &Policy, open_places: &[PathBuf]) -> Result<Self, String> {
        let abi = landlock::version().map_err(|error| format!("the kernel has no Landlock: {error}"))?;
        let abi = abi.min(policy.backstop.max_landlock_abi.unwrap_or(abi));
        let handled = match abi {
            0 => return Err("policy has switched Landlock off".to_owned()),
            1 => WRITE_FILE | REMOVE_DIR | REMOVE_FILE,
            2 => WRITE_FILE | REMOVE_DIR | REMOVE_FILE | REFER,
            _ => WRITE_FILE | REMOVE_DIR | REMOVE_FILE | REFER | TRUNCATE,
        };
        let ruleset = Ruleset::new(handled).map_err(|error| format!("Landlock could not be set up: {error}"))?;
        // A place that gets no rule, because it is missing or a link, is left to the broker.
        let open = |&(place, kind, rights): &(&Path, OFlags, u64)| {
            let file = rustix::fs::open(place, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC | kind, Mode::empty());
            file.is_ok_and(|file| ruleset.allow(file.as_fd(), handled & rights).is_ok())
        };
        let folders = open_places.iter().map(PathBuf::as_path).chain(ALWAYS_OPEN.map(Path::new));
        let devices = DEVICES.map(|device| (Path::new(device), OFlags::empty(), WRITE_FILE | TRUNCATE));
        let wanted = folders.map(|folder| (folder, OFlags::DIRECTORY, handled)).chain(devices);
        let places = wanted.filter(open).map(|(place, ..)| place.to_owned()).collect();
        Ok(Self { abi, ruleset, places })
    }

    pub fn enforce(&self) -> io::Result<()> {
        self.ruleset.enforce()
    }

    pub fn into_openings(self) -> Openings {
        Openings { abi: self.abi, places: self.places }
    }
}

impl Openings {
    pub fn lets_write(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_encoded_bytes();
        let holds = |place: &PathBuf| {
            let rest = path.strip_prefix(place.as_os_str().as_encoded_bytes());
            rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
        };
        self.places.iter().any(holds)
    }

    pub fn lets_remove(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.lets_write(folder))
    }

    /// The first version forbids every link and rename from one folder to another.
    pub fn lets_link(&self, from: &Path, to: &Path) -> bool {
        self.lets_remove(from) && self.lets_remove(to) && (self.abi > 1 || from.parent() == to.parent())
    }

    /// A rule belongs to the folder itself, and not to another that is made under the same name.
    pub fn forget(&mut self, folder: &Path) {
        self.places.retain(|place| !place.starts_with(folder));
    }
}
