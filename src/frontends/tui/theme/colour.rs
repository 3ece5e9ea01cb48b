//! One colour, and what a terminal can show of it.

use ratatui::style::Color;

use crate::base::dirs::variable;

pub type Rgb = [u8; 3];

/// The levels of each channel among colours 16 to 231.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Depth {
    None,
    Basic,
    Indexed,
    True,
}

impl Depth {
    pub fn from_environment() -> Self {
        Self::judge(variable)
    }

    pub(super) fn judge(variable: impl Fn(&str) -> Option<String>) -> Self {
        let is_true = variable("COLORTERM").is_some_and(|kind| matches!(&*kind.to_lowercase(), "truecolor" | "24bit"));
        let term = variable("TERM");
        let is_tmux = variable("TMUX").is_some() || term.as_ref().is_some_and(|term| term.starts_with("tmux"));
        match term.as_deref() {
            _ if variable("NO_COLOR").is_some() => Self::None,
            // GNU screen inherits the outer terminal's `COLORTERM`, and does not pass 24-bit colours on.
            _ if variable("STY").is_some() => Self::Indexed,
            // tmux takes them, and reduces them itself for a terminal that has fewer.
            _ if is_tmux || is_true || variable("WT_SESSION").is_some() => Self::True,
            Some("linux" | "dumb" | "ansi" | "vt100" | "vt220") => Self::Basic,
            _ => Self::Indexed,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Default,
    Indexed(u8),
    Rgb(Rgb),
}

impl Colour {
    /// From `RRGGBB`.
    pub fn from_hex(digits: &str) -> Option<Self> {
        let is_hex = digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let [_, rgb @ ..] = u32::from_str_radix(digits, 16).ok().filter(|_| is_hex)?.to_be_bytes();
        Some(Self::Rgb(rgb))
    }

    /// SGR parameters. `plane` is 38 for the text and 48 for its background.
    pub fn code(self, plane: u8, depth: Depth) -> String {
        match self {
            Self::Default => String::new(),
            Self::Indexed(index) => format!(";{plane};5;{index}"),
            Self::Rgb([red, green, blue]) if depth == Depth::True => format!(";{plane};2;{red};{green};{blue}"),
            Self::Rgb(rgb) => Self::Indexed(nearest_index(rgb)).code(plane, depth),
        }
    }

    /// A green as a blue of about the same lightness. Other colours stay.
    pub fn towards_blue(self) -> Self {
        let [red, green, blue] = match self {
            Self::Indexed(index @ (2 | 10)) => return Self::Indexed(index + 4),
            Self::Indexed(index @ 16..) => rgb_of(index),
            Self::Rgb(rgb) => rgb,
            _ => return self,
        };
        if green <= blue {
            return self;
        }
        Self::Rgb([red.min(blue), green - green / 10, green.saturating_add(green / 2)])
    }
}

const NAMED: [Color; 16] = {
    use Color::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ]
};

/// One of the 256 colours, as an extension names it. `Color::Indexed` is taken by the inks.
pub fn literal(index: u8) -> Color {
    NAMED.get(usize::from(index)).copied().unwrap_or_else(|| {
        let [red, green, blue] = rgb_of(index);
        Color::Rgb(red, green, blue)
    })
}

/// SGR parameters for a colour that is no ink, if the terminal can show it.
pub fn literal_code(colour: Color, plane: u8, depth: Depth) -> Option<String> {
    match colour {
        Color::Indexed(_) => None,
        Color::Rgb(red, green, blue) => {
            (depth > Depth::Basic).then(|| Colour::Rgb([red, green, blue]).code(plane, depth))
        }
        named => {
            let index = NAMED.iter().position(|own| *own == named).filter(|_| depth > Depth::None)?;
            Some(format!(";{}", usize::from(plane) - 8 + index % 8 + index / 8 * 60))
        }
    }
}

/// Only from 16 up: each terminal has its own first sixteen.
pub fn rgb_of(index: u8) -> Rgb {
    match index.checked_sub(232) {
        Some(grey) => [8 + 10 * grey; 3],
        None => [36, 6, 1].map(|place| CUBE[usize::from((index - 16) / place % 6)]),
    }
}

pub fn nearest_index(rgb: Rgb) -> u8 {
    let distance =
        |&index: &u8| rgb_of(index).iter().zip(rgb).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>();
    (16..=255).min_by_key(distance).unwrap_or(16)
}

/// Relative luminance as WCAG defines it, from 0 to 1.
pub fn luminance(rgb: Rgb) -> f64 {
    let [red, green, blue] = rgb.map(|channel| match f64::from(channel) / 255.0 {
        value @ ..=0.04045 => value / 12.92,
        value => ((value + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}
