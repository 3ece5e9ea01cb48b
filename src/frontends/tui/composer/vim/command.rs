//! The grammar of normal and visual mode: keys in, a command out.

use std::iter::Peekable;
use std::str::Chars;

/// A slip of the finger on a digit must not hang the interface.
const LARGEST_COUNT: usize = 9999;

#[derive(Clone, Copy)]
pub struct Command {
    pub register: Option<char>,
    pub count: Option<usize>,
    pub verb: Verb,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Move(Motion),
    Operate(Operator, Target),
    Insert(Place),
    /// `p` and `P`.
    Put(Side),
    /// `.`
    Repeat,
    Undo,
    /// `v` and `V`.
    Visual(Shape),
    /// A text object in visual mode.
    Select(Object),
    /// `o` in visual mode.
    SwapEnds,
    /// `~` in normal mode, which also moves on.
    SwapCaseAndAdvance,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Delete,
    Change,
    Yank,
    Case(Case),
    Indent,
    Outdent,
    Replace(char),
    Join { with_space: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Lower,
    Upper,
    Swap,
}

/// What an operator works on.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Motion(Motion),
    Object(Object),
    /// As many lines as the count says, from the caret's on.
    Lines,
    Selection,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Characters,
    Lines,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

/// Where insert mode starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Caret(Side),
    FirstNonBlank,
    LineEnd,
    NewLine(Side),
}

/// Vim's word and WORD.
#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    /// A run of letters, or a run of punctuation.
    Small,
    /// All that lies between blanks.
    Big,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Character(Side),
    /// Space and Backspace, which go on into the next line.
    CharacterOverLines(Side),
    Line(Side),
    /// `gj` and `gk`, by rows as they are shown.
    Row(Side),
    /// `+` and `-`.
    StartOfLine(Side),
    WordStart(Side, Word),
    WordEnd(Side, Word),
    Column,
    FirstNonBlank,
    LineEnd,
    FirstLine,
    LastLine,
    Paragraph(Side),
    MatchingBracket,
    Find(Find),
    /// `;` and `,`.
    FindAgain {
        is_reversed: bool,
    },
}

/// `f`, `F`, `t` and `T`.
#[derive(Clone, Copy, PartialEq)]
pub struct Find {
    pub character: char,
    pub side: Side,
    pub stops_short: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Object {
    pub kind: ObjectKind,
    /// `a` rather than `i`.
    pub is_around: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Word(Word),
    Quotes(char),
    Brackets(char, char),
    Paragraph,
}

#[derive(Debug, PartialEq)]
pub enum NoCommand {
    /// More keys may yet make one.
    Unfinished,
    Unknown,
}

pub fn parse(keys: &str, is_visual: bool) -> Result<Command, NoCommand> {
    let mut parser = Parser { keys: keys.chars().peekable(), count: None };
    parser.read_count();
    let register = parser.keys.next_if_eq(&'"').map(|_| parser.key()).transpose()?;
    parser.read_count();
    let verb = if is_visual { parser.visual_verb() } else { parser.normal_verb() }?;
    Ok(Command { register, count: parser.count, verb })
}

struct Parser<'a> {
    keys: Peekable<Chars<'a>>,
    count: Option<usize>,
}

