//! The draft: completion, chips and the search of the history.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::*;
use crate::frontends::tui::composer::{Composer, News};
use crate::frontends::tui::keys::Motion;

const TINY: Size = Size { width: 20, height: 6 };

/// A rig whose draft works in a real folder, with these files in it.
fn in_project(size: Size, files: &[&str]) -> (Rig, tempfile::TempDir) {
    let mut rig = Rig::new(size);
    let folder = tempfile::tempdir().unwrap();
    let dirs = Dirs { cwd: folder.path().join("app"), home: folder.path().into(), agent: folder.path().join("agent") };
    for path in files.iter().map(|name| dirs.cwd.join(name)) {
        crate::base::files::replace(&path, b"target\n").unwrap();
    }
    rig.app.composer = Composer::new(dirs, true);
    let command = |name: &str, arguments: &str| CommandInfo {
        name: name.into(),
        arguments: arguments.into(),
        ..CommandInfo::default()
    };
    rig.event(Event::Commands(vec![
        command("compact", "[soft|remote|snapcompact] [focus]"),
        command("quiet-mode", ""),
        CommandInfo {
            aliases: vec!["quiet".into()],
            values: vec!["acme/m1".into(), "other/big".into()],
            ..command("model", "[name]")
        },
    ]));
    (rig, folder)
}

