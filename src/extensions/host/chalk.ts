// The chainable styles of chalk. They always emit colour: the interface reduces it to what the terminal can show.

type Pair = readonly [open: string, close: string];
type Mixer = "hex" | "bgHex" | "rgb" | "bgRgb" | "ansi256" | "bgAnsi256";
export type Chalk = ((...text: unknown[]) => string) & { [name in Mixer]: (...parameters: unknown[]) => Chalk } & {
  readonly [style: string]: Chalk;
};

const STYLES: Record<string, Pair> = {
  reset: ["0", "0"],
  bold: ["1", "22"],
  dim: ["2", "22"],
  italic: ["3", "23"],
  underline: ["4", "24"],
  inverse: ["7", "27"],
  hidden: ["8", "28"],
  strikethrough: ["9", "29"],
  overline: ["53", "55"],
};
const addColour = (name: string, code: number): void => {
  STYLES[name] = [`${code}`, "39"];
  STYLES[`bg${name.charAt(0).toUpperCase()}${name.slice(1)}`] = [`${code + 10}`, "49"];
};
for (const [index, name] of ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"].entries()) {
  addColour(name, 30 + index);
  addColour(`${name}Bright`, 90 + index);
}
addColour("gray", 90);
addColour("grey", 90);

const fromHex = (hex: string): string => `2;${(Bun.color(hex.replace(/^#?/, "#"), "[rgb]") ?? [0, 0, 0]).join(";")}`;
const MIXERS: Record<string, (...parameters: never[]) => Pair> = {
  hex: (hex: string) => [`38;${fromHex(hex)}`, "39"],
  bgHex: (hex: string) => [`48;${fromHex(hex)}`, "49"],
  rgb: (...channels: number[]) => [`38;2;${channels.join(";")}`, "39"],
  bgRgb: (...channels: number[]) => [`48;2;${channels.join(";")}`, "49"],
  ansi256: (index: number) => [`38;5;${index}`, "39"],
  bgAnsi256: (index: number) => [`48;5;${index}`, "49"],
};

/** The style holds on each line, and again after a nested one that ends in the same way. */
export function styled(text: string, [open, close]: Pair): string {
  const [start, end] = [`\x1b[${open}m`, `\x1b[${close}m`];
  const line = (part: string): string => part && start + part.replaceAll(end, end + start) + end;
  return String(text).split("\n").map(line).join("\n");
}

function chain(pairs: readonly Pair[]): Chalk {
  const apply = (...text: unknown[]): string => pairs.reduceRight(styled, text.join(" "));
  return new Proxy(apply, {
    get(target, name: string): unknown {
      const [style, mix] = [Object.hasOwn(STYLES, name) && STYLES[name], Object.hasOwn(MIXERS, name) && MIXERS[name]];
      if (style) return chain([...pairs, style]);
      if (mix) return (...parameters: never[]) => chain([...pairs, mix(...parameters)]);
      return name === "level" ? 3 : Reflect.get(target, name);
    },
  }) as Chalk;
}

export const chalk: Chalk = chain([]);
export default chalk;