impl Parser<'_> {
    fn key(&mut self) -> Result<char, NoCommand> {
        self.keys.next().ok_or(NoCommand::Unfinished)
    }

    /// Counts multiply, so `2d3w` deletes six words.
    fn read_count(&mut self) {
        let mut number = 0;
        while let Some(digit) = self.keys.next_if(|key| key.is_ascii_digit() && (*key != '0' || number > 0)) {
            number = (number * 10 + usize::from(digit as u8 - b'0')).min(LARGEST_COUNT);
        }
        if number > 0 {
            self.count = Some((self.count.unwrap_or(1) * number).min(LARGEST_COUNT));
        }
    }

    fn normal_verb(&mut self) -> Result<Verb, NoCommand> {
        let over = |operator, motion| Verb::Operate(operator, Target::Motion(motion));
        let key = self.key()?;
        if let Some((operator, last_key)) = self.operator(key) {
            return Ok(Verb::Operate(operator, self.target(last_key)?));
        }
        Ok(match key {
            'i' => Verb::Insert(Place::Caret(Side::Before)),
            'a' => Verb::Insert(Place::Caret(Side::After)),
            'I' => Verb::Insert(Place::FirstNonBlank),
            'A' => Verb::Insert(Place::LineEnd),
            'O' => Verb::Insert(Place::NewLine(Side::Before)),
            'o' => Verb::Insert(Place::NewLine(Side::After)),
            'x' => over(Operator::Delete, Motion::Character(Side::After)),
            'X' => over(Operator::Delete, Motion::Character(Side::Before)),
            's' => over(Operator::Change, Motion::Character(Side::After)),
            'r' => over(Operator::Replace(self.key()?), Motion::Character(Side::After)),
            'D' => over(Operator::Delete, Motion::LineEnd),
            'C' => over(Operator::Change, Motion::LineEnd),
            'S' => Verb::Operate(Operator::Change, Target::Lines),
            'Y' => Verb::Operate(Operator::Yank, Target::Lines),
            '~' => Verb::SwapCaseAndAdvance,
            '.' => Verb::Repeat,
            'u' => Verb::Undo,
            _ => self.common_verb(key, Target::Lines)?,
        })
    }

    fn visual_verb(&mut self) -> Result<Verb, NoCommand> {
        let on_selection = |operator| Verb::Operate(operator, Target::Selection);
        let key = self.key()?;
        if let Some((operator, _)) = self.operator(key) {
            return Ok(on_selection(operator));
        }
        Ok(match key {
            'x' => on_selection(Operator::Delete),
            's' => on_selection(Operator::Change),
            'r' => on_selection(Operator::Replace(self.key()?)),
            'u' => on_selection(Operator::Case(Case::Lower)),
            'U' => on_selection(Operator::Case(Case::Upper)),
            '~' => on_selection(Operator::Case(Case::Swap)),
            'D' | 'X' => Verb::Operate(Operator::Delete, Target::Lines),
            'C' | 'S' | 'R' => Verb::Operate(Operator::Change, Target::Lines),
            'Y' => Verb::Operate(Operator::Yank, Target::Lines),
            'o' | 'O' => Verb::SwapEnds,
            'i' | 'a' => Verb::Select(self.object(key)?),
            _ => self.common_verb(key, Target::Selection)?,
        })
    }

    fn common_verb(&mut self, key: char, joined: Target) -> Result<Verb, NoCommand> {
        Ok(match key {
            'P' => Verb::Put(Side::Before),
            'p' => Verb::Put(Side::After),
            'v' => Verb::Visual(Shape::Characters),
            'V' => Verb::Visual(Shape::Lines),
            'J' => Verb::Operate(Operator::Join { with_space: true }, joined),
            'g' if self.keys.next_if_eq(&'J').is_some() => Verb::Operate(Operator::Join { with_space: false }, joined),
            _ => Verb::Move(self.motion(key)?),
        })
    }

    /// The operator that starts with `key`, and the key that it ends with.
    fn operator(&mut self, key: char) -> Option<(Operator, char)> {
        let last_key = if key == 'g' { self.keys.next_if(|next| "uU~".contains(*next))? } else { key };
        let operator = match (key, last_key) {
            ('d', _) => Operator::Delete,
            ('c', _) => Operator::Change,
            ('y', _) => Operator::Yank,
            ('>', _) => Operator::Indent,
            ('<', _) => Operator::Outdent,
            ('g', 'u') => Operator::Case(Case::Lower),
            ('g', 'U') => Operator::Case(Case::Upper),
            ('g', '~') => Operator::Case(Case::Swap),
            _ => return None,
        };
        Some((operator, last_key))
    }

    fn target(&mut self, operator_key: char) -> Result<Target, NoCommand> {
        self.read_count();
        Ok(match self.key()? {
            key if key == operator_key || key == '_' => Target::Lines,
            'g' if self.keys.next_if_eq(&operator_key).is_some() => Target::Lines,
            key @ ('i' | 'a') => Target::Object(self.object(key)?),
            key => Target::Motion(self.motion(key)?),
        })
    }

    fn object(&mut self, key: char) -> Result<Object, NoCommand> {
        let kind = match self.key()? {
            'w' => ObjectKind::Word(Word::Small),
            'W' => ObjectKind::Word(Word::Big),
            quote @ ('"' | '\'' | '`') => ObjectKind::Quotes(quote),
            '(' | ')' | 'b' => ObjectKind::Brackets('(', ')'),
            '[' | ']' => ObjectKind::Brackets('[', ']'),
            '{' | '}' | 'B' => ObjectKind::Brackets('{', '}'),
            '<' | '>' => ObjectKind::Brackets('<', '>'),
            'p' => ObjectKind::Paragraph,
            _ => return Err(NoCommand::Unknown),
        };
        Ok(Object { kind, is_around: key == 'a' })
    }

    fn motion(&mut self, key: char) -> Result<Motion, NoCommand> {
        use Side::{After, Before};
        Ok(match key {
            'h' => Motion::Character(Before),
            'l' => Motion::Character(After),
            BACKSPACE => Motion::CharacterOverLines(Before),
            ' ' => Motion::CharacterOverLines(After),
            'k' => Motion::Line(Before),
            'j' => Motion::Line(After),
            '-' => Motion::StartOfLine(Before),
            '+' => Motion::StartOfLine(After),
            'b' => Motion::WordStart(Before, Word::Small),
            'B' => Motion::WordStart(Before, Word::Big),
            'w' => Motion::WordStart(After, Word::Small),
            'W' => Motion::WordStart(After, Word::Big),
            'e' => Motion::WordEnd(After, Word::Small),
            'E' => Motion::WordEnd(After, Word::Big),
            '0' | '|' => Motion::Column,
            '^' | '_' => Motion::FirstNonBlank,
            '$' => Motion::LineEnd,
            'G' => Motion::LastLine,
            '{' => Motion::Paragraph(Before),
            '}' => Motion::Paragraph(After),
            '%' => Motion::MatchingBracket,
            ';' | ',' => Motion::FindAgain { is_reversed: key == ',' },
            'f' | 'F' | 't' | 'T' => Motion::Find(Find {
                character: self.key()?,
                side: if key.is_lowercase() { After } else { Before },
                stops_short: matches!(key, 't' | 'T'),
            }),
            'g' => match self.key()? {
                'g' => Motion::FirstLine,
                'e' => Motion::WordEnd(Before, Word::Small),
                'E' => Motion::WordEnd(Before, Word::Big),
                'k' => Motion::Row(Before),
                'j' => Motion::Row(After),
                _ => return Err(NoCommand::Unknown),
            },
            // Marks, macros and scrolling take a second key, which must not be run as a command of its own.
            'm' | '\'' | '`' | 'q' | '@' | 'z' | 'Z' | '[' | ']' => return self.key().and(Err(NoCommand::Unknown)),
            _ => return Err(NoCommand::Unknown),
        })
    }
}

/// Stands for the Backspace key among typed ones.
pub const BACKSPACE: char = '\x08';
