//! The scripts of a `package.json`.

use std::path::PathBuf;

use serde_json::Value;

use super::programs::Invocation;
use crate::base::files;
use crate::base::paths::lexical;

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
}
