//! Choosing the theme, and following the terminal's background and the user's file.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::Event;
use tokio::time::Instant;

use super::Palette;
use super::background::{self, Heard, Listener};
use super::colour::Depth;
use super::file::Theme;
use super::watch::Watch;
use crate::base::dirs::{Dirs, variable};
use crate::config::Settings;
use crate::config::keys::{COLOR_BLIND_MODE, HYPERLINKS, SYMBOL_PRESET, THEME_DARK, THEME_LIGHT};
use crate::config::themes::{Catalogue, setting_for};
use crate::frontends::tui::emulator::Emulator;
use crate::protocol::surface::{Colours, Look, Shade};

/// How long after the query its answer is expected. An exit waits so long, or it would be typed into the shell.
const ANSWER_WAIT: Duration = Duration::from_millis(200);

pub struct Appearance {
    dirs: Dirs,
    settings: Arc<Settings>,
    depth: Depth,
    /// `None` until the terminal or its environment has said.
    shade: Option<Shade>,
    query: Query,
    /// How long after the query to wait before guessing the shade; `None` once that is over. Rows that are printed
    /// meanwhile, as the first frame's always are, get the terminal's own colours, which suit either background.
    guess_delay: Option<Duration>,
    /// An extension's choice, which wins over the settings.
    pub chosen: Option<String>,
    /// The name that `theme` was chosen by.
    name: Option<String>,
    theme: Theme,
    /// The themes of packages, which give way to the user's own. `None` until the session has looked for them.
    offered: Option<Vec<PathBuf>>,
    /// The theme at a picker's cursor, which wins over all others for as long as the picker lives.
    preview: Weak<RefCell<Theme>>,
    /// What that held when the palette was last made.
    previewed: Option<Theme>,
    watch: Option<Watch>,
    is_stale: bool,
    /// What was last wrong with the file, so that it is said once.
    problem: Option<String>,
    /// The themes that the user has been told do not exist.
    reported_missing: BTreeSet<String>,
}

enum Query {
    Unsent,
    Sent(Instant, Listener),
    Over,
}

impl Appearance {
    pub fn new(dirs: Dirs, settings: Arc<Settings>) -> Self {
        let depth = Depth::from_environment();
        // A multiplexer answers at once or never.
        let is_distant = variable("SSH_TTY").is_some() && !Emulator::from_environment().is_multiplexer;
        Self {
            dirs,
            settings,
            depth,
            shade: variable("COLORFGBG").and_then(|value| Shade::of_variable(&value)),
            query: if depth > Depth::Basic { Query::Unsent } else { Query::Over },
            guess_delay: Some(if is_distant { ANSWER_WAIT } else { Duration::ZERO }),
            chosen: None,
            name: None,
            theme: Theme::default(),
            offered: None,
            preview: Weak::new(),
            previewed: None,
            watch: None,
            is_stale: true,
            problem: None,
            reported_missing: BTreeSet::new(),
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
        watch.saved().await;
        self.is_stale = true;
    }

    /// A setting has changed.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub fn offer(&mut self, files: &[PathBuf]) {
        if self.offered.as_deref() != Some(files) {
            self.offered = Some(files.into());
            self.watch = None;
            self.is_stale = true;
        }
    }

    /// Shows whichever theme the returned cell holds, until the cell is dropped.
    pub(super) fn start_preview(&mut self) -> Rc<RefCell<Theme>> {
        let preview = Rc::new(RefCell::new(self.theme.clone()));
        self.preview = Rc::downgrade(&preview);
        preview
    }

