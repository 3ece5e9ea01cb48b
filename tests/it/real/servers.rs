//! The `lsp` tool with real language servers.

use serde_json::json;

use super::component;
use crate::support::driver::Driver;
use crate::support::home::Home;

/// `files` are the library, which defines `light` on line 1, and its user, which calls it on line 2 after wide text.
fn exercise(home: &Home, [library, user]: [&str; 2], broken: &str, complaint: &str) -> Driver {
    let path = format!("{}:{}", component("servers/node_modules/.bin").display(), std::env::var("PATH").unwrap());
    let mut agent = Driver::of(home, home.command(&["-p", "go"]).env("PATH", path));
    let before = [library, user].map(|name| home.read(name));
    let at = |action: &str, file: &str, line: u32| json!({"action": action, "file": file, "line": line, "symbol": "light", "timeout": 80});
    let uses = agent.does("lsp", at("references", library, 1), &format!("[{user}#"));
    assert!(uses.contains("界🕯"), "{uses}");
    agent.does("lsp", at("definition", user, 2), &format!("[{library}#"));
    agent.does("lsp", at("hover", user, 2), "light");
    agent.does("lsp", json!({"action": "symbols", "file": library}), "function light");
    agent.does("lsp", json!({"action": "symbols", "query": "light"}), &format!("{library}:1"));

    let mut rename = at("rename", user, 2);
    (rename["new_name"], rename["apply"]) = ("kindle".into(), false.into());
    agent.does("lsp", rename.clone(), "A preview");
    assert_eq!([library, user].map(|name| home.read(name)), before);
    rename["apply"] = true.into();
    home.write("notes.txt", "A lighthouse.\nCall light first.\n");
    let renamed = agent.does("lsp", rename, "Renamed `light` to `kindle` at ");
    let places = before.concat().matches("light").count();
    assert!(renamed.contains(&format!("at {places} places in 2 files.")), "{renamed}");
    let remains = renamed.split_once("Where the word `light` remains:\n").unwrap().1;
    assert!(remains.starts_with("# notes.txt#") && remains.ends_with("\n*2:Call light first."), "{renamed}");
    assert_eq!([library, user].map(|name| home.read(name)), before.map(|text| text.replace("light", "kindle")));
    agent.does("lsp", json!({"action": "diagnostics", "file": user, "timeout": 80}), "No diagnostics");

    let content = home.read(user).trim_start_matches('\u{feff}').to_owned() + broken;
    if agent.does("write", json!({"path": user, "content": content}), "iagnostics").contains("pending") {
        agent.says(crate::support::server::Reply::text("Done."));
    }
    let told = agent.last.text();
    assert!(
        told.rsplit_once("New diagnostics:")
            .is_some_and(|(_, new)| new.contains(complaint) && new.contains(&format!("{user}:3:"))),
        "{told}"
    );
    agent
}

#[test]
#[ignore = "needs clangd; run tests/real"]
fn clangd() {
    let home = Home::new();
    home.write("lamp.h", "int light(int level);\n");
    home.write("main.c", "#include \"lamp.h\"\r\nint main(void) { /* 界🕯 */ return light(1); }\r\n");
    let unit = json!([{"directory": home.project, "file": "main.c", "arguments": ["cc", "-c", "main.c"]}]);
    home.write("compile_commands.json", unit.to_string());
    let mut agent = exercise(&home, ["lamp.h", "main.c"], "int dim(void) { return kindle(2) }\n", "';'");
    agent.does("lsp", json!({"action": "code_actions", "file": "main.c", "line": 3}), "1. insert ';'");
    agent.does(
        "lsp",
        json!({"action": "code_actions", "file": "main.c", "line": 3, "query": 1, "apply": true}),
        "kindle(2);",
    );
}

#[test]
#[ignore = "needs pyright; run tests/real"]
fn pyright() {
    let home = Home::new();
    home.write("lamp.py", "def light(level: int) -> int:\n    return level\n");
    home.write("main.py", "\u{feff}from lamp import light\r\nprint(\"界🕯\", light(1))\r\n");
    let mut agent = exercise(&home, ["lamp.py", "main.py"], "import wick\n", "\"wick\" could not be resolved");
    home.write("later.py", "import lamp\nlamp.kindle(2)\n");
    agent.does("lsp", json!({"action": "references", "file": "lamp.py", "symbol": "kindle"}), "[later.py#");
    agent.does("write", json!({"path": "wick.py", "content": ""}), "#");
    agent.does("lsp", json!({"action": "diagnostics", "file": "*.py", "timeout": 80}), "No diagnostics in 4 files");
}

#[test]
#[ignore = "needs typescript-language-server; run tests/real"]
fn typescript() {
    let home = Home::new();
    home.write("tsconfig.json", r#"{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}"#);
    home.write("lamp.ts", "export function light(level: number) { return level; }\n");
    home.write("main.ts", "import * as lamp from './lamp';\r\nexport const all = ['界🕯', lamp.light(1)];\r\n");
    home.run(&["trust"]).succeeds();
    let mut agent = exercise(&home, ["lamp.ts", "main.ts"], "lamp.kindle('high');\n", "not assignable");
    agent.does(
        "lsp",
        json!({"action": "rename_file", "file": "lamp.ts", "new_name": "lib/torch.ts"}),
        "Moved from lamp.ts",
    );
    assert!(home.read("main.ts").contains("'./lib/torch';\r\n") && home.read("lib/torch.ts").contains("kindle"));
    agent.does("lsp", json!({"action": "reload"}), "starts when it is needed");
    agent.does("lsp", json!({"action": "diagnostics", "file": "main.ts", "timeout": 80}), "main.ts:3:13 error");
}
