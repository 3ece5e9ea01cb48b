//! `--live`: one real tool round trip with each role's model. All that is sent is in this file.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::base::dirs::Dirs;
use crate::base::text::{counted, first_line};
use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Part, Reply, StopReason, ToolResult, ToolSpec};
use crate::conversation::thinking::ThinkingLevel;
use crate::frontends::stdio::remark;
use crate::interfaces::health::{Check, Health};
use crate::protocol::event::{Delta, Level};
use crate::provider::registry::{ROLES, Registry};
use crate::provider::{self, Cache, Model, Patience, Progress, Request};

const INSTRUCTIONS: &str = "Use the tools.";
const TASK: &str = "Get the code of the lamp. Then tell me the code, and count from one to twenty in words.";
const TOOL: &str = "get_code";
/// Ten words, each of which is at least one token to any model.
const FILLER: &str = "The old man saw a red boat on the sea. ";
/// Claude and Gemini cache no prefix under 4,096 tokens, and others need less.
const FILLER_COUNT: usize = 420;
/// The filler with its full stops, the tool and the task.
const PADDED_TOKENS: u64 = 5000;
const BARE_TOKENS: u64 = 400;
/// For both replies, with some thinking.
const LIKELY_OUTPUT: u64 = 500;
const MOST_OUTPUT: u64 = 4096;

/// A model, and the roles that lead to it.
struct Subject {
    model: Model,
    /// That of the first role.
    thinking: ThinkingLevel,
    roles: Vec<String>,
}

/// A reply, and how it came.
#[derive(Default)]
struct Observed {
    reply: Reply,
    /// When each piece arrived, from the start of the last attempt.
    pieces: Vec<Duration>,
    /// The reason for each retry or repair.
    retries: Vec<String>,
}

pub async fn examine(dirs: &Dirs, settings: &Settings) -> Vec<Check> {
    let (subjects, mut checks) = subjects(dirs, settings).await;
    if subjects.is_empty() {
        return checks;
    }
    remark(Level::Info, &forecast(&subjects));
    let patience = Patience::from_settings(settings).brief();
    let mut total = 0.0;
    for subject in &subjects {
        remark(Level::Info, &format!("Trying {}…", subject.model.selector()));
        let (verdict, replies) = subject.round_trip(&patience).await;
        let cost: f64 = replies.iter().map(|observed| observed.reply.usage.cost.total).sum();
        total += cost;
        checks.extend(subject.report(verdict, &replies, cost));
        let adjusted = crate::provider::take_notices().into_iter();
        checks.extend(adjusted.map(|notice| Check::new("request", Health::Warning, notice)));
    }
    if subjects.len() > 1 {
        checks.push(Check::new("total cost", Health::Ok, format!("${total:.4}")));
    }
    checks
}

/// Each distinct model once, and an error for each role that has none.
async fn subjects(dirs: &Dirs, settings: &Settings) -> (Vec<Subject>, Vec<Check>) {
    let registry = match Registry::load(dirs, settings, None) {
        Ok((registry, _)) => registry,
        Err(error) => return (Vec::new(), vec![Check::of("providers", Err(error), Health::Error)]),
    };
    let configured = settings.get(keys::MODEL_ROLES);
    let own = configured.keys().map(String::as_str).filter(|role| !ROLES.contains(role));
    let mut subjects: Vec<Subject> = Vec::new();
    let mut failures = Vec::new();
    for role in ROLES.into_iter().chain(own) {
        match registry.select(Some(&format!("@{role}"))).await {
            Ok(selection) => match subjects.iter_mut().find(|it| it.model.selector() == selection.model.selector()) {
                Some(known) => known.roles.push(role.into()),
                None => subjects.push(Subject {
                    model: selection.model,
                    thinking: selection.thinking.unwrap_or_else(|| settings.get(keys::DEFAULT_THINKING_LEVEL)),
                    roles: vec![role.into()],
                }),
            },
            // A role that is not set follows the default, whose failure is said once.
            Err(_) if role != "default" && !configured.contains_key(role) => {}
            Err(error) => failures.push(Check::of(role, Err(error), Health::Error)),
        }
    }
    (subjects, failures)
}

