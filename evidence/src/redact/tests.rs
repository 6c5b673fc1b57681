use groundstop_preflight::{Fault, Span, Variable, Verdict};

use super::*;
use crate::Layer;

/// What is between « and » must go, and all the rest must stay.
const SECRETS: &[&str] = &[
    "API_TOKEN=«abc» make deploy",
    "export DB_PASSWORD='«correct horse»'; rm -rf build",
    r#"PGPASSWORD="«a\"b»" psql"#,
    "env AWS_SECRET_ACCESS_KEY=«/abc+DEF» aws s3 ls",
    "MYSQL_PWD=«x9» DB_PASS=«pä55» mysql",
    "STRIPE_KEY=«9f8e7d6c5b4a3210» GITHUB_TOKEN_2=«abc» ./run",
    "DB_PASSWORD_PROD=«9f8e7d6c5b4a3210» ./run",
    "PASSWORD=«postgres» psql -U postgres",
    "PASSWORD=«Tr0ub4dor» && login-tool «Tr0ub4dor»",
    "HASH_SECRET='«$2b$10$abc»' ./run",
    "TOKEN=«abc»$(rm -rf x)",
    "docker run -e POSTGRES_PASSWORD=«pw» -p 5432:5432 postgres",
    r#"curl -H "Authorization: Bearer «abc.def»" https://example.com"#,
    "curl -H 'authorization:Basic «dXNlcjpwdw==»' example.com",
    "curl -H 'Authorization: «9f8e7d6c5b4a3210»' example.com",
    "curl -H 'X-Api-Key: «abcdef»' -H 'PRIVATE-TOKEN:«abcdef»' example.com",
    "curl -H 'Cookie: «sid=1a2b; theme=dark»' example.com",
    "curl -u admin:«letmein» example.com; sort -u a:b",
    "curl --user 'admin:«let me in»' example.com",
    "curl 'https://example.com/a?access_token=«abc»&page=2&key=«9f8e7d6c5b4a3210»'",
    "git clone https://me:«p@ss»@example.com/a.git",
    "DATABASE_URL=postgres://app:«pw»@db:5432/app REDIS=redis://:«pw»@cache",
    "curl https://hooks.slack.com/services/«T0/B0/xyz» -d hi",
    "tool --password «letmein» --verbose",
    "tool --api-key=«abc» --client-secret '«a b»'",
    "mysql -uroot -p«letmein» shop",
    "sshpass -p «letmein» ssh -p 22 host",
    "docker login -u me -p «letmein» && mkdir -p out",
    "redis-cli -a «letmein» ping",
    "openssl enc -aes256 -pass pass:«letmein» -in a",
    "echo «letmein» | sudo -S true",
    "echo -n '«letmein»' | docker login -u me --password-stdin",
    "printf '%s' «letmein» | gh auth login --with-token",
    "git config --global github.token «9f8e7d6c5b4a39281706f5e4d3c2b1a098765432»",
    "git config sendemail.smtpPassword «letmein»; git config user.name me",
    "tool configure api_key «9f8e7d6c5b4a3210» --verbose",
    "gh secret set DEPLOY --body «letmein»",
    "aws configure set aws_secret_access_key «abc/def»",
    "npm config set //registry.example.com/:_authToken «abc»",
    r#"psql -c "ALTER USER app WITH PASSWORD '«letmein»'""#,
    r#"mysql -e "CREATE USER app IDENTIFIED BY '«letmein»'""#,
    r#"curl -d '{"user":"me","password":"«let me in»","clientSecret": "«x»"}'"#,
    r#"curl -d "{\"api_key\": \"«abc»\", \"n\": 1}""#,
    r#"fetch(url, {headers: {"Authorization": "Bearer «abc»"}})"#,
    "cat > a.yml <<EOF\r\ndb:\r\n  password: «letmein»\r\n  token: «a1b2»\r\n  user: me\r\nEOF",
    "+[default]\n+aws_secret_access_key = «abc/def»\n+region = eu",
    r"printf 'A=1\nAPI_KEY=«abc»\nB=2\n' > .env",
    "os.environ['API_TOKEN'] = '«abc»'",
    "machine example.com login me password «letmein99»",
];

const HARMLESS: &[&str] = &[
    "rm -rf $HOME/..",
    "cd $PWD && OLDPWD=/srv PWD=/srv/app1/releases make",
    "TOKEN=$(cat token.txt) PASSWORD=\"$DB_PASSWORD\" SECRET=${SECRET:?missing} API_KEY= ./run",
    "TOKEN=\"$(rm -rf x)\" SECRET=`rm -rf y`",
    "TOKEN_FILE=/run/secrets/token1 SSH_KEY=~/.ssh/id_ed25519 MAX_TOKENS=4096 CACHE_KEY=9f8e7d6c5b4a3210 ./run",
    r#"curl -H "Authorization: Bearer $TOKEN" https://me:${PASSWORD}@example.com:8080/a@b"#,
    r#"grep -rn "password=" src; rm -rf "build""#,
    "grep -rn password src/auth2.rs",
    "git commit -m 'Fix token: handle expiry' -m 'Reset the password before login'",
    "git checkout 9f8e7d6c5b4a32109f8e7d6c5b4a32109f8e7d6c",
    "git clone ssh://git@example.com:22/a.git",
    "psql --no-password shop; docker login --password-stdin < file",
    "mysql -p shop; mkdir -p out; docker run -u 1000:1000 image",
    "pip install sk-learn-compatible-models task-0123456789abcdefghijklmnop",
    "cat /etc/passwd; sort --key=2 a; cargo test token::tests::expiry",
    "let token = lexer.next();\nlet secret = load(path);\nif password == other {}",
    "struct A {\n    token: Option<Token>,\n    password: String,\n}",
    "def login(password: str):\n    call(token=token, password=args.password, key=len)",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZI\n-----END PUBLIC KEY-----",
];

