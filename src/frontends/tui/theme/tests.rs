use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::background::{Heard, Listener, Shade};
use super::colour::{Rgb, luminance, nearest_index, rgb_of};
use super::*;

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
    for (name, _) in file::BUILT_IN {
        let theme = Theme::built_in(name).unwrap();
        let backgrounds = if matches!(*name, "light" | "linen" | "glacier" | "ink") { light } else { dark };
        for (&(ink, token, _), colour_blind) in INKS.iter().flat_map(|ink| [(ink, false), (ink, true)]) {
            let rgb = |token| {
                let colour = theme.colour(token).unwrap();
                let is_shifted = colour_blind && matches!(ink, Ink::Added | Ink::AddedWord);
                if let Colour::Rgb(rgb) = if is_shifted { colour.towards_blue() } else { colour } {
                    Some(rgb)
                } else {
                    None
                }
            };
            let Some(text) = rgb(token) else { continue };
            let ground = GROUNDS.iter().find(|(own, _)| *own == ink).map(|(_, token)| (text, rgb(token).unwrap()));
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
