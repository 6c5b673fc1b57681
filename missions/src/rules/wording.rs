//! The wordings that rules come in, as patterns over a sentence's shape.
//!
//! In a shape every word has a space after it, and the first has one before it too.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Whether `word` is in a list parted by spaces, in any letter case.
pub fn is_one_of(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// A line that ends or starts with one of these is part of a longer sentence.
pub const LINKING_WORDS: &str = "the a an any of in under inside to and or nor not never don't do must should be is are \
    edit modify change touch unless without except if when until by for with directly manually";

/// To forbid one of these is to forbid any change.
pub const CHANGING: &str = "edit editing edited edits hand-edit hand-editing hand-edited modify modifying modified \
    modifications change changing changed changes touch touching touched alter altering altered update updating updated \
    patch patching patched mutate mutating mutated write-to";
pub const DELETING: &str = "delete deleting deleted remove removing removed";
pub const ADDING: &str = "add adding added create creating created";
/// These may stand in a list with the others.
const OTHER_VERBS: &str = "read reading open view access write writing overwrite overwriting overwritten rewrite \
    rewriting rewritten rename renaming renamed move moving moved replace replaced format reformat reformatted refactor \
    refactored commit committing committed stage print expose lint run import regenerate search";

pub fn is_verb(word: &str) -> bool {
    [CHANGING, DELETING, ADDING, OTHER_VERBS].iter().any(|list| is_one_of(list, word))
}

/// A sentence that starts with one of these is an order.
pub const ORDERS: &str = "do never avoid add always ask be build bump change check clean continue convert create debug \
    delete document edit extend find finish fix focus follow get go implement improve investigate keep leave look make \
    migrate modify move optimize port prefer preserve put read refactor remove rename replace resolve review rewrite \
    run see speed stay tidy treat update upgrade use work write you";

/// Parts that the patterns share, by the names that stand for them.
const PARTS: [(&str, &str); 8] = [
    (
        "«verbs»",
        r"(?:(?:manually |directly |hand )?«verb»(?:(?:, |or |, or )(?:manually |directly |otherwise )?«verb»)*)",
    ),
    (
        "«agent»",
        r"(?:you |(?:the |an |all |any )?(?:ai |coding |automated )*(?:agents?|assistants?|ai|llms?|codex|claude|gemini|contributors) )",
    ),
    (
        "«never»",
        r"(?:do not |never |(?:must|should|shall|may|can|will) (?:not|never) |(?:are|is) (?:not (?:allowed|permitted) to|not to|forbidden (?:to|from)|prohibited from) )",
    ),
    ("«frozen»", r"(?:frozen|off-limits|read-only|untouchable|immutable) "),
    ("«same»", r"(?:unchanged|untouched|unmodified|as is|as-is|as it is|as they are) "),
    ("«banned»", r"(?:forbidden|prohibited|disallowed|banned|not (?:allowed|permitted)) "),
    ("«files»", r"(?:files?|paths?|director(?:y|ies)|folders?|dirs?|areas?|zones?|code|locations) "),
    ("«end»", r"(?:$|[,;:—(|)] )"),
];

fn compile(pattern: &str) -> Regex {
    let verb = format!("(?:(?:{}) )", [CHANGING, DELETING, ADDING, OTHER_VERBS].join(" ").replace(' ', "|"));
    let pattern = PARTS.iter().fold(pattern.to_owned(), |pattern, (name, part)| pattern.replace(name, part));
    #[allow(clippy::expect_used, reason = "the patterns are constants, and the tests use each")]
    Regex::new(&pattern.replace("«verb»", &verb)).expect("a sound pattern")
}

macro_rules! wordings {
    ($($(#[$meta:meta])* $name:ident = $($part:literal)+;)*) => {
        $($(#[$meta])* pub static $name: LazyLock<Regex> = LazyLock::new(|| compile(concat!($($part),+)));)*
    };
}

/// Files of prose that are known by these names, with any extension or none.
pub const DOCUMENTS: &str = "readme changelog contributing license licence";

/// Phrases that change nothing of a rule's reach, and other spellings of a word.
const PADDING: [(&str, &str); 11] = [
    // These negate nothing.
    (
        "nvm|never mind that|never mind|scratch that|i changed my mind|i take that back|on second thought|on second thoughts",
        "nevermind ",
    ),
    ("|no worries|no problem|do not worry about it|do not worry about that", "ok "),
    // After a negation these are no padding: "don't just edit it" asks for the edit and for more.
    ("|not just|not completely|not entirely", "not only "),
    ("|never just", "never only "),
    (
        "please pls kindly ever absolutely strictly completely entirely also just still|under any circumstances|\
         under any circumstance|at all|in any way|for any reason|no matter what|without exception|with no exceptions|\
         no exceptions|at any cost|whatever you do|for now|right now|at the moment|for this task|in this task|\
         for this session|in this session|from now on|going forward|this time|in this repo|in this repository|\
         in this project|attempt to|for all ai agents|for ai agents|for agents|by ai agents|by agents|by the agent|by you|for you",
        "",
    ),
    (
        "|under no circumstances should you|under no circumstances|make sure you do not|make sure not to|be careful not to|\
      be sure not to|remember not to|remember to never|i do not want you to|i do not want you|refrain from",
        "do not ",
    ),
    (
        "|make any changes to|make changes to|make any changes in|make changes in|make any edits to|make edits to|\
      making changes to|make any modifications to|mess with|tamper with|go near",
        "change ",
    ),
    ("|write to|write into|write inside|writing to|written to", "write-to "),
    ("|off limits|out of bounds", "off-limits "),
    ("|read only access|read-only access", "reading "),
    ("|by hand|yourself", "manually "),
];

/// In each list, single words come first and are parted by spaces. Phrases follow, parted by bars.
pub fn without_padding(mut shape: String) -> String {
    static PHRASES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let phrases = |(list, instead): &(&'static str, &'static str)| {
            let (words, phrases) = list.split_once('|').unwrap_or_default();
            let instead = format!(" {instead}");
            words.split_whitespace().chain(phrases.split('|')).map(move |it| (format!(" {it} "), instead.clone()))
        };
        PADDING.iter().flat_map(phrases).collect()
    });
    for (phrase, instead) in &*PHRASES {
        if shape.contains(phrase) {
            shape = shape.replace(phrase, instead);
        }
    }
    shape.replace(" , , ", " ").replace(" is read only ", " is read-only ").replace(" not try to ", " not ")
}

/// Text with none of these holds no prohibition, so it is looked at no further.
const SIGNS: &str = "not|n't|n’t|dont|never|no |avoid|only|forbid|prohibit|disallow|banned|frozen|freeze|limits|bounds|\
    touch|immutable|unchanged|unmodified|alone|as is|as-is|as it is|as they are|intact|without|ask|approv|protected|\
    stay |keep |preserve|instead of|hands|refrain|permission";
/// Prohibitions in other languages are only listed.
const FOREIGN_SIGNS: &str = "禁止|只读|不要|请勿|不得|严禁|不可|ないで|しない|금지|마세요|않는다|niemals|nicht ändern|\
    nicht bearbeiten|nunca|no modifi|no edit|no toqu|não |jamais|ne pas |никогда|нельзя|запрещ";

pub fn may_forbid(text: &str) -> bool {
    let text = text.to_lowercase();
    SIGNS.split('|').any(|sign| text.contains(sign)) || is_foreign_ban(&text)
}

/// The same for leave to change something. A prompt also gives it by ordering the change.
pub fn may_give_leave(text: &str, is_prompt: bool) -> bool {
    let (signs, text) = ("can |may |free|allowed|permi|ahead|ok|fine|safe|editable", text.to_lowercase());
    let in_prompts = "unfr|unlock|longer|not |n't|game|ignore|forget|lift|drop|cancel|disregard|edit|modify|change|update|\
        patch|rewrite|refactor|fix|delete|remove|add |rename|implement|write|put |replace|append";
    let has = |signs: &str| signs.split('|').any(|sign| text.contains(sign));
    has(signs) && text.contains(['/', '.', '`']) || is_prompt && (has(signs) || has(in_prompts))
}

pub fn is_foreign_ban(text: &str) -> bool {
    let text = text.to_lowercase();
    FOREIGN_SIGNS.split('|').any(|sign| text.contains(sign))
}

wordings! {
    /// It forbids something, whether or not that can be checked.
    FORBIDS = r"(?:^|[,;:—(|]| and| but| so| then| you| agents?| we) (?:do not|never|avoid) "
        r"| (?:must|should|shall|may) (?:not|never) | you can not | not to | «banned»| off-limits | hands off "
        r"|(?:^|[,;:—(|]| is| are| as| remains?) (?:«frozen»|protected )| (?:leave|keep|remain|stay) .*(?:«same»|alone |intact )"
        r"| (?:stay|keep) (?:out of|away from) | no (?:\S+ )?(?:changes|edits|modifications|touching|editing|modifying|changing) "
        r"| only (?:edit|modify|change|touch|work|write\S*) | (?:edit|modify|change|touch|work) (?:\S+ )?only "
        r"| ask (?:\S+ ){0,3}(?:before|first) | (?:requires?|needs?|without) (?:\S+ ){0,2}(?:approval|permission) "
        r"| without (?:touch|modify|chang|edit|alter)ing |^ (?:freeze|preserve) P| instead of (?:manually |hand-)?editing | keep .* out of | can not be (?:edited|modified|changed) ";

    /// The prohibition comes first. What it is about follows the match.
    BAN_BEFORE = r" (?:«agent»?«never»(?:: )?(?P<verbs>«verbs»)"
        r"|(?P<soft>avoid |without )(?P<gerunds>«verbs»)"
        r"|(?:make )?no (?P<nouns>(?:manual |direct )?(?:changes|edits|modifications) )(?:are allowed )?(?:to |in |under |inside |«end»)"
        r"|no (?P<acts>(?:touching|modifying|editing|changing) )|hands off |(?:stay|keep) (?:out of|away from) |(?P<order>freeze ))";
    /// It comes in two parts, on either side of what it is about.
    BAN_AROUND = r" (?:(?:leave|keep) (?P<kept>.+?)(?:«same»|alone )|(?:treat|consider) (?P<treated>.+?)(?:as )?«frozen»(?:reference )?"
        r"|(?:any )?(?P<nouns>(?:manual |direct )?(?:changes|edits|modifications|editing|modifying|changing) )(?:to |in |under |of )?(?P<changed>.+?)(?:is|are) «banned»)";
    /// It comes after what it is about.
    BAN_AFTER = r" (?:(?:(?:must|should|shall|may|can) (?:not|never)|(?:is|are) (?:not|never) to) (?:be (?P<verbs>«verbs»)|change )"
        r"|(?:is|are|remains?|stays?) (?:now |considered |currently )?(?P<state>«frozen»)(?:reference (?:material )?)?"
        r"|(?:(?:must|should|has to|have to) (?:remain|stay|be left|be kept)|stays?) (?:«same»|alone |«frozen»))";
    /// A note beside a path.
    BAN_AS_LABEL = r"[,:—(|] (?P<state>«frozen»)(?:reference )?«end»";

    /// What may come between the start of a clause and a prohibition.
    CLAUSE_START = r"(?:^|[,;:—(|]|(?P<joined> and| but)| so)(?: (?:now|nevermind|remember|again|however|important|note|always|oh|ok|okay))* $";
    /// What may follow the last path of a prohibition.
    CLAUSE_END = r"^(?:manually |directly |itself )*(?:«end»|\? |(?:and|or|but|so|because|since|as (?:it|they|this|these|that|we|i)|which|it|they|even|anymore|again|either|instead|though|thanks) )";

    /// Anything that makes a prohibition hold only at times, or makes it somebody else's words.
    CONDITION = r" (?:unless|without|if|when|whenever|while|until|except|excepting|exceptions?|besides|other than|apart from"
        r"|before|after|during|once|provided|as part of|outside|usually|generally|normally|typically|ideally|preferably|rarely"
        r"|try|prefer|probably|maybe|in general|by default|where possible|casually|lightly|blindly|approval|permission"
        r"|ask first|e\.g : do|examples? :|for example [,:]|says?|said|told|used to|no longer|previously|anymore \?) "
        r"|^ (?:for|in|on|as|at|to|otherwise|then) [^,:]*[,:] | \( (?:for|in|on) "
        r"| , in (?:one|a single|the same) | feature branch "
        r"|^ (?:add|put|insert|write) (?:this|a|the following) (?:comment|header|banner|line|warning) [^:]*: $";
    /// In a prompt these only set the scene, and the prohibition holds all the same.
    SCENE = r"^ (?:and |but )?(?:while|when|as) (?:you |doing |working |\S+ing )[^,]*, | (?:while|when|as) (?:you (?:are|do|work|fix)|doing|working|fixing) [^,;]*"
        r"| until (?:i (?:say|tell)|further notice)[^,;]*";
    /// These look like conditions and are none.
    NO_CONDITION = r" (?:when|while|before) (?:working|contributing|operating|making changes|editing|coding|you work|you start)(?: here| on this \S+| to this \S+| with this \S+| in this \S+)? (?:«end»)"
        r"| even (?:if|when) [^,;]*|[;—(,] if [^;]*(?:tell|report|stop|flag|say so|let me know|open an issue)[^;]*";
    /// A heading or lead-in under which rules are for one role or occasion, or are not meant.
    OCCASION = r" (?:examples?|samples?|bad|wrong|incorrect|old|obsolete|roles?|mode|phase \d|step \d|task \d|optional|exceptions?) "
        r"| (?:front-?end|back-?end|review|reviewer|qa|test|testing|docs|documentation|planner|planning|worker|ui|research|sub|release)[ -]?agents? "
        r"| (?:reviewer|planner|tester|architect|subagents?|consumers|(?:library|end) users) |^ (?:for|on) (?:\S+ ){1,3}(?:tasks|changes|work|prs|branches|branch) ";
    /// A heading for one kind of work.
    KIND_OF_WORK = r" (?:tasks?|writing|review(?:s|ing)?|planning|translations?|bug ?fix(?:es)?|fixing|refactor(?:s|ing)|tdd|debugging|releas(?:e|es|ing)) ";
    /// A sentence that sets the occasion for the next one too.
    SETS_OCCASION = r"^ (?:when|if|for|while|during) [^,]*, ";
    /// Unlike the others, these four are over a sentence as written. A line of a log or of source code.
    PASTED = r"^(?:\d{4}-\d\d-\d\d[T ]\d|\[?\d\d:\d\d:|//|/\*)|(?:^|\[|\d )(?:INFO|DEBUG|WARN|ERROR|TRACE)[\]:]|(?:^|: )(?:warning|error|hint|fatal|info):";
    /// A comment in source code or in a diff, on a line of its own or after the code.
    COMMENT = r"^[+-]?\s*(?:#(?:\D|$)|//|/\*)|\s(?:#|//|/\*)\s+[A-Za-z]";
    /// Before a comment's mark, these show that the line is the user's own, with an aside.
    OWN_RULE = r"(?i)\b(?:don['’]?t|(?:do|must|should) not|never|without|leave|keep|frozen|read-only|off.limits)\s";
    /// What an option does.
    OPTION = r"^(?:`-|--)-?[a-z]";
    /// Beside "read-only" or "immutable", these show that it is said of what code does.
    BEHAVIOUR = r" (?:endpoints?|routes?|returns|exposes|quer(?:y|ies)|helpers|handlers|views|runtime) ";
    /// Beside "frozen" or "read-only" in a prompt, these show that it reports a fault.
    TROUBLE = r" (?:hangs|hanging|stuck|unresponsive|debug it|make (?:it|them) writable|(?:the|its) permissions) ";
    /// Before "without changing", these make it part of what is to be built.
    ABILITY = r" (?:way to|possible to|able to|option to|can i|(?:we|i|users?|they|people) can|(?:let|allow) (?:us|me|users|people)) ";
    /// What follows a prohibition, and asks for a change to the same file.
    CHANGE_ALL_THE_SAME = r"^ (?:[,;—] )?(?:but )?(?:only )?(?:append (?:an? (?:[a-z]\S* ){1,2}$|to (?:it|them) )|add (?:[a-z]\S* ){1,3}(?:to it |to them |at the end $))"
        r"|^ [,;—] (?:rename|move) (?:it|them) ";
    /// After a prohibition on one file, an order to change a part of it that names no other place.
    CHANGE_OF_PART = r"^ (?:[,;—] )?(?:(?:but|and|only|then|do) )*(?:add|append|insert|put|include|fix|correct|update|remove) (?:[a-zC]\S* ){0,3}?"
        r"(?:(?P<prose>section|paragraph|heading|chapter|note|sentence|badge|link|example|table|typo|spelling)|line|entry|entries|row"
        r"|(?P<code>function|method|class|field|key|option|setting|comment|docstring|import))s? (?P<rest>.*)";
    /// Over a sentence as written: such an order is an exception to the prohibition.
    MAKES_EXCEPTION = r"(?i)\b(?:but|only|just)\b";
    /// In the rest of such an order, another place.
    OTHER_PLACE = r"P\d| (?:in|inside) | (?:into|to) (?:the|a|an|our|my|your|another) "
        r"| (?:elsewhere|somewhere|page|screen|form|site|website|wiki|app|database) ";
    /// A place in the same file.
    SAME_PLACE = r" (?:at|to|in) the (?:end|top|bottom|start|beginning|file|same) | in it ";
    /// A lead-in that makes something other than the agent the subject of its list.
    OTHER_SUBJECT = r" (?:must|should|will|shall|that|which|they|it)(?: not| never)? : $";
    ABOUT_AGENT = r"(?:^|[,:]|what|things) «agent»";
    /// A sentence that takes back part of the one before.
    BUT_THEN = r"^ (?:the (?:only |one |sole )?)?exceptions? |^ (?:unless|except|however|if you (?:must|have to|really|do|need to ,)|only (?:\S+ ){1,4}(?:if|when|with|after)) |^ ask (?:the user |me |us )?first $";
    /// It speaks of part of a file.
    PART = r"^(?:[(:—|,] )(?:the |its |only |specifically |especially )*(?:\S+ )?(?:sections?|fields?|lines?|blocks?|functions?|methods?|keys?|parts?|headers?|signatures?|version|values?|only) ";

    /// A tool writes the files, so only the agent's own edits are meant.
    BY_TOOL = r" (?:(?:auto-?|re-?|code-?)?generat(?:ed|e|es|or|ion|ing)|codegen|compiled|built (?:from|by)"
        r"|(?:managed|maintained|produced|written|created|updated|synced|copied|derived|rendered) (?:automatically|by|from|via)|auto-\S+ed|overwritten"
        r"|build (?:outputs?|artifacts?)|(?:use|run|via|through|let) (?:C|npm|pnpm|yarn|bun|cargo|uv|poetry|pip|bundler?|composer)) ";
    BY_HAND = r" (?:manually|manual|directly|direct|hand|hand-edit\S*) ";
    /// The end of a list says what its things must not be changed for.
    PURPOSE = r"^(?:, |or )[^;—(]*(?: for [a-z]| so that | to (?:make|get|fix|pass|silence|hide|satisfy|work|avoid|force|match) )";
    /// The list ends, and a reason or another order follows.
    NEW_CLAUSE = r"^, (?:it|they|this|these|which|because|since|as|so|but|and|we|i|use|edit|instead) ";
    /// A next sentence that is still about the same files.
    GOES_ON = r"^ (?:it|they|this|these|those|its|their|both|instead|(?:auto-?|re)?generated? (?:by|from|with|via|using)|managed|your (?:changes|edits)|changes|edits) | instead | to (?:re)?generate | (?:it|them) ";
    NEW_ONES = r" (?:add|create|write|generate|make) (?:a )?new ";
    /// What follows a path that the rest of the sentence describes.
    DESCRIBED = r"^(?:$|[:—(|] |(?P<copula>is|are) |(?:contains?|holds?|has|stores?|comes?) )";
    IS_A_SOURCE = r" (?:generates|produces|writes|builds|source of truth|outputs to|editable|safe to) ";

    /// A lead-in or heading over paths that may not change.
    OVER_PATHS = r"^ (?:\d\S* )?(?:(?:\S+ ){0,3}«files»(?:(?:and|or) «files»)?(?:that |which |[(:—] )?|what |things )?"
        r"(?:(?:«agent»?«never»|not to |to (?:never|not) )(?:be )?(?P<verbs>«verbs»)(?:manually |directly )?|do-not-(?:touch|edit|modify) |no-touch |hands off "
        r"|(?:are )?(?P<state>«frozen»))(?:list |«files»|(?:and|or|,) )*(?:\( [^)]*)?(?:[):] )*$";
    /// One over things not to do.
    OVER_ACTS = r"^ (?:\d\S* )?(?:what |things )?(?:«agent»?«never»|not to |to never |don'ts |do nots |«banned»|«agent»«banned»)(?:do |actions |operations |this |these |the following |any of the following |list )*(?:: )?$";
    /// One over things that are forbidden in some way that cannot be checked.
    OVER_REVIEW = r" (?:ask (?:\S+ )?(?:first|before)|protected|restricted|(?:requires?|needs?) (?:\S+ )?approval|avoid|never|do not|must not|off-limits|frozen|read-only) | «banned»";
    /// Words of leave, which end the reach of a heading.
    LEAVE = r" (?:may|can|safe|safely|allowed|ok|okay|fine|free|freely|editable|writable|yes|instead :|see|alternatives?|sources?|always|do :) ";
    EDITABLE_COLUMN = r"^ (?:(?:agents? |ai |you )?(?:can |may |safe to |ok to )?(?:edit|modify|change|touch)|editable|writable|modifiable) (?:\? )?$";

    /// Leave to change what follows the match.
    LIFT_BEFORE = r" (?:(?:«agent»(?:now )?(?:can|may|are (?:now )?(?:allowed|free|permitted|welcome) to|have (?:my )?permission to)|feel free to|go ahead and|(?:it is )?(?:now )?(?:ok|okay|fine|safe) to) "
        r"(?:now |freely |go ahead and )*(?P<verbs>«verbs»)|unfreeze |unlock |i am unfreezing "
        r"|(?:ignore|forget|lift|lifting|drop|remove|cancel|disregard) (?:about )?(?:what i said|(?:my|the|that) (?:\S+ )?(?:rule|restriction|freeze|ban|instruction)) (?:on|about|for|against) (?:not )?«verbs»?)";
    LIFT_AFTER = r" (?:(?:is|are) (?:(?:no longer|not) «frozen»|(?:now )?(?:unfrozen|unlocked|editable|fair game|(?:fine|ok|okay|safe|open) to «verbs») ?)|(?:can|may) (?:now )?be «verbs»)";
    LIFT_ALL = r"^ (?:\S+ , )?(?:ignore|forget|lift|drop|disregard) (?:all )?(?:of )?(?:my |the )?(?:earlier |previous )?(?:restrictions|freezes) $";
    AT_NEED = r" (?:if|when|as) (?:needed|necessary|required|you (?:need|want|like|have)(?: to)?) ";
    /// A clause that orders a change. It is to what follows the match, if that is `direct`.
    ORDER_TO_CHANGE = r"(?:^| [,;:—]| and| then) (?:(?:ok|okay|nevermind|actually|now|next|then|and|so|yes|can you|could you|i want you to|i need you to|go ahead and) )*"
        r"(?:(?P<direct>edit|modify|change|update|patch|rewrite|refactor|fix|delete|remove) |(?:add|append|rename|implement|write|put|replace) )";
    /// The rest of such an order, up to where the change is to be made.
    PLACE_OF_CHANGE = r"^(?:(?:[a-zC]\S* ){1,5}?(?P<by>by (?:editing|changing|modifying|updating))|(?:[a-zC]\S* ){1,3}?(?:in|(?P<to>to))) ";
    /// With one of these, the path is where something is to be found, and the change is elsewhere.
    ONLY_REFERS = r" (?:\S+ed (?:in|to)|written|shown|for|of|about|from|like|as|with|using|that|what|down|similar|next|according|calls?|links?|references?|path|failing|failures?|spec|design|plan) ";
    /// What opens a later step of the same task.
    LATER_STEP = r"^ (?:(?:and |only )?then|next|afterwards|after that|finally|lastly|second|third|(?:step|phase) \d|(?:once|after|when) [^,]*,) (?:[,:] )?| [,;] (?:and )?(?:only )?then | and then ";
    /// In such an opening, these make the step wait for the user.
    AWAITS_USER = r" (?:i|we|me|my|if|user|owner|team|someone|approv\S+|confirm\S*|agree\S*|says?|told|asked|allowed"
        r"|permission|sign(?:s|ed)? off|sign-off|reviewed|merged|released?|freeze) ";
    /// Over a sentence as written: every step after it waits for the user.
    STOPS_FOR_USER = r"(?i)\b(?:wait (?:for|until)|(?:ask|show|tell|check with|confirm with) (?:me|us|the user)|approv\w+|permission|my (?:ok|okay|go-ahead|review|confirmation)|sign.off)\b";
    /// "In `a`, rename …"
    PLACE_FIRST = r"^ (?:now )?in (?P<paths>P\d+ ), (?:edit|change|update|fix|add|rename|replace|remove|implement) ";
    /// What may follow the path that an order is to change.
    ORDER_GOES_ON = r"^(?:to|now|with|for|into|too|that|by|as|using|accordingly) ";
    NEGATION = r" (?:not|never|no|without|avoid) ";
    /// Leave for whatever was last spoken of.
    LIFT_IT = r"^ (?:(?:ok|okay|nevermind|yes|actually|fine|now|,) )*(?:(?:you (?:can|may)|feel free to|go ahead and) (?:now )?)?(?:edit|modify|change|touch) (?:it|that file) (?:now )?$";
    /// It takes back what was last said, and has the work go on.
    RETRACTION = r"^ (?:(?:ok|okay|oh|actually|,) )*(?:(?:nevermind|(?:forget|ignore|disregard) (?:that|it|what i said)) (?:(?:[,;—]|ok|and|then) )*"
        r"(?:go ahead|go for it|proceed|do it|you can|make the changes?|(?:go ahead and |you can |you may )?(?:edit|modify|change|touch) (?:it|them))"
        r"|(?:forget|ignore|disregard|drop|lift) (?:that|the|my last) (?:rule|restriction)(?: , go ahead)?) (?:now |anyway )?$";
    /// Over a rule as written: it asks for words in place of changes, and so holds until the work is ordered.
    ONLY_TALK = r"(?i)\b(?:(?:just|only) (?:explain|tell me|describe|review|plan|propose|suggest|answer|show me)|(?:plan|review) only)\b";
    GO_AHEAD = r"(?:^| ,) (?:(?:ok|okay|yes|now|then) )*(?:go ahead|proceed|(?:go ahead and )?(?:do|fix|apply|implement|make) (?:it|that|this|(?:the|that|this|your|those) (?:plan|fix|fixes|changes?|suggestions?))) (?:now )?$";
}
