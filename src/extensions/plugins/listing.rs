//! An installed plugin as a row of a list, in text and in JSON.

use serde_json::{Value, json};

use super::built_in::BuiltIn;
use crate::base::dirs::Dirs;
use crate::discovery::plugins::{Installed, Origin, State};

pub fn line(installed: &Installed, dirs: &Dirs) -> String {
    let plugin = &installed.plugin;
    let target = plugin.root.read_link().ok().filter(|_| plugin.origin == Origin::Link);
    let link = target.map(|target| format!("-> {}", dirs.shorten(&target)));
    let facts = [
        plugin.id(),
        plugin.manifest().map_or("(broken: run `omp plugin doctor`)".into(), |_| plugin.version()),
        plugin.features.as_ref().map(|features| format!("[{}]", features.join(","))).unwrap_or_default(),
        BuiltIn::behind(plugin).map(|_| "(built in)".into()).or(link).unwrap_or_default(),
        installed.remarks(),
    ];
    facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" ")
}

/// In Oh My Pi's forms.
pub fn described(Installed { plugin, state }: &Installed) -> Value {
    let version = plugin.version();
    let is_enabled = matches!(state, State::On | State::Shadowed | State::Untrusted);
    if let Some(release) = plugin.release() {
        let scope = plugin.scope.name();
        let path = release.folder.to_string_lossy();
        let entry = json!({"scope": scope, "installPath": path, "version": version, "enabled": is_enabled});
        return json!({"id": plugin.id(), "scope": scope, "entries": [entry]});
    }
    let mut section = plugin.manifest().unwrap_or_default().section().cloned().unwrap_or(json!({}));
    section["version"] = version.clone().into();
    json!({
        "name": plugin.name, "version": version, "path": plugin.root.to_string_lossy(),
        "manifest": section, "enabledFeatures": plugin.features, "enabled": is_enabled,
    })
}