fn forecast(subjects: &[Subject]) -> String {
    let dollars: f64 = subjects.iter().map(Subject::likely_cost).sum();
    let price = if dollars < 0.01 { "under a cent".into() } else { format!("about ${dollars:.2}") };
    let mut text = format!("Sending {} for {price}", counted(2 * subjects.len(), "request"));
    let unpriced = subjects.iter().filter(|subject| !subject.has_price() && !subject.model.local);
    let unpriced: Vec<_> = unpriced.map(|subject| subject.model.selector()).collect();
    if !unpriced.is_empty() {
        text += &format!(", not counting what has no known price ({})", unpriced.join(", "));
    }
    text + ". Nothing of your project is sent."
}

impl Subject {
    fn has_price(&self) -> bool {
        self.model.prices.input > 0.0
    }

    /// A server of one's own caches a prefix of any length, and may take minutes over a long one.
    fn is_padded(&self) -> bool {
        let is_own_server = self.model.local && !self.has_price();
        !is_own_server && Cache::of(&self.model) != Cache::Off && self.model.context_window >= 3 * PADDED_TOKENS
    }

    /// If the cache is missed.
    fn likely_cost(&self) -> f64 {
        let prices = &self.model.prices;
        let prompt = if self.is_padded() { PADDED_TOKENS } else { BARE_TOKENS };
        (2.0 * prompt as f64 * prices.input.max(prices.cache_write) + LIKELY_OUTPUT as f64 * prices.output) / 1e6
    }

    /// How it went, and the replies that it took.
    async fn round_trip(&self, patience: &Patience) -> ((Health, String), Vec<Observed>) {
        let system = match self.is_padded() {
            true => format!("Ignore this padding: {}\n\n{INSTRUCTIONS}", FILLER.repeat(FILLER_COUNT)),
            false => INSTRUCTIONS.into(),
        };
        let properties = json!({"thing": {"type": "string", "enum": ["lamp"]}});
        let parameters = json!({"type": "object", "properties": properties, "required": ["thing"]});
        let request = Request {
            model: &self.model,
            system: &system,
            tools: &[ToolSpec { name: TOOL.into(), description: "Get the code of a thing.".into(), parameters }],
            messages: &[],
            thinking: self.thinking,
            session_id: &uuid::Uuid::now_v7().to_string(),
            max_tokens: Some(MOST_OUTPUT),
            allow_calls: true,
        };
        let mut messages = vec![Arc::new(Message::user(vec![Part::text(TASK)]))];
        let first = observe(Request { messages: &messages, ..request }, patience).await;
        if let Some(problem) = problem_with_call(&first.reply) {
            return ((Health::Error, problem), vec![first]);
        }

        // The model cannot guess it, so to say it is to have read the result.
        let code = fastrand::u32(1000..10_000).to_string();
        messages.push(Arc::new(Message::Assistant(first.reply.clone())));
        for call in first.reply.calls() {
            let result = ToolResult { is_error: false, ..ToolResult::error(call, format!("The code is {code}.")) };
            messages.push(Arc::new(Message::ToolResult(result)));
        }
        let second = observe(Request { messages: &messages, ..request }, patience).await;
        (judge_follow_up(&second.reply, &code), vec![first, second])
    }

    fn report(&self, (status, verdict): (Health, String), replies: &[Observed], cost: f64) -> Vec<Check> {
        let selector = self.model.selector();
        let check = |aspect: &str, (status, message)| Check::new(format!("{selector} {aspect}"), status, message);
        let mut checks =
            vec![check("roles", (Health::Ok, self.roles.join(", "))), check("tool call", (status, verdict))];
        let answered: Vec<_> = replies.iter().filter(|observed| !observed.reply.failed()).collect();
        for reason in answered.iter().flat_map(|observed| &observed.retries) {
            checks.push(check("retry", (Health::Warning, reason.clone())));
        }
        if let Some(longest) = answered.iter().max_by_key(|observed| observed.pieces.len()) {
            checks.extend(streaming(longest).map(|finding| check("streaming", finding)));
        }
        if let [_, follow_up] = answered[..] {
            checks.push(check("cache", self.caching(&follow_up.reply)));
        }
        if !answered.is_empty() {
            checks.push(check("cost", self.spending(replies, cost)));
        }
        checks
    }

