// What extensions import as `pi-utils/dates`: dates in English and local time, with the patterns of date-fns.

const named = (options: Intl.DateTimeFormatOptions) => (date: Date) => date.toLocaleString("en-US", options);
const twoDigits = (value: number): string => String(value).padStart(2, "0");

const NUMBERS: Record<string, (date: Date) => number> = {
  M: (date) => date.getMonth() + 1,
  d: (date) => date.getDate(),
  H: (date) => date.getHours(),
  h: (date) => date.getHours() % 12 || 12,
  m: (date) => date.getMinutes(),
  s: (date) => date.getSeconds(),
};

const WORDS: Record<string, (date: Date) => string> = {
  yyyy: (date) => String(date.getFullYear()).padStart(4, "0"),
  yy: (date) => twoDigits(date.getFullYear() % 100),
  MMMM: named({ month: "long" }),
  MMM: named({ month: "short" }),
  EEEE: named({ weekday: "long" }),
  EEE: named({ weekday: "short" }),
  a: (date) => (date.getHours() < 12 ? "AM" : "PM"),
};

function validDate(value: Date | number): Date {
  const date = new Date(value);
  if (Number.isNaN(date.getTime())) throw new RangeError(`${value} is not a date`);
  return date;
}

export function format(value: Date | number, pattern: string): string {
  const date = validDate(value);
  return pattern.replace(/'((?:[^']|'')*)'|([a-zA-Z])\2*/g, (token: string, quoted?: string) => {
    if (quoted !== undefined) return quoted.replaceAll("''", "'") || "'";
    if (token in WORDS) return WORDS[token](date);
    const number = token.length <= 2 ? NUMBERS[token[0]]?.(date) : undefined;
    if (number === undefined) throw new RangeError(`${token} is no part of a date. Put plain text in single quotes`);
    return token.length === 2 ? twoDigits(number) : String(number);
  });
}

const DAY = 24 * 60;
const MONTH = 30 * DAY;
const counted = (count: number, unit: string): string => `${count} ${unit}${count === 1 ? "" : "s"}`;

function wholeMonths(from: Date, to: Date): number {
  const months = (to.getFullYear() - from.getFullYear()) * 12 + to.getMonth() - from.getMonth();
  return to.getDate() < from.getDate() ? months - 1 : months;
}

function distance(from: Date, to: Date): string {
  const minutes = Math.round((to.getTime() - from.getTime()) / 60_000);
  if (minutes === 0) return "less than a minute";
  if (minutes < 45) return counted(minutes, "minute");
  if (minutes < DAY) return `about ${counted(Math.round(minutes / 60), "hour")}`;
  if (minutes < MONTH) return counted(Math.round(minutes / DAY), "day");
  if (minutes < 2 * MONTH) return `about ${counted(Math.round(minutes / MONTH), "month")}`;
  const months = wholeMonths(from, to);
  if (months < 12) return counted(Math.round(minutes / MONTH), "month");
  const years = Math.floor(months / 12);
  if (months % 12 >= 9) return `almost ${counted(years + 1, "year")}`;
  return `${months % 12 < 3 ? "about" : "over"} ${counted(years, "year")}`;
}

export function formatDistanceToNow(value: Date | number, options: { addSuffix?: boolean } = {}): string {
  const date = validDate(value);
  const now = new Date();
  const words = date > now ? distance(now, date) : distance(date, now);
  if (!options.addSuffix) return words;
  return date > now ? `in ${words}` : `${words} ago`;
}
