// An editor on the official ACP SDK. It takes the command that starts the agent, and fails on the first surprise.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const [omp, ...flags] = process.argv.slice(2);
const cwd = process.cwd();
const { session } = acp.methods.agent;
const updates: acp.SessionUpdate[] = [];
const asked: acp.RequestPermissionRequest[] = [];
let onUpdate: (update: acp.SessionUpdate) => void = () => {};

function said(kind: "agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk"): string {
  return updates.map((it) => (it.sessionUpdate === kind && it.content.type === "text" ? it.content.text : "")).join("");
}

function diffs(): acp.Diff[] {
  const contents = updates.flatMap((it) => (it.sessionUpdate === "tool_call_update" ? (it.content ?? []) : []));
  return contents.filter((it) => it.type === "diff");
}

async function connected<T>(work: (agent: acp.ClientContext) => Promise<T>): Promise<T> {
  const child = spawn(omp, flags, { stdio: ["pipe", "pipe", "inherit"] });
  const output = Readable.toWeb(child.stdout) as unknown as ReadableStream<Uint8Array>;
  updates.length = 0;
  const result = await acp
    .client({ name: "editor" })
    .onNotification(acp.methods.client.session.update, ({ params }) => {
      updates.push(params.update);
      onUpdate(params.update);
    })
    .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
      asked.push(params);
      const kind = params.toolCall.title === "touch refused" ? "reject_once" : "allow_once";
      const optionId = params.options.find((option) => option.kind === kind)?.optionId ?? "";
      return { outcome: { outcome: "selected", optionId } };
    })
    .onRequest(acp.methods.client.elicitation.create, ({ params }) => {
      const second = JSON.stringify(params).match(/"const":"(\w+)","title":"Oil"/);
      return { action: "accept", content: { answer: second?.[1] ?? "" } };
    })
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), output), async (agent) => {
      const hello = await agent.request(acp.methods.agent.initialize, {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: { elicitation: { form: {} } },
      });
      assert.equal(hello.agentCapabilities?.loadSession, true);
      return await work(agent);
    });
  child.stdin.end();
  assert.equal(child.exitCode ?? (await once(child, "exit"))[0], 0);
  return result;
}

async function prompt(agent: acp.ClientContext, sessionId: string, text: string): Promise<acp.StopReason> {
  return (await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] })).stopReason;
}

const change = { type: "diff", path: join(cwd, "lamp.txt"), oldText: "dim\n", newText: "bright\n" };

const sessionId = await connected(async (agent) => {
  const { sessionId, modes, configOptions } = await agent.request(session.new, { cwd, mcpServers: [] });
  assert.equal(modes?.currentModeId, "default");
  assert.deepEqual(
    configOptions?.map((option) => option.category),
    ["mode", "model", "thought_level"],
  );

  assert.equal(await prompt(agent, sessionId, "Light the lamp"), "end_turn");
  assert.equal(said("agent_thought_chunk"), "Hm.");
  assert.match(said("agent_message_chunk"), /It is lit\./);
  assert.deepEqual([asked.length, asked[0].toolCall.content, diffs()], [2, [change], [change]]);
  assert.deepEqual([readFileSync("lamp.txt", "utf8"), existsSync("refused")], ["bright\n", false]);

  await agent.request(session.setMode, { sessionId, modeId: "yolo" });
  onUpdate = (update) => {
    if (update.sessionUpdate === "tool_call_update" && !update.status && JSON.stringify(update).includes("burning")) {
      agent.notify(session.cancel, { sessionId });
    }
  };
  assert.equal(await prompt(agent, sessionId, "Keep it burning"), "cancelled");
  onUpdate = () => {};
  assert.equal(asked.length, 2);
  for (const kind of ["available_commands_update", "usage_update", "current_mode_update", "session_info_update"]) {
    assert.ok(
      updates.some((update) => update.sessionUpdate === kind),
      kind,
    );
  }
  return sessionId;
});

await connected(async (agent) => {
  const { sessions } = await agent.request(session.list, { cwd });
  assert.deepEqual([sessions.length, sessions[0].sessionId], [1, sessionId]);
  await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  assert.equal(await prompt(agent, sessionId, "And now?"), "end_turn");
  assert.deepEqual([said("user_message_chunk"), diffs()], ["Light the lampKeep it burning", [change]]);
  assert.match(said("agent_message_chunk"), /It is lit\..*Still lit\.$/s);
});
