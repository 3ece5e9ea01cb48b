use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::background::{Heard, Listener};
use super::colour::{Colour, Rgb, luminance, nearest_index, rgb_of};
use super::*;
use crate::config::themes::{BUILT_IN, BuiltIn};
use crate::protocol::surface::Shade;

fn contrast(a: Rgb, b: Rgb) -> f64 {
    let a = luminance(a) + 0.05;
    let b = luminance(b) + 0.05;
    a.max(b) / a.min(b)
}

#[test]
fn every_built_in_theme_is_legible_on_common_backgrounds() {
    let dark = [[0, 0, 0], [0x1e, 0x1e, 0x1e], [0x28, 0x2c, 0x34], [0, 0x2b, 0x36]];
    let light = [[0xff, 0xff, 0xff], [0xfd, 0xf6, 0xe3], [0xf5, 0xf5, 0xf5], [0xef, 0xf1, 0xf5]];
    let mut faults = Vec::new();
    for BuiltIn { name, shade, .. } in BUILT_IN {
        let theme = Theme::built_in(name).unwrap();
        let backgrounds = if *shade == Shade::Light { light } else { dark };
        for (&(ink, token, _), colour_blind) in INKS.iter().flat_map(|ink| [(ink, false), (ink, true)]) {
            let rgb = |token| {
                let colour = theme.colour(token).unwrap();
                let is_shifted = colour_blind && ink == Ink::Added;
                if let Colour::Rgb(rgb) = if is_shifted { colour.towards_blue() } else { colour } {
                    Some(rgb)
                } else {
                    None
                }
            };
            let Some(text) = rgb(token) else { continue };
            let ground = GROUNDS
                .iter()
                .find(|(own, _)| own.stand_in() == Some(ink))
                .map(|(_, token)| (text, rgb(token).unwrap()));
            let reduced = rgb_of(nearest_index(text));
            let pairs = backgrounds.iter().flat_map(|&ground| [(text, ground), (reduced, ground)]).chain(ground);
            let worst = pairs.map(|(text, ground)| contrast(text, ground)).fold(21.0, f64::min);
            if worst < if ink == Ink::Border { 3.0 } else { 4.5 } {
                faults.push(format!("{name} {ink:?} {colour_blind} {worst:.2}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The background that goes with a built-in theme.
fn own_background(theme: &BuiltIn) -> Rgb {
    let [_, rgb @ ..] = u32::to_be_bytes(match theme.name {
        "dark-catppuccin" => 0x1e1e2e,
        "dark-dracula" => 0x282a36,
        "dark-gruvbox" => 0x282828,
        "dark-nord" => 0x2e3440,
        "dark-solarized" => 0x002b36,
        "dark-tokyo-night" => 0x1a1b26,
        "light-catppuccin" => 0xeff1f5,
        "light-gruvbox" => 0xfbf1c7,
        "light-solarized" => 0xfdf6e3,
        "light-tokyo-night" => 0xe6e7ed,
        _ if theme.shade == Shade::Dark => 0x1e1e1e,
        _ => 0xffffff,
    });
    rgb
}

#[test]
fn every_built_in_theme_has_faint_tints_and_is_legible_on_them_and_on_its_own_background() {
    let mut faults = Vec::new();
    for built_in in BUILT_IN {
        let name = built_in.name;
        let theme = Theme::built_in(name).unwrap();
        let rgb = |token| match theme.colour(token) {
            Some(Colour::Rgb(rgb)) => rgb,
            _ => panic!("{name} has no colour for {token}"),
        };
        let background = own_background(built_in);
        let [added, removed, band] = ["toolSuccessBg", "toolErrorBg", "userMessageBg"].map(rgb);
        for tint in [added, removed, band] {
            assert!(tint != background && contrast(tint, background) <= 1.35, "{name} {tint:?}");
        }
        for (token, _) in theme.colours().filter(|(token, _)| *token != "text" && !token.ends_with("Bg")) {
            let (least, grounds) = match token {
                "dim" => (3.0, vec![background]),
                "accent" => (4.5, vec![background, band]),
                _ => (4.5, vec![background, added, removed]),
            };
            let worst = grounds.into_iter().map(|ground| contrast(rgb(token), ground)).fold(21.0, f64::min);
            if worst < least {
                faults.push(format!("{name} {token} {worst:.2}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_multiplexer_decides_the_depth_of_colour() {
    let cases: [(&[&str], Depth); 7] = [
        (&["TERM=screen", "TMUX=1"], Depth::True),
        (&["TERM=tmux-256color"], Depth::True),
        (&["TERM=tmux-256color", "NO_COLOR=1"], Depth::None),
        (&["TERM=screen.xterm-256color", "STY=1", "COLORTERM=truecolor"], Depth::Indexed),
        (&["TERM=screen-256color"], Depth::Indexed),
        (&["TERM=xterm-256color", "COLORTERM=truecolor"], Depth::True),
        (&["TERM=linux"], Depth::Basic),
    ];
    for (set, depth) in cases {
        let variable = |name: &str| set.iter().find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()));
        assert_eq!(Depth::judge(variable), depth, "{set:?}");
    }
}

#[test]
fn each_kind_of_colour_is_written_as_the_terminal_can_show_it() {
    let theme = Theme::parse(
        r##"{"vars": {"a": "b", "b": "#FF8700"}, "export": {}, "colors":
            {"accent": "a", "muted": 244, "error": "", "toolDiffAdded": "#20c020", "bashMode": "unused"}}"##,
    );
    let theme = theme.unwrap();
    let codes = |depth, colour_blind| {
        let palette = Palette::new(&theme, depth, colour_blind);
        [Ink::Accent, Ink::Dim, Ink::Error, Ink::Keyword, Ink::Added].map(|ink| palette.code(ink.into()).into_owned())
    };
    assert_eq!(codes(Depth::True, false), [";38;2;255;135;0", ";38;5;244", "", ";35", ";38;2;32;192;32"]);
    assert_eq!(codes(Depth::True, true)[4], ";38;2;32;173;255");
    assert_eq!(codes(Depth::Indexed, false), [";38;5;208", ";38;5;244", "", ";35", ";38;5;34"]);
    assert_eq!(codes(Depth::Basic, true), [";36", ";2", ";31", ";35", ";36"]);
    assert_eq!(codes(Depth::None, true), ["", ";2", "", "", ""]);
}

#[test]
fn a_fault_is_named_with_its_token() {
    for (value, fault) in [("256", "256 is not"), ("\"#12345\"", "is not"), ("\"b\"", "is not"), ("\"a\"", "by itself")]
    {
        let error = Theme::parse(&format!(r#"{{"vars": {{"a": "a"}}, "colors": {{"accent": {value}}}}}"#)).err();
        let error = format!("{:#}", error.unwrap());
        assert!(error.starts_with("colors.accent: ") && error.contains(fault), "{error}");
    }
}

#[test]
fn the_answer_is_picked_out_of_the_keys_however_it_is_parted() {
    let key = |code, modifiers| vec![Event::Key(KeyEvent::new(code, modifiers))];
    let typed = |text: &str| text.chars().flat_map(|c| key(KeyCode::Char(c), KeyModifiers::NONE)).collect::<Vec<_>>();
    let alt = |character| key(KeyCode::Char(character), KeyModifiers::ALT);
    let bell = key(KeyCode::Char('g'), KeyModifiers::CONTROL);
    let escape = key(KeyCode::Esc, KeyModifiers::NONE);
    let hear = |parts: &[Vec<Event>]| {
        let mut listener = Listener::default();
        parts
            .concat()
            .iter()
            .map(|event| listener.hear(event))
            .filter(|heard| *heard != Heard::Part)
            .collect::<Vec<_>>()
    };
    assert_eq!(hear(&[alt(']'), typed("11;rgb:ffff/FFFF/dddd"), bell]), [Heard::End(Some(Shade::Light))]);
    assert_eq!(hear(&[alt(']'), typed("11;rgb:1e/1e/2"), alt('\\')]), [Heard::End(Some(Shade::Dark))]);
    assert_eq!(hear(&[alt(']'), typed("11;rgb://"), alt('\\')]), [Heard::End(None)]);
    let parted = [escape.clone(), typed("]11;rgba:0/0/0/f"), escape, typed("\\")];
    assert_eq!(hear(&parted), [Heard::Other, Heard::End(Some(Shade::Dark))]);
    assert_eq!(hear(&[alt(']'), typed("a]")]), [Heard::Other, Heard::Other]);
    let shades = ["15;0", "0;default;15", "7;default"].map(Shade::of_variable);
    assert_eq!(shades, [Some(Shade::Dark), Some(Shade::Light), None]);
}

#[test]
fn a_diff_is_tinted_where_that_can_be_shown_and_coloured_elsewhere() {
    let codes = |name, depth| {
        let palette = Palette::new(&Theme::built_in(name).unwrap(), depth, false);
        let code = |ink: Ink, ground: Ground| palette.code(Style::from(ink).patch(ground.style())).into_owned();
        [code(Ink::Plain, Ground::Added), code(Ink::Keyword, Ground::RemovedWord), code(Ink::Plain, Ground::Prompt)]
    };
    assert_eq!(codes("dark", Depth::Indexed)[..2], [";38;5;253;48;5;22", ";38;5;253;48;5;88"]);
    assert_eq!(codes("light", Depth::Indexed)[..2], [";38;5;235;48;5;194", ";38;5;235;48;5;217"]);
    assert!(codes("dark", Depth::True).iter().all(|code| code.starts_with(";38;5;253;48;2;")));
    assert_eq!(codes("dark", Depth::Basic), [";32", ";31;4", ""]);
    assert_eq!(codes("dark", Depth::None), ["", ";4", ""]);
}

impl Palette {
    pub fn of_built_in(name: &str) -> Self {
        Self::new(&Theme::built_in(name).unwrap(), Depth::True, false)
    }
}
