// The manifest: each artifact as it was when it was registered.

import {
  appendEvent,
  asJson,
  exists,
  filesIn,
  isFolder,
  isHidden,
  isMarkdown,
  nameOf,
  readBytes,
  sha256,
  writeText,
} from "./files";
import { ARTIFACT_EVENTS, isRecord, MANIFEST } from "./layout";
import { between, hash, holds, listOf, matching, objectOf, oneOf, readRecord, text, time } from "./shapes";

export const STATUSES = ["draft", "review", "approved", "final"] as const;
export const RIGHTS = ["original", "licensed", "permission", "public-domain", "unknown"] as const;

export interface Artifact {
  path: string;
  category: string;
  stage: number;
  version: string;
  status: (typeof STATUSES)[number];
  sha256: string;
  bytes: number;
  updatedAt: string;
  rights: (typeof RIGHTS)[number];
  source: string;
  notes: string;
}

/** What whoever registers a file may say of it. The rest is measured. */
export type Claims = Partial<Pick<Artifact, "category" | "version" | "status" | "rights" | "source" | "notes">>;

/** Whether it stays within its folder on every system. */
export const isSafeName = (name: unknown): boolean =>
  typeof name === "string" &&
  !/^[a-z]:|[\\\p{Cc}]/iu.test(name) &&
  name.split("/").every((it) => !/^\.{0,2}$/.test(it));

const ARTIFACT = objectOf({
  path: holds(isSafeName, "a path within the project"),
  category: text,
  stage: between(0, 8),
  version: matching(/^\d+\.\d+\.\d+([-+][\w.+-]+)?$/, "a version such as 1.0.0"),
  status: oneOf(STATUSES),
  sha256: hash,
  bytes: between(1, Number.MAX_SAFE_INTEGER),
  updatedAt: time,
  rights: oneOf(RIGHTS),
  source: text,
  notes: text,
});

const SHAPE = objectOf({
  artifacts(value, where) {
    listOf(ARTIFACT)(value, where);
    const paths = (value as Artifact[]).map((artifact) => artifact.path);
    holds(() => new Set(paths).size === paths.length, "a list that names each path once")(value, where);
  },
});

export function readManifest(root: string): Artifact[] {
  const remedy = `Mend it, or take the last checkpoint's with \`git restore ${MANIFEST}\``;
  return readRecord<{ artifacts: Artifact[] }>(root, MANIFEST, SHAPE, remedy).artifacts;
}

export function writeManifest(root: string, artifacts: Artifact[]): void {
  const sorted = artifacts.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  writeText(root, MANIFEST, asJson({ schemaVersion: "2.0.0", artifacts: sorted }));
}

function nextVersion(earlier: Artifact | undefined, content: string): string {
  if (!earlier) return "1.0.0";
  if (earlier.sha256 === content) return earlier.version;
  return earlier.version.replace(
    /^(\d+\.\d+\.)(\d+).*/,
    (_, start: string, patch: string) => start + (Number(patch) + 1),
  );
}

/** A text stays the writer's as it changes. Another picture under the same name may be anybody's. */
function rightsOf(file: string, digest: string, earlier?: Artifact): Artifact["rights"] {
  if (isMarkdown(file)) return earlier?.rights ?? "original";
  return earlier?.sha256 === digest ? earlier.rights : "unknown";
}

function measure(root: string, file: string, stage: number, earlier?: Artifact): Artifact {
  if (isRecord(file) || isHidden(file)) throw new Error(`${file} is hidden or POM's own, so it is no artifact`);
  const content = readBytes(root, file);
  if (!content.length || (isMarkdown(file) && !content.toString().trim())) throw new Error(`${file} is empty`);
  const digest = sha256(content);
  return {
    path: file,
    category: file.includes("/") ? file.replace(/^\d+_|\/.*/g, "") : "other",
    stage,
    status: "draft",
    source: "",
    notes: "",
    ...earlier,
    rights: rightsOf(file, digest, earlier),
    version: nextVersion(earlier, digest),
    sha256: digest,
    bytes: content.length,
    updatedAt: new Date().toISOString(),
  };
}

function filesAt(root: string, place: string): string[] {
  if (!isFolder(root, place)) return [place];
  const files = filesIn(root, nameOf(root, place) || ".");
  if (!files.length) throw new Error(`${place} has no files`);
  return files;
}

/** Registers all of `files` or, if one is unfit, none. A folder stands for those in it. */
export function register(root: string, files: string[], stage: number, claims: Claims = {}): Artifact[] {
  const all = new Map(readManifest(root).map((artifact) => [artifact.path, artifact]));
  const given = Object.fromEntries(Object.entries(claims).filter(([, value]) => value !== undefined));
  const names = new Set(files.flatMap((place) => filesAt(root, place)).map((file) => nameOf(root, file)));
  const registered = [...names].map((name) => ({ ...measure(root, name, stage, all.get(name)), ...given }));
  for (const artifact of registered) {
    ARTIFACT(artifact, artifact.path);
    all.set(artifact.path, artifact);
  }
  writeManifest(root, [...all.values()]);
  for (const artifact of registered) appendEvent(root, ARTIFACT_EVENTS, "artifact.registered", artifact);
  return registered;
}

/** Takes files off the manifest. They stay on disk. */
export function retire(root: string, files: string[]): void {
  const all = readManifest(root);
  const unknown = files.filter((file) => !all.some((artifact) => artifact.path === file));
  if (unknown.length) throw new Error(`The manifest does not have ${unknown.join(", ")}`);
  writeManifest(
    root,
    all.filter((artifact) => !files.includes(artifact.path)),
  );
  for (const file of files) appendEvent(root, ARTIFACT_EVENTS, "artifact.retired", { path: file });
}

/** How a file differs from what was recorded of it, if it does. */
export function driftOf(
  root: string,
  recorded: { path: string; sha256: string },
): "is missing" | "has changed" | undefined {
  if (!exists(root, recorded.path)) return "is missing";
  return sha256(readBytes(root, recorded.path)) === recorded.sha256 ? undefined : "has changed";
}
