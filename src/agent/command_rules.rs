//! `bash.patterns`: ordered rules that allow, prompt for or deny a command by its text.

use regex::Regex;

use crate::config::keys::{CommandRule, Policy};

/// Anything that can start a second command.
const SEPARATORS: &[char] = &[';', '&', '|', '\n', '(', ')', '`', '{', '}'];
/// Words after which a command follows.
const PREFIXES: &[&str] =
    &["if", "then", "else", "elif", "while", "until", "do", "!", "time", "exec", "command", "env", "nohup", "sudo"];

pub struct CommandRules(Vec<(Regex, Policy)>);

impl CommandRules {
    pub fn new(rules: &[CommandRule]) -> Self {
        let compile = |rule: &CommandRule| {
            let pieces: Vec<_> = spaced(&rule.pattern).split('*').map(regex::escape).collect();
            // Only a pattern of megabytes fails to compile, and no command can match one.
            Some((Regex::new(&format!("^{}$", pieces.join(".*"))).ok()?, rule.approval))
        };
        Self(rules.iter().filter_map(compile).collect())
    }

    /// A restriction applies if it matches any part of the line. Permission needs the line to be one plain command.
    pub fn judge(&self, command: &str) -> Option<Policy> {
        if self.0.is_empty() {
            return None;
        }
        let first_match = |text: &str| self.0.iter().find(|(rule, _)| rule.is_match(text)).map(|(_, policy)| *policy);
        let whole = spaced(command);
        let is_plain = !command.trim().contains(SEPARATORS) && !command.contains(['<', '>', '$']);
        let applies = |policy: Policy| is_plain || policy != Policy::Allow;
        let on_whole = self.0.iter().find(|(rule, policy)| applies(*policy) && rule.is_match(&whole));

        // Quotes are not honoured here, which errs towards asking.
        let unquoted = command.replace("\\\n", "").replace(['\'', '"', '\\'], "");
        let forms = unquoted.split(SEPARATORS).flat_map(|part| [spaced(part), bare(part)]);
        let on_parts = forms.filter(|form| !form.is_empty()).filter_map(|form| first_match(&form));
        let restriction = on_parts.filter(|policy| *policy != Policy::Allow);
        match on_whole {
            Some((_, Policy::Allow)) => Some(Policy::Allow),
            _ => restriction.chain(on_whole.map(|(_, policy)| *policy)).min(),
        }
    }
}

fn spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The command without leading keywords, assignments or its program's folder.
fn bare(command: &str) -> String {
    let mut words = command.split_whitespace().skip_while(|word| PREFIXES.contains(word) || word.contains('='));
    let program = words.next().and_then(|path| path.rsplit('/').next());
    program.into_iter().chain(words).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use Policy::{Allow, Deny, Prompt};

    fn judge(rules: &[(&str, Policy)], command: &str) -> Option<Policy> {
        let rules: Vec<_> =
            rules.iter().map(|&(text, approval)| CommandRule { pattern: text.into(), approval }).collect();
        CommandRules::new(&rules).judge(command)
    }

    #[test]
    fn a_denial_reaches_into_any_line() {
        let lines = [
            "rm -rf build",
            "cd /tmp && rm  -rf x",
            "sleep 1 & rm -rf x",
            "echo $(rm -rf x)",
            "true\nA=1 sudo /bin/rm '-rf' x",
            "if true; then \\rm -rf x; fi",
        ];
        for line in lines {
            assert_eq!(judge(&[("git *", Allow), ("rm -rf *", Deny)], line), Some(Deny), "{line}");
        }
    }

    #[test]
    fn permission_covers_one_plain_command() {
        let rules = [("git *", Allow)];
        assert_eq!(judge(&rules, "git log -3\n"), Some(Allow));
        for line in ["git log; touch x", "git log > x", "git log $(touch x)", "git log\ntouch x", "A=1 git log"] {
            assert_eq!(judge(&rules, line), None, "{line}");
        }
    }

    #[test]
    fn the_first_rule_wins_and_the_strictest_part_decides() {
        let rules = [("git push *", Prompt), ("git *", Allow), ("*", Deny)];
        assert_eq!(judge(&rules, "git push origin"), Some(Prompt));
        assert_eq!(judge(&rules, "git status"), Some(Allow));
        assert_eq!(judge(&rules, "git push origin; ls"), Some(Deny));
    }
}
