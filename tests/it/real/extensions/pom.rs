//! POM, installed from the binary and driven by a scripted model. `tests/pom` has the story, and the tests of its parts.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{MODEL, git, headless, install_bun, last, write};
use crate::compaction::{NOTES, asks_for_summary, words};
use crate::real::reference::reference_terminal;
use crate::real::schemas::passes_under_bun;
use crate::support::bash;
use crate::support::home::{Home, Run, json_lines, wait_until};
use crate::support::server::{Gate, Reply, Request, Server};
use crate::support::terminal::Terminal;

const STORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pom/story");
const BRIEF: &str = "01_planning/brief.md";
const STATE: &str = "lamp/00_admin/project_state.json";

/// For each stage, its criteria with the file or folder that is the evidence.
const EVIDENCE: [[(&str, &str); 2]; 9] = [
    [("premise", BRIEF), ("limits", BRIEF)],
    [("promise", "01_planning/genre.md"), ("comparables", "05_research/comparables.md")],
    [("guide", "01_planning/voice.md"), ("sample", "01_planning/voice_sample.md")],
    [("listing", "01_planning/store_listing.md"), ("cover", "04_images/cover_brief.md")],
    [("cast", "02_story_bible/characters.md"), ("world", "02_story_bible/world.md")],
    [("structure", "01_planning/outline.md"), ("setups", "06_ledgers/setups.md")],
    [("plans", "01_planning/chapters"), ("timeline", "06_ledgers/timeline.md")],
    [("manuscript", "03_manuscript/chapters"), ("revision", "06_ledgers/revisions.md")],
    [("proof", "06_ledgers/proofreading.md"), ("rights", "06_ledgers/rights.md")],
];

/// A home with POM installed, and a model whose replies are given as the test goes on.
struct Studio {
    home: Home,
    server: Server,
    replies: Arc<Mutex<VecDeque<Reply>>>,
}

impl Studio {
    fn new() -> Self {
        let replies: Arc<Mutex<VecDeque<Reply>>> = Arc::default();
        let script = replies.clone();
        let server = Server::new(move |_| script.lock().pop_front().unwrap_or(Reply::text("RESTING")));
        Self { home: installed(&server), server, replies }
    }

    /// With the project `lamp`, in a folder of that name, and a session that has it open.
    fn begun() -> Self {
        let studio = Self::new();
        headless(&studio.home, &["/pom new Lamp", "Hello."]).succeeds();
        studio
    }

    fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.replies.lock().extend(replies);
    }

    /// Goes on with the latest session.
    fn enter(&self, line: &str) -> Run {
        headless(&self.home, &["-c", line])
    }

    /// Returns the results of the calls among `replies`.
    fn play(&self, line: &str, replies: Vec<Reply>) -> Vec<String> {
        let count = replies.len();
        self.script(replies);
        self.enter(line).succeeds();
        let results = last(&self.server).tool_results();
        results[results.len() - count..].to_vec()
    }

    fn statuses(&self) -> Vec<String> {
        let state: Value = serde_json::from_str(&self.home.read(STATE)).unwrap();
        state["stages"].as_array().unwrap().iter().map(|run| run["status"].as_str().unwrap().into()).collect()
    }
}

fn installed(server: &Server) -> Home {
    let home = Home::new();
    server.install(&home);
    install_bun(&home);
    let run = home.run(&["plugin", "install", "omp:pom"]).succeeds();
    assert_eq!(run.stderr, "");
    home
}

fn story(file: &str) -> String {
    std::fs::read_to_string(Path::new(STORY).join(file)).unwrap()
}

fn files_of(place: &str) -> Vec<String> {
    let Ok(folder) = Path::new(STORY).join(place).read_dir() else { return vec![place.into()] };
    folder.map(|entry| format!("{place}/{}", entry.unwrap().file_name().display())).collect()
}

fn action(name: &str) -> Reply {
    Reply::call("pom_stage", json!({"action": name}))
}

fn evidence(criterion: &str, paths: &[String]) -> Reply {
    let summary = format!("The files were read for {criterion}");
    Reply::call("pom_stage", json!({"action": "evidence", "criterion": criterion, "paths": paths, "summary": summary}))
}

