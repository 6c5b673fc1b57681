//! The seccomp program: which calls go to the supervisor.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls::{TRAPS, When};

/// Calls of the processor's other instruction sets have other numbers. They meet only the wall.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

pub(super) fn program() -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let skip = |test, value, if_so, if_not| instruction(BPF_JMP | test | BPF_K, value, if_so, if_not);
    let end = |action| instruction(BPF_RET | BPF_K, action, 0, 0);
    let (allow, ask) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_USER_NOTIF));

    let mut program = vec![load(ARCH), skip(BPF_JEQ, ARCHITECTURE, 1, 0), allow, load(NUMBER)];
    for &(number, when) in TRAPS {
        let body: &[sock_filter] = match when {
            When::Always => &[ask],
            When::AnyBit { arg, bits } => &[load(ARGS + 8 * arg), skip(BPF_JSET, bits, 0, 1), ask, allow],
            When::Unless { arg, value } => &[load(ARGS + 8 * arg), skip(BPF_JEQ, value, 1, 0), ask, allow],
            When::Absent => &[end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned())],
        };
        program.push(skip(BPF_JEQ, number as u32, 0, body.len() as u8));
        program.extend_from_slice(body);
    }
    program.push(allow);
    program
}
