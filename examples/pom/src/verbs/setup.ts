// The verbs that show the project, or set POM up.

import fs from "node:fs";
import path from "node:path";
import { getCustomThemesDir } from "@oh-my-pi/pi-utils";
import { messageOf, replace } from "../files";
import { gitVersion } from "../git";
import { baseStack, compose, listFragments, loadFragments } from "../prompts";
import { profileOf } from "../routing";
import { bundled } from "../scaffold";
import { CHOICES, saveSetting, TOOL_PROFILES } from "../settings";
import { failuresOf, validate } from "../validation";
import { chosen } from "../words";
import { ANY, type Verb } from "./verb";

const THEMES = ["nocturne", "parchment"] as const;

const status: Verb = {
  usage: "",
  summary: "Say where the project stands",
  mostWords: 0,
  run: async (production, ctx) => production.describe(ctx),
};

const prompt: Verb = {
  usage: "[ID…]",
  summary: "List the prompt fragments, or show a stack of them",
  mostWords: ANY,
  async run({ studio }, _ctx, { words }) {
    const { root, state } = studio.project();
    return words.length
      ? compose(root, [...baseStack(studio.modeOf(state)), ...words], "/pom prompt")
      : listFragments(root);
  },
};

const tools: Verb = {
  usage: `[${TOOL_PROFILES.join("|")}]`,
  summary: "Show or choose the model's tools",
  mostWords: 1,
  async run(production, ctx, { words: [word] }) {
    const { studio, pi } = production;
    if (word)
      studio.change(ctx, ({ state }) => Object.assign(state, { toolProfile: chosen(word, TOOL_PROFILES, "profile") }));
    await production.routeTools();
    return `Profile ${profileOf(studio.project().state, studio.settings)}: ${pi.getActiveTools().join(", ")}`;
  },
};

/** A theme that the user has changed stays. */
function installTheme(name: string): string {
  const file = `pom-${name}.json`;
  const target = path.join(getCustomThemesDir(), file);
  const content = fs.readFileSync(bundled(`themes/${file}`), "utf8");
  if (!fs.existsSync(target)) replace(target, content);
  return fs.readFileSync(target, "utf8") === content ? `Installed ${target}` : `Kept your own ${target}`;
}

const theme: Verb = {
  usage: `[install|${THEMES.join("|")}]`,
  summary: "Install POM's two themes, or use one in this session",
  mostWords: 1,
  worksAlone: true,
  async run(_production, ctx, { words: [word = "install"] }) {
    const choice = chosen(word.replace(/^pom-/, ""), ["install", ...THEMES], "theme");
    if (choice === "install") return THEMES.map(installTheme).join("\n");
    installTheme(choice);
    const { error } = await ctx.ui.setTheme(`pom-${choice}`);
    if (error) throw new Error(error);
    return `pom-${choice} is on for this session.`;
  },
};

const settings: Verb = {
  usage: "[NAME VALUE] [--project]",
  summary: "List the settings, or set one for you or for this project",
  mostWords: 2,
  isForRepairs: true,
  async run(production, ctx, { words: [name, value], flags }) {
    const { studio } = production;
    const files = studio.settingsFiles(ctx);
    if (!name) {
      const choices: Record<string, readonly unknown[]> = { ...CHOICES, maxStudioAgents: ["1 to 32"] };
      const rows = Object.entries(studio.readSettings(ctx)).map(
        ([key, it]) => `${key}: ${it} (${choices[key].join(", ")})`,
      );
      return rows.join("\n");
    }
    if (value === undefined) throw new Error(`Give a value too, as in /pom settings ${name} VALUE`);
    const file = flags.has("project") ? files.project : files.user;
    if (!file) throw new Error("There is no project to set it for");
    saveSetting(file, name, value);
    const inForce = String(Object.entries(studio.readSettings(ctx)).find(([key]) => key === name)?.[1]);
    production.show(ctx);
    await production.routeTools();
    return inForce === value
      ? `${name} is ${value}.`
      : `Saved in ${file}, but ${name} stays ${inForce} in this project.`;
  },
};

const doctor: Verb = {
  usage: "",
  summary: "Check POM's set-up and the project's records",
  mostWords: 0,
  isForRepairs: true,
  async run({ studio, pi }, ctx) {
    const probes: Record<string, () => unknown> = {
      Settings: () => studio.readSettings(ctx) && "valid",
      Git: () => (studio.settings.gitMode === "off" ? "not used" : gitVersion(ctx.cwd)),
      "Model roles": () =>
        ["default", "plan", "slow"].map((it) => `${it} is ${ctx.models.resolve(`@${it}`)?.id ?? "not set"}`).join(", "),
      Missions() {
        if (!pi.getActiveTools().includes("task")) throw new Error("the task tool is off");
        return `up to ${studio.settings.maxStudioAgents} agents`;
      },
      Prompts: () => `${loadFragments(studio.root ?? fs.realpathSync(bundled("."))).size} fragments`,
      async Project() {
        if (!studio.root) return "none is open";
        const failures = failuresOf(await validate(studio.project(), "files"));
        if (failures.length) throw new Error(failures.join("\n  "));
        return "its records and hashes hold";
      },
    };
    const lines = Object.entries(probes).map(([name, probe]) =>
      Promise.try(probe).then(
        (found) => `✓ ${name}: ${found}`,
        (error) => `✗ ${name}: ${messageOf(error)}`,
      ),
    );
    return (await Promise.all(lines)).join("\n");
  },
};

export const SETUP = { status, prompt, tools, theme, settings, doctor };