fn validate() -> Reply {
    Reply::call("pom_validate", json!({"scope": "stage"}))
}

/// The calls that write a stage's files and record them.
fn work(stage: usize) -> Vec<Reply> {
    let mut replies = Vec::new();
    for (criterion, place) in EVIDENCE[stage] {
        let files = files_of(place);
        replies.extend(files.iter().map(|file| write(&format!("lamp/{file}"), &story(file))));
        replies.push(evidence(criterion, &files));
    }
    replies
}

fn whole(stage: usize) -> Vec<Reply> {
    work(stage).into_iter().chain([validate(), action("pass")]).collect()
}

/// The arguments for `task` that a mission has given the model.
fn batch_in(request: &Request) -> Value {
    let text = request.text().replace("\\\\", "\0").replace("\\\"", "\"").replace('\0', "\\");
    let batch = &text[text.find(r#"{"context""#).unwrap()..];
    serde_json::Deserializer::from_str(batch).into_iter().next().unwrap().unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn program(name: &str, args: &[&str], folder: PathBuf) -> Run {
    Run::from(Command::new(name).args(args).current_dir(folder).output().unwrap()).succeeds()
}

#[test]
#[ignore = "needs bun and unzip"]
fn its_parts_pass_their_tests() {
    passes_under_bun("./tests/pom");
}

#[test]
#[ignore = "needs bun and unzip"]
fn a_story_goes_through_nine_stages_with_a_kill_on_the_way_and_is_delivered() {
    let studio = Studio::begun();
    let home = &studio.home;
    for stage in 0..7 {
        let results = studio.play("/pom run next", whole(stage));
        assert_says(results.last().unwrap(), &[&format!("Stage {stage}"), "has passed. Checkpoint"]);
    }

    // The kill comes when the chapters are written and recorded, and the revision is not.
    let mut draft = whole(7);
    let rest = draft.split_off(4);
    studio.script(draft.into_iter().chain([Reply::text("LATE").held(Gate::new())]));
    let mut omp = home.command(&[&MODEL[..], &["-p", "-c", "/pom run"]].concat()).spawn().unwrap();
    wait_until("the chapters are recorded", || studio.replies.lock().is_empty());
    omp.kill().unwrap();
    omp.wait().unwrap();
    let status = studio.enter("/pom status").succeeds().stdout;
    assert_says(&status, &["7 of 9 stages passed", "Stage 7 (Draft) is active", "No evidence for revision"]);
    assert!(!status.contains("No evidence for manuscript"), "{status}");
    assert_says(studio.play("Go on.", rest).last().unwrap(), &["has passed"]);

    // A new session, in the project's own folder, has only the files to go by.
    let mut elsewhere = home.command(&[&MODEL[..], &["-p", "/pom status"]].concat());
    let run = Run::from(elsewhere.current_dir(home.project.join("lamp")).output().unwrap()).succeeds();
    assert_says(&run.stdout, &["8 of 9 stages passed", "Stage 8 (Delivery) is pending"]);
    assert_eq!(run.stderr, "");

    let export = Reply::call("pom_export", json!({"kind": "final"}));
    let delivery = work(8).into_iter().chain([action("pass"), export, validate(), action("pass")]);
    let results = studio.play("/pom run", delivery.collect());
    assert_says(&results[4], &["has not passed", "lamp-final.zip does not exist"]);
    assert_says(&results[7], &["Stage 8 (Delivery) has passed"]);
    assert_eq!(studio.statuses(), ["complete"; 9]);
    assert_says(&studio.enter("/pom export final").succeeds().stdout, &["is sound"]);
    assert_says(&studio.enter("/pom check all").succeeds().stdout, &["PASS: all"]);

    let zip = home.project.join("lamp/07_exports/lamp-final.zip");
    let zip = zip.to_str().unwrap();
    assert_says(&program("unzip", &["-t", zip], home.root.clone()).stdout, &["No errors detected"]);
    program("unzip", &["-q", zip, "-d", "sent"], home.root.clone());
    let sums = program("sha256sum", &["--strict", "-c", "00_admin/SHA256SUMS.txt"], home.root.join("sent/lamp"));
    assert_says(&sums.stdout, &["03-the-mirror.md: OK", "content/bible/Mara Voss.md: OK", "manuscript.md: OK"]);

    let branches = git(home, "-C lamp branch --list pom/* --format=%(refname:short):%(subject)");
    assert_eq!(branches.lines().count(), 9);
    assert_says(&branches, &["pom/stage-0-init:Pass stage 0: Brief", "pom/stage-8-delivery:Pass stage 8"]);
    assert_eq!(studio.server.rejections(), [""; 0]);
}

#[test]
#[ignore = "needs bun"]
fn each_condition_of_the_gate_refuses_by_itself_and_the_guards_hold() {
    let studio = Studio::begun();
    let home = &studio.home;
    home.write("outside.txt", "not the project's");
    let brief = [BRIEF.to_owned()];
    let blocker = |name, summary| Reply::call("pom_stage", json!({"action": name, "summary": summary}));
    let only = |refusal: &str, condition: &str| {
        assert_says(refusal, &["has not passed", condition]);
        assert_eq!(refusal.matches("\n- ").count(), 1, "{refusal}");
    };

    let all = studio.play("Pass it.", vec![action("pass"), evidence("premise", &brief)]);
    assert_says(&all[0], &["is not running", "for premise", "for limits", "no validation report", "brief.md has not"]);
    assert_says(&all[1], &["No stage is running"]);
    studio.enter("/pom run 2").fails_with("must wait for: Stage 0 (Brief), Stage 1 (Genre)");

    let results = studio.play(
        "/pom run",
        vec![
            write("lamp/01_planning/brief.md", "A keeper."),
            evidence("premise", &["../outside.txt".into()]),
            evidence("premise", &brief),
            validate(),
            action("pass"),
            evidence("limits", &brief),
            blocker("block", "Who is the reader?"),
            action("pass"),
            bash("rm -rf lamp"),
            write(STATE, "{}"),
        ],
    );
    assert_says(&results[1], &["../outside.txt leads out of the project"]);
    only(&results[4], "No evidence for limits");
    only(&results[7], "The blocker b1 is open: Who is the reader?");
    assert_says(&results[8], &["There is no tool `bash`"]);
    assert_says(&results[9], &["Only POM writes"]);
    studio.enter("/pom run 3 --resolve=Children").fails_with("must wait");
    studio.enter("/pom run").fails_with("is blocked by b1");
    studio.enter("/pom hive").fails_with("is blocked by b1");

    studio.enter("/pom tools full").succeeds();
    home.write("lamp/content/mine.md", "[[Nowhere]]");
    let results = studio.play("/pom run --resolve=Adults", vec![action("pass"), bash("rm -rf lamp"), validate()]);
    only(&results[0], "the link to Nowhere leads to no file");
    assert_says(&results[1], &["POM blocks commands"]);
    // The stop guard has sent the model back once, and let go when nothing changed.
    assert_eq!(last(&studio.server).text().matches("Stage 0 (Brief) is still open").count(), 1);

    studio.enter("What is a premise?").succeeds();
    assert_eq!(last(&studio.server).text().matches("Stage 0 (Brief) is still open").count(), 1);

    home.write("lamp/content/mine.md", "[[index]]");
    let results = studio.play("Again.", vec![action("pass"), validate()]);
    only(&results[0], "The last report on this stage failed");
    studio.enter("/pom run --pause").succeeds();
    only(&studio.play("Again.", vec![action("pass")])[0], "is not running");
    assert_says(&studio.play("/pom run", vec![action("pass")])[0], &["has passed"]);

    home.write("lamp/01_planning/brief.md", "\u{feff}A keeper, by the writer.\r\n");
    assert_says(&studio.enter("/pom check files").succeeds().stdout, &["FAIL", "brief.md has changed"]);
    assert_says(&studio.enter("/pom evidence --accept").succeeds().stdout, &["brief.md is at 1.0.1"]);
    assert_says(&studio.enter("/pom check files").succeeds().stdout, &["PASS"]);
}

#[test]
#[ignore = "needs bun"]
fn damaged_files_are_named_and_left_and_an_old_session_undoes_nothing() {
    let studio = Studio::begun();
    let home = &studio.home;
    let first = home.journals().remove(0);
    studio.script(whole(0));
    headless(home, &["/pom new Lamp", "/pom run"]).succeeds();
    let resumed = headless(home, &["-r", first.to_str().unwrap(), "/pom status"]).succeeds();
    assert_says(&resumed.stdout, &["1 of 9 stages passed"]);

    let torn = home.read(STATE)[..200].to_owned();
    home.write(STATE, &torn);
    studio.enter("/pom run").fails_with("project_state.json is damaged, and is left as it is");
    headless(home, &["/pom new Lamp"]).fails_with("is damaged");
    assert_eq!(home.read(STATE), torn);
    git(home, "-C lamp restore 00_admin/project_state.json");

    home.write("lamp/.git/MERGE_HEAD", "");
    assert_says(&studio.enter("/pom run").succeeds().stderr, &["Git made no checkpoint: a merge"]);

    home.write(home.agent.join("pom.json"), r#"{"stopGuard": "yes"}"#);
    headless(home, &["/pom new Lamp"]).fails_with("Invalid POM setting");
    headless(home, &["/pom settings stopGuard false", "/pom new Lamp"]).succeeds();
    home.write("notes/mine.md", "mine");
    headless(home, &["/pom new Notes"]).fails_with("is not empty, and is no POM project");
    studio.enter("/pom check --all").fails_with("There is no --all");
}

#[test]
#[ignore = "needs bun"]
fn a_new_session_finds_the_project_under_its_folder_and_asks_among_several() {
    let studio = Studio::new();
    let home = &studio.home;
    headless(home, &["/pom run"]).fails_with("There is no POM project here");
    headless(home, &["/pom new Lamp"]).succeeds();
    headless(home, &["Hello."]).succeeds();
    assert!(!last(&studio.server).tool_names().contains(&"pom_stage".into()));
    assert_says(studio.play("/pom run", whole(0)).last().unwrap(), &["has passed"]);

    std::fs::rename(home.project.join("lamp"), home.project.join("My Book")).unwrap();
    headless(home, &["/pom new Bell"]).succeeds();
    headless(home, &["/pom run"]).fails_with("Here are My Book, bell");
    assert_says(&headless(home, &["/pom new My Book", "/pom status"]).succeeds().stdout, &["1 of 9 stages passed"]);
}

#[test]
#[ignore = "needs bun"]
fn two_sessions_at_once_lose_none_of_each_others_records() {
    const EACH: usize = 40;
    let server = Server::new(|request| {
        let owner = if request.text().contains("ANN") { "ann" } else { "ben" };
        match request.tool_results().len() {
            EACH => Reply::text("DONE"),
            done => Reply::call("pom_artifact", json!({"action": "register", "paths": [format!("{owner}{done}.md")]})),
        }
    });
    let home = installed(&server);
    headless(&home, &["/pom new Lamp"]).succeeds();
    for number in 0..EACH {
        home.write(format!("lamp/ann{number}.md"), "Hers");
        home.write(format!("lamp/ben{number}.md"), "His");
    }
    std::thread::scope(|scope| {
        for owner in ["ANN", "BEN"] {
            let home = &home;
            scope.spawn(move || headless(home, &["/pom status", owner]).succeeds());
        }
    });
    assert_eq!(home.read("lamp/00_admin/artifact_manifest.json").matches("sha256").count(), 2 * EACH);
}

#[test]
#[ignore = "needs bun"]
fn a_stage_that_is_compacted_in_mid_run_gets_its_guidance_back() {
    let mut is_compacted = false;
    let mut steps_since = 0;
    let server = Server::new(move |request| {
        if asks_for_summary(request) {
            is_compacted = true;
            return Reply::text(NOTES);
        }
        steps_since += usize::from(is_compacted);
        match steps_since {
            0 => write("lamp/05_research/oil.md", &words(3000)),
            1 | 2 => Reply::call("pom_state", json!({"action": "get"})),
            _ => Reply::text("DONE"),
        }
    });
    let home = installed(&server);
    let limits = "thresholdTokens: 12000, keepRecentTokens: 100";
    home.configure(&format!("compaction: {{methodOrder: [soft], asyncEnabled: false, {limits}}}"));
    headless(&home, &["/pom settings stopGuard false", "/pom new Lamp", "/pom run"]).succeeds();
    let requests = server.requests();
    let copies: Vec<_> =
        requests[requests.len() - 3..].iter().map(|it| it.text().matches("id=stage-run").count()).collect();
    assert_eq!(copies, [0, 1, 1]);
}

#[test]
#[ignore = "needs bun"]
fn the_stop_guard_leaves_a_model_that_plans_alone() {
    let studio = Studio::begun();
    studio.script([Reply::text("EARLY"), Reply::text("STILL"), Reply::text("PLANNED")]);
    let mut terminal = Terminal::open(&studio.home, &MODEL);
    terminal.runs("/pom run", "STILL");
    terminal.runs("/plan the brief", "PLANNED");
    assert_eq!(last(&studio.server).text().matches("is still open").count(), 1);
}

#[test]
#[ignore = "needs bun"]
fn in_the_terminal_a_stage_is_routed_and_shown_and_follows_the_branch() {
    let studio = Studio::new();
    studio.home.configure("modelRoles: {default: chat/m, plan: responses/m}");
    studio.script([Reply::text("PLAIN"), Reply::text("EARLY").thinking("Nothing to do.")]);
    studio.script(whole(0).into_iter().chain([Reply::text("BRIEFED"), Reply::text("AFTER")]));
    let mut terminal = Terminal::open(&studio.home, &MODEL);
    terminal.runs("Hello.", "PLAIN");
    terminal.enter("/pom new Lamp", "○ init ○ genre");
    terminal.wait_for("Began Lamp");
    terminal.press("\x1bp");
    terminal.wait_for("premise: no evidence");
    terminal.press("r");
    terminal.wait_for("BRIEFED");
    terminal.wait_until_idle();
    for shown in ["↳ ◇ Brief", "is still open", "★ Stage 0 (Brief) has passed", "✓ init ○ genre", "1/9 passed"]
    {
        terminal.wait_for(shown);
    }
    assert!(!terminal.text().contains("pom:fragment"));
    terminal.enter("/pom tools", "Profile full");
    terminal.runs("Thanks.", "AFTER");

    let requests = studio.server.requests();
    let [plain, staged, .., passing, after] = &requests[..] else { panic!() };
    let has = |request: &Request, tool: &str| request.tool_names().contains(&tool.into());
    assert!(!has(plain, "pom_stage") && !plain.system().contains("pom:fragment"));
    assert_eq!((&*staged.path, &*after.path), ("/v1/responses", "/v1/chat/completions"));
    assert!(has(staged, "pom_stage") && !has(staged, "bash") && has(after, "bash") && passing.extends(staged));
    assert_says(&staged.system(), &["id=core-law source=bundled", "Mode: autopilot"]);
    assert_says(&staged.text(), &["lamp/01_planning/brief.md", "id=stage-run", "id=craft-positioning"]);

    terminal.enter("/pom theme parchment", "pom-parchment is on");
    terminal.enter("/tree", "omp: AFTER");
    terminal.enter("EARLY", "A number or Enter chooses");
    terminal.press("1");
    terminal.wait_for("▶ init ○ genre");
    terminal.enter("/pom status", "Stage 0 (Brief) is active");
    assert_eq!(studio.statuses()[0], "active");

    // A move in the tree may have dropped the guidance, so it is given again, but only once.
    studio.script([Reply::text("WAIT"), Reply::text("ONE"), Reply::text("WAIT"), Reply::text("TWO")]);
    terminal.runs("/pom run", "ONE");
    terminal.runs("/pom run", "TWO");
    let text = last(&studio.server).text();
    assert_eq!([text.matches("id=stage-run").count(), text.matches("These still hold").count()], [2, 1]);
}

#[test]
#[ignore = "needs bun"]
fn a_hive_is_one_batch_of_its_own_agents_and_is_watched_over_irc() {
    let seen = Gate::new();
    let held = seen.clone();
    let server = Server::new(move |request| {
        let results = request.tool_results();
        let name = if request.raw.contains("You are PlotArchitect") { "Plot" } else { "Rights" };
        match (request.tool_names().contains(&"yield".into()), results.len()) {
            (false, 0) => Reply::call("task", batch_in(request)),
            (false, _) => Reply::text("REPORTED"),
            (true, 0) => Reply::call("irc", json!({"op": "broadcast", "message": format!("ALERT {name} saw soot")}))
                .and_call("pom_validate", json!({"scope": "quick"}))
                .and_call("write", json!({"path": STATE, "content": "{}"})),
            (true, _) => Reply::text(results[1..].join(" / ")).held(&held),
        }
    });
    let home = installed(&server);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("/pom new Lamp", "Began Lamp");
    terminal.enter("/pom hive review", "irc: ALERT Plot saw soot");
    for shown in ["irc: ALERT Rights saw soot", "⬡ PlotArchitect, RightsReviewer", "hive running"] {
        terminal.wait_for(shown);
    }
    seen.open();
    terminal.wait_for("hive complete");
    terminal.wait_for("REPORTED");
    terminal.wait_until_idle();
    assert_says(&last(&server).tool_results()[0], &["(pom-rights-reviewer)", "PASS: quick", "Only POM writes"]);
    let events = json_lines(&home.read("lamp/06_ledgers/events.jsonl"));
    let count = |event: &str| events.iter().filter(|it| it["event"] == format!("native.{event}")).count();
    assert_eq!(["task.started", "irc.send", "irc.result", "task.finished"].map(count), [1, 2, 2, 1]);
    terminal.enter("/pom swarm", "Wrote lamp/00_admin/swarms/s0-");
}

#[test]
#[ignore = "needs bun"]
fn a_hive_in_the_background_is_seen_to_end_and_the_stop_guard_then_speaks() {
    let gate = Gate::new();
    let held = gate.clone();
    let server = Server::new(move |request| {
        if request.tool_names().contains(&"yield".into()) {
            return Reply::text("No fault.").held(&held);
        }
        if !request.tool_results().is_empty() {
            return Reply::text("WAITING");
        }
        let mut batch = batch_in(request);
        batch["async"] = true.into();
        Reply::call("task", batch)
    });
    let home = installed(&server);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("/pom new Lamp", "Began Lamp");
    terminal.enter("/pom hive review", "WAITING");
    terminal.wait_for("hive background");
    assert!(!terminal.text().contains("is still open"));
    gate.open();
    terminal.wait_for("hive complete");
    terminal.wait_for("is still open");
}

#[test]
#[ignore = "needs omp 18"]
fn the_same_package_completes_a_stage_under_omp_18() {
    let studio = Studio::new();
    studio.script([action("inspect"), action("pass")].into_iter().chain(whole(0)));
    studio.script([Reply::call("pom_export", json!({"kind": "checkpoint"}))]);
    // Under `-p`, omp 18 does not wait for a run that a command starts.
    let mut terminal = reference_terminal(&studio.home, &[&MODEL[..], &["--yolo", "/pom new Lamp"]].concat());
    // It may draw over rows of its transcript, so only the rows below are waited for.
    terminal.wait_for("POM: ready to run");
    terminal.press("/pom run next");
    terminal.wait_for("/pom run next");
    terminal.enter("", "1/9 passed");
    wait_until("the export is answered", || last(&studio.server).tool_results().len() == 9);
    drop(terminal);
    let request = last(&studio.server);
    let results = request.tool_results();
    assert_says(&results[1], &["has not passed"]);
    assert_says(&results[7], &["Stage 0 (Brief) has passed. Checkpoint"]);
    assert_says(&results[8], &["is sound"]);
    assert_says(&request.raw, &["id=core-law", "pom-drafter"]);
    assert_eq!(studio.statuses()[0], "complete");
    assert_says(&studio.enter("/pom status").succeeds().stdout, &["1 of 9 stages passed"]);
}
