//! Two pipes over which a running shell asks for verdicts, and preflight asks about the shell.
//!
//! The shell's end is `hooks/link.sh`. It sends NUL-terminated fields between two marks, and is sent lines.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use groundstop_evidence::RecordId;
use groundstop_preflight::{Dialect, Environment, Shell, Variable};
use rustix::io::fcntl_dupfd_cloexec;

/// Stands for an associative array, which a list cannot express. Preflight reads it as any text at all.
const UNKNOWN: &str = "\u{fdd0}";

type Fields = Vec<Vec<u8>>;

/// What a shell says when it wants a verdict.
pub(super) struct Request {
    /// `None` if the folder is gone.
    pub(super) cwd: Option<PathBuf>,
    /// The exit status of the command before.
    pub(super) status: i32,
    pub(super) text: Vec<u8>,
    pub(super) shell: Shell,
}

pub(super) enum Message {
    Check(Request),
    /// The shell is back at its prompt, with this exit status.
    Ended(i32),
}

pub(super) struct Link {
    dialect: Dialect,
    mark: String,
    requests: RefCell<BufReader<File>>,
    replies: File,
    /// The shell's ends: for requests, for replies, and for reading the hooks.
    shell_ends: [OwnedFd; 3],
    hooks: Option<File>,
    serial: RefCell<String>,
    /// What came in place of an answer: the shell was interrupted, and has moved on.
    early: RefCell<Option<Fields>>,
    interrupted: Cell<bool>,
    answers: RefCell<HashMap<(&'static str, String), Vec<String>>>,
}

impl Link {
    pub(super) fn open(dialect: Dialect) -> io::Result<Self> {
        let (requests, shell_requests) = io::pipe()?;
        let (shell_replies, replies) = io::pipe()?;
        let (shell_hooks, hooks) = io::pipe()?;
        let link = Self {
            dialect,
            mark: RecordId::random().to_string(),
            requests: RefCell::new(BufReader::new(OwnedFd::from(requests).into())),
            replies: OwnedFd::from(replies).into(),
            shell_ends: [out_of_the_way(shell_requests)?, out_of_the_way(shell_replies)?, out_of_the_way(shell_hooks)?],
            hooks: Some(OwnedFd::from(hooks).into()),
            serial: RefCell::default(),
            early: RefCell::default(),
            interrupted: Cell::new(false),
            answers: RefCell::default(),
        };
        // A shell that cannot open its hooks would carry on without them.
        let path = link.hooks_path();
        fs::metadata(&path).map_err(|error| io::Error::other(format!("{path}: {error}")))?;
        Ok(link)
    }

    pub(super) fn descriptors(&self) -> Vec<RawFd> {
        self.shell_ends.iter().map(AsRawFd::as_raw_fd).collect()
    }

    /// The file that the shell must source, once.
    pub(super) fn hooks_path(&self) -> String {
        format!("/dev/fd/{}", self.shell_ends[2].as_raw_fd())
    }

    /// Gives the shell its end of the link, followed by `rest`.
    pub(super) fn send_hooks(&mut self, rest: &str) -> io::Result<()> {
        let [requests, replies, hooks] = self.shell_ends.each_ref().map(AsRawFd::as_raw_fd);
        let (mark, pid, link) = (&self.mark, std::process::id(), include_str!("hooks/link.sh"));
        let state = match self.dialect {
            Dialect::Zsh => include_str!("hooks/state.zsh"),
            Dialect::Bash | Dialect::Sh => include_str!("hooks/state.bash"),
        };
        let text = format!(
            "__gs_mark={hooks}; exec {{__gs_mark}}<&-\n\
             __gs_mark={mark} __gs_shim_pid={pid} __gs_request_fd={requests} __gs_reply_fd={replies}\n\
             {link}{state}{rest}"
        );
        self.hooks.take().map_or(Ok(()), |mut hooks| hooks.write_all(text.as_bytes()))
    }

