//! Sessions pass between omp 18 and us in both directions.

use std::process::{Command, Stdio};

use super::component;
use crate::compaction::{BE_BRIEF, NOTES, add_to_providers, talkative};
use crate::support::home::{Home, Run, wait_until};
use crate::support::server::{Api, Gate, Reply};
use crate::support::terminal::Terminal;
use crate::support::{bash, png, scripted};

const BUN: &str = "reference/node_modules/.bin/bun";
const SCRIPT: &str = "reference/node_modules/@oh-my-pi/pi-coding-agent/dist/cli.js";
const QUIET_START: &str = "startup:\n  setupWizard: false\n  checkUpdate: false\n";

pub(super) fn reference(home: &Home, args: &[&str]) -> Run {
    home.configure(QUIET_START);
    let mut command = Command::new(component(BUN));
    command.arg(component(SCRIPT)).arg("--no-title").args(args);
    command.current_dir(&home.project).env_clear().envs(home.environment()).stdin(Stdio::null());
    Run::from(command.output().unwrap()).succeeds()
}

pub(super) fn reference_terminal(home: &Home, args: &[&str]) -> Terminal {
    home.configure(QUIET_START);
    let script = component(SCRIPT);
    Terminal::run(home, component(BUN).to_str().unwrap(), &[&[script.to_str().unwrap(), "--no-title"], args].concat())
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

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn the_reference_gets_the_first_500_000_characters_of_a_long_prompt() {
    let (home, server) = scripted((1..=3).map(|n| Reply::text(format!("ANSWER{n}"))));
    let long: String = (0..60_000).map(|line| format!("line {line}\n")).collect::<String>() + "THE-END";
    let no_compaction = home.write("plain.yml", "compaction: {enabled: false}");
    let flags = ["--config", no_compaction.to_str().unwrap(), "--model", "chat/m", "-p"];
    home.run_with_stdin(&flags, &long).succeeds();
    reference(&home, &[&flags[..], &["-c", "ASK2"]].concat());
    assert!(server.requests()[1].text().contains(&long[..500_000]));
    home.run(&[&flags[..], &["-c", "ASK3"]].concat()).succeeds();
    assert!(server.requests()[2].text().contains(&long));
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn the_reference_opens_a_session_before_and_after_its_cut_reply_is_brought_back() {
    let stalling = Reply::text("Half a reply").held(Gate::new());
    let (home, server) = scripted([stalling].into_iter().chain((2..=4).map(|n| Reply::text(format!("ANSWER{n}")))));
    let mut omp = home.command(&["-p", "--model", "chat/m", "ASK1"]).spawn().unwrap();
    let partial = || Some(home.journals().first()?.with_added_extension("partial"));
    wait_until("the reply is on disk", || {
        partial().is_some_and(|path| path.exists() && home.read(path).contains("Half"))
    });
    omp.kill().unwrap();
    omp.wait().unwrap();
    reference(&home, &["-p", "-c", "ASK2"]);
    home.run(&["-p", "-c", "ASK3"]).succeeds();
    reference(&home, &["-p", "-c", "ASK4"]);
    let text = server.requests().pop().unwrap().text();
    assert!(["ASK1", "ANSWER2", "ANSWER3"].iter().all(|mark| text.contains(mark)), "{text}");
    assert!(home.read(&home.journals()[0]).contains("Half a reply"));
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn gc_spares_the_image_of_a_session_that_only_the_reference_knows() {
    let (home, server) = scripted([Reply::text("Seen."), Reply::text("Again.")]);
    home.write("a.png", png(640, 640));
    reference(&home, &["-p", "--model", "chat/m", "--session-dir", "theirs", "@a.png", "ASK1"]);
    crate::export::age(&home.agent);
    assert!(home.run(&["gc", "--apply"]).succeeds().stdout.contains("Kept 1 blob of Oh My Pi's"));
    home.run(&["-p", "--session-dir", "theirs", "-c", "ASK2"]).succeeds();
    assert_eq!(server.requests()[1].images(), 1);
}
