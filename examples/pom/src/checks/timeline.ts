// Contradictions in the timeline, and between it and the bible.

import { type Entry, readBible } from "../bible";
import { exists, readText } from "../files";
import { TIMELINE } from "../layout";
import { at, keyOf, type Located, listIn, type Row, rowsOf } from "../markdown";
import { readOutline } from "../outline";
import { checkColumns } from "./columns";
import { COMMON } from "./english";
import { type Examine, type Finding, fail, warn } from "./finding";
import { isBefore, MOMENT_FORMS, type Moment, parseMoment } from "./moments";
import { knownNames, stemOf } from "./names";
import { chaptersIn } from "./setups";

interface Event extends Located {
  name: string;
  when: Moment;
  who: string[];
  where: string;
  after: string;
  chapters: number[];
  /** A flashback is told after later events, and a flash-forward before earlier ones. */
  isOutOfOrder: boolean;
}

const described = (event: Event): string => `"${event.name}" (${event.when.written})`;

function eventOf({ file, line, cells }: Row): Event | undefined {
  const { event: name, who, where = "", after = "", chapter = "" } = cells;
  const when = parseMoment(cells.when);
  const people = listIn(who?.replace(/<br ?\/?>/g, ",")).filter((it) => !/^n\/a$/i.test(it));
  const isOutOfOrder = /flash/i.test(chapter);
  return when && { file, line, name, when, who: people, where, after, chapters: chaptersIn(chapter), isOutOfOrder };
}

/** Finds the entries that a name may mean: the one of that name or alias, or else those whose names have all its words. */
function finder(entries: Entry[]): (name: string) => Entry[] {
  const wordsOf = (name: string): string[] => name.split(" ").map(keyOf);
  const byWord = Map.groupBy(
    entries.flatMap((entry) => [...new Set(wordsOf(entry.name))].map((key) => ({ key, entry }))),
    ({ key }) => key,
  );
  const byName = new Map(entries.flatMap((entry) => [entry.name, ...entry.aliases].map((it) => [keyOf(it), entry])));
  return (name) => {
    const named = byName.get(keyOf(name));
    const words = wordsOf(name);
    const sharers = byWord.get(words[0])?.map(({ entry }) => entry) ?? [];
    return named ? [named] : sharers.filter((entry) => words.every((word) => wordsOf(entry.name).includes(word)));
  };
}

/** An invented calendar may have more than twelve, but so has a date whose day comes before its month. */
function checkMonths(events: Event[]): Finding[] {
  const odd = events.find(({ when }) => when.calendar === "date" && when.units[1] > 12);
  return odd ? [warn(`${at(odd)}: ${odd.when.written} is read as year, month and day`)] : [];
}

function* checkLives(entries: Entry[]): Generator<Finding> {
  for (const entry of entries) {
    const { name, born = "", died = "" } = entry;
    for (const written of [born, died].filter((it) => /\d/.test(it) && !parseMoment(it)))
      yield warn(`${at(entry)}: "${written}" is not checked against the timeline. Write it as ${MOMENT_FORMS}`);
    if (isBefore(parseMoment(died), parseMoment(born)))
      yield fail(`${at(entry)}: ${name} dies in ${died}, before being born in ${born}`);
  }
}

const isName = (word: string): boolean => /^\p{Lu}/u.test(word) && !COMMON.has(keyOf(word));

/** Someone whom the bible only mentions has no life to check. */
function* checkPeople(events: Event[], entries: Entry[], mentioned: Map<string, string>): Generator<Finding> {
  const find = finder(entries);
  const placeOf = (event: Event): string => keyOf(find(event.where)[0]?.name ?? event.where);
  const whereabouts = new Map<string, Event>();
  for (const event of events) {
    // "Harker & Sons" may be one entry, and "Mara & Tom" two.
    const present = event.who.flatMap((it) => (find(it).length ? it : it.split(/\s(?:and|with)\s| ?[&/+] ?/)));
    for (const written of present) {
      const [person, namesake] = find(written);
      const isUnknown = written.split(" ").some((word) => isName(word) && !mentioned.has(stemOf(word)));
      if (namesake) yield fail(`${at(event)}: ${written} may be ${person.name} or ${namesake.name}. Say which`);
      if (!person && isUnknown) yield fail(`${at(event)}: ${written} is not in the story bible`);
      const [likely] = person || isUnknown ? [] : written.split(" ").filter(isName).flatMap(find);
      if (likely) yield warn(`${at(event)}: ${written} is not checked. If that is ${likely.name}, make it an alias`);
      if (!person || namesake) continue;
      const about = `${at(event)}: ${person.name} is at ${described(event)}`;
      if (isBefore(event.when, parseMoment(person.born ?? "")))
        yield fail(`${about}, before being born in ${person.born}`);
      if (isBefore(parseMoment(person.died ?? ""), event.when)) yield fail(`${about}, after dying in ${person.died}`);
      if (!event.when.hasTime || !event.where) continue;
      const key = `${person.name} ${event.when.units}`;
      const other = whereabouts.get(key) ?? event;
      if (placeOf(other) !== placeOf(event))
        yield fail(`${about} in ${event.where}, and at the same time in ${other.where} (line ${other.line})`);
      whereabouts.set(key, other);
    }
  }
}

