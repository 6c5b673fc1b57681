//! The review page: a server on loopback that renders the log as HTML.
//!
//! The browser gets an empty frame and a script. The script asks for everything else with the secret, and puts the
//! answers in place. To add a page, write a function from its query to a template, and give it a row in [`pages`].

mod access;
mod allow;
mod chain;
mod contracts;
mod delegations;
mod gate;
mod list;
mod overview;
mod record;
mod report;
mod reports;
mod selection;
mod sessions;
mod tally;
pub mod text;
mod undo;
mod watch;

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use access::Access;
use askama::Template;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use groundstop_evidence::{Log, Places};
use groundstop_shim::approve::Person;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// What every view works from.
struct App {
    /// Who started the server, and so who holds its secret.
    person: Person,
    places: Places,
    log: Log,
    zone: TimeZone,
    watch: Arc<watch::Watch>,
    chain: Arc<chain::Chain>,
    cursors: list::Cursors,
    checked_reports: reports::Checked,
}

type Route = MethodRouter<Arc<App>>;
type Rendered = Result<String, Box<dyn Error>>;

/// The query of a view that has none.
#[derive(Deserialize)]
struct Nothing {}

/// Name, title in the menu, and view. The browser shows `/pages/NAME?QUERY` at `#/NAME?QUERY`.
fn pages() -> Vec<(&'static str, &'static str, Route)> {
    vec![
        ("records", "Records", view(list::page)),
        ("sessions", "Sessions", view(sessions::page)),
        ("contracts", "Contracts", view(contracts::page)),
        ("delegations", "Delegations", view(delegations::page)),
        ("reports", "Reports", view(reports::page)),
        ("chain", "Chain", view(chain::page)),
    ]
}

/// What pages load into themselves, and what their buttons do.
fn parts() -> Router<Arc<App>> {
    Router::new()
        .route("/version", view(version))
        .route("/rows/older", view(list::older))
        .route("/rows/changed", view(list::changed))
        .route("/choices", view(selection::choices))
        .route("/overview", view(overview::render))
        .route("/record", view(record::render))
        .route("/record/history", view(record::history))
        .route("/allow", view(allow::offer).merge(action(allow::grant)))
        .route("/undo", view(undo::preview).merge(action(undo::carry_out)))
        .route("/sessions", view(sessions::table))
        .route("/contracts", view(contracts::list))
        .route("/contract", view(contracts::render).merge(action(contracts::decide)))
        .route("/delegations", view(delegations::list))
        .route("/delegation", view(delegations::render))
        .route("/reports", view(reports::list))
        .route("/report", view(report::render).merge(action(report::decide)))
        .route("/chain/badge", view(chain::badge))
        .route("/chain", view(chain::report).merge(action(chain::check_again)))
}

/// Path, type and content. These hold no data, and need no secret.
const ASSETS: [(&str, &str, &str); 6] = [
    ("/review.css", "text/css; charset=utf-8", include_str!("assets/review.css")),
    ("/review.js", "text/javascript; charset=utf-8", include_str!("assets/review.js")),
    ("/server.js", "text/javascript; charset=utf-8", include_str!("assets/server.js")),
    ("/list.js", "text/javascript; charset=utf-8", include_str!("assets/list.js")),
    ("/keeper/worker.js", "text/javascript; charset=utf-8", include_str!("assets/keeper.js")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame {
    menu: Vec<(&'static str, &'static str)>,
}

/// Serves until the process is ended.
pub fn serve(listener: TcpListener, access: Arc<Access>, person: Person, places: Places) -> Result<(), Box<dyn Error>> {
    let log = Log::new(&places);
    let watch = watch::Watch::start(log.clone());
    let (chain, cursors) = Default::default();
    let app = App {
        person,
        places,
        log,
        zone: TimeZone::system(),
        watch,
        chain,
        cursors,
        checked_reports: Default::default(),
    };

    let frame = Html(Frame { menu: pages().into_iter().map(|(name, title, _)| (name, title)).collect() }.render()?);
    let mut private = parts();
    for (name, _, route) in pages() {
        private = private.route(&format!("/pages/{name}"), route);
    }
    let mut router = private
        .route_layer(middleware::from_fn_with_state(Arc::clone(&access), gate::require_secret))
        .with_state(Arc::new(app))
        .route("/unlock", post(gate::unlock).with_state(Arc::clone(&access)))
        .route("/", get(frame));
    for (path, kind, content) in ASSETS {
        router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
    }
    let router = router.layer(middleware::from_fn_with_state(access, gate::screen));

    listener.set_nonblocking(true)?;
    let serving = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
    let served: io::Result<()> = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serving);
    Ok(served?)
}

/// Open pages ask for this every second, and look again when it has changed: the log's version, then the others'.
fn version(app: &App, _: Nothing) -> Rendered {
    chain::keep_fresh(app);
    let (reports, contracts) = (reports::version(app), contracts::version(app));
    match &app.watch.seen().failure {
        Some(failure) => Err(format!("the log cannot be followed: {failure}").into()),
        None => Ok(format!("{} {reports} {contracts}", app.watch.version())),
    }
}

/// Renders from the query string.
fn view<Q: DeserializeOwned + 'static>(render: fn(&App, Q) -> Rendered) -> Route {
    get(move |State(app), RawQuery(query)| answer(app, query.unwrap_or_default(), render))
}

/// Acts on a form, and renders what takes the form's place.
fn action<Q: DeserializeOwned + 'static>(act: fn(&App, Q) -> Rendered) -> Route {
    post(move |State(app), form: String| answer(app, form, act))
}

/// Views read the disk, so none runs on the serving thread.
async fn answer<Q: DeserializeOwned + 'static>(
    app: Arc<App>,
    input: String,
    render: fn(&App, Q) -> Rendered,
) -> Response {
    let work = move || match serde_urlencoded::from_str(&input).map(|input| render(&app, input)) {
        Ok(Ok(html)) => Html(html).into_response(),
        Ok(Err(error)) if error.is::<list::OutOfDate>() => refusal(StatusCode::GONE, error),
        Ok(Err(error)) => refusal(StatusCode::UNPROCESSABLE_ENTITY, error),
        Err(error) => refusal(StatusCode::BAD_REQUEST, format!("the address is malformed: {error}")),
    };
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| refusal(StatusCode::INTERNAL_SERVER_ERROR, error))
}

/// As plain text, which the script shows as such.
fn refusal(status: StatusCode, cause: impl ToString) -> Response {
    (status, groundstop_preflight::printable(&cause.to_string()).into_owned()).into_response()
}

/// Ties a button to what was shown beside it, which may have changed by the time that it is pressed.
fn fingerprint(shown: &impl ToString) -> u64 {
    let mut hasher = DefaultHasher::new();
    shown.to_string().hash(&mut hasher);
    hasher.finish()
}

/// One view's panic must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
