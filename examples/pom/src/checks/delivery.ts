// Whether the work may be delivered, and whether its final archive is sound and current.

import { archiveOf, contentsOf } from "../archive";
import { exists, inside, isMarkdown, readBytes, sha256 } from "../files";
import { isRecord, SUMS, VAULT } from "../layout";
import { readManifest } from "../manifest";
import { label, STAGES } from "../stages";
import { verifyZip } from "../zip";
import { type Examine, fail } from "./finding";

export const checkReadiness: Examine = ({ root, state, isDue }) => {
  if (!isDue) return undefined;
  const unfinished = STAGES.slice(0, -1).filter(({ id }) => state.stages[id].status !== "complete");
  const rights = new Map(readManifest(root).map((artifact) => [artifact.path, artifact.rights]));
  const rightsOf = (file: string): string =>
    rights.get(file) ?? (isMarkdown(file) || isRecord(file) ? "original" : "unknown");
  const uncleared = contentsOf(root).files.filter((file) => rightsOf(file) === "unknown");
  return [
    ...unfinished.map((stage) => fail(`${label(stage)} has not passed`)),
    ...uncleared.map((file) =>
      fail(`The rights to ${file} are unknown. Remove it, or run /pom evidence --accept PATH --rights=licensed`),
    ),
  ];
};

export const checkArchive: Examine = async ({ root, state, isDue }) => {
  const { zip, verification } = archiveOf(state, "final");
  if (!exists(root, zip)) return isDue ? [fail(`${zip} does not exist. Export the final archive`)] : undefined;
  const verified = await verifyZip(inside(root, zip));
  if (!exists(root, verification) || !readBytes(root, verification).includes(verified.sha256))
    return [fail(`${zip} is not the archive that was verified. Export it again`)];

  // Records and the vault move on as the last stage passes. All else must be as it was packed.
  const isWork = (file: string): boolean => !isRecord(file) && !file.startsWith(`${VAULT}/`) && file !== SUMS;
  const packed = new Map(verified.members.map((member) => [member.name.slice(state.slug.length + 1), member.sha256]));
  const current = new Map(
    contentsOf(root)
      .files.filter(isWork)
      .map((file) => [file, sha256(readBytes(root, file))]),
  );
  const names = new Set([...packed.keys(), ...current.keys()].filter(isWork));
  const changed = [...names].filter((file) => packed.get(file) !== current.get(file));
  return changed.map((file) => fail(`${file} is not as it was when ${zip} was made. Export it again`));
};
