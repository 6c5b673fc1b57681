//! Scopes and clusters, with a scripted model.

use groundstop_missions::learn::meaning::{Embed, Error, route};
use groundstop_missions::learn::propose::{contracts, refinements};
use groundstop_missions::learn::run::{Ending, Run};
use groundstop_missions::learn::scope::Refusal;
use groundstop_policies::PathSet;

use super::{contract, run};

/// A text means the letters a, b and c, as often as it holds them.
struct Letters;

impl Embed for Letters {
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let vector = |text: &&str| {
            let counts = ['a', 'b', 'c'].map(|letter| text.matches(letter).count() as f32);
            counts.map(|count| count / counts.iter().map(|count| count * count).sum::<f32>().sqrt()).to_vec()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

/// `written` has a comma between runs, and a space between one run's paths.
fn writable(written: &str) -> String {
    let runs = written.split(", ").enumerate().map(|(at, paths)| run(at, "a", &[], &Vec::from_iter(paths.split(' '))));
    let proposals = contracts(&mut Letters, &Vec::from_iter(runs), &[]).unwrap();
    Vec::from_iter(proposals.into_iter().flat_map(|proposal| proposal.terms.scope.writable)).join(" ")
}

#[test]
fn paths_are_widened_only_where_they_vary() {
    let cases = [
        ("r r/2027-01-03.md, r/2027-01-04.md, r/2027-01-04.md", "r/????-??-??.md"),
        ("r/2027/01/04.md, r/2027/01/04.md, r/2027/01/04.md, r/odd.md", "r/????/??/??.md"),
        ("log/run-8.txt, log/run-9.txt, log/run-10.txt", "log/run-*.txt"),
        ("log/1.txt, log/1.txt, log/1.txt, log/2.txt", "log/1.txt"),
        ("out/ann/cv.pdf, out/bob/cv.pdf, out/cy/cv.pdf", "out/*/cv.pdf"),
        ("src/a.rs, src/x/b.rs, src/y/z/c.rs", "src/**/*.rs"),
        ("r/2027/s-2027-01-03.md, r/2027/s-2027-01-04.md, r/2027/s-2027-01-05.md", "r/????/s-????-??-??.md"),
        (".git x, .git x, .git x", ".git x"),
        (".git .git/config .git/hooks/a, .git .git/config .git/hooks/a, .git .git/config", ".git .git/config"),
        ("a.md, b.md, c.md", ""),
        ("~/a, ~/b, ~/c", ""),
        ("d/*, d/*, d/*", "d/?"),
        (". ~ / x, x ~/.ssh/config .git/HEAD, x /etc/hosts .groundstop.toml", "x"),
    ];
    assert_eq!(cases.map(|(written, _)| writable(written)), cases.map(|(_, patterns)| patterns));
}

#[test]
fn a_bridging_prompt_never_merges_two_tasks() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..100 {
        let mut prompts = [vec!["a"; random.usize(3..9)], vec!["b"; random.usize(3..9)]].concat();
        let bridge = "a".repeat(random.usize(1..5)) + &"b".repeat(random.usize(1..5));
        prompts.push(&bridge);
        random.shuffle(&mut prompts);
        let runs: Vec<_> = prompts.iter().enumerate().map(|(at, prompt)| run(at, prompt, &["one:443"], &[])).collect();
        assert_eq!(contracts(&mut Letters, &runs, &[]).unwrap().len(), 2, "{prompts:?}");
    }
}

#[test]
fn a_scope_covers_its_runs_and_one_odd_run_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..100 {
        let count = random.usize(3..8);
        let path = |at| {
            format!("out/{}", ["2027-01-0#.md", "n#/x.md", "same.md"][count % 3].replace('#', &format!("{}", at + 1)))
        };
        let mut runs: Vec<_> = (0..count).map(|at: usize| run(at, "a", &["one:443"], &[&path(at)])).collect();
        runs.iter_mut().for_each(|run| run.observation.secrets_given = ["UNUSED".to_owned()].into());
        let usual = contracts(&mut Letters, &runs, &[]).unwrap().remove(0).terms;
        assert!((0..=count).all(|at| PathSet::of(&usual.scope.writable).contains(&path(at))));
        assert!(usual.scope.secrets.is_empty() && usual.scope.tokens == 6000);
        let mut odd = run(99, "a", &["one:443"], &[&path(0)]);
        match random.u8(..5) {
            0 => odd.observation.hosts.extend(["two:443".to_owned()]),
            1 => odd.observation.secrets_used.extend(["KEY".to_owned()]),
            2 => odd.observation.written.extend(["out/odd.md".to_owned()]),
            3 => odd.observation.written.extend(["src/odd.md".to_owned()]),
            _ => odd.observation.tokens = 1_000_000,
        }
        runs.insert(random.usize(..count), odd);
        let scopes = contracts(&mut Letters, &runs, &[]).unwrap().into_iter().map(|proposal| proposal.terms.scope);
        assert_eq!(Vec::from_iter(scopes), std::slice::from_ref(&usual.scope));
        assert_eq!(contracts(&mut Letters, &runs, &[usual]).unwrap(), []);
    }
}

#[test]
fn nothing_is_learned_from_a_run_that_failed_or_was_not_seen_whole() {
    let flaws: [fn(&mut Run); 2] =
        [|run| run.ending = Ending::Interrupted, |run| run.observation.gap = Some("unseen".to_owned())];
    for flaw in flaws {
        let mut runs: Vec<_> = (0..3).map(|at| run(at, "a", &[], &[])).collect();
        flaw(&mut runs[1]);
        assert_eq!(contracts(&mut Letters, &runs, &[]).unwrap(), []);
    }
}

#[test]
fn only_a_refusal_that_recurs_is_proposed() {
    let terms = contract("sales", 0);
    let refused = |at: usize| {
        let mut run = Run { contract: Some(("sales".to_owned(), 1)), ..run(at, "a", &[], &[]) };
        let hosts = [format!("once{at}:443"), "twice:443".to_owned()].map(Refusal::Host);
        run.observation.refusals.extend(hosts.into_iter().chain([Refusal::Write(format!("r/2027-01-0{at}.md"))]));
        run
    };
    assert_eq!(refinements(&mut Letters, &terms, 1, &[refused(1)]).unwrap(), []);
    let scope = refinements(&mut Letters, &terms, 1, &[refused(1), refused(2)]).unwrap().remove(0).terms.scope;
    assert_eq!(Vec::from_iter(scope.hosts), ["sales:443", "twice:443"]);
    assert_eq!(Vec::from_iter(scope.writable), ["r/????-??-??.md"]);
}

#[test]
fn without_a_contract_nothing_is_embedded() {
    struct Absent;
    impl Embed for Absent {
        fn embed(&mut self, _: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
            panic!("the model was asked")
        }
    }
    let mut random = fastrand::Rng::with_seed(10);
    let marks =
        ["run x", " and ", " then ", ". ", "\n", "- ", "1) ", "'", "`", "é", "“", " ", "if ", ":", "also ", "\u{a0}"];
    for _ in 0..500 {
        let request: String = (0..random.usize(..20)).map(|_| marks[random.usize(..marks.len())]).collect();
        let parts = route(&mut Absent, &request, &[], &[run(0, "a", &[], &[])]).unwrap();
        assert_eq!(Vec::from_iter(parts.into_iter().map(|part| part.prompt)), [request]);
    }
}
