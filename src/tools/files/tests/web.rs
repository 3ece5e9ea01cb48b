use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use super::*;

/// Answers one request with each of these statuses, headers and bodies in turn.
fn serve(answers: Vec<(&'static str, &'static str, Vec<u8>)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, header, body) in answers {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let head = format!("HTTP/1.1 {status}\r\n{header}\r\nConnection: close\r\n\r\n");
            // A client that has seen enough hangs up.
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

#[test]
fn a_page_is_decoded_after_its_redirect() {
    let page = ("200 OK", "Content-Type: text/html; charset=ISO-8859-1", b"<h1>Gr\xfc\xdfe</h1>".into());
    let url = serve(vec![("302 Found", "Location: /new", vec![]), page]);
    says(Project::new().read(&format!("{url}:raw")), "<h1>Grüße</h1>");
}

#[test]
fn the_rest_of_a_long_page_needs_no_second_request() {
    let url = serve(vec![("200 OK", "Content-Type: text/plain", numbered(900).into())]);
    let project = Project::new();
    says(project.read(&format!("{url}/:5")), "[Showing lines 5-304 of 900. Continue with artifact://0:305]");
    says(project.grep("line 900", "artifact://0"), "[artifact://0]\n 899:line 899\n*900:line 900");
}

#[test]
fn what_cannot_be_shown_is_explained() {
    let html = "Content-Type: text/html";
    let url = serve(vec![
        ("404 Not Found", "Content-Type: application/json", br#"{"error":"no such crate"}"#.into()),
        ("200 OK", "Content-Type: application/zip", b"PK\x03\x04\0\0".into()),
        ("200 OK", html, vec![b'x'; 11 << 20]),
    ]);
    let project = Project::new();
    for reason in [r#"404 Not Found. {"error":"no such crate"}"#, "application/zip", "limit of 10 MiB"] {
        refuses(project.read(&url), reason);
    }
}
