//! A call that does what another tool's call would do must pass that call's guards too.

use anyhow::{Context, Result, ensure};

use super::Run;
use crate::conversation::message::ToolCall;
use crate::interfaces::tool::{StandIn, Tool};

/// Puts the stand-in of `call`, if it has one, before every hook.
pub(super) async fn admit(run: &Run, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
    let judge = async {
        let Some(StandIn { tool, arguments }) = tool.stand_in(&call.arguments)? else { return Ok(()) };
        let stand_in = ToolCall { id: call.id.clone(), name: tool.name().into(), arguments, ..ToolCall::default() };
        let mut revised = stand_in.clone();
        for hook in &run.hooks {
            hook.revise_call(&mut revised, &*tool).await?;
        }
        // The real call has a limit of its own. No other change can be carried over to it.
        revised.arguments.shift_remove("timeout");
        ensure!(
            revised.arguments == stand_in.arguments,
            "Not run: the user's hooks change this to {}. Send that instead, or call `{}` with it.",
            serde_json::to_string(&revised.arguments)?,
            stand_in.name
        );
        for hook in &run.hooks {
            hook.before_tool(&stand_in, &*tool).await?;
        }
        Ok(())
    };
    run.cancel.run_until_cancelled(judge).await.context(super::calls::CANCELLED)?
}
