//! Elision that lowers the bill, and the retention of the provider's cache.

use serde_json::json;

use super::*;
use crate::rpc::Rpc;
use crate::support::driver::Driver;
use crate::support::pipe::Pipe;
use crate::support::server::Api;
use crate::support::{bash, scripted};

/// Commands that print about 5,000 tokens each, and then an answer.
fn work(steps: usize) -> impl Iterator<Item = Reply> {
    let step = |number| bash(&format!("seq -f 'step {number}: record %g is in order' 650")).thinking("Next.");
    (0..steps).map(step).chain([Reply::text("Done.")])
}

fn breaks(requests: &[Request]) -> usize {
    requests.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count()
}

fn widen_window(home: &Home) {
    let path = home.agent.join("models.yml");
    home.write(&path, home.read(&path).replace("contextWindow: 200000", "contextWindow: 1000000"));
}

fn is_elided(result: &str) -> bool {
    result.starts_with("[old output: ")
}

#[test]
fn a_long_run_has_one_batch_that_leaves_the_newest_output_whole() {
    for api in Api::ALL {
        let (home, server) = scripted(work(36));
        widen_window(&home);
        let run = home.run(&["-p", "--model", api.model(), "go", "/context"]).succeeds();
        assert!(run.stdout.contains("elision of old output, to lower the bill"), "{}", run.stdout);
        let requests = server.requests();
        assert_eq!(breaks(&requests), 1, "{api:?}");
        let after = requests.iter().map(Request::tool_results).find(|results| results.iter().any(|it| is_elided(it)));
        let whole: usize = after.unwrap().iter().filter(|result| !is_elided(result)).map(String::len).sum();
        assert!((40_000..46_000).contains(&(whole / 4)), "{api:?}: {whole} bytes");
    }
}

#[test]
fn nothing_goes_early_if_it_is_switched_off_or_could_not_be_read_back() {
    for (config, tools) in [("compaction: {elideEarly: false}", "bash,read"), ("", "bash")] {
        let (home, server) = scripted(work(36));
        widen_window(&home);
        home.configure(config);
        home.run(&["-p", "--tools", tools, "go"]).succeeds();
        assert_eq!(breaks(&server.requests()), 0);
    }
}

#[test]
fn a_batch_leaves_the_turns_reasoning_to_the_models_that_need_it_back() {
    for (model, proof) in [("messages/claude-haiku-4-5", "\"signature\""), ("gemini/m", "\"thoughtSignature\"")] {
        let (home, server) = scripted(work(36));
        widen_window(&home);
        let path = home.agent.join("models.yml");
        let haiku = "    models:\n      - {id: claude-haiku-4-5, contextWindow: 1000000}\n";
        home.write(&path, home.read(&path).replace("    models:\n", haiku));
        home.run(&["-p", "--model", model, "--thinking", "high", "go"]).succeeds();
        let last = server.requests().pop().unwrap();
        assert!(is_elided(&last.tool_results()[0]), "{model}");
        assert!(last.raw.matches(proof).count() >= 36 && !last.raw.contains("skip_thought_signature"), "{model}");
    }
}

#[test]
fn a_subagent_elides_too_and_reads_back_what_it_lost() {
    let task = Reply::call("task", json!({"tasks": [{"name": "A", "task": "t"}]}));
    let read_back = Reply::call("read", json!({"path": "artifact://0:raw:2-4"}));
    let child = work(36).take(36).chain([read_back, Reply::text("Found.")]);
    let (home, server) = scripted([task].into_iter().chain(child).chain([Reply::text("Done.")]));
    widen_window(&home);
    home.run(&["-p", "go"]).succeeds();
    let results = server.requests()[38].tool_results();
    assert!(results[0].contains("recover with read artifact://0:raw:2-"), "{}", results[0]);
    assert!(results[36].contains("step 0: record 2 is in order"), "{}", results[36]);
}

