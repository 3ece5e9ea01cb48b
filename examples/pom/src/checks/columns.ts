// A ledger's columns.

import { at, columnKey, type Row } from "../markdown";
import { type Finding, warn } from "./finding";

/** A column of the writer's own is welcome, unless one that the checks read is missing and may be that one. */
export function checkColumns(rows: Row[], known: string[]): Finding[] {
  const byTable = Map.groupBy(rows, ({ cells }) => Object.keys(cells).join());
  return [...byTable.values()].flatMap(([row]) => {
    const missing = known.filter((name) => !(columnKey(name) in row.cells));
    const unread = Object.keys(row.cells).filter((key) => key && !known.map(columnKey).includes(key));
    if (!missing.length || !unread.length) return [];
    return [warn(`${at(row)}: the column ${unread.join(", ")} is not read. The checks look for ${missing.join(", ")}`)];
  });
}
