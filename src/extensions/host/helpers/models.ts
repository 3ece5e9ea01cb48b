// Facts about models, their usage and the calls that they make.

import { get } from "../link";
import { checkArguments, type Issue, readAs } from "../schema";
import type { Loose, Message, Model } from "../types";

export const Effort = { Minimal: "minimal", Low: "low", Medium: "medium", High: "high", XHigh: "xhigh", Max: "max" };
export const ThinkingLevel = { Inherit: "inherit", Off: "off", ...Effort };
export const THINKING_EFFORTS = Object.values(Effort);

type Thinker = { reasoning?: boolean; thinking?: { efforts: string[] } };
type Tool = { name: string; parameters: unknown };
type Call = { name: string; arguments: unknown };

export const getModel = (provider: string, id: string): Model | undefined =>
  get("findModel", { agent: 0, name: `${provider}/${id}` });
export const getBundledModel = getModel;

const usableModels = (): Model[] => get("models", { agent: 0 });
export const getModels = (provider: string): Model[] => usableModels().filter((model) => model.provider === provider);
export const getBundledModels = getModels;
export const getBundledProviders = (): string[] => [...new Set(usableModels().map((model) => model.provider))];

const keyVariables = (): Map<string, string[]> =>
  new Map(Object.entries(get<Record<string, string[]>>("keyVariables", {})));

export function getEnvApiKey(provider: string): string | undefined {
  const names = keyVariables().get(provider) ?? [];
  return names.map((name) => process.env[name]?.trim()).find(Boolean);
}

/** Nothing for a provider that takes its key from any of several variables. */
export function getEnvApiKeyName(provider: string): string | undefined {
  const names = keyVariables().get(provider);
  return names?.length === 1 ? names[0] : undefined;
}

export const listProvidersWithEnvKey = (): string[] =>
  [...keyVariables()].filter(([, names]) => names.length).map(([provider]) => provider);

export const modelsAreEqual = (first?: Model | null, second?: Model | null): boolean =>
  Boolean(first && second && first.provider === second.provider && first.id === second.id);

const effortsOf = (model: Thinker): string[] => (model.reasoning ? (model.thinking?.efforts ?? THINKING_EFFORTS) : []);

export const getSupportedThinkingLevels = (model: Thinker): string[] => ["off", ...effortsOf(model)];

/** The highest that the model has up to `level`, or else its lowest. */
export function clampThinkingLevel(model: Thinker, level: string): string {
  const efforts = level === "off" ? [] : effortsOf(model);
  const allowed = THINKING_EFFORTS.slice(0, THINKING_EFFORTS.indexOf(level) + 1);
  return efforts.findLast((effort) => allowed.includes(effort)) ?? efforts[0] ?? "off";
}

/** Fills in `usage.cost`, from prices for a million tokens. */
export function calculateCost(model: { cost: Record<string, number> }, usage: Loose): object {
  usage.cost = Object.assign(usage.cost ?? {}, { total: 0 });
  for (const kind of ["input", "output", "cacheRead", "cacheWrite"]) {
    usage.cost[kind] = ((model.cost[kind] ?? 0) * usage[kind]) / 1e6;
    usage.cost.total += usage.cost[kind];
  }
  return usage.cost;
}

const OVERFLOW =
  /context.?(length|window|size)|(prompt|input) is too long|too many tokens|token (limit|count).*exceed/i;
const PASSING = /\b(408|429|5\d\d)\b|overloaded|rate.?limit|unavailable|timed? ?out|connection|network|server error/i;

const failsWith = (pattern: RegExp, { stopReason, errorMessage }: Message): boolean =>
  stopReason === "error" && pattern.test(String(errorMessage));

export function isContextOverflow(message: Message, contextWindow = Number.POSITIVE_INFINITY): boolean {
  const { input = 0, cacheRead = 0, cacheWrite = 0 }: Loose = message.usage ?? {};
  return failsWith(OVERFLOW, message) || input + cacheRead + cacheWrite > contextWindow;
}

export const isRetryableAssistantError = (message: Message): boolean =>
  failsWith(PASSING, message) && !failsWith(/quota|billing|usage limit/i, message);

export const validateToolArguments = (tool: Tool, call: Call): unknown =>
  checkArguments(tool.parameters, call.arguments);

export function validateToolCall(tools: Tool[], call: Call): unknown {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) throw new Error(`There is no tool named ${call.name}`);
  return validateToolArguments(tool, call);
}

export const uuidv7 = (): string => Bun.randomUUIDv7();

export function validateJsonSchemaValue(schema: unknown, value: unknown): { success: boolean; issues: Issue[] } {
  const issues: Issue[] = [];
  readAs(schema, value, [], issues);
  return { success: issues.length === 0, issues };
}

export const isJsonSchemaValueValid = (schema: unknown, value: unknown): boolean =>
  validateJsonSchemaValue(schema, value).success;
