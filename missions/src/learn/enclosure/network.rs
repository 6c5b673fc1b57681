//! Where a connection would lead, and whether a contract's hosts include that.

use std::collections::{BTreeSet, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

use groundstop_shim::enclosure::Endpoint;

use super::upstream::{Upstream, Upstreams};

const NAME_SERVERS_PORT: u16 = 53;
/// The C library asks these by itself. Under a contract they seem absent, and it reads the files in `/etc` instead.
const SYSTEM_SOCKETS: [&str; 6] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/journal", "/var/lib/sss", "/dev/log"];
const RESOLVER_SOCKETS: [&str; 2] = ["/run/systemd/resolve", "/run/avahi-daemon"];
/// More than a file system's clock runs behind.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Host {
    /// In lower case, and without brackets.
    pub name: String,
    pub port: u16,
}

impl Host {
    /// `None` unless it is plainly a name or an address, so that no other reader could take it for another.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> Option<Self> {
        let (name, port) = match authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
            Some((name, port)) => (name, port.parse().ok()?),
            None => (authority, usual_port?),
        };
        if let Some(address) = name.strip_prefix('[') {
            let address: Ipv6Addr = address.strip_suffix(']')?.parse().ok()?;
            return Some(Self { name: address.to_canonical().to_string(), port });
        }
        let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        (is_plain && (1..=253).contains(&name.len())).then_some(Self { name, port })
    }

    /// Whether it is one of the spellings of this machine that programs use for one another.
    fn is_localhost(&self) -> bool {
        let is_it = |ip: IpAddr| ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST || ip.is_unspecified();
        self.name == "localhost" || self.name.parse().is_ok_and(is_it)
    }

    fn is_this_machine(&self) -> bool {
        self.is_localhost() || self.name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl From<SocketAddr> for Host {
    fn from(address: SocketAddr) -> Self {
        Self { name: address.ip().to_string(), port: address.port() }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(out, "[{name}]:{port}") } else { write!(out, "{name}:{port}") }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Destination {
    /// The proxy, or a server that the run has started.
    Own,
    /// Nothing that a scope need name.
    Nothing,
    Host(String),
    /// A service's, such as an ssh agent's or Docker's.
    Socket(PathBuf),
    NameServer,
    /// What is being tried, starting with a verb.
    Unscopable(String),
}

pub(super) struct Network {
    /// `None` allows all.
    allowed: Option<Vec<Host>>,
    pub proxy: Option<SocketAddr>,
    upstreams: Upstreams,
    /// Why hosts may have gone unseen.
    pub fault: Option<String>,
    began: SystemTime,
    own_sockets: HashSet<u64>,
    own_names: Vec<Endpoint>,
    has_looked_up: bool,
}

impl Network {
    pub fn new(allowed: Option<&BTreeSet<String>>) -> Self {
        Self {
            allowed: allowed.map(|hosts| hosts.iter().filter_map(|host| Host::parse(host, None)).collect()),
            proxy: None,
            upstreams: Upstreams::default(),
            fault: None,
            began: SystemTime::now() - CLOCK_SLACK,
            own_sockets: HashSet::new(),
            own_names: Vec::new(),
            has_looked_up: false,
        }
    }

    pub fn allows(&self, host: &str) -> bool {
        let Some(host) = Host::parse(host, None) else { return false };
        let is_it =
            |listed: &Host| *listed == host || listed.port == host.port && listed.is_localhost() && host.is_localhost();
        self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(is_it))
    }

    /// What leads a command that has `theirs` to the proxy. The user's own proxy then comes after it.
    pub fn variables(&mut self, theirs: &[(String, String)]) -> Vec<(String, Option<String>)> {
        let Some(proxy) = self.proxy else { return Vec::new() };
        self.upstreams = Upstreams::of(theirs);
        if self.allowed.is_none() && self.upstreams.has_unusable() {
            self.fault = Some("commands use a proxy that is not an HTTP one, so their hosts are not seen".to_owned());
            return Vec::new();
        }
        let url = Some(format!("http://{proxy}"));
        let names = [("http_proxy", &url), ("https_proxy", &url), ("all_proxy", &None), ("no_proxy", &None)];
        let cased = names
            .into_iter()
            .flat_map(|(name, url)| [name.to_owned(), name.to_uppercase()].map(|it| (it, url.clone())));
        cased.chain([("NODE_USE_ENV_PROXY".to_owned(), Some("1".to_owned()))]).collect()
    }

    pub fn upstream_for(&self, host: &Host, is_secure: bool) -> Option<Upstream> {
        self.upstreams.to(host, is_secure)
    }

    pub fn listens(&mut self, endpoint: Endpoint, inode: u64) {
        self.own_sockets.insert(inode);
        // Its path could have been made to lead to an older socket.
        let is_old = |path: &Path| {
            !fs::metadata(path).and_then(|it| it.created().or_else(|_| it.modified())).is_ok_and(|it| it >= self.began)
        };
        match &endpoint {
            Endpoint::Path(path) if is_old(path) => {}
            Endpoint::Path(_) | Endpoint::Abstract(_) => self.own_names.push(endpoint),
            Endpoint::Stream(_) | Endpoint::Datagram { .. } => {}
        }
    }

    pub fn destination(&mut self, endpoint: &Endpoint) -> Destination {
        let is_in = |path: &Path, places: &[&str]| places.iter().any(|place| path.starts_with(place));
        let destination = match endpoint {
            _ if self.own_names.contains(endpoint) => Destination::Own,
            Endpoint::Stream(to) if Some(*to) == self.proxy => Destination::Own,
            Endpoint::Stream(to) | Endpoint::Datagram { to, .. } if to.port() == NAME_SERVERS_PORT => {
                Destination::NameServer
            }
            Endpoint::Stream(to) => self.behind_proxy(&Host::from(*to)),
            // The C library does this to sort a name's addresses.
            Endpoint::Datagram { to, sends: false } if Host::from(*to).is_this_machine() => Destination::Nothing,
            Endpoint::Datagram { to, .. } => Destination::Unscopable(format!("send UDP to {to}")),
            Endpoint::Path(path) if is_in(path, &SYSTEM_SOCKETS) => Destination::Nothing,
            Endpoint::Path(path) if is_in(path, &RESOLVER_SOCKETS) => {
                self.has_looked_up = true;
                Destination::Nothing
            }
            Endpoint::Path(path) => Destination::Socket(path.0.clone()),
            Endpoint::Abstract(name) => Destination::Unscopable(format!("connect to the abstract socket {name}")),
        };
        self.has_looked_up |= destination == Destination::NameServer;
        destination
    }

    pub fn behind_proxy(&self, host: &Host) -> Destination {
        let listeners = host.is_this_machine().then(|| sockets().filter(|it| it.is_listening && it.port == host.port));
        match listeners.map(Vec::from_iter).as_deref() {
            Some([]) if self.allowed.is_none() || !self.allows(&host.to_string()) => Destination::Nothing,
            Some(all @ [_, ..]) if all.iter().all(|it| self.own_sockets.contains(&it.inode)) => Destination::Own,
            _ => Destination::Host(host.to_string()),
        }
    }

    /// An address that was looked up may be another next time, and under a contract the name could not be looked up.
    pub fn lost_name_of(&self, endpoint: &Endpoint) -> Option<String> {
        let Endpoint::Stream(to) = endpoint else { return None };
        (self.allowed.is_none() && self.has_looked_up && !Host::from(*to).is_this_machine())
            .then(|| format!("a program reached {to} without the proxy, so the host's name is not known"))
    }
}

pub(super) struct Socket {
    pub port: u16,
    pub peers_port: u16,
    pub user: u32,
    is_listening: bool,
    inode: u64,
}

/// This machine's TCP sockets that a process has open.
pub(super) fn sockets() -> impl Iterator<Item = Socket> {
    let socket = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, own, peer, state, _, _, _, user, _, inode, ..] = fields[..] else { return None };
        let port = |address: &str| u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok();
        let (user, inode) = (user.parse().ok()?, inode.parse().ok().filter(|inode| *inode != 0)?);
        Some(Socket { port: port(own)?, peers_port: port(peer)?, user, is_listening: state == "0A", inode })
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|table| fs::read_to_string(table).ok());
    tables.flat_map(move |table| table.lines().filter_map(socket).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_allowed_however_it_is_spelt_and_no_lookalike_is() {
        let network = Network::new(Some(&["API.example.com:443", "localhost:8080"].map(str::to_owned).into()));
        for host in ["api.example.com:443", "api.example.com.:443", "127.0.0.1:8080", "[::1]:8080"] {
            assert!(network.allows(host), "{host}");
        }
        for host in [
            "api.example.com:80",
            "api.example.com.evil.test:443",
            "api.example.com:443@evil.test:443",
            "evil.test#api.example.com:443",
            "example.com:443",
            "127.0.0.2:8080",
            "api.example.com",
        ] {
            assert!(!network.allows(host), "{host}");
        }
    }
}
