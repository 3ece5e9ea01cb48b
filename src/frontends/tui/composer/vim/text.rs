//! The draft as Vim sees it: lines of characters, where a character is a grapheme or a chip.
//!
//! A position is a byte offset. The position of a line's end, where its line break is, counts as a blank.

use std::iter::successors;
use std::ops::Range;

use super::command::{Shape, Side, Word};
use crate::frontends::tui::editor::Editor;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Blank,
    Letters,
    Punctuation,
    /// Each chip is a word by itself, so its class has its position.
    Chip(usize),
}

/// What an operator works on. With [`Shape::Lines`], that is all of the lines that the ends of `range` are in.
#[derive(Clone)]
pub struct Region {
    pub range: Range<usize>,
    pub shape: Shape,
}

impl Region {
    pub fn characters(range: Range<usize>) -> Self {
        Self { range, shape: Shape::Characters }
    }

    pub fn lines(range: Range<usize>) -> Self {
        Self { range, shape: Shape::Lines }
    }
}

#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a Editor);

impl<'a> Text<'a> {
    pub fn slice(self, range: Range<usize>) -> &'a str {
        &self.0.text()[range]
    }

    pub fn end(self) -> usize {
        self.0.text().len()
    }

    /// The position one character on, which at either end of the text is `at` itself.
    pub fn step(self, at: usize, side: Side) -> usize {
        match side {
            Side::Before => self.0.before(at),
            Side::After => self.0.after(at),
        }
    }

    /// Every position on one side of `at`, nearest first.
    pub fn walk(self, at: usize, side: Side) -> impl Iterator<Item = usize> {
        successors(Some(at), move |&at| Some(self.step(at, side)).filter(|next| *next != at)).skip(1)
    }

    /// The same within the line, whose end is one of its positions.
    pub fn walk_line(self, at: usize, side: Side) -> impl Iterator<Item = usize> {
        let line = self.line_start(at)..=self.line_end(at);
        self.walk(at, side).take_while(move |at| line.contains(at))
    }

    /// Where the characters that start within `range` are.
    pub fn positions(self, range: Range<usize>) -> impl Iterator<Item = usize> {
        [range.start].into_iter().chain(self.walk(range.start, Side::After)).take_while(move |at| *at < range.end)
    }

    /// The first code point of the character, which a chip and the end of the text do not have.
    pub fn char_at(self, at: usize) -> Option<char> {
        self.0.text()[at..].chars().next().filter(|_| !self.0.is_atom_at(at))
    }

    pub fn class(self, at: usize, word: Word) -> Class {
        match self.char_at(at) {
            _ if self.is_blank(at) => Class::Blank,
            _ if word == Word::Big => Class::Letters,
            Some(character) if character.is_alphanumeric() || character == '_' => Class::Letters,
            Some(_) => Class::Punctuation,
            None => Class::Chip(at),
        }
    }

    pub fn is_blank(self, at: usize) -> bool {
        self.0.text()[at..].chars().next().is_none_or(char::is_whitespace)
    }

    pub fn line_start(self, at: usize) -> usize {
        self.0.text()[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    pub fn line_end(self, at: usize) -> usize {
        self.0.text()[at..].find('\n').map_or(self.end(), |length| at + length)
    }

    pub fn is_line_start(self, at: usize) -> bool {
        at == 0 || self.0.text()[..at].ends_with('\n')
    }

    pub fn is_line_end(self, at: usize) -> bool {
        at == self.end() || self.0.text()[at..].starts_with('\n')
    }

    pub fn is_empty_line(self, at: usize) -> bool {
        self.is_line_start(at) && self.is_line_end(at)
    }

    /// In a line of blanks, its end.
    pub fn first_non_blank(self, at: usize) -> usize {
        let end = self.line_end(at);
        self.positions(self.line_start(at)..end).find(|at| !self.is_blank(*at)).unwrap_or(end)
    }

    /// The starts of the lines on one side of the one that `at` is in, nearest first.
    pub fn lines(self, at: usize, side: Side) -> impl Iterator<Item = usize> {
        let next = move |&start: &usize| match side {
            Side::Before => start.checked_sub(1).map(|end| self.line_start(end)),
            Side::After => Some(self.line_end(start) + 1).filter(|next| *next <= self.end()),
        };
        successors(Some(self.line_start(at)), next).skip(1)
    }

    /// The start of the line `count` lines away, or of the furthest. `None` if it is asked to move and cannot.
    pub fn line_away(self, at: usize, side: Side, count: usize) -> Option<usize> {
        if count == 0 { Some(self.line_start(at)) } else { self.lines(at, side).take(count).last() }
    }

    /// In normal mode the caret is on a character, and so only at the end of a line that has none.
    pub fn on_character(self, at: usize) -> usize {
        if self.is_line_end(at) && !self.is_line_start(at) { self.step(at, Side::Before) } else { at }
    }

    /// The bytes of a region. Those of lines leave out the last line break.
    pub fn bytes(self, Region { range, shape }: &Region) -> Range<usize> {
        match shape {
            Shape::Characters => range.clone(),
            Shape::Lines => self.line_start(range.start)..self.line_end(range.end),
        }
    }

    /// The bracket on one side of `at` that is not matched by one on the way there.
    pub fn unmatched(self, at: usize, side: Side, (opening, closing): (char, char)) -> Option<usize> {
        let (wanted, nested) = if side == Side::After { (closing, opening) } else { (opening, closing) };
        let mut depth = 1;
        self.walk(at, side).find(|at| {
            let found = self.char_at(*at);
            depth += i32::from(found == Some(nested)) - i32::from(found == Some(wanted));
            depth == 0
        })
    }
}
