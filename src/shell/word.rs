//! One word of a command, and reading it as bash does: quotes, escapes and expansions.
//!
//! The grammar says where a word lies. If this reading of it disagrees, the line is taken to be opaque.

use std::iter::Peekable;
use std::str::CharIndices;

use super::Clarity;

const MOST_GUESSES: usize = 64;
/// Longer than any path.
const LONGEST_GUESS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    pub written: String,
    /// Without its quotes. Expansions stay as they are written.
    pub text: String,
    pub(super) form: Form,
    /// Where in `text` the first expansion or wildcard begins, and where the last one ends.
    open: Option<(usize, usize)>,
    guesses: Option<Vec<String>>,
}

/// Ordered by how little is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    #[default]
    Literal,
    /// It has a wildcard, and becomes the names of files.
    Pattern,
    /// It has an expansion within quotes, and stays one word.
    Quoted,
    /// It may become any number of any words.
    Loose,
}

impl Word {
    pub(super) fn plain(text: &str) -> Self {
        Self { written: text.into(), text: text.into(), guesses: Some(vec![text.into()]), ..Self::default() }
    }

    /// One that is filled in as the line runs.
    pub(super) fn unknown(text: &str, form: Form, guesses: Option<Vec<String>>) -> Self {
        Self { form, open: Some((0, text.len())), guesses, ..Self::plain(text) }
    }

    /// Its value, if that is certain.
    pub fn literal(&self) -> Option<&str> {
        (self.form == Form::Literal).then_some(&self.text)
    }

    /// What it probably expands to. Guesses serve to find a danger, and never to allow anything.
    pub fn guesses(&self) -> Option<&[String]> {
        self.guesses.as_deref()
    }

    /// The text that it is certain to begin with.
    pub fn start(&self) -> &str {
        &self.text[..self.open.map_or(self.text.len(), |(start, _)| start)]
    }

    pub(super) fn file_name(&self) -> Option<&str> {
        let start = self.text.rfind('/').map_or(0, |slash| slash + 1);
        self.open.is_none_or(|(_, end)| end < start).then(|| &self.text[start..])
    }

    /// The word without its first `count` bytes, as for the path in `of=PATH`.
    pub(super) fn after(&self, count: usize) -> Self {
        let rest = |guess: &String| guess.get(count..).unwrap_or_default().to_owned();
        let guesses = self.guesses.as_ref().map(|guesses| guesses.iter().map(rest).collect());
        Self::unknown(&rest(&self.text), self.form, guesses)
    }
}

/// What reading a word needs from the parse around it. Places are offsets into the word.
pub(super) trait Surroundings {
    /// Takes in the commands of the substitution that the grammar found here. Gives its end and its probable output.
    fn substitution(&mut self, at: usize) -> Option<(usize, Option<Vec<String>>)>;
    /// The same for one whose text we have found ourselves.
    fn script(&mut self, script: &str) -> Option<Vec<String>>;
    fn variable(&self, name: &str) -> Option<Vec<String>>;
    fn is_zsh(&self) -> bool;
    fn doubt(&mut self, clarity: Clarity);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    None,
    Double,
    /// The text of a here-document, in which quotes are letters.
    Document,
}

