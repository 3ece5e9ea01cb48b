// The names of profiles.

const NAME = /^[a-z\d][a-z\d._-]{0,63}$/;
/** A profile is a folder, and Windows cannot have one of these. */
const UNFIT_FOR_WINDOWS = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|\.$/;

/** `undefined` stands for the default profile. */
export function normalizeProfileName(profile?: string): string | undefined {
  const name = profile?.trim();
  if (!name || name === "default") return undefined;
  if (!NAME.test(name) || UNFIT_FOR_WINDOWS.test(name)) throw new Error(`"${name}" cannot be the name of a profile`);
  return name;
}

export const resolveProfileEnv = (ompProfile?: string, piProfile?: string): string | undefined =>
  normalizeProfileName(ompProfile ?? piProfile);
