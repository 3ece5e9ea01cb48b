//! Sessions pass between omp 18 and us in both directions.

use std::process::{Command, Stdio};

use super::component;
use crate::compaction::{BE_BRIEF, NOTES, add_to_providers, talkative};
use crate::support::home::{Home, Run};
use crate::support::server::{Api, Reply};
use crate::support::{bash, png, scripted};

pub(super) fn reference(home: &Home, args: &[&str]) -> Run {
    home.configure("startup:\n  setupWizard: false\n  checkUpdate: false\n");
    let mut command = Command::new(component("reference/node_modules/.bin/bun"));
    command.arg(component("reference/node_modules/@oh-my-pi/pi-coding-agent/dist/cli.js")).arg("--no-title").args(args);
    command.current_dir(&home.project).env_clear().envs(home.environment()).stdin(Stdio::null());
    Run::from(command.output().unwrap()).succeeds()
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn one_session_goes_back_and_forth() {
    for api in [Api::Chat, Api::Gemini] {
        let turn = |n| [bash(&format!("echo OUT$((0+{n}))")).thinking("Hm."), Reply::text(format!("ANSWER{n}"))];
        let (home, server) = scripted((1..=3).flat_map(turn));
        home.write("a.png", png(64, 64));
        home.run(&["-p", "--model", api.model(), "@a.png", "ASK1"]).succeeds();
        assert_eq!(reference(&home, &["-p", "-c", "ASK2"]).stdout.trim(), "ANSWER2");
        home.run(&["-p", "-c", "ASK3"]).succeeds();

        assert_eq!(home.journals().len(), 1);
        let requests = server.requests();
        for (request, turns) in [(&requests[2], 1), (&requests[4], 2)] {
            let marks = (1..=turns).flat_map(|n| ["ASK", "OUT", "ANSWER"].map(|mark| format!("{mark}{n}")));
            marks.for_each(|mark| assert!(request.text().contains(&mark), "{api:?}: {mark}"));
            assert_eq!((request.api, request.images()), (api, 1));
        }
    }
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn the_reference_reads_our_compactions() {
    for (command, mark, pages) in [("/compact soft", NOTES, false), ("/compact snapcompact", "ANSWER-1", true)] {
        let (home, server) = talkative("compaction: {keepRecentTokens: 100}", 200_000, 4000);
        home.run(&["-p", "Never touch ledger.sql.", "two", "three", "four", "/shake", command]).succeeds();
        reference(&home, &["-p", "-c", BE_BRIEF]);
        let request = server.requests().pop().unwrap();
        assert!(
            ["Never touch ledger.sql.", mark, "ANSWER-4"].iter().all(|mark| request.text().contains(mark)),
            "{command}"
        );
        assert_eq!((request.images() > 0, request.text().contains("ANSWER-2")), (pages, false));
    }
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn the_reference_passes_on_openais_compaction() {
    let (home, server) = talkative("compaction: {keepRecentTokens: 100}", 200_000, 1000);
    add_to_providers(&home, "remoteCompaction: {enabled: true}");
    home.run(&["-p", "--model", "responses/m", "Never touch ledger.sql.", "two", "/compact remote"]).succeeds();
    reference(&home, &["-p", "-c", "--no-tools", BE_BRIEF]);
    let text = server.requests().pop().unwrap().text();
    assert!(
        [NOTES, "Never touch ledger.sql.", "ANSWER-2"].iter().all(|mark| text.contains(mark))
            && !text.contains("ANSWER-1")
    );
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn the_reference_follows_a_move_and_a_clear() {
    let (home, server) = scripted((1..=4).map(|n| Reply::text(format!("ANSWER{n}"))));
    home.run(&["-p", "--model", "chat/m", "ASK1", "/clear", "ASK2", "/retry"]).succeeds();
    reference(&home, &["-p", "-c", "ASK3"]);
    let text = server.requests().pop().unwrap().text();
    assert_eq!(["ASK1", "ASK2", "ANSWER2", "ANSWER3"].map(|mark| text.contains(mark)), [false, true, false, true]);
}
