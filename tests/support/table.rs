//! The tables of `tests/e2e/verdicts`, whose format is described there.

/// Each word with its text.
pub fn entries(table: &str) -> Vec<(&str, String)> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(more) = line.strip_prefix('|') {
            entries.last_mut().unwrap().1 += &format!("\n{}", more.strip_prefix(' ').unwrap_or(more));
        } else {
            let (word, text) = line.split_once(' ').expect(line);
            entries.push((word, text.trim_start().to_owned()));
        }
    }
    entries
}
