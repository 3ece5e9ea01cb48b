// Converting and adjusting colours.

type Rgb = { r: number; g: number; b: number };
type Hsv = { h: number; s: number; v: number };

const clamp = (value: number, most: number): number => Math.max(0, Math.min(most, value));
const toLinear = (channel: number): number =>
  channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4;
const onWheel = (hue: number): number => ((hue % 360) + 360) % 360;

export function hexToRgb(hex: string): Rgb {
  const [r, g, b] = Bun.color(hex.replace(/^#?/, "#"), "[rgb]") ?? [0, 0, 0];
  return { r, g, b };
}

export const rgbToHex = ({ r, g, b }: Rgb): string =>
  `#${Buffer.from([r, g, b].map((channel) => clamp(Math.round(channel), 255))).toString("hex")}`;

export function rgbToHsv({ r, g, b }: Rgb): Hsv {
  const most = Math.max(r, g, b);
  const chroma = most - Math.min(r, g, b);
  const sectors = [(g - b) / chroma, (b - r) / chroma + 2, (r - g) / chroma + 4];
  const h = chroma && onWheel(60 * sectors[[r, g, b].indexOf(most)]);
  return { h, s: most && chroma / most, v: most / 255 };
}

export function hsvToRgb({ h, s, v }: Hsv): Rgb {
  const [r, g, b] = [5, 3, 1].map((offset) => {
    const sector = (offset + onWheel(h) / 60) % 6;
    return Math.round(255 * v * (1 - s * clamp(Math.min(sector, 4 - sector), 1)));
  });
  return { r, g, b };
}

export const hexToHsv = (hex: string): Hsv => rgbToHsv(hexToRgb(hex));
export const hsvToHex = (hsv: Hsv): string => rgbToHex(hsvToRgb(hsv));
export const shiftHue = (hex: string, degrees: number): string => adjustHsv(hex, { h: degrees });

/** The hue is added; the others are factors. */
export function adjustHsv(hex: string, { h = 0, s = 1, v = 1 }: Partial<Hsv>): string {
  const old = hexToHsv(hex);
  return hsvToHex({ h: old.h + h, s: clamp(old.s * s, 1), v: clamp(old.v * v, 1) });
}

export function hslToHex(h: number, saturation: number, lightness: number): string {
  const v = lightness + saturation * Math.min(lightness, 1 - lightness);
  return hsvToHex({ h, s: v && 2 * (1 - lightness / v), v });
}

/** Green counts most, as it does to the eye. */
function weigh(colour: string, curve: (channel: number) => number): number | undefined {
  const channels = Bun.color(colour, "[rgb]")?.map((channel) => curve(channel / 255));
  return channels && 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2];
}

export const colorLuma = (colour: string): number | undefined => weigh(colour, (channel) => channel);
export const relativeLuminance = (colour: string): number | undefined => weigh(colour, toLinear);

type Oklch = { l: number; c: number; h: number };

// Björn Ottosson's matrices for Oklab, which are in the public domain.
const RGB_TO_CONES = [
  [0.4122214708, 0.5363325363, 0.0514459929],
  [0.2119034982, 0.6806995451, 0.1073969566],
  [0.0883024619, 0.2817188376, 0.6299787005],
];
const CONES_TO_LAB = [
  [0.2104542553, 0.793617785, -0.0040720468],
  [1.9779984951, -2.428592205, 0.4505937099],
  [0.0259040371, 0.7827717662, -0.808675766],
];
const LAB_TO_CONES = [
  [1, 0.3963377774, 0.2158037573],
  [1, -0.1055613458, -0.0638541728],
  [1, -0.0894841775, -1.291485548],
];
const CONES_TO_RGB = [
  [4.0767416621, -3.3077115913, 0.2309699292],
  [-1.2684380046, 2.6097574011, -0.3413193965],
  [-0.0041960863, -0.7034186147, 1.707614701],
];

const times = (matrix: number[][], [x, y, z]: number[]): number[] => matrix.map(([a, b, c]) => a * x + b * y + c * z);

export function hexToOklch(hex: string): Oklch {
  const light = Object.values(hexToRgb(hex)).map((channel) => toLinear(channel / 255));
  const [l, a, b] = times(CONES_TO_LAB, times(RGB_TO_CONES, light).map(Math.cbrt));
  return { l, c: Math.hypot(a, b), h: onWheel((Math.atan2(b, a) * 180) / Math.PI) };
}

/** Linear red, green and blue, which may lie outside 0 to 1. */
function toLight({ l, c, h }: Oklch): number[] {
  const angle = (h * Math.PI) / 180;
  const cones = times(LAB_TO_CONES, [l, c * Math.cos(angle), c * Math.sin(angle)]).map((cone) => cone ** 3);
  return times(CONES_TO_RGB, cones);
}

/** A colour that a screen cannot show keeps its lightness and hue, and loses chroma. */
export function oklchToHex({ l, c, h }: Oklch): string {
  const light = (chroma: number): number[] => toLight({ l: clamp(l, 1), c: chroma, h });
  const fits = (chroma: number): boolean => light(chroma).every((channel) => Math.abs(channel - 0.5) <= 0.5001);
  let chroma = fits(c) ? c : 0;
  for (let step = c / 2; chroma < c && step > 1e-7; step /= 2) if (fits(chroma + step)) chroma += step;
  const [r, g, b] = light(chroma).map((it) => 255 * (it <= 0.0031308 ? it * 12.92 : 1.055 * it ** (1 / 2.4) - 0.055));
  return rgbToHex({ r, g, b });
}

/** The most colourful that a screen can show a hue. */
export function oklchCusp(h: number): { l: number; c: number } {
  // At full lightness, find the chroma at which a channel runs out. Then dim until the brightest one fits.
  let chroma = 0;
  for (let step = 0.5; step > 1e-12; step /= 2) {
    if (Math.min(...toLight({ l: 1, c: chroma + step, h })) >= 0) chroma += step;
  }
  const l = Math.cbrt(1 / Math.max(...toLight({ l: 1, c: chroma, h })));
  return { l, c: l * chroma };
}
