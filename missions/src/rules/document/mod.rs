//! The rules in a whole text, where a heading, a lead-in or a neighbouring sentence may complete or qualify one.

mod reach;

use std::cell::OnceCell;
use std::collections::HashSet;

use groundstop_policies::{PathSet, RuleKind};

use super::kinds;
use super::markdown::{Block, Role};
use super::naming::Namer;
use super::sentence::{self, Act, Ban, Target, has_condition};
use super::wording::{self as says, is_one_of};
use super::words::{self, Sentence};
use reach::list_goes_on;

/// How far up its lists and headings a block looks.
const MAX_DEPTH: usize = 12;

pub struct Drawn {
    pub line: usize,
    pub text: String,
    pub kind: RuleKind,
}

/// What a heading or lead-in makes of the blocks under it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lead {
    /// "Do not modify:"
    Paths(Act),
    /// "Never:"
    Acts,
    /// "Ask first:"
    Review,
    /// It says nothing of them, and lets an outer one through.
    Neutral,
    Closed,
}

#[derive(Clone)]
struct Heading {
    lead: Lead,
    text: String,
    is_conditional: bool,
    is_for_one_task: bool,
    by_tool: bool,
    names_paths: bool,
}

pub struct Document<'a> {
    pub blocks: &'a [Block],
    namer: Namer<'a>,
    headings: Vec<OnceCell<Heading>>,
    new_things: OnceCell<HashSet<String>>,
}

impl<'a> Document<'a> {
    pub fn new(blocks: &'a [Block], namer: Namer<'a>) -> Self {
        Self { blocks, namer, headings: vec![OnceCell::new(); blocks.len()], new_things: OnceCell::new() }
    }

