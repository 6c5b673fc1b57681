//! Codex's `config.toml`, read and edited by key path with its comments and layout kept.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::Home;
use crate::setup::{Error, read_text};

pub(super) const ENVIRONMENT_POLICY: &str = "shell_environment_policy";
const BOM: &str = "\u{feff}";

#[derive(Clone)]
pub(super) struct Config {
    pub path: PathBuf,
    document: DocumentMut,
    bom: bool,
    crlf: bool,
    /// The tables that edits had to make.
    pub made: Vec<Vec<String>>,
}

impl Config {
    /// A missing file reads as an empty one.
    pub fn read(home: &Home) -> Result<Self, Error> {
        Self::read_file(&home.config())
    }

    pub fn read_file(path: &Path) -> Result<Self, Error> {
        Self::parse(path, &read_text(path)?.unwrap_or_default())
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let body = text.strip_prefix(BOM).unwrap_or(text);
        let document = body.parse().map_err(|error: toml_edit::TomlError| {
            // The parser's own message quotes the line, which may hold a secret.
            let line = body.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n');
            Error::unusable(path, format!("line {}: {}", line.count() + 1, error.message()))
        })?;
        let crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        Ok(Self { path: path.to_owned(), document, bom: text.starts_with(BOM), crlf, made: Vec::new() })
    }

    /// With the line endings and byte-order mark that it was read with.
    pub fn text(&self) -> String {
        let text = self.document.to_string();
        let text = if self.crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        if self.bom { BOM.to_owned() + &text } else { text }
    }

    pub fn item<S: AsRef<str>>(&self, path: &[S]) -> Option<&Item> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key.as_ref()))
    }

    pub fn item_mut<S: AsRef<str>>(&mut self, path: &[S]) -> Option<&mut Item> {
        path.iter().try_fold(self.document.as_item_mut(), |item, key| item.as_table_like_mut()?.get_mut(key.as_ref()))
    }

    pub fn string(&self, path: &[&str]) -> Option<&str> {
        self.item(path)?.as_str()
    }

    pub fn boolean(&self, path: &[&str]) -> Option<bool> {
        self.item(path)?.as_bool()
    }

    pub fn strings<'a>(&'a self, path: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
        self.item(path).and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn entries<'a>(&'a self, path: &[&str]) -> impl Iterator<Item = (&'a str, &'a Item)> + use<'a> {
        self.item(path).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
    }

    /// The same whichever of TOML's spellings was used. Null if it is absent.
    pub fn json<S: AsRef<str>>(&self, path: &[S]) -> Json {
        self.item(path).and_then(|item| item.clone().into_value().ok()).map_or(Json::Null, |value| to_json(&value))
    }

    /// Makes the table, and those above it, if need be.
    pub fn table<S: AsRef<str>>(&mut self, path: &[S]) -> Result<&mut dyn TableLike, Error> {
        let path: Vec<String> = path.iter().map(|key| key.as_ref().to_owned()).collect();
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, key) in path.iter().enumerate() {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
                self.made.push(path[..=depth].to_vec());
            }
            let not_a_table = || Error::unusable(&self.path, format!("`{}` must be a table", path[..=depth].join(".")));
            table = table.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(not_a_table)?;
        }
        Ok(table)
    }

    /// A comment beside an earlier value stays.
    pub fn set<S: AsRef<str>>(&mut self, path: &[S], mut value: Value) -> Result<(), Error> {
        let Some((key, parent)) = path.split_last() else { return Ok(()) };
        let table = self.table(parent)?;
        match table.get_mut(key.as_ref()).and_then(Item::as_value_mut) {
            Some(earlier) => {
                *value.decor_mut() = earlier.decor().clone();
                *earlier = value;
            }
            None => drop(table.insert(key.as_ref(), Item::Value(value))),
        }
        Ok(())
    }

    pub fn remove<S: AsRef<str>>(&mut self, path: &[S]) -> Option<Item> {
        let (key, parent) = path.split_last()?;
        self.item_mut(parent)?.as_table_like_mut()?.remove(key.as_ref())
    }
}

pub(super) fn to_json(value: &Value) -> Json {
    match value {
        Value::String(text) => text.value().as_str().into(),
        Value::Integer(number) => (*number.value()).into(),
        Value::Float(number) => (*number.value()).into(),
        Value::Boolean(flag) => (*flag.value()).into(),
        Value::Datetime(time) => time.value().to_string().into(),
        Value::Array(values) => values.iter().map(to_json).collect(),
        Value::InlineTable(table) => table.iter().map(|(key, value)| (key, to_json(value))).collect(),
    }
}
