//! What runs in the background, leaving, and the keys that act on a run.

use super::*;
use crate::protocol::monitor::{Signal, Update, Worker, WorkerId, WorkerState};
use crate::protocol::report::AgentRow;

fn with_workers(size: Size) -> Rig {
    let mut rig = Rig::new(size);
    rig.event(Event::Jobs(vec!["npm run dev".into(), "make watch".into()]));
    let (name, activity) = ("Scout".into(), "thinking".into());
    rig.event(Event::Agents(vec![AgentRow {
        name,
        depth: 0,
        activity,
        tokens: 0,
        cost: 0.0,
        is_cost_estimated: false,
    }]));
    rig
}

fn has_left(rig: &mut Rig) -> bool {
    !rig.take(|op| matches!(op, Op::Leave(_) | Op::Request(..)).then_some(())).is_empty()
}

#[test]
fn every_way_out_first_says_what_it_would_end() {
    for (draft, key) in [("", Action::ExitOrDelete), ("", Action::Clear), ("/quit ", Action::Submit)] {
        for size in [STANDARD, TINY] {
            let mut rig = with_workers(size);
            assert!(size == TINY || rig.text().contains(" · 2 jobs, 1 agent · "), "{}", rig.text());
            rig.type_text(draft);
            rig.press(key);
            assert!(!has_left(&mut rig) && rig.text().contains("again"), "{}", rig.text());
            if size == STANDARD && key == Action::ExitOrDelete {
                insta::assert_snapshot!(rig.text());
            }
            rig.press(key);
            assert!(has_left(&mut rig));
        }
    }
    let mut guest = with_workers(STANDARD);
    guest.event(Event::Unowned);
    guest.press(Action::ExitOrDelete);
    assert!(has_left(&mut guest));
}

#[test]
fn esc_twice_opens_the_tree_only_if_neither_had_anything_to_stop() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    rig.press(Action::Interrupt);
    rig.event(Event::AgentEnd { resumes: false });
    rig.press(Action::Interrupt);
    rig.pause();
    rig.press(Action::Interrupt);
    assert!(!has_left(&mut rig));
    rig.press(Action::Interrupt);
    assert_eq!(rig.submitted().0, "/tree mine");
}

#[test]
fn the_title_has_the_name_and_whether_the_session_works_or_waits() {
    let mut rig = Rig::new(STANDARD);
    assert_eq!(rig.app.window_title(), "Ready: app - omp");
    rig.event(Event::Status(Status { title: "Trim the wick".into(), ..Status::default() }));
    rig.event(Event::AgentStart);
    assert_eq!(rig.app.window_title(), "Working: Trim the wick - omp");
    let question = rig.approve(long_diff());
    assert_eq!(rig.app.window_title(), "Needs you: Trim the wick - omp");
    rig.event(Event::Closed(question));
    assert_eq!(rig.app.window_title(), "Working: Trim the wick - omp");
}

fn worker(id: WorkerId, name: &str, state: WorkerState, facts: &str) -> Worker {
    Worker { id, name: name.into(), depth: 0, state, facts: facts.into(), takes_input: state == WorkerState::Running }
}

#[test]
fn the_roster_is_live_and_esc_goes_back_one_level_and_stops_nothing() {
    let scout = || WorkerId::Agent("Scout".into());
    for size in [STANDARD, TINY] {
        let mut rig = Rig::new(size);
        let id = rig.put(Dialog::Monitor("Jobs".into()), false);
        let feed = |rig: &mut Rig, update| rig.event(Event::Fed(id, Feed::Monitor(update)));
        let mut workers = vec![
            worker(WorkerId::Job(1), "1 make", WorkerState::Failed, "exited with code 2"),
            worker(WorkerId::Job(2), "2 npm run dev", WorkerState::Running, "12s"),
            worker(scout(), "Scout", WorkerState::Running, "scout · thinking"),
        ];
        feed(&mut rig, Update::Roster(workers.clone()));
        feed(&mut rig, Update::Output(WorkerId::Job(2), "starting\nListening".into()));
        let jobs = rig.text();
        assert!(jobs.contains("› ○ 2 npm run dev"), "{jobs}");

        rig.press(Action::Down);
        rig.press(Action::Submit);
        workers.insert(2, worker(WorkerId::Job(3), "3 sleep", WorkerState::Running, "0s"));
        feed(&mut rig, Update::Roster(workers));
        let messages = json!([
            {"role": "user", "content": "Look around"},
            {"role": "assistant", "content": [{"type": "text", "text": "It is **dark**."}]},
        ]);
        let messages = serde_json::from_value(messages).unwrap();
        feed(&mut rig, Update::Transcript { of: scout(), kept: 0, messages });
        rig.type_text("sgo on");
        assert!(rig.text().contains("It is dark."), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(format!("{jobs}{}", rig.text()));
        }
        rig.press(Action::Submit);
        rig.type_text("s");
        for _ in 0..3 {
            assert!(rig.terminal.screen().alternate_screen());
            rig.press(Action::Interrupt);
        }
        let signals =
            [Signal::Follow(WorkerId::Job(2)), Signal::Follow(scout()), Signal::Tell(scout(), "go on".into())];
        let expected: Vec<_> =
            signals.map(|signal| Some(Response::Monitor(signal))).into_iter().chain([None]).collect();
        assert_eq!(rig.responses(id), expected);
        assert!(rig.has_sent_nothing());
    }
}

#[test]
fn a_plan_is_markdown_and_its_keys_fit() {
    for size in [STANDARD, TINY] {
        let mut rig = Rig::new(size);
        let actions = [('a', "approves"), ('f', "approves, in a fresh context"), ('e', "edits"), ('r', "rejects")];
        let plan = Document { title: "Plan".into(), form: Form::Markdown, ..Document::default() };
        let id = rig.put(Dialog::Read(plan.with_actions(&actions)), false);
        rig.event(Event::Fed(id, Feed::Text("# Trim\n1. Cut **it**\n\n```sh\nmake\n```".into())));
        assert!(rig.text().contains("1. Cut it") && rig.text().contains("a approves"), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(rig.text());
        }
    }
}

#[test]
fn a_commands_clock_leaves_out_an_approval_but_not_a_look_at_a_panel() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    let call = json!({"id": "1", "name": "bash", "arguments": {"command": "sleep 100"}});
    rig.event(Event::ToolStart(serde_json::from_value(call).unwrap()));
    rig.app.transcript.start_shell("sleep 200", false, rig.now);

    let approval = rig.approve(Preview::Command("sleep 100".into()));
    rig.pause();
    rig.press(Action::Submit);
    rig.event(Event::Closed(approval));
    rig.pause();
    assert!(rig.text().contains("sleep 100 · 2s"), "{}", rig.text());

    let panel = rig.pick();
    rig.pause();
    rig.press(Action::Interrupt);
    rig.event(Event::Closed(panel));
    assert!(rig.text().contains("sleep 100 · 4s"), "{}", rig.text());
    assert!(rig.text().contains("sleep 200 · 6s"), "{}", rig.text());
}
