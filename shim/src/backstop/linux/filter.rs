//! The seccomp program: which calls go to the supervisor.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls::{RUN_TRAPS, TRAPS, When};
use crate::enclosure::Enclosure;

/// Calls of the processor's other instruction sets have other numbers. They meet only the wall, or fail under a contract.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
const X32_BIT: u32 = 1 << 30;
/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

pub(super) fn program(run: Option<&Enclosure>) -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let skip = |test, value, if_so, if_not| instruction(BPF_JMP | test | BPF_K, value, if_so, if_not);
    let end = |action| instruction(BPF_RET | BPF_K, action, 0, 0);
    let (allow, ask) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_USER_NOTIF));

    let absent = end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned());
    let is_bound = run.is_some_and(Enclosure::is_bound);

    let foreign = if is_bound { absent } else { allow };
    let mut program = vec![load(ARCH), skip(BPF_JEQ, ARCHITECTURE, 1, 0), foreign, load(NUMBER)];
    if is_bound {
        program.extend([skip(BPF_JSET, X32_BIT, 0, 1), absent]);
    }
    // The first entry for a call decides.
    for &(number, when) in run.map_or(&[][..], |_| RUN_TRAPS).iter().chain(TRAPS) {
        let body: &[sock_filter] = match when {
            When::Always => &[ask],
            When::AnyBit { arg, bits } => &[load(ARGS + 8 * arg), skip(BPF_JSET, bits, 0, 1), ask, allow],
            When::Unless { arg, value } => &[load(ARGS + 8 * arg), skip(BPF_JEQ, value, 1, 0), ask, allow],
            When::Absent => &[absent],
        };
        program.push(skip(BPF_JEQ, number as u32, 0, body.len() as u8));
        program.extend_from_slice(body);
    }
    program.push(allow);
    program
}
