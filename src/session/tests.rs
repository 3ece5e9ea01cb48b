mod finding;
mod fuzzing;

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::base::dirs::Dirs;
use crate::conversation::message::{Image, Part, text_of};
use crate::interfaces::url::UrlResolver;

struct Fixture {
    folder: TempDir,
    store: Store,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let dirs = Dirs { cwd: folder.path().into(), home: folder.path().into(), agent: folder.path().join("agent") };
        Self { store: Store::new(&dirs, None, true), folder }
    }

    fn saved(&self, texts: &[&str]) -> PathBuf {
        let mut session = Session::new(&self.store).unwrap();
        for text in texts {
            say(&mut session, text);
        }
        session.journal.path().unwrap().into()
    }

    fn written(&self, lines: &[Value]) -> PathBuf {
        let path = self.folder.path().join("written.jsonl");
        fs::write(&path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
        path
    }

    /// Tests run beside others that start processes, and a child holds every lock for a moment before its `exec`.
    fn resume(&self, path: &Path) -> Session {
        loop {
            match Session::resume(&self.store, path) {
                Err(error) if error.is::<InUse>() => std::thread::yield_now(),
                opened => return opened.unwrap(),
            }
        }
    }
}

fn say(session: &mut Session, text: &str) {
    session.append(Entry::Message(Arc::new(Message::user(vec![Part::text(text)])))).unwrap();
}

fn texts(session: &Session) -> Vec<String> {
    session.context().messages.iter().map(|message| text_of(&message.as_user_turn().unwrap())).collect()
}

fn user(id: &str, parent: Option<&str>, text: &str) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": {"role": "user", "content": text}})
}

fn header(version: u32) -> Value {
    json!({"type": "session", "version": version, "id": "s", "timestamp": "2026-01-01T00:00:00.000Z", "cwd": "/x"})
}

fn rewrite_line(path: &Path, holding: &str, rewrite: impl Fn(&str) -> String) {
    let old = fs::read_to_string(path).unwrap();
    let lines = old.split_inclusive('\n').map(|line| if line.contains(holding) { rewrite(line) } else { line.into() });
    fs::write(path, lines.collect::<String>()).unwrap();
}

#[test]
fn settings_alone_create_no_file() {
    let fixture = Fixture::new();
    let mut session = Session::new(&fixture.store).unwrap();
    session.stage(Entry::Model("a/b".into()));
    assert_eq!(session.model().as_deref(), Some("a/b"));
    assert!(fixture.store.recent().next().is_none());
}

#[test]
fn damage_costs_its_own_line_only() {
    let damages: [fn(&str) -> String; 5] = [
        |line| format!("{}\n", &line[..line.len() / 2]),
        |line| format!("{}\n", &line[20..]),
        |line| "\0".repeat(line.len()),
        |line| line.replace("two", "t\"o"),
        |_| "[1]\n".into(),
    ];
    for damage in damages {
        let fixture = Fixture::new();
        let path = fixture.saved(&["one", "two", "three"]);
        rewrite_line(&path, "two", damage);
        let mut session = fixture.resume(&path);
        assert_eq!(texts(&session), ["one", "three"]);
        assert!(matches!(&session.take_warnings()[..], [warning] if warning.contains("damaged")));
    }
}

