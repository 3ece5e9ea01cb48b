//! The text that conditions see: prose as it is, a call's arguments decoded, and of an edit only what it adds.

use std::sync::Arc;

use serde_json::Value;

use crate::base::dirs::Dirs;
use crate::conversation::message::{Block, ToolCall};
use crate::dialect::{self, GATEWAY};
use crate::tools::{canonical_name, patch_header};

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Text,
    Thinking,
    Tool(String),
}

/// A block of prose, one argument, or a patch's additions to one file.
#[derive(Debug, PartialEq)]
pub struct Passage {
    pub source: Source,
    pub paths: Vec<String>,
    pub text: String,
    /// Where the text of the latest delta begins.
    pub fresh: usize,
}

/// Turns one block of a reply into passages.
pub struct Reader {
    source: Source,
    dirs: Arc<Dirs>,
    paths: Vec<String>,
    passages: Vec<Passage>,
    field: Field,
    json: Json,
}

enum Field {
    Skipped,
    Text,
    /// With the start of the current line, which for an added row is just its `+`.
    Patch(String),
}

/// A place in the JSON of a call's arguments. Only the strings of its outermost object are read as they stream.
#[derive(Default)]
struct Json {
    depth: usize,
    key: String,
    is_value: bool,
    /// Inside a string, what it says so far.
    string: Option<String>,
    escape: String,
}

/// A surrogate pair.
const LONGEST_ESCAPE: usize = 12;

impl Reader {
    pub fn new(source: Source, dirs: Arc<Dirs>) -> Self {
        Self { source, dirs, paths: Vec::new(), passages: Vec::new(), field: Field::Skipped, json: Json::default() }
    }

    pub fn whole(block: &Block, dirs: &Arc<Dirs>) -> Vec<Passage> {
        let (source, text) = match block {
            Block::Text { text, .. } => (Source::Text, text),
            Block::Thinking { thinking, .. } => (Source::Thinking, thinking),
            Block::ToolCall(call) => return Self::whole_call(call, dirs),
            Block::RedactedThinking { .. } => return Vec::new(),
        };
        vec![Passage { source, paths: Vec::new(), text: text.clone(), fresh: 0 }]
    }

    fn whole_call(call: &ToolCall, dirs: &Arc<Dirs>) -> Vec<Passage> {
        let ToolCall { name, arguments, .. } = call;
        let mut reader = Self::new(Source::Tool(canonical_name(name)), dirs.clone());
        let paths = ["path", "paths"].into_iter().filter_map(|key| Some(fields(key, arguments.get(key)?))).flatten();
        reader.paths = paths.map(|(_, path)| reader.shorten(path)).collect();
        for (key, text) in arguments.iter().flat_map(|(key, value)| fields(key, value)) {
            reader.begin_field(key);
            for c in text.chars() {
                reader.push(c);
            }
        }
        reader.passages
    }

    /// The passages that this delta may have added to.
    pub fn feed(&mut self, delta: &str) -> &[Passage] {
        self.passages.drain(..self.passages.len().saturating_sub(1));
        for passage in &mut self.passages {
            passage.fresh = passage.text.len();
        }
        match &self.source {
            // Which tool these mean is known only once the call is whole.
            Source::Tool(name) if name.is_empty() || name == GATEWAY || name.contains(['.', ':']) => {}
            Source::Tool(name) if dialect::our_name(name).is_some_and(|ours| ours != name) => {}
            Source::Tool(_) => {
                for c in delta.chars() {
                    self.decode(c);
                }
            }
            Source::Text | Source::Thinking => {
                if self.passages.is_empty() {
                    self.begin_passage();
                }
                self.passages[0].text.push_str(delta);
            }
        }
        &self.passages
    }

    fn decode(&mut self, mut c: char) {
        let Json { depth, key, is_value, string, escape } = &mut self.json;
        let is_argument = *depth == 1 && *is_value;
        let Some(text) = string else {
            match c {
                '{' | '[' => *depth += 1,
                '}' | ']' => *depth = depth.saturating_sub(1),
                ':' | ',' => *is_value = c == ':',
                '"' => *string = Some(String::new()),
                _ => {}
            }
            if c == '"' && is_argument {
                let key = key.clone();
                self.begin_field(&key);
            }
            return;
        };
        if c == '\\' || !escape.is_empty() {
            escape.push(c);
            c = match serde_json::from_str(&format!("\"{escape}\"")) {
                Ok(decoded) => decoded,
                Err(_) if escape.len() < LONGEST_ESCAPE => return,
                Err(_) => char::REPLACEMENT_CHARACTER,
            };
            escape.clear();
        } else if c == '"' {
            let text = string.take().unwrap_or_default();
            if !*is_value {
                *key = text;
            } else if is_argument && key == "path" {
                self.paths = vec![self.shorten(&text)];
            }
            return;
        }
        text.push(c);
        if is_argument {
            self.push(c);
        }
    }

    fn begin_field(&mut self, key: &str) {
        let Source::Tool(tool) = &self.source else { return };
        self.field = match (&**tool, key) {
            ("edit", "input") => Field::Patch(String::new()),
            ("edit", "new_string") | ("write", "content") => Field::Text,
            ("edit" | "write", _) => Field::Skipped,
            _ => Field::Text,
        };
        if matches!(self.field, Field::Text) {
            self.begin_passage();
        }
    }

    fn push(&mut self, c: char) {
        match &mut self.field {
            Field::Skipped => return,
            Field::Text => {}
            Field::Patch(line) if line == "+" && c == '\n' => line.clear(),
            Field::Patch(line) if line == "+" => {}
            Field::Patch(line) if c != '\n' => return line.push(c),
            Field::Patch(line) => {
                let line = std::mem::take(line);
                let line = line.trim_start_matches('\u{feff}').trim_end();
                if let Some(path) = patch_header(line).map(|(path, _)| path).or_else(|| dialect::patch::header(line)) {
                    self.paths = vec![self.shorten(path)];
                    self.begin_passage();
                } else if let Some(destination) = line.strip_prefix(dialect::patch::MOVE) {
                    self.paths.push(self.shorten(destination.trim()));
                    self.begin_passage();
                }
                return;
            }
        }
        if let Some(passage) = self.passages.last_mut() {
            passage.text.push(c);
        }
    }

    fn begin_passage(&mut self) {
        self.passages.push(Passage {
            source: self.source.clone(),
            paths: self.paths.clone(),
            text: String::new(),
            fresh: 0,
        });
    }

    fn shorten(&self, written: &str) -> String {
        self.dirs.shorten(&self.dirs.resolve(patch_header(written).map_or(written, |(path, _)| path)))
    }
}

/// Each string in an argument, with the name of the field that holds it.
fn fields<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(items) => items.iter().flat_map(|item| fields(key, item)).collect(),
        Value::Object(inner) => inner.iter().flat_map(|(key, value)| fields(key, value)).collect(),
        _ => Vec::new(),
    }
}
