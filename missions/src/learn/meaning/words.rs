//! The words of prompts. The lists are English: a request in another language is split only at the items of a list.

use std::sync::LazyLock;

use regex_lite::Regex;

pub(crate) use crate::rules::is_one_of;

/// No order starts with one of these, and no task is named for one.
pub const FUNCTION_WORDS: &str = "a an the this that these those my our your their his her its i we you he she it they \
    them me us there here is are was were be been has have had will would should could can may might must and or but so \
    because since as at by for from in into of on to with without about after before all any each every some no not only \
    just which what who how why when where if up out please thanks thank hi hello hey ok okay need want like do does did \
    s t d m ll re ve";

/// Enough to tell "and send the report" from "and sales figures".
pub const VERBS: &str = "add analyse analyze archive ask assign audit back book build bump calculate call cancel check \
    clean close collect commit compare compile convert copy count create delete deploy document download draft email \
    explain export fetch file find fix forward generate get give go implement import install label lint list look mail \
    make merge message migrate move notify open order plot post prepare print produce publish pull push put read rebuild \
    refactor refresh regenerate release remind remove rename reply report restart review run save scan schedule search \
    send set share ship show summarise summarize sync tag take tell test tidy translate triage update upgrade upload \
    verify write";

/// Lower case, in order.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|mark: char| !mark.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The same for prompts that differ only in numbers, case and punctuation.
pub fn wording(prompt: &str) -> String {
    words(prompt).filter(|word| !word.chars().all(char::is_numeric)).collect::<Vec<_>>().join(" ")
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests use each")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Whether a sentence says how the work is to be done or shown, and asks for no other work.
pub fn is_about_form(sentence: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix)^(?:please\s+)?(?: use | keep | include | exclude | omit | skip | ignore | mention | be | always
            | (?:sort|group|order)\s+(?:\w+\s+){0,3}by | (?:start|begin|end|finish)\s+(?:\w+\s+)?with | limit | round
            | (?:format|make|call|title|name|save|put)\s+(?:it|them|the\s+(?:result|output|answer)) | make\s+sure
            | (?:answer|respond|reply)\s+(?:in|as|with) | leave\s+out | highlight | cite )\b",
        )
    });
    START.is_match(sentence) || is_prohibition(sentence)
}

pub fn is_prohibition(sentence: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:but\s+)?(?:please\s+)?(?:do\s+not|don['’]?t|never|avoid|no|without)\b"));
    START.is_match(sentence)
}
