//! The draft: completion, chips and the search of the history.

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
        wait_for(&mut rig, "› my 文档/main");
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
