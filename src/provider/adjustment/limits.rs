//! Reads from an error how far a limit must be lowered.

use super::{Adjustment, names_any};
use crate::base::text::tail;
use crate::provider::api::Sent;
use crate::provider::fault::{Fault, Outlook, mentions};

/// A reply that must be shorter than this is of no use.
const SMALLEST_OUTPUT: u64 = 256;
/// The smallest window that is worth loading for an agent.
const SMALLEST_WINDOW: u64 = 8192;
const OUTPUT_NAMES: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "maxtokens",
    "max tokens",
    "maximum tokens",
    "output tokens",
    "completion tokens",
];

pub fn lowered(fault: &Fault, words: &str, sent: &Sent) -> Option<Adjustment> {
    match fault.outlook {
        Outlook::OutOfQuota => within_credit(words).or_else(|| within_rate(words, sent)),
        Outlook::Overflow { window: Some(window) } => within_window(window, words, sent),
        // Cohere says "too many tokens" of the output limit too.
        Outlook::Overflow { window: None } if names_any(words, OUTPUT_NAMES) => within_maximum(fault, words, sent),
        Outlook::Lasting if words.contains("requires more system memory") => {
            let tokens = sent.window? / 2;
            (tokens >= SMALLEST_WINDOW).then_some(Adjustment::LimitWindow { tokens })
        }
        Outlook::Lasting if names_any(words, OUTPUT_NAMES) => within_maximum(fault, words, sent),
        _ => None,
    }
}

/// OpenRouter: "You requested up to 32000 tokens, but can only afford 5000". Each reply leaves less, hence the margin.
fn within_credit(words: &str) -> Option<Adjustment> {
    let tokens = number_after(words, "can only afford ")? / 10 * 9;
    (tokens >= SMALLEST_OUTPUT).then_some(Adjustment::AffordOutput { tokens })
}

/// Groq counts the output limit against the tokens of a minute: "Limit 8000, Requested 19384".
fn within_rate(words: &str, sent: &Sent) -> Option<Adjustment> {
    // With "Used N" between them, it is the earlier requests that have left no room.
    let limit = number_after(words, "limit ").filter(|_| number_after(words, "used ").is_none())?;
    let counted_prompt = number_after(words, "requested ")?.checked_sub(sent.max_tokens)?;
    // Later requests are fitted by our own estimate of the prompt, so the limit allows for how far that fell short.
    let shortfall = counted_prompt.saturating_sub(sent.prompt_tokens);
    let has_room = limit.saturating_sub(counted_prompt) >= SMALLEST_OUTPUT;
    has_room.then(|| Adjustment::LimitTotal { tokens: limit - shortfall })
}

/// An overflow that only the output limit causes. With less than a quarter of the window free, compaction is due anyway.
fn within_window(window: u64, words: &str, sent: &Sent) -> Option<Adjustment> {
    let blames_output = names_any(words, OUTPUT_NAMES) || numbers(words).any(|number| number == sent.max_tokens);
    let has_room = window.saturating_sub(sent.prompt_tokens) >= window / 4;
    (blames_output && has_room).then_some(Adjustment::LimitTotal { tokens: window })
}

/// The largest number below what was sent that the words before it make a maximum. An error may also hold a date, or
/// the size of the prompt.
fn within_maximum(fault: &Fault, words: &str, sent: &Sent) -> Option<Adjustment> {
    const LEAD_INS: &[&str] = &[
        "most", "max", "limit", "exceed", "than", "range", "between", "up to", "support", "allow", "<", ">", "[", "le'",
    ];
    const OF_PROMPT: &[&str] = &["prompt", "input tokens", "input length"];
    let plain = words.replace(',', "");
    let is_maximum = |number: u64| {
        plain.match_indices(&number.to_string()).any(|(at, _)| {
            let before = &plain[..at];
            mentions(tail(before, 60), LEAD_INS) && !mentions(tail(before, 20), OF_PROMPT) && !ends_in_month(before)
        })
    };
    let status = fault.status.map(u64::from);
    let possible = numbers(words).filter(|&number| (SMALLEST_OUTPUT..sent.max_tokens).contains(&number));
    let named = possible.filter(|&number| Some(number) != status && is_maximum(number)).max()?;
    let is_excluded = mentions(words, &["exclusive", &format!("less than {named}"), &format!("< {named}")]);
    Some(Adjustment::LimitOutput { tokens: named - u64::from(is_excluded) })
}

fn ends_in_month(text: &str) -> bool {
    "jan feb mar apr may jun jul aug sep oct nov dec".split(' ').any(|month| text.ends_with(&format!(" {month} ")))
}

/// The whole numbers that stand by themselves, with or without commas between their thousands.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, ',' | '-' | '_'));
    words.flat_map(|word| {
        let word = word.trim_matches(',');
        let has_thousands = word.split(',').skip(1).all(|group| group.len() == 3);
        let parts =
            if has_thousands { vec![word.replace(',', "")] } else { word.split(',').map(String::from).collect() };
        parts.into_iter().filter_map(|part| part.parse().ok())
    })
}

/// The number that directly follows some occurrence of `lead_in`.
fn number_after(text: &str, lead_in: &str) -> Option<u64> {
    let rest = text.split(lead_in).skip(1).find(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))?;
    numbers(rest).next()
}
