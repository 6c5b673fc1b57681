//! What the repository lacks of rules, tests, CI and owners. It is advice, and has no say in the outcome.

use groundstop_policies::{MISSION_FILE, PathSet, RuleKind};

use super::Case;
use crate::rules::{OWNERS_FILES, from_codeowners, is_instruction_file};
use crate::verify::report::{Check, Governance, Status};
use crate::verify::rulebook::text_on_disk;

#[rustfmt::skip]
const TESTS: [&str; 15] = [
    "**/test", "**/tests", "**/Tests", "**/spec", "**/__tests__", "**/test_*.py", "**/*_test.*", "**/*.test.*",
    "**/*.spec.*", "**/*_spec.rb", "**/*Test.java", "**/*Test.kt", "**/*Tests.cs", "**/tests.*", "**/*.bats",
];
#[rustfmt::skip]
const CI: [&str; 15] = [
    ".github/workflows/*.yml", ".github/workflows/*.yaml", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml",
    ".circleci/config.yml", ".buildkite", ".travis.yml", ".drone.yml", ".woodpecker*", ".builds", ".ci", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml",
];
/// Rust keeps tests beside the code. This many files are looked into for them.
const MAX_SEARCHED: usize = 200;

impl Case<'_> {
    /// Each of the four counts for a quarter.
    pub(super) fn governance(&self, checks: &mut Vec<Check>) -> Governance {
        let scan = &self.comparison.scan;
        let files =
            || scan.files.iter().filter(|(_, file)| !file.is_ignored && file.bytes > 0).map(|(path, _)| path.as_str());
        let among = |patterns: &[&str]| {
            let set = PathSet::of(patterns);
            files().find(|path| set.contains(path))
        };
        let text = |path: &str| text_on_disk(&scan.place(path)).unwrap_or_default();
        let inline_tests = || {
            files().filter(|path| path.ends_with(".rs")).take(MAX_SEARCHED).find(|path| text(path).contains("#[test]"))
        };
        let names_an_owner = |path: &&str| {
            from_codeowners(path, &text(path))
                .iter()
                .any(|line| matches!(&line.kind, RuleKind::OwnerReview { owners, .. } if !owners.is_empty()))
        };
        let found = [
            (
                "rules",
                files().find(|path| is_instruction_file(path) || *path == MISSION_FILE),
                "no AGENTS.md or mission",
            ),
            ("tests", among(&TESTS).or_else(inline_tests), "no tests"),
            ("CI", among(&CI), "no CI configuration"),
            ("owners", OWNERS_FILES.into_iter().find(names_an_owner), "no CODEOWNERS that names an owner"),
        ];
        let lacks: Vec<_> =
            found.iter().filter(|(_, file, _)| file.is_none()).map(|(name, ..)| (*name).to_owned()).collect();
        checks.extend(found.map(|(name, file, lack)| {
            let (status, summary) =
                file.map_or((Status::Warn, lack.to_owned()), |file| (Status::Pass, format!("found {file}")));
            let check = Check::new(
                format!("governance-{}", name.to_lowercase()),
                format!("The repository has {name}."),
                status,
                summary,
            );
            check.advisory().resting_on(file.map(|file| self.file(file)))
        }));
        Governance { score: 100 - 25 * lacks.len() as u32, lacks }
    }
}
