//! `ast_grep`, `ast_edit`, outlines, block anchors and syntax warnings.

use std::fs;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn every_language_is_searched_and_another_is_named() {
    let samples = [
        ("a.rs", "fn f() {\n    light(1, 2);\n}", "light($$$)"),
        ("a.ts", "let a: number;\nlight(1);", "light($A)"),
        ("a.tsx", "let a;\nlet b = <Lamp on={1} />;", "<Lamp on={$A} />"),
        ("a.js", "// light(0)\nlight(1);", "light($A)"),
        ("a.py", "def f():\n    light(1)", "light($A)"),
        ("a.go", "package a\nfunc f() { fmt.Println(1) }", "fmt.Println($A)"),
        ("A.java", "class A {\n void f() { light(1); } }", "light($A)"),
        ("a.c", "void f() {\n light(1); }", "light($A)"),
        ("a.cpp", "void f() {\n lamp::light(1); }", "lamp::light($A)"),
        ("a.cs", "class A {\n void F() { Light(1); } }", "Light($A)"),
        ("a.rb", "def f\n  light(1)\nend", "light($A)"),
        ("a.php", "<?php\nlight(1);", "light($A)"),
        ("a.sh", "true\nlight one", "light $A"),
        ("a.json", "{\"a\":\n[1, 2]}", "[1, $A]"),
        ("b.json", "{\"a\": 1,\n\"b\": {}}", "\"b\": $A"),
        ("a.yml", "a: 1\nlight: on", "light: $A"),
        ("a.html", "<p>\n<b>lit</b></p>", "<b>$A</b>"),
        ("a.css", "b {}\na { color: red; }", "a { color: $A; }"),
    ];
    let home = Home::new();
    let mut agent = Driver::start(&home, &[]);
    for (name, text, pattern) in samples {
        home.write(name, text);
        let found = agent.does("ast_grep", json!({"pat": pattern, "path": name}), "\n*2:");
        assert!(found.starts_with(&format!("[{name}#")) && !found.contains("*1:"), "{found}");
    }
    home.write("a.lua", "light(1)");
    agent.does("ast_grep", json!({"pat": "light($A)", "path": "a.lua"}), "no grammar for a.lua. There are: Rust");
    agent.does("ast_grep", json!({"pat": "fn (", "path": "a.rs"}), "not one whole node of Rust");
    home.write(".gitignore", "*.py");
    let found = agent.does("ast_grep", json!({"pat": "light($A)"}), "# a.js#");
    assert!(found.contains("a.rb") && !found.contains("a.py#") && found.contains("hid matches in a.py"), "{found}");
    agent.does("ast_grep", json!({"pat": "light($A)", "gitignore": false}), "# a.py#");
}

#[test]
fn a_rewrite_is_staged_and_lands_byte_for_byte_in_all_files_or_none() {
    let home = Home::new();
    let odd =
        |call: &str| [b"\xef\xbb\xbf// \xfc\r\n".as_slice(), format!("x = '界'; {call};\r\ny\n").as_bytes()].concat();
    let (first, second) = (home.write("a.js", odd("old( 1 )")), home.write("b.js", "old(old(2))"));
    let mut agent = Driver::start(&home, &[]);
    let rewrite = |out: &str| json!({"ops": [{"pat": "old($A)", "out": out}], "paths": ["*.js"]});
    let apply = json!({"action": "apply", "reason": "asked"});
    agent.does("ast_edit", rewrite("fresh($B)"), "`out` uses $B");
    agent.does("ast_edit", rewrite("fresh($A"), "no longer parses");
    agent.does("resolve", json!({"action": "discard"}), "Discarded");
    agent.does("resolve", apply.clone(), "Nothing is staged");
    agent.does("ast_edit", rewrite("fresh($A)"), "Staged 2 replacements in 2 files");
    fs::write(&second, "old(3)").unwrap();
    agent.does("resolve", apply.clone(), "b.js has changed since");
    assert_eq!(fs::read(&first).unwrap(), odd("old( 1 )"));
    agent.does("ast_edit", rewrite("fresh($A)"), "+fresh(3)");
    let applied = agent.does("resolve", apply.clone(), "[b.js#");
    assert!(applied.contains("(+1 -1). New lines: 2\n") && !applied.contains("fresh"), "{applied}");
    assert_eq!((fs::read(&first).unwrap(), home.read("b.js")), (odd("fresh(1)"), "fresh(3)".into()));

    let mut agent = Driver::start(&home, &["--approval-mode", "always-ask"]);
    agent.does("ast_edit", json!({"ops": [{"pat": "fresh($A)", "out": "$A"}], "paths": ["."]}), "Staged");
    agent.does("resolve", apply, "needs approval");
}

