// Uses every part of `ctx.ui`, for `extension_ui.rs`.

import type { ExtensionAPI, ExtensionCommandContext } from "@oh-my-pi/pi-coding-agent";
import { matchesKey, Text } from "@oh-my-pi/pi-tui";

const text = (content: string): Text => new Text(content, 0, 0);

export default function (pi: ExtensionAPI): void {
  const command = (name: string, run: (ui: ExtensionCommandContext["ui"]) => unknown): void =>
    pi.registerCommand(name, {
      handler: async (_, { ui }) => {
        const outcome = `${name} gave ${JSON.stringify(await run(ui))}`;
        pi.sendMessage({ customType: "outcome", content: outcome, display: true });
      },
    });

  pi.on("session_start", (_, { ui }) => {
    ui.setStatus("state", `\x1b[2J${ui.theme.fg("success", "loaded")}`);
    ui.setWidget("size", () => ({ render: (width: number) => [`width ${width}`] }), { placement: "belowEditor" });
    ui.setWorkingMessage("Kneading");
    ui.setTitle("Bakery");
  });

  command("dialogs", async (ui) => [
    await ui.select("Which loaf?", ["Rye", { label: "Spelt", description: "Nutty" }]),
    await ui.confirm("Slice it?", "It dries sooner"),
    await ui.input("For whom?"),
    await ui.editor("The label", "Fresh"),
  ]);
  command("late", (ui) => ui.select("Anyone?", ["Yes"], { timeout: 50 }));
  command("themes", async (ui) => [
    await ui.setTheme("none"),
    (await ui.getAllThemes()).some(({ name }) => name === "ember"),
    (await ui.setTheme("ember")).success &&
      ui.theme.fg("accent", "x") === (await ui.getTheme("ember"))?.fg("accent", "x"),
  ]);
  command("listen", (ui) => {
    ui.onTerminalInput((data) => ({ consume: data === "x", data: data.replace("a", "b") }));
  });
  command("broken", (ui) => ui.custom(() => ({ render: () => JSON.parse("{") })));

  pi.registerShortcut("alt+p", {
    description: "Count arrows",
    async handler({ ui }) {
      let count = 0;
      await ui.custom((_tui, _theme, _keys, done) => ({
        render: () => [`${count} arrows`],
        handleInput(data: string) {
          if (matchesKey(data, "up")) count++;
          if (matchesKey(data, "escape")) done(undefined);
          while (data === "!") Bun.sleepSync(1000);
        },
      }));
      ui.setEditorText(`${ui.getEditorText()} and ${count}`);
    },
  });

  pi.registerMessageRenderer("outcome", ({ content }) => text(`[${content}]`));
  pi.registerAssistantThinkingRenderer((thought) => text(`thought of ${thought.text.length}`));
  pi.registerTool({
    name: "bake",
    label: "Bake",
    description: "Bakes a loaf",
    parameters: pi.zod.object({ loaf: pi.zod.string() }),
    async execute(_id, _args, _signal, onUpdate) {
      onUpdate?.({ content: [], details: { state: "rising" } });
      while (!(await Bun.file("oven").exists())) await Bun.sleep(10);
      return { content: [{ type: "text", text: "done" }], details: { state: "golden" } };
    },
    renderCall: ({ loaf }) => text(`Baking ${loaf}`),
    renderResult: ({ details }, { expanded }) => text(`${JSON.stringify(details)}${expanded ? " in full" : ""}`),
  });
}
