//! Strings, regular expressions and other quoted forms in Perl, Ruby and awk.

use super::one_liner::Parser;
use super::tree::{Kind, Node, unescape};
use crate::languages::Language;

impl<'t> Parser<'t> {
    /// The text between the delimiter that comes next and its partner.
    pub fn delimited(&mut self) -> Option<&'t str> {
        let open = self.rest().chars().next()?;
        let close = "([{<".find(open).map_or(open, |at| char::from(b")]}>"[at]));
        let inside = &self.rest()[open.len_utf8()..];
        let (mut depth, mut characters) = (0, inside.char_indices());
        while let Some((at, c)) = characters.next() {
            match c {
                '\\' => drop(characters.next()),
                '#' if self.language == Language::Ruby && open == '"' && characters.as_str().starts_with('{') => {
                    characters.find(|&(_, c)| c == '}')?;
                }
                _ if c == close && depth == 0 => {
                    self.at += open.len_utf8() + at + close.len_utf8();
                    return Some(&inside[..at]);
                }
                _ if c == close => depth -= 1,
                _ if c == open => depth += 1,
                _ => {}
            }
        }
        None
    }

    /// A quoted form. `form` is Perl's name for it.
    pub fn quoted(&mut self, form: &str) -> Option<Kind> {
        let (start, delimiter) = (self.at, self.rest().chars().next()?);
        let inside = self.delimited()?;
        let here = self.node(start, Kind::Null);
        Some(match form {
            "q" => Kind::Text(inside.replace(&format!("\\{delimiter}"), &delimiter.to_string()).into()),
            "qw" => Kind::List(inside.split_whitespace().map(|word| here.text(word)).collect()),
            "qq" => self.interpolated(inside, &here)?,
            "qx" => here.library_call("backticks", vec![here.with(self.interpolated(inside, &here)?)]),
            "glob" => here.library_call("perl.glob", vec![here.with(self.interpolated(inside, &here)?)]),
            "s" | "tr" | "y" => {
                // Unless they are brackets, the middle delimiter closes one part and opens the next.
                self.at -= if "([{<".contains(delimiter) { 0 } else { delimiter.len_utf8() };
                self.delimited()?;
                self.flags();
                Kind::Assign(here.name("$_"), here.with(Kind::Other(vec![here.name("$_")])))
            }
            _ => {
                let flags = if self.flags().contains('i') { "(?i)" } else { "" };
                let interpolates = inside.contains("#{") || inside.trim_end_matches(['$', ')']).contains('$');
                let regex = if interpolates {
                    Kind::Other(Vec::new())
                } else {
                    Kind::Regex(format!("{flags}{}", inside.replace("\\/", "/")).into())
                };
                if self.language == Language::Ruby || form == "qr" {
                    regex
                } else {
                    super::tree::binary("=~", here.name("$_"), here.with(regex))
                }
            }
        })
    }

    fn flags(&mut self) -> &'t str {
        let rest = self.rest();
        let flags = &rest[..rest.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(rest.len())];
        self.at += flags.len();
        flags
    }

    fn interpolated(&mut self, inside: &str, here: &Node) -> Option<Kind> {
        let mut inner = Parser { text: inside, at: 0, fixed: Some(here.span), ..*self };
        let (mut parts, mut literal) = (Vec::new(), 0);
        while let Some(c) = inner.rest().chars().next() {
            let (start, after) = (inner.at, &inner.rest()[c.len_utf8()..]);
            let starts_name = after.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '{');
            let part = match (self.language, c) {
                (Language::Perl, '$' | '@') if starts_name => inner.perl_variable()?,
                (Language::Perl, '$') if after.starts_with('$') => {
                    inner.at += 2;
                    here.text(&crate::text::FRESH.to_string())
                }
                (Language::Ruby, '#') if after.starts_with('{') => {
                    inner.at += 1;
                    inner.block()?
                }
                _ => {
                    inner.at += c.len_utf8() + after.chars().next().filter(|_| c == '\\').map_or(0, char::len_utf8);
                    continue;
                }
            };
            parts.extend([here.text(&unescape(&inside[literal..start], false)), part]);
            literal = inner.at;
        }
        parts.push(here.text(&unescape(&inside[literal..], false)));
        Some(Kind::Template(parts))
    }

    /// `$name`, `${name}`, `@name`, `$name[0]` or `$name{key}`. Arrays and hashes are kept under their bare names.
    pub fn perl_variable(&mut self) -> Option<Node> {
        let start = self.at;
        let is_scalar = self.rest().starts_with('$');
        self.at += 1;
        let name = match self.rest().chars().next()? {
            '{' => self.delimited()?,
            c if c.is_alphanumeric() || c == '_' => self.word(),
            c => {
                self.at += c.len_utf8();
                "special"
            }
        };
        let whole = self.node(
            start,
            Kind::Name(if matches!(name, "ENV" | "ARGV") { name.into() } else { format!("$@{name}").into() }),
        );
        let key = match self.rest().chars().next() {
            Some('{') if is_scalar => self.hash_key()?,
            Some('[') if is_scalar => {
                self.at += 1;
                self.list("]")?.pop()?
            }
            _ if name == "File::Find::name" => return Some(whole.name("$_")),
            _ => return Some(if is_scalar { whole.name(&format!("${name}")) } else { whole }),
        };
        Some(self.node(start, Kind::Index(whole, key)))
    }

    pub fn hash_key(&mut self) -> Option<Node> {
        let start = self.at;
        let key = self.delimited()?.trim().trim_matches(['"', '\'']);
        let is_bare = key.chars().all(|c| c.is_alphanumeric() || c == '_');
        Some(self.node(start, if is_bare { Kind::Text(key.into()) } else { Kind::Other(Vec::new()) }))
    }
}
