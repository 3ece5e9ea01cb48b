//! What a script says about itself: a hook by its name, a tool by the comments at its top.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::fingerprint;
use crate::config::document;
use crate::interfaces::tool::{RESERVED_NAMES, Tier};

const LONGEST_NAME: usize = 64;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const FIELDS: [&str; 4] = ["description", "parameters", "approval", "timeout"];

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    pub path: PathBuf,
    /// Of the content that the user trusted, for a project's.
    trusted: Option<String>,
}

impl Script {
    pub(super) fn new(path: &Path, rests_on_trust: bool) -> Self {
        Self { path: path.into(), trusted: rests_on_trust.then(|| fingerprint::of_file(path)) }
    }

    /// This blocks.
    pub fn is_still_trusted(&self) -> bool {
        self.trusted.as_ref().is_none_or(|trusted| *trusted == fingerprint::of_file(&self.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pre,
    Post,
}

impl Stage {
    pub(super) fn of(hook: &Path) -> Self {
        if hook.parent().is_some_and(|folder| folder.ends_with("pre")) { Self::Pre } else { Self::Post }
    }

    pub fn name(self) -> &'static str {
        ["pre", "post"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptHook {
    pub script: Script,
    pub stage: Stage,
    /// The file's name up to its first dot. `None` for `all`.
    pub tool: Option<String>,
}

impl ScriptHook {
    pub(super) fn new(script: Script) -> Self {
        let file = script.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let tool = file.split('.').next().filter(|name| !["all", "*"].contains(name)).map(str::to_owned);
        Self { stage: Stage::of(&script.path), tool, script }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptTool {
    pub script: Script,
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub tier: Tier,
    pub timeout: Duration,
}

impl ScriptTool {
    /// `None` if it has no description.
    pub(super) fn declared(script: Script, name: &str, text: &str) -> Result<Option<Self>> {
        let [description, parameters, approval, timeout] = header(text);
        let description = description.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        if description.trim().is_empty() {
            return Ok(None);
        }
        let name = name.to_lowercase();
        ensure!(
            !RESERVED_NAMES.contains(&&*name) && !name.starts_with("mcp__"),
            "`{name}` is the name of a built-in tool; rename the file"
        );
        ensure!(
            name.len() <= LONGEST_NAME
                && name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "a tool's name is a letter and up to 63 letters, digits, _ and -; rename the file"
        );
        let tier = match &*approval.trim().to_lowercase() {
            "read" => Tier::Read,
            "write" => Tier::Write,
            "exec" | "" => Tier::Exec,
            other => bail!("its `approval` is `{other}`; make it read, write or exec"),
        };
        let timeout = match timeout.trim() {
            "" => DEFAULT_TIMEOUT,
            seconds => (seconds.trim_end_matches('s').trim().parse().ok().filter(|seconds| *seconds > 0.0))
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .with_context(|| format!("its `timeout` is `{seconds}`; give a number of seconds"))?,
        };
        let parameters = schema(&parameters).context("its `parameters` are not a JSON Schema")?;
        Ok(Some(Self { script, name, description: description.trim().into(), parameters, tier, timeout }))
    }
}

/// The text of each of [`FIELDS`] in the opening comments. A field goes on over the lines that are indented further.
fn header(text: &str) -> [String; 4] {
    let lines = text.lines().map(str::trim_start).filter(|line| !line.is_empty());
    let mut fields = <[String; 4]>::default();
    let mut open = None;
    for line in lines.map_while(|line| line.strip_prefix('#')) {
        let content = line.trim();
        let line = line.replace('\t', "  ");
        let indent = line.len() - line.trim_start().len();
        let field = |(key, rest): (&str, _)| {
            Some((FIELDS.iter().position(|field| key.trim().eq_ignore_ascii_case(field))?, rest))
        };
        match (open, content.split_once(':').and_then(field)) {
            (Some((index, own)), _) if indent > own || content.is_empty() || content.starts_with('}') => {
                let field: &mut String = &mut fields[index];
                field.extend(["\n", &line]);
            }
            (_, Some((index, rest))) => (fields[index], open) = (String::from(rest), Some((index, indent))),
            (_, None) => open = None,
        }
    }
    fields
}

/// JSON or YAML.
fn schema(written: &str) -> Result<Value> {
    let format = if written.trim_start().starts_with("{\"") { "schema.json" } else { "schema.yml" };
    let mut schema = match document::value(Path::new(format), written)? {
        Value::Null => return Ok(json!({"type": "object", "properties": {}})),
        Value::Object(schema) => schema,
        _ => bail!("give an object with `properties`"),
    };
    ensure!(
        schema.is_empty() || schema.contains_key("type") || schema.contains_key("properties"),
        "put them under `properties`"
    );
    ensure!(schema.entry("type").or_insert("object".into()) == "object", "its `type` must be object");
    schema.entry("properties").or_insert(json!({}));
    let schema = Value::Object(schema);
    jsonschema::validator_for(&schema).map_err(|error| anyhow!("{error}"))?;
    Ok(schema)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(name: &str, header: &str) -> Result<Option<ScriptTool>> {
        ScriptTool::declared(
            Script::new(Path::new("t.sh"), false),
            name,
            &format!("#!/bin/sh\n{header}\necho\n# timeout: x"),
        )
    }

    #[test]
    fn a_header_is_read_however_it_is_written() {
        let headers = [
            "# description: Counts: words\n# parameters: {\"type\": \"object\", \"properties\": {\"timeout\": {\"type\": \"number\"}}}",
            "\n#Description:Counts: words\n#\n\n#PARAMETERS:\n#  properties:\n#    timeout:\n#      type: number",
            "# A note.\n# description:\n#   Counts: words\n# parameters: {\n#\t\"properties\": {\"timeout\": {\"type\": \"number\"}}\n# }\n# More.",
        ];
        for header in headers {
            let tool = declared("Count", header).unwrap().unwrap();
            assert_eq!(
                (&*tool.name, &*tool.description, tool.tier),
                ("count", "Counts: words", Tier::Exec),
                "{header}"
            );
            assert_eq!(tool.parameters, json!({"type": "object", "properties": {"timeout": {"type": "number"}}}));
        }
    }

    #[test]
    fn a_bad_header_names_its_fault() {
        assert_eq!(declared("t", "# approval: read").unwrap(), None);
        for (name, line, fault) in [
            ("Bash", "", "built-in"),
            ("search", "", "built-in"),
            ("a b", "", "rename"),
            ("t", "# approval: never", "read, write or exec"),
            ("t", "# timeout: -1", "seconds"),
            ("t", "# parameters: {\"type\": ", "JSON Schema"),
            ("t", "# parameters: {type: string}", "must be object"),
            ("t", "# parameters: {path: {type: string}}", "under `properties`"),
            ("t", "# parameters: {properties: {a: {type: text}}}", "text"),
        ] {
            let error = format!("{:#}", declared(name, &format!("# description: x\n{line}")).unwrap_err());
            assert!(error.contains(fault), "{error}");
        }
    }
}
