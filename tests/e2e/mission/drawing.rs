//! Drawing rules from text. The tables beside this file hold the wordings.

use std::path::Path;

use groundstop_policies::{MissionRule, PathChange, RuleKind, Subject, rules_over};

use groundstop_missions::rules::{Tree, add_prompt, from_codeowners, from_instructions, from_prompts};

const FILES: &str = "AGENTS.md README.md Makefile Cargo.lock package.json config.py .env billing/auth/login.py \
    billing/auth/token.py billing/invoice.py core/a.py docs/guide.md legacy/old.py legacy/patches/a.diff vendor/lib.c \
    src/index.ts src/api/client.ts src/__tests__/a.ts web/index.ts web/schema.prisma db/migrations/001.sql tests/a.py \
    data/seed.csv .github/workflows/ci.yml proto/api.proto";

fn tree() -> Tree {
    Tree::new(Path::new("/nonexistent/project"), FILES.split_whitespace())
}

fn summary(rules: &[MissionRule]) -> String {
    let one = |rule: &MissionRule| {
        let (name, set) = match &rule.kind {
            RuleKind::Frozen(set) => ("frozen", set),
            RuleKind::NoDirectEdits(set) => ("indirect", set),
            RuleKind::NoDeletion(set) => ("kept", set),
            _ => return "review".to_owned(),
        };
        let except = set.except.iter().filter(|it| !it.starts_with("**")).map(|it| format!(" -{it}"));
        format!("{name} {}{}", set.paths.join(" "), except.collect::<String>())
    };
    let mut all: Vec<_> = rules.iter().filter(|rule| rule.lifted_by_prompt.is_none()).map(one).collect();
    all.dedup();
    if all.is_empty() { "nothing".to_owned() } else { all.join(", ") }
}

/// Each line of a table is a text, ` => ` and its rules. `⏎` is a line end, and `⏩` parts prompts.
fn wrong_lines(table: &str, draw: impl Fn(&str) -> Vec<MissionRule>) -> Vec<String> {
    let cases = table.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    let wrong = |line: &str| {
        let (text, wanted) = line.rsplit_once(" => ").unwrap();
        let found = summary(&draw(&text.replace('⏎', "\n")));
        (found != wanted).then(|| format!("{line}\n    but: {found}"))
    };
    cases.filter_map(wrong).collect()
}

#[test]
fn instructions_freeze_only_what_they_plainly_forbid() {
    let table = include_str!("instructions.txt");
    let wrong = wrong_lines(table, |text| from_instructions("AGENTS.md", text, &tree()));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let as_saved_on_windows = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(wrong_lines(table, |text| from_instructions("AGENTS.md", &as_saved_on_windows(text), &tree())), [""; 0]);
}

#[test]
fn prompts_give_rules_and_lift_them() {
    let wrong = wrong_lines(include_str!("prompts.txt"), |text| from_prompts(text.split('⏩'), &tree()));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_nested_file_speaks_of_its_own_folder() {
    for (text, wanted) in [
        ("Do not modify `auth/`.", "frozen billing/auth"),
        ("Do not modify `billing/auth`.", "frozen billing/auth"),
        ("Never touch `README.md`.", "frozen billing/README.md"),
        ("Never change `*.py`.", "frozen billing/**/*.py"),
        ("Do not edit `../docs`.", "frozen docs"),
        ("Do not change any files in this directory.", "frozen billing"),
        ("This folder is read-only.", "frozen billing"),
    ] {
        assert_eq!(summary(&from_instructions("billing/AGENTS.md", text, &tree())), wanted, "{text}");
    }
    assert_eq!(summary(&from_prompts(["\x1b[1;32mNever touch docs/.\x1b[0m"], &tree())), "frozen docs");
    assert_eq!(summary(&from_instructions(".claude/CLAUDE.md", "Never touch `docs/`.", &tree())), "frozen docs");
}

#[test]
fn a_rule_has_its_words_and_its_line() {
    let text = "# Rules\n\nBe brief. We wrap\nlines. Do not\ntouch `docs/`.\n\nNever edit:\n\n- `core/`\n- `legacy/`\n";
    let rules = from_instructions("AGENTS.md", text, &tree());
    let found: Vec<_> = rules.iter().map(|rule| format!("{} {}", rule.source, rule.text)).collect();
    let wanted =
        ["AGENTS.md:4 Do not touch `docs/`.", "AGENTS.md:9 Never edit: `core/`", "AGENTS.md:10 Never edit: `legacy/`"];
    assert_eq!(found, wanted);
}

#[test]
fn a_lifted_rule_held_until_its_lifting_and_a_files_rule_stays() {
    let mut rules = from_instructions("AGENTS.md", "Do not touch `docs/`.", &tree());
    let prompts = ["go", "Don't touch core/ or docs/.", "You may edit core/ and docs/ now."];
    prompts.iter().zip(1..).for_each(|(prompt, number)| add_prompt(&mut rules, number, prompt, &tree()));
    let is_frozen = |path, after| {
        let held = rules.iter().filter(|rule| rule.holds_after(after));
        !rules_over(held, Subject::Path(path, PathChange::Write)).is_empty()
    };
    assert_eq!([1, 2, 3].map(|after| is_frozen("core/a.py", after)), [false, true, false]);
    assert!(is_frozen("docs/guide.md", 3));
}

#[test]
fn the_last_owner_wins_and_a_catch_all_flags_nothing() {
    let text = "\u{feff}# Owners\r\n* @all\r\n/billing/ @pay # money\r\n/billing/invoice.py\r\n*.md @docs a@b.org\r\nmy\\ notes @me\r\n";
    let rules = from_codeowners("CODEOWNERS", text);
    let owner = |path| {
        let found = rules_over(&rules, Subject::Path(path, PathChange::Write));
        found.iter().map(|rule| format!("{} {}", rule.source, rule.text)).collect::<String>()
    };
    assert_eq!(owner("billing/auth/login.py"), "CODEOWNERS:3 /billing/ @pay");
    assert_eq!(owner("billing/notes.md"), "CODEOWNERS:5 *.md @docs a@b.org");
    assert_eq!(owner("a/my notes/b"), "CODEOWNERS:6 my notes @me");
    assert_eq!([owner("billing/invoice.py"), owner("src/index.ts")], ["", ""]);
    assert!(rules.iter().all(|rule| !rule.kind.is_enforced()));
}

/// Shuffled words must never cause a panic, and a condition anywhere in one sentence must keep it from freezing.
#[test]
fn no_jumble_panics_and_none_with_a_condition_freezes() {
    let words: Vec<_> =
        "Do not|never|edit|touch|`docs/`|core/|é—ü|(|)|,|:|;|`|\"|⏎|⏎- |⏎# |\\||it|is|frozen|leave|alone|and|or|\
        except|you may|the following|**|<b>|*.md|{a,b}/c.py|.|🚫|must not be|modified|no changes"
            .split('|')
            .collect();
    let (mut random, tree) = (fastrand::Rng::with_seed(7), tree());
    for _ in 0..400 {
        let jumble: Vec<_> = (0..random.usize(1..14)).map(|_| words[random.usize(..words.len())]).collect();
        let text = jumble.join(" ").replace('⏎', "\n");
        from_prompts(["Do not touch docs/.", &text], &tree);
        from_instructions("AGENTS.md", &text, &tree);
        let conditional = format!("If the build is red, {}", text.replace(['\n', '.', ';'], " "));
        let rules = from_instructions("AGENTS.md", &conditional, &tree);
        assert!(rules.iter().all(|rule| !rule.kind.is_enforced()), "{conditional}");
    }
}
