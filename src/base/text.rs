//! Small text helpers.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The start of `text`, at most `bytes` long.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The end of `text`, at most `bytes` long.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most this many bytes of the first line, and a mark if that is not all of the text.
pub fn first_line(text: &str, bytes: usize) -> String {
    let text = text.trim();
    let start = head(text.lines().next().unwrap_or_default(), bytes);
    format!("{start}{}", if start == text { "" } else { "…" })
}

/// `text` with no power over a terminal: control characters but newline and tab become visible symbols.
pub fn inert(text: &str) -> Cow<'_, str> {
    // Direction overrides can make a command read differently from how it runs.
    let is_active = |c| {
        matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') || (c.is_control() && c != '\n' && c != '\t')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let picture = |c: char| char::from_u32(0x2400 + c as u32).filter(|_| c < ' ').unwrap_or('\u{fffd}');
    text.replace("\r\n", "\n").chars().map(|c| if is_active(c) { picture(c) } else { c }).collect::<String>().into()
}

/// JavaScript writes half a surrogate pair when it cuts a string inside an emoji. That is JSON, but not Unicode.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").expect("valid")
    });
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.into();
    }
    let mend = |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}".into() } else { escape[0].to_owned() };
    ESCAPE.replace_all(json, mend)
}

/// A count as people say it: `950`, `1.2K`, `256K`, `1M`.
pub fn short_count(count: u64) -> String {
    let (value, unit) = match count {
        ..1000 => return count.to_string(),
        1000..999_500 => (count as f64 / 1e3, "K"),
        _ => (count as f64 / 1e6, "M"),
    };
    let digits = if value < 9.95 { format!("{value:.1}") } else { format!("{value:.0}") };
    format!("{}{unit}", digits.trim_end_matches(".0"))
}

/// The candidate that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances =
        candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name));
    let (distance, name) = distances.min()?;
    (distance <= (typed.len() / 3).clamp(1, 3)).then_some(name)
}

/// The words of a slash command. Quotes that open a word, or follow its `=`, hold spaces; any other is a letter.
pub fn words(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([^\s="']+=)?(?:"([^"]*)"|'([^']*)'|(\S+))"#).expect("it is valid"));
    WORD.captures_iter(text).map(|word| word.iter().skip(1).flatten().map(|part| part.as_str()).collect()).collect()
}

/// `1 line`, `2 lines`, `3 matches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// How long ago that was, in a few characters.
pub fn age(time: jiff::Timestamp) -> String {
    match jiff::Timestamp::now().duration_since(time).as_mins() {
        ..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format!("{} h ago", minutes / 60),
        minutes @ 1440..20160 => format!("{} d ago", minutes / 1440),
        _ => time.to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string(),
    }
}

/// As in `3m 05s`.
pub fn elapsed(time: std::time::Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_become_symbols() {
        assert_eq!(inert("a\x1b[2J\x07\u{9b}\r\n\tb\r"), "a␛[2J␇\u{fffd}\n\tb␍");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("a界b", 3), tail("a界b", 3)), ("a", "b"));
    }

    #[test]
    fn quotes_hold_words_together() {
        assert_eq!(words(r#" a="b c" 'd "e' it's C:\f "" g= "#), ["a=b c", "d \"e", "it's", r"C:\f", "", "g="]);
    }

    #[test]
    fn counts_are_short() {
        assert_eq!([950, 1000, 1234, 256_000, 999_999].map(short_count), ["950", "1K", "1.2K", "256K", "1M"]);
    }
}
