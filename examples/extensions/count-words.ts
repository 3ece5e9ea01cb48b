// A custom tool. Copy it to ~/.omp/agent/tools/.

import path from "node:path";
import type { CustomToolFactory } from "@oh-my-pi/pi-coding-agent";

const countWords: CustomToolFactory = (pi) => ({
  name: "count_words",
  label: "Count words",
  description: "Count the words in a text file.",
  parameters: pi.zod.object({ path: pi.zod.string() }),
  approval: "read",
  async execute(_id, params) {
    const text = await Bun.file(path.resolve(pi.cwd, (params as { path: string }).path)).text();
    return { content: [{ type: "text", text: `${text.match(/\S+/g)?.length ?? 0} words` }] };
  },
});

export default countWords;
