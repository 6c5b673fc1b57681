//! Shell patterns, as `case`, globs, `find -name` and policy files use them.

use crate::limits::MAX_MATCH_WORK;
use crate::text::{self, DIGITS, FRESH};

#[derive(Debug, Clone)]
enum Token {
    Char(char),
    One,
    Star,
    Digits,
    Class {
        negated: bool,
        members: Vec<Member>,
    },
    /// `@(a|b)` and the other extended forms, by their leading character.
    Group(char, Vec<Vec<Token>>),
}

#[derive(Debug, Clone)]
enum Member {
    Range(char, char),
    Named(String),
}

/// A hole in a pattern matches whatever it might stand for.
#[derive(Debug, Clone)]
pub struct Pattern(Vec<Token>);

/// Deeper extended groups than this are read as `*`, which matches more.
const MAX_GROUP_DEPTH: usize = 2;

/// Whether matching `pattern` against `text` is quick. Where it is not, callers leave the result unknown.
pub fn is_affordable(pattern: &str, text: &str) -> bool {
    let groups = pattern.matches('(').count().min(MAX_GROUP_DEPTH) as u32;
    text.len().saturating_pow(1 + groups).saturating_mul(pattern.len()) <= MAX_MATCH_WORK
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\*?[]()|".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// For a pattern that is used once. Most of policy's are plain names or have one `*`, and need no compiling.
pub fn matches(pattern: &str, text: &str) -> bool {
    if pattern.contains(['?', '[', '\\', '(']) || !pattern.is_ascii() {
        return Pattern::new(pattern).matches(text);
    }
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, end)) if !end.contains('*') => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        Some(_) => Pattern::new(pattern).matches(text),
    }
}

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        Self(tokens(&pattern.chars().collect::<Vec<_>>(), 0))
    }

    /// The one text that this matches, if it has no wildcard.
    pub fn literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Char(c) = token { Some(*c) } else { None }).collect()
    }

    /// Whether a leading dot is spelt out, as a glob needs to match a hidden file.
    pub fn names_dot(&self) -> bool {
        fn leads(tokens: &[Token]) -> bool {
            match tokens.first() {
                Some(Token::Char('.')) => true,
                Some(Token::Group(kind, options)) => *kind != '!' && options.iter().any(|option| leads(option)),
                _ => false,
            }
        }
        leads(&self.0)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.prefixes(&text.chars().collect::<Vec<_>>()).last() == Some(&true)
    }

    /// For each length, whether the first that many characters of `text` match.
    pub fn prefixes(&self, text: &[char]) -> Vec<bool> {
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        advance(&self.0, text, reached)
    }

    /// The pattern that matches the reverse of what this matches.
    pub fn reversed(&self) -> Self {
        fn reverse(tokens: &[Token]) -> Vec<Token> {
            let flip = |token: &Token| match token {
                Token::Group(kind, options) => Token::Group(*kind, options.iter().map(|it| reverse(it)).collect()),
                other => other.clone(),
            };
            tokens.iter().rev().map(flip).collect()
        }
        Self(reverse(&self.0))
    }
}

/// From the positions in `reached`, the positions that matching `tokens` can end at. It never backtracks.
fn advance(tokens: &[Token], text: &[char], mut reached: Vec<bool>) -> Vec<bool> {
    for token in tokens {
        let Some(first) = reached.iter().position(|&at| at) else { break };
        match token {
            Token::Star => reached[first..].fill(true),
            Token::Group(kind, options) => reached = advance_group(*kind, options, text, &reached),
            _ => {
                let mut before = std::mem::take(&mut reached[first]);
                for (at, &c) in text.iter().enumerate().skip(first) {
                    let from = before || matches!(token, Token::Digits) && reached[at];
                    before = std::mem::replace(&mut reached[at + 1], from && accepts(token, c));
                }
            }
        }
    }
    reached
}

fn advance_group(kind: char, options: &[Vec<Token>], text: &[char], from: &[bool]) -> Vec<bool> {
    let mut reached = if "?*".contains(kind) { from.to_vec() } else { vec![false; from.len()] };
    for start in 0..from.len() {
        if !(from[start] || "+*".contains(kind) && reached[start]) {
            continue;
        }
        let mut only = vec![false; from.len()];
        only[start] = true;
        let ends: Vec<_> = options.iter().map(|option| advance(option, text, only.clone())).collect();
        for end in start..from.len() {
            reached[end] |= ends.iter().any(|ends| ends[end]) != (kind == '!');
        }
    }
    reached
}

