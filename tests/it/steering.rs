//! What the user can do in the terminal while the agent works, and around a session.

use serde_json::json;

use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const ARGS: [&str; 3] = ["--model", "chat/m", "--no-title"];
/// Runs until the test lets it end.
const LONG: &str = "echo beg''un; until [ -e go ]; do sleep 0.05; done; echo end''ed";
const ESC: &str = "\x1b";

fn open(home: &Home, more: &[&str]) -> Terminal {
    let terminal = Terminal::open(home, &[&ARGS, more].concat());
    terminal.wait_for("chat/m");
    terminal
}

fn start(replies: impl IntoIterator<Item = Reply>) -> (Home, Server, Terminal) {
    let (home, server) = scripted(replies);
    let terminal = open(&home, &[]);
    (home, server, terminal)
}

fn close_panel(terminal: &mut Terminal) {
    terminal.press(ESC);
    wait_until("the panel closes", || !terminal.screen().alternate_screen());
}

#[test]
fn steering_or_a_key_lets_a_long_command_go_on_as_a_job() {
    for keys in ["turn left\r", "\x1bj"] {
        let (home, server, mut terminal) = start([bash(LONG), Reply::text("Turned"), Reply::text("Heard")]);
        terminal.enter("go", "begun");
        terminal.press(keys);
        terminal.wait_for("Turned");
        terminal.wait_for(" · 1 job · ");
        let request = &server.requests()[1];
        assert!(request.tool_results()[0].starts_with("begun\n\nJob 1 goes on in the background"));
        assert_eq!(request.text().contains("turn left"), keys.starts_with("turn"));
        home.write("go", "");
        terminal.wait_for("Heard");
        assert!(server.requests()[2].text().contains("exited with code 0.\nended"));
        wait_until("no job is counted", || !terminal.screen().contents().contains("1 job"));
    }
}

#[test]
fn steering_ends_a_wait_for_a_job_and_a_job_keeps_the_time_limit_of_its_call() {
    let wait = Reply::call("jobs", json!({"op": "wait", "id": 1}));
    let limited = Reply::call("bash", json!({"command": LONG, "timeout": 12}));
    let (_home, server, mut terminal) = start([limited, wait, Reply::text("Turned"), Reply::text("Heard")]);
    terminal.enter("go", "begun");
    terminal.press("\x1bj");
    terminal.wait_for("jobs wait 1");
    terminal.enter("turn left", "Heard");
    assert!(server.requests()[2].tool_results()[1].contains("The user has ended the wait."));
    assert!(server.requests()[3].text().contains("timed out after 12 s"));
}

#[test]
fn without_jobs_steering_waits_and_says_why() {
    let (home, _server) = scripted([bash(LONG), Reply::text("Turned")]);
    home.configure("async: {enabled: false}");
    let mut terminal = open(&home, &[]);
    terminal.enter("go", "begun");
    terminal.enter("turn left", "cannot go on as a job, since async.enabled is false");
    home.write("go", "");
    terminal.wait_for("Turned");
}

#[test]
fn the_diff_the_tree_and_a_command_of_the_users_work_during_a_run() {
    let write = Reply::call("write", json!({"path": "lamp.txt", "content": "lit\n"}));
    let (home, server, mut terminal) = start([write, bash(LONG), Reply::text("Done"), Reply::text("Seen")]);
    terminal.enter("go", "begun");
    terminal.enter("/diff", "› lamp.txt (new)");
    terminal.wait_for("1 + lit");
    close_panel(&mut terminal);
    terminal.enter("/tree", "you: go");
    close_panel(&mut terminal);
    terminal.enter("!echo mi''ne", "\nmine\n");
    assert_eq!(server.requests().len(), 2);

    home.write("go", "");
    terminal.wait_for("Done");
    terminal.wait_until_idle();
    terminal.runs("and?", "Seen");
    assert_eq!(terminal.text().matches("\nmine\n").count(), 1);
    let requests = server.requests();
    assert!(requests[2].tool_results()[1].ends_with("ended") && requests[3].text().contains("mine"));
    assert!(server.rejections().is_empty());
}