#[test]
fn captures_are_indented_to_their_new_place_but_strings_stay_as_they_are() {
    let home = Home::new();
    home.write("a.py", "def f():\n    with lamp:\n        a()\n\n        b(\"\"\"x\n        y\nz\"\"\")\n");
    let mut agent = Driver::start(&home, &[]);
    let rewrite = |pat: &str, out: &str| json!({"ops": [{"pat": pat, "out": out}], "paths": ["a.py"]});
    for (pat, out) in [("b($$$A)", "c($A)"), ("b($A)", "c($$$A)"), ("b($$$)", "c($$$)"), ("b($_)", "c($_)")] {
        agent.does("ast_edit", rewrite(pat, out), "does not capture");
    }
    agent.does("ast_edit", rewrite("with lamp:\n    $$$BODY", "if lit:\n    with lamp:\n        $$$BODY"), "Staged");
    agent.does("resolve", json!({"action": "apply"}), "#");
    let expected =
        "def f():\n    if lit:\n        with lamp:\n            a()\n\n            b(\"\"\"x\n        y\nz\"\"\")\n";
    assert_eq!(home.read("a.py"), expected);
}

#[test]
fn a_long_file_is_read_as_an_outline_and_edited_by_block() {
    let home = Home::new();
    let function = |n| format!("/// Lamp {n}.\n#[inline]\nfn lamp{n}() {{\n{}}}\n", "    trim();\n".repeat(20));
    home.write("a.rs", (0..20).map(function).collect::<String>());
    home.write("a.py", "class A:\n    @kept\n    def f(self):\n        if x:\n            y()\n        z()\n\nw()\n");
    home.write("a.md", "# A\n## B\n```\n# no\n```\n\n## C\n");
    let mut agent = Driver::start(&home, &[]);
    let outline = agent.does("read", json!({"path": "a.rs"}), "3:fn lamp0() {\n… 4-23\n24:}\n25:/// Lamp 1.");
    assert!(outline.contains("lamp19") && outline.ends_with("as in a.rs:4-23]"), "{outline}");
    agent.does("read", json!({"path": "a.rs:1"}), "4:    trim();");

    let mut edit = |name: &str, operations: &str, expected: &str| {
        let header = agent.does("read", json!({"path": format!("{name}:1-1")}), "#").lines().next().unwrap().to_owned();
        agent.does("edit", json!({"input": format!("{header}\n{operations}")}), expected)
    };
    edit("a.rs", "CUT 24*", "no block opens on that line");
    edit("a.rs", "CUT 4*", "also ends there");
    edit("a.rs", "PUT 3*:\n+fn lamp0() {}\nCUT 25*", "`PUT 3*:` meant lines 3-24.\n`CUT 25*` meant lines 25-48.");
    edit("a.py", "PUT >4*:\n+        v()", "meant lines 4-5");
    edit("a.py", "CUT 2*", "meant lines 2-7");
    edit("a.md", "CUT 2*", "meant lines 2-5");
    edit("a.rs", "PUT 3.=3:\n+fn lamp0() { let a = 1 let b = 2; }", "a.rs no longer parses: `;` is missing at line 3");
    assert!(!edit("a.rs", "PUT >$:\n+}", "#").contains("no longer parses"));
}

#[test]
fn an_ast_condition_stops_code_but_not_a_comment() {
    let write = |content: &str| Reply::call("write", json!({"path": "a.rs", "content": content}));
    let (home, server) =
        scripted([write("// x.unwrap()\n"), write("fn f() { x . unwrap ( ); }\n"), Reply::text("Done.")]);
    home.configure("contracts: {checks: false}");
    home.write(".omp/rules/calm.md", "---\nastCondition: $A.unwrap()\n---\nDo not panic.");
    home.run(&["-p", "go"]).succeeds();
    let told: Vec<_> = server.requests().iter().map(|request| request.raw.contains("Do not panic")).collect();
    assert_eq!((told, home.read("a.rs")), (vec![false, false, true], "// x.unwrap()\n".into()));
}
