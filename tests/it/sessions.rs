//! Saving, finding and resuming sessions.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply};
use crate::support::{bash, png, scripted};

fn ok() -> Reply {
    Reply::text("Noted.")
}

#[test]
fn projects_too_deep_to_name_a_folder_after_have_their_own_sessions_and_memory() {
    let learn = Reply::call("learn", json!({"memory": "Trim it weekly."}));
    let (home, server) = scripted([learn, ok(), ok(), ok()]);
    home.configure("memory: {backend: local}");
    let [one, other] = ["a", "b"].map(|top| home.write(format!("{top}/{0}/{0}/f", "灯".repeat(80)), ""));
    for (file, prompt) in [(&one, "FIRST"), (&other, "OTHER"), (&one, "again")] {
        home.run(&["-p", "-c", "--cwd", file.parent().unwrap().to_str().unwrap(), prompt]).succeeds();
    }
    let heard = server.requests().pop().unwrap().text();
    assert!(heard.contains("FIRST") && !heard.contains("OTHER"), "{heard}");
    let memory = fs::read_dir(home.agent.join("memories")).unwrap().map(|folder| folder.unwrap().path());
    let lessons: String = memory.filter_map(|folder| fs::read_to_string(folder.join("learned.md")).ok()).collect();
    assert!(lessons.contains("Trim it weekly."), "{lessons}");
}

/// A journal with one branch, whose entries are named `e0`, `e1` and so on.
fn journal(home: &Home, entries: &[Value]) -> PathBuf {
    let mut text = format!("{}\n", json!({"type": "session", "version": 3, "id": "s", "cwd": "/gone"}));
    for (n, entry) in entries.iter().enumerate() {
        let mut entry = entry.clone();
        (entry["id"], entry["parentId"]) = (format!("e{n}").into(), n.checked_sub(1).map(|n| format!("e{n}")).into());
        text += &format!("{entry}\n");
    }
    home.write("session.jsonl", text)
}

fn user(text: &str) -> Value {
    json!({"type": "message", "message": {"role": "user", "content": [{"type": "text", "text": text}]}})
}

#[test]
fn continuing_restores_history_model_and_level_and_only_appends() {
    let (home, server) = scripted([ok(), ok()]);
    home.run(&["-p", "--model", "responses/m", "--thinking", "low", "FIRST question\nmore"]).succeeds();
    let before = home.read(&home.journals()[0]);
    home.run(&["-p", "-c", "second"]).succeeds();

    let [first, second] = &server.requests()[..] else { panic!() };
    assert!(second.extends(first) && second.body["reasoning"]["effort"] == "low", "{}", second.raw);
    assert!(home.journals().len() == 1 && home.read(&home.journals()[0]).starts_with(&before));
    let entries = home.entries();
    assert_eq!((&entries[0]["title"], &entries[1]["version"]), (&json!("FIRST question"), &json!(3)));
    assert!(entries[2..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));
}

#[test]
fn a_session_is_found_by_the_start_of_its_id_from_any_project() {
    let (home, server) = scripted([ok(), ok(), ok()]);
    home.run(&["-p", "--no-title", "FIRST"]).succeeds();
    let entries = home.entries();
    assert_eq!(entries[0]["title"], "");
    home.run(&["-p", "OTHER"]).succeeds();
    home.write("sub/file", "");
    let run = home.run(&["-p", "--cwd", "sub", "-r", &entries[1]["id"].as_str().unwrap()[..30].to_uppercase(), "more"]);
    assert!(run.succeeds().stderr.contains("This session began in"));
    let text = server.requests()[2].text();
    assert!(text.contains("FIRST") && !text.contains("OTHER"));
    home.run(&["-p", "-r", "0", "more"]).fails_with("2 sessions match");
}

#[test]
fn sessions_can_be_kept_elsewhere_or_not_at_all() {
    let (home, server) = scripted([ok(), ok(), ok()]);
    home.write("a.png", png(4, 4));
    home.run(&["-p", "--no-session", "@a.png", "hi"]).succeeds();
    assert!(!home.agent.join("sessions").exists() && !home.agent.join("blobs").exists());
    home.run(&["-p", "--session-dir", "kept", "FIRST"]).succeeds();
    let kept = fs::read_dir(home.project.join("kept")).unwrap().next().unwrap().unwrap().path();
    let before = home.read(&kept);
    home.run(&["-p", "--session-dir", "kept", "--no-session", "-c", "more"]).succeeds();
    assert!(server.requests()[2].text().contains("FIRST") && home.read(&kept) == before);
}

