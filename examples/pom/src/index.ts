// POM, "Produce Magnum Opus": a studio for long-form writing, whose stages pass only with evidence.

import type { ExtensionAPI } from "@oh-my-pi/pi-coding-agent";
import { registerCommand } from "./command";
import { registerEvents } from "./events";
import { Production } from "./production";
import { registerTools } from "./tools";
import { registerRenderers } from "./ui/cards";

export default function pom(pi: ExtensionAPI): void {
  const production = new Production(pi);
  pi.setLabel("POM · Produce Magnum Opus");
  registerTools(production);
  registerRenderers(pi, () => production.hud.lane());
  registerEvents(production);
  registerCommand(production);
}
