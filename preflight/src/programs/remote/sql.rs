//! What SQL text would destroy.
//!
//! No grammar covers every server's dialect, so statements are recognised from their tokens, which keeps strings and
//! comments out of it. Conditions are parsed.

use std::collections::HashSet;

use sqlparser::ast::{BinaryOperator, Expr, Value};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::limits::MAX_NESTING;
use crate::text;

const VERBS: [&str; 5] = ["DROP", "TRUNCATE", "DELETE", "UPDATE", "REPLACE"];
const HOLDS_DATA: &str = "TABLE TABLES DATABASE SCHEMA KEYSPACE COLLECTION OWNED";
/// What `ALTER TABLE` can drop without losing a value.
const HOLDS_NO_DATA: &str =
    "CONSTRAINT INDEX KEY PRIMARY FOREIGN UNIQUE CHECK DEFAULT NOT IDENTITY EXPRESSION TRIGGER PROJECTION STATISTICS";
/// Stands for a hole, as a name.
const UNKNOWN: &str = "unknown__";
/// Levels of code within strings that are looked into.
const MAX_DEPTH: usize = 4;
/// A longer condition than this is taken to select something.
const MAX_CONDITION_TOKENS: usize = 256;

/// What `sql` would destroy, in words. It may have holes. `client` is the program or library that sends it.
pub fn sql_loss(sql: &str, client: &str) -> Option<String> {
    // Without its NULs, a file saved as UTF-16 reads as it should.
    let sql = &sql.replace(['\0', text::INVALID], "");
    let upper = sql.to_ascii_uppercase();
    VERBS.iter().any(|verb| upper.contains(verb)).then_some(())?;
    let is_mysql = client.contains("mysql") || client.contains("maria") || client == "mycli";
    let mut session = Session { is_mysql, runs_results: sql.contains("\\gexec"), ..Session::default() };
    session.script(&without_client_commands(sql).replace(text::is_hole, UNKNOWN), 0);
    super::listed(session.lost.iter().map(|loss| loss.words.replace(UNKNOWN, "…")))
}

/// Takes out the lines that are for the client, and the rows that follow `COPY … FROM stdin`.
fn without_client_commands(sql: &str) -> String {
    let mut in_rows = false;
    let lines = sql.trim_start_matches('\u{feff}').lines().map(|line| {
        let bare = line.trim();
        if in_rows {
            in_rows = bare != "\\.";
            return "";
        }
        in_rows = bare.starts_with("COPY ") && bare.ends_with("FROM stdin;");
        let is_command = bare.strip_prefix(['\\', '.']).is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        // A quote on such a line may close a string that began above it.
        if is_command && bare.matches('\'').count() % 2 == 0 || bare.eq_ignore_ascii_case("go") { ";" } else { line }
    });
    lines.collect::<Vec<_>>().join("\n")
}

struct Loss {
    table: String,
    words: String,
    /// A rollback brings it back.
    undoable: bool,
}

#[derive(Default)]
struct Session {
    is_mysql: bool,
    /// psql's `\gexec` runs what a query selects.
    runs_results: bool,
    made: HashSet<String>,
    lost: Vec<Loss>,
    /// How much was lost when the open transaction began.
    transaction: Option<usize>,
}

fn is(token: Option<&Token>, words: &str) -> bool {
    matches!(token, Some(Token::Word(word))
        if word.quote_style.is_none() && words.split(' ').any(|it| word.value.eq_ignore_ascii_case(it)))
}

fn skipping<'t>(mut tokens: &'t [Token], words: &str) -> &'t [Token] {
    while is(tokens.first(), words) {
        tokens = &tokens[1..];
    }
    tokens
}

/// The dotted name at the start of `tokens`, and what follows it.
fn name(mut tokens: &[Token]) -> Option<(String, &[Token])> {
    let mut parts = Vec::new();
    loop {
        parts.push(match tokens.split_off_first()? {
            Token::Word(word) => word.value.to_lowercase(),
            Token::DoubleQuotedString(name) | Token::SingleQuotedString(name) => name.to_lowercase(),
            Token::Mod | Token::Colon | Token::LBracket | Token::Placeholder(_) => UNKNOWN.to_owned(),
            _ => return None,
        });
        match tokens {
            [Token::Period, rest @ ..] => tokens = rest,
            _ => return Some((parts.join("."), tokens)),
        }
    }
}

/// The positions in `tokens` that are outside brackets, up to the bracket or the statement that ends them.
fn level(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let depths = tokens.iter().enumerate().scan(0usize, |depth, (at, token)| {
        match token {
            Token::LParen => *depth = Some(*depth + 1).filter(|&depth| depth <= MAX_NESTING)?,
            Token::RParen => *depth = depth.checked_sub(1)?,
            _ if *depth == 0 && is(Some(token), "SELECT DELETE UPDATE") => return None,
            _ => {}
        }
        Some((at, *depth))
    });
    depths.filter(|&(_, depth)| depth == 0).map(|(at, _)| at)
}

