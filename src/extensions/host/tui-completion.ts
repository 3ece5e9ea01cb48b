// Matching what is typed against slash commands and skills.

export const SKILL_NAMESPACE = "skill:";

export function findLeadingSlashCommandStart(text: string): number | null {
  const at = text.search(/\S/);
  return text[at] === "/" ? at : null;
}

/** The last word counts if it starts with its only slash, which a path does not. */
export const findTrailingSlashCommandStart = (text: string): number | null =>
  /(?<!\S)\/[^\s/]*$/.exec(text)?.index ?? null;

export const isDirectoryCompletionValue = (value: string): boolean => /[\\/]["']?$/.test(value);

/** A higher score is a better match, and 0 is none. */
export function scoreCommandTextMatch(typed: string, name: string): number {
  if (!typed) return 1;
  if (name === typed) return 1000;
  if (name.startsWith(typed)) return 900;
  if (name.includes(typed)) return 60;
  let gaps = 0;
  let next = 0;
  for (const letter of typed.split("")) {
    const at = name.indexOf(letter, next);
    if (at < 0) return 0;
    if (next > 0 && at > next) gaps++;
    next = at + 1;
  }
  return Math.max(1, 40 - 5 * gaps);
}

/** Prose is full of slashes, so letters may be scattered only once `skill:` is typed. */
export function midPromptSkillTokenMatches(typed: string, name: string, description = ""): boolean {
  if (SKILL_NAMESPACE.startsWith(typed)) return true;
  if (typed.startsWith(SKILL_NAMESPACE)) {
    return [name, description].some((text) => scoreCommandTextMatch(typed, text.toLowerCase()) > 0);
  }
  const command = name.toLowerCase();
  return command.startsWith(SKILL_NAMESPACE) && `-${command.slice(SKILL_NAMESPACE.length)}`.includes(`-${typed}`);
}
