//! Codex's snapshot of the user's shell: a script whose last section is the shell's own list of exported variables.

use std::collections::HashMap;
use std::fs;
use std::iter::{Copied, Peekable};
use std::slice::Iter;

use memchr::memmem;

use super::Home;

type Bytes<'a> = Peekable<Copied<Iter<'a, u8>>>;

/// The variables in the newest snapshot of `thread`, whose files are named `THREAD.TIME.sh`.
pub(super) fn exports(home: &Home, thread: &str) -> Option<HashMap<String, String>> {
    let folder = home.snapshots();
    let names = fs::read_dir(&folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let newest = names.filter(|name| name.ends_with(".sh") && name.split('.').next() == Some(thread)).max()?;
    let script = fs::read(folder.join(newest)).ok()?;
    Some(parse(&script[memmem::rfind(&script, b"\n# exports ")? + 1..]))
}

/// Reads what `export -p` prints in bash, zsh and dash. Arrays are left out, as they do not reach a child.
fn parse(section: &[u8]) -> HashMap<String, String> {
    let mut bytes = section.iter().copied().peekable();
    let mut variables = HashMap::new();
    while bytes.peek().is_some() {
        let words = line(&mut bytes);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let ["declare" | "export" | "typeset", rest @ ..] = words.as_slice() else { continue };
        let (options, operands) = rest.split_at(rest.iter().take_while(|word| word.starts_with('-')).count());
        let has = |letters: &[char]| options.iter().any(|option| option.contains(letters));
        let variable = match operands {
            // zsh's `export -T PATH path=( a b )`, perhaps followed by another separator than the colon.
            [name, _, rest @ ..] if has(&['T']) => rest.iter().rposition(|&word| word == ")").map(|end| {
                let separator = rest.get(end + 1).copied().unwrap_or(":");
                (*name, rest[..end].join(separator))
            }),
            [assignment] if !has(&['a', 'A', 'f']) => {
                assignment.split_once('=').map(|(name, to)| (name, to.to_owned()))
            }
            _ => None,
        };
        variables.extend(variable.map(|(name, value)| (name.to_owned(), value)));
    }
    variables
}

/// The words up to the next newline outside quotes. shell-words would do, but for `$'…'`.
fn line(bytes: &mut Bytes<'_>) -> Vec<String> {
    let mut words = Vec::new();
    while bytes.peek().is_some() && bytes.next_if_eq(&b'\n').is_none() {
        if bytes.next_if_eq(&b' ').is_none() {
            words.push(String::from_utf8_lossy(&word(bytes)).into_owned());
        }
    }
    words
}

fn word(bytes: &mut Bytes<'_>) -> Vec<u8> {
    let mut word = Vec::new();
    while let Some(byte) = bytes.next_if(|byte| !b" \n".contains(byte)) {
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'\'' => word.extend(bytes.by_ref().take_while(|&byte| byte != b'\'')),
            b'"' => {
                while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
                    word.push(bytes.next_if(|next| byte == b'\\' && b"\"\\$`".contains(next)).unwrap_or(byte));
                }
            }
            b'$' if bytes.next_if_eq(&b'\'').is_some() => {
                while let Some(byte) = bytes.next().filter(|&byte| byte != b'\'') {
                    word.push(if byte == b'\\' { escape(bytes) } else { byte });
                }
            }
            _ => word.push(byte),
        }
    }
    word
}

/// The byte that follows a backslash in `$'…'`. Bash writes octal, and zsh `\C-` and `\M-`.
fn escape(bytes: &mut Bytes<'_>) -> u8 {
    match bytes.next().unwrap_or(b'\\') {
        b'a' => 7,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 11,
        b'f' => 12,
        b'r' => b'\r',
        b'e' | b'E' => 27,
        first @ b'0'..=b'7' => (0..2)
            .map_while(|_| bytes.next_if(|digit| (b'0'..=b'7').contains(digit)))
            .fold(first - b'0', |value, digit| value << 3 | (digit - b'0')),
        kind @ (b'C' | b'M') if bytes.next_if_eq(&b'-').is_some() => {
            let byte = match bytes.next().unwrap_or_default() {
                b'\\' if kind == b'M' => escape(bytes),
                byte => byte,
            };
            if kind == b'M' { byte | 0x80 } else { byte ^ 0x40 }
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_each_shells_way_of_listing_variables() {
        let listing = r#"# exports (native declarations)
declare -ax LIST=([0]="1" [1]="2 3")
declare -x UNSET
declare -x PLAIN="a \"b\" \$c \d"
declare -rx OLD_BASH="one
declare -x INSIDE=two"
declare -x OCTAL=$'caf\303\251\n\'x'
export ZSH='it'\''s'
export META=$'caf\M-C\M-)\C-A'
export -T PATH path=( /bin '/my tools' )
export -UT PARTS parts=( a b ) ';'
export EMPTY=''
"#;
        let mut variables: Vec<_> = parse(listing.as_bytes()).into_iter().collect();
        variables.sort();
        let expected = [
            ("EMPTY", ""),
            ("META", "café\u{1}"),
            ("OCTAL", "café\n'x"),
            ("OLD_BASH", "one\ndeclare -x INSIDE=two"),
            ("PARTS", "a;b"),
            ("PATH", "/bin:/my tools"),
            ("PLAIN", r#"a "b" $c \d"#),
            ("ZSH", "it's"),
        ];
        assert_eq!(variables, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}
