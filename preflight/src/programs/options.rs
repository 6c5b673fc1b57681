//! Arguments, read as `getopt_long` reads them, by a program's table of options.

use crate::arg::Arg;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    /// A value, if it is attached.
    Attached,
    Values(usize),
}

/// One entry of a table: `-t --target-directory=`.
#[derive(Clone, Copy)]
struct Spec<'s> {
    spellings: &'s str,
    takes: Takes,
}

impl<'s> Spec<'s> {
    fn new(entry: &'s str) -> Self {
        let spellings = entry.trim_end_matches(['=', '?']);
        let takes = match &entry[spellings.len()..] {
            "" => Takes::Nothing,
            "=?" => Takes::Attached,
            signs => Takes::Values(signs.len()),
        };
        Self { spellings, takes }
    }

    fn any(self, test: impl Fn(&str) -> bool) -> bool {
        self.spellings.split(' ').any(test)
    }
}

#[derive(Debug, Default)]
pub struct Parsed {
    /// In order: every spelling of the option that was given, and its value.
    options: Vec<(String, Option<Arg>)>,
    pub operands: Vec<Arg>,
}

impl Parsed {
    /// With `options_first`, everything from the first operand on is an operand.
    pub fn new<S: AsRef<str>>(table: &[S], options_first: bool, mut args: &[Arg]) -> Self {
        let specs = || table.iter().map(|entry| Spec::new(entry.as_ref()));
        let exact = |name: &str| specs().find(|spec| spec.any(|spelling| spelling == name));
        let mut parsed = Self::default();
        while let Some(arg) = args.split_off_first() {
            if arg.text == "--" {
                break;
            }
            if !arg.text.starts_with('-') || arg.text == "-" {
                parsed.operands.push(arg.clone());
                if options_first {
                    break;
                }
                continue;
            }
            let (name, attached) =
                arg.text.split_once('=').map_or((arg.text.as_str(), None), |(name, value)| (name, Some(value)));
            if name.starts_with("--") || name.len() > 2 && exact(name).is_some() {
                let mut longer = specs().filter(|spec| spec.any(|spelling| spelling.starts_with(name)));
                // A table lists only some options, so an unlisted one may look like the start of a listed one.
                let abbreviated = || {
                    longer.next().filter(|spec| {
                        longer.next().is_none()
                            && (attached.is_some() || !spec.any(|it| it.starts_with(&format!("{name}-"))))
                    })
                };
                parsed.add(exact(name).or_else(abbreviated), name, attached.map(|value| arg.with(value)), &mut args);
                continue;
            }
            for (at, letter) in arg.text.char_indices().skip(1) {
                let name = format!("-{letter}");
                let spec = exact(&name);
                let has_value = spec.is_some_and(|spec| spec.takes != Takes::Nothing);
                let rest = Some(&arg.text[at + letter.len_utf8()..]).filter(|rest| has_value && !rest.is_empty());
                parsed.add(spec, &name, rest.map(|value| arg.with(value)), &mut args);
                if has_value {
                    break;
                }
            }
        }
        parsed.operands.extend_from_slice(args);
        parsed
    }

    fn add(&mut self, spec: Option<Spec<'_>>, name: &str, mut value: Option<Arg>, rest: &mut &[Arg]) {
        if let Some(Spec { takes: Takes::Values(count), .. }) = spec {
            for _ in usize::from(value.is_some())..count {
                value = rest.split_off_first().cloned();
            }
        }
        self.options.push((spec.map_or(name, |spec| spec.spellings).to_owned(), value));
    }

    /// Each time that the option was given, by any of its spellings.
    fn given<'p>(&'p self, name: &str) -> impl DoubleEndedIterator<Item = &'p Option<Arg>> {
        self.in_order().filter(move |(spellings, _)| spellings.split(' ').any(|it| it == name)).map(|(_, value)| value)
    }

    /// Every option, as its spellings separated by spaces, with its value.
    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = &(String, Option<Arg>)> {
        self.options.iter()
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).next().is_some()
    }

    pub fn has_any<S: AsRef<str>>(&self, names: &[S]) -> bool {
        names.iter().any(|name| self.has(name.as_ref()))
    }

    /// Whether every option given is one of these.
    pub fn has_only(&self, names: &[&str]) -> bool {
        self.options.iter().all(|(spellings, _)| spellings.split(' ').any(|it| names.contains(&it)))
    }

    /// Of options that override each other, the one that was given last.
    pub fn last_of<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        self.options
            .iter()
            .rev()
            .find_map(|(spellings, _)| names.iter().copied().find(|name| spellings.split(' ').any(|it| it == *name)))
    }

    pub fn values<'p>(&'p self, name: &str) -> impl DoubleEndedIterator<Item = &'p Arg> {
        self.given(name).flatten()
    }

    /// The last value given.
    pub fn value(&self, name: &str) -> Option<&Arg> {
        self.values(name).next_back()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.value(name).map(|arg| arg.text.as_str())
    }
}