function* checkCauses(events: Event[]): Generator<Finding> {
  const byName = new Map(events.toReversed().map((event) => [keyOf(event.name), event]));
  const causesOf = new Map<Event, Event[]>();
  for (const event of events) {
    const first = byName.get(keyOf(event.name)) ?? event;
    if (isBefore(first.when, event.when) || isBefore(event.when, first.when))
      yield fail(`${at(event)}: ${described(event)} is also dated ${first.when.written} (line ${first.line})`);
    // An event's own name may have a comma.
    for (const name of byName.has(keyOf(event.after)) && event.after ? [event.after] : listIn(event.after)) {
      const cause = byName.get(keyOf(name));
      if (!cause) yield fail(`${at(event)}: "${name}" is no event of the timeline. Copy the words of its Event cell`);
      else if (isBefore(event.when, cause.when))
        yield fail(`${at(event)}: ${described(event)} must come after ${described(cause)}`);
      else causesOf.set(event, [...(causesOf.get(event) ?? []), cause]);
    }
  }
  yield* checkCircles(causesOf);
}

/** Events of one day, or of two calendars, can each be said to follow the other. */
function* checkCircles(causesOf: Map<Event, Event[]>): Generator<Finding> {
  const visits = new Map<Event, "open" | "done">();
  function* visit(event: Event): Generator<Finding> {
    if (visits.get(event) === "open")
      yield fail(`${at(event)}: by the column After, ${described(event)} comes after itself`);
    if (visits.has(event)) return;
    visits.set(event, "open");
    for (const cause of causesOf.get(event) ?? []) yield* visit(cause);
    visits.set(event, "done");
  }
  for (const event of causesOf.keys()) yield* visit(event);
}

/** Time runs forward from one chapter to the next, except where the row says otherwise. */
function* checkTelling(events: Event[]): Generator<Finding> {
  const told = events.filter((event) => event.chapters.length && !event.isOutOfOrder);
  const byChapter = [...Map.groupBy(told, (event) => event.chapters[0])].sort(([a], [b]) => a - b);
  const latest = new Map<string, Event>();
  for (const [number, inChapter] of byChapter) {
    for (const event of inChapter) {
      const earlier = latest.get(event.when.calendar);
      if (!earlier || !isBefore(event.when, earlier.when)) continue;
      const problem = `${described(event)} in chapter ${number} is before ${described(earlier)} in chapter ${earlier.chapters[0]}`;
      yield fail(`${at(event)}: ${problem}. If that is meant, write "${number} (flashback)"`);
    }
    for (const event of inChapter) {
      if (!isBefore(event.when, latest.get(event.when.calendar)?.when)) latest.set(event.when.calendar, event);
    }
  }
}

function* checkCoverage(rows: Row[], outlined: Set<number>, isDue: boolean): Generator<Finding> {
  const dated = new Set<number>();
  for (const row of rows) {
    for (const number of chaptersIn(row.cells.chapter ?? "")) {
      dated.add(number);
      if (outlined.size && !outlined.has(number)) yield fail(`${at(row)}: the outline has no chapter ${number}`);
    }
  }
  if (!isDue) return;
  for (const number of outlined.difference(dated)) yield fail(`${TIMELINE} has no event in chapter ${number}`);
}

export const checkTimeline: Examine = ({ root, isDue }) => {
  const rows = exists(root, TIMELINE) ? rowsOf(TIMELINE, readText(root, TIMELINE), ["When", "Event"]) : [];
  const entries = readBible(root);
  if (!isDue && !rows.length && !entries.length) return undefined;
  const events = rows.flatMap((row) => eventOf(row) ?? []);
  const undated = rows.filter((row) => !parseMoment(row.cells.when));
  const lives = entries.flatMap(({ born, died }) => [born, died].flatMap((it) => parseMoment(it ?? "") ?? []));
  const calendars = new Set([...lives, ...events.map((event) => event.when)].map((moment) => moment.calendar));
  return [
    ...undated.map((row) => fail(`${at(row)}: "${row.cells.when}" is not a time. Write it as ${MOMENT_FORMS}`)),
    ...(calendars.size > 1
      ? [warn("Dates and counts of days are both in use, and are not compared with each other")]
      : []),
    ...checkMonths(events),
    ...checkColumns(rows, ["When", "Event", "Who", "Where", "Chapter", "After"]),
    ...checkLives(entries),
    ...checkPeople(events, entries, knownNames(root)),
    ...checkCauses(events),
    ...checkTelling(events),
    ...checkCoverage(rows, new Set(readOutline(root).map(({ number }) => number)), isDue),
  ];
};
