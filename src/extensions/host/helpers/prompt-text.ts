// What the text of a prompt, a template or a plan's title stands for.

export const SKILL_TOKEN_RE = /(^|\s)\/skill:([^\s/]+)(?=\s|$)/g;

const LONGEST_TOPIC = 32;

/** In another command, or in a line for the shell or Python, `/skill:name` is only text. */
export const allowsSkillTokens = (text: string): boolean =>
  !/^(\/(?!skill:)|!|\$\$?([ \t\r\n]|$))/.test(text.trimStart());

export function templateUsesInlineArgPlaceholders(template: string): boolean {
  if (/\$(\d|@|ARGUMENTS)/.test(template)) return true;
  const start = template.indexOf("{{");
  const end = template.lastIndexOf("}}");
  if (start < 0 || end < start) return false;
  return /\b(args|arguments|ARGUMENTS)\b|\barg\s+[^\s}]/.test(template.slice(start, end));
}

/** A template that has no place for the user's words gets them at its end. */
export const appendInlineArgsFallback = (rendered: string, words: string, hasPlaces: boolean): string =>
  hasPlaces ? rendered : [rendered, words].filter(Boolean).join("\n\n");

export function planSaveFileName(title: string): string {
  const words = title.normalize().match(/[\p{L}\p{N}]+/gu) ?? [];
  let topic = words.join("_").toUpperCase();
  if (topic.length > LONGEST_TOPIC) {
    const wordEnd = topic.lastIndexOf("_", LONGEST_TOPIC);
    topic = topic.slice(0, wordEnd > 0 ? wordEnd : LONGEST_TOPIC);
  }
  if (!topic) return "PLAN.md";
  return /(^|_)PLAN$/.test(topic) ? `${topic}.md` : `${topic}_PLAN.md`;
}
