//! A JSON settings file, edited by key path with its comments and layout kept.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value as Json;

use crate::setup::Error;

const BOM: &str = "\u{feff}";

/// What an agent accepts beyond plain JSON.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub(crate) bom: bool,
    pub(crate) comments: bool,
    pub(crate) trailing_commas: bool,
}

impl Syntax {
    pub(crate) const ANY: Self = Self { bom: true, comments: true, trailing_commas: true };
}

pub struct Settings {
    pub(crate) path: PathBuf,
    root: CstRootNode,
    bom: bool,
    /// The objects and lists that edits had to make.
    pub(crate) made: Vec<Vec<String>>,
}

/// Null if the file is missing or is not JSON, as an agent then passes over it too.
pub(crate) fn read_json(path: &Path) -> Json {
    let text = fs::read_to_string(path).ok();
    text.and_then(|text| Settings::parse(path, &text, Syntax::ANY).ok()).map_or(Json::Null, |settings| settings.json())
}

pub(crate) fn elements(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Settings {
    pub(crate) fn parse(path: &Path, text: &str, syntax: Syntax) -> Result<Self, Error> {
        let bom = text.starts_with(BOM);
        if bom && !syntax.bom {
            return Err(Error::unusable(path, "it starts with a byte-order mark"));
        }
        let options = ParseOptions {
            allow_comments: syntax.comments,
            allow_trailing_commas: syntax.trailing_commas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text.strip_prefix(BOM).unwrap_or(text), &options);
        let root = root.map_err(|error| Error::unusable(path, error))?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(Error::unusable(path, "it must hold a JSON object"));
        }
        Ok(Self { path: path.to_owned(), root, bom, made: Vec::new() })
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", if self.bom { BOM } else { "" }, self.root)
    }

    pub(crate) fn json(&self) -> Json {
        self.root.to_serde_value().unwrap_or_default()
    }

    pub(crate) fn node<S: AsRef<str>>(&self, path: &[S]) -> Option<CstNode> {
        path.iter().try_fold(self.root.value()?, |node, key| node.as_object()?.get(key.as_ref())?.value())
    }

    pub(crate) fn get<S: AsRef<str>>(&self, path: &[S]) -> Option<Json> {
        self.node(path)?.to_serde_value()
    }

    /// The object that holds the last key of `path`, made if need be.
    fn parent(&mut self, path: &[String]) -> Result<CstObject, Error> {
        let mut object = self.root.object_value_or_set();
        for (depth, key) in path.iter().enumerate() {
            let fault = |what| Error::unusable(&self.path, format!("`{}` {what}", path[..=depth].join(".")));
            let count = object.properties().iter().filter(|it| it.decoded_name().as_ref() == Some(key)).count();
            // An agent would read the last, and the edit go to the first.
            if count > 1 {
                return Err(fault("is there twice"));
            }
            if depth + 1 < path.len() {
                object = object.object_value_or_create(key).ok_or_else(|| fault("must be an object"))?;
                self.made.extend((count == 0).then(|| path[..=depth].to_vec()));
            }
        }
        Ok(object)
    }

    pub(crate) fn set(&mut self, path: &[String], value: &Json) -> Result<(), Error> {
        let (parent, key) = (self.parent(path)?, path.last().map_or("", String::as_str));
        match parent.get(key) {
            Some(property) if property.to_serde_value().as_ref() == Some(value) => {}
            Some(property) => property.set_value(to_cst(value)),
            None => drop(parent.append(key, to_cst(value))),
        }
        Ok(())
    }

    /// Adds to the list at `path`, made if need be.
    pub(crate) fn push(&mut self, path: &[String], value: &Json) -> Result<(), Error> {
        let (parent, key) = (self.parent(path)?, path.last().map_or("", String::as_str));
        self.made.extend(parent.get(key).is_none().then(|| path.to_vec()));
        let not_a_list = || Error::unusable(&self.path, format!("`{}` must be a list", path.join(".")));
        parent.array_value_or_create(key).ok_or_else(not_a_list)?.append(to_cst(value));
        Ok(())
    }

    pub(crate) fn remove(&self, path: &[String]) -> Option<()> {
        let (key, parent) = path.split_last()?;
        self.node(parent)?.as_object()?.get(key)?.remove();
        Some(())
    }
}

fn to_cst(value: &Json) -> CstInputValue {
    match value {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => CstInputValue::Bool(*flag),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => CstInputValue::String(text.clone()),
        Json::Array(values) => CstInputValue::Array(values.iter().map(to_cst).collect()),
        Json::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), to_cst(value))).collect())
        }
    }
}
