//! Themes in omp's JSON format.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::colour::Colour;
use super::{GROUNDS, INKS};
use crate::base::files::read_text;
use crate::config::keys::SymbolPreset;
use crate::config::themes;

#[derive(Clone, Default, PartialEq)]
pub struct Theme {
    colours: HashMap<String, Colour>,
    pub symbols: Option<SymbolPreset>,
}

#[derive(Deserialize)]
struct Source {
    #[serde(default)]
    vars: Map<String, Value>,
    colors: Map<String, Value>,
    #[serde(default)]
    symbols: Symbols,
}

#[derive(Default, Deserialize)]
struct Symbols {
    preset: Option<SymbolPreset>,
}

impl Theme {
    pub fn built_in(name: &str) -> Option<Self> {
        Self::parse(themes::built_in(name)?.json).ok()
    }

    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        read_text(path)?.map(|text| Self::parse(&text)).transpose()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let source: Source = serde_json::from_str(text)?;
        let tokens = INKS.iter().map(|(_, token, _)| *token).chain(GROUNDS.map(|(_, token)| token));
        let colours = source.colors.iter().filter_map(|(token, value)| match resolve(value, &source.vars) {
            Ok(colour) => Some(Ok((token.clone(), colour))),
            // The other tokens are only for extensions, which can do without one.
            Err(error) => tokens.clone().any(|own| own == token).then(|| Err(error.context(format!("colors.{token}")))),
        });
        Ok(Self { colours: colours.collect::<Result<_>>()?, symbols: source.symbols.preset })
    }

    pub(super) fn colours(&self) -> impl Iterator<Item = (&str, Colour)> {
        self.colours.iter().map(|(token, colour)| (&**token, *colour))
    }

    pub(super) fn colour(&self, token: &str) -> Option<Colour> {
        self.colours.get(token).copied()
    }
}

fn resolve<'a>(mut value: &'a Value, vars: &'a Map<String, Value>) -> Result<Colour> {
    for _ in 0..=vars.len() {
        let colour = match value.as_str().map(str::trim) {
            Some("") => Some(Colour::Default),
            Some(name) if vars.contains_key(name) => {
                value = &vars[name];
                continue;
            }
            Some(text) => text.strip_prefix('#').and_then(Colour::from_hex),
            None => value.as_u64().and_then(|index| index.try_into().ok()).map(Colour::Indexed),
        };
        return colour.with_context(|| format!("{value} is not \"#RRGGBB\", 0 to 255, \"\" or a name in vars"));
    }
    bail!("{value} is defined by itself in vars")
}
