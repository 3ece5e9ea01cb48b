//! A setting's value in plain words.

use serde_json::Value;

use super::check::{plain, shown};
use super::schema::Declaration;

impl Declaration {
    /// `value` for somebody who does not know how it is written in a file.
    pub fn in_words(&self, value: &Value) -> String {
        let typed = plain(value);
        match self.words.iter().find(|(special, _)| *special == typed) {
            Some((_, words)) => (*words).into(),
            None => in_words(value),
        }
    }
}

fn in_words(value: &Value) -> String {
    let listed = |entries: Vec<String>| if entries.is_empty() { "none".into() } else { entries.join(", ") };
    match value {
        Value::Null => "not set".into(),
        Value::Bool(true) => "on".into(),
        Value::Bool(false) => "off".into(),
        Value::Array(rules) if rules.iter().any(Value::is_object) => match rules.len() {
            1 => "1 rule".into(),
            count => format!("{count} rules"),
        },
        Value::Array(entries) => listed(entries.iter().map(in_words).collect()),
        Value::Object(members) => {
            listed(members.iter().map(|(name, member)| format!("{name}: {}", in_words(member))).collect())
        }
        Value::Number(_) | Value::String(_) => shown(value),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use crate::config::keys::TABLE;
    use crate::config::names::Target;
    use crate::config::plain;

    #[test]
    fn values_are_put_in_plain_words() {
        for (key, value, words) in [
            ("retry.enabled", json!(false), "off"),
            ("tools.approvalMode", json!("write"), "reading and edits"),
            ("temperature", json!(-1.0), "the provider's"),
            ("temperature", json!(0.5), "0.5"),
            ("maxCost", json!(null), "no limit"),
            ("contracts.verify", json!(null), "not set"),
            ("enabledModels", json!([]), "all"),
            ("tools.eager", json!([]), "none"),
            ("tools.eager", json!(["lsp", "debug"]), "lsp, debug"),
            ("modelRoles", json!({"smol": "a/b"}), "smol: a/b"),
            ("bash.patterns", json!([{"match": "rm *", "approval": "deny"}]), "1 rule"),
        ] {
            assert_eq!(Target::find(key).unwrap().declaration.in_words(&value), words);
        }
    }

    #[test]
    fn labels_are_short_and_distinct_and_their_words_are_for_real_values() {
        let mut labels = BTreeSet::new();
        for row in TABLE {
            // The title of a picker and its key hints then fit 80 columns.
            assert!(row.label.len() <= 36 && labels.insert(row.label), "{}", row.label);
            for (typed, _) in row.words {
                let value = if *typed == "null" { row.default() } else { row.kind.parse(typed).unwrap() };
                assert_eq!(plain(&value), *typed, "{}", row.key);
            }
        }
    }
}
