//! What extensions show, and the keys that go to them. `tests/it/real/extension_ui.rs` has real ones under bun.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::*;
use crate::protocol::surface::{Change, Drawing, Offer, Overlay, Signal, Verdict};

fn host(offer: Value) -> Rig {
    let mut rig = Rig::new(STANDARD);
    rig.change(Change::Arrived);
    rig.change(Change::Offer(serde_json::from_value::<Offer>(offer).unwrap()));
    rig
}

fn rows(text: &str) -> Option<Vec<String>> {
    Some(text.lines().map(Into::into).collect())
}

impl Rig {
    fn heard(&mut self) -> Vec<Signal> {
        self.take(|op| match op {
            Op::Surface(signal) if !matches!(signal, Signal::Draft(_) | Signal::Stale) => Some(signal.clone()),
            _ => None,
        })
    }

    fn tickets(&mut self) -> Vec<u64> {
        let ticket = |signal| match signal {
            Signal::Draw(ticket, _) | Signal::Filter(ticket, _) => ticket,
            other => panic!("{other:?} has no ticket"),
        };
        self.heard().into_iter().map(ticket).collect()
    }

    fn change(&mut self, change: Change) {
        self.event(Event::Surface(change));
    }

    fn widget(&mut self, key: &str, lines: Option<Vec<String>>, is_below: bool) -> String {
        self.event(Event::Decorate(Decoration::Widget { key: key.into(), lines, is_below }))
    }

    fn strike(&mut self, code: KeyCode, held: KeyModifiers) {
        self.app.on_stroke(Stroke::of(TerminalEvent::Key(KeyEvent::new(code, held))).unwrap(), self.now);
        self.draw();
    }

    fn letter(&mut self, letter: char) {
        self.strike(KeyCode::Char(letter), KeyModifiers::NONE);
    }
}

#[test]
fn decorations_surround_the_draft_and_leave_no_trace() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    let status = |key: &str, text: Option<&str>| Decoration::Status { key: key.into(), text: text.map(Into::into) };
    let bare = rig.text();
    rig.widget("z", rows("first"), false);
    rig.widget("a", rows(&"second\n".repeat(50)), false);
    rig.widget("z", rows("first again"), false);
    rig.widget("under", rows("below"), true);
    for decoration in
        [status("b", Some("two\nlines")), status("a", Some("one")), Decoration::Working(Some("Baking".into()))]
    {
        rig.event(Event::Decorate(decoration));
    }
    let text = rig.text();
    let parts = ["Baking 0s", "first again\nsecond", "… 40 more rows", "❯", "below", "acme/m1", "  one · two lines"];
    let places = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}")));
    assert!(places.is_sorted(), "{text}");

    for key in ["z", "a", "under"] {
        rig.widget(key, None, false);
    }
    for decoration in [status("a", None), status("b", None), Decoration::Working(None)] {
        rig.event(Event::Decorate(decoration));
    }
    assert_eq!(rig.text(), bare);
}

#[test]
fn only_colours_and_styles_reach_the_terminal() {
    let mut rig = Rig::new(STANDARD);
    let lines = "\x1b[1;31mred\x1b[22;39m \x1b[2;48;5;12mblue\x1b[m \x1b[58;2;1;3;4mplain   \n\
        a\x1b[2J\x1b[H\x1b[?1049h\x1b[>4;1m\x1b]52;c;eA==\x07\x1bPq\x1b\\\x1bc\r\x07\u{9b}\u{202e}界\x1b]0;open\nnext";
    let frame = rig.widget("w", rows(lines), false);
    assert!(frame.contains("\x1b[0;1;31mred\x1b[0m \x1b[0;2;104mblue\x1b[0m plain\r"), "{frame:?}");
    for active in ["[2J", "[H", "1049", ">4", "52;", "\x1bP", "\x1bc", "\x07", "\u{9b}", "\u{202e}", "open"] {
        assert!(!frame.contains(active), "{active:?} in {frame:?}");
    }
    assert!(rig.text().contains("界\nnext"), "{}", rig.text());

    let mut title = WindowTitle::default();
    rig.event(Event::Decorate(Decoration::Title("a\x07\x1b[2Jb".into())));
    let written = [(); 2].map(|()| title.change_to(rig.app.window_title()));
    assert_eq!(written, ["\x1b[22;2t\x1b]2;a␇␛[2Jb\x07", ""]);
    assert_eq!(title.change_to(String::new()), "\x1b[23;2t");
}

