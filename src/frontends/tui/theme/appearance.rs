//! Choosing the theme, and following the terminal's background and the user's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::Event;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Palette;
use super::background::{self, Heard, Listener, Shade};
use super::colour::Depth;
use super::file::{BUILT_IN, Theme};
use crate::base::dirs::{Dirs, variable};
use crate::config::Settings;
use crate::config::keys::{COLOR_BLIND_MODE, HYPERLINKS, SYMBOL_PRESET, THEME_DARK, THEME_LIGHT};
use crate::frontends::tui::emulator::Emulator;
use crate::protocol::surface::{Colours, Look};

/// An editor saves in several steps.
const SAVE_SETTLE: Duration = Duration::from_millis(80);
/// How long after the query an exit waits for the answer, which would otherwise be typed into the shell.
const ANSWER_WAIT: Duration = Duration::from_millis(200);

pub struct Appearance {
    dirs: Dirs,
    settings: Arc<Settings>,
    depth: Depth,
    shade: Option<Shade>,
    query: Query,
    /// An extension's choice, which wins over the settings.
    pub chosen: Option<String>,
    /// The name that `theme` was chosen by.
    name: Option<String>,
    theme: Theme,
    /// The themes of packages, which give way to the user's own.
    offered: Vec<PathBuf>,
    watch: Option<Watch>,
    is_stale: bool,
    /// What was last wrong with the file, so that it is said once.
    problem: Option<String>,
}

enum Query {
    Unsent,
    Sent(Instant, Listener),
    Over,
}

impl Appearance {
    pub fn new(dirs: Dirs, settings: Arc<Settings>) -> Self {
        let depth = Depth::from_environment();
        Self {
            dirs,
            settings,
            depth,
            shade: variable("COLORFGBG").and_then(|value| Shade::of_variable(&value)),
            query: if depth > Depth::Basic { Query::Unsent } else { Query::Over },
            chosen: None,
            name: None,
            theme: Theme::default(),
            offered: Vec::new(),
            watch: None,
            is_stale: true,
            problem: None,
        }
    }

