//! Reading `@path` mentions out of a prompt, and telling them from the other things that start with `@`.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;

const PATH_BYTES: usize = 4096;
/// How a line of code or of a comment starts, and a line of prose does not.
const CODE_STARTS: [&str; 5] = ["    ", "\t", "//", "/*", " *"];
/// A name that ends in one of these is meant as a file, where `@pytest.fixture` or `@alice.smith` is not.
const EXTENSIONS: &str = "bash c cc cfg conf cpp cs css csv dart diff env ex exs gif go gradle h hpp hs htm html ini \
    ipynb java jpeg jpg js json jsonl jsx kt lock log lua md mdx mjs pdf php png proto py rb rs rst scala scss sh sql \
    svelte svg swift tf toml ts tsv tsx txt vue webp xml yaml yml zig";

/// The lines that a mention asks for, counted from 1. Without a last one they run to the end of the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LineRange {
    pub first: usize,
    pub last: Option<usize>,
}

/// One way to understand a mention.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub name: &'a str,
    pub lines: Option<LineRange>,
}

pub struct Mention<'a> {
    /// The most literal first, since a file's name may itself end in a full stop or in `:10`.
    pub readings: [Reading<'a>; 3],
    /// Whether it stands among words, and not in a block of code, a comment or a string.
    pub is_in_prose: bool,
}

impl<'a> Mention<'a> {
    /// The reading without the punctuation and the lines after the name.
    pub fn likeliest(&self) -> Reading<'a> {
        self.readings[2]
    }
}

pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// Each `@` that begins a word, unlike the one in an address.
pub fn mention_starts(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    let begins_word = |at: &usize| !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/._-@".contains(c));
    text.match_indices('@').map(|(at, _)| at).filter(begins_word)
}

pub fn mentions(prompt: &str) -> impl Iterator<Item = Mention<'_>> {
    let mut is_fenced = false;
    prompt.lines().flat_map(move |line| {
        is_fenced ^= line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
        let is_code =
            is_fenced || CODE_STARTS.iter().any(|start| line.starts_with(start)) || line.ends_with([';', '{']);
        mention_starts(line).map(move |at| {
            let before = &line[..at];
            let is_in_string = before.ends_with(['"', '\'', '=']) || before.matches('`').count() % 2 == 1;
            let readings = readings(text::head(&line[at + 1..], PATH_BYTES));
            Mention { readings, is_in_prose: !is_code && !is_in_string }
        })
    })
}

/// `rest` is what follows the `@`.
fn readings(rest: &str) -> [Reading<'_>; 3] {
    let whole = |name| Reading { name, lines: None };
    if let Some(quoted) = rest.strip_prefix('"') {
        let (name, after) = quoted.split_once('"').unwrap_or((quoted, ""));
        return match with_lines(without_punctuation(first_word(after))) {
            Reading { name: "", lines: lines @ Some(_) } => [Reading { name, lines }; 3],
            _ => [whole(name), whole(name), with_lines(name)],
        };
    }
    let word = first_word(rest);
    let in_sentence = without_punctuation(word);
    [whole(word), whole(in_sentence), with_lines(in_sentence)]
}

fn first_word(text: &str) -> &str {
    text.split(char::is_whitespace).next().unwrap_or_default()
}

fn without_punctuation(word: &str) -> &str {
    let word = word.split(['，', '。', '、']).next().unwrap_or_default();
    let word = word.trim_end_matches(|c| ".,;:!?)]}'\"`".contains(c));
    word.strip_suffix("'s").unwrap_or(word)
}

/// Takes `:10`, `:10-20`, `:10-`, `#L10-20`, `#L10-L20`, or a compiler's `:10:5`, off the end of a name.
fn with_lines(word: &str) -> Reading<'_> {
    static LINES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?::L?|#L)([0-9]+)(?:[:C][0-9]+)?(-(?:L?([0-9]+)(?:[:C][0-9]+)?)?)?$").expect("it is valid")
    });
    let Some(found) = LINES.captures(word) else { return Reading { name: word, lines: None } };
    let number = |group| found.get(group).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX));
    let first = number(1).unwrap_or(1);
    let last = if found.get(2).is_some() { number(3) } else { Some(first) };
    Reading { name: &word[..word.len() - found[0].len()], lines: Some(LineRange { first, last }) }
}

impl Reading<'_> {
    /// Whether its spelling alone shows that a path was meant.
    pub fn is_spelled_as_path(&self) -> bool {
        let name = self.name;
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let has_extension = EXTENSIONS.split(' ').any(|known| extension == Some(known));
        let says_where = ["./", "../", "~/", "/"].iter().any(|start| name.starts_with(start));
        self.lines.is_some() || has_extension || says_where || name.ends_with('/')
    }
}
