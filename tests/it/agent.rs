//! The turn loop, its prompt and its guards.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, json_lines};
use crate::support::server::{Api, Reply, Server};
use crate::support::{bash, scripted};

#[test]
fn the_agent_fixes_a_failing_test_on_every_api() {
    for api in Api::ALL {
        let home = Home::new();
        home.write("sum.sh", "sum() {\n  echo $(($1 - $2))\n}\n");
        home.write("test.sh", ". ./sum.sh\n[ \"$(sum 2 3)\" = 5 ] && echo PASSED || { echo FAILED; exit 1; }\n");
        let server = Server::new(|request| match &request.tool_results()[..] {
            [] => Reply::call("glob", json!({"path": "*.sh"})).and_call("bash", json!({"command": "sh test.sh"})),
            [_, _] => Reply::call("read", json!({"path": "sum.sh"})).and_call("grep", json!({"pattern": "sum"})),
            [_, _, read, _] => {
                let patch = format!("{}\nPUT 2.=2:\n+  echo $(($1 + $2))\n", read.lines().next().unwrap());
                Reply::call("edit", json!({"input": patch})).thinking("The sign is wrong.")
            }
            [_, _, _, _, _] => bash("sh test.sh"),
            _ => Reply::text("Fixed."),
        });
        server.install(&home);
        assert_eq!(home.run(&["-p", "--model", api.model(), "Fix the test."]).succeeds().stdout, "Fixed.\n");

        assert_eq!(home.read("sum.sh"), "sum() {\n  echo $(($1 + $2))\n}\n");
        let requests = server.requests();
        let results = requests.last().unwrap().tool_results();
        assert!(results[1].contains("FAILED") && results[5].contains("PASSED"), "{results:#?}");
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{api:?}");
    }
}

#[test]
fn the_first_request_is_small_on_every_api() {
    for api in Api::ALL {
        let (home, server) = scripted([Reply::text("Hello.")]);
        home.run(&["-p", "--model", api.model(), "hi"]).succeeds();
        let request = &server.requests()[0];
        assert!(request.raw.len() <= 10_000, "{api:?}: {}", request.raw.len());
        assert_eq!(request.tool_names(), ["read", "write", "edit", "grep", "glob", "bash", "todo", "task", "use"]);
    }
}

#[test]
fn reads_overlap_and_results_keep_call_order() {
    use std::io::{Read, Write};
    // Neither page is served until both are being fetched, and then the second comes first.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let pages = std::thread::spawn(move || {
        let mut asked: Vec<_> = listener.incoming().take(2).map(|socket| (socket.unwrap(), [0; 4096])).collect();
        asked.iter_mut().for_each(|(socket, request)| assert!(socket.read(request).unwrap() > 8));
        asked.sort_by_key(|(_, request)| std::cmp::Reverse(request[5]));
        for (mut socket, request) in asked {
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\nConnection: close";
            write!(socket, "{head}\r\n\r\nPAGE-{}", request[5] as char).unwrap();
        }
    });
    let read = |page| json!({"path": format!("{url}/{page}")});
    let (home, server) = scripted([Reply::call("read", read("a")).and_call("read", read("b")), Reply::text("Done.")]);
    home.run(&["-p", "go"]).succeeds();
    pages.join().unwrap();
    let results = server.requests()[1].tool_results();
    assert!(results[0].contains("PAGE-a") && results[1].contains("PAGE-b"), "{results:#?}");
}

#[test]
fn a_read_waits_for_the_write_before_it() {
    let calls = bash("sleep 0.2; echo NEW > f").and_call("read", json!({"path": "f"}));
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.run(&["-p", "go"]).succeeds();
    assert!(server.requests()[1].tool_results()[1].contains("1:NEW"));
}

