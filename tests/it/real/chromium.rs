//! An exported session in a real browser.

use std::process::Command;

use crate::export::hostile_page;
use crate::support::home::Run;

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn an_export_shows_its_text_and_runs_none_of_it() {
    let (home, page) = hostile_page();
    // Without its policy, so that only the escaping stands in the way.
    home.write(&page, home.read(&page).replace("Content-Security-Policy", "x"));
    let mut chromium = Command::new("chromium");
    chromium
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"])
        .arg(&page)
        .env_clear()
        .envs(home.environment());
    let dom = Run::from(chromium.output().unwrap()).succeeds().stdout;
    assert!(dom.contains("THE END") && dom.matches("&lt;script&gt;document.title").count() >= 8, "{dom}");
    assert!(!dom.contains("<title>RAN") && !dom.contains("<script") && dom.matches("<img").count() == 1, "{dom}");
}
