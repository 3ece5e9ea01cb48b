// Paths grouped by their folders.

interface Folder {
  files: { name: string; key: string }[];
  fileNames: Set<string>;
  subdirs: { name: string; node: Folder }[];
  dirIndex: Map<string, Folder>;
}

type Entry = { path: string; isDir: boolean; key?: string };
type Step = { kind: "dir" | "file"; depth: number; name: string; key: string };

export const isUrlLikePath = (file: string): boolean => /^[a-z][a-z\d+.-]*:\/\//i.test(file);

const emptyFolder = (): Folder => ({ files: [], fileNames: new Set(), subdirs: [], dirIndex: new Map() });

function enter(parent: Folder, name: string): Folder {
  const known = parent.dirIndex.get(name);
  if (known) return known;
  const node = emptyFolder();
  parent.dirIndex.set(name, node);
  parent.subdirs.push({ name, node });
  return node;
}

function addFile(folder: Folder, name: string, key: string): void {
  if (!folder.fileNames.has(name)) folder.files.push({ name, key });
  folder.fileNames.add(name);
}

export function buildPathTree(entries: Iterable<Entry>): Folder {
  const root = emptyFolder();
  for (const { path, isDir, key = path } of entries) {
    const slashed = path.replaceAll("\\", "/");
    const trimmed = slashed.replace(/\/$/, "");
    const names = trimmed.split("/");
    if (isUrlLikePath(slashed)) addFile(root, slashed, key);
    else if (trimmed && isDir) names.reduce(enter, root);
    else if (trimmed) addFile(names.slice(0, -1).reduce(enter, root), names[names.length - 1], key);
  }
  return root;
}

/** Files come before folders. Folders that hold only one another are one step. */
export function* walkPathTree(folder: Folder, depth = 0): Generator<Step> {
  for (const { name, key } of folder.files) yield { kind: "file", depth, name, key };
  for (let { name, node } of folder.subdirs) {
    while (!node.files.length && node.subdirs.length === 1) {
      name += `/${node.subdirs[0].name}`;
      node = node.subdirs[0].node;
    }
    yield { kind: "dir", depth, name, key: "" };
    yield* walkPathTree(node, depth + 1);
  }
}

/** Files under a heading for each folder. */
export function formatGroupedPaths(paths: readonly string[], annotate?: (file: string) => string): string {
  const tree = buildPathTree(paths.map((path) => ({ path, isDir: path.endsWith("/") })));
  const show = ({ kind, depth, name, key }: Step): string =>
    kind === "dir" ? `${"#".repeat(depth + 1)} ${name}/` : name + (annotate?.(key) ?? "");
  return Array.from(walkPathTree(tree), show).join("\n");
}