#[test]
fn a_shortcut_wins_over_a_default_key_unless_that_sends_interrupts_or_exits() {
    let keys = ["alt+p", "shift+p", "enter", "escape", "ctrl+c", "ctrl+d", "ctrl+q", "hyper+x"];
    let mut rig = host(json!({"shortcuts": keys.map(|key| [key, "Ours"])}));
    assert_eq!(rig.text().matches("is left out").count(), 6, "{}", rig.text());
    rig.strike(KeyCode::Char('p'), KeyModifiers::ALT);
    rig.strike(KeyCode::Char('P'), KeyModifiers::SHIFT);
    rig.letter('p');
    rig.strike(KeyCode::Char('P'), KeyModifiers::SHIFT);
    rig.strike(KeyCode::Enter, KeyModifiers::NONE);
    assert_eq!(rig.heard(), ["alt+p", "shift+p"].map(|key| Signal::Shortcut(key.into())));
    assert_eq!(rig.submitted().0, "pP");

    let listed = help::keys(&rig.app.extensions.shortcuts, 80);
    let listed: Vec<_> = listed.iter().map(ToString::to_string).filter(|row| row.contains("Alt+P")).collect();
    assert!(listed.len() == 1 && listed[0].ends_with("Ours"), "{listed:?}");

    rig.change(Change::Left);
    rig.strike(KeyCode::Char('p'), KeyModifiers::ALT);
    assert_eq!(rig.submitted().0, "/model");
}

#[test]
fn an_overlay_gets_the_keys_lies_under_a_question_and_can_always_be_closed() {
    for is_fullscreen in [false, true] {
        let mut rig = host(json!({}));
        rig.type_text("draft");
        rig.change(Change::Overlay(Some(Overlay {
            lines: rows("Name: \x1b]omp:caret\x07  ").unwrap(),
            is_fullscreen,
        })));
        assert!(rig.text().contains("Name:") && !rig.text().contains("draft"), "{}", rig.text());
        let screen = rig.terminal.screen();
        assert_eq!((screen.alternate_screen(), screen.cursor_position().1), (is_fullscreen, 6));

        let options = vec![Choice::new("Yes", "")];
        let question = Question { text: "Sure?".into(), options, multi: false, open: false, recommended: None };
        let answer = rig.put(Dialog::Aside(question), true);
        assert!(rig.text().contains("? Sure?"), "{}", rig.text());
        rig.strike(KeyCode::Esc, KeyModifiers::NONE);
        assert_eq!(rig.responses(answer), [None]);

        rig.strike(KeyCode::Esc, KeyModifiers::NONE);
        rig.strike(KeyCode::Up, KeyModifiers::CONTROL);
        rig.strike(KeyCode::Enter, KeyModifiers::SHIFT);
        for _ in 0..2 {
            rig.strike(KeyCode::Char('c'), KeyModifiers::CONTROL);
        }
        let keys = ["\x1b", "\x1b[1;5A", "\x1b[13;2u", "\x03"].map(|data| Signal::Key(data.into()));
        assert_eq!(rig.heard(), Vec::from_iter(keys.into_iter().chain([Signal::Dismiss])));
        assert!(rig.text().contains("❯ draft") && rig.has_sent_nothing(), "{}", rig.text());
    }
}

#[test]
fn filtered_keys_keep_their_order_and_ctrl_c_cannot_be_taken() {
    let mut rig = host(json!({"filtersKeys": true}));
    for letter in "abc".chars() {
        rig.letter(letter);
    }
    rig.change(Change::Offer(Offer::default()));
    rig.letter('d');
    let replacement = Verdict::Replace { data: "é".into(), text: Some("é".into()), key: None };
    for (ticket, verdict) in rig.tickets().into_iter().zip([Verdict::Pass, Verdict::Consume, replacement]).rev() {
        assert!(rig.app.composer.is_empty());
        rig.change(Change::Filtered(ticket, verdict));
    }
    assert_eq!(rig.app.composer.full_text(), "aéd");

    rig.change(Change::Offer(Offer { filters_keys: true, ..Offer::default() }));
    rig.strike(KeyCode::Char('c'), KeyModifiers::CONTROL);
    let ticket = rig.tickets()[0];
    rig.change(Change::Filtered(ticket, Verdict::Consume));
    assert!(rig.app.composer.is_empty());
}

#[test]
fn cards_are_printed_in_order_and_keep_their_usual_look_where_nothing_is_drawn() {
    let mut rig = host(json!({"notes": ["memo"], "tools": ["bake"], "drawsThinking": true}));
    let call = json!({"type": "toolCall", "id": "1", "name": "bake", "arguments": {}});
    rig.message(json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, call]}));
    rig.message(json!({"role": "toolResult", "toolCallId": "1", "toolName": "bake", "content": "raw"}));
    rig.message(json!({"role": "custom", "customType": "memo", "content": "undrawn", "display": true}));
    rig.event(Event::Notice(Level::Info, "later".into()));
    rig.type_text("typed");
    assert!(rig.text().contains("later") && rig.text().contains("❯ typed"), "{}", rig.text());

    let answer = |rig: &mut Rig, bread: &str, is_from_the_end: bool| {
        let mut drawings = [(None, rows("lane")), (rows("Baking"), rows(bread)), (None, None)];
        if is_from_the_end {
            drawings.reverse();
        }
        for (ticket, (title, body)) in rig.tickets().into_iter().zip(drawings).rev() {
            rig.change(Change::Drawn(ticket, Drawing { title, body }));
        }
        assert!(rig.text().contains(&format!("Hm\nlane\n\n● Baking\n{bread}\n\nundrawn\n")), "{}", rig.text());
    };
    answer(&mut rig, "a loaf", false);
    assert!(rig.text().contains("undrawn\n\n· later\n"), "{}", rig.text());
    rig.press(Action::Expand);
    answer(&mut rig, "every crumb", true);
}
