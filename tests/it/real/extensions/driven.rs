//! Extensions under `--mode rpc` and `omp acp`.

use serde_json::{Value, json};

use super::{MODEL, extension, with_bun};
use crate::acp::Editor;
use crate::rpc::Rpc;
use crate::support::pipe::assert_holds;
use crate::support::server::Reply;

const LAMP: &str = r#"
const command = (name, handler) => pi.registerCommand(name, { handler: (_, ctx) => handler(ctx.ui, ctx) });
command("ask", async (ui) => {
  const answers = [await ui.select("Lit?", ["Yes", "No"]), await ui.confirm("Sure?"), await ui.input("Name")];
  ui.setStatus("lamp", "lit");
  ui.setWidget("lamp", ["bright"]);
  ui.setEditorText("Trim the wick");
  ui.notify(`Got ${answers}`, "warning");
});
command("go", () => pi.sendUserMessage("Light it"));
command("throw", () => { throw new Error("no oil"); });
command("hang", (ui) => ui.input("Name").then((name) => new Promise(() => ui.notify(`Hangs on ${name}`))));
command("leave", (_, ctx) => ctx.newSession());
command("stay", () => pi.on("session_before_switch", () => ({ cancel: true })));
pi.on("turn_end", () => { throw new Error("smoke"); });
pi.on("agent_end", (_, ctx) => ctx.ui.notify("Soot", "error"));
"#;

#[test]
#[ignore = "needs bun; run tests/real"]
fn a_host_gets_an_extensions_dialogs_notices_and_faults() {
    let (home, _server) = with_bun([Reply::text("Lit.")]);
    let path = extension(&home, "lamp", LAMP);
    let mut rpc = Rpc::open(&home, &[]);
    rpc.begins("/ask");
    rpc.answers("select", "Yes");
    let confirm = rpc.0.until(json!({"method": "confirm", "title": "Sure?"}));
    rpc.0.send(json!({"type": "extension_ui_response", "id": confirm["id"], "confirmed": true}));
    rpc.answers("input", "Ada");
    rpc.0.until(json!({"method": "setStatus", "statusText": "lit"}));
    rpc.0.until(json!({"method": "setWidget", "widgetLines": ["bright"]}));
    rpc.0.until(json!({"method": "notify", "message": "Got Yes,true,Ada", "notifyType": "warning"}));
    assert_holds(&rpc.next("prompt_result"), json!({"agentInvoked": false}));

    rpc.begins("/throw");
    assert_holds(&rpc.next("extension_error"), json!({"extensionPath": "command:throw", "error": "no oil"}));
    rpc.next("prompt_result");
    rpc.begins("/go");
    assert_holds(&rpc.next("extension_error"), json!({"extensionPath": path, "event": "turn_end", "error": "smoke"}));
    rpc.0.until(json!({"method": "notify", "message": "Soot"}));
    assert_eq!(rpc.0.all(json!({"type": "prompt_result"})).len(), 2);

    rpc.begins("/stay");
    rpc.next("prompt_result");
    assert_eq!(rpc.gets("new_session"), json!({"cancelled": true}));
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn an_editor_gets_an_extensions_dialogs_and_can_cancel_its_command() {
    let (home, _server) = with_bun([Reply::text("Lit."), Reply::text("Still lit.")]);
    extension(&home, "lamp", LAMP);
    let mut editor = Editor::connect(&home, &MODEL, json!({"elicitation": {"form": {}}}));
    editor.new_session(&home.project);
    let form =
        |editor: &mut Editor| -> Value { editor.pipe.until(json!({"method": "elicitation/create"}))["id"].take() };
    editor.begin("/ask");
    for answer in ["1", "0", "Ada"] {
        let (id, result) = (form(&mut editor), json!({"action": "accept", "content": {"answer": answer}}));
        editor.pipe.send(json!({"jsonrpc": "2.0", "id": id, "result": result}));
    }
    editor.ends("end_turn");
    editor.runs("/go");

    editor.begin("/hang");
    let id = form(&mut editor);
    editor.cancel();
    editor.ends("cancelled");
    editor.runs("And now?");
    assert_eq!(editor.pipe.all(json!({"method": "$/cancel_request", "params": {"requestId": id}})).len(), 1);

    editor.runs("/leave");
    let said = editor.text("agent_message_chunk");
    let marks = ["Got No,true,Ada", "Trim the wick", "Lit.", "Soot", "Hangs on undefined", "this is the session"];
    marks.iter().for_each(|mark| assert!(said.contains(mark), "{mark} is not in {said}"));
}