#[test]
fn a_damaged_header_is_left_alone_and_its_messages_go_on_in_a_copy() {
    let fixture = Fixture::new();
    let path = fixture.saved(&["one"]);
    rewrite_line(&path, r#""type":"session""#, |line| format!("{}\n", &line[..30]));
    let before = fs::read(&path).unwrap();
    let mut session = fixture.resume(&path);
    say(&mut session, "two");
    let copy = session.journal.path().unwrap().to_owned();
    drop(session);
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(texts(&fixture.resume(&copy)), ["one", "two"]);
}

#[test]
fn a_file_that_is_no_session_is_refused() {
    let fixture = Fixture::new();
    let error = Session::fork(&fixture.store, &fixture.written(&[json!({"type": "note"})])).err().unwrap();
    assert!(error.to_string().contains("not a session"), "{error}");
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let fixture = Fixture::new();
    let path = fixture.saved(&["one", "two"]);
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n\r\n"))).unwrap();
    let mut session = fixture.resume(&path);
    assert_eq!((texts(&session), session.take_warnings()), (vec!["one".into(), "two".into()], vec![]));
}

#[test]
fn only_the_branch_of_the_last_entry_is_in_view() {
    let fixture = Fixture::new();
    let unknown = json!({"type": "from_the_future", "id": "d", "parentId": "a"});
    let lines =
        [header(3), user("a", None, "root"), user("b", Some("a"), "left"), unknown, user("c", Some("d"), "right")];
    assert_eq!(texts(&fixture.resume(&fixture.written(&lines))), ["root", "right"]);
}

#[test]
fn a_reset_hides_what_came_before() {
    let fixture = Fixture::new();
    let reset = json!({"type": "reset_boundary", "id": "r", "parentId": "a"});
    let lines = [header(3), user("a", None, "old"), reset, user("b", Some("r"), "new")];
    assert_eq!(texts(&fixture.resume(&fixture.written(&lines))), ["new"]);
}

#[test]
fn format_1_opens_and_grows_in_place() {
    let fixture = Fixture::new();
    let said = |text| json!({"type": "message", "message": {"role": "user", "content": text}});
    let path = fixture.written(&[
        json!({"type": "session", "id": "s"}),
        said("dropped"),
        said("kept"),
        json!({"type": "compaction", "summary": "SUMMARY", "firstKeptEntryIndex": 2}),
        json!({"type": "model_change", "provider": "a", "modelId": "b"}),
    ]);
    say(&mut fixture.resume(&path), "later");
    let session = fixture.resume(&path);
    assert!(texts(&session)[0].contains("SUMMARY"));
    assert_eq!(texts(&session)[1..], ["kept", "later"]);
    assert_eq!(session.model().as_deref(), Some("a/b"));
}

#[test]
fn format_2_hook_messages_reach_the_model() {
    let fixture = Fixture::new();
    let message = json!({"role": "hookMessage", "customType": "x", "content": "hooked", "display": true});
    let path =
        fixture.written(&[header(2), json!({"type": "message", "id": "a", "parentId": null, "message": message})]);
    assert_eq!(texts(&fixture.resume(&path)), ["hooked"]);
}

#[test]
fn the_todo_list_is_found_behind_a_compaction() {
    let fixture = Fixture::new();
    let phases = json!([{"name": "Work", "tasks": [{"content": "Mend", "status": "pending"}]}]);
    let result = json!({"role": "toolResult", "toolCallId": "c", "toolName": "todo", "details": {"phases": phases}});
    let path = fixture.written(&[
        header(3),
        user("0000000a", None, "start"),
        json!({"type": "message", "id": "0000000b", "parentId": "0000000a", "message": result}),
        user("0000000c", Some("0000000b"), "kept"),
        json!({"type": "compaction", "id": "d", "parentId": "0000000c", "summary": "s", "firstKeptEntryId": "0000000c"}),
    ]);
    assert_eq!(json!(fixture.resume(&path).todos()), phases);
}

#[test]
fn images_and_long_text_come_back_whole_from_blobs() {
    let fixture = Fixture::new();
    let image = Part::Image(Image { mime_type: "image/png".into(), data: "AAEC".repeat(1000) });
    let mut session = Session::new(&fixture.store).unwrap();
    session.append(Entry::Message(Arc::new(Message::user(vec![Part::text("界".repeat(700_000)), image])))).unwrap();
    let path = session.journal.path().unwrap().to_owned();
    let live = session.context().messages.clone();
    drop(session);
    // The journal has 500,000 characters for omp 18, of three bytes each, and no room for the image.
    assert!((1_500_000..1_502_000).contains(&fs::metadata(&path).unwrap().len()));
    assert!(fixture.resume(&path).context().messages == live);

    fs::remove_dir_all(&fixture.store.blobs.0).unwrap();
    let mut session = fixture.resume(&path);
    assert!(texts(&session)[0].ends_with("its file is gone.]"));
    assert_eq!(session.take_warnings().len(), 2);
}

#[test]
fn a_second_writer_is_refused_and_can_fork() {
    let fixture = Fixture::new();
    let path = fixture.saved(&["one"]);
    let first = fixture.resume(&path);
    first.artifacts().create("bash").unwrap();
    assert!(Session::resume(&fixture.store, &path).err().unwrap().is::<InUse>());
    let mut fork = Session::fork(&fixture.store, &path).unwrap();
    say(&mut fork, "two");
    assert_eq!(texts(&fork), ["one", "two"]);
    assert_eq!(fork.header().parent_session.as_ref(), Some(&first.header().id));
    assert!(fork.artifacts().resolve("0").is_ok());
    assert!(!fs::read_to_string(&path).unwrap().contains("two"));
}

#[test]
fn a_writer_that_ignores_the_lock_costs_nothing() {
    let intrusions: [fn(&Path); 3] = [
        |path| fs::write(path, fs::read_to_string(path).unwrap() + "{}\n").unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| {
            fs::copy(path, path.with_extension("new")).unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        },
    ];
    for intrude in intrusions {
        let fixture = Fixture::new();
        let path = fixture.saved(&["one"]);
        let mut session = fixture.resume(&path);
        intrude(&path);
        say(&mut session, "two");
        let copy = session.journal.path().unwrap().to_owned();
        assert_ne!(copy, path);
        assert_eq!(texts(&Session::fork(&fixture.store, &copy).unwrap()), ["one", "two"]);
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_journal_torn_anywhere_keeps_its_whole_lines_and_only_grows(
        said in prop::collection::vec(".{0,20}", 1..5),
        lost in 0..120usize,
    ) {
        let fixture = Fixture::new();
        let path = fixture.saved(&said.iter().map(String::as_str).collect::<Vec<_>>());
        let mut torn = fs::read(&path).unwrap();
        torn.truncate(torn.len() - lost);
        fs::write(&path, &torn).unwrap();

        say(&mut fixture.resume(&path), "after");
        // Losing just the final newline loses no record.
        let whole = &said[..said.len() - usize::from(lost > 1)];
        prop_assert_eq!(texts(&fixture.resume(&path)), [whole, &["after".into()]].concat());
        prop_assert!(fs::read(&path).unwrap().starts_with(&torn));
    }
}