fn accepts(token: &Token, c: char) -> bool {
    match token {
        Token::Char(wanted) => *wanted == c,
        Token::Digits => c.is_ascii_digit(),
        Token::Class { negated, members } => *negated != members.iter().any(|member| member.has(c)),
        _ => true,
    }
}

impl Member {
    fn has(&self, c: char) -> bool {
        match self {
            Self::Range(low, high) => (*low..=*high).contains(&c),
            Self::Named(name) => match name.as_str() {
                "alnum" => c.is_alphanumeric(),
                "alpha" => c.is_alphabetic(),
                "blank" => c == ' ' || c == '\t',
                "cntrl" => c.is_control(),
                "digit" => c.is_ascii_digit(),
                "lower" => c.is_lowercase(),
                "punct" => c.is_ascii_punctuation(),
                "space" => c.is_whitespace(),
                "upper" => c.is_uppercase(),
                "xdigit" => c.is_ascii_hexdigit(),
                _ => !c.is_control(),
            },
        }
    }
}

fn tokens(mut rest: &[char], depth: usize) -> Vec<Token> {
    let mut tokens = Vec::new();
    // Once a search for a closer fails, later ones would too.
    let (mut classes_close, mut groups_close) = (true, true);
    while let [c, after @ ..] = rest {
        let opens_group = groups_close && "@?*+!".contains(*c) && after.first() == Some(&'(');
        let special = if opens_group {
            group(*c, &after[1..], depth).or_else(|| {
                groups_close = false;
                None
            })
        } else if *c == '[' && classes_close {
            class(after).or_else(|| {
                classes_close = false;
                None
            })
        } else {
            None
        };
        let (token, after) = special.unwrap_or_else(|| match (*c, after) {
            ('\\', [escaped, after @ ..]) => (Token::Char(*escaped), after),
            ('*', _) => (Token::Star, after),
            ('?', _) => (Token::One, after),
            (DIGITS, _) => (Token::Digits, after),
            (c, _) if c != FRESH && text::is_hole(c) => (Token::Star, after),
            (c, _) => (Token::Char(c), after),
        });
        tokens.push(token);
        rest = after;
    }
    tokens
}

fn group(kind: char, inside: &[char], depth: usize) -> Option<(Token, &[char])> {
    let (mut options, mut start, mut open, mut at) = (Vec::new(), 0, 0usize, 0);
    loop {
        match *inside.get(at)? {
            '\\' => at += 1,
            '(' => open += 1,
            ')' if open > 0 => open -= 1,
            c @ ('|' | ')') if open == 0 => {
                options.push(&inside[start..at]);
                start = at + 1;
                if c == ')' {
                    let parsed = || options.iter().map(|option| tokens(option, depth + 1)).collect();
                    let token = if depth < MAX_GROUP_DEPTH { Token::Group(kind, parsed()) } else { Token::Star };
                    return Some((token, &inside[start..]));
                }
            }
            _ => {}
        }
        at += 1;
    }
}

fn class(inside: &[char]) -> Option<(Token, &[char])> {
    let negated = matches!(inside.first(), Some('!' | '^'));
    let mut rest = &inside[usize::from(negated)..];
    let mut members = Vec::new();
    loop {
        let (member, after) = match rest {
            [']', after @ ..] if !members.is_empty() => return Some((Token::Class { negated, members }, after)),
            ['[', ':', after @ ..] if let Some(end) = after.windows(2).take(8).position(|pair| pair == [':', ']']) => {
                (Member::Named(after[..end].iter().collect()), &after[end + 2..])
            }
            ['\\', c, after @ ..] => (Member::Range(*c, *c), after),
            [low, '-', high, after @ ..] if *high != ']' => (Member::Range(*low, *high), after),
            [c, after @ ..] => (Member::Range(*c, *c), after),
            [] => return None,
        };
        members.push(member);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_bash_does() {
        let cases = [
            ("*.log", "a.log", true),
            ("*.log", "a.logs", false),
            ("a*b*c", "aXbXbc", true),
            (".[!.]*", ".git", true),
            (".[!.]*", "..", false),
            ("[[:digit:]]?", "1a", true),
            ("[]a]", "]", true),
            ("[a", "[a", true),
            ("\\*", "a", false),
            ("!(src|docs)", "src", false),
            ("!(src|docs)", "srcs", true),
            ("+(ab).@(x|y)", "abab.y", true),
            ("?(a)b", "aab", false),
            ("v\u{fdd3}.txt", "v12.txt", true),
            ("v\u{fdd3}.txt", "v.txt", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(Pattern::new(pattern).matches(text), expected, "{pattern} on {text}");
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }
}
