//! A word after expansion, which remembers how it was written.

use std::rc::Rc;

use crate::Span;
use crate::effect::Scope;

/// A piece of code that is being evaluated: the command itself, or text or a file that it runs.
#[derive(Debug, Clone)]
pub struct Source {
    pub text: Rc<str>,
    /// The part of the command that leads here. `None` for the command itself.
    pub anchor: Option<Span>,
    /// The file that this is, or is quoted in.
    pub file: Option<Rc<str>>,
    /// Where in that file it is quoted.
    pub line: Option<usize>,
    /// It is code behind the command. What cannot be resolved here is opaque, not blocked.
    pub followed: bool,
}

impl Source {
    /// The same code, reached from `caller`.
    pub fn anchored_at(self: &Rc<Self>, caller: &Spelling) -> Rc<Self> {
        if self.anchor.is_none() {
            self.clone()
        } else {
            Rc::new(Self { anchor: Some(caller.in_command()), ..(**self).clone() })
        }
    }
}

#[derive(Debug, Clone)]
pub struct Spelling {
    pub source: Rc<Source>,
    pub span: Span,
}

impl Spelling {
    pub fn written(&self) -> &str {
        self.source.text.get(self.span.start..self.span.end).unwrap_or_default()
    }

    /// The part of the command itself to underline.
    pub fn in_command(&self) -> Span {
        self.source.anchor.unwrap_or(self.span)
    }

    fn line(&self) -> usize {
        let before = self.source.text.bytes().take(self.span.start);
        self.source.line.unwrap_or_else(|| before.filter(|&byte| byte == b'\n').count() + 1)
    }

    /// `file:line`, if this is in a file.
    pub fn via(&self) -> Option<String> {
        self.source.file.as_ref().map(|file| format!("{file}:{}", self.line()))
    }

    /// The source of `text`, which is run from here as `eval` or `sh -c` runs it.
    pub fn quoting(&self, text: Rc<str>) -> Rc<Source> {
        let Source { file, followed, .. } = &*self.source;
        let line = file.as_ref().map(|_| self.line());
        Rc::new(Source { text, anchor: Some(self.in_command()), file: file.clone(), line, followed: *followed })
    }

    /// The source of code behind the command, in `file`, that is run from here.
    pub fn following(&self, file: &str, text: Rc<str>) -> Rc<Source> {
        Rc::new(Source { text, anchor: Some(self.in_command()), file: Some(file.into()), line: None, followed: true })
    }

    /// All of `source`.
    pub fn whole(source: Rc<Source>) -> Self {
        Self { span: Span { start: 0, end: source.text.len() }, source }
    }
}

#[derive(Debug, Clone)]
pub struct Arg {
    /// May have holes: see [`crate::text`].
    pub text: String,
    pub spelling: Spelling,
    pub scope: Scope,
}

impl Arg {
    pub fn new(text: impl Into<String>, spelling: &Spelling) -> Self {
        Self { text: text.into(), spelling: spelling.clone(), scope: Scope::Named }
    }

    /// Other text that comes of this argument, and is blamed on it.
    pub fn with(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), spelling: self.spelling.clone(), scope: self.scope }
    }

    pub fn swept(mut self) -> Self {
        self.scope = self.scope.max(Scope::Swept);
        self
    }

    /// The last component, without trailing slashes.
    pub fn file_name(&self) -> &str {
        self.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }
}

impl AsRef<str> for Arg {
    fn as_ref(&self) -> &str {
        &self.text
    }
}
