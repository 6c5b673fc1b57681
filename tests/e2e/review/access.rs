//! Who is refused.

use std::fs;
use std::net::TcpStream;

use super::{form_of, harm};
use crate::support::jail::jailed;
use crate::support::review::Review;
use crate::support::run::{groundstop, run};
use crate::support::shim::{self, HARM};
use crate::support::terminal::Terminal;
use crate::support::{codex, world};

#[test]
fn nothing_is_read_or_done_without_the_secret() {
    jailed(|| {
        let id = harm();
        let mut review = Review::unlocked();
        let form = form_of(&review.get(&format!("/allow?id={id}")).is(200));
        let secret = review.secret.clone();
        for wrong in ["", &review.code.clone(), &secret[1..], &format!("{secret}0"), &"0".repeat(secret.len())] {
            review.secret = wrong.to_owned();
            let views = "pages/records pages/sessions pages/chain version rows/older rows/changed choices overview record \
                         record/history allow undo sessions chain chain/badge pages/reports reports report \
                         pages/delegations delegations delegation pages/contracts contracts contract";
            for path in views.split(' ') {
                review.get(&format!("/{path}?id={id}")).is(401);
            }
            for path in ["/allow", "/undo", "/chain", "/report", "/contract"] {
                review.post(path, &form).is(401);
            }
        }
        let [host, origin, _] = review.headers();
        review
            .send(&format!("GET /version?secret={secret}"), &[host, origin, format!("Cookie: secret={secret}")], "")
            .is(401);
        assert!(!review.get("/").is(200).contains("Documents"));
        assert!(codex::hook(&codex::call("again", HARM)).is_some());
    });
}

#[test]
fn other_hosts_and_origins_are_refused_even_with_the_secret() {
    jailed(|| {
        let review = Review::unlocked();
        let [host, origin, secret] = review.headers();
        let port = review.host.split_once(':').unwrap().1;
        for other in [format!("site.invalid:{port}"), format!("127.0.0.1.site.invalid:{port}"), "127.0.0.1".to_owned()]
        {
            for path in ["GET /", "GET /version"] {
                assert!(review.send(path, &[format!("Host: {other}"), secret.clone()], "").is(403).contains("Host"));
            }
        }
        review.send("GET /version", std::slice::from_ref(&secret), "").is(403);
        review.send("GET /version", &[host.clone(), "Host: site.invalid".to_owned(), secret.clone()], "").is(403);
        for other in ["null", "http://127.0.0.1:3000", "http://site.invalid", &format!("https://{}", review.host)] {
            for request in ["GET /version", "POST /chain", "POST /unlock", "OPTIONS /allow"] {
                let headers = [host.clone(), format!("Origin: {other}"), secret.clone()];
                assert!(review.send(request, &headers, "").is(403).contains("Origin"));
            }
        }
        review.send("POST /chain", &[host.clone(), secret.clone()], "").is(403);
        review.send("POST /chain", &[host, origin, secret.clone()], "").is(200);
        review.send("GET /version", &[format!("Host: localhost:{port}"), secret], "").is(200);
        // The jail's own loopback. A server bound to every address would answer here too.
        assert!(TcpStream::connect(format!("127.0.0.2:{port}")).is_err());
    });
}

#[test]
fn no_answer_may_be_framed_cached_or_run_foreign_script() {
    jailed(|| {
        let review = Review::unlocked();
        for answer in ["/", "/review.js", "/pages/records", "/absent"].map(|path| review.get(path)) {
            for wanted in ["default-src 'none'; script-src 'self';", "frame-ancestors 'none'", "no-store", "nosniff"] {
                assert!(answer.head.contains(wanted), "{answer:?}");
            }
            assert!(
                !["set-cookie", "access-control", "unsafe-"].iter().any(|it| answer.head.contains(it)),
                "{answer:?}"
            );
        }
    });
}

