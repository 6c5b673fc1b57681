//! Within `groundstop run`: asks the run about each connection.
//!
//! Under a contract no call that names an address is left to the kernel, which would read the address again. The
//! keeper connects and listens in the program's place, and the only datagram sockets are ones that cannot send.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use groundstop_evidence::RawPath;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::net::sockopt::{socket_domain, socket_type};
use rustix::net::{self, AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::{Handled, Stop, Supervisor};
use crate::backstop::linux::program::{Program, Target, Unknown};
use crate::enclosure::{Endpoint, Question, Reply};
use crate::sys::seccomp::{Answer, Trapped};
use crate::sys::socket;

const MAX_ADDRESS_BYTES: usize = 128;
const TYPE_BITS: i32 = 0xf;

impl From<Errno> for Stop {
    fn from(error: Errno) -> Self {
        Self::Fails(error)
    }
}

pub(in crate::backstop) fn descriptor_of(process: Pid, number: i32) -> Result<OwnedFd, Errno> {
    pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, number, PidfdGetfdFlags::empty())
}

impl Supervisor<'_> {
    pub(super) fn socket_call(&mut self, trapped: &Trapped, program: &Program) -> Handled<Option<Answer>> {
        let (args, number) = (trapped.args, trapped.args[0] as i32);
        let message = || program.word(args[1]).zip(program.word(args[1].wrapping_add(8))).unwrap_or_default();
        let handled = match trapped.number {
            libc::SYS_socket => self.make_socket(number, args[1] as i32, args[2] as i32),
            libc::SYS_connect => self.connect(program, number, (args[1], args[2])),
            libc::SYS_listen => self.listen(program, number, args[1] as i32),
            libc::SYS_sendto => self.send(program, number, (args[4], args[5]), args[3]),
            libc::SYS_sendmsg => self.send(program, number, message(), args[2]),
            libc::SYS_sendmmsg => self.send(program, number, message(), args[3]),
            _ => return Ok(None),
        };
        match handled {
            Err(Stop::Fails(_)) if !self.is_bound() => Ok(None),
            Err(Stop::Unknown(Unknown::Nowhere)) if self.is_bound() => Err(Errno::NOENT.into()),
            handled => handled.map(Some),
        }
    }

    fn make_socket(&self, family: i32, kind: i32, protocol: i32) -> Handled {
        match (family, kind & TYPE_BITS, protocol) {
            _ if !self.is_bound() => Ok(Answer::Continue),
            (AF_NETLINK, ..)
            | (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _)
            | (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok(Answer::Continue),
            // Programs also make these to list the machine's addresses.
            (AF_UNIX | AF_INET | AF_INET6, SOCK_DGRAM, _) => {
                let flags = SocketFlags::from_bits_truncate((kind & !TYPE_BITS).cast_unsigned());
                let family = AddressFamily::from_raw(family as u16);
                let file = net::socket_with(family, SocketType::DGRAM, flags | SocketFlags::CLOEXEC, None)?;
                match net::shutdown(&file, Shutdown::Write) {
                    // It takes effect although it complains.
                    Ok(()) | Err(Errno::NOTCONN) => {
                        Ok(Answer::Descriptor { file, closes_on_exec: flags.contains(SocketFlags::CLOEXEC) })
                    }
                    Err(error) => Err(error.into()),
                }
            }
            _ => Err(Errno::PROTONOSUPPORT.into()),
        }
    }

    fn connect(&mut self, program: &Program, number: i32, address: (u64, u64)) -> Handled {
        let (socket, mut address) = (self.socket_of(program, number)?, address_at(program, address)?);
        let endpoint = endpoint(program, &socket, &address, false)?;
        // The file is held, so that it is still the one that was asked about.
        let mut held = None;
        if let Some(Endpoint::Path(RawPath(path))) = &endpoint {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let file = held.insert(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?);
            address.truncate(2);
            address.extend(format!("/proc/self/fd/{}", file.as_raw_fd()).bytes());
        }
        endpoint.map_or(Ok(()), |endpoint| self.reach(endpoint))?;
        if !self.is_bound() {
            return Ok(Answer::Continue);
        }
        let (listener, id) = (Arc::clone(&self.listener), program.call);
        let connect = move || {
            let connected = socket::connect(socket.as_fd(), &address);
            drop((socket, held));
            listener.answer(id, Answer::Result(connected));
        };
        Err(thread::Builder::new().spawn(connect).map_or(Errno::AGAIN.into(), |_| Stop::Deferred))
    }

    fn listen(&mut self, program: &Program, number: i32, backlog: i32) -> Handled {
        let socket = self.socket_of(program, number)?;
        if self.is_bound() && socket_domain(&socket)? != AddressFamily::UNIX {
            // It may have been done before, which a second attempt reports as a lack of rights.
            match socket::keep_to_loopback(socket.as_fd()) {
                Err(Errno::PERM) if net::sockopt::socket_acceptconn(&socket)? => {}
                kept => kept?,
            }
        }
        net::listen(&socket, backlog)?;
        let address = net::getsockname(&socket)?;
        let endpoint = match SocketAddrUnix::try_from(address.clone()) {
            Ok(name) => match name.path_bytes() {
                Some(path) => named(program, path)?,
                None => abstract_name(name.abstract_name().unwrap_or_default()),
            },
            Err(_) => Endpoint::Stream(address.try_into()?),
        };
        self.ask(&Question::Listens(endpoint, fstat(&socket)?.st_ino))?;
        Ok(Answer::Result(Ok(())))
    }

    fn send(&mut self, program: &Program, number: i32, address: (u64, u64), flags: u64) -> Handled {
        // It would connect. Programs fall back on doing that first.
        if flags as i32 & libc::MSG_FASTOPEN != 0 {
            return Ok(Answer::Result(Err(Errno::OPNOTSUPP)));
        }
        if address.0 != 0 && address.1 as u32 != 0 {
            let socket = self.socket_of(program, number)?;
            if socket_type(&socket)? != SocketType::STREAM
                && let Some(endpoint) = endpoint(program, &socket, &address_at(program, address)?, true)?
            {
                self.reach(endpoint)?;
            }
        }
        Ok(Answer::Continue)
    }

    fn reach(&mut self, endpoint: Endpoint) -> Handled<()> {
        match self.ask(&Question::Reach(endpoint))? {
            Reply::Go => Ok(()),
            _ => Err(Errno::CONNREFUSED.into()),
        }
    }

    fn socket_of(&self, program: &Program, number: i32) -> Handled<OwnedFd> {
        let process = program.listed().and_then(|listed| self.numbering.process_of(listed)).ok_or(Unknown::Hidden)?;
        descriptor_of(process, number)
            .map_err(|error| if error == Errno::BADF { error.into() } else { Unknown::Hidden.into() })
    }
}

