//! `@path` in an instruction file, which puts that file's text in its place.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::finder::Finder;

const MOST_HOPS: usize = 5;

/// The files that are in the prompt already, with links resolved, and the instruction file that brought each in.
pub type Included = HashMap<PathBuf, PathBuf>;

/// An import that is unreadable, refused, too deep or already included stays as it was written.
pub fn expand(finder: &Finder, path: &Path, text: &str, included: &mut Included) -> String {
    included.extend(fs::canonicalize(path).map(|real| (real, path.into())));
    let mut expansion = Expansion { finder, top: path, included, text: String::with_capacity(text.len()) };
    expansion.append(path, text.trim(), 0);
    expansion.text
}

struct Expansion<'a> {
    finder: &'a Finder<'a>,
    top: &'a Path,
    included: &'a mut Included,
    text: String,
}

impl Expansion<'_> {
    fn append(&mut self, path: &Path, text: &str, hops: usize) {
        let mut done = 0;
        for token in tokens(text).into_iter().filter(|_| hops < MOST_HOPS) {
            self.text.push_str(&text[done..token.start]);
            done = token.start;
            if let Some((real, imported)) = self.load(path, &text[token.start + 1..token.end]) {
                self.append(&real, imported.trim(), hops + 1);
                done = token.end;
            }
        }
        self.text.push_str(&text[done..]);
    }

    fn load(&mut self, importer: &Path, target: &str) -> Option<(PathBuf, String)> {
        // A file that is a link imports from where it really is.
        let importer = fs::canonicalize(importer).ok()?;
        let folder = importer.parent()?;
        let path = if target.starts_with("~/") { self.finder.dirs.resolve(target) } else { folder.join(target) };
        let real = fs::canonicalize(path).ok().filter(|real| real.is_file() && !self.included.contains_key(real))?;
        if self.text.len() as u64 > self.finder.file_limit || !self.finder.may_follow(folder, &real) {
            return None;
        }
        let text = self.finder.read_path(&real).ok()?;
        self.included.insert(real.clone(), self.top.into());
        Some((real, text))
    }
}

/// Each `@path` that starts a word outside code, without any punctuation that ends its sentence.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let starts_word = |&at: &usize| text[..at].chars().next_back().is_none_or(char::is_whitespace);
    let starts: Vec<_> = memchr::memchr_iter(b'@', text.as_bytes()).filter(starts_word).collect();
    if starts.is_empty() {
        return Vec::new();
    }
    let is_code =
        |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
    let code: Vec<_> =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, bytes)| bytes).collect();
    let is_prose =
        |at: &usize| !code.get(code.partition_point(|span| span.end <= *at)).is_some_and(|span| span.contains(at));
    let token = |at: usize| {
        let word = text[at..].split(char::is_whitespace).next().unwrap_or_default();
        at..at + word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']).len()
    };
    starts.into_iter().filter(is_prose).map(token).filter(|token| token.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_in_prose_are_imports() {
        let text = "@a.md see @b/c.md. git@host `x @d` @ \n```\n@e\n```\n\n    - @f\n";
        assert_eq!(tokens(text).into_iter().map(|token| &text[token]).collect::<Vec<_>>(), ["@a.md", "@b/c.md", "@f"]);
    }
}
