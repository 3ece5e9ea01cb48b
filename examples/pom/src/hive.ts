// Dividing a stage among agents: as one batch for the host's `task` tool, or as a Swarm file.

import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { bullets } from "./gate";
import { REVIEWS } from "./layout";
import { withoutFrontMatter } from "./markdown";
import { type Chapter, chapterFiles, readOutline } from "./outline";
import { bundled } from "./scaffold";
import { label, type Part, type Stage } from "./stages";
import { currentStage, type Project, slugOf } from "./state";

/** Reviewers need what makers write, so each wave is a batch of its own. */
export const WAVES = ["stage", "review"] as const;
export type Wave = (typeof WAVES)[number];

export interface Task {
  name: string;
  agent: string;
  task: string;
}

export const newMissionId = (stage: Stage): string => `s${stage.id}-${randomUUID().slice(0, 8)}`;

/** Neighbouring chapters stay with one agent, who can keep their voice and their joins. */
function divide(root: string, part: Part, folder: string, agents: number): Part[] {
  const outline = readOutline(root);
  if (!outline.length) throw new Error("The outline has no chapters to divide");
  const written = new Map(chapterFiles(root, folder).map(({ number, file }) => [number, file]));
  const missing = outline.filter(({ number }) => !written.has(number));
  const chapters = missing.length ? missing : outline;
  const fileOf = ({ number, title }: Chapter): string =>
    written.get(number) ?? `${folder}/${String(number).padStart(2, "0")}-${slugOf(title)}.md`;
  const count = Math.min(agents, chapters.length);
  return Array.from({ length: count }, (_, index) => {
    const share = chapters.slice(
      Math.floor((index * chapters.length) / count),
      Math.floor(((index + 1) * chapters.length) / count),
    );
    const verb = missing.length ? "" : ", keeping and improving what is there";
    return {
      ...part,
      objective: `${part.objective} of chapter ${share.map((it) => it.number).join(", ")}${verb}`,
      owns: share.map(fileOf),
    };
  });
}

function partsOf({ root, state }: Project, wave: Wave, most: number, place: (file: string) => string): Part[] {
  const stage = currentStage(state);
  if (wave === "review") {
    const objective = `Review ${stage.artifacts.map(place).join(" and ")} from your craft. List faults, worst first, each with its place`;
    return stage.reviewers.map((agent) => ({
      agent,
      objective,
      owns: [`${REVIEWS}/${stage.slug}-${agent.slice("pom-".length)}.md`],
    }));
  }
  const spare = Math.max(1, most - stage.makers.length + 1);
  return stage.makers.flatMap((part) => (part.perChapter ? divide(root, part, part.perChapter, spare) : [part]));
}

/** `place` turns a project's path into one that the agents can open. Parts beyond `most` go to the last agent. */
export function tasksOf(project: Project, wave: Wave, most: number, place: (file: string) => string): Task[] {
  const parts = partsOf(project, wave, most, place);
  const acceptance = bullets(Object.values(currentStage(project.state).acceptance));
  return parts.slice(0, most).map(({ agent }, index) => {
    const own = parts.slice(index, index === most - 1 ? undefined : index + 1);
    const name = agent
      .split("-")
      .slice(1)
      .map((word) => word[0].toUpperCase() + word.slice(1))
      .join("");
    const isOneOfSeveral = parts.filter((part) => part.agent === agent).length > 1;
    const lines = [
      `Objective: ${own.map((part) => part.objective).join("; ")}.`,
      `You own: ${own
        .flatMap((part) => part.owns)
        .map(place)
        .join(", ")}`,
      `The stage is accepted when:\n${acceptance}`,
    ];
    return { name: isOneOfSeveral ? `${name}${index + 1}` : name, agent, task: lines.join("\n") };
  });
}

const roleOf = (agent: string): string =>
  withoutFrontMatter(fs.readFileSync(bundled(`agents/${agent}.md`), "utf8")).trim();

/** In the format of Oh My Pi's Swarm runner: the makers, then the reviewers, then an integrator. */
export function swarmOf(project: Project, id: string, most: number, context: string): string {
  const stage = currentStage(project.state);
  const asIs = (file: string): string => file;
  const makers = tasksOf(project, "stage", most, asIs);
  const reviewers = tasksOf(project, "review", most, asIs).map((task) => ({ ...task, name: `${task.name}Review` }));
  const node = ({ name, agent, task }: Task, waitsFor: Task[]): [string, object] => [
    name,
    { role: agent, task, extra_context: `${roleOf(agent)}\n\n${context}`, waits_for: waitsFor.map((it) => it.name) },
  ];
  const integrator = {
    role: "integrator",
    task: `Read the reviews in ${REVIEWS}, and mend ${stage.artifacts.join(" and ")} by them. Do not pass ${label(stage)}.`,
    extra_context: context,
    waits_for: [...makers, ...reviewers].map((it) => it.name),
  };
  const specialists = [...makers.map((task) => node(task, [])), ...reviewers.map((task) => node(task, makers))];
  const agents = { ...Object.fromEntries(specialists), integrator };
  return `${Bun.YAML.stringify({ swarm: { name: id, workspace: "../..", mode: "parallel", agents } }, null, 2)}\n`;
}