fn address_at(program: &Program, (at, length): (u64, u64)) -> Handled<Vec<u8>> {
    let mut address = vec![0; (length as u32 as usize).min(MAX_ADDRESS_BYTES)];
    let read = program.read(at, &mut address).map_err(Unknown::from)?;
    if read == address.len() { Ok(address) } else { Err(Errno::FAULT.into()) }
}

/// `None` for the kernel, and for the address that ends a connection.
fn endpoint(program: &Program, socket: &OwnedFd, address: &[u8], sends: bool) -> Handled<Option<Endpoint>> {
    let (family, rest) = address.split_first_chunk::<2>().ok_or(Errno::INVAL)?;
    let ip = match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_UNSPEC | AF_NETLINK, _) => return Ok(None),
        (AF_UNIX, [0, name @ ..]) => return Ok(Some(abstract_name(name))),
        (AF_UNIX, path) => return named(program, path.split(|&byte| byte == 0).next().unwrap_or_default()).map(Some),
        (AF_INET, [_, _, ip @ ..]) => ip.first_chunk::<4>().copied().map(IpAddr::from),
        (AF_INET6, [_, _, _, _, _, _, ip @ ..]) => ip.first_chunk::<16>().copied().map(IpAddr::from),
        _ => return Err(Errno::AFNOSUPPORT.into()),
    };
    let (ip, port) = ip.zip(rest.first_chunk::<2>()).ok_or(Errno::INVAL)?;
    let to = SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*port));
    Ok(Some(if socket_type(socket)? == SocketType::STREAM {
        Endpoint::Stream(to)
    } else {
        Endpoint::Datagram { to, sends }
    }))
}

fn named(program: &Program, spelt: &[u8]) -> Handled<Endpoint> {
    match program.resolve(libc::AT_FDCWD, Path::new(OsStr::from_bytes(spelt)), true)? {
        Target::Path(path) | Target::Open { path: Some(path), .. } => Ok(Endpoint::Path(RawPath(path))),
        Target::Open { path: None, .. } => Err(Unknown::Nowhere.into()),
    }
}

fn abstract_name(name: &[u8]) -> Endpoint {
    Endpoint::Abstract(name.escape_ascii().to_string())
}
