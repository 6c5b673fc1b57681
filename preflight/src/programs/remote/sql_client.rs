//! What a SQL client is given: statements, and commands of its own that include files, write them or start a shell.

use super::{Matched, sql_loss};
use crate::arg::Arg;
use crate::eval::Write;
use crate::{Shell, text};

/// Files that one client's input may include.
const MAX_INCLUDES: usize = 64;

impl Matched<'_, '_> {
    /// What the statements would destroy that is worth keeping.
    pub(super) fn sql(&mut self) -> Option<String> {
        let given = self.texts("sql").join("\n;\n");
        let sql = self.carry_out(&given, &mut { MAX_INCLUDES });
        // A query that spells out statements may be piped to another client.
        if self.state.output.is_captured()
            && sql.contains("||")
            && sql_loss(&format!("{sql}\n\\gexec"), self.name).is_some()
        {
            self.print_drops();
        }
        let restores = || sql.lines().any(|line| line.trim_start().starts_with(".restore "));
        let lost = sql_loss(&sql, self.name).or_else(|| restores().then(|| "every table".to_owned()))?;
        let Some(database) = self.args_of("database").into_iter().next() else { return Some(lost) };
        let name = database.text.strip_prefix("file:").and_then(|uri| uri.split('?').next()).unwrap_or(&database.text);
        // A database in a file is as valuable as that file. `md:` is DuckDB's hosted service.
        match self.run.locate(self.state, name, true).filter(|_| !name.starts_with("md:")) {
            _ if name.is_empty() || name == ":memory:" => None,
            Some(path) if !self.run.would_refuse_overwrite(&self.state.disk, &path) => {
                self.run.write(self.state, &database.with(name), Write::Edit, &text::unknown());
                None
            }
            _ => Some(format!("{lost} in {name}")),
        }
    }

    /// Prints SQL that drops whatever tables it names, as a dump does before it makes them again.
    pub(super) fn print_drops(&mut self) {
        self.run.print(self.state, &format!("DROP TABLE {};\n", text::NAME));
    }

    /// Carries out the client's own commands. Returns `input` with the files that it includes in their place.
    fn carry_out(&mut self, input: &str, includes_left: &mut usize) -> String {
        let mut sql = String::new();
        for line in input.lines() {
            let (command, rest) = line.trim().split_once(' ').unwrap_or_default();
            let file = rest.trim_matches([' ', ';', '\'', '"']);
            match command {
                "\\i" | "\\ir" | "\\include" | ".read" | "source" | "SOURCE" | "\\." | ":r" if *includes_left > 0 => {
                    *includes_left -= 1;
                    let included = self.file(file);
                    sql += &(self.carry_out(&included, includes_left) + "\n;\n");
                    continue;
                }
                ".backup" | ".save" | ".output" | ".once" | "\\o"
                    if !file.starts_with(['|', '-']) && file != "stdout" =>
                {
                    self.run.write(self.state, &Arg::new(file, self.spelling), Write::Overwrite, &text::unknown());
                }
                ".shell" | ".system" | "\\!" => {
                    let code = Arg::new(rest, self.spelling);
                    self.run.child_shell(self.state, &Shell::default(), |run, state| run.evaluate_text(state, &code));
                }
                _ => {}
            }
            sql.extend([line, "\n"]);
        }
        sql
    }
}
