// POM, "Produce Magnum Opus": a studio for long-form writing, whose stages pass only with evidence.

import type { ExtensionAPI } from "@oh-my-pi/pi-coding-agent";
import { registerCommand } from "./command";
import { leadRoot, registerEvents } from "./events";
import { Production } from "./production";
import { registerTools } from "./tools";
import { registerRenderers } from "./ui/cards";

export default function pom(pi: ExtensionAPI): void {
  const production = new Production(pi);
  production.studio.root = leadRoot();
  pi.setLabel("POM · Produce Magnum Opus");
  registerTools(production);
  registerRenderers(pi, () => production.hud.lane());
  registerEvents(production);
  registerCommand(production);
}
