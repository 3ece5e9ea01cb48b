// POM's own records, and the files that they vouch for.

import { exists, filesIn, messageOf } from "../files";
import { FOLDERS, STATE } from "../layout";
import { driftOf, readManifest } from "../manifest";
import { label, STAGES } from "../stages";
import { currentStage, openBlockers, readState } from "../state";
import { type Examine, type Finding, fail, warn } from "./finding";

export const checkRecords: Examine = ({ root, state }) => {
  readState(root);
  readManifest(root);
  // Git and ZIP both drop a folder that is empty.
  const findings = FOLDERS.filter((it) => !exists(root, it)).map((it) => warn(`The folder ${it} is missing`));
  for (const stage of STAGES.filter(({ id }) => state.stages[id].status === "complete")) {
    const run = state.stages[stage.id];
    const isProven = Object.keys(stage.acceptance).every((id) => run.evidence.some((it) => it.criterion === id));
    const isInOrder = stage.id <= currentStage(state).id;
    if (isProven && isInOrder && run.report && !openBlockers(run).length) continue;
    findings.push(fail(`${STATE} has ${label(stage)} as passed, without its gate. Run /pom run ${stage.id} --reopen`));
  }
  return findings;
};

export const checkHashes: Examine = ({ root }) =>
  readManifest(root).flatMap((artifact): Finding[] => {
    try {
      const drift = driftOf(root, artifact);
      const remedy = "If that is meant, register or retire it, or run /pom evidence --accept";
      return drift ? [fail(`${artifact.path} ${drift} since it was registered. ${remedy}`)] : [];
    } catch (error) {
      return [fail(messageOf(error))];
    }
  });

/** Those of the current stage, and of the stages before it. */
export const checkArtifacts: Examine = ({ root, state }) => {
  const registered = new Set(readManifest(root).map((artifact) => artifact.path));
  const wanted = new Set(STAGES.slice(0, currentStage(state).id + 1).flatMap((stage) => stage.artifacts));
  return [...wanted].flatMap((artifact) => {
    const files = artifact.endsWith("/") ? filesIn(root, artifact) : [artifact].filter((it) => exists(root, it));
    if (!files.length) return [fail(`${artifact} has not been written`)];
    const unknown = files.filter((file) => !registered.has(file));
    return unknown.map((file) =>
      fail(`${file} is not registered. Record it as evidence, or run /pom evidence --accept`),
    );
  });
};
