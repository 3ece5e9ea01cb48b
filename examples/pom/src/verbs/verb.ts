// What each verb of `/pom` is made of.

import type { ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import type { Production } from "../production";
import type { Invocation } from "../words";

export interface Verb {
  /** The flags that it names are the ones that the verb takes. */
  usage: string;
  summary: string;
  mostWords: number;
  /** Whether it runs although a setting is invalid, or no project opens. */
  isForRepairs?: boolean;
  /** Whether it runs without opening a project. */
  worksAlone?: boolean;
  /** Text that it returns is shown to the writer. */
  run(production: Production, ctx: ExtensionContext, invocation: Invocation): Promise<string | undefined>;
}

export const ANY = Number.POSITIVE_INFINITY;
