//! Database connections and HTTP requests. What is sent is judged as if it were given to the usual client.

use crate::languages::machine::{Arguments, Machine, Role, Value};

/// The statements of one connection that are kept, so that a table it has made is known to be its own.
const MAX_HISTORY_BYTES: usize = 8 << 10;

impl Machine<'_, '_> {
    pub(super) fn connect(&mut self, client: &str, args: &Arguments) -> Value {
        let named = self.option(args, "database dbname connectionString");
        let database = if args.at(0).as_text().is_some() { args.at(0) } else { named };
        // A file that is not known may be one in memory.
        if client == "sqlite3" && database.known().is_none() {
            self.note_unknown_file_store();
            return Value::unknown();
        }
        let names_database = client != "redis-cli" && database.known().is_some();
        let command = self.list([Value::text(client)].into_iter().chain(names_database.then_some(database)).collect());
        let connection = self.object(Role::Connection, None);
        self.set(connection, ".command", command);
        Value::Object(connection)
    }

    pub(super) fn request(&mut self, method: Value, args: &Arguments) -> Value {
        if method.known().is_some() && args.at(0).as_text().is_some() {
            let command = [Value::text("curl"), Value::text("-X"), method, args.at(0)];
            self.spawn(&command, false, true, &Arguments::default());
        }
        Value::unknown()
    }

    pub(super) fn connection_method(&mut self, connection: usize, name: &str, args: &Arguments) -> Option<Value> {
        let statement = match name {
            "cursor" | "connect" => return Some(Value::Object(connection)),
            "execute" | "executescript" | "exec" | "query" | "run" | "prepare" => self.string(&args.at(0)) + ";\n",
            "flushall" | "flushdb" | "flushAll" | "flushDb" => format!("{name}\n"),
            _ => return None,
        };
        let earlier = self.lookup(connection, ".sent").map(|sent| self.string(&sent));
        let sent = Value::text(earlier.filter(|it| it.len() < MAX_HISTORY_BYTES).unwrap_or_default() + &statement);
        self.set(connection, ".sent", sent.clone());
        self.run.spend(sent.as_text()?.len() / 8);
        let command = self.items(&self.lookup(connection, ".command")?);
        self.spawn(&command, false, true, &Arguments { named: vec![("input".into(), sent)], ..Arguments::default() });
        Some(Value::unknown())
    }
}
