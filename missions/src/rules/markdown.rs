//! Markdown as a list of blocks of plain text, each knowing what it stands under.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Heading(usize),
    Paragraph,
    Item,
    /// A table's first row. In a row, ` | ` parts the cells.
    Header,
    Row,
    /// A line of a code block.
    Code,
}

#[derive(Debug)]
pub struct Block {
    pub role: Role,
    /// Code spans keep their backticks, and line ends are kept.
    pub text: String,
    pub line: usize,
    /// The index of the list item, lead-in, table header or heading that it stands directly under.
    pub parent: Option<usize>,
    pub is_quoted: bool,
}

/// With no byte order mark or terminal colours, and one kind of line end and of space.
pub fn plain_lines(text: &str) -> String {
    let mut parts = text.trim_start_matches('\u{feff}').split("\x1b[");
    let first = parts.next();
    let uncoloured = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
    let text: String = first.into_iter().chain(uncoloured.map(|part| part.strip_prefix('m').unwrap_or(part))).collect();
    text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{a0}', '\u{202f}'], " ")
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    /// The block that text is being added to.
    open: Option<usize>,
    headings: Vec<(usize, usize)>,
    /// What the blocks of each list, item, table or code block that is open stand under.
    parents: Vec<Option<usize>>,
    /// The paragraph that has just ended, which may lead in to what comes next.
    lead_in: Option<usize>,
    quotes: usize,
}

impl Reader {
    fn parent(&self) -> Option<usize> {
        self.parents.last().copied().unwrap_or(self.headings.last().map(|&(_, index)| index))
    }

    fn begin(&mut self, role: Role, line: usize) -> usize {
        let block = Block { role, text: String::new(), line, parent: self.parent(), is_quoted: self.quotes > 0 };
        self.blocks.push(block);
        self.lead_in = None;
        *self.open.insert(self.blocks.len() - 1)
    }

    fn add(&mut self, text: &str, line: usize) {
        let index = self.open.unwrap_or_else(|| self.begin(Role::Paragraph, line));
        self.blocks[index].text.push_str(text);
    }

    fn nest(&mut self) {
        let parent = self.lead_in.take().or(self.parent());
        self.parents.push(parent);
        self.open = None;
    }
}

pub fn blocks(text: &str) -> Vec<Block> {
    let text = without_wrappers(&plain_lines(text));
    let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset: usize| ends.partition_point(|&end| end < offset) + 1;
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut reader, mut struck, mut in_code, mut in_comment) = (Reader::default(), 0, false, false);
    for (event, range) in Parser::new_ext(&text, options).into_offset_iter() {
        let line = line_at(range.start);
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                reader.headings.retain(|&(outer, _)| outer < level as usize);
                let index = reader.begin(Role::Heading(level as usize), line);
                reader.headings.push((level as usize, index));
            }
            // A loose list's item starts with a paragraph.
            Event::Start(Tag::Paragraph) if reader.open.is_some_and(|open| reader.blocks[open].text.is_empty()) => {}
            Event::Start(Tag::Paragraph) => drop(reader.begin(Role::Paragraph, line)),
            Event::End(TagEnd::Paragraph) => reader.lead_in = reader.open.take(),
            Event::Start(Tag::List(_) | Tag::Table(_)) => reader.nest(),
            Event::Start(Tag::CodeBlock(_)) => {
                reader.nest();
                in_code = true;
            }
            Event::Start(Tag::Item) => {
                let index = reader.begin(Role::Item, line);
                reader.parents.push(Some(index));
            }
            Event::Start(Tag::TableHead) => {
                let index = reader.begin(Role::Header, line);
                reader.parents.pop();
                reader.parents.push(Some(index));
            }
            Event::Start(Tag::TableRow) => drop(reader.begin(Role::Row, line)),
            Event::End(TagEnd::TableCell) => reader.add(" | ", line),
            Event::End(TagEnd::List(_) | TagEnd::Item | TagEnd::Table | TagEnd::CodeBlock) => {
                reader.parents.pop();
                (reader.open, reader.lead_in, in_code) = (None, None, false);
            }
            Event::End(TagEnd::Heading(_) | TagEnd::HtmlBlock) | Event::Rule => reader.open = None,
            Event::Start(Tag::BlockQuote(_)) => reader.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => reader.quotes -= 1,
            Event::Start(Tag::Strikethrough) => struck += 1,
            Event::End(TagEnd::Strikethrough) => struck -= 1,
            _ if struck > 0 => {}
            // `src/__tests__` and `src/*/gen/*` are not emphasis.
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {
                let (whole, after) = (&text[range.clone()], &text[range.end..]);
                let width = 1 + usize::from(matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)));
                let goes_on = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
                if text[..range.start].ends_with('/') || after.starts_with('/') || goes_on {
                    reader.add(whole.get(..width).unwrap_or_default(), line);
                }
            }
            Event::Text(code) if in_code => {
                for (offset, code) in code.lines().enumerate() {
                    reader.begin(Role::Code, line + offset);
                    reader.add(code, line);
                }
            }
            Event::Html(html) => reader.add(&without_tags(&html, &mut in_comment), line),
            Event::InlineHtml(tag) if tag.ends_with("code>") => reader.add("`", line),
            // Such as `src/<name>/`.
            Event::InlineHtml(tag) if text[..range.start].ends_with('/') => reader.add(&tag, line),
            Event::Text(words) => reader.add(&words, line),
            Event::Code(code) => reader.add(&format!("`{}`", code.replace('`', "'")), line),
            Event::SoftBreak | Event::HardBreak => reader.add("\n", line),
            _ => {}
        }
    }
    reader.blocks
}

/// Instructions are often wrapped in tags of the writer's own, which would hide the Markdown in them.
fn without_wrappers(text: &str) -> String {
    let mut in_example = false;
    let line = |line| {
        let tag = str::trim(line).strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let tag = tag.filter(|name| name.chars().all(|c| c.is_alphanumeric() || "/_-".contains(c)));
        if let Some(tag) = tag.filter(|tag| tag.to_lowercase().contains("example")) {
            in_example = !tag.starts_with('/');
        }
        if tag.is_some() || in_example { "" } else { line }
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// What is in a comment has been taken out of force.
fn without_tags(mut html: &str, in_comment: &mut bool) -> String {
    let mut text = String::new();
    while let Some(at) = if *in_comment { Some(0) } else { html.find('<') } {
        text.push_str(&html[..at]);
        *in_comment |= html[at..].starts_with("<!--");
        let Some((tag, rest)) = html[at..].split_once(if *in_comment { "-->" } else { ">" }) else {
            return text + "\n";
        };
        text.extend(tag.ends_with("code").then_some('`'));
        (html, *in_comment) = (rest, false);
    }
    text + html
}
