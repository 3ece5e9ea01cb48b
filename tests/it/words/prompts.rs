//! What a prompt becomes: code that starts with a slash, and mentions of files.

use super::{open, paste};
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn pasted_code_that_starts_with_a_slash_is_a_prompt() {
    let chip = format!("/**\n{} */", " * A line of documentation.\n".repeat(20));
    let texts = ["// a comment", "/* x */", "/^re$/", "/srv-data\n  one\n  two", &chip];
    let (home, server) = scripted((0..texts.len()).map(|number| Reply::text(format!("Reply {number}"))));
    let mut terminal = open(&home, &[]);
    for (number, text) in texts.iter().enumerate() {
        paste(&mut terminal, text);
        terminal.runs("", &format!("Reply {number}"));
        assert!(server.requests()[number].text().contains(text));
    }
}

#[test]
fn a_command_keeps_an_argument_of_several_lines_and_a_slip_is_still_caught() {
    let (home, server) = scripted([Reply::text("Received")]);
    home.write(".omp/commands/explain.md", "Explain this: $ARGUMENTS");
    let mut terminal = open(&home, &[]);
    paste(&mut terminal, "/explain /* a */\nb");
    terminal.runs("", "Received");
    assert!(server.requests()[0].text().contains("Explain this: /* a */\nb"));
    paste(&mut terminal, "/plna this\nand that");
    terminal.enter("", "Did you mean /plan?");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn lines_and_folders_are_attached_and_a_mention_of_nothing_is_named() {
    let (home, server) = scripted([Reply::text("Received")]);
    home.write("src/lamp.rs", (1..=30).map(|number| format!("wick {number};\n")).collect::<String>());
    home.write("src/oil.rs", "");
    let mut terminal = open(&home, &[]);
    terminal.runs("See @src/lamp.rs:10-11, @src/lamp.rs#L40, @src/lmap.rs and @src/", "Received");
    for shown in ["lamp.rs:10-11, src/", "it has 30 lines", "src/lmap.rs is mentioned but not attached"] {
        terminal.wait_for(shown);
    }
    let sent = server.requests()[0].text();
    assert!(sent.contains(">\nwick 10;\nwick 11;\n</file>") && sent.contains(">\nlamp.rs\noil.rs\n</file>"), "{sent}");
}
