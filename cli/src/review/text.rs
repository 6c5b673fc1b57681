//! Text from the log as it appears on the page. None of it is markup, and none of it is hidden.

use std::fmt::{self, Write};
use std::ops::Range;
use std::path::Path;

use askama::filters::{Escaper, Html};
use groundstop_evidence::Record;
use groundstop_preflight::printable;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The most characters that a row shows before the part at fault, and in all.
const LEAD_CHARS: usize = 44;
const ROW_CHARS: usize = 200;

/// The templates' escaper, named in `askama.toml`.
#[derive(Clone, Copy)]
pub struct Visible;

impl Escaper for Visible {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &printable(text))
    }
}

/// A command or a file's line as HTML, with its faults underlined. Lines and tabs stay. Other control characters are
/// spelt out in a style of their own, so that text which only looks like an escape cannot pass for one.
pub struct Code<'a> {
    text: &'a str,
    shown: Range<usize>,
    /// In order, and apart.
    faults: Vec<Range<usize>>,
}

impl<'a> Code<'a> {
    pub fn plain(text: &'a str) -> Self {
        Self::underlined(text, [])
    }

    pub fn command(record: &'a Record) -> Self {
        let spans = record.verdict.deciding().filter_map(|finding| finding.span);
        Self::underlined(&record.command, spans.map(|span| span.start..span.end))
    }

    fn underlined(text: &'a str, spans: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut faults: Vec<_> = spans.into_iter().filter(|span| text.get(span.clone()).is_some()).collect();
        faults.sort_by_key(|span| span.start);
        faults.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = earlier.end.max(if touches { later.end } else { 0 });
            touches
        });
        Self { text, shown: 0..text.trim_end_matches('\n').len(), faults }
    }

    /// One line, cut to fit a row: that of the first fault if the command was blocked, or else the first.
    pub fn row(record: &'a Record) -> Self {
        Self::command(record).excerpt(record.verdict.is_blocked())
    }

    fn excerpt(mut self, at_fault: bool) -> Self {
        let text = &self.text[self.shown.clone()];
        let anchor =
            self.faults.first().filter(|_| at_fault).map_or(text.len() - text.trim_start().len(), |fault| fault.start);
        let before = &text[..anchor.min(text.len())];
        let lead = before.char_indices().rev().take(LEAD_CHARS).take_while(|&(_, c)| c != '\n');
        let start = lead.last().map_or(before.len(), |(at, _)| at);
        let is_mid_line = !text[..start].is_empty() && !text[..start].ends_with('\n');
        let start = before[start..].find(' ').filter(|_| is_mid_line).map_or(start, |space| start + space + 1);
        let line = text[start..].chars().take(ROW_CHARS).take_while(|&c| c != '\n');
        self.shown = start..start + line.map(char::len_utf8).sum::<usize>();
        self
    }

    fn write(&self, out: &mut fmt::Formatter<'_>, range: Range<usize>) -> fmt::Result {
        self.text[range].split_inclusive(|_| true).try_for_each(|letter| match printable(letter) {
            spelt if spelt == letter || letter == "\n" || letter == "\t" => Html.write_escaped_str(&mut *out, letter),
            spelt => write!(out, r#"<span class="control">{spelt}</span>"#),
        })
    }
}

impl fmt::Display for Code<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start: mut at, end } = self.shown;
        let cut = |left_out: &str| if left_out.trim().is_empty() { "" } else { r#"<span class="cut">…</span>"# };
        out.write_str(cut(&self.text[..at]))?;
        for fault in &self.faults {
            let (from, to) = (fault.start.clamp(at, end), fault.end.clamp(at, end));
            if from < to {
                self.write(out, at..from)?;
                out.write_str("<mark>")?;
                self.write(out, from..to)?;
                out.write_str("</mark>")?;
                at = to;
            }
        }
        self.write(out, at..end)?;
        out.write_str(cut(&self.text[end..]))
    }
}

/// The guard's own words as HTML, with what they have in backticks set as code.
pub fn prose(words: &str) -> String {
    let is_paired = words.matches('`').count().is_multiple_of(2);
    let piece = |(index, text): (usize, &str)| {
        let html = Code::plain(&printable(text)).to_string();
        if index % 2 == 1 { format!("<code>{html}</code>") } else { html }
    };
    words.split(|letter| is_paired && letter == '`').enumerate().map(piece).collect()
}

/// `12,345`
pub fn number(value: impl ToString) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 file`, `2 files`
pub fn count(value: impl ToString, noun: &str) -> String {
    let value = number(value);
    format!("{value} {noun}{}", if value == "1" { "" } else { "s" })
}

pub fn capitalised(text: impl ToString) -> String {
    let mut text = text.to_string();
    // A path keeps its letters.
    let is_word = text.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    text.get_mut(..1).filter(|_| is_word).into_iter().for_each(str::make_ascii_uppercase);
    text
}

/// The time of day, after the date unless that is today's.
pub fn moment(time: Timestamp, zone: &TimeZone) -> String {
    let (time, today) = (zone.to_datetime(time), zone.to_datetime(Timestamp::now()).date());
    time.strftime(if time.date() == today { "%H:%M:%S" } else { "%b %-d, %H:%M" }).to_string()
}

/// In its largest unit, roughly.
pub fn duration(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs().max(0);
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds >= 2 * size || seconds == *size).unwrap_or((1, "second"));
    count(seconds / size, unit)
}

pub fn folder_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_the_text_and_spans_the_only_markup_is_ours() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let pieces = ["a", " ", "\n", "<", ">", "\"", "é", "😀", "\x1b", "\u{202e}", "\r", "</mark>"];
            let text: String = (0..random.usize(..80)).filter_map(|_| random.choice(pieces)).collect();
            let spans: Vec<_> = (0..3).map(|_| random.usize(..120)..random.usize(..120)).collect();
            let code = || Code::underlined(&text, spans.clone());
            let (whole, row) = (code().to_string(), code().excerpt(true).to_string());
            assert!(!row.contains('\n'), "{row}");
            for html in [whole, row] {
                assert_eq!(html.matches("<mark>").count(), html.matches("</mark>").count());
                let ours = ["<mark>", "</mark>", r#"<span class="control">"#, r#"<span class="cut">"#, "</span>"];
                let rest = ours.iter().fold(html, |html, tag| html.replace(tag, ""));
                assert!(!rest.contains(['<', '>', '"', '\x1b', '\u{202e}', '\r']), "{rest}");
            }
        }
    }

    #[test]
    fn a_row_shows_the_line_at_fault() {
        let code = Code::underlined("cd src\nrm -rf a b\nls", [14..15, 16..17, 14..17]);
        let cut = r#"<span class="cut">…</span>"#;
        assert_eq!(code.excerpt(true).to_string(), format!("{cut}rm -rf <mark>a b</mark>{cut}"));
    }
}