    /// The palette, if it may have changed, and warnings for the user.
    pub fn refresh(&mut self) -> Option<(Palette, Vec<String>)> {
        let preview = self.preview.upgrade().map(|theme| theme.borrow().clone());
        if preview != self.previewed {
            self.previewed = preview;
            self.is_stale = true;
        }
        // No timer: the guess can wait for a frame that is drawn anyway.
        if self.guess_delay.is_some_and(|delay| self.has_waited(delay)) {
            self.guess_delay = None;
            self.is_stale = true;
        }
        if !std::mem::take(&mut self.is_stale) {
            return None;
        }
        let mut warnings = self.newly_missing();
        warnings.extend(self.load());
        let theme = self.previewed.as_ref().unwrap_or(&self.theme);
        let mut palette = Palette::new(theme, self.depth, self.settings.get(COLOR_BLIND_MODE));
        palette.symbols = self.settings.get(SYMBOL_PRESET).unwrap_or(palette.symbols);
        palette.links = match &*self.settings.get(HYPERLINKS) {
            "auto" => Emulator::from_environment().links,
            choice => choice == "always",
        };
        Some((palette, warnings))
    }

    /// The theme's part of what extensions know of the terminal.
    pub fn look(&self) -> Look {
        let theme = self.name.clone().unwrap_or_default();
        let is_light = self.shade == Some(Shade::Light);
        Look { theme, is_light, colours: super::colours(&self.theme, self.depth), ..Look::default() }
    }

    pub(super) fn shade(&self) -> Option<Shade> {
        self.shade
    }

    pub fn catalogue(&self) -> Catalogue {
        Catalogue::find(&self.dirs, self.offered.as_deref().unwrap_or_default())
    }

    pub fn colours_of(&self, name: &str) -> Result<Colours> {
        Ok(super::colours(&self.read(&self.catalogue(), name)?, self.depth))
    }

    pub(super) fn read(&self, catalogue: &Catalogue, name: &str) -> Result<Theme> {
        let theme = match catalogue.file(name) {
            Some(path) => Theme::read(&path).with_context(|| format!("Cannot use {}", self.dirs.shorten(&path)))?,
            None => Theme::built_in(name),
        };
        theme.with_context(|| format!("There is no theme {name}"))
    }

    /// What is wrong with the themes for either background.
    pub fn problems(mut self, offered: &[PathBuf]) -> Vec<String> {
        self.offer(offered);
        let mut problems = self.newly_missing();
        let problem = |shade| {
            self.shade = Some(shade);
            self.load()
        };
        problems.extend([Shade::Dark, Shade::Light].into_iter().filter_map(problem));
        problems
    }

    fn has_waited(&self, delay: Duration) -> bool {
        match self.query {
            Query::Unsent => false,
            Query::Sent(at, _) => at.elapsed() >= delay,
            Query::Over => true,
        }
    }

    /// A warning for each theme that the settings name in vain, the first time only.
    fn newly_missing(&mut self) -> Vec<String> {
        // A package may yet bring it.
        if self.offered.is_none() {
            return Vec::new();
        }
        let catalogue = self.catalogue();
        let mut warnings = Vec::new();
        for shade in [Shade::Dark, Shade::Light] {
            let name = self.settings.get(setting_for(shade));
            if let Err(error) = catalogue.check(&name, shade)
                && self.reported_missing.insert(name)
            {
                warnings.push(format!("{error}. Until you choose, the theme is {}.", shade.name()));
            }
        }
        warnings
    }

    /// Reads the theme that should be in force, and returns what is newly wrong with its file.
    fn load(&mut self) -> Option<String> {
        // Most terminals are dark, and dark blue in their own sixteen colours is often unreadable.
        let shade = self.shade.unwrap_or(Shade::Dark);
        let shade_matters = self.settings.get(THEME_DARK) != self.settings.get(THEME_LIGHT);
        let name = match &self.chosen {
            Some(chosen) => chosen.clone(),
            None if self.shade.is_none() && self.guess_delay.is_some() && shade_matters => return None,
            None => self.settings.get(setting_for(shade)),
        };
        let file = self.catalogue().file(&name);
        if self.name.as_ref() != Some(&name) || self.watch.is_none() {
            self.theme = Theme::built_in(&name).or_else(|| Theme::built_in(shade.name())).unwrap_or_default();
            self.watch = file.as_deref().and_then(Watch::start);
            self.name = Some(name);
        }
        let path = file?;
        match Theme::read(&path) {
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
