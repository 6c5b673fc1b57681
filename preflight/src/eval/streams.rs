//! Standard input and output, as text that is partly known.

use std::cell::RefCell;
use std::rc::Rc;

use crate::limits::{MAX_ALTERNATIVES, MAX_VALUE_BYTES};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Input {
    /// Whatever the command was started with.
    #[default]
    Inherited,
    /// One of these texts, each read up to an offset.
    Text(Vec<(Rc<str>, usize)>),
}

impl Input {
    pub fn of(texts: impl IntoIterator<Item = impl Into<Rc<str>>>) -> Self {
        Self::Text(texts.into_iter().map(|text| (text.into(), 0)).collect())
    }

    pub fn unknown() -> Self {
        Self::of([text::unknown()])
    }

    /// How much has been read, to tell that a loop is getting on.
    pub fn position(&self) -> usize {
        match self {
            Self::Inherited => 0,
            Self::Text(texts) => texts.iter().map(|(_, at)| *at).min().unwrap_or(0),
        }
    }

    pub fn join(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Inherited, Self::Inherited) => {}
            (Self::Text(ours), Self::Text(theirs)) => {
                for one in theirs {
                    if !ours.iter().any(|(text, at)| *at == one.1 && (Rc::ptr_eq(text, &one.0) || *text == one.0)) {
                        ours.push(one.clone());
                    }
                }
                if ours.len() > MAX_ALTERNATIVES {
                    *self = Self::of([text::covering(&ours.iter().map(|(text, at)| &text[*at..]).collect::<Vec<_>>())]);
                }
            }
            _ => *self = Self::unknown(),
        }
    }
}

/// The start of a buffer that copies share, so that appending to the longest copy moves nothing.
#[derive(Debug, Clone, Default)]
pub struct Written {
    buffer: Rc<RefCell<String>>,
    length: usize,
}

impl Written {
    fn text(&self) -> String {
        self.buffer.borrow()[..self.length].to_owned()
    }

    fn push(&mut self, text: &str) {
        let shared = self.buffer.borrow()[self.length..].starts_with(text);
        if !shared {
            if self.buffer.borrow().len() != self.length {
                self.buffer = Rc::new(self.text().into());
            }
            self.buffer.borrow_mut().push_str(text);
        }
        self.length += text.len();
    }

    fn same_as(&self, other: &Self) -> bool {
        self.length == other.length
            && (Rc::ptr_eq(&self.buffer, &other.buffer)
                || self.buffer.borrow()[..self.length] == other.buffer.borrow()[..other.length])
    }
}

#[derive(Debug, Clone, Default)]
pub enum Output {
    /// The agent reads it.
    #[default]
    Shown,
    Discarded,
    /// One of these has been written so far.
    Captured(Vec<Written>),
}

impl Output {
    pub fn capture() -> Self {
        Self::Captured(vec![Written::default()])
    }

    fn holding(text: &str) -> Self {
        let mut output = Self::capture();
        output.push(text);
        output
    }

    pub fn is_captured(&self) -> bool {
        matches!(self, Self::Captured(_))
    }

    pub fn push(&mut self, text: &str) {
        let Self::Captured(alternatives) = self else { return };
        for written in alternatives {
            // Unknown text twice over is no more unknown.
            let is_repeat = || {
                text.chars().all(|c| c == text::ANY) && written.buffer.borrow()[..written.length].ends_with(text::ANY)
            };
            if written.length + text.len() > MAX_VALUE_BYTES {
                let summary = text::derived_from(&(written.text() + text));
                *written = Written::default();
                written.push(&summary);
            } else if !is_repeat() {
                written.push(text);
            }
        }
    }

    pub fn texts(&self) -> Vec<String> {
        match self {
            Self::Captured(alternatives) => alternatives.iter().map(Written::text).collect(),
            Self::Shown | Self::Discarded => vec![String::new()],
        }
    }

    pub fn join(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Captured(ours), Self::Captured(theirs)) => {
                for one in theirs {
                    if !ours.iter().any(|written| written.same_as(one)) {
                        ours.push(one.clone());
                    }
                }
                if ours.len() > MAX_ALTERNATIVES {
                    *self = Self::holding(&text::covering(&self.texts()));
                }
            }
            (Self::Captured(_), _) | (_, Self::Captured(_)) => *self = Self::holding(&text::unknown()),
            (_, Self::Shown) => *self = Self::Shown,
            (_, Self::Discarded) => {}
        }
    }
}
