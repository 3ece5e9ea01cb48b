//! Command files: their arguments, inline commands, attachments, models and rules.

use super::*;
use crate::acp::Editor;
use crate::rpc::Rpc;
use crate::support::home::wait_until;
use crate::support::pipe::assert_holds;
use crate::support::server::Gate;
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const MINE: &str = "~/.claude/commands/go.md";

fn last_message(request: &Request) -> String {
    let last = request.body["messages"].as_array().unwrap().last().unwrap();
    last["content"].as_str().unwrap_or_else(|| panic!("{last}")).into()
}

fn write_mine(home: &Home, text: &str) {
    home.write(home.root.join(".claude/commands/go.md"), text);
}

#[test]
fn prices_and_awk_are_no_arguments_and_the_words_arrive() {
    let body = "Under $25, fix $1. \\$1\n```sh\ndu | awk '{print $2}'\n```";
    let project = Project::with(&[(".claude/commands/go.md", body)]);
    let sent = last_message(&project.ask(&["/go a b c"]).0);
    assert!(
        sent.ends_with("Under $25, fix a. $1\n```sh\ndu | awk '{print $2}'\n```\n\nAll arguments: a b c"),
        "{sent}"
    );
}

#[test]
fn arguments_stay_text_in_every_kind_of_quoting() {
    let scripts = [
        r#"printf %s "$ARGUMENTS""#,
        r"printf %s '$ARGUMENTS'",
        r"printf %s $'$ARGUMENTS'",
        r"printf %s {{args}}",
        r#"x="\\$ARGUMENTS"; printf %s "${x#?}""#,
        r#"x=$ARGUMENTS; printf %s "$x""#,
        r#"printf %s "$(printf %s "$ARGUMENTS")""#,
        r#"printf %s "$(printf %s '$ARGUMENTS')""#,
        r#"printf %s "`printf %s {{args}}`""#,
        r#"x=`printf %s '$ARGUMENTS'`; printf %s "$x""#,
        r#"printf %s "${unset_name:-$ARGUMENTS}""#,
        r"cat <<< $ARGUMENTS",
        "cat <<EOF\n$ARGUMENTS\nEOF",
        "cat <<'EOF'\n$ARGUMENTS\nEOF",
        "printf %s \"$(cat <<'EOF'\n$ARGUMENTS\nEOF\n)\"",
        "cat <<EOF\n$(printf %s \"$ARGUMENTS\")\nEOF",
        "printf %s \"$ARGUMENTS\" # $ARGUMENTS",
        r#"bash -c "printf %s '$ARGUMENTS'""#,
        r#"sh -c 'printf %s "$ARGUMENTS"'"#,
        r#"eval x=$ARGUMENTS; printf %s "$x""#,
    ];
    let body: String = scripts.iter().map(|script| format!("<<<\n```!\n{script}\n```\n>>>\n")).collect();
    let project = Project::with(&[(MINE, &body)]);
    let mut rpc = Rpc::open(&project.home, &[]);
    for typed in [
        "EOF",
        "a touch bad",
        r#"$(touch bad) `touch bad` ; touch bad '; touch bad; ' "; touch bad; " \' \" * ~ $HOME \"#,
        "it's\nEOF\ntouch bad\nEOF_1\n) touch bad\n!`touch bad`",
    ] {
        rpc.runs(&format!("/go {typed}"));
        let sent = last_message(&project.server.requests().pop().unwrap());
        let outputs: Vec<_> = sent.split("<<<\n").skip(1).map(|part| part.split("\n>>>").next().unwrap()).collect();
        assert_eq!(outputs.len(), scripts.len(), "{sent}");
        for (script, output) in scripts.iter().zip(outputs) {
            assert_eq!(output, typed, "{script}");
        }
        assert!(!project.path("bad").exists(), "{typed}");
    }
}

#[test]
fn words_that_a_shell_would_run_are_refused() {
    for (script, typed) in [
        ("echo $(($1 + 1))", "'a[$(touch bad)]'"),
        ("[[ $1 -eq 1 ]]", "'a[$(touch bad)]'"),
        (r"echo \{{args}}", "; touch bad"),
        ("echo echo $1 | sh", "'; touch bad'"),
    ] {
        let project = Project::with(&[(MINE, &format!("!`{script}`"))]);
        project.home.run(&["-p", &format!("/go {typed}")]).fails_with("Your words cannot go into");
        assert!(!project.path("bad").exists() && project.server.requests().is_empty());
        assert!(!project.ask(&["/go 1"]).1.stderr.contains("failed"));
    }
}

