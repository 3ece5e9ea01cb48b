use std::ops::Range;

use serde_json::{Value, json};

use super::*;
use crate::conversation::message::{Part, ToolCall, ToolResult};
use crate::provider::{Api, Prices, Tier};

const MINUTE: i64 = 60_000;

fn model(read: f64, write: f64) -> Model {
    let mut model = Model { provider: "host".into(), id: "m".into(), api: Api::Messages, ..Model::default() };
    model.prices.input = 1.0;
    model.prices.cache_read = read;
    model.prices.cache_write = write;
    model
}

fn text(tokens: u64) -> String {
    "word".repeat(tokens as usize)
}

/// Adds a call and its result.
fn step(context: &mut Context, tool: &str, arguments: Value, thinking: u64, output: u64) {
    let id = context.messages.len().to_string();
    let call = ToolCall {
        id,
        name: tool.into(),
        arguments: serde_json::from_value(arguments).unwrap(),
        ..ToolCall::default()
    };
    let result = ToolResult { is_error: false, ..ToolResult::error(&call, text(output)) };
    let thought = (thinking > 0).then(|| Block::Thinking { thinking: text(thinking), signature: None });
    let content = thought.into_iter().chain([Block::ToolCall(call)]).collect();
    let reply = Reply { content, provider: "host".into(), model: "m".into(), ..Reply::default() };
    context.messages.extend([Message::Assistant(reply), Message::ToolResult(result)].map(Arc::new));
}

fn commands(context: &mut Context, count: usize, thinking: u64, output: u64) {
    for _ in 0..count {
        step(context, "bash", json!({"command": "make"}), thinking, output);
    }
}

fn after_commands(count: usize, thinking: u64, output: u64) -> Context {
    let mut context = Context::default();
    commands(&mut context, count, thinking, output);
    context
}

fn batch(context: &Context, model: &Model, now: i64) -> Option<Batch> {
    due(context, model, tokens::of_messages(&context.messages), now)
}

fn occasion(context: &Context, model: &Model, now: i64) -> Option<Occasion> {
    batch(context, model, now).map(|batch| batch.occasion)
}

/// Returns the steps that had a batch, and after each step the bill as a share of the bill without any.
fn simulate(model: &Model, steps: usize, outputs: Range<u64>) -> (Vec<usize>, Vec<f64>) {
    const PREAMBLE: u64 = 2500;
    let mut rng = fastrand::Rng::with_seed(7);
    let rates = Rates::of(model);
    let price = |read: u64, written: u64| read as f64 * rates.read + written as f64 * rates.write;
    let mut context = Context::default();
    let mut batches = Vec::new();
    let mut shares = Vec::new();
    let [mut size, mut full_size] = [PREAMBLE; 2];
    let [mut bill, mut full_bill] = [price(0, PREAMBLE); 2];
    for number in 0..steps {
        commands(&mut context, 1, 0, rng.u64(outputs.clone()));
        let added = tokens::of_messages(&context.messages[number * 2..]);
        full_bill += price(full_size, added);
        full_size += added;
        let mut cached = size;
        size += added;
        if let Some(batch) = due(&context, model, size, 0) {
            for region in &batch.regions {
                let parts = Arc::make_mut(&mut context.messages[region.message]).parts_mut().unwrap();
                *parts = vec![Part::text(text(PLACEHOLDER_TOKENS))];
            }
            size -= elide::saving(&batch.regions);
            // The worst case: nothing of the conversation is still cached.
            cached = PREAMBLE;
            batches.push(number);
        }
        bill += price(cached, size - cached);
        shares.push(bill / full_bill);
    }
    (batches, shares)
}

