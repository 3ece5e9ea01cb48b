// Measuring, converting and shrinking images.

import { unsupported } from "../unsupported";
import { peekFileSync } from "./files";

/** Older releases of bun have no decoder. */
const open = (image: Uint8Array | string): Bun.Image =>
  Bun.Image ? new Bun.Image(image) : unsupported("Reading an image with this release of bun")();

type Size = [width: number, height: number];

function sizeOfJpeg(bytes: Buffer): Size {
  // The markers from C0 to CF start a frame, apart from three tables.
  const startsFrame = (marker: number): boolean => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
  let at = 2;
  while (!startsFrame(bytes.readUInt8(at + 1))) at += 2 + bytes.readUInt16BE(at + 2);
  return [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
}

function sizeOfWebp(bytes: Buffer): Size {
  const side = (bits: number): number => bits & 0x3fff;
  switch (bytes.toString("latin1", 12, 16)) {
    case "VP8X":
      return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
    case "VP8L":
      return [side(bytes.readUInt32LE(21)) + 1, side(bytes.readUInt32LE(21) >> 14) + 1];
    default:
      return [side(bytes.readUInt16LE(26)), side(bytes.readUInt16LE(28))];
  }
}

const FORMATS: [mimeType: string, start: RegExp, measure: (bytes: Buffer) => Size][] = [
  ["image/png", /^\x89PNG/, (bytes) => [bytes.readUInt32BE(16), bytes.readUInt32BE(20)]],
  ["image/gif", /^GIF8[79]a/, (bytes) => [bytes.readUInt16LE(6), bytes.readUInt16LE(8)]],
  ["image/jpeg", /^\xff\xd8\xff/, sizeOfJpeg],
  ["image/webp", /^RIFF....WEBP/s, sizeOfWebp],
];

type Metadata = { mimeType: string; width?: number; height?: number };

export function parseImageMetadata(header: Uint8Array): Metadata | null {
  const bytes = Buffer.from(header);
  const format = FORMATS.find(([, start]) => start.test(bytes.toString("latin1", 0, 12)));
  if (!format) return null;
  const [mimeType, , measure] = format;
  try {
    const [width, height] = measure(bytes);
    return { mimeType, width, height };
  } catch {
    // The header ends before the size.
    return { mimeType };
  }
}

export const IMAGE_METADATA_HEADER_BYTES = 256 * 1024;

export const readImageMetadataSync = (file: string, maxBytes = IMAGE_METADATA_HEADER_BYTES): Metadata | null =>
  peekFileSync(file, maxBytes, parseImageMetadata);
export const readImageMetadata = async (file: string, maxBytes?: number): Promise<Metadata | null> =>
  readImageMetadataSync(file, maxBytes);

export async function convertToPng(base64: string, mimeType: string): Promise<object | null> {
  if (mimeType === "image/png") return { data: base64, mimeType };
  const data = await open(Buffer.from(base64, "base64"))
    .png()
    .toBase64()
    .catch(() => null);
  return data ? { data, mimeType: "image/png" } : null;
}

/** As in pi. One that is too large becomes a JPEG, halved in size until it fits. */
export async function resizeImage(
  bytes: Uint8Array,
  mimeType: string,
  { maxWidth = 2000, maxHeight = 2000, maxBytes = 4.5 * 2 ** 20, jpegQuality = 80 } = {},
): Promise<object | null> {
  const facts = await open(bytes)
    .metadata()
    .catch(() => null);
  if (!facts) return null;
  const original = { originalWidth: facts.width, originalHeight: facts.height };
  for (let scale = Math.min(1, maxWidth / facts.width, maxHeight / facts.height); ; scale /= 2) {
    const [width, height] = [facts.width, facts.height].map((side) => Math.max(1, Math.round(side * scale)));
    const wasResized = scale < 1;
    const image = wasResized ? await open(bytes).resize(width, height).jpeg({ quality: jpegQuality }).bytes() : bytes;
    const data = Buffer.from(image).toString("base64");
    if (data.length <= maxBytes) {
      return { ...original, data, width, height, wasResized, mimeType: wasResized ? "image/jpeg" : mimeType };
    }
    if (width === 1 && height === 1) return null;
  }
}