#[test]
fn the_prompt_is_on_disk_while_its_request_waits_and_a_second_writer_must_fork() {
    let gate = Gate::new();
    let (home, server) = scripted([ok().held(&gate), ok()]);
    let mut first = home.command(&["-p", "PROMPT"]).spawn().unwrap();
    wait_until("the request arrives", || server.requests().len() == 1);
    let path = home.journals().remove(0);
    assert!(home.read(&path).contains(r#""text":"PROMPT""#));

    home.run(&["-p", "-c", "intrude"]).fails_with("--fork");
    home.run(&["-p", "--fork", path.to_str().unwrap(), "FORKED"]).succeeds();
    gate.open();
    assert!(first.wait().unwrap().success());
    assert!(server.requests()[1].text().contains("PROMPT") && !home.read(&path).contains("FORKED"));
}

#[test]
fn after_a_kill_the_model_hears_that_its_call_was_interrupted() {
    let (home, server) = scripted([bash("echo once >> ran; sleep 600"), ok()]);
    let mut child = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("the command starts", || home.project.join("ran").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    home.run(&["-p", "-c", "go on"]).succeeds();
    assert!(server.requests()[1].tool_results()[0].contains("Interrupted"));
    assert_eq!(home.read("ran"), "once\n");
}

#[test]
fn damaged_lines_are_reported_and_the_rest_reaches_the_model() {
    let (home, server) = scripted([ok(), ok()]);
    let path = journal(&home, &[user("BEFORE"), user("LOST"), user("AFTER"), user("TORN")]);
    let whole = home.read(&path).replace("LOST", "\0\0\0\0");
    home.write(&path, &whole[..whole.len() - 30]);
    assert!(home.run(&["-p", "-r", "session.jsonl", "NEXT"]).succeeds().stderr.contains("Line 3 (and 1 more)"));
    home.run(&["-p", "-r", "session.jsonl", "last"]).succeeds();
    let text = server.requests()[1].text();
    assert!(["BEFORE", "AFTER", "NEXT"].iter().all(|mark| text.contains(mark)), "{text}");
}

#[test]
fn a_message_of_700_000_characters_comes_back_whole() {
    let (home, server) = scripted([ok(), ok()]);
    home.configure("compaction: {enabled: false}");
    let long = format!("{}END", "word ".repeat(140_000));
    home.run_with_stdin(&[], &long).succeeds();
    home.run(&["-p", "-c", "more"]).succeeds();
    assert!(server.requests()[1].text().contains(&long));
}

#[test]
fn the_journal_itself_holds_as_many_characters_of_a_text_as_omp_18_keeps() {
    // omp 18 counts an emoji as two characters.
    for (character, given, kept) in [("a", 500_001, 500_000), ("灯", 500_000, 500_000), ("🕯", 250_001, 250_000)] {
        let (home, _server) = scripted([ok()]);
        home.configure("compaction: {enabled: false}");
        home.run_with_stdin(&[], character.repeat(given));
        let prompt = home.entries().into_iter().find(|entry| entry["message"]["role"] == "user").unwrap();
        let block = &prompt["message"]["content"][0];
        assert!(block["text"].as_str().unwrap().lines().next().unwrap() == character.repeat(kept), "{character}");
        assert_eq!(block["textBlob"].is_string(), given > kept);
    }
}

#[test]
fn a_summary_that_omp_wrote_is_replayed_as_it_stands() {
    let (home, server) = scripted([ok()]);
    let compaction = |summary, first| json!({"type": "compaction", "summary": summary, "firstKeptEntryId": first});
    journal(
        &home,
        &[user("DROPPED"), user("KEPT"), compaction("OLDER", "e0"), compaction("NEWER", "e1"), user("LATER")],
    );
    home.run(&["-p", "-r", "session.jsonl", "go on"]).succeeds();
    let text = server.requests()[0].text();
    assert!(["NEWER", "KEPT", "LATER"].map(|mark| text.find(mark).expect(mark)).is_sorted());
    assert!(!text.contains("DROPPED") && !text.contains("OLDER"));
}

#[test]
fn a_picture_archive_that_omp_wrote_is_replayed_as_pages() {
    let (home, server) = scripted([ok()]);
    let frames = json!([{"mimeType": "image/png", "data": BASE64_STANDARD.encode(png(8, 8))}]);
    let archive = json!({"frames": frames, "text": "HEAD MIDDLE TAIL", "textHead": "HEAD", "textTail": "TAIL"});
    let entry = json!({"type": "compaction", "summary": "", "firstKeptEntryId": "e0", "preserveData": {"snapcompact": archive}});
    journal(&home, &[user("KEPT"), entry]);
    home.run(&["-p", "-r", "session.jsonl", "go on"]).succeeds();
    let request = &server.requests()[0];
    assert!(request.images() == 1 && request.text().contains("TAIL") && !request.text().contains("MIDDLE"));
}

#[test]
fn a_session_whose_model_is_gone_goes_on_with_the_default() {
    let (home, _server) = scripted([ok()]);
    journal(&home, &[json!({"type": "model_change", "model": "gone/model"}), user("hi")]);
    let run = home.run(&["-p", "-r", "session.jsonl", "go on"]).succeeds();
    assert!(run.stderr.contains("gone/model") && run.stderr.contains("Using chat/m"), "{run:?}");
}

#[test]
fn nothing_is_sent_that_could_not_be_saved() {
    let (home, _server) = scripted([]);
    home.write(home.agent.join("sessions"), "a file where the folder belongs");
    home.run(&["-p", "hi"]).fails_with("Cannot save the session");
}