#[test]
fn batches_are_rare_and_wherever_a_session_ends_it_has_not_paid_much_more() {
    for (read, write) in [(0.1, 1.25), (0.05, 2.0), (0.02, 1.0), (1.0, 1.0)] {
        for (steps, outputs, most_at_end) in [(150, 10..300, 1.0), (220, 100..3000, 0.9), (90, 8000..12_000, 0.8)] {
            let case = format!("reads at {read}, writes at {write}, outputs of {outputs:?}");
            let (batches, shares) = simulate(&model(read, write), steps, outputs);
            let worst = shares.iter().copied().fold(0.0, f64::max);
            assert!(shares[..20].iter().all(|&share| share == 1.0), "{case}: a short session differs");
            assert!(worst <= 1.2, "{case}: {worst} at the worst moment");
            assert!(shares[steps - 1] <= most_at_end, "{case}: {} at the end", shares[steps - 1]);
            assert!(batches.windows(2).all(|pair| pair[1] - pair[0] >= 20), "{case}: {batches:?}");
        }
    }
}

#[test]
fn a_lost_cache_makes_a_batch_free() {
    let usual = model(0.1, 1.25);
    let mut context = after_commands(50, 0, 1000);
    assert_eq!(occasion(&context, &usual, 5 * MINUTE), None);
    assert_eq!(occasion(&context, &usual, 6 * MINUTE), Some(Occasion::Expiry));
    assert_eq!(occasion(&context, &Model { id: "other".into(), ..usual.clone() }, 0), Some(Occasion::Break));
    context.rewritten_from = Some(90);
    assert_eq!(occasion(&context, &usual, 0), None);
    context.rewritten_from = Some(0);
    assert_eq!(batch(&context, &usual, 0).unwrap().regions.len(), 10);
}

#[test]
fn an_expiry_costs_less_the_nearer_a_batch_is() {
    let cost = |steps| {
        let context = after_commands(steps, 0, 1000);
        cost_of_expiry(&context, &model(0.1, 1.25), tokens::of_messages(&context.messages))
    };
    assert!(cost(40) > 40_000.0 * 1.15);
    assert!(cost(55) < cost(40) / 2.0 && cost(55) > 0.0);
    assert_eq!(cost(75), 0.0);
}

#[test]
fn a_batch_comes_just_before_a_dearer_tier() {
    let mut tiered = model(0.1, 1.25);
    tiered.prices = tiered.prices.with_tiers(vec![Tier::new(200_000, Prices::flat(99.0, 99.0, 9.9, 99.0))]);
    assert_eq!(occasion(&after_commands(15, 0, 12_000), &tiered, 0), None);
    assert_eq!(occasion(&after_commands(16, 0, 12_000), &tiered, 0), Some(Occasion::DearerTier));
    assert_eq!(occasion(&after_commands(16, 0, 12_000), &model(0.1, 1.25), 0), None);
}

#[test]
fn reasoning_that_would_be_lost_puts_a_batch_off() {
    assert_eq!(occasion(&after_commands(95, 0, 1000), &model(0.1, 1.25), 0), Some(Occasion::Saving));
    assert_eq!(occasion(&after_commands(95, 200, 1000), &model(0.1, 1.25), 0), None);
}

#[test]
fn a_local_server_keeps_its_cache() {
    let local = Model { base_url: "http://localhost:11434".into(), ..model(0.1, 1.25) };
    assert_eq!(occasion(&after_commands(200, 0, 1000), &local, 600 * MINUTE), None);
}

#[test]
fn instructions_reports_answers_and_todos_stay_and_large_writes_go() {
    let mut context = Context::default();
    for path in ["skill://deploy", "rule://style", "web/AGENTS.md:1-80", "omp://tools/lsp"] {
        step(&mut context, "read", json!({"path": path}), 0, 1000);
    }
    for tool in ["task", "ask", "todo"] {
        step(&mut context, tool, json!({"prompt": text(1000)}), 0, 1000);
    }
    step(&mut context, "write", json!({"path": "small", "content": text(400)}), 0, 10);
    let staying = context.messages.len();
    step(&mut context, "write", json!({"path": "large", "content": text(3000)}), 0, 10);
    step(&mut context, "read", json!({"path": "src/main.rs"}), 0, 3000);
    commands(&mut context, 40, 0, 1000);
    let regions = batch(&context, &model(0.1, 1.25), 6 * MINUTE).unwrap().regions;
    let found: Vec<_> = regions.iter().map(|region| (region.message - staying, region.text, region.reason)).collect();
    assert_eq!(found, [(0, 1, "old argument"), (3, 0, "old output")]);
}
