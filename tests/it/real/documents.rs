//! `read` on files that real programs made.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crate::formats::expect;
use crate::support::home::{Home, Run};

fn make(home: &Home, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&home.project).env_clear().envs(home.environment());
    Run::from(shell.output().unwrap()).succeeds();
}

#[test]
#[ignore = "needs Chromium and qpdf; run tests/real"]
fn a_printed_page_is_read_from_a_file_and_from_a_url() {
    let home = Home::new();
    home.write("a.html", "<meta charset=utf-8><h1>Zoë's first office</h1><p style='break-before:page'>Second page</p>");
    make(
        &home,
        "chromium --headless --no-sandbox --disable-gpu --no-pdf-header-footer --print-to-pdf=a.pdf a.html
        qpdf --encrypt user owner 256 -- a.pdf locked.pdf
        qpdf --object-streams=generate --encrypt '' owner 256 -- a.pdf restricted.pdf",
    );
    let (listener, pdf) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), std::fs::read(home.project.join("a.pdf")).unwrap());
    let url = format!("http://{}/paper", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(&[b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &pdf[..]].concat()).unwrap();
    });
    let text = "1:[Page 1 of 2]\n2:Zoë's first office\n3:[Page 2 of 2]\n4:Second page";
    expect(&home, &[("a.pdf", text), (&url, text), ("restricted.pdf", text), ("locked.pdf", "it needs a password")]);
}

#[test]
#[ignore = "needs Python, tar and gzip; run tests/real"]
fn archives_and_a_database_of_other_programs_are_read() {
    let home = Home::new();
    let long = format!("src/{}.txt", "ë".repeat(70));
    home.write(&long, "one\ntwo\n");
    make(
        &home,
        "/usr/bin/python3 -m zipfile -c a.zip src; /usr/bin/python3 -m tarfile -c a.tar src
        ln -s elsewhere src/link; tar czf a.tgz ./src; head -c 60 a.tgz >cut.tgz
        /usr/bin/python3 -c \"import sqlite3; sqlite3.connect('a').executescript('CREATE TABLE t (x); INSERT INTO t VALUES (1.0)')\"",
    );
    expect(
        &home,
        &[
            ("a.zip", &format!("{long} (8B)")),
            (&format!("a.zip:{long}"), "1:one\n2:two"),
            (&format!("a.tar:{long}"), "1:one\n2:two"),
            (&format!("a.tgz:{long}:2"), "2:two"),
            ("a.tgz", "src/link -> elsewhere"),
            ("cut.tgz", "Cannot read cut.tgz"),
            ("a:t:1", "x: 1.0"),
        ],
    );
}