    fn caching(&self, follow_up: &Reply) -> (Health, String) {
        let usage = &follow_up.usage;
        let prompt = usage.prompt();
        if usage.cache_read > 0 {
            (Health::Ok, format!("the follow-up read {} of its {prompt} tokens from the cache", usage.cache_read))
        } else if Cache::of(&self.model) == Cache::Off {
            (Health::Absent, format!("{} is none", keys::CACHE_RETENTION.name))
        } else if !self.is_padded() {
            (Health::Absent, "no hit was reported, for a prompt that is too short for a hosted cache".into())
        } else {
            let advice = "Some caches miss now and then, so try again. If it stays so, long sessions pay in full for \
                          each step: check whether the provider or a gateway supports caching";
            (Health::Warning, format!("none of the follow-up's {prompt} tokens came from the cache. {advice}"))
        }
    }

    fn spending(&self, replies: &[Observed], cost: f64) -> (Health, String) {
        let input: u64 = replies.iter().map(|observed| observed.reply.usage.prompt()).sum();
        let output: u64 = replies.iter().map(|observed| observed.reply.usage.output).sum();
        let tokens = format!("{input} tokens in and {output} out");
        if input == 0 {
            (Health::Warning, "the server reported no usage, so costs and --max-cost cannot be relied on".into())
        } else if cost > 0.0 {
            (Health::Ok, format!("${cost:.4} for {tokens}"))
        } else if self.model.local {
            (Health::Ok, format!("{tokens}, on a local server"))
        } else {
            (Health::Absent, format!("{tokens}, at no known price. If it has one, set its cost in models.yml"))
        }
    }
}

async fn observe(request: Request<'_>, patience: &Patience) -> Observed {
    let mut observed = Observed::default();
    let mut started = Instant::now();
    let mut watch = |step| match step {
        Progress::Delta(Delta::Text { .. } | Delta::Thinking { .. } | Delta::Toolcall { .. }) => {
            observed.pieces.push(started.elapsed());
        }
        Progress::Delta(_) => {}
        Progress::Retry(retry) => {
            started = Instant::now() + retry.delay;
            observed.pieces.clear();
            observed.retries.push(retry.reason);
        }
    };
    let outcome = provider::complete(request, patience, &CancellationToken::new(), &mut watch).await;
    Observed { reply: outcome.reply, ..observed }
}

fn problem_with_call(reply: &Reply) -> Option<String> {
    const CURE: &str = "The agent needs a model that calls tools, on a server that has them switched on";
    if reply.failed() {
        return Some(format!("the request failed. {}", reply.error_message.as_deref().unwrap_or_default()));
    }
    match reply.calls().next() {
        None if reply.stop_reason == StopReason::Length => {
            Some("the reply reached its output limit before any call. Lower the thinking level".into())
        }
        None => Some(format!("the model made no call, and said \"{}\". {CURE}", first_line(&reply.text(), 100))),
        Some(call) if call.name != TOOL || call.arguments.get("thing").is_none_or(|thing| thing != "lamp") => {
            let arguments = call.arguments_error.clone().unwrap_or_else(|| json!(call.arguments).to_string());
            Some(format!("the call was wrong: {}. {CURE}", first_line(&format!("{} {arguments}", call.name), 100)))
        }
        Some(_) => None,
    }
}

fn judge_follow_up(reply: &Reply, code: &str) -> (Health, String) {
    let text = reply.text();
    if reply.failed() {
        let error = reply.error_message.as_deref().unwrap_or_default();
        (Health::Error, format!("the call came, but the request with its result failed. {error}"))
    } else if text.contains(code) {
        (Health::Ok, "the model called the tool, and answered from its result".into())
    } else {
        let instead = match reply.calls().next() {
            Some(_) => "called a tool again".into(),
            None => format!("said \"{}\"", first_line(&text, 100)),
        };
        let cure = "Either it is too weak for an agent, or the server drops results: try another model there";
        (Health::Error, format!("the server took the result, but the model did not use it and {instead}. {cure}"))
    }
}

fn streaming(observed: &Observed) -> Option<(Health, String)> {
    let first = observed.pieces.first()?.as_secs_f32();
    let rest = observed.pieces.last()?.as_secs_f32() - first;
    let count = observed.pieces.len();
    // A reply that is sent whole still makes one piece for each of its blocks.
    Some(if count > observed.reply.content.len() {
        (Health::Ok, format!("first token after {first:.2} s, {count} pieces over {rest:.2} s"))
    } else {
        let advice = "If long replies also appear all at once, the server or a gateway holds them back";
        (Health::Warning, format!("the reply came whole, after {first:.2} s. {advice}"))
    })
}
