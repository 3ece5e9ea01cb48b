// `ctx.sessionManager`: the journal, read-only. Entries never change, so each is fetched once.

import path from "node:path";
import type { Agent } from "./agent";
import type { Entry, Loose } from "./types";

interface TreeNode {
  entry: Entry;
  children: TreeNode[];
  label?: string;
}

export class SessionView {
  readonly #agent: Agent;
  #sessionId = "";
  #count = 0;
  #entries: Entry[] = [];
  #byId = new Map<string, Entry>();

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  getHeader = (): Loose => ({ type: "session", ...this.#facts().header });
  getSessionId = (): string => this.#facts().header.id;
  getSessionName = (): string | undefined => this.#facts().name || undefined;
  getSessionFile = (): string | undefined => this.#facts().file ?? undefined;
  getSessionDir = (): string => path.dirname(this.getSessionFile() ?? "");
  getArtifactsDir = (): string | null => this.getSessionFile()?.replace(/\.jsonl$/, "") ?? null;
  getCwd = (): string => this.#agent.place.cwd;
  getLeafId = (): string | null => this.#facts().leaf;
  getEntries = (): Entry[] => [...this.#fresh()];
  getLeafEntry = (): Entry | undefined => this.#fresh().at(-1);
  getChildren = (id: string): Entry[] => this.#fresh().filter((entry) => entry.parentId === id);

  getEntry = (id: string): Entry | undefined => {
    this.#fresh();
    return this.#byId.get(id);
  };

  getLabel = (id: string): string | undefined =>
    this.#fresh().findLast((entry) => entry.type === "label" && entry.targetId === id)?.label as string | undefined;

  getBranch = (fromId?: string): Entry[] => {
    const branch = new Set<Entry>();
    let entry = fromId ? this.getEntry(fromId) : this.getLeafEntry();
    for (; entry && !branch.has(entry); entry = this.#byId.get(entry.parentId ?? "")) branch.add(entry);
    return [...branch].reverse();
  };

  getTree = (): TreeNode[] => {
    const roots: TreeNode[] = [];
    const twigs = new Map<unknown, TreeNode>();
    for (const entry of this.#fresh()) {
      const twig = { entry, children: [] };
      (twigs.get(entry.parentId)?.children ?? roots).push(twig);
      twigs.set(entry.id, twig);
      const labelled = entry.type === "label" && twigs.get(entry.targetId);
      if (labelled) labelled.label = entry.label as string | undefined;
    }
    return roots;
  };

  #facts(): Loose {
    return this.#agent.get("session");
  }

  #fresh(): Entry[] {
    const { id, entries, count } = this.#agent.get("entries", { id: this.#sessionId, known: this.#count });
    if (id !== this.#sessionId) [this.#entries, this.#byId] = [[], new Map()];
    [this.#sessionId, this.#count] = [id, count];
    for (const entry of entries as Entry[]) {
      this.#entries.push(entry);
      this.#byId.set(entry.id, entry);
    }
    return this.#entries;
  }
}