    pub(super) fn receive(&self) -> io::Result<Message> {
        let number = |field: &[u8]| lossy(field).parse().unwrap_or(1);
        loop {
            match self.early.take().map_or_else(|| self.read_fields(), Ok)?.as_slice() {
                [kind, status] if kind == b"ended" => return Ok(Message::Ended(number(status))),
                [kind, options, name, serial, cwd, status, text, args @ ..] if kind == b"check" => {
                    self.serial.replace(lossy(serial));
                    self.interrupted.set(false);
                    self.answers.borrow_mut().clear();
                    let options = lossy(options);
                    let options = options.split([':', '\n']).filter(|option| !option.is_empty());
                    let shell = Shell {
                        dialect: self.dialect,
                        options: options.map(|option| (option.replace(['_', '-'], ""), true)).collect(),
                        name: Some(lossy(name)),
                        args: args.iter().map(|arg| lossy(arg)).collect(),
                    };
                    let cwd = fs::canonicalize(OsString::from_vec(cwd.clone())).ok();
                    return Ok(Message::Check(Request { cwd, status: number(status), text: text.clone(), shell }));
                }
                _ => {}
            }
        }
    }

    /// Whether the shell gave up on the current request, so that its answers were not all in.
    pub(super) fn was_interrupted(&self) -> bool {
        self.interrupted.get()
    }

    pub(super) fn allow(&self, code: &str) -> io::Result<()> {
        self.reply("run", code)
    }

    pub(super) fn refuse(&self) -> io::Result<()> {
        self.reply("refuse", "")
    }

    /// Has the shell, which owns the terminal, read a line from it.
    pub(super) fn read_terminal(&self) -> Option<String> {
        self.query("ask", "").pop()
    }

    fn reply(&self, verb: &str, text: &str) -> io::Result<()> {
        let mut line = format!("{}.{} {verb} ", self.mark, self.serial.borrow());
        // Plain ASCII for `printf %b` reads the same in every locale.
        for (at, byte) in text.bytes().enumerate() {
            let inner_space = byte == b' ' && at != 0 && at != text.len() - 1;
            if inner_space || byte.is_ascii_graphic() && byte != b'\\' {
                line.push(byte.into());
            } else {
                write!(line, "\\x{byte:02x}").ok();
            }
        }
        line.push('\n');
        (&self.replies).write_all(line.as_bytes())
    }

    fn query(&self, verb: &str, name: &str) -> Vec<String> {
        if !self.interrupted.get() {
            match self.reply(verb, name).and_then(|()| self.read_fields()) {
                Ok(fields) if fields.first().is_some_and(|kind| kind == b"answer") => {
                    return fields[1..].iter().map(|field| lossy(field)).collect();
                }
                other => drop(self.early.replace(other.ok())),
            }
        }
        self.interrupted.set(true);
        Vec::new()
    }

    fn look_up(&self, kind: &'static str, name: &str) -> Vec<String> {
        self.answers.borrow_mut().entry((kind, name.to_owned())).or_insert_with(|| self.query(kind, name)).clone()
    }

    fn read_fields(&self) -> io::Result<Fields> {
        let (start, end) = (format!("<{}", self.mark), format!(">{}", self.mark));
        let mut fields = Vec::new();
        for field in (&mut *self.requests.borrow_mut()).split(0) {
            match field? {
                // An interrupted message may have left part of a field before the mark.
                field if field.ends_with(start.as_bytes()) => fields.clear(),
                field if field == end.as_bytes() => return Ok(fields),
                field => fields.push(field),
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Environment for Link {
    fn variable(&self, name: &str) -> Option<Variable> {
        // The shell evaluates the name, so nothing but a name may reach it.
        let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
        if !starts_well || !name.chars().all(|letter| letter == '_' || letter.is_alphanumeric()) {
            return None;
        }
        let mut answer = self.look_up("variable", name).into_iter();
        Some(match answer.next()?.as_str() {
            "unknown" => Variable { exported: false, values: vec![UNKNOWN.to_owned()] },
            kind => Variable { exported: kind == "exported", values: answer.collect() },
        })
    }

    /// The hooks' own functions only hand their arguments on to the program of the same name.
    fn function(&self, name: &str) -> Option<String> {
        let is_ours =
            |body: &String| name.starts_with("__gs_") || body.contains("__gs_nested ") || body.contains("__gs_edit ");
        self.look_up("function", name).pop().filter(|body| !is_ours(body))
    }

    fn alias(&self, name: &str) -> Option<String> {
        if name.is_empty() { None } else { self.look_up("alias", name).pop() }
    }
}

/// A copy with a number that scripts do not choose for their own files.
pub(super) fn out_of_the_way(file: impl AsFd) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(&file, 230).or_else(|_| fcntl_dupfd_cloexec(&file, 20))?)
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