#[test]
fn a_side_question_extends_the_cached_request_and_stays_out_of_the_conversation() {
    let replies = [bash(LONG), bash("touch never"), Reply::text("It is **waiting**."), Reply::text("Done")];
    let (home, server, mut terminal) = start(replies);
    terminal.enter("go", "begun");
    terminal.enter("/btw what is it doing?", "It is waiting.");
    close_panel(&mut terminal);
    home.write("go", "");
    terminal.wait_for("Done");
    terminal.wait_until_idle();
    let requests = server.requests();
    assert!(requests[1].extends(&requests[0]) && requests[1].text().contains("what is it doing?"));
    assert_eq!(requests[1].tool_results(), ["Still running."]);
    assert!(!home.project.join("never").exists() && server.rejections().is_empty());
    for kept in [requests[3].text(), home.read(&home.journals()[0]), terminal.text()] {
        assert!(!kept.contains("what is it doing") && !kept.contains("It is "), "{kept}");
    }
}

#[cfg(unix)]
#[test]
fn a_job_is_watched_typed_into_and_stopped_and_exit_warns_of_it() {
    let command = "echo Na''me?; read name; echo Hello, $name; sleep 600";
    let job = Reply::call("bash", json!({"command": command, "async": true, "pty": true}));
    let (_home, server, mut terminal) = start([job, Reply::text("Started"), Reply::text("Noted")]);
    terminal.runs("go", "Started");
    terminal.press("\x04");
    terminal.wait_for("Ctrl+D again exits, and ends 1 job: `echo");
    terminal.enter("/jobs", "Name?");
    terminal.press("i");
    terminal.enter("Ada", "Hello, Ada");
    terminal.press("x");
    terminal.wait_for("was stopped by the user");
    close_panel(&mut terminal);
    terminal.runs("and?", "Noted");
    assert!(server.requests()[2].text().contains("The user has stopped job 1"));
    terminal.press("\x04");
    terminal.exits_cleanly();
}

