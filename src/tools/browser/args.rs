//! What a call of `browser` may say.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::clients::browser::Button;
use crate::interfaces::tool::required;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Navigate,
    Back,
    Forward,
    Reload,
    Snapshot,
    Click,
    Hover,
    Type,
    Press,
    Select,
    Upload,
    Scroll,
    Wait,
    Evaluate,
    Screenshot,
    Resize,
    Console,
    Network,
    Dialog,
    Tabs,
    Switch,
    Close,
}

impl Action {
    pub fn loads(self) -> bool {
        matches!(self, Self::Navigate | Self::Back | Self::Forward | Self::Reload)
    }

    /// Whether a dialog or a crash in the current tab stands in its way.
    pub fn needs_the_page(self) -> bool {
        !matches!(self, Self::Console | Self::Network | Self::Dialog | Self::Tabs | Self::Switch | Self::Close)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub action: Action,
    pub url: Option<String>,
    #[serde(default)]
    pub new_tab: bool,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub selector: Option<String>,
    #[serde(default)]
    pub button: Button,
    #[serde(default)]
    pub double: bool,
    pub text: Option<String>,
    #[serde(default)]
    pub submit: bool,
    pub key: Option<String>,
    pub values: Option<Vec<String>>,
    pub paths: Option<Vec<String>>,
    pub dx: Option<f64>,
    pub dy: Option<f64>,
    #[serde(default)]
    pub gone: bool,
    pub script: Option<String>,
    #[serde(default)]
    pub full_page: bool,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub accept: Option<bool>,
    pub tab: Option<u32>,
    pub timeout: Option<f64>,
}

pub fn schema() -> Value {
    let of = |kind: &str| json!({"type": kind});
    let strings = json!({"type": "array", "items": of("string")});
    json!({
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": [
                "navigate", "back", "forward", "reload", "snapshot", "click", "hover", "type", "press", "select",
                "upload", "scroll", "wait", "evaluate", "screenshot", "resize", "console", "network", "dialog", "tabs",
                "switch", "close",
            ]},
            "url": of("string"), "new_tab": of("boolean"), "ref": of("string"), "selector": of("string"),
            "button": {"type": "string", "enum": ["left", "right", "middle"]}, "double": of("boolean"),
            "text": of("string"), "submit": of("boolean"), "key": of("string"), "values": strings, "paths": strings,
            "dx": of("number"), "dy": of("number"), "gone": of("boolean"), "script": of("string"),
            "full_page": of("boolean"), "width": of("integer"), "height": of("integer"), "accept": of("boolean"),
            "tab": of("integer"), "timeout": of("number"),
        },
        "required": ["action"],
    })
}

impl Args {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(30.0).min(300.0))
    }

    pub fn files(&self, dirs: &Dirs) -> Result<Vec<PathBuf>> {
        let file = |path: &String| {
            let file = dirs.resolve(path);
            ensure!(file.is_file(), "Cannot upload {path}: there is no such file.");
            Ok(file)
        };
        required(self.paths.as_ref(), "`paths`")?.iter().map(file).collect()
    }
}

/// The URL for what a person would type into the address bar, or for the path of a file.
pub fn address(typed: &str, dirs: &Dirs) -> Result<Url> {
    let typed = typed.trim();
    let file = dirs.resolve(typed);
    let invalid = || format!("`{typed}` is neither a URL nor a file.");
    if file.is_file() {
        return Url::from_file_path(file).ok().with_context(invalid);
    }
    if typed.contains("://") || ["about:", "data:"].iter().any(|scheme| typed.starts_with(scheme)) {
        return Url::parse(typed).with_context(invalid);
    }
    ensure!(
        !typed.starts_with(['/', '.', '~']) && !typed.split('/').next().is_some_and(|host| host.ends_with(".html")),
        invalid()
    );
    let plain = Url::parse(&format!("http://{typed}")).with_context(invalid)?;
    let host = plain.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host.rsplit('.').next() == Some("localhost") || host.parse::<IpAddr>().is_ok();
    if is_local || plain.port().is_some_and(|port| port != 443) {
        return Ok(plain);
    }
    Url::parse(&format!("https://{typed}")).with_context(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_completed_as_an_address_bar_would() {
        let folder = tempfile::tempdir().unwrap();
        let dirs = Dirs { cwd: folder.path().into(), home: folder.path().into(), agent: folder.path().into() };
        std::fs::write(folder.path().join("a #1.html"), "").unwrap();
        let complete = |typed| address(typed, &dirs).map(String::from);
        assert_eq!(complete("localhost:3000/a").unwrap(), "http://localhost:3000/a");
        assert_eq!(complete("[::1]").unwrap(), "http://[::1]/");
        assert_eq!(complete(" example.com/a.html").unwrap(), "https://example.com/a.html");
        assert_eq!(complete("about:blank").unwrap(), "about:blank");
        assert!(complete("a #1.html").is_ok_and(|url| url.starts_with("file:///") && url.ends_with("/a%20%231.html")));
        assert!(["", "./missing", "missing.html", "two words"].into_iter().all(|typed| complete(typed).is_err()));
    }
}
