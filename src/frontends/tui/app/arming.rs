//! When a key may answer a dialog. One that opens unasked must not take a key that was meant for the draft.

use std::time::Duration;

use tokio::time::Instant;

/// It takes no answer until it has been on show this long, and typing has paused for `TYPING_PAUSE`.
const READING_PAUSE: Duration = Duration::from_millis(300);
const TYPING_PAUSE: Duration = Duration::from_millis(800);
/// A letter answers only if no other follows within this time, as the rest of a word would.
const WORD_PAUSE: Duration = Duration::from_millis(400);
/// During a run, what opens later than this after a command is the agent's doing.
const EXPECTING: Duration = Duration::from_secs(2);

pub struct Arming {
    armed_at: Instant,
    /// When the user last did something that may open a dialog, unless they or the agent have gone on since.
    asked_at: Option<Instant>,
    /// Of the dialog on show.
    pub is_unasked: bool,
    /// Whether the user was typing as it opened, or since, and so may not have seen it.
    pub is_overlooked: bool,
    /// A letter that would answer it, and when it will.
    held: Option<(char, Instant)>,
}

impl Arming {
    /// The command line may have asked for one.
    pub fn new(now: Instant) -> Self {
        Self { armed_at: now, asked_at: Some(now), is_unasked: false, is_overlooked: false, held: None }
    }

    pub fn asked(&mut self, now: Instant) {
        self.asked_at = Some(now);
    }

    pub fn moved_on(&mut self) {
        self.asked_at = None;
    }

    pub fn typed(&mut self, now: Instant) {
        self.armed_at = now + TYPING_PAUSE;
        self.is_overlooked = true;
        self.moved_on();
    }

    pub fn opened(&mut self, now: Instant, is_running: bool) {
        self.is_overlooked &= now < self.armed_at + TYPING_PAUSE;
        self.armed_at = self.armed_at.max(now + READING_PAUSE);
        self.is_unasked = self.asked_at.is_none_or(|at| is_running && now > at + EXPECTING);
    }

    /// One that has waited its turn follows unasked, and one that opens next was asked for by the answer.
    pub fn closed(&mut self, now: Instant) {
        *self = Self { armed_at: now + READING_PAUSE, is_unasked: true, ..Self::new(now) };
    }

    /// The session has taken it back, as it does a step that it was waiting on. The next one carries on from it.
    pub fn withdrawn(&mut self, now: Instant) {
        let is_unasked = self.is_unasked;
        self.closed(now);
        self.is_unasked = is_unasked;
        self.asked_at.take_if(|_| is_unasked);
    }

    pub fn is_armed(&self, now: Instant) -> bool {
        now >= self.armed_at
    }

    pub fn hold(&mut self, letter: char, now: Instant) {
        self.held = Some((letter, now + WORD_PAUSE));
    }

    /// The held letter, once it has turned out to stand alone.
    pub fn take_answer(&mut self, now: Instant) -> Option<char> {
        self.held.take_if(|(_, due)| now >= *due).map(|(letter, _)| letter)
    }

    /// The held letter, which another key has followed.
    pub fn take_back(&mut self) -> Option<char> {
        self.held.take().map(|(letter, _)| letter)
    }

    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        self.held.map(|(_, due)| due).or(Some(self.armed_at).filter(|&at| at > now))
    }
}
