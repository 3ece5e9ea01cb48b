// Drives the command that it is given through omp 18's own RPC client, and fails on the first surprise.

import assert from "node:assert/strict";
import { RpcClient } from "@oh-my-pi/pi-coding-agent/modes/rpc/rpc-client";

const client = new RpcClient({
  command: process.argv.slice(2),
  provider: "chat",
  model: "m",
  customTools: [
    {
      name: "shout",
      description: "Says it louder",
      parameters: { type: "object", properties: { text: { type: "string" } } },
      loadMode: "essential",
      execute: ({ text }) => String(text).toUpperCase(),
    },
  ],
});
await client.start();

const types = (await client.promptAndWait("Shout it")).map((event) => event.type);
const outline = types.filter((type) => !type.startsWith("message_") && type !== "tool_execution_update").join(" ");
assert.equal(
  outline,
  "agent_start turn_start tool_execution_start tool_execution_end turn_end turn_start turn_end agent_end",
);
assert.equal(await client.getLastAssistantText(), "Shouted.");
const state = await client.getState();
assert.deepEqual([state.model?.id, state.isStreaming, state.messageCount], ["m", false, 4]);
assert.equal((await client.getSessionStats()).toolCalls, 1);
assert.equal((await client.bash("exit 3")).exitCode, 3);
assert.ok((await client.getAvailableCommands()).some((command) => command.name === "compact"));
assert.ok((await client.getAvailableModels()).some((model) => model.id === "plain"));
await client.setThinkingLevel("low" as Parameters<RpcClient["setThinkingLevel"]>[0]);
assert.equal((await client.cycleThinkingLevel())?.level, "medium");
await assert.rejects(client.setModel("chat", "none"), /Model not found: chat\/none/);

// Larger than a frame, so it comes back in chunks, and on a page of its own.
const long = "é ".repeat(400_000);
await client.promptAndWait(long);
const messages = await client.getMessages();
assert.ok(messages.length === 7 && JSON.stringify(messages[5]).includes(long));

const [, second] = await client.getBranchMessages();
assert.ok((await client.branch(second.entryId)).text === long);
assert.equal((await client.newSession()).cancelled, false);
assert.equal((await client.getState()).messageCount, 0);
assert.equal((await client.switchSession(state.sessionFile ?? "")).cancelled, false);
assert.equal((await client.getState()).sessionId, state.sessionId);
await client.stop();
