//! Tesseract reads snapcompact's pages back. That shows that they are legible, not how well a model reads them.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::imageops::FilterType;

use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Server};

#[test]
#[ignore = "needs tesseract; run tests/real"]
fn prose_is_read_back_from_a_page_of_each_spacing() {
    let manual = include_str!("../../../docs/compaction.md");
    let is_prose = |line: &&str| line.starts_with(char::is_alphabetic);
    let prose = manual.lines().filter(is_prose).collect::<Vec<_>>().join(" ").replace('`', "").repeat(12);
    for model in ["messages/m", "chat/m"] {
        let (home, answer) = (Home::new(), prose.clone());
        let server = Server::new(move |_| Reply::text(&answer));
        server.install(&home);
        home.configure("compaction: {keepRecentTokens: 100}");
        home.run(&["-p", "--model", model, "one", "two", "/compact snapcompact", "three"]).succeeds();

        let raw = server.requests().pop().unwrap().raw;
        let png = BASE64_STANDARD.decode(raw[raw.find("iVBOR").unwrap()..].split('"').next().unwrap()).unwrap();
        let page = image::load_from_memory(&png).unwrap().into_luma8();
        let path = home.root.join("page.png");
        image::imageops::resize(&page, page.width() * 3, page.height() * 3, FilterType::CatmullRom)
            .save(&path)
            .unwrap();
        let mut tesseract = Command::new("tesseract");
        tesseract.arg(&path).args(["-", "--psm", "6"]).env("OMP_THREAD_LIMIT", "1");
        let read =
            Run::from(tesseract.output().unwrap()).succeeds().stdout.split_whitespace().collect::<Vec<_>>().join(" ");

        let archive = &home.entries().into_iter().rfind(|entry| entry["type"] == "compaction").unwrap()["preserveData"]
            ["snapcompact"];
        let source = &archive["text"].as_str().unwrap()[archive["textHead"].as_str().unwrap().len()..];
        let printed: String = source.chars().take(read.chars().count()).collect();
        let accuracy = strsim::normalized_levenshtein(&printed, &read);
        println!("{model}: {:.1}% of {} characters", accuracy * 100.0, printed.len());
        assert!(printed.len() > 5000 && accuracy >= 0.95, "{model}: {accuracy}\n{read}");
    }
}
