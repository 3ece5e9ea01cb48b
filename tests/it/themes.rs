//! Themes and images, through a pseudo-terminal.

use serde_json::json;

use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

fn open(home: &Home, variables: &[&str]) -> Terminal {
    let terminal = Terminal::with_variables(home, variables, &["--model", "chat/m"]);
    terminal.wait_for("chat/m");
    terminal
}

#[track_caller]
fn wait_for_prompt_in(terminal: &Terminal, colour: vt100::Color) {
    wait_until("the prompt has its colour", || {
        let screen = terminal.screen();
        screen.cell(screen.cursor_position().0, 0).is_some_and(|cell| cell.fgcolor() == colour)
    });
}

const DARK_ACCENT: vt100::Color = vt100::Color::Rgb(0x6c, 0xb8, 0xf0);
const LIGHT_ACCENT: vt100::Color = vt100::Color::Rgb(0x0b, 0x5c, 0xad);
const NORD_ACCENT: vt100::Color = vt100::Color::Rgb(0x88, 0xc0, 0xd0);
const SOLARIZED_ACCENT: vt100::Color = vt100::Color::Rgb(0x3f, 0x9f, 0xe8);

#[test]
fn the_answer_about_the_background_chooses_the_theme_and_is_not_typed() {
    let (home, _server) = scripted([]);
    for (hint, before, answer, after) in [
        ("COLORFGBG=0;15", LIGHT_ACCENT, "0000/0000/0000\x07", DARK_ACCENT),
        ("COLORFGBG=", DARK_ACCENT, "ffff/ffff/ffff\x1b\\", LIGHT_ACCENT),
    ] {
        let mut terminal = open(&home, &["COLORTERM=truecolor", hint]);
        wait_for_prompt_in(&terminal, before);
        terminal.press(&format!("ty\x1b]11;rgb:{answer}ped"));
        terminal.wait_for("❯ typed");
        wait_for_prompt_in(&terminal, after);
    }
}

/// What was written before the terminal was asked for its background.
fn first_frame(terminal: &Terminal) -> String {
    wait_until("the terminal is asked", || terminal.written().contains("\x1b]11;?"));
    terminal.written().split_once("\x1b]11;?").unwrap().0.to_owned()
}

#[test]
fn a_silent_tmux_gets_the_dark_theme_in_full_colour_after_a_first_frame_that_suits_any_background() {
    let (home, _server) = scripted([]);
    home.configure("theme: {dark: dark-nord}");
    let terminal = open(&home, &["TERM=screen", "TMUX=1", "SSH_TTY=1"]);
    assert!(first_frame(&terminal).contains(";36m❯"));
    wait_for_prompt_in(&terminal, NORD_ACCENT);

    home.configure("theme: {dark: dark-nord, light: dark-nord}");
    assert!(first_frame(&open(&home, &["TERM=screen", "TMUX=1"])).contains(";38;2;136;192;208m❯"));
}

#[test]
fn over_ssh_a_silent_terminal_gets_the_dark_theme_at_a_later_frame() {
    let (home, _server) = scripted([]);
    let mut terminal = open(&home, &["COLORTERM=truecolor", "SSH_TTY=1"]);
    assert!(first_frame(&terminal).contains(";36m❯"));
    wait_until("a later frame is in the dark theme", || {
        terminal.press("\x05");
        terminal.written().contains(";38;2;108;184;240m❯")
    });
}

#[test]
fn a_theme_that_we_lack_is_named_once_and_cannot_be_set() {
    let (home, _server) = scripted([]);
    home.configure("theme: {dark: titanium}");
    let mut terminal = open(&home, &["COLORTERM=truecolor"]);
    terminal.wait_for("There is no theme `titanium`");
    wait_for_prompt_in(&terminal, DARK_ACCENT);
    terminal.enter("/settings colorBlindMode on", "Saved colorBlindMode");
    terminal.enter("/new", "── new session");
    terminal.enter("/settings theme.dark nord", "There is no theme `nord`. The nearest is dark-nord");
    assert_eq!(terminal.text().matches("`titanium`").count(), 1);
    assert!(home.read(home.agent.join("config.yml")).contains("titanium"));
}

