//! Takes obvious secrets out of text that is about to be kept or sent.

use std::sync::LazyLock;

use regex::Regex;

use crate::secrets;

const REDACTED: &str = "[redacted]";
/// Memory is never written back to a file, so these may take more than the secrets. The group `kept` comes before one.
const PATTERNS: [&str; 3] = [
    r"(?<kept>://[^\s:/@]*:)[^\s/@]+(?<after>@)",
    r"(?i)(?<kept>\bbearer |authorization: basic )[\w.~+/=-]{16,}",
    r#"(?i)(?<kept>(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)["']?[ \t]*[:=][ \t]*)(?:"[^"\n$]{4,}"|'[^'\n$]{4,}'|[^\s"'`$\[][^\s"'`]{5,})"#,
];

pub fn redact(text: &str) -> String {
    static SECRETS: LazyLock<[Regex; 3]> =
        LazyLock::new(|| PATTERNS.map(|pattern| Regex::new(pattern).expect("it is valid")));
    SECRETS.iter().fold(secrets::erased(text, REDACTED), |text, secret| {
        secret.replace_all(&text, "${kept}[redacted]${after}").into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_talk_of_them_stays() {
        for (text, expected) in [
            ("use sk-ant-0123456789abcdefgh now", "use [redacted] now"),
            ("postgres://app:hunter2@db:5432/x", "postgres://app:[redacted]@db:5432/x"),
            ("DB_PASSWORD=hunter22 make", "DB_PASSWORD=[redacted] make"),
            (r#"{"apiKey": "two words"}"#, r#"{"apiKey": [redacted]}"#),
            ("Bearer 0123456789abcdefgh", "Bearer [redacted]"),
            ("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG\n", "-----BEGIN PRIVATE KEY-----\n[redacted]\n"),
            ("it is [secret:DB:0123456789ab]", "it is [redacted]"),
        ] {
            assert_eq!(redact(text), expected);
        }
        let harmless =
            "The token is read from TOKEN=$CI_TOKEN at http://localhost:80/a@b by the task-runner-of-the-project.";
        assert_eq!(redact(harmless), harmless);
    }
}
