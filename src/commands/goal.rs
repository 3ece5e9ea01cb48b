//! `/goal`.

use anyhow::{Context, Result, bail, ensure};

use super::caller::Caller;
use super::prompt::{self, Prompt};
use super::proof;
use crate::config::keys;
use crate::conversation::message::{Input, Message};
use crate::features::goal::{Goal, Goals, Status};
use crate::protocol::event::{Delivery, Event, Level};
use crate::session::GOAL;

const USAGE: &str = "Write /goal [--turns N] [--cost DOLLARS] CONDITION [-- COMMAND]";

pub(super) async fn run(caller: &Caller, words: &str) -> Result<()> {
    let settings = &caller.services.options.settings;
    ensure!(settings.get(keys::GOAL_ENABLED), "/goal is switched off by {}.", keys::GOAL_ENABLED.name);
    let agent = caller.agent();
    let goals = agent.goals.as_ref().context("Only the main agent has a goal")?;
    let current = || goals.current().with_context(|| format!("There is no goal. {USAGE}."));
    let say = |text: &str| caller.events.notice(Level::Info, text);
    let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    match (&*first.to_lowercase(), rest.trim()) {
        ("" | "show", "") => {
            let text = goals.current().map_or(format!("There is no goal. {USAGE}."), |goal| goal.describe(settings));
            caller.events.send(Event::Show(text));
        }
        ("pause", "") => {
            let goal = current()?;
            ensure!(goal.status != Status::Complete, "The goal is met already.");
            goals.store(Goal { status: Status::Paused, ..goal })?;
            say("The goal is paused. /goal resume goes on.");
        }
        ("drop", "") => {
            goals.store(Goal { status: Status::Dropped, ..current()? })?;
            say("The goal is dropped.");
        }
        ("resume", "") => {
            let goal = current()?;
            ensure!(goal.status != Status::Complete, "The goal is met already.");
            let has_tokens = goal.token_budget.is_none_or(|budget| goal.used.tokens < budget);
            ensure!(
                has_tokens,
                "The goal has used its token budget. Raise that with /goal budget N, or /goal budget off."
            );
            let goal = Goal { status: Status::Active, used_at_resume: goal.used, idle_turns: 0, ..goal };
            start(caller, goals, goal, "Go on towards the goal.").await?;
        }
        ("budget", value) if !value.contains(' ') => {
            let token_budget = match value {
                "off" => None,
                _ => Some(
                    value.parse().ok().filter(|tokens| *tokens > 0).context("Write /goal budget TOKENS, or off.")?,
                ),
            };
            goals.store(Goal { token_budget, ..current()? })?;
            say(&token_budget
                .map_or("The goal has no token budget.".into(), |it| format!("The goal may use {it} tokens.")));
        }
        (first, rest) => {
            let mut goal = parse(if first == "set" && !rest.starts_with("up ") { rest } else { words })?;
            goal.earlier_receipts = agent.recorder.session().receipt_count();
            goal.earlier_checkpoints = agent.recorder.session().checkpoints().count();
            let objective = goal.objective.clone();
            start(caller, goals, goal, &objective).await?;
        }
    }
    Ok(())
}

async fn start(caller: &Caller, goals: &Goals, mut goal: Goal, text: &str) -> Result<()> {
    let agent = caller.ready_agent().await?;
    ensure!(!agent.features.plan.is_on(), "A goal cannot be pursued in plan mode. Approve the plan, or use /plan off.");
    if let Some(command) = &mut goal.command {
        *command = proof::admitted(caller, command).await?.text;
    }
    let earlier = goals.current().unwrap_or_default();
    let preface = Some(Message::note(GOAL, Goals::briefing(&goal)));
    goals.store(goal)?;
    let typed = Input { text: text.into(), images: Vec::new() };
    let sent = prompt::send(caller, Prompt { typed, expanded: None, preface }, Delivery::Steer).await;
    sent.or_else(|refusal| goals.store(earlier).and(Err(refusal)))
}

fn parse(mut words: &str) -> Result<Goal> {
    let mut goal = Goal { status: Status::Active, ..Goal::default() };
    while let Some(option) = words.strip_prefix("--").filter(|rest| rest.starts_with(char::is_alphabetic)) {
        let (name, rest) = option.split_once([' ', '=']).unwrap_or((option, ""));
        let (value, rest) = rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest, ""));
        let invalid = || format!("--{name} takes a number above 0, and {value:?} is none");
        match name {
            "turns" => goal.max_turns = Some(value.parse().ok().filter(|turns| *turns > 0).with_context(invalid)?),
            "cost" => {
                let dollars = value.trim_start_matches('$').parse::<f64>().ok();
                goal.max_cost =
                    Some(dollars.filter(|dollars| dollars.is_finite() && *dollars > 0.0).with_context(invalid)?);
            }
            _ => bail!("/goal has no option --{name}. {USAGE}."),
        }
        words = rest.trim_start();
    }
    let padded = format!(" {words} ");
    let (objective, command) =
        padded.split_once(" -- ").map_or((words, None), |(text, command)| (text, Some(command.trim())));
    ensure!(command != Some(""), "No command follows `--`. {USAGE}.");
    goal.command = command.map(String::from);
    goal.objective = match (objective.trim(), command) {
        ("", Some(command)) => format!("Make `{command}` pass."),
        ("", None) => bail!("The goal has no condition. {USAGE}."),
        (objective, _) => objective.into(),
    };
    Ok(goal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_come_first_and_the_command_last() {
        let goal = parse("--turns 3 --cost=$1.5 all is well -- cargo test -- --ignored").unwrap();
        assert_eq!((goal.max_turns, goal.max_cost), (Some(3), Some(1.5)));
        assert_eq!((&*goal.objective, goal.command.as_deref()), ("all is well", Some("cargo test -- --ignored")));
        assert_eq!(parse("-- make").unwrap().objective, "Make `make` pass.");
        assert_eq!(parse("the --dim flag works").unwrap().command, None);
        for wrong in ["", "--turns 0 a", "--turns", "--cost nan a", "--fast a", "a --"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
