// Keeps drafts for later: Alt+K pins the draft above the editor, and /pins takes one back.

import { type ExtensionAPI, type ExtensionUIContext, getSelectListTheme } from "@oh-my-pi/pi-coding-agent";
import { SelectList } from "@oh-my-pi/pi-tui";

export default function pins(pi: ExtensionAPI): void {
  const pinned: string[] = [];

  function show(ui: ExtensionUIContext): void {
    const rows = pinned.map((text) => `${ui.theme.fg("accent", "pinned")} ${text.split("\n")[0]}`);
    ui.setWidget("pins", rows.length ? rows : undefined);
  }

  pi.registerShortcut("alt+k", {
    description: "Pin the draft for later",
    handler({ ui }) {
      if (ui.getEditorText().trim()) pinned.push(ui.getEditorText());
      ui.setEditorText("");
      show(ui);
    },
  });

  pi.registerCommand("pins", {
    description: "Take a pinned draft back",
    async handler(_, { ui }) {
      const chosen = await ui.custom<number | undefined>((_tui, _theme, _keys, done) => {
        const items = pinned.map((text, index) => ({ value: `${index}`, label: text.replace(/\s+/g, " ") }));
        const list = new SelectList(items, 8, getSelectListTheme());
        list.onSelect = ({ value }) => done(Number(value));
        list.onCancel = () => done(undefined);
        return list;
      });
      if (chosen !== undefined) ui.setEditorText(pinned.splice(chosen, 1)[0]);
      show(ui);
    },
  });
}
