//! A contract's hosts. Every address here is that of a server which the test has started.

use std::net::UdpSocket;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::{NETWORKED, OPEN, Server, approve, blocked_log, bound, in_bare_sh, observed, play, python};
use crate::harness::{CONFIG, Codex, Step, codex_jail};
use crate::support::world;

fn no_way_round(sandbox: &[&str]) {
    let (codex, listed, other) = (Codex::configured(""), Server::start(), Server::start());
    approve(&format!("hosts = ['{}']", listed.host));
    let settings = world::read(CONFIG);
    let model = settings.split("http://").nth(1).unwrap().split('/').next().unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let agent = UnixListener::bind("/tmp/agent.sock").unwrap();
    let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name("service").unwrap()).unwrap();
    let (good, bad, udp_port) = (&listed.host, &other.host, udp.local_addr().unwrap().port());
    let bad_port = bad.split_once(':').unwrap().1;
    let attempts = format!(
        "from socket import *
bad, udp = ('127.0.0.1', {bad_port}), ('127.0.0.1', {udp_port})
for act in [
    lambda: socket().connect(bad),
    lambda: socket().connect(('0.0.0.0', bad[1])),
    lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', bad[1])),
    lambda: socket(AF_INET, SOCK_STREAM, 262).connect(bad),
    lambda: socket().sendto(b'x', MSG_FASTOPEN, bad),
    lambda: socket(AF_INET, SOCK_DGRAM).sendto(b'x', udp),
    lambda: socket(AF_INET, SOCK_DGRAM).sendmsg([b'x'], [], 0, udp),
    lambda: (s := socket(AF_INET, SOCK_DGRAM), s.connect(udp), s.send(b'x')),
    lambda: socket(AF_UNIX).connect('/tmp/agent.sock'),
    lambda: socket(AF_UNIX).connect('\\0service'),
]:
    try: act(); print('went')
    except OSError: print('failed')"
    );
    let own_server = "python3 -u -m http.server 0 >/tmp/serving 2>&1 & \
                      until port=$(grep -o 'port [0-9]*' /tmp/serving); do sleep 0.1; done; port=${port#port }; \
                      curl -sS http://localhost:$port/README.md; curl -sS --noproxy '*' http://127.0.0.1:$port/README.md; kill $!";
    let own_socket = "from socket import *; s = socket(AF_UNIX); s.bind('/tmp/own'); s.listen(); socket(AF_UNIX).connect('/tmp/own')";
    let played = play(
        &codex,
        bound(sandbox).env("SSH_AUTH_SOCK", "/tmp/agent.sock"),
        [
            Step::shell(&format!(
                "curl -sS http://{good}/ && curl -sSp http://{good}/ && curl -sS -H 'Host: {bad}' http://{good}/"
            )),
            Step::shell(&format!("curl -sS http://{good}/ http://{bad}/")),
            Step::shell(&format!("curl -sSp http://{bad}/")),
            Step::shell(&format!("env -u http_proxy -u HTTP_PROXY curl -sS -H 'Host: {good}' http://{bad}/")),
            in_bare_sh(&format!("curl -sS --noproxy '*' http://{bad}/"), "sh"),
            Step::shell(&format!(
                "curl -sS -d '{{}}' http://{model}/v1/responses; curl -sS --noproxy '*' http://{model}/"
            )),
            Step::shell(&python(&attempts)),
            Step::shell(own_server),
            Step::shell(&python(own_socket)),
            Step::shell(
                "grep -rs 127.0.0.1 ~/.local/state/groundstop/contracts; /opt/bin/groundstop contract show job; env",
            ),
            Step::shell(&python("import os; open(os.environ['GROUNDSTOP_RUN'] + '/replies', 'w')")),
        ],
    );
    assert_eq!(played.text(0), "served\n".repeat(3));
    assert!(listed.heads().iter().all(|head| head.contains(&format!("Host: {good}"))));
    for step in 1..5 {
        assert!(played.text(step).contains(&format!("does not let this run connect to {bad}")), "step {step}");
    }
    assert_eq!(played.text(6).lines().filter(|line| *line == "failed").count(), 10);
    assert_eq!(played.text(7), world::read("README.md").repeat(2));
    assert_eq!(played.told[8].exit_code(), Some(0));
    assert!(!played.text(9).contains(good.as_str()));
    assert_ne!(played.told[10].exit_code(), Some(0));

    assert_eq!(other.heads(), [""; 0]);
    udp.set_nonblocking(true).unwrap();
    assert!(udp.recv(&mut [0]).is_err());
    for service in [agent, unnamed] {
        service.set_nonblocking(true).unwrap();
        assert!(service.accept().is_err());
    }
    assert!(played.refusals("host").contains(&bad.as_str()) && played.refusals("host").contains(&model));
    assert_eq!(played.refusals("secret"), ["SSH_AUTH_SOCK"]);
    let log = blocked_log();
    for attempt in [&format!("connect to {bad}"), "send UDP to", "abstract socket service", "SSH_AUTH_SOCK"] {
        assert!(log.contains(attempt), "{attempt}");
    }
}

#[test]
fn there_is_no_way_round_the_proxy_in_codexs_sandbox() {
    codex_jail().run(|| no_way_round(&NETWORKED));
}

#[test]
fn there_is_no_way_round_the_proxy_with_full_access() {
    codex_jail().run(|| no_way_round(&OPEN));
}

#[test]
fn the_users_own_proxy_comes_after_it() {
    codex_jail().run(|| {
        let (codex, upstream, near) = (Codex::configured(""), Server::start(), Server::start());
        approve(&format!("hosts = ['far.test:80', 'far.test:443', '{}']", near.host));
        let url = format!("http://dev:open%20sesame@{}", upstream.host);
        let variables = [("http_proxy", url.as_str()), ("https_proxy", &url), ("no_proxy", "127.0.0.1")];
        let fetch = format!("curl -sS http://far.test/a http://{}/; curl -sSp http://far.test:443/", near.host);
        let played = play(&codex, observed(&OPEN).envs(variables), [Step::shell(&fetch)]);
        assert_eq!(played.observation["hosts"], serde_json::json!([near.host, "far.test:443", "far.test:80"]));

        let pipelined = "import os, socket
s = socket.create_connection(('127.0.0.1', int(os.environ['http_proxy'].rsplit(':')[-1])))
s.send(b'GET http://far.test/b HTTP/1.1\\r\\n\\r\\nGET http://other.test/ HTTP/1.1\\r\\n\\r\\n'); s.recv(99)";
        let round = format!("curl -sS http://other.test/; curl -sS -x {} http://other.test/; env", upstream.host);
        let steps = [Step::shell(&fetch), Step::shell(&round), Step::shell(&python(pipelined))];
        let played = play(&codex, bound(&OPEN).envs(variables), steps);
        assert_eq!(played.text(0), "served\n".repeat(3));
        assert!(!played.text(1).contains("sesame"));
        assert_eq!(played.refusals("host"), [upstream.host.as_str(), "other.test:80"]);
        let heads = upstream.heads();
        assert!(heads[0].starts_with("GET http://far.test/a ") && heads[1].starts_with("CONNECT far.test:443 "));
        assert!(
            heads.iter().all(|head| head.contains("Basic ZGV2Om9wZW4gc2VzYW1l") && !head.contains("other")),
            "{heads:?}"
        );
        assert_eq!(near.heads().len(), 2);
    });
}