#[test]
fn a_theme_of_a_package_can_be_set_and_is_not_taken_for_missing() {
    let (home, _server) = scripted([]);
    let theme = home.write(home.root.join("pack/themes/dusk.json"), r#"{"colors": {"accent": 100}}"#);
    home.configure(&format!("extensions: ['{}']", theme.ancestors().nth(2).unwrap().display()));
    home.run(&["config", "set", "theme.dark", "dusk"]).succeeds();
    let terminal = open(&home, &[]);
    wait_for_prompt_in(&terminal, vt100::Color::Idx(100));
    assert!(!terminal.text().contains("no theme"));
}

#[test]
fn the_picker_wears_the_theme_at_its_cursor_until_it_is_left() {
    let (home, _server) = scripted([]);
    home.write(home.agent.join("themes/broken.json"), r#"{"colors": {"accent": "nowhere"}}"#);
    let mut terminal = open(&home, &["COLORTERM=truecolor"]);
    terminal.enter("/settings theme.dark", "Why does the lamp flicker?");
    terminal.enter("broken", "colors.accent");
    terminal.press("\x15dark-");
    terminal.wait_for("› dark-catppuccin");
    terminal.press("\x1b[B\x1b[B\x1b[B");
    wait_for_prompt_in(&terminal, NORD_ACCENT);
    terminal.press("\x1b[B");
    wait_for_prompt_in(&terminal, SOLARIZED_ACCENT);
    terminal.press("\x1b");
    wait_until("the picker closes", || !terminal.screen().alternate_screen());
    wait_for_prompt_in(&terminal, DARK_ACCENT);
    assert!(!home.agent.join("config.yml").exists());

    terminal.enter("/settings theme.dark", "Why does the lamp flicker?");
    terminal.enter("nord", "Saved theme.dark = dark-nord.");
    wait_for_prompt_in(&terminal, NORD_ACCENT);
    terminal.enter("/settings theme.light", "does not say whether it is light");
    wait_for_prompt_in(&terminal, LIGHT_ACCENT);
    terminal.enter("ink", "Saved theme.light = ink.");
    wait_for_prompt_in(&terminal, NORD_ACCENT);
}

#[test]
fn a_users_theme_is_reloaded_and_a_broken_one_leaves_the_last() {
    let (home, _server) = scripted([]);
    home.configure("theme: {light: mine}");
    let save = |accent: &str| {
        let theme = format!("\u{feff}{{\r\n\"colors\": {{\"accent\": {accent}}}}}");
        let draft = home.write(home.agent.join("themes/mine.tmp"), theme);
        std::fs::rename(&draft, draft.with_extension("json")).unwrap();
    };
    save("100");
    let mut terminal = open(&home, &["COLORFGBG=0;15"]);
    wait_for_prompt_in(&terminal, vt100::Color::Idx(100));
    save("101");
    wait_for_prompt_in(&terminal, vt100::Color::Idx(101));
    save("\"nowhere\"");
    terminal.wait_for("colors.accent");
    terminal.press("\x1b]11;rgb:ffff/ffff/ffff\x07after");
    terminal.wait_for("❯ after");
    wait_for_prompt_in(&terminal, vt100::Color::Idx(101));
    save("102");
    wait_for_prompt_in(&terminal, vt100::Color::Idx(102));
    assert_eq!(terminal.text().matches("Cannot use the theme").count(), 1);
}

#[test]
fn an_image_is_drawn_where_the_terminal_can_and_labelled_everywhere() {
    let cases: [(&[&str], _); 3] = [
        (&["TERM=xterm-kitty"], (1, 0)),
        (&["TERM_PROGRAM=iTerm.app"], (0, 1)),
        (&["TERM=xterm-kitty", "TMUX=1"], (0, 0)),
    ];
    for (variables, drawn) in cases {
        let (home, _server) =
            scripted([Reply::text("").and_call("read", json!({"path": "a.png"})), Reply::text("Seen")]);
        image::RgbImage::new(40, 40).save(home.project.join("a.png")).unwrap();
        let terminal = Terminal::with_variables(&home, variables, &["--model", "chat/m", "--no-title", "go"]);
        terminal.wait_for("[image]\n");
        wait_until("the reply is printed", || terminal.written().contains("Seen\r\n"));
        let count = |start| terminal.written().matches(start).count();
        assert_eq!((count("\x1b_Ga=T"), count("\x1b]1337;File=")), drawn);
    }
}