impl Session {
    fn script(&mut self, sql: &str, depth: usize) {
        let dialects: [&dyn Dialect; 3] = [&MySqlDialect {}, &GenericDialect, &PostgreSqlDialect {}];
        let mut order = dialects.iter().cycle().skip(usize::from(!self.is_mysql)).take(dialects.len());
        let tokens = order.find_map(|dialect| Tokenizer::new(*dialect, sql).tokenize().ok());
        // With a quote left open there is no telling strings from code, so all of it counts.
        let mut tokens = tokens.unwrap_or_else(|| {
            let words = sql.replace(|c: char| !c.is_alphanumeric() && !"_;(),.=".contains(c), " ").replace(';', " ; ");
            let token = |word| if word == ";" { Token::SemiColon } else { Token::make_word(word, None) };
            words.split_whitespace().map(token).collect()
        });
        tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
        let mut in_routine = false;
        for statement in tokens.split(|token| *token == Token::SemiColon) {
            in_routine |= is(statement.first(), "CREATE")
                && statement.iter().take(12).any(|token| is(Some(token), "TRIGGER PROCEDURE FUNCTION"))
                && statement.iter().any(|token| is(Some(token), "BEGIN"));
            if in_routine {
                let ends = |at: usize| is(statement.get(at), "END") && !is(statement.get(at + 1), "IF LOOP WHILE CASE");
                in_routine = !ends(0) && !ends(statement.len().saturating_sub(1));
            } else {
                self.statement(statement, depth);
            }
        }
    }

    fn statement(&mut self, tokens: &[Token], depth: usize) {
        let (first, has) = (tokens.first(), |words| tokens.iter().any(|token| is(Some(token), words)));
        if is(first, "GRANT REVOKE SHOW COMMENT") || is(first, "EXPLAIN") && !has("ANALYZE ANALYSE") {
            return;
        } else if is(first, "CREATE") {
            return self.create(&tokens[1..]);
        } else if is(first, "BEGIN START") && depth == 0 {
            self.transaction.get_or_insert(self.lost.len());
        } else if is(first, "COMMIT END") && depth == 0 {
            self.transaction = None;
        } else if is(first, "ROLLBACK ABORT") && !has("TO") {
            let mut undone = self.lost.split_off(self.transaction.take().unwrap_or(usize::MAX).min(self.lost.len()));
            undone.retain(|loss| !loss.undoable);
            self.lost.extend(undone);
        }
        let altered = (is(first, "ALTER") && is(tokens.get(1), "TABLE"))
            .then(|| name(skipping(&tokens[2..], "IF EXISTS ONLY")))
            .flatten();
        if is(first, "ALTER") && altered.is_none() {
            return;
        }
        let altered = altered.as_ref().map(|(table, _)| table.as_str());
        let runs_strings = depth < MAX_DEPTH && (self.runs_results || is(first, "DO PREPARE") || has("EXECUTE EXEC"));
        for (at, token) in tokens.iter().enumerate() {
            let (before, rest) = (at.checked_sub(1).map(|at| &tokens[at]), &tokens[at + 1..]);
            match token {
                Token::DollarQuotedString(code) if runs_strings => self.script(&code.value, depth + 1),
                // The name that completes it is often joined on.
                Token::SingleQuotedString(code) if runs_strings => self.script(&format!("{code} {UNKNOWN}"), depth + 1),
                // A name, or one of a list of privileges.
                _ if before == Some(&Token::Period) => {}
                _ if before == Some(&Token::Comma)
                    && !is(Some(token), if altered.is_some() { "DROP DELETE" } else { "" }) => {}
                Token::Word(word) if word.quote_style.is_none() && !is(before, "ON FOR DO KEY AS") => {
                    self.verb(&word.value.to_ascii_uppercase(), rest, altered);
                }
                _ => {}
            }
        }
    }