#[test]
fn tools_are_reached_by_alias_by_name_and_through_use() {
    let calls = Reply::call("search", json!({"pattern": "needle"}))
        .and_call("use", json!({"tool": "find", "args": r#"{"path": "*.txt"}"#}))
        .and_call("jobs", json!({"op": "list"}))
        .and_call("use", json!({"tool": "jobs", "args": {"op": 7}}))
        .and_call("read", json!({"path": "omp://tools/jobs"}))
        .and_call("raed", json!({}))
        .and_call("bash", json!({}));
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.write("hay.txt", "needle\n");
    home.run(&["-p", "go"]).succeeds();
    let expected =
        ["1:needle", "hay.txt", "job", "`jobs` takes: {", "# jobs", "Did you mean `read`?", "`bash` takes: {"];
    let results = server.requests()[1].tool_results();
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "{expected} in {result}");
    }
}

#[test]
fn a_tool_list_is_enforced_also_through_use() {
    let calls = bash("touch a").and_call("use", json!({"tool": "bash", "args": {"command": "touch a"}}));
    let (home, server) = scripted([calls, Reply::text("Done."), Reply::text("Done.")]);
    let run = home.run(&["-p", "--tools", "search, Read,lamp", "go"]).succeeds();
    assert!(run.stderr.contains("no tool `lamp`"), "{run:?}");
    assert!(!home.project.join("a").exists());
    home.run(&["-p", "--no-tools", "go"]).succeeds();
    let requests = server.requests();
    assert_eq!((requests[0].tool_names(), requests[2].tool_names()), (vec!["read".into(), "grep".into()], vec![]));
}

#[test]
fn the_edit_mode_follows_the_model() {
    let replace = json!({"path": "f", "old_string": "old", "new_string": "new"});
    let (home, server) = scripted([Reply::text("Hi."), Reply::call("edit", replace), Reply::text("Done.")]);
    home.configure("edit:\n  modelVariants:\n    Plain: replace\n");
    home.write("f", "old\n");
    home.run(&["-p", "hi"]).succeeds();
    home.run(&["-p", "--model", "chat/plain", "go"]).succeeds();
    assert!(!server.requests()[0].raw.contains("old_string"));
    assert_eq!(home.read("f"), "new\n");
}

#[test]
fn instructions_come_from_the_root_down_in_any_encoding() {
    let (home, server) = scripted([Reply::text("Hi.")]);
    home.write(home.root.join("AGENTS.md"), "OUTSIDE");
    home.write("AGENTS.md", "\u{feff}ROOT\r\nRULE".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    home.write("sub/AGENTS.md", "\u{feff}NEARER");
    home.write("sub/extra.md", "APPENDED");
    let flags = ["--cwd", "sub", "--system-prompt", "REPLACED", "--append-system-prompt", "extra.md"];
    home.run(&[&["-p", "hi"][..], &flags].concat()).succeeds();
    let system = server.requests()[0].system();
    let places = ["REPLACED", "\nROOT\nRULE\n", "\nNEARER\n", "APPENDED"].map(|text| system.find(text).expect(text));
    assert!(places.is_sorted() && !system.contains("OUTSIDE") && !system.contains("You are omp"), "{system}");
}

#[test]
fn a_call_written_as_prose_is_asked_for_again_twice_and_never_runs() {
    let prose = || Reply::text(r#"<tool_call>{"name": "bash", "arguments": {"command": "touch a"}}</tool_call>"#);
    let (home, server) = scripted([prose(), prose(), prose()]);
    assert!(home.run(&["-p", "go"]).stderr.contains("tool calls as text"));
    assert_eq!(server.requests()[2].text().matches("nothing ran").count(), 2);
    assert!(!home.project.join("a").exists());
}

#[test]
fn a_tool_that_keeps_failing_stops_the_run() {
    let (home, server) = scripted((0..20).map(|n| Reply::call("read", json!({"path": format!("missing-{n}")}))));
    home.run(&["-p", "go"]).fails_with("`read` failed 12 times in a row");
    assert_eq!(server.requests().len(), 12);
}

#[test]
fn a_test_may_keep_failing_while_the_code_changes() {
    let attempt = |n| {
        Reply::call("write", json!({"path": "f", "content": format!("{n}")}))
            .and_call("bash", json!({"command": "false"}))
    };
    let (home, _server) = scripted((0..14).map(attempt).chain([Reply::text("Done.")]));
    home.run(&["-p", "go"]).succeeds();
}

#[test]
fn the_todo_list_survives_a_resume() {
    let init = json!({"op": "init", "list": [{"phase": "Work", "items": ["Mend the lamp"]}]});
    let view = Reply::call("todo", json!({"op": "view"}));
    let (home, _server) =
        scripted([Reply::call("todo_write", init), Reply::text("Noted."), view, Reply::text("Done.")]);
    home.configure("contracts: {todos: false}");
    home.run(&["-p", "plan"]).succeeds();
    let events = json_lines(&home.run(&["-c", "--mode", "json", "go on"]).succeeds().stdout);
    let end = events.iter().find(|event| event["type"] == "tool_execution_end").unwrap();
    assert_eq!(end["result"]["details"]["phases"][0]["tasks"][0]["content"], "Mend the lamp");
}

#[test]
fn empty_arguments_are_asked_for_again_but_not_for_ever() {
    let (home, server) = scripted((0..20).map(|_| Reply::call("bash", json!({}))));
    home.run(&["-p", "go"]).fails_with("called `bash` 10 times");
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn a_project_that_has_been_moved_is_not_created_anew() {
    let home = Home::new();
    let mut agent = Driver::start(&home, &[]);
    std::fs::rename(&home.project, home.root.join("moved")).unwrap();
    agent.does("write", json!({"path": "a.txt", "content": "x"}), "has been moved or deleted");
    assert!(!home.project.exists());
}
