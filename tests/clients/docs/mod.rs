//! What the README and the pages under `docs/` show is run, at a terminal, after a session of real Codex.

mod page;
mod scene;

use std::path::Path;
use std::thread;

use page::{CHECKOUT, Example, Page};
use scene::Scene;

use crate::support::run::groundstop;
use crate::support::terminal::Terminal;
use crate::support::world;

/// These build or test Groundstop itself, as `.ci/run` does.
const FOR_THE_CHECKOUT: [&str; 9] = [
    "cargo ",
    "GROUNDSTOP_",
    "perf ",
    "export CARGO",
    "cli/",
    "cp target/",
    "release/",
    "tar -xf groundstop",
    "tests/",
];
/// Commands that do not end with 0, by how they start.
const STATUSES: [(&str, i32); 7] = [
    ("groundstop check 'rm -rf $HOME", 1),
    ("groundstop check 'sed", 1),
    ("groundstop check 'python3", 1),
    ("groundstop-sh -c 'rm -rf $HOME", 126),
    // The model here only ever says that it is done.
    ("groundstop delegate", 1),
    ("groundstop audit   ", 3),
    ("groundstop audit --base", 3),
];
/// What these print depends on a session that is not the scene's.
const OTHER_SESSIONS: [&str; 3] = ["groundstop delegate", "groundstop usage", "groundstop verify"];

fn try_example(scene: &mut Scene, Example { command, output }: &Example) {
    let typed = scene.set_for(command);
    let mut terminal = Terminal::start(&[
        "NO_COLOR=1",
        &format!("GROUNDSTOP_EMBEDDER={}", crate::support::contracts::MODEL),
        "PATH=/home/dev/.local/bin:/opt/codex/bin:/opt/bin:/usr/local/bin:/usr/bin:/bin",
        "bash",
        "-c",
        &format!("trap : INT; {typed}\necho \"<ended $?>\""),
    ]);
    let mut shown = String::new();
    match command.split('#').next().unwrap().trim() {
        "groundstop review" => {
            shown = terminal.expect("#code=");
            terminal.press("\x03");
        }
        "groundstop-sh" => drop(terminal.press("exit 0\n")),
        _ => drop(terminal.press("y\n")),
    }
    shown += &terminal.expect("<ended ");
    let status: i32 = terminal.expect(">").trim_end_matches('>').parse().unwrap();
    let expected = STATUSES.iter().find(|(start, _)| command.starts_with(start)).map_or(0, |&(_, status)| status);
    assert!(
        status == expected || command.starts_with("groundstop review") && status == 130,
        "{typed}\nended with {status}:\n{shown}"
    );
    if !OTHER_SESSIONS.iter().any(|start| command.starts_with(start)) {
        for line in output.iter().map(|line| line.trim_end_matches(" y")) {
            assert!(without_ids(&shown).contains(&without_ids(line)), "{typed}\ndid not print\n{line}\nbut\n{shown}");
        }
    }
}

fn without_ids(text: &str) -> String {
    let is_id = |word: &str| word.len() == 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| is_id(word))
        .fold(text.to_owned(), |text, id| text.replace(id, "ID"))
}

/// Each page has a jail of its own, so that none depends on what another left.
#[test]
fn the_commands_in_the_docs_do_what_they_show() {
    const PAGE: &str = "GROUNDSTOP_TEST_PAGE";
    let is_ours = |example: &Example| !FOR_THE_CHECKOUT.iter().any(|start| example.command.starts_with(start));
    if let Ok(name) = std::env::var(PAGE) {
        return scene::jail().run(|| {
            let mut scene = Scene::set();
            Page::read(&name)
                .examples()
                .iter()
                .filter(|it| is_ours(it))
                .for_each(|example| try_example(&mut scene, example));
        });
    }
    let pages: Vec<_> = Page::all().into_iter().filter(|page| page.examples().iter().any(is_ours)).collect();
    assert!(pages.len() > 10);
    let test = thread::current().name().unwrap().to_owned();
    let fails = |page: &&Page| {
        let run = || scene::jail().variable(PAGE, &page.name).run(|| {});
        thread::scope(|scope| {
            thread::Builder::new().name(test.clone()).spawn_scoped(scope, run).unwrap().join().is_err()
        })
    };
    assert_eq!(pages.iter().filter(fails).map(|page| &page.name).collect::<Vec<_>>(), Vec::<&String>::new());
}

#[test]
fn commands_within_sentences_exist_and_policies_load() {
    scene::jail().run(|| {
        for page in Page::all() {
            for command in
                page.quoted().filter_map(|text| text.strip_prefix("groundstop ")).filter(|it| !it.contains(" v1 "))
            {
                // What has a version is a format's first line, and a placeholder is in capitals.
                let words =
                    command.split(' ').take_while(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
                let ran = groundstop(&words.chain(["--help"]).collect::<Vec<_>>());
                assert!(
                    ran.status.success() || ran.stderr.contains("a value is required"),
                    "{}: {command}: {ran:?}",
                    page.name
                );
            }
            for text in page.blocks("toml") {
                if text.contains("[scope]") {
                    world::write("/tmp/contract.toml", &text);
                    groundstop(&["contract", "add", "/tmp/contract.toml"]).success();
                    continue;
                }
                let file = if text.contains("[delegation]") {
                    "/home/dev/project/.groundstop-mission.toml"
                } else {
                    "/home/dev/.config/groundstop/policy.toml"
                };
                world::write(file, &text);
                assert!(groundstop(&["check", "touch new"]).status.success(), "{}:\n{text}", page.name);
                groundstop(&["policy", "test"]).success();
            }
        }
    });
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let pages = Page::all();
    for page in &pages {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let own = Path::new(CHECKOUT).join(&page.name);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.name);
            assert!(
                heading.is_empty() || Page::read(target.to_str().unwrap()).anchors().any(|it| it == heading),
                "{}: {link}",
                page.name
            );
        }
        assert!(
            page.name == "README.md" || pages[0].links().any(|link| link == page.name),
            "the README lacks {}",
            page.name
        );
    }
}
