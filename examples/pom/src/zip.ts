// Writing a ZIP archive, and proving it by reading it back.

import { createHash } from "node:crypto";
import fs from "node:fs";
import { Writable } from "node:stream";
import { messageOf, sha256 } from "./files";
import { isSafeName } from "./manifest";

const STORED = 0;
const DEFLATED = 8;

export interface Member {
  name: string;
  bytes: number;
  sha256: string;
}

export interface Verified {
  sha256: string;
  bytes: number;
  members: Member[];
}

/** Most sessions export nothing, so the library is loaded on first use. */
const library = (): typeof import("../vendor/zip.cjs") => require("../vendor/zip.cjs");

/** `members` are taken one at a time, so only one is in memory. */
export async function writeZip(file: string, members: Iterable<[name: string, content: Uint8Array]>): Promise<void> {
  const { ZipWriter, Uint8ArrayReader } = library();
  const output = fs.createWriteStream(file, { flags: "wx", flush: true });
  try {
    const writer = new ZipWriter(Writable.toWeb(output), { useWebWorkers: false });
    for (const [name, content] of members) await writer.add(name, new Uint8ArrayReader(content));
    await writer.close();
  } finally {
    output.destroy();
  }
}

async function readMembers(file: string): Promise<Member[]> {
  const { ZipReader, BlobReader, Uint8ArrayWriter } = library();
  const reader = new ZipReader(new BlobReader(Bun.file(file)), {
    useWebWorkers: false,
    checkCrc32: true,
    strictness: "strict",
  });
  const members = new Map<string, Member>();
  for (const entry of await reader.getEntries()) {
    const name = entry.filename;
    if (entry.directory) continue;
    if (!isSafeName(name)) throw new Error(`${name} is not a safe name`);
    if (entry.encrypted) throw new Error(`${name} is encrypted`);
    if (![STORED, DEFLATED].includes(entry.compressionMethod))
      throw new Error(`${name} is neither stored nor deflated`);
    // Where letter case is ignored, one would be unpacked over the other.
    if (members.has(name.toLowerCase())) throw new Error(`two files are named ${name}`);
    const content = await entry.getData(new Uint8ArrayWriter());
    if (content.length !== entry.uncompressedSize) throw new Error(`${name} is not of its stated size`);
    members.set(name.toLowerCase(), { name, bytes: content.length, sha256: sha256(content) });
  }
  if (!members.size) throw new Error("it is empty");
  return [...members.values()];
}

/** Unpacks every member, and checks its name, size and CRC-32. */
export async function verifyZip(file: string): Promise<Verified> {
  const members = await readMembers(file).catch((error) => {
    throw new Error(`The archive is not sound: ${messageOf(error)}`);
  });
  const digest = createHash("sha256");
  for await (const chunk of fs.createReadStream(file)) digest.update(chunk);
  return { sha256: digest.digest("hex"), bytes: fs.statSync(file).size, members };
}
