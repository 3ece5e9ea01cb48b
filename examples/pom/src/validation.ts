// The eight scopes of validation, and their reports. The same files always give the same findings.

import { checkBible } from "./checks/bible";
import { checkManuscript, checkOutline, checkPlans } from "./checks/chapters";
import { checkArchive, checkReadiness } from "./checks/delivery";
import { checkDraft } from "./checks/draft";
import { type Examine, type Finding, fail, type Subject } from "./checks/finding";
import { checkLinks, checkNotes } from "./checks/links";
import { checkNames } from "./checks/names";
import { checkArtifacts, checkHashes, checkRecords } from "./checks/records";
import { checkSetups } from "./checks/setups";
import { checkTimeline } from "./checks/timeline";
import { asJson, filesIn, messageOf, writeText } from "./files";
import { REPORTS } from "./layout";
import { objectOf, oneOf, readRecord, time } from "./shapes";
import { currentRun, currentStage, type Project } from "./state";

export const SCOPES = ["quick", "stage", "canon", "continuity", "knowledge", "files", "delivery", "all"] as const;
export type Scope = (typeof SCOPES)[number];

interface Check {
  id: string;
  /** Beside `all`, and `stage` from `gatesFrom` on. */
  scopes: Scope[];
  gatesFrom: number;
  /** The stage from which what it looks at must exist, if that is later. */
  dueFrom?: number;
  examine: Examine;
}

export interface Result {
  id: string;
  status: "pass" | "warn" | "fail" | "skip";
  findings: Finding[];
}

export interface Report {
  schemaVersion: "1.0.0";
  scope: Scope;
  stage: number;
  checkedAt: string;
  passed: boolean;
  checks: Result[];
}

const CHECKS: Check[] = [
  { id: "records", scopes: ["quick", "files", "delivery"], gatesFrom: 0, examine: checkRecords },
  { id: "hashes", scopes: ["files", "delivery"], gatesFrom: 0, examine: checkHashes },
  { id: "artifacts", scopes: [], gatesFrom: 0, examine: checkArtifacts },
  { id: "bible", scopes: ["canon"], gatesFrom: 4, examine: checkBible },
  { id: "names", scopes: ["canon"], gatesFrom: 5, examine: checkNames },
  { id: "outline", scopes: ["continuity"], gatesFrom: 5, examine: checkOutline },
  { id: "plans", scopes: ["continuity"], gatesFrom: 6, examine: checkPlans },
  { id: "manuscript", scopes: ["continuity", "delivery"], gatesFrom: 7, examine: checkManuscript },
  { id: "draft", scopes: ["continuity", "delivery"], gatesFrom: 7, examine: checkDraft },
  { id: "setups", scopes: ["continuity"], gatesFrom: 5, examine: checkSetups },
  { id: "timeline", scopes: ["continuity"], gatesFrom: 4, dueFrom: 6, examine: checkTimeline },
  { id: "links", scopes: ["knowledge"], gatesFrom: 0, examine: checkLinks },
  { id: "notes", scopes: ["knowledge"], gatesFrom: Number.POSITIVE_INFINITY, examine: checkNotes },
  { id: "readiness", scopes: ["delivery"], gatesFrom: 8, examine: checkReadiness },
  { id: "archive", scopes: ["delivery"], gatesFrom: 8, examine: checkArchive },
];
const SHOWN_FINDINGS = 20;

async function run({ id, examine }: Check, subject: Subject): Promise<Result> {
  const findings = await Promise.try(examine, subject).catch((error) => [fail(messageOf(error))]);
  if (!findings) return { id, status: "skip", findings: [] };
  const failures = findings.filter(({ level }) => level === "fail");
  const warnings = findings.filter(({ level }) => level === "warn");
  return { id, status: (failures[0] ?? warnings[0])?.level ?? "pass", findings: [...failures, ...warnings] };
}

export async function validate(project: Project, scope: Scope, without?: string): Promise<Report> {
  const stage = currentStage(project.state).id;
  const applies = (check: Check): boolean =>
    scope === "all" || (scope === "stage" ? check.gatesFrom <= stage : check.scopes.includes(scope));
  const checks: Result[] = [];
  for (const check of CHECKS.filter((it) => applies(it) && it.id !== without)) {
    const isDue = scope === "delivery" || (check.dueFrom ?? check.gatesFrom) <= stage;
    checks.push(await run(check, { ...project, isDue }));
  }
  const passed = checks.every(({ status }) => status !== "fail");
  return { schemaVersion: "1.0.0", scope, stage, checkedAt: new Date().toISOString(), passed, checks };
}

/** Returns the report's path. */
export function saveReport(root: string, report: Report): string {
  const file = `${REPORTS}/stage-${report.stage}-${report.scope}-${report.checkedAt.replace(/[-:.]/g, "")}.json`;
  writeText(root, file, asJson(report));
  return file;
}

/** The last report of this run that covers the whole stage. */
export function latestReport({ root, state }: Project): { file: string; passed: boolean } | undefined {
  const stampOf = (file: string): string => file.slice(file.lastIndexOf("-"));
  const pattern = new RegExp(`/stage-${currentStage(state).id}-(stage|all)-\\w+\\.json$`);
  const reports = filesIn(root, REPORTS).filter((file) => pattern.test(file));
  const file = reports.sort((a, b) => (stampOf(a) < stampOf(b) ? -1 : 1)).at(-1);
  const { startedAt } = currentRun(state);
  if (!file || !startedAt) return undefined;
  const shape = objectOf({ checkedAt: time, passed: oneOf([true, false]) });
  const { checkedAt, passed } = readRecord<Report>(root, file, shape, "Run /pom check stage for a new one");
  return checkedAt >= startedAt ? { file, passed } : undefined;
}

export function failuresOf(report: Report): string[] {
  return report.checks.flatMap(({ findings }) =>
    findings.filter(({ level }) => level === "fail").map((it) => it.message),
  );
}

export function describeReport(report: Report, file: string): string {
  const lines = report.checks.flatMap(({ id, status, findings }) => {
    const shown = findings.slice(0, SHOWN_FINDINGS).map(({ level, message }) => `  ${level}: ${message}`);
    const more =
      findings.length > SHOWN_FINDINGS ? [`  and ${findings.length - SHOWN_FINDINGS} more in the report`] : [];
    return findings.length ? [`${id}: ${status}`, ...shown, ...more] : [];
  });
  return [
    `${report.passed ? "PASS" : "FAIL"}: ${report.scope} check at stage ${report.stage}`,
    ...lines,
    `Report: ${file}`,
  ].join("\n");
}