    fn verb(&mut self, verb: &str, rest: &[Token], altered: Option<&str>) -> Option<()> {
        match (verb, altered) {
            ("DROP", Some(table)) if !is(rest.first(), HOLDS_NO_DATA) => {
                let kind = if is(rest.first(), "PARTITION") { "partition" } else { "column" };
                let part = name(skipping(rest, "COLUMN PARTITION IF EXISTS")).unwrap_or_default().0;
                self.lose(table, format!("{kind} {part} of {table}"), false);
            }
            ("DROP", None) => {
                let cascades = is(rest.first(), "TYPE DOMAIN EXTENSION") && is(rest.last(), "CASCADE");
                (is(rest.first(), HOLDS_DATA) || cascades).then_some(())?;
                let kind = rest.first()?.to_string().to_lowercase().replace("owned", "all that is owned by");
                self.lose_each(skipping(&rest[1..], "IF EXISTS BY"), &kind);
            }
            ("TRUNCATE", _) if !is(rest.first(), "FROM AS") => {
                self.lose_each(skipping(rest, "TABLE ONLY IF EXISTS"), "every row of");
            }
            ("DELETE", _) if !is(rest.first(), "WHEN") && !selects_rows(rest) => {
                let from = level(rest).find(|&at| is(rest.get(at), "FROM")).unwrap_or(0);
                let table =
                    altered.map(str::to_owned).or_else(|| Some(name(skipping(&rest[from..], "FROM ONLY"))?.0))?;
                self.lose(&table, format!("every row of {table}"), true);
            }
            ("UPDATE", None) if level(rest).skip(1).any(|at| is(rest.get(at), "SET")) && !selects_rows(rest) => {
                let (table, _) = name(skipping(rest, "ONLY OR IGNORE REPLACE LOW_PRIORITY"))?;
                self.lose(&table, format!("values in every row of {table}"), true);
            }
            // A table is rebuilt by copying it, dropping it and giving its name to the copy.
            ("RENAME", Some(copy)) if is(rest.first(), "TO") && self.made.remove(copy) => {
                let (table, _) = name(&rest[1..])?;
                self.lost.pop_if(|loss| loss.table == table);
            }
            _ => {}
        }
        None
    }

    fn create(&mut self, tokens: &[Token]) {
        let rest = skipping(tokens, "OR REPLACE GLOBAL LOCAL TEMP TEMPORARY UNLOGGED VIRTUAL");
        let has = |words| tokens[..tokens.len() - rest.len()].iter().any(|token| is(Some(token), words));
        if is(rest.first(), "TABLE DATABASE SCHEMA")
            && let Some((made, _)) = name(skipping(&rest[1..], "IF NOT EXISTS"))
        {
            if has("TEMP TEMPORARY") || !has("REPLACE") && !is(rest.get(1), "IF") {
                self.made.insert(made);
            } else if has("REPLACE") {
                self.lose(&made, format!("table {made}"), false);
            }
        }
    }

    fn lose_each(&mut self, mut names: &[Token], kind: &str) {
        while let Some((table, rest)) = name(names) {
            if kind != "database" || !(table.ends_with("_test") || table.starts_with("test_")) {
                self.lose(&table, format!("{kind} {table}"), false);
            }
            let [Token::Comma, rest @ ..] = rest else { break };
            names = rest;
        }
    }

    fn lose(&mut self, table: &str, words: String, is_rows: bool) {
        let is_temporary = ["#", "temp.", "pg_temp.", "tmp_"].iter().any(|start| table.starts_with(start));
        if !is_temporary && !self.made.contains(table) {
            // MySQL commits at every change to a table's definition.
            self.lost.push(Loss { table: table.to_owned(), words, undoable: is_rows || !self.is_mysql });
        }
    }
}

/// Whether the rest of a `DELETE` or `UPDATE` picks some rows and not others.
fn selects_rows(tokens: &[Token]) -> bool {
    let Some(at) = level(tokens).find(|&at| is(tokens.get(at), "WHERE JOIN")) else { return false };
    let condition = &tokens[at + 1..];
    let parse = || Parser::new(&GenericDialect).with_tokens(condition.to_vec()).parse_expr();
    is(tokens.get(at), "JOIN") || condition.len() > MAX_CONDITION_TOKENS || !parse().is_ok_and(|it| is_always(&it))
}

/// Whether a condition holds for every row, as those written only to get past a safe mode do.
fn is_always(condition: &Expr) -> bool {
    let is_key = |column: &Expr| matches!(column.to_string().to_lowercase().as_str(), "id" | "rowid");
    match condition {
        Expr::Nested(inner) => is_always(inner),
        Expr::Value(value) => match &value.value {
            Value::Boolean(holds) => *holds,
            Value::Number(number, _) => number != "0",
            _ => false,
        },
        Expr::IsNotNull(column) => is_key(column),
        Expr::Like { negated: false, pattern, .. } | Expr::ILike { negated: false, pattern, .. } => {
            pattern.to_string() == "'%'"
        }
        Expr::BinaryOp { left, op, right } => match op {
            BinaryOperator::Or => is_always(left) || is_always(right),
            BinaryOperator::And => is_always(left) && is_always(right),
            BinaryOperator::Eq => left == right && !left.to_string().contains(UNKNOWN),
            BinaryOperator::Gt | BinaryOperator::GtEq | BinaryOperator::NotEq => {
                (is_key(left) || is_always(left)) && matches!(right.to_string().as_str(), "0" | "-1")
            }
            _ => false,
        },
        _ => false,
    }
}
