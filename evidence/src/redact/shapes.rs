//! Secrets that can be told by their own shape, wherever they appear.

use std::ops::Range;

use memchr::memmem;

/// How services' tokens start, and the fewest characters that follow.
#[rustfmt::skip]
const PREFIXES: &[(&str, usize)] = &[
    ("ghp_", 16), ("gho_", 16), ("ghu_", 16), ("ghs_", 16), ("ghr_", 16), ("github_pat_", 20),
    ("glpat-", 16), ("glrt-", 16), ("gldt-", 16),
    ("sk-", 20), ("sk_live_", 10), ("sk_test_", 10), ("rk_live_", 10), ("rk_test_", 10), ("whsec_", 16),
    ("xoxb-", 10), ("xoxp-", 10), ("xoxa-", 10), ("xoxs-", 10), ("xoxe-", 10), ("xapp-", 10),
    ("AKIA", 16), ("ASIA", 16), ("AIza", 30), ("ya29.", 20), ("GOCSPX-", 20),
    ("npm_", 30), ("pypi-", 40), ("rubygems_", 40), ("dckr_pat_", 20), ("hf_", 30), ("gsk_", 30), ("xai-", 40),
    ("dop_v1_", 30), ("hvs.", 20), ("SG.", 40), ("shpat_", 30), ("lin_api_", 30), ("sbp_", 30), ("tskey-", 20),
    ("AGE-SECRET-KEY-", 40),
];
/// Addresses whose path is the secret.
const WEBHOOKS: &[(&str, &str)] = &[("hooks.slack.com", "/services/"), ("discord.com", "/api/webhooks/")];
const SHORTEST: usize = 15;

/// A token within `word`, which is a run of letters, digits and `_-.`.
pub fn token_in(word: &str) -> Option<Range<usize>> {
    if word.len() < SHORTEST {
        return None;
    }
    let bytes = word.trim_end_matches('.').as_bytes();
    // Names such as `sk-learn-compatible-models` have neither capitals nor digits.
    let last_odd = bytes.iter().rposition(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    let last_dot = memchr::memrchr(b'.', bytes);
    let is_token = |&at: &usize| {
        let rest = &bytes[at..];
        let is_jwt = rest.starts_with(b"eyJ") && last_dot.is_some_and(|dot| dot > at + 20);
        is_jwt
            || PREFIXES.iter().any(|(prefix, fewest)| {
                rest.len() >= prefix.len() + fewest
                    && rest.starts_with(prefix.as_bytes())
                    && (last_odd.is_some_and(|odd| odd >= at + prefix.len()) || prefix.starts_with("gh"))
            })
    };
    let start = (0..bytes.len()).filter(|&at| at == 0 || !bytes[at - 1].is_ascii_alphanumeric()).find(is_token)?;
    Some(start..bytes.len())
}

/// The secret part of a webhook's address. `rest` follows `host`.
pub fn webhook(host: &str, rest: &str) -> Option<Range<usize>> {
    let (_, path) = WEBHOOKS.iter().find(|(known, path)| host == *known && rest.starts_with(path))?;
    let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"/_-".contains(byte)).count();
    Some(path.len()..length)
}

/// The password in `://user:password@host`. `rest` follows the scheme.
pub fn url_password(rest: &str) -> Option<Range<usize>> {
    let after = rest.strip_prefix("://")?.as_bytes();
    let length = after.iter().take(1024).take_while(|byte| !b" \t\r\n\"'`/".contains(byte)).count();
    let user = &after[..memchr::memrchr(b'@', &after[..length])?];
    let start = match memchr::memchr(b':', user) {
        Some(colon) => colon + 1,
        // A token may stand in place of the user.
        None if user.len() >= 20 && user.iter().all(u8::is_ascii_alphanumeric) => 0,
        None => return None,
    };
    Some(3 + start..3 + user.len()).filter(|range| rest.get(range.clone()).is_some_and(super::values::is_literal))
}

/// The bodies of private keys in PEM form.
pub fn private_keys(text: &str, found: &mut Vec<Range<usize>>) {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut from = 0;
    while let Some(at) = memmem::find(&text.as_bytes()[from..], b"PRIVATE KEY") {
        from += at + "PRIVATE KEY".len();
        let opens = text.as_bytes()[from.saturating_sub(40)..from].windows(6).any(|window| window == b"BEGIN ");
        let rest = text[from..].trim_start_matches(" BLOCK");
        let Some(body) = rest.strip_prefix("-----").filter(|_| opens) else { continue };
        let start = text.len() - body.len();
        let end = memmem::find(body.as_bytes(), b"-----END");
        let body = &body[..end.unwrap_or(body.len())];
        from = start + body.len();
        if end.is_some() && body.bytes().all(|byte| is_base64(&byte) || b"\\\r\n \t".contains(&byte)) {
            found.push(from - body.trim_start().len()..start + body.trim_end().len());
            continue;
        }
        // Something else is in between, perhaps a command, so only what could be the key's lines goes.
        let mut at = start;
        for run in body.as_bytes().split(|byte| !is_base64(byte)) {
            if (run.len() >= 16 || run.len() >= 4 && run.ends_with(b"=")) && run.iter().any(u8::is_ascii_uppercase) {
                found.push(at..at + run.len());
            }
            at += run.len() + 1;
        }
    }
}
