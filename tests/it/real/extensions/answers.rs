//! What the user types into an extension's dialog.

use serde_json::json;

use super::{extension, headless, last, with_bun};
use crate::compaction::{NOTES, words};
use crate::rpc::Rpc;
use crate::support::bash;
use crate::support::server::Reply;

const ASKS: &str = r#"
pi.registerTool({
  name: "interview", description: "Asks", parameters: {type: "object", properties: {}},
  async execute(id, args, signal, update, ctx) {
    await ctx.ui.input("Passphrase?");
    return {content: [{type: "text", text: `They said ${await ctx.ui.input("Which database?")}`}]};
  },
});
pi.on("tool_call", async (event, ctx) => {
  if (event.toolName === "bash") return {block: true, reason: await ctx.ui.input("Why not?")};
});"#;

#[test]
#[ignore = "needs bun; run tests/real"]
fn what_an_extension_passes_on_crosses_a_compaction_and_the_rest_is_not_stored() {
    let calls = [Reply::call("interview", json!({})), bash("touch production.db")];
    let texts = [&words(3000), &words(3000), NOTES, "Done."].map(Reply::text);
    let (home, server) = with_bun(calls.into_iter().chain(texts));
    home.configure("compaction: {keepRecentTokens: 100}");
    extension(&home, "asks", ASKS);
    let mut rpc = Rpc::open(&home, &[]);
    rpc.begins("go");
    for typed in ["OPEN-SESAME", "ONLY-STAGING", "NEVER-TOUCH-PROD"] {
        rpc.answers("input", typed);
    }
    rpc.next("agent_end");
    assert_eq!(rpc.0.close(), Some(0));

    headless(&home, &["-c", "one", "/compact soft", "two"]).succeeds();
    let request = last(&server);
    assert!(request.tool_results().is_empty());
    assert!(["Which database?", "ONLY-STAGING", "NEVER-TOUCH-PROD"].iter().all(|kept| request.text().contains(kept)));
    assert!(!home.read(&home.journals()[0]).contains("OPEN-SESAME"));
}
