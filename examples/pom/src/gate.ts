// What must hold before a stage passes.

import { messageOf } from "./files";
import { driftOf, register } from "./manifest";
import { label } from "./stages";
import { activeRun, currentRun, currentStage, type Evidence, openBlockers, type Project } from "./state";
import { failuresOf, latestReport, validate } from "./validation";

/** Registers the files too. It replaces earlier evidence for the criterion. */
export function recordEvidence(
  { root, state }: Project,
  criterion: string,
  summary: string,
  files: string[],
): Evidence {
  const run = activeRun(state);
  const stage = currentStage(state);
  const criteria = Object.keys(stage.acceptance);
  if (!criteria.includes(criterion))
    throw new Error(`${label(stage)} has no criterion "${criterion}". It has ${criteria.join(", ")}`);
  if (!summary.trim()) throw new Error("Evidence needs a summary of how the files meet the criterion");
  if (!files.length) throw new Error("Evidence needs at least one file");
  const registered = register(root, files, stage.id);
  const evidence = {
    criterion,
    summary: summary.trim(),
    files: registered.map(({ path, sha256 }) => ({ path, sha256 })),
  };
  run.evidence = [...run.evidence.filter((it) => it.criterion !== criterion), evidence];
  return evidence;
}

function unmetEvidence({ root, state }: Project, criterion: string, wanted: string): string[] {
  const evidence = currentRun(state).evidence.find((it) => it.criterion === criterion);
  if (!evidence) return [`No evidence for ${criterion}: ${wanted}`];
  return evidence.files.flatMap((file) => {
    try {
      const drift = driftOf(root, file);
      return drift ? [`The evidence for ${criterion} is stale: ${file.path} ${drift}. Record it again`] : [];
    } catch (error) {
      return [`The evidence for ${criterion} cannot be read: ${messageOf(error)}`];
    }
  });
}

/** Those of the open stage whose evidence has changed since it was recorded. */
export function staleCriteria(project: Project): string[] {
  const { status, evidence } = currentRun(project.state);
  if (status === "complete") return [];
  return evidence.map(({ criterion }) => criterion).filter((id) => unmetEvidence(project, id, "").length);
}

/** All but the report. */
export function unmetWork(project: Project): string[] {
  const stage = currentStage(project.state);
  const run = currentRun(project.state);
  if (run.status === "complete") return [];
  return [
    ...(run.status === "active" ? [] : [`${label(stage)} is not running. Start it with /pom run`]),
    ...Object.entries(stage.acceptance).flatMap(([criterion, wanted]) => unmetEvidence(project, criterion, wanted)),
    ...openBlockers(run).map(({ id, reason }) => `The blocker ${id} is open: ${reason}`),
  ];
}

/** Every unmet condition. The checks run again, since files may have changed after the report. */
export async function unmetConditions(project: Project): Promise<string[]> {
  const failures = failuresOf(await validate(project, "stage"));
  const report = latestReport(project);
  const lack = report ? "The last report on this stage failed" : "This run has no validation report";
  return [
    ...unmetWork(project),
    ...(report?.passed ? [] : [`${lack}. Run pom_validate or /pom check, with the scope stage`]),
    ...failures.map((failure) => `Validation fails: ${failure}`),
  ];
}

export const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join("\n");
