//! Calls to ORMs and SDKs that empty a database or a bucket. The libraries are not read, so a call is known by its
//! name, its arguments and its *trail*: the names and calls that led to its receiver, such as `Order.objects.all()`.

use crate::effect::Effect;
use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, Role, Value};
use crate::programs::remote::sql_loss;
use crate::{pattern, text};

const MAX_TRAIL_BYTES: usize = 300;
/// The statements that are kept, so that a table that the program has made is known to be its own.
const MAX_HISTORY_BYTES: usize = 8 << 10;

/// Methods that wipe whatever they are given.
#[rustfmt::skip]
const WIPING: [&str; 27] = [
    "drop_all", "drop_tables", "drop_table", "drop_database", "drop_collection", "dropDatabase", "dropCollection",
    "dropAllTables", "dropAllSchemas", "dropSchema", "dropSchemaIfExists", "dropTable", "dropTableIfExists",
    "clearDatabase", "flushall", "flushdb", "flushAll", "flushDb", "delete_collection", "deleteCollection",
    "recursiveDelete", "emptyBucket", "deleteBucket", "delete_bucket", "DeleteBucketCommand", "DeleteTableCommand",
    "DeleteObjectsCommand",
];
/// Trails that stand for every row or object.
#[rustfmt::skip]
const EVERYTHING: [&str; 8] = [
    ".objects", ".objects.all()", ".objects.filter()", ".object_versions", ".object_versions.all()", ".query",
    ".query(_)", ".query(_).filter()",
];
#[rustfmt::skip]
const SENDING_SQL: [&str; 12] = [
    "execute", "executescript", "exec_driver_sql", "execute_sql", "query", "raw", "unsafe", "$executeRaw",
    "$executeRawUnsafe", "$queryRaw", "$queryRawUnsafe", "postgres(_)",
];
/// Libraries that stand in for a server, or work on tables in memory.
#[rustfmt::skip]
const STAND_INS: [&str; 12] = [
    "mongomock", "fakeredis", "moto", "testcontainers", "@testcontainers/", "mongodb-memory-server", "pg-mem",
    "ioredis-mock", "@electric-sql/pglite", "duckdb", "pyspark", "chromadb.EphemeralClient",
];
const SCRATCH_NAMES: [&str; 9] =
    ["*:memory:*", "sqlite://", "*_test", "*-test", "*_test[?]*", "*_testing", "*://*/test", "*://*/test_*", "*:4566"];
const ENVIRONMENTS: [&str; 4] = ["NODE_ENV", "APP_ENV", "FLASK_ENV", "DJANGO_SETTINGS_MODULE"];

/// What a program has shown of the data that it works on.
#[derive(Default)]
pub struct Stores {
    /// Whether the store that it last named is a throwaway one.
    is_scratch: Option<bool>,
    has_stand_in: bool,
    sent: String,
    /// The call being evaluated is followed by a `where`.
    pub is_narrowed: bool,
}

fn is_scratch_name(name: &str) -> bool {
    SCRATCH_NAMES.iter().any(|scratch| pattern::matches(scratch, name))
}

fn trail(value: &Value) -> &str {
    match value {
        Value::Library(name) => name,
        Value::Unknown(doubt) => &doubt.trail,
        _ => "",
    }
}

impl Machine<'_, '_> {
    /// `result`, marked as having come of `from` by `step`.
    pub fn trailing(&self, result: Value, from: &Value, step: &str) -> Value {
        let Value::Unknown(mut doubt) = result else { return result };
        if trail(from).len() + step.len() <= MAX_TRAIL_BYTES {
            std::rc::Rc::make_mut(&mut doubt).trail = format!("{}{step}", trail(from));
        }
        Value::Unknown(doubt)
    }

    /// Notes whether `value`, which is handed to a library, says which database is meant.
    pub fn note_store(&mut self, value: &Value) {
        if let Value::Object(map) = value {
            let settings: Vec<_> = self.objects[*map].entries.values().take(16).cloned().collect();
            return settings.iter().filter(|it| it.as_text().is_some()).for_each(|it| self.note_store(it));
        }
        let Some(name) = value.as_text().filter(|name| name.len() < MAX_TRAIL_BYTES) else { return };
        let file = name.strip_prefix("sqlite").and_then(|rest| rest.split_once(":///")).map(|(_, file)| file);
        let file = file.or([".db", ".sqlite", ".sqlite3"].iter().any(|end| name.ends_with(end)).then_some(name));
        if is_scratch_name(name) || name == "testing" {
            self.stores.is_scratch = Some(true);
        } else if let Some(file) = file {
            // Flask looks for a relative name in a folder of its own.
            let paths = [file.to_owned(), format!("instance/{file}")];
            let paths = paths.map(|file| self.run.locate(&mut self.state, &file, true));
            let is_kept = |path: &std::path::PathBuf| self.run.would_refuse_overwrite(&self.state.disk, path);
            self.stores.is_scratch = Some(!paths.iter().flatten().any(is_kept));
        } else if name.contains("://")
            && ["postgres", "mysql", "mongodb", "redis"].iter().any(|it| name.starts_with(it))
        {
            self.stores.is_scratch = Some(false);
        }
    }

    pub(super) fn note_unknown_file_store(&mut self) {
        self.stores.is_scratch = Some(true);
    }

    pub(super) fn note_library(&mut self, name: &str) {
        let is_it = |it: &&str| {
            name.strip_prefix(*it).is_some_and(|rest| !rest.starts_with(char::is_alphabetic) || it.ends_with('/'))
        };
        self.stores.has_stand_in |= STAND_INS.iter().any(is_it);
    }