fn wait_for(rig: &mut Rig, needle: &str) {
    let limit = Instant::now() + Duration::from_secs(60);
    while !rig.text().contains(needle) {
        assert!(Instant::now() < limit, "never showed {needle:?}:\n{}", rig.text());
        match rig.app.composer.news.try_recv() {
            Ok(news) => rig.app.on_news(news),
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
        rig.draw();
    }
}

fn paste(rig: &mut Rig, text: &str) {
    rig.app.on_gesture(&Gesture::Pasted(text.into()), rig.now);
    rig.draw();
}

#[test]
fn commands_and_arguments_complete_but_what_is_typed_in_full_runs_as_it_is() {
    use Action::{Complete, Down, Submit};
    let (mut rig, _folder) = in_project(STANDARD, &[]);
    let cases: [(&str, &[Action], &str); 7] = [
        ("/cmpt", &[Submit, Submit], "/compact"),
        ("/quiet", &[Submit], "/quiet"),
        ("/compact snp", &[Complete, Submit], "/compact snapcompact"),
        ("/compact so", &[Submit], "/compact so"),
        ("/compact ", &[Down, Down, Submit], "/compact remote"),
        ("/model obig", &[Complete, Submit], "/model other/big"),
        ("/mod", &[Complete, Complete, Submit], "/model acme/m1"),
    ];
    for (typed, keys, sent) in cases {
        rig.type_text(typed);
        for key in keys {
            rig.press(*key);
        }
        assert_eq!(rig.submitted().0, sent);
        assert!(rig.has_sent_nothing());
    }
}

#[test]
fn paths_complete_without_ignored_files_or_stale_answers() {
    let files = [".gitignore", "target/main.o", "src/main.rs", "src/domain.rs", "my 文档/main notes.md"];
    for size in [STANDARD, TINY] {
        let (mut rig, _folder) = in_project(size, &files);
        rig.type_text("@main");
        wait_for(&mut rig, "› src/main.rs");
        rig.app.on_news(News::Paths { query: "mai".into(), found: vec!["stale".into()] });
        rig.draw();
        if size == STANDARD {
            insta::assert_snapshot!(rig.text());
        }
        rig.press(Action::Submit);
        rig.type_text("@文档");
        rig.press(Action::Complete);
        wait_for(&mut rig, "  my 文档/main");
        rig.press(Action::Complete);
        rig.type_text("@../app/src/do");
        rig.press(Action::Complete);
        while !rig.app.composer.full_text().ends_with(' ') {
            let news = rig.app.composer.news.blocking_recv().unwrap();
            rig.app.on_news(news);
        }
        rig.press(Action::Submit);
        assert_eq!(rig.submitted().0, "@src/main.rs @\"my 文档/main notes.md\" @../app/src/domain.rs");
    }
}

#[test]
fn a_large_paste_is_one_chip_through_deletion_undo_clearing_and_return() {
    let mut rig = Rig::new(STANDARD);
    let log = "界 line [Paste #1, 40 lines]\n".repeat(40);
    rig.type_text("see ");
    paste(&mut rig, &log.replace('\n', "\r\n"));
    rig.press(Action::Delete(Motion::Left));
    assert!(rig.text().contains("❯ see\n"));
    for key in [Action::Undo, Action::Clear, Action::Up, Action::Move(Motion::Left)] {
        rig.press(key);
    }
    rig.type_text("this: ");
    rig.press(Action::Submit);
    let text = rig.submitted().0;
    assert_eq!(text, format!("see this: {}", log.trim_end()));
    rig.event(Event::Returned(vec![Input { text, images: Vec::new() }]));
    assert!(rig.text().contains("❯ see this: [Paste #1, 40 lines]\n"), "{}", rig.text());
}

#[test]
fn enter_waits_for_a_dragged_image_and_a_path_to_none_stays_text() {
    let (mut rig, folder) = in_project(STANDARD, &["fake.png"]);
    image::RgbImage::new(4, 4).save(folder.path().join("a b.png")).unwrap();
    paste(&mut rig, "./fake.png ./none.png ");
    wait_for(&mut rig, "❯ ./fake.png ./none.png");
    assert_eq!(rig.text().matches("Cannot attach").count(), 1);
    paste(&mut rig, "'~/a b.png'");
    rig.press(Action::Submit);
    let news = rig.app.composer.news.blocking_recv().unwrap();
    rig.app.on_news(news);
    let Ok(Op::Request(_, Request::Submit(input, _))) = rig.ops.try_recv() else { panic!("nothing was submitted") };
    assert_eq!((&*input.text, input.images.len()), ("./fake.png ./none.png [Image #3, a b.png]", 1));
}

#[test]
fn the_history_is_searched_in_place_of_the_draft() {
    for size in [STANDARD, TINY] {
        let (mut rig, _folder) = in_project(size, &[]);
        for prompt in ["fix the 灯\nand test it", "write docs", "fix the build"] {
            paste(&mut rig, prompt);
            rig.press(Action::Submit);
        }
        rig.type_text("draft");
        rig.press(Action::SearchHistory);
        rig.type_text("fix");
        wait_for(&mut rig, "› fix the build");
        if size == STANDARD {
            insta::assert_snapshot!(rig.text());
        }
        rig.press(Action::Interrupt);
        assert!(rig.text().contains("❯ draft"));
        rig.press(Action::SearchHistory);
        rig.type_text("doc");
        rig.press(Action::Submit);
        wait_for(&mut rig, "❯ write docs");
        rig.press(Action::Up);
        assert!(rig.text().contains("❯ draft"));
    }
}

#[test]
fn enter_sends_a_folder_unless_something_in_it_is_chosen() {
    let (mut rig, _folder) = in_project(STANDARD, &["src/main.rs"]);
    for (keys, sent) in
        [(&[Action::Submit][..], "@src/"), (&[Action::Down, Action::Submit, Action::Submit], "@src/main.rs")]
    {
        rig.type_text("@src/");
        wait_for(&mut rig, "  src/main.rs");
        for key in keys {
            rig.press(*key);
        }
        assert_eq!(rig.submitted().0, sent);
    }
}

fn set_vim_mode(rig: &mut Rig, is_on: bool) {
    let settings = Settings::default();
    settings.pin(crate::config::keys::VIM_MODE, is_on);
    rig.app.follow_settings(&settings);
    rig.draw();
}

fn strike(rig: &mut Rig, code: KeyCode, held: KeyModifiers) {
    rig.app.on_stroke(Stroke::of(TerminalEvent::Key(KeyEvent::new(code, held))).unwrap(), rig.now);
    rig.draw();
}

#[test]
fn vim_shows_its_mode_and_selection_and_takes_esc_only_when_it_has_a_use_for_it() {
    for size in [STANDARD, TINY] {
        let mut rig = Rig::new(size);
        set_vim_mode(&mut rig, true);
        rig.event(Event::AgentStart);
        rig.type_text("one two");
        assert!(rig.text().contains("INS ❯ one two"), "{}", rig.text());
        for keys in ["", "2d", "vb"] {
            rig.type_text(keys);
            if keys == "vb" {
                let screen = rig.terminal.screen();
                let is_selected = |column: &u16| screen.cell(screen.cursor_position().0, *column).unwrap().inverse();
                assert_eq!((0..20).filter(is_selected).collect::<Vec<_>>(), [10, 11, 12]);
                if size == STANDARD {
                    insta::assert_snapshot!(rig.text());
                }
            }
            rig.press(Action::Interrupt);
            assert!(rig.text().contains("NOR ❯ one two") && rig.has_sent_nothing(), "{}", rig.text());
        }
        rig.press(Action::Interrupt);
        assert_eq!(rig.take(|op| matches!(op, Op::Interrupt).then_some(())).len(), 1);
        rig.type_text("Du");
        rig.press(Action::SearchHistory);
        rig.press(Action::Submit);
        assert_eq!(rig.submitted().0, "one");
        // Up is `k` in normal mode, and the history's only in insert mode.
        assert!(rig.text().contains("INS ❯"));
        rig.press(Action::Interrupt);
        rig.press(Action::Up);
        assert!(rig.app.composer.is_empty());
        rig.type_text("/x");
        assert!(rig.text().contains("INS ❯ /x"));
        rig.press(Action::Interrupt);
        set_vim_mode(&mut rig, false);
        rig.type_text("dd");
        assert!(rig.text().contains("\n❯ /ddx"), "{}", rig.text());
    }
}

#[test]
fn vim_copies_a_selection_with_its_pastes_and_parts_esc_from_the_key_after_it() {
    let mut rig = Rig::new(STANDARD);
    set_vim_mode(&mut rig, true);
    let log = "line\n".repeat(40);
    rig.type_text("see ");
    paste(&mut rig, &log);
    for (key, held) in
        [('0', KeyModifiers::ALT), ('v', KeyModifiers::NONE), ('w', KeyModifiers::NONE), ('y', KeyModifiers::NONE)]
    {
        strike(&mut rig, KeyCode::Char(key), held);
    }
    assert_eq!(rig.app.to_copy, Some(format!("see {log}")));
    rig.type_text("wh");
    rig.type_text("r");
    rig.press(Action::Submit);
    assert_eq!(rig.app.composer.full_text(), format!("see\n{log}"));
}

#[test]
fn leaving_insert_mode_does_not_refuse_a_question_that_has_just_opened() {
    let mut rig = Rig::new(STANDARD);
    set_vim_mode(&mut rig, true);
    rig.event(Event::AgentStart);
    rig.type_text("draft");
    let question = rig.approve(long_diff());
    strike(&mut rig, KeyCode::Esc, KeyModifiers::NONE);
    assert!(rig.text().contains("NOR ❯ draft") && rig.has_sent_nothing(), "{}", rig.text());
    strike(&mut rig, KeyCode::Esc, KeyModifiers::NONE);
    assert_eq!(rig.responses(question), [None]);
}
