//! Kinds of subagent: the user's and the project's Markdown files, then the built-in ones.

use super::finder::Finder;
use super::found::{Found, Status};
use super::front_matter::FrontMatter;
use super::sources::Kind;

const BUILT_IN: &[(&str, &str)] = &[
    ("task", include_str!("task.md")),
    ("quick_task", include_str!("quick_task.md")),
    ("explore", include_str!("explore.md")),
    ("plan", include_str!("plan.md")),
    ("oracle", include_str!("oracle.md")),
    ("reviewer", include_str!("reviewer.md")),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub name: String,
    pub description: String,
    pub body: String,
    /// `None` for all that its parent has.
    pub tools: Option<Vec<String>>,
    /// To try in order. If none is there, it has its parent's.
    pub models: Vec<String>,
    pub thinking: Option<crate::base::thinking::ThinkingLevel>,
    /// The kinds that it may start; `*` is any.
    pub spawns: Vec<String>,
    pub is_read_only: bool,
}

impl Agent {
    fn of(name: &str, matter: FrontMatter) -> Self {
        let tools = Some(matter.list("tools")).filter(|_| matter.has("tools"));
        let has_task = tools.iter().flatten().any(|tool| tool.eq_ignore_ascii_case("task"));
        Self {
            name: name.into(),
            description: super::summary(&matter),
            tools,
            models: matter.list("model").into_iter().filter(|model| model != "inherit").collect(),
            thinking: ["thinkinglevel", "thinking"].iter().find_map(|key| matter.text(key).to_lowercase().parse().ok()),
            spawns: if has_task && !matter.has("spawns") { vec!["*".into()] } else { matter.list("spawns") },
            is_read_only: matter.flag("readonly") == Some(true),
            body: matter.body,
        }
    }
}

pub fn find(finder: &Finder) -> Vec<Found<Agent>> {
    finder.first_wins(Kind::Agent, |candidate, matter| {
        if matter.text("name").is_empty() && matter.text("description").is_empty() {
            return Err(Status::NotInjected("it has no `name` or `description` in its front matter".into()));
        }
        let name = Some(matter.text("name")).filter(|name| !name.is_empty());
        candidate.listing.name = name.as_ref().unwrap_or(&candidate.listing.name).to_lowercase();
        Ok(Agent::of(&candidate.listing.name, matter))
    })
}

pub fn built_in() -> impl Iterator<Item = Agent> {
    BUILT_IN.iter().map(|(name, text)| Agent::of(name, FrontMatter::split((*text).into())))
}
