//! Three actors take turns at random: our calls, a user who saves between them, and a second session. Each line that
//! anyone writes is unique and names its author. `OMP_ACTOR_SEEDS` sets the number of rounds.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const ACTORS: [&str; 3] = ["ours", "user", "second"];
const START: &str =
    "git init -qb main; mkdir ours user second ~/outside; seq 30 > shared; seq 30 | sed s/^/#/ > .gitignore
    for who in ours user second; do for name in a b c.local; do echo start-$who-$name > $who/$name; done; done
    git add ours/a user/a second/a shared .gitignore; git commit -qm one; git branch other
    echo start-outside > ~/outside/file; sleep 0.02";

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("OMP_ACTOR_SEEDS").map_or(24, |count| count.parse().unwrap())
}

struct Action {
    script: String,
    /// Empty unless a file tool could do it.
    files: Vec<String>,
}

struct Dice {
    random: Rng,
    lines: usize,
    /// Whether all three go for the same files.
    is_crowded: bool,
}

impl Dice {
    fn name(&mut self, actor: &str) -> String {
        let folder = if self.is_crowded { self.random.choice(ACTORS).unwrap() } else { actor };
        format!("{folder}/{}", self.random.choice(["a", "b", "c.local", "d", "in/e"]).unwrap())
    }

    fn action(&mut self, actor: &str) -> Action {
        self.lines += 1;
        let line = format!("{actor}-{}", self.lines);
        let [one, other] = [(); 2].map(|()| self.name(actor));
        // Each has a row of its own in the two files that all of them edit.
        let row = ACTORS.iter().position(|it| *it == actor).unwrap() * 10 + 5;
        let (script, files) = match self.random.usize(..if actor == "ours" { 13 } else { 10 }) {
            0 | 1 => (format!("mkdir -p $(dirname {one}); echo {line} > {one}"), vec![one]),
            2 => (format!("echo {line} >> {one}"), vec![one]),
            3 => (format!("mv {one} {other}"), vec![one, other]),
            4 => (format!("rm {one}"), vec![one]),
            5 => (format!("sed -i '{row}s/.*/{line}/' shared"), vec!["shared".into()]),
            6 => (format!("sed -i '{row}s/.*/*.local/' .gitignore"), vec![".gitignore".into()]),
            7 => (format!("sed -i '{row}s,.*,/{actor}/in/e,' .gitignore"), vec![".gitignore".into()]),
            8 => (format!("cp {one} {other}"), vec![]),
            9 => (format!("git add -f {one}"), vec![]),
            10 => (format!("mv ~/outside/file {one}"), vec![]),
            11 => (format!("git mv {one} {other}"), vec![]),
            _ => {
                let gentle = ["commit -qm x ours", "checkout -qB made", "reset -q --soft other", "rm -rqf ours"];
                let harsh = ["reset -q --hard", "checkout -qf other", "clean -qfdx", "stash -qu", "commit -qam x"];
                let choices = if self.is_crowded { &harsh[..] } else { &gentle };
                (format!("git {}", self.random.choice(choices).unwrap()), vec![])
            }
        };
        Action { script, files }
    }
}

fn act(session: &Place, Action { script, files }: &Action, prefers_tool: bool) {
    match files.iter().map(String::as_str).collect::<Vec<_>>() {
        names if prefers_tool && !names.is_empty() => session.file_tool(&names, script),
        _ => session.command(script),
    }
}

