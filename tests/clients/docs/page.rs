//! The parts of a page that can be tried.

use std::fs;
use std::path::Path;

pub const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Where a jail shows the pages.
pub const IN_JAIL: &str = "/opt/manual";

pub struct Page {
    /// From the top of the checkout.
    pub name: String,
    text: String,
}

pub struct Example {
    pub command: String,
    pub output: Vec<String>,
}

fn top() -> &'static Path {
    Path::new(if crate::support::jail::is_inside() { IN_JAIL } else { CHECKOUT })
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self { name: name.to_owned(), text: fs::read_to_string(top().join(name)).expect(name) }
    }

    /// The README comes first.
    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(top().join("docs"))
            .unwrap()
            .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
        ["README.md".to_owned()]
            .into_iter()
            .chain(names.filter(|name| name.ends_with(".md")))
            .map(|name| Self::read(&name))
            .collect()
    }

    pub fn blocks(&self, language: &str) -> impl Iterator<Item = String> {
        let fenced = self.text.split("\n```").skip(1).step_by(2);
        fenced.filter_map(move |block| {
            block.strip_prefix(language)?.strip_prefix('\n').map(|text| text.replace("\\\n", ""))
        })
    }

    pub fn examples(&self) -> Vec<Example> {
        let mut examples = Vec::new();
        for block in self.text.split("\n```").skip(1).step_by(2).map(|block| block.replace("\\\n", "")) {
            let (language, lines) = block.split_once('\n').unwrap_or_default();
            for line in lines.lines().filter(|line| !line.is_empty()) {
                match (language, line.strip_prefix("$ ")) {
                    ("sh", _) => examples.push(Example { command: line.to_owned(), output: Vec::new() }),
                    ("console", Some(command)) => {
                        examples.push(Example { command: command.to_owned(), output: Vec::new() })
                    }
                    ("console", None) => examples.last_mut().unwrap().output.push(line.to_owned()),
                    _ => {}
                }
            }
        }
        examples
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("\n```").step_by(2)
    }

    /// What is between backticks.
    pub fn quoted(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|text| text.split('`').skip(1).step_by(2))
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next())
    }

    /// As GitHub makes them from headings.
    pub fn anchors(&self) -> impl Iterator<Item = String> {
        let headings = self.prose().flat_map(str::lines).filter(|line| line.starts_with('#'));
        headings.map(|line| {
            line.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                .trim()
                .replace(' ', "-")
                .to_lowercase()
        })
    }
}