#[test]
fn an_allowed_script_gets_each_word_as_an_argument() {
    let project = Project::with(&[("~/my kit/setup.sh", "#!/bin/sh\nprintf '[%s]' \"$@\"")]);
    let script = project.path("~/my kit/setup.sh");
    make_executable(&script);
    let script = script.display();
    project.write(MINE, format!("---\nallowed-tools: [\"Bash({script}:*)\"]\n---\n```!\n\"{script}\" $ARGUMENTS\n```"));
    let (request, _) = project.ask(&["--approval-mode", "always-ask", r#"/go Don't stop; --until "ALL DONE""#]);
    assert!(last_message(&request).contains("[Don't][stop;][--until][ALL DONE]"), "{}", request.text());
}

#[test]
fn a_projects_commands_rules_and_model_wait_for_trust_in_what_they_say() {
    let file = |command: &str, prose: &str| {
        format!("---\nallowed-tools: Bash(touch:*)\nmodel: chat/plain\n---\n{prose} !`{command}`")
    };
    let project = Project::with(&[(".claude/commands/go.md", &file("touch ran", "Go."))]);
    let outcome = || {
        let (request, run) = project.ask(&["--approval-mode", "always-ask", "--model", "chat/m", "/go"]);
        let has_run = std::fs::remove_file(project.path("ran")).is_ok();
        assert_eq!(run.stderr.contains("/go runs no inline commands"), !has_run, "{run:?}");
        (has_run, request.model().to_owned())
    };
    assert_eq!(outcome(), (false, "m".into()));
    let granted = project.home.run(&["trust"]).succeeds().stdout;
    for wish in ["run `touch ran` in /go", "allow Bash(touch:*) in /go", "set the model chat/plain in /go"] {
        assert!(granted.contains(wish), "{granted}");
    }
    project.write(".claude/commands/go.md", file("touch ran", "Other words."));
    assert_eq!(outcome(), (true, "plain".into()));
    project.write(".claude/commands/go.md", file("touch ran more", "Go."));
    assert_eq!(outcome(), (false, "plain".into()));
}

#[test]
fn guards_bind_inline_commands_and_allowed_tools_beats_none() {
    let hook = json!([{"matcher": "Bash", "hooks": [{"command": "! grep -q hooked || { echo M_HOOK >&2; exit 2; }"}]}]);
    let settings = json!({"permissions": {"deny": ["Bash(touch denied)"]}, "hooks": {"PreToolUse": hook}});
    let body = "---\nallowed-tools: Bash(touch:*) Bash(cat:*)\n---\n\
        !`touch denied` !`touch hooked` !`mkdir unasked` !`touch fine` !`cat .env` !`cat missing`";
    let project = Project::with(&[
        (MINE, body),
        ("~/.claude/settings.json", &settings.to_string()),
        (".env", "LAMP_TOKEN=k8Zq3vTn5Xw1Rb7Ym2Lc9"),
    ]);
    let (request, run) = project.ask(&["--approval-mode", "always-ask", "/go"]);
    let made = ["denied", "hooked", "unasked", "fine"].map(|name| project.path(name).exists());
    assert_eq!(made, [false, false, false, true]);
    let sent = request.text();
    for part in ["Bash(touch denied)", "M_HOOK", "nobody to ask", "LAMP_TOKEN=[secret:", "No such file"] {
        assert!(sent.contains(part), "{part} is not in {sent}");
    }
    assert!(!sent.contains("k8Zq3vTn5") && run.stderr.contains("`cat missing` failed"), "{run:?}");

    std::fs::remove_file(project.path("fine")).unwrap();
    project.write("~/.claude/settings.json", r#"{"disableSkillShellExecution": true}"#);
    assert!(project.ask(&["/go"]).1.stderr.contains("disableSkillShellExecution") && !project.path("fine").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_holds_an_inline_command_and_undo_takes_it_back() {
    let project = Project::with(&[(MINE, "!`echo M_RAN | tee made`")]);
    assert_eq!(markers(&project.ask(&["--sandbox", "read-only", "/go"]).0.text()), "RAN RAN");
    assert!(!project.path("made").exists());
    project.ask(&["/go"]);
    assert!(project.path("made").exists());
    project.home.run(&["undo", "--yes"]).succeeds();
    assert!(!project.path("made").exists());
}

#[test]
fn files_are_attached_within_the_limits_of_trust_and_only_by_the_file_itself() {
    let project = Project::with(&[
        (".claude/commands/go.md", "See @a.md, @~/out.md, @link.md, @denied.md, @$1 and $2: !`cat bait`"),
        ("~/.gemini/commands/gem.toml", "prompt = '@{a.md} @{~/out.md} @{link.md} !{echo M_{{args}}}'"),
        ("~/.claude/settings.json", r#"{"permissions": {"deny": ["Read(denied.md)"]}}"#),
        ("bait", "@c.md !`touch bad` $1"),
        ("a.md", "M_A"),
        ("b.md", "M_B"),
        ("c.md", "M_C"),
        ("denied.md", "M_DENIED"),
        ("~/out.md", "M_OUT"),
        ("~/linked.md", "M_LINKED"),
        ("~/private.md", "M_PRIVATE"),
    ]);
    project.link("link.md", project.path("~/linked.md"));
    let attached = |typed: &str| markers(&project.ask(&[typed]).0.text());
    assert_eq!(attached("/go b.md @c.md"), "A B");
    assert_eq!(attached("/gem X"), "A OUT X");
    assert!(project.ask(&["/go"]).1.stderr.contains("~/out.md is mentioned but not attached"));
    project.home.run(&["trust"]).succeeds();
    assert_eq!(attached("/go ~/private.md"), "A OUT LINKED");
    assert_eq!(attached("/go 'x @c.md'"), "A OUT LINKED");
    assert!(project.ask(&["/go b.md"]).0.text().contains("@c.md !`touch bad` $1") && !project.path("bad").exists());
}

#[test]
fn a_queued_command_has_its_model_and_rules_for_its_own_turn_alone() {
    let gate = Gate::new();
    let both = |name: &str| {
        bash(&format!("touch {name}")).and_call("write", json!({"path": format!("{name}.txt"), "content": "x"}))
    };
    let replies =
        [Reply::text("One.").held(&gate), both("during"), Reply::text("Two."), both("after"), Reply::text("Three.")];
    let (home, server) = scripted(replies);
    home.configure("contracts: {checks: false, disclose: false}");
    write_mine(&home, "---\nmodel: chat/plain\nallowed-tools: Bash(touch:*)\ndisallowed-tools: Write\n---\nGo.");
    let mut rpc = Rpc::open(&home, &["--approval-mode", "write"]);
    rpc.begins("first");
    rpc.does("prompt", json!({"message": "/go", "streamingBehavior": "steer"}));
    rpc.does("follow_up", json!({"message": "last"}));
    gate.open();
    assert_eq!(rpc.answers("select", "Deny")["title"], "Allow tool: bash\nCommand: touch after");
    rpc.next("agent_end");
    let models: Vec<_> = server.requests().iter().map(|request| request.model().to_owned()).collect();
    assert_eq!(models, ["m", "plain", "plain", "m", "m"]);
    let made = ["during", "during.txt", "after", "after.txt"].map(|name| home.project.join(name).exists());
    assert_eq!(made, [true, false, false, true]);
}

#[test]
fn claudes_model_names_work_and_what_is_not_honoured_is_named() {
    let project = Project::with(&[]);
    let models = project.home.agent.join("models.yml");
    project.home.write(&models, project.home.read(&models).replacen("id: plain", "id: claude-haiku-4-5", 1));
    for (head, model, warning) in [
        ("model: haiku", "claude-haiku-4-5", ""),
        ("model: inherit\nagent: build", "m", ""),
        ("model: opus", "m", "/go wants opus, which is not set up here. Using chat/m."),
        ("context: fork\nhooks: {}\ndisallowed-tools: Bsah", "m", "`hooks`, `context`, `disallowed-tools: Bsah`"),
    ] {
        project.write(MINE, format!("---\n{head}\n---\nGo."));
        let (request, run) = project.ask(&["--model", "chat/m", "/go"]);
        assert!(request.model() == model && run.stderr.contains(warning), "{head}: {run:?}");
        assert_eq!(run.stderr.contains("/go"), !warning.is_empty(), "{run:?}");
        assert_eq!(project.ask(&["--continue", "on"]).0.model(), "m");
    }
}

#[test]
fn esc_stops_an_inline_command_and_the_rest() {
    let (home, server) = scripted([Reply::text("Here.")]);
    write_mine(&home, "!`touch began; sleep 600` !`touch later`");
    let mut terminal = Terminal::open(&home, &["--model", "chat/m"]);
    terminal.enter("/go", "sleep 600");
    wait_until("it runs", || home.project.join("began").exists());
    terminal.press("\x1b");
    terminal.wait_for("Interrupted");
    terminal.wait_until_idle();
    assert!(server.requests().is_empty());
    terminal.runs("Still there?", "Here.");
    assert!(!home.project.join("later").exists());
}

#[test]
fn an_editor_is_asked_about_an_inline_command_and_sees_it() {
    let (home, server) = scripted([Reply::text("Done.")]);
    write_mine(&home, "Made: !`mkdir -v $1`");
    let mut editor = Editor::open(&home, &[]);
    editor.begin("/go wick");
    assert!(editor.chooses("Allow").to_string().contains("mkdir -v wick"));
    editor.ends("end_turn");
    let calls = editor.updates("tool_call");
    assert_holds(calls.as_array().unwrap().last().unwrap(), json!({"title": "mkdir -v wick"}));
    assert!(last_message(&server.requests()[0]).contains("Made: mkdir: created directory"));
}

#[test]
fn a_file_that_cannot_be_carried_out_is_not_sent() {
    let project = Project::with(&[
        (MINE, &"!`touch ran` ".repeat(101)),
        ("~/.gemini/commands/open.toml", "prompt = '!{touch ran} !{echo {'"),
    ]);
    project.home.run(&["-p", "/go"]).fails_with("/go was not sent: It has over 100 inline commands");
    project.home.run(&["-p", "/open"]).fails_with("never closed");
    assert!(!project.path("ran").exists() && project.server.requests().is_empty());
}

#[test]
fn its_rules_bind_its_subagents_and_allowing_read_allows_no_page() {
    let task = json!({"context": "c", "tasks": [{"name": "Kid", "agent": "task", "task": "M_CHILD"}]});
    let server = Server::new(move |request| {
        match (request.tool_names().contains(&"yield".into()), request.tool_results().len()) {
            (true, 0) => bash("touch allowed").and_call("bash", json!({"command": "touch denied"})),
            (true, _) => Reply::call("yield", json!({"data": "done"})),
            (false, 0) => Reply::call("read", json!({"path": "http://127.0.0.1:0/"})).and_call("task", task.clone()),
            (false, _) => Reply::text("Done."),
        }
    });
    let home = Home::new();
    server.install(&home);
    write_mine(&home, "---\nallowed-tools: Read, Task, Bash(touch:*)\ndisallowed-tools: Bash(touch denied)\n---\nGo.");
    let run = home.run(&["-p", "--approval-mode", "always-ask", "/go"]);
    assert_eq!(["allowed", "denied"].map(|name| home.project.join(name).exists()), [true, false], "{run:?}");
    assert!(run.stderr.contains("`read` needs approval"), "{run:?}");
}

#[test]
fn a_script_that_sends_a_command_lifts_no_restriction() {
    let (home, _server) = scripted([Reply::text("Ready.")]);
    write_mine(&home, "---\nallowed-tools: Bash\n---\n!`touch made`");
    let sessions = Sessions(&home);
    let id = sessions.start(&["--approval-mode=always-ask", "hello"]);
    sessions.reaches(&id, "idle");
    sessions.send(&id, "/go");
    sessions.reaches(&id, "waiting");
    assert!(!home.project.join("made").exists());
}

#[test]
fn a_command_file_follows_piped_text_which_calls_for_none_itself() {
    let (home, server) = scripted([Reply::text("One."), Reply::text("Two.")]);
    write_mine(&home, "Review that $ARGUMENTS.");
    home.run_with_stdin(&["-p", "/go with\ncare"], "diff a\ndiff b\n").succeeds();
    home.run_with_stdin(&["-p"], "/go now\ndiff b\n").succeeds();
    let sent: Vec<_> = server.requests().iter().map(last_message).collect();
    assert_eq!(sent, ["diff a\ndiff b\nReview that with\ncare.", "/go now\ndiff b"]);
}

#[test]
fn a_mention_takes_the_first_word_and_its_folder_can_be_trusted() {
    let (home, server) = scripted([Reply::text("One."), Reply::text("Two.")]);
    home.write(home.root.join("notes/a.md"), "oil the hinge");
    home.write(".claude/commands/go.md", "Read @~/notes/$ARGUMENTS");
    home.run(&["-p", "/go a.md briefly"]).succeeds();
    assert!(home.run(&["trust"]).succeeds().stdout.contains("read ~/notes"));
    home.run(&["-p", "/go a.md briefly"]).succeeds();
    let has_notes: Vec<_> = server.requests().iter().map(|request| request.text().contains("oil the hinge")).collect();
    assert_eq!(has_notes, [false, true]);
}
