// Where things lie in a project.

export const STATE = "00_admin/project_state.json";
export const MANIFEST = "00_admin/artifact_manifest.json";
export const ARTIFACT_EVENTS = "00_admin/artifact_events.jsonl";
export const SUMS = "00_admin/SHA256SUMS.txt";
export const REPORTS = "00_admin/validation";
export const SWARMS = "00_admin/swarms";
export const BRIEF = "01_planning/brief.md";
export const OUTLINE = "01_planning/outline.md";
export const PLANS = "01_planning/chapters";
export const BIBLE = "02_story_bible";
export const GLOSSARY = "02_story_bible/glossary.md";
export const CHAPTERS = "03_manuscript/chapters";
export const TIMELINE = "06_ledgers/timeline.md";
export const SETUPS = "06_ledgers/setups.md";
export const REVIEWS = "06_ledgers/reviews";
export const EVENTS = "06_ledgers/events.jsonl";
export const PROMPT_USES = "06_ledgers/prompts.jsonl";
export const EXPORTS = "07_exports";
export const VAULT = "content";
export const PROMPTS = ".omp/prompts";
export const SETTINGS = ".omp/pom.json";

export const FOLDERS = [
  "00_admin",
  "01_planning",
  BIBLE,
  CHAPTERS,
  "04_images/references",
  "04_images/generated",
  "05_research",
  "06_ledgers",
  EXPORTS,
  PROMPTS,
  VAULT,
];

/** Whether only POM may write the file. Some disks ignore letter case, so this does too. */
export function isRecord(file: string): boolean {
  const name = file.toLowerCase();
  return [EVENTS, PROMPT_USES, SETTINGS].includes(name) || /^(00_admin|07_exports)\//.test(name);
}
