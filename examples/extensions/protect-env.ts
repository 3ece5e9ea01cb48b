// A guard: the model may not change `.env` files. Copy it to ~/.omp/agent/hooks/pre/, or try it with `omp --hook`.

import type { ExtensionAPI } from "@oh-my-pi/pi-coding-agent";

export default function protectEnv(pi: ExtensionAPI): void {
  pi.on("tool_call", ({ toolName, input }) => {
    const { path, paths = [path] } = input as { path?: string; paths?: string[] };
    const hit = paths.find((file) => /(^|[\\/])\.env(\.|$)/.test(file ?? ""));
    if (hit && ["edit", "write"].includes(toolName)) return { block: true, reason: `${hit} is the user's to change.` };
  });
}
