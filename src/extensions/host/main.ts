// The sidecar: loads users' modules, and runs their handlers, tools and commands when omp asks.

import path from "node:path";
import { Agent, type Module, type Place, settings } from "./agent";
import { createApi, createToolApi } from "./api";
import { addReturnedCommands, runCommand } from "./commands";
import { ask, giveUpWaiting, notify } from "./events";
import { report, withinLimit } from "./faults";
import { listen, messageOf, serve } from "./link";
import { providePackages } from "./modules";
import { cleanUpForExit } from "./postmortem";
import { runTool } from "./tools";
import type { Loose, ToolDefinition } from "./types";
import { runningModule } from "./unsupported";

const agents = new Map<number, Agent>();

function agentWith(id: number): Agent {
  const agent = agents.get(id);
  if (!agent) throw new Error("that agent has ended");
  return agent;
}

async function runFactory(agent: Agent, module: Module): Promise<void> {
  const exported = await import(module.path);
  const factory = [exported.default, exported.default?.default].find((it) => typeof it === "function");
  if (!factory) throw new Error("its default export is not a function");
  if (module.role === "extension") return factory(createApi(agent, module));
  if (module.role === "commands") return addReturnedCommands(agent, module, await factory(createToolApi(agent)));
  const tools: ToolDefinition[] = [(await factory(createToolApi(agent))) ?? []].flat();
  for (const tool of tools) agent.addTool(module, tool);
}

serve("start", (given: typeof settings) => {
  Object.assign(settings, given);
  providePackages();
});

serve("open", (place: Place) => {
  agents.set(place.agent, new Agent(place));
});

serve("load", async ({ agent: id, path: file, role }: { agent: number } & Pick<Module, "path" | "role">) => {
  const agent = agentWith(id);
  const name = /^index\.\w+$/.test(path.basename(file))
    ? file.split(path.sep).slice(-3).join("/")
    : path.basename(file);
  const module: Module = { path: file, name, role, hasFailed: false, offers: [] };
  try {
    await withinLimit(settings.limitMs, () => runningModule.run(module, runFactory, agent, module));
    for (const registration of module.offers ?? []) registration();
    module.offers = undefined;
  } catch (error) {
    console.error(`${file}:`, error);
    agent.forget(module);
    throw new Error(messageOf(error));
  }
});

serve("close", async ({ agent: id }: { agent: number }) => {
  const agent = agentWith(id);
  agent.clearTimers();
  await ask(agent, { type: "session_shutdown" }, AbortSignal.timeout(settings.limitMs));
  if (id === 0) await cleanUpForExit();
  agents.delete(id);
});

serve("notify", ({ agent, event }: Loose) => {
  const known = agents.get(agent);
  if (known) notify(known, event);
});

serve("ask", ({ agent, event }: Loose, signal) => ask(agentWith(agent), event, signal));
serve("settle", ({ agent }: Loose) => agentWith(agent).settled());
serve("tool", (request: Loose, signal) => runTool(agentWith(request.agent), request, signal));
serve("ping", () => true);
serve("interrupt", giveUpWaiting);
serve("command", ({ agent, name, words }: Loose, signal) => runCommand(agentWith(agent), name, words, signal));

process.on("uncaughtException", (error) => report("An extension's background work", error));
process.on("unhandledRejection", (error) => report("An extension's background work", error));

await listen(process.argv.splice(2), (reason) => report("An extension's request", reason));
process.exit(0);