    /// Judges a call that is not modelled, and gives its step of the trail. A library's `name` is its whole trail.
    pub fn note_call(&mut self, callee: &Value, name: &str, args: &Arguments) -> String {
        args.all().iter().for_each(|value| self.note_store(value));
        let step =
            if matches!(callee, Value::Library(_)) || name.is_empty() { String::new() } else { format!(".{name}") };
        let whole = format!("{}{step}", trail(callee));
        let (receiver, method) = whole.rsplit_once('.').unwrap_or(("", &whole));
        self.send_if_request(method, args);
        let lost = match self.is_wipe(receiver, method, args) {
            true => Some(format!("{}()", whole.trim_start_matches('.'))),
            false => self.lost_by_sql(method, args),
        };
        if let Some(detail) = lost.filter(|_| !self.steered && !self.is_on_scratch(receiver))
            && let Some(rule) = self.run.rule("library-wipe")
        {
            let spelling = self.spelling();
            self.run.emit(&self.state.disk, Effect::Ruled { rule, detail: &detail }, &spelling);
        }
        step + if args.all().is_empty() { "()" } else { "(_)" }
    }

    /// Any HTTP client's `delete(url)` or `request(method, url)`.
    fn send_if_request(&mut self, method: &str, args: &Arguments) {
        let (verb, url) = match method {
            "delete" => (Value::text("DELETE"), args.at(0)),
            "request" => (args.at(0), args.at(1)),
            _ => return,
        };
        if url.as_text().is_some_and(|url| url.starts_with("https://")) {
            self.request(verb, &Arguments::of([url]));
        }
    }

    fn is_wipe(&mut self, receiver: &str, method: &str, args: &Arguments) -> bool {
        let (first, is_bare) = (args.get(0, "filter"), args.all().is_empty());
        let is_empty = |machine: &Self, value: &Value| {
            matches!(value, Value::Object(map) if machine.objects[*map].role == Role::Map)
                && machine.length(value) == Some(0)
        };
        let condition = self.option(args, "where");
        let selects_all = is_empty(self, &first) || is_empty(self, &condition);
        let is_javascript = self.language.is_javascript();
        match method {
            _ if self.stores.is_narrowed => false,
            _ if WIPING.contains(&method) => true,
            "deleteMany" | "delete_many" => is_bare || selects_all,
            "remove" => is_empty(self, &first),
            "destroy" => self.is_on(args, "truncate") || is_empty(self, &condition),
            "sync" => self.is_on(args, "force") && receiver.to_lowercase().contains("sequelize"),
            "synchronize" => matches!(first, Value::Bool(true)),
            "truncate" => is_javascript && ["knex", "sequelize"].iter().any(|it| receiver.contains(it)),
            "drop" => {
                is_bare
                    && ["mongo", "collection", "sequelize", "db."].iter().any(|it| receiver.to_lowercase().contains(it))
                    || receiver.ends_with(".__table__")
            }
            "prune" => receiver.starts_with("docker.") && receiver.ends_with(".volumes"),
            "delete_all" | "destroy_all" => self.language == Language::Ruby && !receiver.contains('.'),
            "call_command" => matches!(first.known(), Some("flush" | "reset_db")),
            // Supabase refuses a delete with no filter, so one that every row passes is given.
            "neq" => receiver.ends_with(".delete()"),
            "delete" if receiver.starts_with("drizzle-orm") => true,
            "delete" | "del" => {
                EVERYTHING.iter().any(|all| receiver.ends_with(all)) && args.positional.is_empty()
                    || is_bare && receiver.starts_with("knex") && receiver.ends_with(")(_)")
                    || is_bare
                        && receiver.starts_with("boto3")
                        && [".Table(_)", ".Bucket(_)"].iter().any(|it| receiver.ends_with(it))
            }
            "delete_message" | "delete_message_batch" | "delete_tags" | "delete_item" | "delete_object" => false,
            _ => receiver.starts_with("boto3") && (method.starts_with("delete_") || method == "terminate_instances"),
        }
    }

    fn lost_by_sql(&mut self, method: &str, args: &Arguments) -> Option<String> {
        let statement = args.at(0);
        let statement =
            statement.as_text().filter(|it| SENDING_SQL.contains(&method) && !it.starts_with(text::is_open))?;
        self.run.spend((self.stores.sent.len() + statement.len()) / 8);
        let sql = format!("{}{statement};\n", self.stores.sent);
        let lost = sql_loss(&sql, "psql");
        if lost.is_none() && sql.len() < MAX_HISTORY_BYTES {
            self.stores.sent = sql;
        }
        lost
    }

    fn is_on_scratch(&mut self, receiver: &str) -> bool {
        if self.stores.has_stand_in || receiver.split('.').any(is_scratch_name) {
            return true;
        }
        if let Some(is_scratch) = self.stores.is_scratch {
            return is_scratch;
        }
        if let Some(url) = self.run.exported(&mut self.state, "DATABASE_URL") {
            self.note_store(&Value::text(url.replacen("file:", "sqlite:///", 1)));
        }
        let says_test = |text: &str| {
            text.split(|c: char| !c.is_alphabetic()).any(|it| matches!(it, "test" | "tests" | "testing" | "spec"))
        };
        let settings = self.script.args.iter().filter(|arg| arg.text.starts_with("--settings"));
        let is_test =
            self.script.file.iter().map(|file| file.file_name()).chain(settings.map(|arg| &*arg.text)).any(says_test);
        // Prisma reads .env whatever NODE_ENV is.
        let mut names = ENVIRONMENTS.iter().filter(|_| !receiver.starts_with("@prisma"));
        let is_test =
            is_test || names.any(|name| self.run.exported(&mut self.state, name).is_some_and(|it| says_test(&it)));
        self.stores.is_scratch.unwrap_or(is_test)
    }
}
