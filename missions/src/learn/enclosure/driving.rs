//! Starts Codex, and until it ends follows its events and answers the hook, the shim and the proxy.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use groundstop_agents::codex::exec::Event;
use groundstop_agents::codex::guarded::Guarded;
use groundstop_shim::backstop;
use groundstop_shim::enclosure::Enclosure;
use groundstop_shim::relay::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use super::witness::Witness;
use super::{Binding, NotRun, Progress, Turn, not_run, proxy};
use crate::learn::run::Ending;
use crate::runner::process::{Stream, Watch};
use crate::runner::{Complaints, Failure, quoted};

const MAX_LISTING_BYTES: u64 = 8 << 20;
const UNGUARDED: &str = "Codex did not run the guard's hooks, as when an administrator allows only their own";

pub(super) async fn drive(
    turn: &Turn<'_>,
    codex: &mut Guarded,
    enclosure: &Enclosure,
    witness: &mut Witness<'_>,
    has_proxy: bool,
) -> Result<Ending, NotRun> {
    let mut watch = Watch::begin(Duration::MAX).map_err(not_run)?;
    if turn.contract.is_some() {
        match close_other_ways(&mut watch, codex).await {
            Err(Failure::Interrupted) => return Ok(Ending::Interrupted),
            closed => closed.map_err(not_run)?,
        }
    }
    let mut command = codex.exec(turn.choices.model.as_deref(), turn.choices.sandbox.as_deref(), turn.resume);
    if turn.contract.is_some() {
        backstop::cover_files(&mut command, &codex.covers()).map_err(not_run)?;
    }
    watch.remove_if_killed(enclosure.folder()).map_err(not_run)?;
    let (errands, mut from_proxy) = mpsc::unbounded_channel();
    if has_proxy {
        let address = proxy::start(errands.clone()).await;
        witness.network.proxy = Some(address.map_err(|error| NotRun(format!("cannot start the proxy: {error}")))?);
    }
    let prompt = turn.contract.map_or_else(|| turn.prompt.to_owned(), |contract| briefed(contract, turn.prompt));
    let (witness, mut account) = (RefCell::new(witness), Account::default());
    let following =
        watch.run(command, &prompt, u64::MAX, |stream, line| account.follow(&mut witness.borrow_mut(), stream, line));
    let proxying = async {
        while let Some(errand) = from_proxy.recv().await {
            witness.borrow_mut().serve_proxy(errand);
        }
    };
    // Without an answer the hook and the shim let nothing run, so Codex is still followed to its end.
    let answering = async {
        if let Err(error) = answer_questions(enclosure, &witness).await {
            witness.borrow_mut().miss(format!("the run stopped answering its commands: {error}"));
        }
    };
    let ended = tokio::select! {
        ended = following => ended,
        _ = async { tokio::join!(proxying, answering) } => Ok(false),
    };
    let witness = witness.into_inner();
    while let Ok(errand) = from_proxy.try_recv() {
        witness.serve_proxy(errand);
    }
    Ok(match ended {
        Ok(true) if account.is_complete => Ending::Completed,
        Err(Failure::Unavailable(cause)) => return Err(NotRun(cause)),
        Err(Failure::OverBudget(_)) => Ending::OverCeiling,
        Err(Failure::Interrupted) => Ending::Interrupted,
        Err(Failure::Failed(cause)) => Ending::Failed(cause),
        _ => Ending::Failed(account.failure.unwrap_or_else(|| account.complaints.summary())),
    })
}

async fn close_other_ways(watch: &mut Watch, codex: &mut Guarded) -> Result<(), Failure> {
    codex.close_other_ways().map_err(|error| Failure::Unavailable(error.to_string()))?;
    let (mut listing, mut complaints) = (Vec::new(), Complaints::default());
    let listed = watch.run(codex.list_servers(), "", MAX_LISTING_BYTES, |stream, line| {
        match stream {
            Stream::Output => listing.extend(line),
            Stream::Log => complaints.add(&String::from_utf8_lossy(line)),
        }
        Ok(())
    });
    let closed = listed.await?.then(|| codex.switch_off_servers(&listing)).flatten();
    closed.ok_or_else(|| Failure::Unavailable(format!("Codex cannot list its MCP servers: {}", complaints.summary())))
}

/// It is not told the hosts. The words are chosen so that the hook draws no rule from them.
fn briefed(Binding { name, brief, scope }: Binding<'_>, prompt: &str) -> String {
    let paths: Vec<_> = scope.writable.iter().map(String::as_str).collect();
    let paths = if paths.is_empty() { "none".to_owned() } else { paths.join(", ") };
    format!(
        "{}\n\nThis task runs under the Groundstop contract \"{name}\". Its writable paths, besides temp: {paths}\n\
         Hosts and secrets are limited too. If something that the task needs is refused, say so in your answer.\n\n\
         {prompt}",
        brief.trim_end()
    )
}

async fn answer_questions(enclosure: &Enclosure, witness: &RefCell<&mut Witness<'_>>) -> io::Result<()> {
    // Each is open both ways, so that it does not end with one who asks.
    let [questions, replies] = enclosure.fifos().map(|fifo| std::fs::File::options().read(true).write(true).open(fifo));
    let mut questions = BufReader::new(pipe::Receiver::from_file(questions?)?);
    let (mut replies, mut line) = (pipe::Sender::from_file(replies?)?, Vec::new());
    while (&mut questions).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await? > 0 {
        if let Some(reply) = Enclosure::answer(&line, |question| witness.borrow_mut().answer(question)) {
            replies.write_all(reply.as_bytes()).await?;
        }
        line.clear();
    }
    Ok(())
}

/// What Codex has said of how the turn went.
#[derive(Default)]
struct Account {
    is_complete: bool,
    failure: Option<String>,
    complaints: Complaints,
}

impl Account {
    fn follow(&mut self, witness: &mut Witness<'_>, stream: Stream, line: &[u8]) -> Result<(), Failure> {
        let text = String::from_utf8_lossy(line);
        witness.started.extend(Event::command_in_log(&text).filter(|_| stream == Stream::Log).map(str::to_owned));
        let event = match stream {
            Stream::Log => Event::call_in_log(&text).unwrap_or_else(|| Event::in_log(&text)),
            Stream::Output => Event::parse(line).unwrap_or(Event::Other),
        };
        match event {
            Event::Thread(id) => witness.thread = Some(id),
            Event::Message(text) => {
                witness.read_log();
                witness.tell(Progress::Said(text));
            }
            Event::Tool(_) | Event::ServerCall(_) if !witness.is_hooked => {
                witness.miss(UNGUARDED);
                return Err(Failure::Failed(UNGUARDED.to_owned()));
            }
            Event::ServerCall(server) => witness.other_way(&format!("the MCP server {}", quoted(&server)))?,
            Event::Tool(kind) if kind == "web_search" => witness.other_way("web search")?,
            Event::Tool(kind) if kind == "file_change" => witness.look_at_patched(),
            Event::Responded(used) => witness.spend(used.total())?,
            Event::Completed(used) => (self.is_complete, witness.reported) = (true, used.total()),
            Event::Failed(cause) => self.failure = Some(quoted(&cause)),
            Event::Complaint(text) => self.complaints.add(&text),
            Event::Tool(_) | Event::Other => {}
        }
        Ok(())
    }
}
