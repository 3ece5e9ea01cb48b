// The project that a session works on.

import fs from "node:fs";
import path from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { getAgentDir, withFileLockSync } from "@oh-my-pi/pi-utils";
import { asJson, exists, inside, isWithin, messageOf, realPath, sha256, writeText } from "./files";
import { SETTINGS, STATE } from "./layout";
import { isProject, projectAround } from "./scaffold";
import { DEFAULTS, loadSettings, type Mode, type Settings, type SettingsFiles } from "./settings";
import { type Project, readState, type State } from "./state";
import { syncVault } from "./vault";

const ENTRY = "pom-state";
type Entry = ReturnType<ExtensionContext["sessionManager"]["getEntries"]>[number];

const projectsIn = (entries: Entry[]): Project[] =>
  entries.flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY ? [entry.data as Project] : []));

/** Keeps the user's other sessions out of a project's records. The lock lies outside it, where git does not see it. */
function alone<T>(root: string, work: () => T): T {
  const locks = path.join(getAgentDir(), "pom-locks");
  fs.mkdirSync(locks, { recursive: true });
  return withFileLockSync(path.join(locks, sha256(root)), work, { retries: 1000, retryDelayMs: 10 });
}

/**
 * Knows which project a session has open, and is the only writer of its state. The file in the project is the working
 * copy, and is read anew for each use, so two sessions never undo each other's steps. Every change also goes into the
 * session's branch, from which `restore` brings the file back after a move in the tree.
 */
export class Studio {
  root?: string;
  /** The last that were valid. */
  settings: Settings = DEFAULTS;
  /** The branch's state, until it is written over the one on disk. /undo may yet put that file back by itself. */
  #rewound?: { state: State; over: string };
  #warned = new Set<string>();

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly onChange: (ctx: ExtensionContext) => void,
  ) {}

  /** Takes the branch's state if it has one, and otherwise that of the project around the working directory. */
  restore(ctx: ExtensionContext): void {
    this.#rewound = undefined;
    const ofBranch = projectsIn(ctx.sessionManager.getBranch()).at(-1);
    const isThere = ofBranch && fs.existsSync(path.join(ofBranch.root, path.dirname(STATE)));
    const around = projectAround(realPath(ctx.cwd));
    // A session that was copied along with its project must not work on the original.
    const isNear = isThere && (ofBranch.root === around || isWithin(realPath(ctx.cwd), ofBranch.root));
    this.root = isNear ? realPath(ofBranch.root) : around;
    if (!isNear || !this.root) return;

    const onDisk = isProject(this.root) ? asJson(readState(this.root)) : undefined;
    if (onDisk === asJson(ofBranch.state)) return;
    const isOwn = projectsIn(ctx.sessionManager.getEntries()).some(({ state }) => asJson(state) === onDisk);
    if (!onDisk) this.#store(ctx, { root: this.root, state: ofBranch.state });
    else if (isOwn) this.#rewound = { state: ofBranch.state, over: onDisk };
    else this.warnOnce(ctx, "The project has moved on outside this session, so POM goes on from its files.");
  }

  /** Takes up a project as its files have it, and has the branch remember it. */
  adopt(ctx: ExtensionContext, root: string): void {
    this.root = root;
    this.readSettings(ctx);
    this.pi.appendEntry(ENTRY, this.project());
  }

  /** Before any work, makes the file follow a move in the tree. */
  catchUp(ctx: ExtensionContext): void {
    if (this.#rewound) this.#store(ctx, this.project());
  }

  settingsFiles(ctx: ExtensionContext): SettingsFiles {
    const project = this.root && inside(this.root, SETTINGS);
    return { user: path.join(getAgentDir(), "pom.json"), project, isTrusted: ctx.isProjectTrusted() };
  }

  readSettings(ctx: ExtensionContext): Settings {
    const { settings, warning } = loadSettings(this.settingsFiles(ctx));
    if (warning) this.warnOnce(ctx, warning);
    this.settings = settings;
    return settings;
  }

  project(): Project {
    if (!this.root) throw new Error('There is no POM project here. Begin or open one with /pom new "Title"');
    const state = readState(this.root);
    const rewound = this.#rewound?.over === asJson(state) ? structuredClone(this.#rewound.state) : undefined;
    return { root: this.root, state: rewound ?? state };
  }

  modeOf(state: State): Mode {
    return state.mode ?? this.settings.defaultMode;
  }

  /** Nothing is stored if `change` throws. */
  change<T>(ctx: ExtensionContext, change: (project: Project) => T): T {
    const result = alone(this.project().root, () => {
      const project = this.project();
      const outcome = change(project);
      project.state.updatedAt = new Date().toISOString();
      this.pi.appendEntry(ENTRY, project);
      this.#store(ctx, project);
      return outcome;
    });
    this.onChange(ctx);
    return result;
  }

  #store(ctx: ExtensionContext, project: Project): void {
    this.#rewound = undefined;
    writeText(project.root, STATE, asJson(project.state));
    try {
      syncVault(project);
    } catch (error) {
      this.warnOnce(ctx, `The vault was not updated: ${messageOf(error)}`);
    }
  }

  warnOnce(ctx: ExtensionContext, text: string): void {
    if (!this.#warned.has(text)) ctx.ui.notify(text, "warning");
    this.#warned.add(text);
  }

  /** A project's path as the host's tools take it, from the working directory. */
  place(ctx: ExtensionContext, file: string): string {
    const way = path.relative(realPath(ctx.cwd), path.join(this.root ?? "", file)).replaceAll(path.sep, "/");
    return file.endsWith("/") ? `${way}/` : way || ".";
  }

  /** The other way: a path from the project's root, for one that was written from there or from the working directory. */
  locate(ctx: ExtensionContext, written: string): string {
    const { root } = this.project();
    const fromCwd = realPath(path.resolve(ctx.cwd, written.replaceAll("\\", "/")));
    const isFromCwd = isWithin(root, fromCwd) && (fs.existsSync(fromCwd) || !exists(root, written));
    return isFromCwd ? path.relative(root, fromCwd) : written;
  }
}
