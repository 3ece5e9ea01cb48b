//! What the terminal interface is given to show. Each session must still answer afterwards.

use serde_json::json;

use super::{terminal, vast};
use crate::support::bash;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;

fn start(replies: impl IntoIterator<Item = Reply>) -> (Home, Server, Terminal) {
    let (home, server) = (Home::new(), Server::replying(replies).with_window(100_000_000));
    server.install(&home);
    home.configure("contracts: {checks: false}");
    let terminal = terminal(&home, &["--sandbox", "off"]);
    (home, server, terminal)
}

/// All that is written to the terminal for a reply.
fn shown(markdown: String) -> String {
    let (_home, _server, mut terminal) = start([Reply::text(markdown + "\n\nTHE-END"), Reply::text("STILL-HERE")]);
    for (line, effect) in [("go\r", "THE-END"), ("again\r", "STILL-HERE")] {
        terminal.press(line);
        // Copying a long scrollback at every look would hold up the screen.
        wait_until(effect, || terminal.written().contains(effect));
    }
    // Rows that await their colours are printed whole by then at the latest.
    terminal.press("\x04");
    terminal.exits_cleanly();
    terminal.written()
}

#[test]
fn nesting_stops_at_16_levels_and_long_spans_show_their_marks() {
    let nests = ["> ", "- ", "1. ", "[", "*a ", "![a]("].map(|mark| mark.repeat(20_000) + "core\n\n").concat();
    let written = shown(format!("{nests}**{}end**", "bold ".repeat(20_000)));
    assert!(written.contains(&"│ ".repeat(16)) && !written.contains(&"│ ".repeat(17)), "{written:.3000}");
    assert!(written.contains("**bold") && written.contains("end**"));
}

#[test]
fn a_huge_table_is_printed_in_parts_and_a_huge_line_of_code_is_not_coloured() {
    let long = format!("| HEAD | b |\n|-|-|\n{}", "| cell | 123456 |\n".repeat(10_000));
    let wide = ["|a", "|-", "|b"].map(|cell| cell.repeat(50_000) + "|\n").concat();
    let sparse = format!("{}|\n{}|\n{}", "|a".repeat(2000), "|-".repeat(2000), "|b\n".repeat(2000));
    let code = format!("```rust\n{}\n```", "let a = (1); ".repeat(50_000));
    let written = shown([long, wide, sparse, code].join("\n"));
    assert!(written.matches("HEAD").count() >= 180_000 / (16 << 10));
    assert!(written.contains(&"let a = (1); ".repeat(1000)));
}

#[test]
fn floods_of_output_and_huge_diffs_are_folded() {
    let rewrite = Reply::call("write", json!({"path": "a.txt", "content": "row\n".repeat(200_000)}));
    let script = format!(": {}\n{}", "y".repeat(100_000), ":\n".repeat(10_000));
    let (_home, _server, mut terminal) =
        start([bash(r"head -c 50M /dev/zero | tr '\0' x"), bash(&script), rewrite, Reply::text("THE-END")]);
    terminal.enter("go", "THE-END");
    terminal.enter("!seq 3000000", "2999999");
    wait_until("the output is folded", || terminal.text().contains("2999801\n"));
    let text = terminal.text();
    crate::mcp::says(&text, &["x… Ctrl+O", "y… Ctrl+O", "9989 more lines", "earlier lines"]);
    assert!(!text.contains(&"x".repeat(1001)) && !text.contains("2999700") && text.matches("row").count() <= 80);
    terminal.press("\x0f");
    wait_until("the whole is shown", || terminal.screen().alternate_screen());
}

#[test]
fn a_huge_paste_is_a_chip_and_mentions_are_bounded() {
    let (home, server, mut terminal) = start([Reply::text("PASTED"), Reply::text("MENTIONED")]);
    let paste = "a line of the paste\n".repeat(50_000);
    terminal.press(&format!("\x1b[200~{paste}\x1b[201~"));
    terminal.wait_for("[Paste #1, 50000 lines]");
    terminal.enter("", "PASTED");
    assert!(server.requests()[0].text().contains(paste.trim_end()));

    vast(&home, "vast.txt", "");
    home.write("long.txt", "x".repeat(1 << 20));
    let mention = |number| format!("@{} ", home.write(format!("{number}.txt"), "text").file_name().unwrap().display());
    terminal.enter(&format!("@vast.txt @long.txt {}end", String::from_iter((0..30).map(mention))), "MENTIONED");
    crate::mcp::says(&terminal.text(), &["64 MiB", "256 KiB", "Only 20 files"]);
}

#[test]
fn a_diff_of_many_long_lines_is_folded() {
    let rows = |word: &str| String::from_iter((0..1000).map(|row| format!("{row} {}\n", word.repeat(400))));
    let write = |word| Reply::call("write", json!({"path": "a.txt", "content": rows(word)}));
    let (_home, _server, mut terminal) = start([write("old "), write("new "), Reply::text("THE-END")]);
    terminal.enter("go", "THE-END");
    let text = terminal.text();
    assert!(text.contains("… Ctrl+O") && text.len() < 2 * 80 * 1100, "{text:.3000}");
}

#[test]
#[ignore = "makes a million files; run tests/real"]
fn a_workspace_of_a_million_files_has_no_checkpoint_and_still_completes_paths() {
    let (home, _server, mut terminal) = start([bash("touch made"), Reply::text("THE-END")]);
    for folder in 0..1000 {
        let first = home.write(format!("many/{folder}/lamp"), "");
        (0..1000).for_each(|name| std::fs::hard_link(&first, first.with_file_name(name.to_string())).unwrap());
    }
    terminal.enter("go", "THE-END");
    assert!(terminal.text().contains("1000000") && home.project.join("made").exists(), "{}", terminal.text());
    terminal.press("@lamp");
    terminal.wait_for("/lamp");
}
