//! `read` on pages, PDFs, notebooks, archives and databases, through the binary, which starts itself for some of them.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;

use flate2::Compression;
use flate2::write::GzEncoder;
use rusqlite::Connection;
use serde_json::json;

use crate::support::home::Home;
use crate::support::server::{Api, Reply, Server, http};

/// Reads each path, and expects its text in the result.
#[track_caller]
pub fn expect(home: &Home, cases: &[(&str, &str)]) {
    let calls = cases.iter().fold(Reply::empty(), |reply, (path, _)| reply.and_call("read", json!({"path": path})));
    let server = Server::replying([calls, Reply::text("ok")]);
    server.install(home);
    let run = home.run(&["-p", "--model", Api::Chat.model(), "go"]).succeeds();
    assert!(run.stdout == "ok\n" && !run.stderr.contains("panicked") && !run.stderr.contains("overflow"), "{run:?}");
    let results = server.requests().last().unwrap().tool_results();
    assert_eq!(results.len(), cases.len());
    let wrong: Vec<_> = cases.iter().zip(&results).filter(|((_, wanted), result)| !result.contains(wanted)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The address of a server that redirects to this page, once.
pub fn page(html: impl Into<Vec<u8>>) -> String {
    let (listener, html) = (TcpListener::bind("127.0.0.1:0").unwrap(), html.into());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, body) in [(302, &[][..]), (200, &html)] {
            let (mut socket, location) = (listener.accept().unwrap().0, [("location".into(), "/new".into())]);
            http::read(&socket).unwrap();
            http::send(&mut socket, status, "text/html; charset=ISO-8859-1", &location, body).unwrap();
        }
    });
    url
}

#[test]
fn a_page_becomes_markdown_unless_it_nests_too_deeply() {
    let url = page(b"<style>p{}</style><h1>Gr\xfc\xdfe</h1><script>run()</script><p>See <a href='/x'>this</a>.</p>");
    let markdown = format!("[{url}/new]\n1:# Grüße\n2:\n3:See [this](/x).");
    let (deep, deeper) = (page("<div>".repeat(500) + "deep"), page(" ".repeat(20_000) + &"<div>".repeat(2000)));
    expect(&Home::new(), &[(&url, &markdown), (&deep, "1:deep"), (&deeper, ":raw instead")]);
}

/// A PDF with a page for each of these content streams. The form `/Loop` draws itself.
pub fn pdf(pages: &[&str]) -> String {
    let stream = |more: &str, body: &str| format!("<<{more}/Length {}>>\nstream\n{body}\nendstream", body.len());
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let font = "/Type/Font/Subtype/Type1/BaseFont/Helvetica";
    let resources = format!("<</Font<</F<<{font}>>/Wordy<<{font}/ToUnicode 4 0 R>>>>/XObject<</Loop 3 0 R>>>>");
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]/Resources{resources}>>", pages.len()),
        stream("/Subtype/Form", "/Loop Do"),
        stream("", &format!("1 beginbfchar\n<61> <{}>\nendbfchar\n", "0078".repeat(256))),
    ];
    for page in pages {
        objects.extend([format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2), stream("", page)]);
    }
    let (mut file, mut table, count) = ("%PDF-1.4\n".to_owned(), String::new(), objects.len() + 1);
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer = format!("trailer\n<</Size {count}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    format!("{file}xref\n0 {count}\n0000000000 65535 f \n{table}{trailer}")
}

const HELLO: &str = "BT /F 12 Tf 50 700 Td (Hello) Tj ET";

#[test]
fn a_pdf_gives_what_can_be_read_of_it() {
    let home = Home::new();
    home.write("panic.pdf", pdf(&["BT /Missing 12 Tf (x) Tj ET", HELLO]));
    home.write("overflow.pdf", pdf(&[HELLO, "/Loop Do"]));
    home.write("scan.PDF", pdf(&[""]));
    home.write("cut.pdf", &pdf(&[HELLO])[..60]);
    home.write("long.pdf", pdf(&[HELLO; 160]));
    File::options().append(true).open(home.write("huge.pdf", "%PDF-")).unwrap().set_len(65 << 20).unwrap();
    expect(
        &home,
        &[
            ("panic.pdf", "1:[Page 1 of 2: cannot be read in full; try pdftotext]\n2:[Page 2 of 2]\n3:Hello"),
            ("overflow.pdf", "2:Hello\n3:\n4:[The rest is missing: it is damaged"),
            ("scan.PDF", "1:[Page 1 of 1: no text]\n2:[It may be a scan."),
            ("cut.pdf", "Cannot read cut.pdf: it is a damaged PDF"),
            (
                "long.pdf:raw:3-4",
                "[Page 2 of 160]\nHello\n\n[Showing lines 3-4 of 320. Continue with artifact://0:raw:5]",
            ),
            ("huge.pdf", "64 MiB"),
        ],
    );
}