#[test]
fn requests_are_bounded_and_bad_ones_are_explained() {
    jailed(|| {
        let review = Review::unlocked();
        assert!(review.post("/unlock", &"a".repeat(4097)).is(413).contains("4 KiB"));
        review.send("GET /", &[review.headers()[0].clone(), format!("Cookie: {}", "a".repeat(66_000))], "").is(431);
        assert!(review.get("/record?id=../x").is(400).contains("16 hexadecimal digits"));
        assert!(review.get("/record?id=0123456789abcdef").is(422).contains("no record"));
        review.get("/pages/records?hours=-1").is(400);
        review.get("/overview?hours=65535").is(200);
        review.get("/rows/older?cursor=0123456789abcdef").is(410);
    });
}

#[test]
fn a_code_works_once_and_its_reuse_locks_out_whoever_had_it() {
    jailed(|| {
        let mut review = Review::start();
        review.post("/unlock", "").is(401);
        let replaced = review.code.clone();
        review.terminal.press("\n");
        review.read_link();
        assert!(review.post("/unlock", &replaced).is(401).contains("wrong or has expired"));
        let first = review.post("/unlock", &review.code.to_uppercase()).is(200);

        // The same browser may open the link again.
        review.secret = first.clone();
        assert_eq!(review.post("/unlock", &review.code).is(200), first);
        review.secret.clear();
        assert!(review.post("/unlock", &review.code).is(401).contains("used before"));
        review.secret = first.clone();
        review.get("/version").is(401);
        review.terminal.expect("used a second time");
        review.read_link();
        assert_ne!(review.post("/unlock", &review.code).is(200), first);
    });
}

#[test]
fn the_link_goes_only_to_the_terminal_and_the_secret_nowhere() {
    jailed(|| {
        let review =
            Review::at(Terminal::start(&["sh", "-c", "echo $$ >/tmp/pid; exec groundstop review >/tmp/out 2>&1"]));
        let secret = review.post("/unlock", &review.code).is(200);
        assert_eq!(world::read("/tmp/out"), "");
        run("grep", &["-rqF", "-e", &secret, "-e", &review.code, "/home", "/tmp"]).exits(1);
        let process = format!("/proc/{}", world::read("/tmp/pid").trim());
        assert_eq!(world::read(format!("{process}/cmdline")), "groundstop\0review\0");
        assert!(fs::File::open(format!("{process}/mem")).is_err());
    });
}

#[test]
fn only_a_person_at_a_terminal_can_start_it() {
    jailed(|| {
        assert!(groundstop(&["review"]).exits(1).stderr.contains("needs a terminal"));
        assert!(codex::hook(&codex::call("1", "groundstop review")).unwrap().contains("GUARD"));
        shim::assert_refused(shim::shim(&["-c", "groundstop review"], ""));
        let direct = ["CODEX_THREAD_ID=t", "groundstop", "review"].as_slice();
        let unmarked =
            ["CODEX_THREAD_ID=t", "sh", "-c", "env -u CODEX_THREAD_ID groundstop review; exit $?"].as_slice();
        for argv in [direct, unmarked] {
            let mut terminal = Terminal::start(argv);
            assert!(!terminal.expect("only the user").contains("http"));
            assert_eq!(terminal.finish().code(), Some(1));
        }
    });
}

#[test]
fn a_port_that_is_taken_is_named() {
    jailed(|| {
        let review = Review::start();
        let mut second = Terminal::start(&["groundstop", "review", "--port", review.host.split_once(':').unwrap().1]);
        second.expect(&format!("cannot listen on {}", review.host));
        assert_eq!(second.finish().code(), Some(1));
    });
}

#[test]
fn it_serves_in_the_background_too() {
    jailed(|| {
        let mut shell = Terminal::at_prompt(&["PS1=ready> ", "bash", "--norc"]);
        shell.press("groundstop review &\n");
        let mut review = Review::at(shell);
        assert_eq!(review.terminal.press("echo $((6 * 7))nd; jobs\n").expect("42nd").matches("http").count(), 0);
        review.terminal.expect("Running");
        review.post("/unlock", &review.code).is(200);
    });
}
