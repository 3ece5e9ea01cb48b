// The fields of a terminal's key and mouse reports.

interface KeyReport {
  codepoint: number;
  shiftedKey?: number;
  baseLayoutKey?: number;
  modifier: number;
  /** 1 is a press, 2 a repeat and 3 a release. */
  eventType?: number;
}

/** Keys without a character count down from -1. Each is named by its reports, less their modifiers. */
const CODES = new Map(
  [
    { first: -1, keys: ["1A", "1B", "1C", "1D"] },
    { first: -10, keys: ["3~", "2~", "5~", "6~", "1H 1~ 7~", "1F 4~ 8~", "1E"] },
    {
      first: -20,
      keys: ["1P 11~", "1Q 12~", "1R 13~", "1S 14~", "15~", "17~", "18~", "19~", "20~", "21~", "23~", "24~"],
    },
  ].flatMap(({ first, keys }) => keys.flatMap((names, at) => names.split(" ").map((name) => [name, first - at]))),
);
const CHARACTER_KEY =
  /^(?<code>\d{1,9})(?::(?<shifted>\d*)(?::(?<base>\d+))?)?(?:;(?<held>\d*)(?::(?<event>\d+))?(?:;[\d:]*)?)?u$/;
const OTHER_KEY = /^(?<code>\d+)(?:;(?<held>\d+)(?::(?<event>\d+))?|(?=~))(?<last>[A-Z~])$/;

const numberOf = (digits?: string): number | undefined => (digits ? Number(digits) : undefined);

export function parseKittySequence(data: string): KeyReport | null {
  if (!data.startsWith("\x1b[")) return null;
  const fields = (data.endsWith("u") ? CHARACTER_KEY : OTHER_KEY).exec(data.slice(2))?.groups;
  if (!fields) return null;
  const { code, shifted, base, held, event, last } = fields;
  const codepoint = last ? CODES.get(code + last) : Number(code);
  const modifier = (numberOf(held) ?? 1) - 1;
  if (codepoint === undefined || modifier < 0) return null;
  const eventType = [1, 2, 3].find((type) => type === Number(event));
  return { codepoint, shiftedKey: numberOf(shifted), baseLayoutKey: numberOf(base), modifier, eventType };
}

interface MouseReport {
  button: number;
  col: number;
  row: number;
  release: boolean;
  wheel: -1 | 1 | null;
  motion: boolean;
  leftClick: boolean;
}

/** Bits of a report's first number. */
const [WHICH_BUTTON, MOTION, WHEEL] = [3, 32, 64];
/** Up, down, left and right. */
const WHEEL_STEPS = [-1, 1, null, null] as const;

/** Columns and rows count from 0. */
export function parseSgrMouse(data: string): MouseReport | null {
  const fields = data.startsWith("\x1b[<") && /^(\d+);(\d+);(\d+)[Mm]$/.exec(data.slice(3));
  if (!fields) return null;
  const [button, column, row] = fields.slice(1).map(Number);
  const release = data.endsWith("m");
  const wheel = button & WHEEL ? WHEEL_STEPS[button & WHICH_BUTTON] : null;
  return {
    button,
    col: column - 1,
    row: row - 1,
    release,
    wheel,
    motion: wheel === null && (button & MOTION) !== 0,
    leftClick: !release && (button & (WHICH_BUTTON | MOTION | WHEEL)) === 0,
  };
}

/** Whether `data` is a mouse report that `handle` did not decline. */
export function routeSgrMouseInput(data: string, handle: (report: MouseReport) => boolean | undefined): boolean {
  const report = parseSgrMouse(data);
  return report !== null && handle(report) !== false;
}
