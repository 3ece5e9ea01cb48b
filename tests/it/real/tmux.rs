//! The terminal interface under tmux, which wraps rows again when its window is resized.

use std::process::Command;

use crate::support::home::{Home, OMP, wait_until};
use crate::support::server::{Gate, Reply};
use crate::support::sessions::Sessions;
use crate::support::{bash, scripted};
use crate::words::holders;

/// A server of its own, on a socket in the scratch home.
struct Tmux<'a>(&'a Home);

impl Tmux<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(super::component("tmux/bin/tmux"));
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.root.join("socket")).args(args);
        command.current_dir(&self.0.project).env_clear().envs(self.0.environment());
        command
    }

    fn run(&self, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The scrollback and the screen, once they hold `needle`.
    fn text_with(&self, needle: &str) -> String {
        let capture = || self.run(&["capture-pane", "-p", "-J", "-S", "-"]);
        wait_until(needle, || capture().contains(needle));
        capture()
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.command(&["kill-server"]).output().ok();
    }
}

#[test]
#[ignore = "needs tmux"]
fn resizing_leaves_each_row_once() {
    let gate = Gate::new();
    let text: String = (0..40).map(|n| format!("row-{n}- {}\n\n", "filler ".repeat(14))).collect();
    let unfinished = format!("unfinished {}end", "words ".repeat(25));
    let (home, _server) = scripted([Reply::text(text + &unfinished).held(&gate)]);
    let tmux = Tmux(&home);
    tmux.run(&["new-session", "-d", "-x", "120", "-y", "40", OMP, "--model", "chat/m", "--no-title"]);
    tmux.text_with("chat/m");
    tmux.run(&["send-keys", "write", "Enter"]);
    tmux.text_with("words end");
    // The status line has a form for each of these widths, which shows that the resize has been drawn.
    for (width, status) in [("46", "  chat/m · high · project (main)"), ("120", "~/project")] {
        tmux.run(&["resize-window", "-x", width]);
        tmux.text_with(status);
    }
    gate.open();
    let text = tmux.text_with("$0.");
    let marks = (0..40).map(|n| format!("row-{n}-")).chain(["unfinished", "❯ write", "chat/m"].map(String::from));
    for mark in marks {
        assert_eq!(text.matches(&mark).count(), 1, "{mark} in\n{text}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_draft_is_typed_suspended_resumed_and_sent() {
    let (home, server) = scripted([Reply::text("Received")]);
    home.write("src/lantern.rs", "fn light() {}");
    let tmux = Tmux(&home);
    let job = r#""$0" --model chat/m --no-title; echo suspended; read line; fg"#;
    tmux.run(&["new-session", "-d", "-x", "80", "-y", "24", "sh", "-mc", job, OMP]);
    tmux.text_with("chat/m");
    tmux.run(&["send-keys", "界e\u{301} wrong", "C-w", "reda", "M-t", " oops", "C-_", " @lntrn", "Tab"]);
    let draft = "❯ 界e\u{301} read @src/lantern.rs";
    tmux.text_with(draft);
    assert_eq!(tmux.run(&["display-message", "-p", "#{cursor_x}"]).trim(), "27");
    tmux.run(&["send-keys", "C-z"]);
    assert!(!tmux.text_with("suspended").contains(draft));
    tmux.run(&["send-keys", "Enter"]);
    tmux.text_with(draft);
    tmux.run(&["send-keys", "now", "Enter"]);
    assert_eq!(tmux.text_with("Received").matches(&format!("{draft} now")).count(), 1);
    assert!(server.requests()[0].text().contains("fn light() {}"));
}

#[test]
#[ignore = "needs tmux"]
fn the_reply_and_the_draft_come_back_after_kill_9() {
    let (home, _server) = scripted([Reply::text("Trim the wick, and then").held(Gate::new())]);
    let tmux = Tmux(&home);
    // The shell outlasts the first omp, and starts the second.
    let twice = r#"sh -c 'echo $$ > pid; exec "$0" --model chat/m --no-title' "$0"; clear; exec "$0" -c"#;
    tmux.run(&["new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", twice, OMP]);
    tmux.text_with("chat/m");
    tmux.run(&["send-keys", "write", "Enter"]);
    tmux.text_with("and then");
    tmux.run(&["send-keys", "half a word"]);
    wait_until("both are on disk", || {
        let has_draft = holders(&home.agent, "half a word").iter().any(|path| path.ends_with("draft.json"));
        has_draft && !holders(&home.agent, "and then").is_empty()
    });
    // The interface is stopped first, so that it cannot react to the session's death.
    let sessions = Sessions(&home);
    let session = sessions.row(&sessions.only())["pid"].to_string();
    let kill = ["-c", "kill -STOP $0 && kill -9 $1 $0", home.read("pid").trim(), &session].map(String::from);
    assert!(Command::new("sh").args(kill).status().unwrap().success());

    tmux.text_with("The reply is cut short");
    let text = tmux.text_with("is back in the editor");
    assert!(text.contains("Trim the wick, and then\n\n! Interrupted"), "{text}");
    assert!(text.rsplit('❯').next().unwrap().starts_with(" half a word"), "{text}");
}

#[test]
#[ignore = "needs tmux"]
fn a_detached_session_outlives_the_tmux_server_and_is_attached_from_another() {
    let command = "echo began; until [ -e go ]; do sleep 0.05; done; echo lamp-$((6 * 7))";
    let (home, server) = scripted([bash(command), Reply::text("All done."), Reply::text("Still here.")]);
    let sessions = Sessions(&home);
    let tmux = Tmux(&home);
    tmux.run(&["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", r#""$0"; echo shell again; read line"#, OMP]);
    tmux.text_with("~/project");
    tmux.run(&["send-keys", "Trim the wick", "Enter"]);
    tmux.text_with("\nbegan");
    tmux.run(&["send-keys", "/detach", "Enter"]);
    let id = sessions.only();
    assert!(tmux.text_with("shell again").contains(&format!("omp attach {id}")));

    // The second server dies with a client attached.
    let kill_and_attach = || {
        tmux.run(&["kill-server"]);
        let attach = ["new-session", "-d", "-x", "100", "-y", "30", OMP, "attach", &id];
        wait_until("a new server starts", || tmux.command(&attach).output().unwrap().status.success());
        tmux.text_with("\nbegan");
    };
    kill_and_attach();
    kill_and_attach();
    home.write("go", "");
    assert_eq!(tmux.text_with("All done.").matches("❯ Trim the wick").count(), 1);
    assert!(server.requests()[1].tool_results()[0].contains("lamp-42"));
    tmux.run(&["send-keys", "Are you there?", "Enter"]);
    tmux.text_with("Still here.");
}
