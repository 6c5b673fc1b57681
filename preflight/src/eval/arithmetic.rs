//! Shell arithmetic, on numbers that may be unknown.

use super::{Run, State, Value};
use crate::limits::MAX_NESTING;
use crate::text;

/// Loosest first. Within a level, and before any prefix of it, the longer spelling comes first.
const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["**"],
];
const DOUBLED: [&str; 5] = ["||", "&&", "<<", ">>", "**"];

type Number = Option<i64>;

struct Calculator<'r, 'a> {
    run: &'r mut Run<'a>,
    state: &'r mut State,
    rest: &'r str,
    depth: usize,
    /// This operand may not be evaluated, so what it assigns is unknown.
    conditional: bool,
}

impl Run<'_> {
    /// The expression's value, if it can be told. Its assignments are made either way.
    pub(super) fn arithmetic(&mut self, state: &mut State, expression: &str) -> Number {
        if expression.trim().is_empty() {
            return Some(0);
        }
        let mut calculator = Calculator { run: self, state, rest: expression, depth: 0, conditional: false };
        let value = calculator.sequence();
        value.filter(|_| calculator.rest.trim().is_empty())
    }
}

fn literal(text: &str) -> Number {
    match text.split_once('#') {
        Some((base, digits)) => {
            i64::from_str_radix(digits, base.parse().ok().filter(|base| (2..=36).contains(base))?).ok()
        }
        None if text.starts_with("0x") => i64::from_str_radix(&text[2..], 16).ok(),
        None => i64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

fn apply(operator: &str, left: Number, right: Number) -> Number {
    let (left, right) = (left?, right?);
    let shift = u32::try_from(right).ok();
    match operator {
        "+" => Some(left.wrapping_add(right)),
        "-" => Some(left.wrapping_sub(right)),
        "*" => Some(left.wrapping_mul(right)),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "**" => left.checked_pow(shift?),
        "<<" => left.checked_shl(shift?),
        ">>" => left.checked_shr(shift?),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "&&" => Some((left != 0 && right != 0).into()),
        "||" => Some((left != 0 || right != 0).into()),
        comparison => compare(comparison, left, right).map(i64::from),
    }
}

pub fn compare(operator: &str, left: i64, right: i64) -> Option<bool> {
    Some(match operator {
        "==" | "-eq" => left == right,
        "!=" | "-ne" => left != right,
        "<" | "-lt" => left < right,
        "<=" | "-le" => left <= right,
        ">" | "-gt" => left > right,
        ">=" | "-ge" => left >= right,
        _ => return None,
    })
}

impl<'r> Calculator<'r, '_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn sequence(&mut self) -> Number {
        let mut value = self.ternary();
        while self.eat(",") {
            value = self.ternary();
        }
        value
    }

    fn ternary(&mut self) -> Number {
        let condition = self.binary(0);
        if !self.eat("?") {
            return condition;
        }
        self.conditional = true;
        let chosen = self.deeper(Self::ternary);
        let other = self.eat(":").then(|| self.deeper(Self::ternary))?;
        if condition? == 0 { other } else { chosen }
    }

    fn deeper(&mut self, evaluate: fn(&mut Self) -> Number) -> Number {
        self.depth += 1;
        let value = (self.depth <= MAX_NESTING).then(|| evaluate(self)).flatten();
        self.depth -= 1;
        value
    }

    fn binary(&mut self, level: usize) -> Number {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut value = self.binary(level + 1);
        loop {
            let rest = self.rest.trim_start();
            let is_next = |operator: &&&str| {
                rest.starts_with(**operator)
                    && (operator.len() > 1 || !DOUBLED.iter().any(|longer| rest.starts_with(longer)))
            };
            let Some(operator) = operators.iter().find(is_next) else { return value };
            self.eat(operator);
            self.conditional |= level < 2;
            value = apply(operator, value, self.binary(level + 1));
        }
    }

    fn unary(&mut self) -> Number {
        for (token, change) in [("++", "+"), ("--", "-")] {
            if self
                .rest
                .trim_start()
                .strip_prefix(token)
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '_'))
            {
                self.eat(token);
                let name = self.word();
                let value = apply(change, self.read(name), Some(1));
                return self.write(name, value);
            }
        }
        if self.eat("(") {
            let value = self.deeper(Self::sequence);
            return self.eat(")").then_some(value)?;
        }
        match ["-", "+", "!", "~"].into_iter().find(|token| self.eat(token)) {
            Some("-") => self.deeper(Self::unary).map(i64::wrapping_neg),
            Some("!") => self.deeper(Self::unary).map(|value| (value == 0).into()),
            Some("~") => self.deeper(Self::unary).map(|value| !value),
            Some(_) => self.deeper(Self::unary),
            None => self.operand(),
        }
    }

    fn word(&mut self) -> &'r str {
        let rest = self.rest.trim_start();
        let end =
            rest.find(|c: char| !(c.is_alphanumeric() || "_#".contains(c) || text::is_hole(c))).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    fn operand(&mut self) -> Number {
        let name = self.word();
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            return literal(name);
        }
        if self.eat("[") {
            self.deeper(Self::sequence);
            self.eat("]");
            return None;
        }
        if let Some(change) =
            [("++", "+"), ("--", "-")].into_iter().find_map(|(token, change)| self.eat(token).then_some(change))
        {
            let before = self.read(name);
            self.write(name, apply(change, before, Some(1)));
            return before;
        }
        let rest = self.rest.trim_start();
        let assigns = |operator: &&str| {
            rest.strip_prefix(*operator).is_some_and(|rest| rest.starts_with('=') && !rest.starts_with("=="))
        };
        let Some(operator) = ["", "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"].into_iter().find(assigns) else {
            return self.read(name);
        };
        self.rest = &rest[operator.len() + 1..];
        let right = self.deeper(Self::ternary);
        let value = if operator.is_empty() { right } else { apply(operator, self.read(name), right) };
        self.write(name, value)
    }

    fn read(&mut self, name: &str) -> Number {
        if matches!(
            name,
            "RANDOM" | "SRANDOM" | "SECONDS" | "EPOCHSECONDS" | "LINENO" | "UID" | "EUID" | "BASHPID" | "PPID"
        ) {
            return None;
        }
        let value = self.run.value(self.state, name);
        let text = value.first().unwrap_or_default().trim();
        if text.is_empty() {
            Some(0)
        } else {
            text.strip_prefix('-').map_or_else(|| literal(text), |text| literal(text).map(i64::wrapping_neg))
        }
    }

    fn write(&mut self, name: &str, value: Number) -> Number {
        let stored = value.filter(|_| !self.conditional).map_or(text::DIGITS.to_string(), |value| value.to_string());
        self.run.assign(self.state, name, Value::scalar(stored));
        value
    }
}
