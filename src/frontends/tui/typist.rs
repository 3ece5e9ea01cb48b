//! The interface without a terminal, for timing a keystroke.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Options;
use super::app::App;
use super::highlight::Row;
use super::keys::{Action, Gesture, Motion};
use super::layout::Size;
use super::screen::{Abilities, Screen};
use crate::base::dirs::Dirs;
use crate::conversation::message::Input;
use crate::hub::Requester;
use crate::protocol::event::Event;

const SIZE: Size = Size { width: 120, height: 40 };

pub struct Typist {
    app: App,
    screen: Screen,
}

impl Typist {
    /// With this many messages printed, and as many prompts in the history.
    pub fn after(messages: usize, home: &Path) -> Self {
        let dirs = Dirs { cwd: home.into(), home: home.into(), agent: home.into() };
        let options = Options { dirs, settings: Arc::default(), prompts: Vec::new(), stores_prompts: false };
        let app = App::new(Requester::new(mpsc::unbounded_channel().0), options, SIZE);
        let mut typist = Self { app, screen: Screen::new(Abilities::from_environment()) };
        for number in 0..messages {
            let text = format!("Message {number}: trim the wick, and note the level of the oil.");
            typist.app.composer.remember(&text);
            typist.app.on_event(Event::Message(Arc::new(Input { text, images: Vec::new() }.into())), Instant::now());
            typist.frame();
        }
        typist
    }

    /// Types a letter and deletes it, with a frame after each. Returns the bytes drawn.
    pub fn type_and_delete(&mut self) -> usize {
        let press = |gesture| {
            self.app.on_gesture(&gesture, Instant::now());
            self.frame().len()
        };
        [Gesture::Typed('x'), Gesture::Action(Action::Delete(Motion::Left))].map(press).iter().sum()
    }

    fn frame(&mut self) -> String {
        let finished: Vec<_> = self.app.transcript.take_finished().iter().map(Row::uncoloured).collect();
        self.screen.inline(&finished, self.app.view(&VecDeque::new(), SIZE, Instant::now()), SIZE)
    }
}
