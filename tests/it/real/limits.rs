//! The limits that take a real program to reach, under the cap of `hardening::limits`.

use serde_json::json;

use super::component;
use super::desktop::stage::Stage;
use crate::hardening::limits::{agent, capped, run, script, terminal};
use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::server::Reply;
use crate::support::{png, scripted};

/// The body of a script that runs `program` free of the cap on memory.
fn uncapped(program: &str) -> String {
    format!("ulimit -Sd unlimited && exec {program} \"$@\"")
}

fn install_bun(home: &Home) {
    let bun = component("reference/node_modules/.bin/bun");
    script(home, "../.bun/bin/bun", &uncapped(bun.to_str().unwrap()));
}

#[test]
#[ignore = "needs Python and bun; run tests/real"]
fn kernels_that_show_or_say_too_much_are_cut_off() {
    let home = Home::new();
    home.configure("tools: {artifactMaxMegabytes: 1}");
    home.write("a.png", png(1, 1));
    install_bun(&home);
    let path = format!("{}/.bun/bin:{}", home.root.display(), std::env::var("PATH").unwrap());
    let mut agent = Driver::of(&home, capped(&home, &["-p", "--no-title", "go"]).env("PATH", path));
    let python = ["a = open('a.png', 'rb').read()\nfor _ in range(1000): display(a)", "display(a + bytes(100 << 20))"];
    let javascript = [
        "const a = require('fs').readFileSync('a.png'); for (let i = 0; i < 1000; i++) display(a)",
        "display(Buffer.concat([a, Buffer.alloc(100 << 20)]))",
    ];
    for (language, [many, large]) in [("py", python), ("js", javascript)] {
        let before = agent.last.images();
        agent.does("eval", json!({"language": language, "code": many}), "at most 10");
        assert_eq!(agent.last.images() - before, 10);
        agent.does("eval", json!({"language": language, "code": large, "timeout": 80}), "128 MiB");
        agent.does("eval", json!({"language": language, "code": "6 * 7"}), "42");
    }
    let endless = "import gc, socket\n[channel] = [it for it in gc.get_objects() if type(it) is socket.socket]\n\
                   while True: channel.sendall(b'x' * 65536)";
    agent.does("eval", json!({"language": "py", "code": endless}), "128 MiB");
    agent.does("eval", json!({"language": "py", "code": "while True: print('x' * 65536)", "timeout": 1}), "timed out");
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn an_extension_that_says_too_much_is_ended() {
    let (home, _server) = scripted([Reply::call("flood", json!({})), Reply::text("Done.")]);
    install_bun(&home);
    let flood = r#"export default (pi) => pi.registerTool({ name: "flood", execute: () => "x".repeat(300 << 20) })"#;
    home.write(home.agent.join("extensions/flood.ts"), flood);
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("256 MiB") && run.stdout == "Done.\n", "{run:?}");
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn an_extensions_editor_and_widget_are_bounded() {
    let (home, _server) = scripted([]);
    install_bun(&home);
    let source = r#"export default (pi) => pi.registerCommand("long", { async handler(_, { ui }) {
        ui.setWidget("rows", Array.from({ length: 100_000 }, (_, row) => `ROW-${row}.`));
        ui.notify(`gave ${await ui.editor("Label", "")}`);
    } })"#;
    home.write(home.agent.join("extensions/long.ts"), source);
    let mut terminal = terminal(&home, &[]);
    terminal.enter("/long", "0 bytes of 4194304");
    terminal.press(&format!("\x1b[200~{}\x1b[201~\x13", "a line of the paste\n".repeat(250_000)));
    terminal.wait_for("over the file limit of 4194304");
    terminal.press("\x1b");
    terminal.wait_for("Esc again");
    terminal.press("\x1b");
    terminal.wait_for("gave undefined");
    terminal.wait_for("ROW-8.");
    assert!(!terminal.text().contains("ROW-10."));
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn pages_that_nest_multiply_or_log_too_much_are_cut() {
    let home = Home::new();
    let browser = script(&home, "browser", &uncapped("chromium"));
    home.configure(&format!("browser: {{executablePath: {}}}", browser.display()));
    home.write("deep.html", format!("{}core", "<div role=group aria-label=a>".repeat(500)));
    home.write("frames.html", "<iframe srcdoc=INNER></iframe>".repeat(60));
    home.write(
        "long.html",
        "<p>This is a row.".repeat(1200) + "<script>for (i = 0; i < 1000; i++) console.log('LOG' + i)</script>",
    );
    let mut agent = agent(&home);
    let mut does = |arguments, expected| agent.does("browser", arguments, expected);
    does(json!({"action": "navigate", "url": "deep.html"}), "artifact://");
    let frames = does(json!({"action": "navigate", "url": "frames.html"}), "first 50 frames");
    assert_eq!(frames.matches("INNER").count(), 49);
    assert!(does(json!({"action": "navigate", "url": "long.html"}), "artifact://").len() < 17_000);
    assert_eq!(does(json!({"action": "console"}), "LOG").matches("LOG").count(), 200);
    does(json!({"action": "screenshot", "full_page": true, "timeout": 80}), "first 6000 pixels");
    does(json!({"action": "resize", "width": 1_000_000, "height": 1_000_000}), "4000");
    agent.does("grep", json!({"pattern": "nested", "path": "artifact://0"}), "over 300 deep");
}

#[test]
#[ignore = "needs Xvfb, Openbox, AT-SPI and zenity; run tests/real"]
fn the_desktop_refuses_long_waits_and_repeats_and_cuts_what_it_reads() {
    let mut stage = Stage::new();
    stage.home.configure("computer: {enabled: true}");
    stage.start("zenity --list --title Ledger --column Number $(seq 400)");
    let mut command = capped(&stage.home, &["-p", "--no-title", "--yolo", "go"]);
    let mut agent = Driver::of(&stage.home, command.envs(stage.variables.clone()));
    let mut does = |arguments, expected| agent.does("computer", arguments, expected);
    does(json!({"action": "wait", "seconds": 1e300}), "0 to 120");
    does(json!({"action": "key", "keys": "a", "seconds": 1e9}), "0 to 120");
    does(json!({"action": "key", "keys": "a", "count": u32::MAX}), "at most 100");
    does(json!({"action": "scroll", "x": 1, "y": 1, "dy": i32::MIN}), "at most 100");
    does(json!({"action": "screenshot"}), "1280x800");
    does(json!({"action": "screenshot", "region": [0, 0, 1_000_000, 1_000_000]}), "1280x800");
    does(json!({"action": "wait", "window": "Ledger", "text": "OK", "seconds": 60}), "button \"OK\"");
    assert!(does(json!({"action": "tree", "window": "Ledger"}), "There is more").lines().count() <= 402);
    does(json!({"action": "clipboard_write", "text": "x".repeat(100_000)}), "on the clipboard");
    does(json!({"action": "clipboard_read"}), "The first 20000 of 100000 bytes");
}
