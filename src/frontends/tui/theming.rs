//! Keeping the screen and extensions in the theme that is in force.

use std::path::PathBuf;

use anyhow::Result;

use super::{Tui, keymap};
use crate::protocol::dialog::{Asked, Response};
use crate::protocol::event::Level;
use crate::protocol::surface::{Look, ThemeAnswer, ThemeRequest};

impl Tui {
    pub(super) fn on_theme_question(&mut self, asked: &Asked, request: &ThemeRequest) {
        let answer = self.on_theme_request(request).unwrap_or_else(|error| ThemeAnswer::Failed(format!("{error:#}")));
        self.app.questions.open(asked).respond(Response::Theme(answer));
    }

    fn on_theme_request(&mut self, request: &ThemeRequest) -> Result<ThemeAnswer> {
        Ok(match request {
            ThemeRequest::List => {
                let as_text = |(name, file): (_, Option<PathBuf>)| (name, file.map(|it| it.to_string_lossy().into()));
                ThemeAnswer::Names(self.appearance.themes().into_iter().map(as_text).collect())
            }
            ThemeRequest::Read(name) => ThemeAnswer::Colours(self.appearance.colours_of(name)?),
            ThemeRequest::Use(name) => {
                self.appearance.colours_of(name)?;
                self.appearance.chosen = Some(name.clone());
                self.appearance.invalidate();
                // The extension paints in the new colours as soon as it has its answer.
                self.refresh_look();
                ThemeAnswer::Used
            }
        })
    }

    /// Puts a changed theme in force, and keeps extensions up to date with it and with the window.
    pub(super) fn refresh_look(&mut self) {
        let restyled = self.appearance.refresh();
        let is_restyled = restyled.is_some();
        if let Some((palette, warning)) = restyled {
            self.screen.restyle(palette);
            if let Some(warning) = warning {
                self.app.transcript.notice(Level::Warning, &warning);
            }
        }
        let extensions = &mut self.app.extensions;
        if extensions.is_present()
            && let size = self.terminal.size()
            && (is_restyled || !extensions.knows_size(size))
        {
            let columns = size.width;
            let rows = size.height;
            let keys = keymap::in_force().by_id();
            extensions.describe(Look { columns, rows, keys, ..self.appearance.look() });
        }
    }
}
