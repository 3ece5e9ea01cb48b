// Telling SQLite's errors apart, and looking after its log.

import type { Database } from "bun:sqlite";
import type { Loose } from "../types";
import { toError } from "./values";

export const isSqliteBusyError = (error: Loose): boolean => /^SQLITE_BUSY/.test(error?.code);
export const isSqliteCorruptionError = (error: Loose): boolean => /^SQLITE_(CORRUPT|NOTADB$)/.test(error?.code);

/** Changes the error itself, so that it keeps its code and stack. */
export function annotateSqliteError(thrown: unknown, file: string): Error {
  const error = toError(thrown);
  error.message = `Database ${JSON.stringify(file)}: ${error.message}`;
  return error;
}

export function checkpointWal(database: Database): void {
  database.run("PRAGMA wal_checkpoint(PASSIVE)");
}
