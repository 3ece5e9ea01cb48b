//! Which themes there are. Their colours are the terminal interface's business.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Key;
use super::keys::{THEME_DARK, THEME_LIGHT};
use super::names::Target;
use crate::base::dirs::Dirs;
use crate::base::text::inert;
use crate::protocol::surface::Shade;

pub struct BuiltIn {
    pub name: &'static str,
    /// The background that it is made for.
    pub shade: Shade,
    pub json: &'static str,
}

macro_rules! built_in {
    ($($shade:ident: $($name:literal),*;)*) => {
        &[$($(BuiltIn {
            name: $name,
            shade: Shade::$shade,
            json: include_str!(concat!("../../themes/", $name, ".json")),
        },)*)*]
    };
}

pub const BUILT_IN: &[BuiltIn] = built_in! {
    Dark: "dark", "ember", "fjord", "moss", "plum",
        "dark-catppuccin", "dark-dracula", "dark-gruvbox", "dark-nord", "dark-solarized", "dark-tokyo-night";
    Light: "light", "linen", "glacier", "ink",
        "light-catppuccin", "light-gruvbox", "light-solarized", "light-tokyo-night";
};

pub fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|theme| theme.name.eq_ignore_ascii_case(name))
}

/// The setting that names the theme for this background.
pub fn setting_for(shade: Shade) -> Key<String> {
    match shade {
        Shade::Dark => THEME_DARK,
        Shade::Light => THEME_LIGHT,
    }
}

/// The background that `target` names the theme for, if it names one.
pub fn shade_of(target: Target) -> Option<Shade> {
    [Shade::Dark, Shade::Light].into_iter().find(|&shade| setting_for(shade).name == target.declaration.key)
}

/// Each theme by name, with its file unless it is built in.
pub struct Catalogue(pub BTreeMap<String, Option<PathBuf>>);

impl Catalogue {
    /// The user's own files come before those that packages have `offered`, and both before the built-in themes.
    pub fn find(dirs: &Dirs, offered: &[PathBuf]) -> Self {
        let own = std::fs::read_dir(dirs.agent.join("themes")).into_iter().flatten().flatten();
        let own = own.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
        let files = offered.iter().cloned().chain(own).filter(|path| path.is_file());
        let custom = files.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), Some(path))));
        Self(BUILT_IN.iter().map(|theme| (theme.name.to_owned(), None)).chain(custom).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name) || built_in(name).is_some()
    }

    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.0.get(name)?.clone()
    }

    /// The background that a theme is made for. A file does not say.
    pub fn shade(&self, name: &str) -> Option<Shade> {
        built_in(name).filter(|_| self.file(name).is_none()).map(|theme| theme.shade)
    }

    /// Refuses a name that no theme has, with the nearest one for that background.
    pub fn check(&self, name: &str, shade: Shade) -> Result<()> {
        if self.has(name) {
            return Ok(());
        }
        let nearest = self.nearest(name, shade);
        let key = setting_for(shade).name;
        bail!("There is no theme `{}`. The nearest is {nearest}; `/settings {key}` shows them all", inert(name))
    }

    fn nearest(&self, name: &str, shade: Shade) -> &str {
        // People ask for `nord` or `catppuccin-mocha`, and leave out what the theme is for.
        let bare = |name: &str| name.to_lowercase().replace("dark-", "").replace("light-", "");
        let likeness = |other: &str| strsim::jaro_winkler(&bare(name), &bare(other));
        let fitting = self.0.keys().filter(|other| self.shade(other).is_none_or(|own| own == shade));
        fitting.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or(shade.name(), String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_theme_suits_the_background() {
        let catalogue = Catalogue(BUILT_IN.iter().map(|theme| (theme.name.to_owned(), None)).collect());
        for (typed, shade, nearest) in [
            ("nord", Shade::Dark, "dark-nord"),
            ("Dracula", Shade::Dark, "dark-dracula"),
            ("catppuccin-mocha", Shade::Dark, "dark-catppuccin"),
            ("catppuccin", Shade::Light, "light-catppuccin"),
            ("solarized-light", Shade::Light, "light-solarized"),
            ("tokyonight", Shade::Dark, "dark-tokyo-night"),
            ("fjrod", Shade::Dark, "fjord"),
        ] {
            assert_eq!(catalogue.nearest(typed, shade), nearest);
        }
    }
}
