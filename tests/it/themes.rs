//! Themes and images, through a pseudo-terminal.

use serde_json::json;

use crate::support::home::{Home, OMP, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

fn open(home: &Home, variables: &[&str]) -> Terminal {
    let terminal = Terminal::run(home, "env", &[variables, &[OMP, "--model", "chat/m"]].concat());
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

#[test]
fn the_answer_about_the_background_chooses_the_theme_and_is_not_typed() {
    let (home, _server) = scripted([]);
    home.configure("theme: {dark: titanium}");
    let (dark, light) = (vt100::Color::Rgb(0x6c, 0xb8, 0xf0), vt100::Color::Rgb(0x0b, 0x5c, 0xad));
    for (answer, accent) in [("0000/0000/0000\x07", dark), ("ffff/ffff/ffff\x1b\\", light)] {
        let mut terminal = open(&home, &["COLORTERM=truecolor"]);
        wait_for_prompt_in(&terminal, vt100::Color::Idx(6));
        terminal.press(&format!("ty\x1b]11;rgb:{answer}ped"));
        terminal.wait_for("❯ typed");
        wait_for_prompt_in(&terminal, accent);
        assert!(!terminal.text().contains("titanium"));
    }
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
        let terminal =
            Terminal::run(&home, "env", &[variables, &[OMP, "--model", "chat/m", "--no-title", "go"]].concat());
        terminal.wait_for("[image]\n");
        wait_until("the reply is printed", || terminal.written().contains("Seen\r\n"));
        let count = |start| terminal.written().matches(start).count();
        assert_eq!((count("\x1b_Ga=T"), count("\x1b]1337;File=")), drawn);
    }
}
