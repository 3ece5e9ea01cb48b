//! The scripts of a `package.json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::programs::Invocation;
use crate::base::files;
use crate::base::paths::lexical;
use crate::shell::Command;

const FOLDER_OPTIONS: &str = "--prefix -C --cwd --dir";
const VALUED: &str = "--prefix -C --cwd --dir -w --workspace --filter -F";

/// A call such as `npm test` or `yarn build`.
pub(super) struct PackageScript {
    pub name: String,
    pub folder: PathBuf,
    /// With the arguments that it is handed. `None` if it is not known which package is meant, or that has no such script.
    pub text: Option<String>,
}

impl PackageScript {
    pub fn called_by(call: &Invocation) -> Option<Self> {
        let name = match (call.name(), &call.operands(VALUED)[..]) {
            ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", name, ..]) => *name,
            ("npm", ["t" | "test", ..]) => "test",
            ("npm", ["start", ..]) => "start",
            ("pnpm" | "yarn", [name, ..]) => *name,
            _ => return None,
        };
        let folder = lexical(&call.folder.join(call.value_of(FOLDER_OPTIONS).unwrap_or_default()));
        let position = call.arguments.iter().position(|word| *word == name || *word == "t")?;
        let is_of_others = |word: &&str| ["-w", "-r", "-F"].contains(word) || word.starts_with("--workspace");
        let is_own = !call.arguments.iter().any(|word| is_of_others(word) || word.starts_with("--filter"));
        let manifest = folder.ancestors().find_map(|it| files::read_text(&it.join("package.json")).ok().flatten());
        let manifest = manifest.and_then(|text| serde_json::from_str::<Value>(&text).ok()).filter(|_| is_own);
        let handed = call.arguments[position + 1..].iter().filter(|word| **word != "--");
        let handed: String = handed.map(|word| format!(" {}", crate::shell::quoted(word))).collect();
        let text = manifest.and_then(|manifest| Some(manifest["scripts"][name].as_str()?.to_owned() + &handed));
        Some(Self { name: name.into(), folder, text })
    }

    /// Its own text, and those of the scripts that run before and after it.
    pub fn texts(&self, call: &Invocation) -> Vec<String> {
        let around = ["pre", "post"].into_iter().filter_map(|when| {
            let arguments = ["run", &format!("{when}{}", self.name)];
            Self::called_by(&Invocation { arguments: &arguments, folder: &self.folder, ..*call })?.text
        });
        self.text.clone().into_iter().chain(around).collect()
    }
}

/// All that a command such as `npm test` runs, and where. `None` if it is no such command, or its script is not known.
pub fn package_script_of(command: &Command, folder: &Path) -> Option<(String, PathBuf)> {
    let words: Vec<_> = command.words.iter().map(|word| &*word.text).collect();
    let (program, arguments) = words.split_first()?;
    let call = Invocation { program, arguments, document: None, folder };
    let script = PackageScript::called_by(&call).filter(|script| script.text.is_some())?;
    Some((script.texts(&call).join("\n"), script.folder))
}
