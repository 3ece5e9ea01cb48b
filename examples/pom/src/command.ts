// `/pom` and Alt+P.

import type { ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { messageOf } from "./files";
import type { Production } from "./production";
import { showCard } from "./ui/cards";
import { openCentre } from "./ui/centre";
import { SETUP } from "./verbs/setup";
import type { Verb } from "./verbs/verb";
import { WORK } from "./verbs/work";
import { parseInvocation } from "./words";

const help: Verb = {
  usage: "",
  summary: "List these",
  mostWords: 0,
  isForRepairs: true,
  worksAlone: true,
  async run() {
    const lines = [...VERBS].map(([name, { usage, summary }]) => `${`/pom ${name} ${usage}`.trim()}\n    ${summary}`);
    return ["/pom or Alt+P opens the command centre.", ...lines].join("\n");
  },
};

const VERBS = new Map<string, Verb>(Object.entries({ ...WORK, ...SETUP, help }));

const WELCOME = 'Begin a work with /pom new "Title". /pom help lists the rest.';

/** Returns what to tell the writer. */
async function perform(production: Production, ctx: ExtensionContext, line: string): Promise<string | undefined> {
  const invocation = parseInvocation(line);
  const { verb: name, words, flags } = invocation;
  const verb = VERBS.get(name);
  if (!verb && name !== "dashboard")
    throw new Error(`There is no /pom ${name}. The verbs are ${[...VERBS.keys()].join(", ")}`);
  try {
    if (!verb?.worksAlone) await production.openNearby(ctx);
  } catch (error) {
    if (!verb?.isForRepairs) throw error;
  }
  if (!verb?.isForRepairs) production.studio.readSettings(ctx);
  production.studio.catchUp(ctx);
  if (!verb) {
    if (!production.studio.root) return WELCOME;
    const chosen = await openCentre(ctx, production.status(), production.studio.settings);
    if (chosen === undefined) return production.describe(ctx);
    return chosen ? perform(production, ctx, chosen) : undefined;
  }
  const usage = `Use /pom ${name} ${verb.usage}`.trim();
  const known = [...verb.usage.matchAll(/--(\w+)(=?)/g)];
  for (const [flag, value] of flags) {
    const takesValue = known.find((match) => match[1] === flag)?.[2];
    if (takesValue === undefined) throw new Error(`There is no --${flag}. ${usage}`);
    if (Boolean(takesValue) !== Boolean(value))
      throw new Error(`--${flag} ${takesValue ? "needs = and a value" : "takes no value"}. ${usage}`);
  }
  if (words.length > verb.mostWords) throw new Error(`"${words[verb.mostWords]}" is one word too many. ${usage}`);
  return verb.run(production, ctx, invocation);
}

export function registerCommand(production: Production): void {
  const { pi } = production;

  async function handle(line: string, ctx: ExtensionContext): Promise<void> {
    try {
      const text = await perform(production, ctx, line);
      if (!text) return;
      const [title, ...lines] = text.split("\n");
      if (ctx.hasUI) ctx.ui.notify(text, "info");
      else showCard(pi, "pom:event", title, lines);
    } catch (error) {
      // Without a screen, only a failure of the command reaches the user and the exit code.
      if (!ctx.hasUI) throw error;
      ctx.ui.notify(messageOf(error), "error");
    }
  }

  pi.registerShortcut("alt+p", { description: "Open POM's command centre", handler: (ctx) => handle("", ctx) });
  pi.registerCommand("pom", {
    description: "Take a long work through stages that pass only with evidence",
    getArgumentCompletions: (typed) =>
      [...VERBS]
        .filter(([name]) => name.startsWith(typed))
        .map(([value, { summary }]) => ({ value, label: value, description: summary })),
    handler: handle,
  });
}
