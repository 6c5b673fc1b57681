//! Truth, comparison and arithmetic.

use std::rc::Rc;

use super::{Machine, Role, Value};
use crate::languages::Language;
use crate::languages::syntax::Operator;
use crate::text;

/// The longest regular expression that is compiled.
const MAX_PATTERN_BYTES: usize = 512;

impl Machine<'_, '_> {
    pub fn truth(&self, value: &Value) -> Option<bool> {
        match value {
            Value::Unknown(_) | Value::More | Value::Library(_) => None,
            Value::Null => Some(false),
            Value::Bool(value) => Some(*value),
            _ if self.language == Language::Ruby => Some(true),
            Value::Number(number) => Some(*number != 0),
            Value::Text(text) => text::is_empty(text).map(|is_empty| !is_empty),
            Value::List(list) if !self.language.is_javascript() => {
                let items = &self.lists[*list];
                if items.iter().any(|item| !item.is_unknown()) {
                    Some(true)
                } else {
                    self.length(value).map(|it| it > 0)
                }
            }
            Value::Object(object) if self.language == Language::Python && self.objects[*object].role == Role::Map => {
                self.length(value).map(|length| length > 0)
            }
            _ => Some(true),
        }
    }

    pub fn negate(&self, value: &Value) -> Value {
        self.answer(self.truth(value).map(|holds| !holds), std::slice::from_ref(value))
    }

    /// The answer to a question about `sources`.
    pub fn answer(&self, answer: Option<bool>, sources: &[Value]) -> Value {
        answer.map_or_else(|| self.concluded(sources), Value::Bool)
    }

    pub fn operate(&mut self, operator: Operator, left: &Value, right: &Value) -> Value {
        let both = [left.clone(), right.clone()];
        let arithmetic =
            |apply: fn(i64, i64) -> Option<i64>| apply(left.as_number()?, right.as_number()?).map(Value::Number);
        let value = match (operator, left, right) {
            (Operator::Equal, ..) => return self.answer(left.equals(right), &both),
            (Operator::Less, Value::Number(left), Value::Number(right)) => Some(Value::Bool(left < right)),
            (Operator::In, ..) => {
                let contains = self.contains(right, left);
                return self.answer(contains, &both);
            }
            (Operator::Less, ..) => return self.concluded(&both),
            (Operator::Matches, text, Value::Regex(pattern)) | (Operator::Matches, Value::Regex(pattern), text) => {
                let matches = self.matches(pattern, text);
                return self.answer(matches, &both);
            }
            (Operator::Add, Value::List(_), _) | (Operator::Add, _, Value::List(_)) => {
                let items = [self.items(left), self.items(right)].concat();
                Some(self.list(items))
            }
            (Operator::Subtract, Value::List(_), Value::List(_)) => {
                let mut items = self.items(left);
                items.retain(|item| self.contains(right, item) == Some(false));
                Some(self.list(items))
            }
            (Operator::Divide, Value::Path(_), _) | (Operator::Divide, _, Value::Path(_)) => Some(self.path(&both)),
            (Operator::Add, Value::Path(_), _) if self.language == Language::Ruby => Some(self.path(&both)),
            (Operator::Add, ..) if left.as_text().or(right.as_text()).is_some() => Some(self.concatenate(&both, "")),
            (Operator::Add, ..) => arithmetic(i64::checked_add),
            (Operator::Subtract, ..) => arithmetic(i64::checked_sub),
            (Operator::Multiply, ..) => arithmetic(i64::checked_mul),
            (Operator::Remainder, Value::Text(format), _) => {
                let values = self.flattened(&both[1..]);
                Some(self.format(format, &values))
            }
            (Operator::Remainder, ..) => arithmetic(i64::checked_rem),
            (Operator::Divide | Operator::Matches, ..) => None,
        };
        value.unwrap_or_else(|| self.derived(&both))
    }

    /// `format` with `values` in place of each `%s` or `%d`.
    pub fn format(&mut self, format: &str, values: &[Value]) -> Value {
        let (mut pieces, mut values) = (format.split('%'), values.iter());
        let mut parts = vec![Value::text(pieces.next().unwrap_or_default())];
        for piece in pieces {
            let Some((rest, value)) = piece.strip_prefix(['s', 'd']).zip(values.next()) else {
                return self.derived(&[parts, values.cloned().collect()].concat());
            };
            parts.extend([value.clone(), Value::text(rest)]);
        }
        self.concatenate(&parts, "")
    }

    pub fn contains(&mut self, container: &Value, item: &Value) -> Option<bool> {
        match container {
            Value::Text(whole) => {
                self.run.spend(whole.len() / 256);
                if whole.contains(item.known()?) { Some(true) } else { text::is_known(whole).then_some(false) }
            }
            Value::Library(name) if &**name == "env" => Some(!self.member(container, item.known()?).is_null()),
            _ => any(self.items(container).iter().map(|candidate| candidate.equals(item))),
        }
    }

    pub fn regex(&mut self, pattern: &Rc<str>) -> Option<&regex_lite::Regex> {
        if !self.regexes.contains_key(pattern) {
            self.run.spend(100);
            let is_plain = pattern.len() <= MAX_PATTERN_BYTES && text::is_known(pattern);
            let compile = || regex_lite::RegexBuilder::new(pattern).size_limit(1 << 16).build().ok();
            self.regexes.insert(pattern.clone(), is_plain.then(compile).flatten());
        }
        self.regexes.get(pattern)?.as_ref()
    }

    pub fn matches(&mut self, pattern: &Rc<str>, text: &Value) -> Option<bool> {
        let text = text.known().filter(|text| text.len() <= 4096)?;
        self.run.spend(text.len() / 16);
        Some(self.regex(pattern)?.is_match(text))
    }
}

/// Whether any of `answers` is yes, if that can be told.
pub fn any(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut all_known = true;
    for answer in answers {
        if answer == Some(true) {
            return answer;
        }
        all_known &= answer.is_some();
    }
    all_known.then_some(false)
}
