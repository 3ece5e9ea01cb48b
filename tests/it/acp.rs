//! `omp acp`.

use serde_json::{Value, json};

use crate::support::home::{Home, wait_until};
use crate::support::pipe::{Pipe, assert_holds};
use crate::support::server::{Gate, Reply, Server};
use crate::support::{bash, scripted};

pub struct Editor {
    pub pipe: Pipe,
    pub session: Value,
}

impl Editor {
    pub fn connect(home: &Home, flags: &[&str], capabilities: Value) -> Self {
        let mut editor = Self { pipe: Pipe::open(home, &[&["acp"], flags].concat()), session: Value::Null };
        editor.request("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        editor
    }

    pub fn open(home: &Home, flags: &[&str]) -> Self {
        let mut editor = Self::connect(home, &[&["--model", "chat/m"], flags].concat(), json!({}));
        editor.new_session(&home.project);
        editor
    }

    pub fn new_session(&mut self, cwd: &std::path::Path) -> Value {
        let response = self.request("session/new", json!({"cwd": cwd, "mcpServers": []}));
        self.session = response["result"]["sessionId"].clone();
        response
    }

    fn send(&mut self, method: &str, mut params: Value) {
        params["sessionId"] = self.session.clone();
        self.pipe.send(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.pipe.until(json!({"id": method}))
    }

    pub fn begin(&mut self, text: &str) {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}));
    }

    #[track_caller]
    pub fn ends(&mut self, reason: &str) {
        assert_holds(&self.pipe.until(json!({"id": "session/prompt"})), json!({"result": {"stopReason": reason}}));
    }

    #[track_caller]
    pub fn runs(&mut self, text: &str) {
        self.begin(text);
        self.ends("end_turn");
    }

    pub fn cancel(&mut self) {
        self.pipe.send(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// Answers the next request for permission with the option whose name begins so, and returns its call.
    #[track_caller]
    pub fn chooses(&mut self, name: &str) -> Value {
        let mut request = self.pipe.until(json!({"method": "session/request_permission"}));
        let options = request["params"]["options"].as_array().unwrap();
        let option = options.iter().find(|option| option["name"].as_str().unwrap().starts_with(name)).unwrap();
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.pipe.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"outcome": outcome}}));
        request["params"]["toolCall"].take()
    }

    pub fn updates(&self, kind: &str) -> Value {
        let updates = self.pipe.all(json!({"params": {"sessionId": self.session, "update": {"sessionUpdate": kind}}}));
        updates.into_iter().map(|frame| frame["params"]["update"].clone()).collect()
    }

    pub fn text(&self, kind: &str) -> String {
        self.updates(kind).as_array().unwrap().iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

#[test]
fn edits_and_commands_are_asked_about_and_shown_also_after_loading() {
    let todo = Reply::call("todo", json!({"op": "init", "items": ["Trim"]}));
    let done = Reply::call("todo", json!({"op": "done", "task": "Trim"}));
    let replies = [todo, write("a", "one\n2\n"), write("b", "x"), bash("touch no"), done];
    let (home, _server) = scripted(replies.into_iter().chain([Reply::text("Lit.").thinking("Hm.")]));
    home.configure("contracts: {checks: false, disclose: false}");
    let path = home.write("a", "one\ntwo\n");
    let mut editor = Editor::open(&home, &[]);
    editor.begin("Light it");
    let diff = json!([{"type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n"}]);
    let call = editor.chooses("Allow every write");
    assert_holds(&call, json!({"title": "write a", "kind": "edit", "content": diff}));
    assert_holds(&editor.chooses("Reject"), json!({"title": "touch no", "kind": "execute"}));
    editor.ends("end_turn");
    assert!(home.read("a") == "one\n2\n" && home.read("b") == "x" && !home.project.join("no").exists());
    assert_holds(&editor.updates("session_info_update"), json!([{"title": "Light it"}]));

    let check = |editor: &Editor| {
        let result = json!({"toolCallId": call["toolCallId"], "status": "completed", "content": diff, "locations": [{"line": 2}]});
        assert_eq!(editor.pipe.all(json!({"params": {"update": result}})).len(), 1);
        assert_eq!(editor.pipe.all(json!({"params": {"update": {"status": "failed"}}})).len(), 1);
        assert_holds(&editor.updates("plan")[1], json!({"entries": [{"content": "Trim", "status": "completed"}]}));
        assert!(editor.text("agent_thought_chunk") == "Hm." && editor.text("agent_message_chunk").contains("Lit."));
    };
    check(&editor);
    // Once while it is open, and once in another process.
    for restarts in [false, true] {
        if restarts {
            assert_eq!(editor.pipe.close(), Some(0));
            editor = Editor { session: editor.session, ..Editor::connect(&home, &[], json!({})) };
        }
        editor.pipe.seen.clear();
        let response = editor.request("session/load", json!({"cwd": home.project, "mcpServers": []}));
        assert_holds(&response, json!({"result": {"modes": {"currentModeId": "default"}}}));
        assert_eq!(editor.text("user_message_chunk"), "Light it");
        check(&editor);
    }
    let listed = json!({"result": {"sessions": [{"sessionId": editor.session, "title": "Light it"}]}});
    assert_holds(&editor.request("session/list", json!({"cwd": home.project})), listed);
    assert_holds(&editor.request("session/list", json!({"cwd": home.root})), json!({"result": {"sessions": []}}));
}

#[test]
fn a_cancel_ends_a_reply_a_question_and_a_command() {
    let replies = [Reply::text("Slow.").held(Gate::new()), bash("touch no"), bash("touch began; sleep 600")];
    let (home, server) = scripted(replies.into_iter().chain([Reply::error(400, "BROKEN"), Reply::text("Fine.")]));
    let mut editor = Editor::open(&home, &[]);
    editor.begin("one");
    wait_until("the request", || server.requests().len() == 1);
    editor.cancel();
    editor.ends("cancelled");
    editor.begin("two");
    editor.pipe.until(json!({"method": "session/request_permission"}));
    editor.cancel();
    editor.ends("cancelled");
    editor.begin("three");
    editor.chooses("Allow");
    wait_until("the command", || home.project.join("began").exists());
    editor.cancel();
    editor.ends("cancelled");
    editor.begin("/thinking");
    editor.pipe.until(json!({"method": "session/request_permission"}));
    editor.cancel();
    editor.ends("cancelled");

    editor.begin("four");
    assert!(editor.pipe.until(json!({"id": "session/prompt"}))["error"]["message"].to_string().contains("BROKEN"));
    editor.cancel();
    editor.runs("five");
    assert!(!home.project.join("no").exists());
}

#[test]
fn a_cancel_ends_the_prompt_before_it_and_spares_the_one_behind_it() {
    let (home, server) = (
        Home::new(),
        Server::new(|request| match request.text().contains("Trim it") {
            true => Reply::text("Trimmed."),
            false => Reply::text("Slow.").held(Gate::new()),
        }),
    );
    server.install(&home);
    let mut editor = Editor::open(&home, &["--no-title"]);
    let prompt = |text: &str| {
        let params = json!({"sessionId": editor.session, "prompt": [{"type": "text", "text": text}]});
        json!({"jsonrpc": "2.0", "id": "session/prompt", "method": "session/prompt", "params": params})
    };
    let cancel = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": editor.session}});
    let at_once = format!("{}\n{cancel}\n{}\n", prompt("Light it"), prompt("Trim it"));
    editor.pipe.write(at_once);
    editor.ends("cancelled");
    editor.ends("end_turn");
    assert!(editor.text("agent_message_chunk").ends_with("Trimmed."));
}

#[test]
fn a_plan_is_reviewed_and_carried_out_in_one_turn() {
    let replies = [write("a", "early"), write("local://plan.md", "Trim the wick."), Reply::text("Planned.")];
    let (home, _server) = scripted(replies.into_iter().chain([write("a", "late"), Reply::text("Done.")]));
    home.configure("tools: {approvalMode: write}\ncontracts: {checks: false, disclose: false}");
    let mut editor = Editor::open(&home, &[]);
    assert_eq!(editor.request("session/set_mode", json!({"modeId": "nope"}))["error"]["code"], -32602);
    editor.request("session/set_mode", json!({"modeId": "plan"}));
    editor.begin("Plan it");
    editor.chooses("Approve");
    assert!(editor.text("agent_message_chunk").ends_with("Planned.\n\nTrim the wick."));
    editor.ends("end_turn");
    assert_eq!(home.read("a"), "late");
    assert_holds(
        &editor.updates("current_mode_update"),
        json!([{"currentModeId": "plan"}, {"currentModeId": "write"}]),
    );
}

#[test]
fn sessions_have_their_own_folder_model_and_mode() {
    let (home, server) = scripted([bash("touch there"), Reply::text("One."), bash("touch here"), Reply::text("Two.")]);
    home.write(home.root.join("other/AGENTS.md"), "OTHER RULES");
    let mut editor = Editor::open(&home, &[]);
    let first = editor.session.clone();
    editor.new_session(&home.root.join("other"));
    editor.request("session/set_config_option", json!({"configId": "mode", "value": "yolo"}));
    let options = editor.request("session/set_config_option", json!({"configId": "model", "value": "messages/plain"}));
    assert_holds(
        &options["result"]["configOptions"],
        json!([{"currentValue": "yolo"}, {"currentValue": "messages/plain"}]),
    );
    editor.runs("one");
    assert_eq!(editor.request("session/close", json!({}))["result"], json!({}));
    assert!(editor.request("session/set_mode", json!({"modeId": "plan"}))["error"].is_object());

    editor.session = first;
    editor.begin("two");
    editor.chooses("Allow");
    editor.ends("end_turn");
    let facts = |index: usize| {
        (server.requests()[index].model().to_owned(), server.requests()[index].raw.contains("OTHER RULES"))
    };
    assert_eq!([facts(0), facts(2)], [("plain".into(), true), ("m".into(), false)]);
    assert!(home.root.join("other/there").exists() && home.project.join("here").exists());
}

#[test]
fn prompts_bring_files_and_commands() {
    let (home, server) = scripted([Reply::text("Seen."), Reply::text("Greeted.")]);
    let linked = home.write("my notes.txt", "LINKED");
    home.write(".omp/commands/greet.md", "Greet $ARGUMENTS");
    let mut editor = Editor::open(&home, &[]);
    let url = |path: &std::path::Path| reqwest::Url::from_file_path(path).unwrap().to_string();
    let prompt = json!([
        {"type": "text", "text": "Compare "},
        {"type": "resource_link", "name": "notes", "uri": url(&linked)},
        {"type": "resource", "resource": {"uri": url(&home.project.join("b.rs")) + "#L2:3", "text": "UNSAVED"}},
    ]);
    editor.request("session/prompt", json!({"prompt": prompt}));
    assert!(["LINKED", "UNSAVED", "b.rs#L2:3"].iter().all(|mark| server.requests()[0].text().contains(mark)));

    let commands = editor.updates("available_commands_update").to_string();
    assert!(commands.contains(r#""greet""#) && commands.contains(r#""compact""#) && !commands.contains(r#""new""#));
    for command in ["/greet Ada", "/usage", "/new"] {
        editor.runs(command);
    }
    assert!(server.requests()[1].text().contains("Greet Ada") && home.journals().len() == 1);
    let said = editor.text("agent_message_chunk");
    assert!(said.contains("```\nModel ") && said.ends_with("/new works only in the terminal."), "{said}");
}

#[test]
fn a_turn_waits_for_subagents_which_ask_through_the_editor() {
    let server = crate::support::server::Server::new(|request| {
        match (request.system().contains("You are a subagent"), request.tool_results().is_empty()) {
            (true, true) => bash("touch trimmed"),
            (true, false) => Reply::text("TRIMMED"),
            _ if request.text().contains("TRIMMED") => Reply::text("Heard."),
            (false, true) => Reply::call("task", json!({"async": true, "tasks": [{"name": "Wick", "task": "Trim."}]})),
            (false, false) => Reply::text("Started."),
        }
    });
    let home = Home::new();
    server.install(&home);
    let mut editor = Editor::open(&home, &["--approval-mode", "write"]);
    editor.begin("go");
    while editor.chooses("Allow")["title"] != "bash for Wick" {}
    editor.ends("end_turn");
    let said = editor.text("agent_message_chunk");
    let (answer, receipt) = said.split_once("Receipt: ").unwrap();
    assert!(answer.contains("Heard.") && receipt.contains("trimmed") && home.project.join("trimmed").exists());
}

#[test]
fn what_cannot_be_opened_says_why() {
    let home = Home::new();
    let mut editor = Editor::connect(&home, &[], json!({"auth": {"terminal": true}}));
    assert_holds(&editor.pipe.seen[0]["result"]["authMethods"], json!([{"type": "terminal", "args": ["--login"]}]));
    editor.pipe.write(b"{oops\n\xff\n\r\n");
    let error = editor.new_session(&home.project)["error"].take();
    assert!(error["code"] == -32000 && error["message"].to_string().contains("models.yml"), "{error}");
    assert_eq!(editor.pipe.all(json!({"error": {"code": -32700}})).len(), 2);
    assert_eq!(editor.new_session("relative".as_ref())["error"]["code"], -32602);
    editor.session = "abcdef".into();
    let response = editor.request("session/load", json!({"cwd": home.project, "mcpServers": []}));
    assert!(response["error"]["message"].to_string().contains("No session abcdef is stored"), "{response}");
    assert_eq!(editor.pipe.close(), Some(0));
}

#[test]
fn odd_but_legal_messages_are_served() {
    let call = json!({"index": 0, "id": "call_0", "function": {"name": "glob", "arguments": "{}"}});
    let chunk = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]});
    let same_id = || Reply::raw(200, "text/event-stream", format!("data: {chunk}\n\n"));
    let (home, server) = scripted([same_id(), same_id(), Reply::text("Done.")]);
    let mut editor = Editor::open(&home, &["--no-title"]);
    // It has no journal yet, and must survive the attempt.
    let unstored = editor.request("session/load", json!({"cwd": home.project, "mcpServers": []}));
    assert_holds(&unstored["error"], json!({"code": -32002, "data": {"sessionId": editor.session}}));
    assert_eq!(editor.request("session/list", json!({"cursor": "x"}))["error"]["code"], -32602);

    let blob = |uri, blob| json!({"type": "resource", "resource": {"uri": uri, "blob": blob}});
    let prompt = json!([{"type": "text", "text": "cut HALF"}, blob("mem://a.csv", "YSxi"), blob("mem://b", "AAEC")]);
    let params = json!({"sessionId": editor.session, "prompt": prompt});
    let request = json!({"jsonrpc": "2.0", "id": "session/prompt", "method": "session/prompt", "params": params});
    editor.pipe.write(format!("{request}\n").replace("HALF", r"\ud83d"));
    editor.ends("end_turn");
    let heard = server.requests()[0].text();
    assert!(heard.contains("a,b") && heard.contains("mem://b (binary"), "{heard}");
    let (calls, updates) = (editor.updates("tool_call"), editor.updates("tool_call_update"));
    assert_ne!(calls[0]["toolCallId"], calls[1]["toolCallId"]);
    assert_eq!(updates.as_array().unwrap().last().unwrap()["toolCallId"], calls[1]["toolCallId"]);
}