/// Put together here, so that no scanner takes this file for a leak.
fn shaped() -> Vec<String> {
    let tail = "a1B2c3D4".repeat(5);
    let tokens =
        ["ghp_", "github_pat_", "sk-proj-", "xoxb-", "AKIA", "AIza", "npm_", "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ."];
    let (begin, end) = (["-----BEGIN RSA", "PRIVATE KEY-----"].join(" "), "-----END RSA PRIVATE KEY-----");
    let mut cases: Vec<_> =
        tokens.iter().map(|prefix| format!(r"deploy «{prefix}{tail}» 'a\n«{prefix}{tail}».'")).collect();
    let long = tail.repeat(300);
    cases.push(format!(
        "A_KEY=«{long}» PASSWORD='«é {long} é»' curl -u me:«{long}» -H 'Authorization: Bearer «{long}»' x"
    ));
    cases.push(format!("curl -H 'Cookie: «a={long}; b={long}»' -H 'Authorization: Other «{long}»' x"));
    cases.push(format!("cat > key <<EOF\n{begin}\n«{tail}\nAb==»\n{end}\nEOF"));
    cases.push(format!(r#"{{"pem": "{begin}«\n{tail}\n»{end}\n"}}"#));
    cases.push(format!("echo '{begin}'; echo '«{tail}»'; rm -rf x; echo '{end}'"));
    cases.push(format!("echo '{begin}\n«{tail}»' > half"));
    cases
}

fn judgement(command: &str) -> Judgement {
    Judgement {
        layer: Layer::Hook,
        agent: "test".to_owned(),
        session: None,
        call_id: None,
        cwd: None,
        workspace: None,
        command: command.to_owned(),
        seal: None,
        policy_digest: None,
        verdict: Verdict::fault(Fault::Internal, ""),
    }
}

#[test]
fn secrets_go_and_the_rest_stays() {
    let mut wrong = Vec::new();
    for case in SECRETS.iter().chain(HARMLESS).map(|case| (*case).to_owned()).chain(shaped()) {
        let mut judgement = judgement(&case.replace(['«', '»'], ""));
        judgement.redact();
        let parts = case.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(at, part)| if at % 2 == 0 { part } else { MARK }).collect();
        if judgement.command != expected {
            wrong.push(format!("{case}\n  gave {}", judgement.command));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn findings_lose_the_secret_and_keep_their_place() {
    let command = "TOKEN=Tr0ub4dor-and-more rm -rf /srv/Tr0ub4dor-and-more/x docs";
    let mut judgement = judgement(command);
    let finding = judgement.verdict.findings.remove(0);
    for part in ["/srv/Tr0ub4dor-and-more/x", "docs", "0ub4"] {
        let start = command.find(part).unwrap();
        let span = Some(Span { start, end: start + part.len() });
        judgement.verdict.findings.push(Finding { span, resolved: Some(part.to_owned()), ..finding.clone() });
    }
    judgement.redact();
    let spans = judgement.verdict.findings.iter().map(|finding| finding.span.unwrap());
    let underlined: Vec<_> = spans.map(|span| &judgement.command[span.start..span.end]).collect();
    assert_eq!(underlined, ["/srv/[REDACTED]/x", "docs", MARK]);
    assert_eq!(judgement.verdict.findings[0].resolved.as_deref(), Some("/srv/[REDACTED]/x"));
}

#[test]
fn a_secret_variable_does_not_leak_through_what_it_resolved_to() {
    struct Everything;
    impl Environment for Everything {
        fn variable(&self, name: &str) -> Option<Variable> {
            Some(Variable::exported(format!("value-of-{name}")))
        }
    }
    let mut judgement = judgement("rm -rf /$APP/$API_TOKEN");
    judgement.verdict.findings[0].resolved = Some("/value-of-APP/value-of-API_TOKEN".to_owned());
    judgement.hide_variables(&Everything);
    assert_eq!(judgement.verdict.findings[0].resolved.as_deref(), Some("/value-of-APP/[REDACTED]"));
}

#[test]
fn any_text_keeps_its_spans_valid() {
    let cases: Vec<_> = SECRETS.iter().map(|case| (*case).to_owned()).chain(shaped()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut command = String::new();
        for _ in 0..random.usize(1..5) {
            let case = random.choice(&cases).unwrap();
            command.extend(case.chars().skip(random.usize(..30)).take(random.usize(..60)));
            command.extend(random.choice(['é', '\\', '"', '\'', ' ', '=', '\n']).filter(|_| random.bool()));
        }
        let mut judgement = judgement(&command);
        let start = command.floor_char_boundary(random.usize(..=command.len()));
        let end = command.floor_char_boundary(random.usize(start..=command.len()));
        judgement.verdict.findings[0].span = Some(Span { start, end });
        judgement.redact();
        let span = judgement.verdict.findings[0].span.unwrap();
        assert!(judgement.command.get(span.start..span.end).is_some(), "{command:?}");
    }
}

#[test]
fn a_command_too_long_to_judge_is_cut() {
    let mut judgement = judgement(&"echo é; ".repeat(200_000));
    judgement.redact();
    assert!(judgement.command.len() <= EXCERPT_BYTES && judgement.command.ends_with("[cut from 1800000 bytes]"));
}
