//! Files that are slash commands.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Choices;
use super::finder::Finder;
use super::found::{Found, Scope, Status};
use super::sources::Kind;
use crate::config::keys;

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub body: String,
}

impl Template {
    /// Arguments are put in once, so a `$1` among them stays as it is. With no place for them they go at the end.
    pub fn expand(&self, arguments: &str) -> String {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|(\S+)"#).expect("valid"));
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$ARGUMENTS|\$@|\{\{ *(?:args|arguments|ARGUMENTS) *\}\}|\$([1-9][0-9]?)").expect("valid")
        });

        let words: Vec<_> = WORD.captures_iter(arguments).map(|word| word.extract::<1>().1[0]).collect();
        let fill = |place: &Captures| match place.get(1).and_then(|number| number.as_str().parse::<usize>().ok()) {
            Some(number) => words.get(number - 1).copied().unwrap_or_default(),
            None => arguments,
        };
        match PLACE.is_match(&self.body) {
            true => PLACE.replace_all(&self.body, fill).into_owned(),
            false => format!("{}\n\n{arguments}", self.body).trim_end().into(),
        }
    }
}

pub fn find(finder: &Finder, choices: &Choices) -> Vec<Found<Template>> {
    finder.first_wins(Kind::Command, |candidate, matter| {
        let listing = &mut candidate.listing;
        listing.name = listing.name.to_lowercase().replace(char::is_whitespace, "-");
        let switch = match (listing.provider, listing.scope) {
            ("claude", Scope::User) => Some(keys::COMMANDS_CLAUDE_USER),
            ("claude", Scope::Project) => Some(keys::COMMANDS_CLAUDE_PROJECT),
            ("opencode", Scope::User) => Some(keys::COMMANDS_OPENCODE_USER),
            ("opencode", Scope::Project) => Some(keys::COMMANDS_OPENCODE_PROJECT),
            _ => None,
        };
        if let Some(switch) = switch {
            let off = Status::Disabled(switch.name);
            finder.settings.get(switch).then_some(()).ok_or(off)?;
        }
        if choices.built_in_commands.contains(&&*listing.name) {
            return Err(Status::NotInjected(format!("/{} is built in; rename the file", listing.name)));
        }
        if matter.body.is_empty() {
            return Err(Status::Empty);
        }
        let hint = matter.text("argumenthint");
        Ok(Template {
            name: listing.name.clone(),
            description: super::summary(&matter),
            // In square brackets it was read as a list.
            argument_hint: if hint.is_empty() || hint.starts_with(['[', '<']) { hint } else { format!("[{hint}]") },
            body: matter.body,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(body: &str, arguments: &str) -> String {
        Template { name: String::new(), description: String::new(), argument_hint: String::new(), body: body.into() }
            .expand(arguments)
    }

    #[test]
    fn arguments_go_in_once_and_as_typed() {
        assert_eq!(expand("$2|$1|$3|$4|$ARGUMENTS", r#""a b" $1 don't"#), r#"$1|a b|don't||"a b" $1 don't"#);
        assert_eq!([expand("Review.", "x y"), expand("Review.", "")], ["Review.\n\nx y", "Review."]);
    }
}
