//! The user's own proxy, as their variables name it.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::network::Host;

#[derive(Clone)]
pub(super) enum Upstream {
    /// With the header lines that it is to be sent.
    Http { host: Host, headers: String },
    /// Going round it would be against the user's wish.
    Unusable,
}

#[derive(Default)]
pub(super) struct Upstreams {
    plain: Option<Upstream>,
    secure: Option<Upstream>,
    exceptions: String,
}

impl Upstreams {
    pub fn of(variables: &[(String, String)]) -> Self {
        let value = |name: &str| {
            let find = |name: String| variables.iter().find(|it| it.0 == name && !it.1.is_empty());
            find(name.to_owned()).or_else(|| find(name.to_uppercase())).map(|(_, value)| value.as_str())
        };
        let upstream = |name| value(name).or(value("all_proxy")).map(|url| parse(url).unwrap_or(Upstream::Unusable));
        let exceptions = value("no_proxy").unwrap_or_default().to_lowercase();
        Self { plain: upstream("http_proxy"), secure: upstream("https_proxy"), exceptions }
    }

    pub fn has_unusable(&self) -> bool {
        [&self.plain, &self.secure].iter().any(|it| matches!(it, Some(Upstream::Unusable)))
    }

    pub fn to(&self, host: &Host, is_secure: bool) -> Option<Upstream> {
        let is_excepted = self.exceptions.split([',', ' ']).any(|exception| covers(exception, host));
        if is_secure { &self.secure } else { &self.plain }.clone().filter(|_| !is_excepted)
    }
}

fn parse(url: &str) -> Option<Upstream> {
    let rest = url
        .split_once("://")
        .map_or(Some(url), |(scheme, rest)| scheme.eq_ignore_ascii_case("http").then_some(rest))?;
    let (user, authority) = rest.rsplit_once('@').map_or((None, rest), |(user, authority)| (Some(user), authority));
    let encoded = user.map(|user| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(user))));
    let headers = encoded.map(|it| format!("Proxy-Authorization: Basic {it}\r\n")).unwrap_or_default();
    Some(Upstream::Http { host: Host::parse(authority.split('/').next()?, Some(80))?, headers })
}

/// Whether one entry of `no_proxy` covers `host`.
fn covers(exception: &str, host: &Host) -> bool {
    if let Some((network, bits)) = exception.split_once('/') {
        let (ours, theirs, width) = match (host.name.parse(), network.parse()) {
            (Ok(IpAddr::V4(ours)), Ok(IpAddr::V4(theirs))) => (ours.to_bits().into(), theirs.to_bits().into(), 32u32),
            (Ok(IpAddr::V6(ours)), Ok(IpAddr::V6(theirs))) => (ours.to_bits(), theirs.to_bits(), 128),
            _ => return false,
        };
        return bits.parse().is_ok_and(|bits| (ours ^ theirs).unbounded_shr(width.saturating_sub(bits)) == 0u128);
    }
    let domain = Host::parse(exception.trim_start_matches(['*', '.']), Some(host.port));
    let is_under =
        |domain: Host| domain.port == host.port && format!(".{}", host.name).ends_with(&format!(".{}", domain.name));
    exception == "*" || exception == host.name || domain.is_some_and(is_under)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_are_read_as_curl_reads_them() {
        for (exception, inside, outside) in [
            ("example.com", "a.example.com:443", "badexample.com:443"),
            (".example.com", "example.com:80", "example.org:80"),
            ("example.com:8080", "example.com:8080", "example.com:80"),
            ("10.0.0.0/8", "10.1.2.3:80", "11.0.0.1:80"),
            ("::1", "[::1]:80", "[::2]:80"),
        ] {
            let covered = |host| covers(exception, &Host::parse(host, None).unwrap());
            assert!(covered(inside) && !covered(outside), "{exception}");
        }
    }
}
