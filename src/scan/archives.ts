import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { messageOf } from "../errors.js";
import { SCAN_LIMITS, ScanLimit } from "./limits.js";

export interface ArchiveMember {
  path: string;
  bytes: Buffer;
}

/** Called with each member's size before it is unpacked; throws past a limit. */
type Charge = (bytes: number) => void;

async function* zipMembers(bytes: Buffer, charge: Charge): AsyncGenerator<ArchiveMember> {
  const { fromBufferPromise } = await import("yauzl");
  const zip = await fromBufferPromise(bytes);
  for await (const entry of zip.eachEntry()) {
    if (entry.isEncrypted()) throw new ScanLimit("the archive is encrypted");
    charge(entry.uncompressedSize);
    yield { path: entry.fileName, bytes: await buffer(await zip.openReadStreamPromise(entry)) };
  }
}

async function tarMembers(bytes: Buffer, charge: Charge): Promise<ArchiveMember[]> {
  const { Parser } = await import("tar");
  const members: ArchiveMember[] = [];
  await new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true });
    parser.on("entry", (entry) => {
      const chunks: Buffer[] = [];
      entry.on("data", (chunk: Buffer) => chunks.push(chunk));
      entry.on("end", () => members.push({ path: entry.path, bytes: Buffer.concat(chunks) }));
    });
    parser.on("end", resolve).on("error", reject).end(bytes);
  });
  for (const member of members) charge(member.bytes.length);
  return members;
}

/** Unpacks in memory; nothing is written to disk. */
export async function* membersOf(
  kind: "zip" | "tar" | "gzip",
  { path, bytes }: ArchiveMember,
  charge: Charge,
): AsyncGenerator<ArchiveMember> {
  try {
    if (kind === "zip") yield* zipMembers(bytes, charge);
    else if (kind === "tar") yield* await tarMembers(bytes, charge);
    else {
      const content = gunzipSync(bytes, { maxOutputLength: SCAN_LIMITS.fileBytes });
      charge(content.length);
      const name = path.replace(/.*[/!]/, "");
      yield { path: name.replace(/\.gz$/, "").replace(/\.tgz$/, ".tar"), bytes: content };
    }
  } catch (error) {
    throw error instanceof ScanLimit
      ? error
      : new ScanLimit(`the archive cannot be unpacked (${messageOf(error)})`);
  }
}
