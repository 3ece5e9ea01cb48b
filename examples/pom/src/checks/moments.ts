// Times in a story. Any calendar of numbered years, months and days will do.

export interface Moment {
  written: string;
  /** A date cannot be compared with a count of days. */
  calendar: "date" | "day";
  /** From the largest unit, as far as it was given. */
  units: number[];
  hasTime: boolean;
}

export const MOMENT_FORMS = "1891, 1891-03, 1891-03-02, 1891-03-02 14:30, Day 3 or Day 3 14:30";

const DATE = String.raw`(?<year>-?\d+)(?:-(?<month>\d\d?)(?:-(?<day>\d\d?))?)?`;
const TIME = String.raw`(?<hour>\d\d?):(?<minute>\d\d)\s*(?<half>[ap])?(?:\.?m\.?)?`;
const MOMENT = new RegExp(String.raw`^(?:day\s*(?<count>-?\d+)|${DATE})(?:[\s,T]+${TIME})?$`, "i");
/** In `1891, March 1` it is no remark. */
const NAMED_MONTH =
  /^\d+[,;]? \(?(\d+\w* )?(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(t|tember)?|Oct(ober)?|(Nov|Dec)(ember)?)\b/;

/** A remark may follow, in brackets or after a comma. */
export function parseMoment(written: string): Moment | undefined {
  const parts = MOMENT.exec(written.replace(/(\s?\(.*|[,;] \D.*|\.)$/, "").replace(/[–−]/g, "-"))?.groups;
  if (!parts || (parts.hour && !parts.count && !parts.day)) return undefined;
  const { count, year, month, day, hour, minute, half } = parts;
  // 1914-18 is a span of years.
  if (!day && Number(month) > 12) return undefined;
  if (Number(hour) > 24 || Number(minute) > 59) return undefined;
  if (!month && NAMED_MONTH.test(written)) return undefined;
  // 03-04-91 may begin with the day, the month or the year.
  if (month && year.replace("-", "").length < 3) return undefined;
  const hourOfDay = half ? (Number(hour) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : hour;
  const units = [count, year, month, day, hourOfDay, minute].filter((unit) => unit !== undefined).map(Number);
  return { written, calendar: count ? "day" : "date", units, hasTime: hour !== undefined };
}

/** Whether it certainly is. A day in 1891 is neither before nor after "1891". */
export function isBefore(first?: Moment, second?: Moment): boolean {
  if (!first || !second || first.calendar !== second.calendar) return false;
  const unit = first.units.findIndex((value, index) => value !== second.units[index]);
  return unit >= 0 && first.units[unit] < second.units[unit];
}