#[test]
fn a_notebook_is_cells_and_its_lines_are_its_json() {
    let home = Home::new();
    let outputs = json!([
        {"output_type": "stream", "text": ["1\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "error", "ename": "Oops", "evalue": "no", "traceback": ["\u{1b}[31mhere\u{1b}[0m"]},
    ]);
    let code = json!({"cell_type": "code", "source": ["x = 1\n", "x"], "outputs": outputs});
    let text = format!("{{\"cells\": [\n{{\"cell_type\": \"markdown\",\n\"source\": \"# Zoë\"}},\n{code}\n]}}\n");
    home.write("a.ipynb", &text);
    home.write("b.IPYNB", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    home.write("broken.ipynb", "<<<<<<< HEAD\n");
    let cells = "# %% [markdown] cell:0 lines 2-3\n# Zoë\n# %% [code] cell:1 lines 4-4\nx = 1\nx\n\
        # %% [output]\n1\n<Figure> [image/png]\nOops: no\nhere";
    expect(
        &home,
        &[
            ("a.ipynb", cells),
            ("b.IPYNB", cells),
            ("a.ipynb:2-3", "[a.ipynb#"),
            ("a.ipynb:3", "3:\"source\": \"# Zoë\"},"),
            ("a.ipynb:raw", text.trim_end()),
            ("broken.ipynb", "1:<<<<<<< HEAD"),
        ],
    );
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_archive_is_listed_and_read_within_limits() {
    let home = Home::new();
    let mut zip = zip::ZipWriter::new(File::create(home.project.join("a.whl")).unwrap());
    let many = (0..101).map(|number| (format!("many/{number}.txt"), Vec::new()));
    let members = [("src/a.txt", "one\r\ntwo\n".into()), ("b.bin", vec![0]), ("c.pdf", pdf(&[HELLO]).into())];
    for (name, bytes) in many.chain(members.map(|(name, bytes)| (name.to_owned(), bytes))) {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap();
    home.write("cut.zip", &fs::read(home.project.join("a.whl")).unwrap()[..99]);
    home.write("log.gz", [gzip(b"one\n"), gzip(b"two\n")].concat());
    home.write("bomb.gz", gzip(&vec![b'x'; 1 << 20]).repeat(65));
    home.write("log.gz:notes", "a file of its own");
    expect(
        &home,
        &[
            ("a.whl", "many/ (101 files)\nsrc/ (1 file)"),
            ("a.whl:src/", "src/a.txt (9B)"),
            ("a.whl:./src/a.txt:2", "2:two"),
            ("a.whl:a.txt", "Did you mean src/a.txt?"),
            ("a.whl:b.bin", "1B of binary data"),
            ("a.whl:c.pdf", "2:Hello"),
            ("cut.zip", "Cannot read cut.zip: invalid Zip archive"),
            ("log.gz", "[log.gz]\n1:one\n2:two"),
            ("log.gz:notes", "1:a file of its own"),
            ("bomb.gz", "over the limit of 64 MiB"),
        ],
    );
}

#[test]
fn a_database_is_read_beside_its_writer_and_never_changed() {
    let home = Home::new();
    let path = home.project.join("a b.db");
    let writer = Connection::open(&path).unwrap();
    let script = "PRAGMA journal_mode = WAL; CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, photo BLOB);
        INSERT INTO users VALUES (1, 'Zoë', x'0102'), (2, 'a|b', NULL), (42, '20% c', NULL);
        BEGIN; INSERT INTO users VALUES (43, 'uncommitted', NULL)";
    writer.execute_batch(script).unwrap();
    let refusal = "changes nothing";
    let cases = [
        ("a b.db", "users (3 rows)"),
        ("a b.db:users", "BLOB);\n\nid | name | photo\n1 | Zoë | [blob of 2B]\n2 | a\\|b | NULL"),
        ("a b.db:users:42", "id: 42\nname: 20% c\nphoto: NULL"),
        ("a b.db:users?where=id<9&order=id:desc&limit=1", "b | NULL\n[1 row; there are more. Continue with offset=1]"),
        ("a b.db?q=SELECT id + 1 FROM users WHERE name LIKE '%20%'", "\n43\n[1 row]"),
        ("a b.db?q=SELECT%20max(id)%20FROM%20users", "\n42\n"),
        ("a b.db:user", "no table user. It has:\nusers"),
        ("a b.db?q=DELETE FROM users RETURNING id", refusal),
        ("a b.db?q=VACUUM INTO 'copy.db'", refusal),
        ("a b.db?q=ATTACH 'new.db' AS new", refusal),
        ("a b.db?q=PRAGMA wal_checkpoint", refusal),
        ("a b.db?q=SELECT 1; DROP TABLE users", "Multiple statements"),
    ];
    expect(&home, &cases);
    drop(writer);
    let before = fs::read(&path).unwrap();
    expect(&home, &cases);
    assert_eq!(fs::read_dir(&home.project).unwrap().count(), 2, "only it and .git");
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn an_endless_query_is_stopped() {
    let home = Home::new();
    Connection::open(home.project.join("a.db")).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    let endless = "a.db?q=WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT";
    expect(
        &home,
        &[
            (&format!("{endless} count(*) FROM n"), "longer than the limit of 10 seconds"),
            (&format!("{endless} x FROM n"), "[1000 rows; there are more."),
        ],
    );
}
