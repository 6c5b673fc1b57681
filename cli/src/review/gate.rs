//! What every request must pass, and what every answer carries.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{self, Body};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::access::{Access, Unlocked};
use super::refusal;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 4 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(10);

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    // A browser's cache is a file that an agent can read.
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub async fn screen(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match admit(access.port(), request).await {
        Ok(request) => next.run(request).await,
        Err((status, cause)) => refusal(status, cause),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn admit(port: u16, request: Request) -> Result<Request, (StatusCode, &'static str)> {
    let (head, content) = request.into_parts();
    let header_bytes: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if header_bytes + head.uri.to_string().len() > MAX_HEAD_BYTES {
        return Err((StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the address and headers are over 64 KiB"));
    }
    // Any other name could be a site that has pointed its own DNS at loopback.
    let is_ours = |host: &&str| {
        let (name, given_port) = host.split_once(':').unwrap_or((host, "80"));
        ["127.0.0.1", "localhost"].contains(&name) && given_port.parse() == Ok(port)
    };
    let hosts: Vec<_> = head.headers.get_all(HOST).iter().collect();
    let host = if let [host] = hosts[..] { host.to_str().ok().filter(is_ours) } else { None };
    let host = host.ok_or((StatusCode::FORBIDDEN, "the Host is not this page's"))?;
    // Browsers leave the origin out only when they read.
    let is_read = head.method == Method::GET || head.method == Method::HEAD;
    if !head.headers.get(ORIGIN).map_or(is_read, |origin| *origin == format!("http://{host}")) {
        return Err((StatusCode::FORBIDDEN, "the Origin is not this page's"));
    }
    match tokio::time::timeout(BODY_PATIENCE, body::to_bytes(content, MAX_BODY_BYTES)).await {
        Ok(Ok(content)) => Ok(Request::from_parts(head, Body::from(content))),
        Ok(Err(_)) => Err((StatusCode::PAYLOAD_TOO_LARGE, "the request's body is over 4 KiB")),
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the request's body took too long")),
    }
}

/// A header, since a cookie for 127.0.0.1 would be sent to every port, and so to an agent's own server.
fn secret_in(headers: &HeaderMap) -> &str {
    headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default()
}

pub async fn require_secret(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    if !access.admits(secret_in(request.headers())) {
        return refusal(StatusCode::UNAUTHORIZED, "this page is locked");
    }
    next.run(request).await
}

pub async fn unlock(State(access): State<Arc<Access>>, headers: HeaderMap, code: String) -> Response {
    match access.unlock(&code, secret_in(&headers)) {
        Ok(Unlocked::Secret(secret)) => secret.into_response(),
        Ok(Unlocked::Unknown) => refusal(StatusCode::UNAUTHORIZED, "that code is wrong or has expired"),
        Ok(Unlocked::Reused) => {
            refusal(StatusCode::UNAUTHORIZED, "that link was used before, so every open page has been locked")
        }
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}