/// Plays two turns of ours. `others` is called with each action of the other two, and does it. Returns the turns' ids
/// and the story, for a failure's message.
fn play(place: &Place, dice: &mut Dice, mut others: impl FnMut(&str, &mut dyn FnMut())) -> (Vec<String>, String) {
    let second = place.session_in(".");
    let mut story = String::new();
    let mut ids = Vec::new();
    for _ in 0..2 {
        ids.push(place.begin_turn());
        for _ in 0..8 {
            let actor = dice.random.choice(["ours", "ours", "user", "second"]).unwrap();
            let action = dice.action(actor);
            let prefers_tool = dice.random.bool();
            story += &format!("\n{actor}{}: {}", if prefers_tool { " by tool" } else { "" }, action.script);
            match actor {
                "ours" => act(place, &action, prefers_tool),
                "user" => others(&action.script, &mut || drop(place.sh(&action.script))),
                _ => {
                    // Its file tools may write in the middle of a command of ours.
                    let ours = (prefers_tool && !action.files.is_empty()).then(|| place.begin_command("wait"));
                    others(&action.script, &mut || drop(second.turn_of(|| act(&second, &action, prefers_tool))));
                    if let Some(ours) = ours {
                        ours.end();
                    }
                }
            }
        }
        place.tracker.end_turn().unwrap();
    }
    (ids, story)
}

/// A twin, in which only the other two act, says exactly what must be left.
#[test]
fn after_undo_it_is_as_if_only_the_others_had_acted() {
    for seed in seeds() {
        let place = Place::with(Settings::default(), seed % 3 > 0, START);
        let twin = Place::new(START);
        let head = place.sh("git symbolic-ref HEAD; git for-each-ref refs/heads");
        let mut dice = Dice { random: Rng::with_seed(seed), lines: 0, is_crowded: false };
        let (ids, story) = play(&place, &mut dice, |script, act| {
            act();
            twin.sh(script);
        });
        assert_eq!(place.take_back(&ids).left, NOTHING, "seed {seed}{story}");
        assert_eq!(place.picture(), twin.picture(), "seed {seed}{story}");
        assert_eq!(place.sh("git ls-files -s"), twin.sh("git ls-files -s"), "seed {seed}{story}");
        assert_eq!(place.sh("git symbolic-ref HEAD; git for-each-ref refs/heads"), head, "seed {seed}{story}");
    }
}

/// Each as often as it occurs.
fn lines_in(place: &Place, folders: &str) -> Vec<String> {
    let all = place.sh(&format!("grep -rhE '^(start|ours|user|second)-' --exclude-dir=.git {folders}"));
    all.lines().map(String::from).collect()
}

#[test]
fn where_all_three_touch_the_same_files_nothing_is_lost() {
    let mut undone = 0;
    for seed in seeds() {
        let place = Place::with(Settings::default(), seed % 3 > 0, START);
        let in_files = || lines_in(&place, ". ~/outside");
        let mut dice = Dice { random: Rng::with_seed(seed), lines: 0, is_crowded: true };
        // What was there or what the others wrote, unless they themselves removed it from a file.
        let mut owed = BTreeSet::from_iter(in_files());
        let (ids, story) = play(&place, &mut dice, |_, act| {
            let before = in_files();
            act();
            let after = in_files();
            let count = |lines: &[String], line: &String| lines.iter().filter(|other| *other == line).count();
            owed.retain(|line| count(&after, line) >= count(&before, line));
            owed.extend(after.into_iter().filter(|line| !before.contains(line)));
        });
        let before = in_files();
        let plan = place.plan(&ids, &[]).or_else(|refusal| {
            assert!(refusal.is::<GitRefusal>(), "seed {seed}: {refusal:#}{story}");
            place.plan(&ids, &[".git"])
        });
        let result = place.carry_out(&plan.unwrap());
        let after = in_files();
        let anywhere = lines_in(&place, &format!(". ~/outside {}", result.set_aside.display()));
        let lost: Vec<_> = owed.iter().chain(&before).filter(|line| !anywhere.contains(line)).collect();
        assert!(lost.is_empty(), "seed {seed} lost {lost:?}{story}");
        if result.left.iter().all(|left| !left.starts_with('!')) {
            undone += 1;
            let taken: Vec<_> = owed.iter().filter(|line| !after.contains(line)).collect();
            assert!(taken.is_empty(), "seed {seed} took {taken:?}{story}");
        }
    }
    assert!(undone > 0);
}
