//! `/export`, `--export` and `omp gc`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::home::Home;
use crate::support::server::Reply;
use crate::support::system::set_modified;
use crate::support::{png, scripted};

pub const HOSTILE: &str =
    "</pre></title><script>document.title='RAN'</script><img src=x onerror=\"document.title='RAN'\">";

/// Markup in every place where a session has text.
pub fn hostile_page() -> (Home, PathBuf) {
    let markdown = format!(
        "**BOLD** [a](javascript:alert(1)) [b](https://example.com/\"x) ![c](http://127.0.0.1:1/x.png) {HOSTILE}\n\n{HOSTILE}\n\n```\"><i>\n{HOSTILE}\n```"
    );
    let calls = Reply::text(markdown)
        .thinking(HOSTILE)
        .and_call("write", json!({"path": "<i>", "content": HOSTILE}))
        .and_call("read", json!({"path": HOSTILE}));
    let (home, _server) = scripted([calls, Reply::text("THE END")]);
    home.write("a.png", png(8, 8));
    home.run(&["-p", HOSTILE, "@a.png", &format!("/keep {HOSTILE}"), "/export page.html"]).succeeds();
    let page = home.project.join("page.html");
    (home, page)
}

#[test]
fn all_of_a_session_stays_text() {
    let (home, page) = hostile_page();
    let html = home.read(page);
    for markup in ["<script", "<img src=x", "<i>", "javascript:", "127.0.0.1:1"] {
        assert!(!html.contains(markup), "{markup} in {html}");
    }
    for kept in [
        "<strong>BOLD</strong>",
        "href=\"https://example.com/%22x\"",
        "src=\"data:image/png;base64,iVBOR",
        "<ins>+&lt;/pre",
        "THE END",
    ] {
        assert!(html.contains(kept), "{kept} in {html}");
    }
}

#[test]
fn the_flag_exports_a_saved_session_and_overwrites_only_an_export() {
    let (home, page) = hostile_page();
    let journal = home.journals().remove(0);
    let (journal, before, live) = (journal.to_str().unwrap(), home.read(&journal), home.read(&page));
    let written = home.run(&["--export", journal]).succeeds().stdout;
    assert_eq!(home.read(written.trim().strip_prefix("Exported to: ").unwrap()), live);
    home.run(&["--export", journal, "page.html"]).succeeds();
    home.run(&["--export", journal, journal]).fails_with("is not an earlier export");
    assert_eq!((home.journals().len(), home.read(journal)), (1, before));
}

#[test]
fn markdown_keeps_each_message_within_bounds_and_both_formats_name_an_edits_files() {
    let token = format!("ghp_{}", "aB3dE6gH9".repeat(4));
    let patch = "*** Begin Patch\n*** Add File: lamp_a.py\n+lit = 1\n*** Add File: docs/lamp.md\n+```\n*** End Patch";
    let (home, _server) = scripted([
        Reply::text("I will **look**.").thinking("Hmm.\n\nYes.").and_call("bash", json!({"command": "cat notes.txt"})),
        Reply::call("edit", json!({"input": patch})),
        Reply::text(format!("It was {token}.\n\n```sh\nleft open")),
    ]);
    home.configure("edit: {mode: apply_patch}\ncontracts: {checks: false, receipt: false}");
    home.write("notes.txt", "````\ninner\n````\n");
    home.run(&["-p", "Light the <lamp>", "/export notes.md", "/export notes.htm"]).succeeds();
    let markdown = home.read("notes.md");
    for kept in [
        "## You\n\nLight the \\<lamp>\n\n## omp\n\n> *Reasoning*\n>\n> Hmm.\n> \n> Yes.\n\nI will **look**.\n",
        "\n`````\n````\ninner\n````\n`````\n",
        "\n### edit lamp_a.py, docs/lamp.md · ",
        "\n````diff\n",
        "It was [secret:",
        "```sh\nleft open\n```\n",
    ] {
        assert!(markdown.contains(kept), "{kept} in {markdown}");
    }
    assert!(!markdown.contains(&token));
    assert!(home.read("notes.htm").contains("<summary>edit lamp_a.py, docs/lamp.md · "));

    let journal = home.journals().remove(0);
    home.run(&["--export", journal.to_str().unwrap(), "notes.md"]).succeeds();
    assert_eq!(home.read("notes.md"), markdown);
    home.run(&["--export", journal.to_str().unwrap(), "docs/lamp.md"]).fails_with("is not an earlier export");
}

pub fn age(folder: &Path) {
    let files =
        ignore::WalkBuilder::new(folder).standard_filters(false).build().map(|entry| entry.unwrap().into_path());
    let long_ago = SystemTime::now() - Duration::from_hours(48);
    files.filter(|path| path.is_file()).for_each(|path| set_modified(path, long_ago));
}

#[test]
fn gc_removes_only_what_no_session_refers_to() {
    let (home, _server) = scripted((0..4).map(|_| Reply::text("Seen.")));
    home.configure("undo: {enabled: false}");
    for (size, flags) in [(1, &[][..]), (2, &[]), (3, &[]), (4, &["--session-dir", "elsewhere"])] {
        home.write("a.png", png(size, size));
        home.run(&[&["-p", "@a.png"], flags].concat()).succeeds();
    }
    let [kept, archived, deleted] = &home.journals()[..] else { panic!() };
    let artifacts =
        [kept, archived, deleted].map(|journal| home.write(journal.with_extension("").join("0.bash.log"), "output"));
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::copy(&mut File::open(archived).unwrap(), &mut archive).unwrap();
    home.write(
        home.agent.join("archive").join(archived.with_added_extension("gz").file_name().unwrap()),
        archive.finish().unwrap(),
    );
    [archived, deleted].iter().for_each(|journal| fs::remove_file(journal).unwrap());
    let blobs = || fs::read_dir(home.agent.join("blobs")).unwrap().count();

    assert_eq!(home.run(&["gc", "--apply"]).succeeds().stdout, "Nothing to remove.\n");
    age(&home.agent);
    assert!(home.run(&["gc"]).succeeds().stdout.contains("No session refers to these 2") && blobs() == 4);

    let damaged = home.write(home.agent.join("archive/x.jsonl.gz"), "not gzip at all");
    home.run(&["gc", "--apply"]).fails_with("Cannot read");
    fs::remove_file(damaged).unwrap();
    home.run(&["gc", "--apply"]).succeeds();
    assert_eq!((blobs(), artifacts.map(|artifact| artifact.exists())), (3, [true, true, false]));
}
