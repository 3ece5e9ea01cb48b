//! Files and arguments that the model gives to a tool.

use std::io::Write;

use serde_json::json;

use super::{agent, vast};
use crate::support::home::Home;

#[test]
fn the_tools_refuse_what_is_past_their_limits() {
    let home = Home::new();
    home.configure("tools: {artifactMaxMegabytes: 1}");
    let text = "text\n".repeat(4000);
    for name in ["a.txt", "a.py", "a.ipynb"] {
        vast(&home, name, &text);
    }
    vast(&home, "a.pdf", "%PDF-1.4\n");
    vast(&home, "a.png", crate::support::png(1, 1));
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&[b'x'; 1 << 20]).unwrap();
    home.write("a.gz", member.finish().unwrap().repeat(4000));
    let mut agent = agent(&home);
    agent.does("edit", json!({"input": "[a.txt#0000]\nPUT 1.=1:\n+x"}), "16 MiB");
    agent.does("read", json!({"path": "a.txt:1-3"}), "of at least 4001");
    agent.does("read", json!({"path": "a.pdf"}), "64 MiB");
    agent.does("read", json!({"path": "a.png"}), "MiB");
    agent.does("read", json!({"path": "a.gz"}), "64 MiB");
    agent.does("read", json!({"path": "a.ipynb"}), "1:text");
    agent.does("read", json!({"path": "/dev/zero"}), "regular file");
    agent.does("ast_grep", json!({"pat": "text", "path": "a.py"}), "4 MiB");
    agent.does("grep", json!({"pattern": "((a{999}){999}){999}", "path": "."}), "limit");
    agent.does("bash", json!({"command": "yes", "timeout": 1}), "timed out");
}

#[test]
fn arguments_and_archives_past_their_limits_are_refused() {
    let home = Home::new();
    home.write("a.py", "one = 1\n");
    let entry = |number: usize, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path(number.to_string()).unwrap();
        header.set_size(size);
        header.set_cksum();
        *header.as_bytes()
    };
    home.write("many.tar", (0..200_001).flat_map(|number| entry(number, 0)).collect::<Vec<_>>());
    vast(&home, "vast.tar", entry(0, 1 << 39));
    let paths = Vec::from_iter((0..5000).map(|number| number.to_string())).join(";");
    let mut agent = agent(&home);
    agent.does("read", json!({"path": "many.tar"}), "200000 entries");
    agent.does("read", json!({"path": "vast.tar"}), "256 MiB");
    agent.does("read", json!({"path": format!("a.py{}", ":raw".repeat(20_000))}), "Cannot open");
    agent.does("grep", json!({"pattern": "one", "path": "a.py;".repeat(5000)}), "[a.py#");
    agent.does("grep", json!({"pattern": "one", "path": paths}), "at most 1000 paths");
    agent.does("glob", json!({"path": paths}), "at most 1000 paths");
    agent.does("ast_grep", json!({"pat": "(".repeat(50_000), "path": "a.py"}), "4000 bytes");
}

#[test]
fn too_many_lines_files_and_characters_are_refused() {
    let home = Home::new();
    home.configure("memory: {backend: local}");
    home.write("lines.txt", "\n".repeat(15 << 20));
    home.write("line.txt", "x".repeat(15 << 20));
    for number in 0..2100 {
        home.write(format!("many/{number}.py"), "one = 1\n");
    }
    let mut agent = agent(&home);
    agent.does("edit", json!({"input": "[lines.txt#0000]\nPUT 1.=1:\n+x"}), "a million lines");
    assert!(agent.does("read", json!({"path": "line.txt"}), "line.txt:1@4001").len() < 5000);
    assert!(agent.does("grep", json!({"pattern": "x", "path": "line.txt"}), "xxx").len() < 1000);
    assert_eq!(agent.does("glob", json!({"path": "many/*", "limit": 1_000_000}), "1000").matches(".py").count(), 1000);
    agent.does("ast_edit", json!({"ops": [{"pat": "one", "out": "two"}], "paths": ["many"]}), "over 2000 files");
    agent.does("learn", json!({"memory": "x".repeat(50_000)}), "2000 characters");
}

#[test]
fn endless_and_greedy_queries_of_a_database_are_cut_off() {
    let home = Home::new();
    let tables: String = (0..600).map(|number| format!("CREATE TABLE t{number} (a);")).collect();
    let database = rusqlite::Connection::open(home.project.join("a.db")).unwrap();
    database.execute_batch(&format!("BEGIN; {tables} COMMIT;")).unwrap();
    let query = |sql: &str| json!({"path": format!("a.db?q=WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) {sql}")});
    let mut agent = agent(&home);
    agent.does("read", json!({"path": "a.db"}), "500 of 600 tables");
    agent.does("read", query("SELECT i FROM n"), "1000");
    agent.does("read", query("SELECT hex(zeroblob(490000000))"), "memory");
}

#[test]
fn a_pdf_whose_letters_each_stand_for_hundreds_is_refused() {
    let home = Home::new();
    home.write("a.pdf", crate::formats::pdf(&[&format!("BT /Wordy 12 Tf ({}) Tj ET", "a".repeat(70_000))]));
    agent(&home).does("read", json!({"path": "a.pdf"}), "16 MiB");
}