    /// What asks the terminal for its background, the first time only.
    pub fn query(&mut self) -> &'static str {
        if !matches!(self.query, Query::Unsent) {
            return "";
        }
        self.query = Query::Sent(Instant::now(), Listener::default());
        background::QUERY
    }

    /// Whether `input` is part of the terminal's answer, and so no key.
    pub fn consumes(&mut self, input: &Event) -> bool {
        let Query::Sent(_, listener) = &mut self.query else { return false };
        let heard = listener.hear(input);
        if let Heard::End(shade) = heard {
            self.query = Query::Over;
            self.shade = shade.or(self.shade);
            self.is_stale = true;
        }
        heard != Heard::Other
    }

    pub fn answer_expected_by(&self) -> Option<Instant> {
        if let Query::Sent(at, _) = self.query { Some(at + ANSWER_WAIT) } else { None }
    }

    /// Returns once the user's theme has been saved. Cancelling this loses nothing.
    pub async fn saved(&mut self) {
        let Some(watch) = &mut self.watch else { return std::future::pending().await };
        if watch.settled.is_none() {
            watch.touched.notified().await;
        }
        sleep_until(*watch.settled.get_or_insert_with(|| Instant::now() + SAVE_SETTLE)).await;
        watch.settled = None;
        self.is_stale = true;
    }

    /// A setting has changed.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub fn offer(&mut self, files: &[PathBuf]) {
        if self.offered != files {
            self.offered = files.into();
            self.watch = None;
            self.is_stale = true;
        }
    }

    /// The palette, if it may have changed, and a warning for the user.
    pub fn refresh(&mut self) -> Option<(Palette, Option<String>)> {
        if !std::mem::take(&mut self.is_stale) {
            return None;
        }
        let warning = self.load();
        let mut palette = Palette::new(&self.theme, self.depth, self.settings.get(COLOR_BLIND_MODE));
        palette.symbols = self.settings.get(SYMBOL_PRESET).unwrap_or(palette.symbols);
        palette.links = match &*self.settings.get(HYPERLINKS) {
            "auto" => Emulator::from_environment().links,
            choice => choice == "always",
        };
        Some((palette, warning))
    }

    /// The theme's part of what extensions know of the terminal.
    pub fn look(&self) -> Look {
        let theme = self.name.clone().unwrap_or_default();
        let is_light = self.shade == Some(Shade::Light);
        Look { theme, is_light, colours: super::colours(&self.theme, self.depth), ..Look::default() }
    }

    pub fn themes(&self) -> BTreeMap<String, Option<PathBuf>> {
        let files = std::fs::read_dir(self.dirs.agent.join("themes")).into_iter().flatten().flatten();
        let files = files.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
        let files = self.offered.iter().cloned().chain(files);
        let custom = files.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), Some(path))));
        BUILT_IN.iter().map(|(name, _)| (String::from(*name), None)).chain(custom).collect()
    }

    pub fn colours_of(&self, name: &str) -> Result<Colours> {
        let theme = match self.themes().remove(name).flatten() {
            Some(path) => Theme::read(&path).with_context(|| format!("Cannot use {}", self.dirs.shorten(&path)))?,
            None => Theme::built_in(name),
        };
        Ok(super::colours(&theme.with_context(|| format!("There is no theme {name}"))?, self.depth))
    }

    /// What is wrong with the themes for either background.
    pub fn problems(mut self) -> Vec<String> {
        let problem = |shade| {
            self.shade = Some(shade);
            self.load()
        };
        [Shade::Dark, Shade::Light].into_iter().filter_map(problem).collect()
    }

    fn load(&mut self) -> Option<String> {
        let dark = self.settings.get(THEME_DARK);
        let light = self.settings.get(THEME_LIGHT);
        let (name, standard) = match self.shade {
            _ if let Some(chosen) = &self.chosen => (chosen.clone(), ""),
            Some(Shade::Dark) => (dark, "dark"),
            Some(Shade::Light) => (light, "light"),
            None if dark == light => (dark, ""),
            None => (String::new(), ""),
        };
        let own = self.dirs.agent.join("themes").join(format!("{name}.json"));
        let offered = self.offered.iter().find(|file| file.file_stem().is_some_and(|stem| *stem == *name));
        let path = offered.filter(|_| !own.is_file()).cloned().unwrap_or(own);
        let is_custom = !name.is_empty() && !name.contains(['/', '\\']) && path.is_file();
        if self.name.as_ref() != Some(&name) || self.watch.is_none() {
            self.theme = Theme::built_in(&name).or_else(|| Theme::built_in(standard)).unwrap_or_default();
            self.watch = is_custom.then(|| Watch::start(&path)).flatten();
            self.name = Some(name);
        }
        match is_custom.then(|| Theme::read(&path))? {
            Ok(theme) => {
                self.theme = theme?;
                self.problem = None;
                None
            }
            Err(error) => {
                let problem =
                    format!("Cannot use the theme {}: {error:#}. Correct it and save", self.dirs.shorten(&path));
                (self.problem.replace(problem.clone()).as_ref() != Some(&problem)).then_some(problem)
            }
        }
    }
}

struct Watch {
    _watcher: RecommendedWatcher,
    touched: Arc<Notify>,
    settled: Option<Instant>,
}

impl Watch {
    /// Watches folders, since an editor replaces the file: its own and, for a link, its target's.
    fn start(path: &Path) -> Option<Self> {
        let files = [path.to_owned(), path.canonicalize().ok()?];
        let names = files.each_ref().map(|file| file.file_name().map(PathBuf::from));
        let touched = Arc::new(Notify::new());
        let signal = touched.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_ours = |path: &PathBuf| names.contains(&path.file_name().map(PathBuf::from));
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(is_ours)) {
                signal.notify_one();
            }
        })
        .ok()?;
        for file in &files {
            watcher.watch(file.parent()?, RecursiveMode::NonRecursive).ok()?;
        }
        Some(Self { _watcher: watcher, touched, settled: None })
    }
}