#[test]
fn a_resumed_session_elides_only_if_its_cache_is_gone() {
    for (minutes, model, cause) in [
        (1, "messages/m", "none"),
        (6, "messages/m", "a pause that outlasted the cache"),
        (1, "messages/plain", "a change of model"),
    ] {
        let (home, server) = scripted(work(12).chain([Reply::text("Again.")]));
        home.run(&["-p", "--model", "messages/m", "go"]).succeeds();
        let mut journal = String::new();
        for mut entry in home.entries() {
            if let Some(time) = entry["message"]["timestamp"].as_i64() {
                entry["message"]["timestamp"] = (time - minutes * 60_000).into();
            }
            journal += &format!("{entry}\n");
        }
        home.write(&home.journals()[0], journal);
        let run = home.run(&["-p", "-c", "--model", model, "more", "/context"]).succeeds();
        let line = run.stdout.lines().find(|line| line.contains("Last cache break")).unwrap();
        assert!(line.contains(cause), "{line}");
        assert_eq!(is_elided(&server.requests()[13].tool_results()[0]), cause != "none");
    }
}

#[test]
fn a_fallback_model_is_not_sent_the_old_output() {
    let out_of_quota = Reply::error(402, "Insufficient credits");
    let (home, server) = scripted(work(12).take(12).chain([out_of_quota, Reply::text("Done.")]));
    home.configure("retry: {fallbackChains: {default: [chat/m]}}");
    home.run(&["-p", "--model", "messages/m", "go"]).succeeds();
    let requests = server.requests();
    assert!(!is_elided(&requests[12].tool_results()[0]) && is_elided(&requests[13].tool_results()[0]));
}

#[test]
fn a_change_of_thinking_level_is_a_break_of_its_own() {
    let (home, server) = scripted(work(12).chain([Reply::text("Again.")]));
    let mut rpc = Rpc(Pipe::open(&home, &["--mode", "rpc", "--model", "messages/m", "--thinking", "high"]));
    rpc.runs("go");
    rpc.does("set_thinking_level", json!({"level": "low"}));
    rpc.runs("more");
    assert!(is_elided(&server.requests()[13].tool_results()[0]));
    rpc.0.send(json!({"type": "prompt", "message": "/context"}));
    assert!(rpc.next("command_output").to_string().contains("a change of thinking level"));
}

#[test]
fn a_file_whose_text_was_elided_can_be_changed_but_takes_no_placeholder() {
    let home = Home::new();
    home.configure("edit: {mode: replace}");
    let mut omp = Driver::start(&home, &["--model", "messages/m"]);
    let content = format!("first\n{}\n", words(1000));
    omp.does("write", json!({"path": "notes.txt", "content": content}), "notes.txt");
    for reply in work(31).take(31) {
        omp.says(reply);
    }
    assert!(omp.last.raw.contains("[old argument: ~") && !omp.last.raw.contains("the lamp oil the lamp"));
    let copied = "[old argument: ~700 tokens elided; recover with read artifact://7:2-9]";
    omp.does("write", json!({"path": "notes.txt", "content": copied}), "Nothing was changed");
    omp.does("edit", json!({"path": "notes.txt", "old_string": "first", "new_string": "second"}), "notes.txt");
    assert_eq!(home.read("notes.txt"), content.replace("first", "second"));
}

#[test]
fn long_retention_marks_for_an_hour_and_is_priced_at_twice_the_input() {
    for (config, variable) in [("providers: {cacheRetention: long}", "short"), ("", "long")] {
        let (home, server) = scripted([Reply::text("Done.")]);
        add_to_providers(&home, "compat: {supportsLongPromptCacheRetention: true}");
        home.configure(config);
        let mut command = home.command(&["-p", "--model", "messages/m", "go"]);
        assert!(command.env("PI_CACHE_RETENTION", variable).output().unwrap().status.success());
        assert_eq!(server.requests()[0].body["system"][0]["cache_control"]["ttl"], "1h");
        let usage = home.entries().into_iter().find_map(|entry| entry["message"].get("usage").cloned()).unwrap();
        let price = usage["cost"]["cacheWrite"].as_f64().unwrap() / usage["cacheWrite"].as_f64().unwrap() * 1e6;
        assert_eq!(price.round(), 6.0);
    }
}