pub(super) fn read(written: &str, quoting: Quoting, around: &mut dyn Surroundings) -> Word {
    let word = Word { written: written.into(), guesses: Some(vec![String::new()]), ..Word::default() };
    let mut reader = Reader { written, rest: written.char_indices().peekable(), quoting, around, word, brace: None };
    while let Some((at, letter)) = reader.rest.next() {
        reader.take(at, letter);
    }
    if reader.quoting != quoting {
        reader.around.doubt(Clarity::Opaque);
    }
    reader.word
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

struct Reader<'a> {
    written: &'a str,
    rest: Peekable<CharIndices<'a>>,
    quoting: Quoting,
    around: &'a mut dyn Surroundings,
    word: Word,
    /// Where in the word's text an unquoted `{` is open.
    brace: Option<usize>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, at: usize, letter: char) {
        match (letter, self.quoting) {
            ('\\', _) => self.escape(),
            ('$', _) => self.dollar(at),
            ('`', _) => self.backticks(at),
            ('"', Quoting::None) => self.quoting = Quoting::Double,
            ('"', Quoting::Double) => self.quoting = Quoting::None,
            (_, Quoting::Double | Quoting::Document) => self.push(letter),
            ('\'', _) => self.single_quotes(),
            ('<' | '>', _) if self.next_is('(') => self.substitution(at),
            (' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')', _) => self.around.doubt(Clarity::Opaque),
            ('~', _) if at == 0 || self.word.text.ends_with('=') => self.tilde(),
            ('*' | '?', _) => self.wildcard(letter),
            ('[', _) if self.written[at..].contains(']') => self.wildcard(letter),
            ('{', _) => {
                self.brace.get_or_insert(self.word.text.len());
                self.push(letter);
            }
            ('}', _) => self.close_brace(),
            _ => self.push(letter),
        }
    }

    fn next_is(&mut self, letter: char) -> bool {
        self.rest.peek().is_some_and(|(_, next)| *next == letter)
    }

    fn skip_to(&mut self, end: usize) {
        while self.rest.next_if(|(at, _)| *at < end).is_some() {}
    }

    fn push(&mut self, letter: char) {
        self.word.text.push(letter);
        // Arithmetic runs what a subscript holds, even if that was quoted.
        let subscripted = ["[$(", "[`"].iter().find_map(|opening| self.word.text.strip_suffix(opening));
        if self.quoting != Quoting::Document && subscripted.is_some_and(|name| name.ends_with(char::is_alphanumeric)) {
            self.around.doubt(Clarity::Opaque);
        }
        self.word.guesses.take_if(|_| self.word.text.len() > LONGEST_GUESS);
        for guess in self.word.guesses.iter_mut().flatten() {
            guess.push(letter);
        }
    }

    fn open(&mut self, start: usize, form: Form) {
        let start = self.word.open.map_or(start, |(first, _)| first.min(start));
        self.word.open = Some((start, self.word.text.len()));
        self.word.form = self.word.form.max(form);
    }

    fn wildcard(&mut self, letter: char) {
        self.push(letter);
        self.open(self.word.text.len() - 1, Form::Pattern);
    }

    /// The expansion is written from `start` to `end`, and probably gives one of `values`.
    fn expansion(&mut self, start: usize, end: usize, values: Option<Vec<String>>) {
        let source = &self.written[start..end];
        self.skip_to(end);
        self.word.text.push_str(source);
        let splits = self.quoting == Quoting::None || source.contains('@');
        self.open(self.word.text.len() - source.len(), if splits { Form::Loose } else { Form::Quoted });
        self.extend_guesses(values);
    }

    fn extend_guesses(&mut self, values: Option<Vec<String>>) {
        let combined = self.word.guesses.take().zip(values).map(|(starts, values)| {
            let each = |start: String| values.iter().map(move |value| format!("{start}{value}"));
            starts.into_iter().flat_map(each).take(MOST_GUESSES + 1).collect::<Vec<_>>()
        });
        let fits = |all: &Vec<String>| all.len() <= MOST_GUESSES && all.iter().all(|it| it.len() <= LONGEST_GUESS);
        self.word.guesses = combined.filter(fits);
    }

    fn escape(&mut self) {
        match self.rest.next().map(|(_, letter)| letter) {
            Some('\n') => {}
            Some(letter) if self.quoting == Quoting::None || "$`\\".contains(letter) => self.push(letter),
            Some('"') if self.quoting == Quoting::Double => self.push('"'),
            other => {
                self.push('\\');
                if let Some(letter) = other {
                    self.push(letter);
                }
            }
        }
    }

    fn single_quotes(&mut self) {
        while let Some((_, letter)) = self.rest.next() {
            if letter == '\'' {
                return;
            }
            self.push(letter);
        }
        self.around.doubt(Clarity::Opaque);
    }

    fn tilde(&mut self) {
        let is_own_home = self.rest.peek().is_none_or(|(_, next)| *next == '/');
        self.word.text.push('~');
        self.extend_guesses(self.around.variable("HOME").filter(|_| is_own_home));
    }

    /// `{a,b}` and `{1..3}` become several words. Any other brace is a letter.
    fn close_brace(&mut self) {
        self.push('}');
        let Some(start) = self.brace else { return };
        let list = self.word.text[start..].to_owned();
        if !list.contains(',') && !list.contains("..") {
            return;
        }
        self.brace = None;
        self.open(start, Form::Loose);
        let stems = self.word.guesses.iter().flatten().map(|guess| guess.strip_suffix(&list).map(String::from));
        self.word.guesses = stems.collect::<Option<Vec<_>>>().filter(|stems| !stems.is_empty());
        self.extend_guesses(Some(list[1..list.len() - 1].split(',').map(String::from).collect()));
    }

    fn dollar(&mut self, at: usize) {
        let rest = &self.written[at + 1..];
        let name_length = rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len());
        match rest.chars().next() {
            Some('(' | '[') => self.substitution(at),
            Some('{') => self.parameter(at),
            Some('\'') if self.quoting == Quoting::None => self.escaped_quotes(at),
            // Text to be translated, which no shell of ours has a catalogue for.
            Some('"') if self.quoting == Quoting::None => {}
            Some('\\') if rest.starts_with("\\\n") => self.around.doubt(Clarity::Opaque),
            // These split a variable's value, or make a pattern of it.
            Some('=' | '~' | '^' | '+') if self.around.is_zsh() => self.around.doubt(Clarity::Opaque),
            Some('$' | '?' | '#') => self.expansion(at, at + 2, Some(vec!["0".into()])),
            Some('0'..='9' | '@' | '*' | '!' | '-') => self.expansion(at, at + 2, None),
            _ if name_length > 0 => {
                let values = self.around.variable(&rest[..name_length]);
                self.expansion(at, at + 1 + name_length, values);
            }
            _ => self.push('$'),
        }
    }

    fn substitution(&mut self, at: usize) {
        let found = self.around.substitution(at).or_else(|| {
            let script = self.plainly_enclosed(at, "$(", ')')?;
            Some((at + script.len() + 3, self.around.script(script)))
        });
        match found {
            Some((end, output)) => self.expansion(at, end, output),
            None => self.around.doubt(Clarity::Opaque),
        }
    }

    /// The grammar misses some expansions in here-documents. Where nothing can hide its end, we need no grammar.
    fn plainly_enclosed(&self, at: usize, opening: &str, closing: char) -> Option<&'a str> {
        let (inside, _) = self.written[at..].strip_prefix(opening)?.split_once(closing)?;
        (!inside.contains(['\'', '"', '`', '\\', '$', '(', '#', '<', '\n'])).then_some(inside)
    }

    /// `${name}`, perhaps with a default or a part cut off.
    fn parameter(&mut self, at: usize) {
        let end = self.around.substitution(at).map(|(end, _)| end);
        let Some(end) = end.or_else(|| Some(at + self.plainly_enclosed(at, "${", '}')?.len() + 3)) else {
            return self.around.doubt(Clarity::Opaque);
        };
        let inside = self.written[at + 2..end].trim_end_matches('}');
        let name_length = inside.find(|letter| !is_in_name(letter)).unwrap_or(inside.len());
        let (name, operation) = inside.split_at(name_length);
        let is_simple = ["", "#", "%", "/", "^", ",", ":-", "-", ":?", ":+", "[@]"].iter().any(|operator| {
            operation.strip_prefix(operator).is_some_and(|operand| !operator.is_empty() || operand.is_empty())
        });
        if !is_simple || inside.starts_with('#') && inside.contains('[') && !inside.ends_with("[@]") {
            self.around.doubt(Clarity::Intricate);
        }
        // Among zsh's flags, as in `${(e)name}`, are some that run the value.
        let has_flags =
            self.around.is_zsh() && name.is_empty() && !inside.trim_start_matches('#').starts_with(is_in_name);
        if has_flags || operation.contains("@P") {
            self.around.doubt(Clarity::Opaque);
        }
        let mut values = self.around.variable(name).filter(|_| operation.is_empty() || operation.starts_with(":?"));
        if let Some(default) = operation.strip_prefix(":-").filter(|default| !default.contains(['$', '`', '~'])) {
            let or_default = |value: String| if value.is_empty() { default.to_owned() } else { value };
            values = self.around.variable(name).map(|all| all.into_iter().map(or_default).collect());
        }
        self.expansion(at, end, values);
    }

    /// `$'…'`, which is literal as long as it has only the everyday escapes.
    fn escaped_quotes(&mut self, at: usize) {
        self.rest.next();
        let mut is_certain = true;
        let start = self.word.text.len();
        while let Some((place, letter)) = self.rest.next() {
            match letter {
                '\'' if is_certain => return,
                '\'' => {
                    self.word.text.truncate(start);
                    return self.expansion(at, place + 1, None);
                }
                '\\' => match self.rest.next().map(|(_, escaped)| escaped) {
                    Some('n') => self.push('\n'),
                    Some('t') => self.push('\t'),
                    Some('r') => self.push('\r'),
                    Some(same @ ('\'' | '"' | '\\')) => self.push(same),
                    _ => is_certain = false,
                },
                _ => self.push(letter),
            }
        }
        self.around.doubt(Clarity::Opaque);
    }

    fn backticks(&mut self, at: usize) {
        let mut script = String::new();
        while let Some((place, letter)) = self.rest.next() {
            let in_quotes = self.quoting == Quoting::Double;
            let is_escapable = |(_, next): &(usize, char)| "$`\\".contains(*next) || (*next == '"' && in_quotes);
            match letter {
                '`' => {
                    let output = self.around.script(&script);
                    return self.expansion(at, place + 1, output);
                }
                '\\' if self.next_is('\n') => _ = self.rest.next(),
                '\\' => script.push(self.rest.next_if(is_escapable).map_or('\\', |(_, escaped)| escaped)),
                _ => script.push(letter),
            }
        }
        self.around.doubt(Clarity::Opaque);
    }
}
