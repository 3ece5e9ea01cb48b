//! Keeping the screen and extensions in the theme that is in force.

use std::path::PathBuf;

use anyhow::Result;
use tokio::time::Instant;

use super::theme::ThemePicker;
use super::{Tui, keymap};
use crate::protocol::dialog::{Asked, Response};
use crate::protocol::event::Level;
use crate::protocol::surface::{Look, ThemeAnswer, ThemeRequest};

impl Tui {
    pub(super) fn on_theme_question(&mut self, asked: &Asked, request: &ThemeRequest) {
        let responder = self.app.questions.open(asked);
        let answer = match request {
            ThemeRequest::Pick(shade, current) => {
                let picker = ThemePicker::new(&mut self.appearance, *shade, current, responder);
                return self.app.open(Box::new(picker), Instant::now());
            }
            ThemeRequest::List => {
                let as_text = |(name, file): (_, Option<PathBuf>)| (name, file.map(|it| it.to_string_lossy().into()));
                Ok(ThemeAnswer::Names(self.appearance.catalogue().0.into_iter().map(as_text).collect()))
            }
            ThemeRequest::Read(name) => self.appearance.colours_of(name).map(ThemeAnswer::Colours),
            ThemeRequest::Use(name) => self.use_theme(name).map(|()| ThemeAnswer::Used),
        };
        responder.respond(Response::Theme(answer.unwrap_or_else(|error| ThemeAnswer::Failed(format!("{error:#}")))));
    }

    fn use_theme(&mut self, name: &str) -> Result<()> {
        self.appearance.colours_of(name)?;
        self.appearance.chosen = Some(name.into());
        self.appearance.invalidate();
        // The extension paints in the new colours as soon as it has its answer.
        self.refresh_look();
        Ok(())
    }

    /// Puts a changed theme in force, and keeps extensions up to date with it and with the window.
    pub(super) fn refresh_look(&mut self) {
        // This drops a picker that the session has withdrawn, whose preview must not colour the frame.
        self.app.placement(Instant::now());
        let restyled = self.appearance.refresh();
        let is_restyled = restyled.is_some();
        if let Some((palette, warnings)) = restyled {
            self.screen.restyle(palette);
            for warning in warnings {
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
