//! What the interface shows: the live region, and the window's title.

use std::collections::VecDeque;
use std::path::Path;

use ratatui::text::Line;
use tokio::time::Instant;

use super::App;
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::keys::Action;
use crate::frontends::tui::layers::Placement;
use crate::frontends::tui::layout::{Lines, Size, View, fold};
use crate::frontends::tui::{status, todo};

impl App {
    /// Empty if the window is to keep its own. The state comes first, since a tab shows only the start.
    pub fn window_title(&self) -> String {
        let of_extension = &self.extensions.decor.title;
        let Some(status) = self.status.as_ref().filter(|_| self.sets_title && of_extension.is_empty()) else {
            return of_extension.clone();
        };
        let folder = || Path::new(&status.cwd).file_name().unwrap_or_default().to_string_lossy();
        let name = if status.title.is_empty() { folder() } else { status.title.as_str().into() };
        let state = match self.run_started {
            _ if self.questions.is_awaited() => "Needs you",
            None if self.workers.agents.is_empty() && !self.transcript.is_running() => "Ready",
            _ => "Working",
        };
        format!("{state}: {name} - omp")
    }

    /// When the view next changes by itself. An idle interface has no such time.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        if !self.layers.is_empty() {
            return self.arming.next_change(now);
        }
        (self.run_started.is_some() || self.transcript.is_running()).then(|| now + status::SPINNER_STEP)
    }

    /// The live region, or the whole screen if that is the placement. `waiting` are finished rows not yet printed.
    pub fn view(&mut self, waiting: &VecDeque<Row>, size: Size, now: Instant) -> View {
        if let Some(layer) = self.layers.front_mut().filter(|layer| layer.placement() == Placement::Fullscreen) {
            return layer.view(size, !self.arming.is_unasked || self.arming.is_armed(now));
        }
        if self.layers.is_empty() && self.extensions.placement() == Some(Placement::Fullscreen) {
            return self.extensions.overlay(size.height).unwrap_or_default();
        }
        let controls = self.controls(size, now);
        let room = size.height.saturating_sub(controls.rows.len() + 1);
        let waiting = waiting.iter().skip(waiting.len().saturating_sub(room)).map(Row::uncoloured);
        let text = waiting.chain(self.transcript.held(room)).chain(self.transcript.unfinished_text());
        let mut view = View::from(text.flat_map(|line| fold(&line, size.width)).collect::<Lines>());
        if self.layers.is_empty() {
            view.rows.extend(self.transcript.running_cards(now));
        }
        view.limit(room);
        view.append(controls);
        view
    }

    fn controls(&mut self, size: Size, now: Instant) -> View {
        let mut view = View::from(vec![Line::default()]);
        // A small window has no rows to spare for air.
        let air = (size.height >= 12).then(Line::default);
        if let Some(layer) = self.layers.front_mut() {
            // Keys that the question does not take go to the draft, so it stays in sight.
            if air.is_some() && !self.composer.is_empty() {
                view.rows.extend(self.composer.view("", Size { height: 1, ..size }).rows.into_iter().chain(air));
            }
            let height = size.height.saturating_sub(view.rows.len());
            view.append(layer.view(Size { height, ..size }, self.arming.is_armed(now)));
            return view;
        }
        let decor = &self.extensions.decor;
        view.rows.extend(self.run_started.map(|started| self.activity.line(decor.working.as_ref(), started, now)));
        if let Some(overlay) = self.extensions.overlay(size.height) {
            view.append(overlay);
            return view;
        }
        if air.is_some() {
            view.rows.extend(status::agents(&self.workers.agents, size));
            view.rows.extend(todo::open(&self.todos, size.height));
            view.rows.extend(decor.widgets(false, size.height / 2));
        }
        view.rows.extend(status::queue(&self.queue));
        if view.rows.len() > 1 {
            view.rows.extend(air.clone());
        }
        let steering = format!("{} steers · {} queues", Action::Submit.chord(), Action::FollowUp.chord());
        view.append(self.composer.view(if self.run_started.is_some() { &steering } else { "" }, size));
        let is_roomy = air.is_some();
        view.rows.extend(air);
        let menu = self.composer.menu(size.height.saturating_sub(view.rows.len()));
        if !menu.is_empty() {
            view.rows.extend(menu);
            return view;
        }
        if is_roomy {
            view.rows.extend(decor.widgets(true, size.height / 3));
        }
        let status = |status| status::line(status, &self.workers.counts(), &self.home, size.width);
        view.rows
            .extend(self.exit_warning(size.width).unwrap_or_else(|| Vec::from_iter(self.status.as_ref().map(status))));
        view.rows.extend(decor.statuses(size.width));
        view
    }
}