#[test]
fn the_users_todo_list_reaches_the_running_model_and_a_resumed_session() {
    let gate = Gate::new();
    let init = Reply::call("todo", json!({"op": "init", "items": ["Trim the wick", "Polish the glass"]}));
    let replies = [init, Reply::text("Thinking").held(&gate), Reply::text("As you wish")];
    let (home, server, mut terminal) = start(replies);
    terminal.enter("go", "Thinking");
    terminal.enter("/todo rm the", "2 tasks have `the` in them");
    terminal.press("\x15");
    terminal.enter("/todo done WICK", "1 of 2 left");
    terminal.enter("/todo drop glass", "Thinking");
    wait_until("the list is closed", || !terminal.screen().contents().contains("Todo ·"));
    gate.open();
    terminal.wait_for("As you wish");
    terminal.wait_until_idle();
    // No reminder follows about what the user has closed.
    assert!(server.requests().len() == 3 && server.requests()[2].text().contains(r#""status":"abandoned""#));

    terminal.enter("/todo", "☑ Trim the wick\n☒ Polish the glass");
    terminal.press("e");
    terminal.wait_for("Ctrl+S saves");
    terminal.press("[?] Buy oil\x13");
    terminal.wait_for("Line 4: use [ ] open");
    terminal.press("\x15Buy oil\x13");
    terminal.wait_for("1 of 3 left\n  ☐ Buy oil");
    terminal.press("\x04");
    terminal.exits_cleanly();
    open(&home, &["-c"]).wait_for("1 of 3 left\n  ☐ Buy oil");
}

#[test]
fn the_title_follows_the_session_and_exit_prints_the_way_back() {
    let (home, _server, mut unused) = start([Reply::text("Lit")]);
    unused.press("\x04");
    unused.exits_cleanly();
    assert!(!unused.text().contains("--resume"));

    let mut terminal = open(&home, &[]);
    terminal.runs("Light the lamp", "Lit");
    terminal.enter("/rename Lamps", "Lamps");
    wait_until("the title is set", || terminal.written().contains("\x1b]2;Ready: Lamps - omp\x07"));
    terminal.press("\x04");
    terminal.exits_cleanly();
    terminal.wait_for("To come back: omp --resume ");
    assert!(terminal.written().rsplit("\x1b]2;").next().unwrap().contains("\x1b[23;2t"));
    let text = terminal.text();
    let id = text.split("--resume ").nth(1).unwrap().trim();

    let mut resumed = open(&home, &["--resume", id]);
    resumed.wait_for("Lit");
    // As the kitty protocol has them, since two plain ones in one read would be one key.
    resumed.press("\x1b[27u\x1b[27u");
    resumed.wait_for("your messages");
    resumed.wait_for("› you: Light the lamp");
}

#[test]
fn a_session_is_deleted_from_the_list_unless_it_is_open() {
    let (home, _server) = scripted([bash("seq 100000"), Reply::text("Counted"), Reply::text("Lit")]);
    home.run(&["-p", "--model", "chat/m", "Count sheep"]).succeeds();
    let journal = home.journals().remove(0);
    assert!(journal.with_extension("").is_dir());
    let mut holder = open(&home, &["-c"]);
    let mut terminal = open(&home, &[]);
    let delete = |terminal: &mut Terminal| {
        terminal.enter("\x15/resume sheep", "› Count sheep");
        terminal.press("\x04");
        terminal.wait_for("Delete “Count sheep”");
        terminal.choose("1");
    };
    delete(&mut terminal);
    terminal.wait_for("That session is open in another omp");
    holder.press("\x04");
    holder.exits_cleanly();
    delete(&mut terminal);
    terminal.wait_for("0 of 0");
    assert!(!journal.exists() && !journal.with_extension("").exists());
}

#[test]
fn ctrl_o_finds_what_a_resumed_session_did_not_print() {
    let mut replies = vec![bash("echo the nee''dle; seq 20")];
    replies.extend((0..130).map(|n| Reply::call("write", json!({"path": format!("{n}.txt"), "content": "hay"}))));
    replies.push(Reply::text("Stacked"));
    let (home, _server) = scripted(replies);
    home.run(&["-p", "--model", "chat/m", "Stack hay"]).succeeds();
    let mut terminal = open(&home, &["-c"]);
    terminal.wait_for("earlier messages not shown");
    terminal.press("\x0f");
    terminal.wait_for("/ search");
    terminal.enter("/needle", "the needle\n1\n");
}

#[test]
fn a_sent_paste_stays_a_chip_and_reaches_the_model_whole() {
    let (_home, server, mut terminal) = start([Reply::text("Read")]);
    let log: String = (1..=40).map(|n| format!("entry {n}\n")).collect();
    terminal.press(&format!("Why \x1b[200~{log}\x1b[201~"));
    terminal.wait_for("[Paste #1, 40 lines]");
    terminal.runs(" fails", "Read");
    assert!(terminal.text().contains("❯ Why [Paste #1, 40 lines] fails\n") && !terminal.text().contains("entry"));
    assert!(server.requests()[0].text().contains(&log));
}

#[test]
fn a_prompt_with_an_attachment_goes_by_its_words_in_the_tree_and_in_an_export() {
    let (home, _server, mut terminal) = start([Reply::text("Read")]);
    home.write("lamp.md", "# Wick\n");
    terminal.runs("Explain @lamp.md briefly", "Read");
    terminal.enter("/tree", "you: Explain @lamp.md briefly [attached: lamp.md]");
    close_panel(&mut terminal);
    terminal.enter("/export notes.md", "Exported");
    let notes = home.read("notes.md");
    assert!(notes.contains("\n# Explain @lamp.md briefly\n"), "{notes}");
    assert!(notes.contains("briefly\n\n```\n<file name=") && notes.contains("# Wick\n</file>\n```"), "{notes}");
}