    pub fn rules(&self) -> Vec<Drawn> {
        let mut drawn = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            let over = self.above(block).map(|at| self.heading(at)).find(|it| it.lead != Lead::Neutral);
            let over = over.filter(|it| it.lead != Lead::Closed && !matches!(block.role, Role::Heading(_)));
            let has_children = self.blocks.get(index + 1).is_some_and(|next| next.parent == Some(index));
            match block.role {
                Role::Header => {}
                Role::Row => self.row(block, over, &mut drawn),
                Role::Code => {
                    let is_listed = |it: &&Heading| matches!(it.lead, Lead::Paths(_));
                    let over = block.parent.map(|at| self.heading(at)).filter(is_listed);
                    if over.is_some() && !block.text.trim_start().starts_with('#') {
                        self.text(block, &block.text, over, &mut drawn);
                    }
                }
                // Its list says it all.
                _ if has_children && self.is_bare_lead(index) => {}
                _ => self.text(block, &block.text, over, &mut drawn),
            }
        }
        drawn
    }

    fn is_bare_lead(&self, index: usize) -> bool {
        let heading = self.heading(index);
        let is_whole = words::split(&self.blocks[index].text, false).len() == 1;
        let is_entry = |block: &Block| {
            matches!(block.role, Role::Item | Role::Row) && self.above(block).any(|at| at == index)
                || block.role == Role::Code && block.parent == Some(index) && matches!(heading.lead, Lead::Paths(_))
        };
        let is_lead = !matches!(heading.lead, Lead::Neutral | Lead::Closed) && !heading.names_paths;
        // A whole sentence over a list may be a rule of its own.
        let is_title = heading.lead != Lead::Review || matches!(self.blocks[index].role, Role::Heading(_));
        is_whole && is_lead && is_title && self.blocks[index + 1..].iter().take(3).any(is_entry)
    }

    fn above(&self, block: &Block) -> impl Iterator<Item = usize> {
        std::iter::successors(block.parent, |&at| self.blocks[at].parent).take(MAX_DEPTH)
    }

    /// Whether what `block` says is for one occasion or role, or is only quoted.
    pub fn is_qualified(&self, block: &Block) -> bool {
        let is_quoted = block.is_quoted && self.namer.is_prompt();
        is_quoted || self.above(block).any(|at| self.heading(at).is_conditional)
    }

    fn heading(&self, index: usize) -> &Heading {
        self.headings[index].get_or_init(|| {
            let block = &self.blocks[index];
            let sentences = words::split(&block.text, self.namer.is_prompt());
            let last = Sentence::new(sentences.last().map_or("", |(_, text)| text), block.line, &self.namer);
            let shape = &last.shape;
            let is_label = block.role != Role::Paragraph || shape.ends_with(": ") || shape.split(' ').count() < 8;
            let lead = match self.lead(&last) {
                _ if block.role == Role::Header => Lead::Neutral,
                Some(lead) => lead,
                None if is_label && last.paths.is_empty() && says::OVER_REVIEW.is_match(shape) => Lead::Review,
                None if says::LEAVE.is_match(shape) || !last.paths.is_empty() => Lead::Closed,
                None => Lead::Neutral,
            };
            let is_of_another = says::OTHER_SUBJECT.is_match(shape) && !says::ABOUT_AGENT.is_match(shape);
            let qualifies = has_condition(shape, &self.namer) || says::OCCASION.is_match(shape) || is_of_another;
            let speaks_of_list = is_label || lead != Lead::Neutral || says::FORBIDS.is_match(shape);
            let is_conditional = qualifies && speaks_of_list;
            Heading {
                lead,
                is_conditional,
                is_for_one_task: is_label && says::KIND_OF_WORK.is_match(shape),
                by_tool: says::BY_TOOL.is_match(shape) || says::BY_HAND.is_match(shape),
                names_paths: !last.paths.is_empty(),
                text: last.text,
            }
        })
    }

    fn lead(&self, sentence: &Sentence) -> Option<Lead> {
        if !says::may_forbid(&sentence.text) {
            return None;
        }
        if let Some(found) = says::OVER_PATHS.captures(&sentence.shape) {
            return Some(Act::matched(&found).map_or(Lead::Review, |act| Lead::Paths(Act { is_loose: false, ..act })));
        }
        let points_ahead = |ban: &Ban<'_>| match ban.target {
            Target::Pointed(words) => {
                let is_ahead = words.contains("following") || words.contains("these") || ban.after.ends_with(": ");
                is_ahead && sentence.paths.is_empty()
            }
            Target::Named(_) => false,
        };
        let ahead = || sentence::bans(sentence, &self.namer).iter().find(|ban| points_ahead(ban)).map(|ban| ban.act);
        says::OVER_ACTS.is_match(&sentence.shape).then_some(Lead::Acts).or_else(|| ahead().map(Lead::Paths))
    }

    /// A row is read as one line, unless a column's title is what forbids.
    fn row(&self, block: &Block, over: Option<&Heading>, drawn: &mut Vec<Drawn>) {
        let header = block.parent.map_or("", |at| &self.blocks[at].text);
        let cells: Vec<_> = block.text.split(" | ").collect();
        let count = drawn.len();
        for (title, cell) in header.split(" | ").zip(&cells).filter(|(_, cell)| !cell.trim().is_empty()).take(MAX_DEPTH)
        {
            let title = Sentence::new(title, block.line, &self.namer);
            let is_no = is_one_of("no never ❌ ✗ 🚫", cell.split_whitespace().next().unwrap_or_default());
            let (lead, words, text) = match self.lead(&title) {
                Some(lead) => (lead, title.text, *cell),
                None if is_no && says::EDITABLE_COLUMN.is_match(&title.shape) => {
                    (Lead::Paths(Act::ANY), format!("{} {cell}", title.text), cells[0])
                }
                None => continue,
            };
            // Beside a later column of paths, the first one says whose rule it is, or for when.
            let is_conditional = text != cells[0] && cells.len() > 3;
            let by_tool = says::BY_HAND.is_match(&title.shape) || block.text.to_lowercase().contains("generat");
            self.text(
                block,
                text,
                Some(&Heading {
                    lead,
                    text: words,
                    is_conditional,
                    is_for_one_task: false,
                    by_tool,
                    names_paths: false,
                }),
                drawn,
            );
        }
        if drawn.len() == count {
            self.text(block, block.text.trim_end_matches([' ', '|']), over, drawn);
        }
    }

    fn text(&self, block: &Block, text: &str, over: Option<&Heading>, drawn: &mut Vec<Drawn>) {
        if over.is_none() && !says::may_forbid(text) {
            return;
        }
        let parts = words::split(text, self.namer.is_prompt());
        let read: Vec<_> = parts.iter().map(|_| OnceCell::new()).collect();
        let sentence = |index: usize| {
            let (lines, text) = parts.get(index)?;
            Some(read[index].get_or_init(|| Sentence::new(text, block.line + lines, &self.namer)))
        };
        for (index, (_, text)) in parts.iter().enumerate() {
            let over = over.filter(|_| index == 0);
            let Some(this) = (over.is_some() || says::may_forbid(text)).then(|| sentence(index)).flatten() else {
                continue;
            };
            let (previous, next) = (index.checked_sub(1).and_then(sentence), sentence(index + 1));
            self.sentence(&Passage { block, over, previous, this, next }, drawn);
        }
    }

    fn sentence(&self, passage: &Passage<'_>, drawn: &mut Vec<Drawn>) {
        let Passage { block, over, this, .. } = *passage;
        let is_terse = block.role == Role::Item && this.shape.starts_with(" no ") && !this.shape.contains(" is ");
        let forbids = says::FORBIDS.is_match(&this.shape) || is_terse || says::is_foreign_ban(&this.text);
        let is_entry = block.role != Role::Paragraph || this.shape.starts_with(" P0 ");
        let over = over.filter(|_| is_entry && this.shape.contains(char::is_alphanumeric));
        if !forbids && over.is_none() {
            return;
        }
        let completed;
        let mut bans = if forbids { sentence::bans(this, &self.namer) } else { Vec::new() };
        match over.map(|over| over.lead) {
            Some(Lead::Paths(act)) if !says::LEAVE.is_match(&this.shape) => {
                let listed = sentence::target(&this.shape[1..], this, &self.namer);
                let listed = listed.filter(|(target, _)| matches!(target, Target::Named(_)));
                bans.extend(listed.map(|(target, after)| Ban { act, target, before: " ", after }));
            }
            Some(Lead::Acts) if bans.is_empty() => {
                completed = Sentence::new(&format!("Do not {}", this.text), this.line, &self.namer);
                bans = sentence::bans(&completed, &self.namer);
            }
            _ => {}
        }
        let is_qualified = self.is_qualified(block)
            || over.is_some_and(|it| it.is_conditional)
            || this.is_cut
            || says::OPTION.is_match(&this.text)
            || self.namer.is_prompt() && passage.is_pasted();
        let mut kinds: Vec<_> = Vec::new();
        let mut is_partial = false;
        for ban in bans.iter().filter(|_| !is_qualified) {
            let Some(reach) = self.reach(ban, passage) else { continue };
            is_partial |= matches!(&ban.target, Target::Named(objects) if objects.has_others);
            is_partial |= reach.paths.iter().any(|named| named.is_guess);
            for kind in kinds::of(&reach, &self.namer) {
                kinds.extend((!kinds.contains(&kind)).then_some(kind));
            }
        }
        let negations = [" do not ", " never ", " must not "].map(|it| this.shape.matches(it).count());
        let has_more = negations.iter().sum::<usize>() > bans.len() || bans.iter().any(|ban| list_goes_on(ban.after));
        if kinds.is_empty() || is_partial || has_more {
            let is_scope = this.shape.contains(" only ") || this.shape.contains(" outside ");
            let topic = passage.previous.filter(|_| this.paths.is_empty() && !bans.is_empty()).unwrap_or(this);
            let paths = topic.paths.iter().filter(|_| !is_scope).flat_map(|named| &named.patterns);
            kinds.push(RuleKind::Unchecked(PathSet::of(paths)));
        }
        let text = match (over, passage.previous) {
            (Some(over), _) if !forbids => format!("{}: {}", over.text.trim_end_matches([':', '.']), this.text),
            (_, Some(previous))
                if this.paths.is_empty() && bans.iter().any(|it| matches!(it.target, Target::Pointed(_))) =>
            {
                format!("{} {}", previous.text, this.text)
            }
            _ => this.text.clone(),
        };
        drawn.extend(kinds.into_iter().map(|kind| Drawn { line: this.line, text: text.clone(), kind }));
    }
}

/// A sentence in its place.
struct Passage<'p> {
    block: &'p Block,
    over: Option<&'p Heading>,
    previous: Option<&'p Sentence>,
    this: &'p Sentence,
    next: Option<&'p Sentence>,
}

impl Passage<'_> {
    /// Markdown takes a comment that starts with `#` for a heading.
    fn is_pasted(&self) -> bool {
        let mut line = self.previous.filter(|previous| previous.line == self.this.line).into_iter().chain([self.this]);
        self.block.role == Role::Heading(1)
            || says::PASTED.is_match(&self.this.text)
            || self.over.is_none() && line.any(|it| opens_comment(&it.text))
    }
}

fn opens_comment(text: &str) -> bool {
    let text = text.replace(" # of ", " ");
    says::COMMENT.find(&text).is_some_and(|mark| !says::OWN_RULE.is_match(&text[..mark.start()]))
}
