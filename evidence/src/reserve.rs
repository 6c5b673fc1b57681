//! Space set aside, so that a full disk does not block the command that would clean it up.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Places;
use crate::error::{Error, is_disk_full};
use crate::places::open_private;

const NAME: &str = "reserve";
const BYTES: u64 = 512 << 10;
/// It is given up a little at a time, since whatever filled the disk may take all that is freed.
const STEP: u64 = 16 << 10;

/// Sets the space aside if the disk can spare it, and says whether it is there.
pub(crate) fn fill(state_dir: &Path) -> bool {
    let Ok(file) = open_private(&state_dir.join(NAME)) else { return false };
    if file.metadata().is_ok_and(|meta| meta.len() >= BYTES) {
        return true;
    }
    let roomy = rustix::fs::fstatvfs(&file).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) > 2 * BYTES);
    roomy && file.write_all_at(&incompressible(), 0).is_ok()
}

/// Zeros would take no room on a file system that compresses.
fn incompressible() -> Vec<u8> {
    let steps = std::iter::successors(Some(0x9e37_79b9_7f4a_7c15_u64), |&x| {
        let x = x ^ (x << 13);
        let x = x ^ (x >> 7);
        Some(x ^ (x << 17))
    });
    steps.take(BYTES as usize / 8).map(u64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}

/// Runs `write`, and again with more of the reserve given up for as long as the disk is full. It is told if any was.
pub(crate) fn drawing_on<T>(state_dir: &Path, mut write: impl FnMut(bool) -> Result<T, Error>) -> Result<T, Error> {
    let mut drawn = false;
    loop {
        match write(drawn) {
            Err(error) if error.is_disk_full() && give_up_some(state_dir) => drawn = true,
            result => return result,
        }
    }
}

impl Places {
    /// The same, for the small files that other crates keep in the state folder.
    pub fn drawing_on_reserve<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            match write() {
                Err(error) if is_disk_full(error.kind()) && give_up_some(&self.state_dir) => {}
                result => return result,
            }
        }
    }
}

fn give_up_some(state_dir: &Path) -> bool {
    let Ok(file) = OpenOptions::new().write(true).open(state_dir.join(NAME)) else { return false };
    let left = file.metadata().map_or(0, |meta| meta.len());
    left > 0 && file.set_len(left.saturating_sub(STEP)).is_ok()
}
