//! Telling a program's options from its operands.

use super::Word;

/// Git's own options that take the next word as their value.
const GIT_VALUED: &[&str] = &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];

pub fn after_git_options(mut words: &[Word]) -> &[Word] {
    while let Some(option) = words.first().filter(|word| word.text.starts_with('-')) {
        let count = if GIT_VALUED.contains(&&*option.text) { 2 } else { 1 };
        words = words.get(count..).unwrap_or_default();
    }
    words
}

/// Whether any word ahead of `--` holds one of these letters, as in `-rf`, or is one of these long options.
/// Most programs take any start of a long option, so that counts too.
pub fn has_option(words: &[Word], letters: &str, long: &[&str]) -> bool {
    words.iter().take_while(|word| word.text != "--").any(|word| is_option(word, letters, long))
}

pub fn is_option(word: &Word, letters: &str, long: &[&str]) -> bool {
    if let Some(option) = word.text.strip_prefix("--") {
        let name = option.split('=').next().unwrap_or(option);
        return !name.is_empty() && long.iter().any(|known| known.starts_with(name));
    }
    word.text.strip_prefix('-').is_some_and(|cluster| cluster.contains(|letter| letters.contains(letter)))
}

/// The words that are no options. The value of an option, if it is a word of its own, is among them.
pub fn operands(words: &[Word]) -> impl Iterator<Item = &Word> {
    let end = words.iter().position(|word| word.text == "--").unwrap_or(words.len());
    let is_operand = |word: &&Word| !word.text.starts_with('-') || word.text == "-";
    words[..end].iter().filter(is_operand).chain(words.iter().skip(end + 1))
}
