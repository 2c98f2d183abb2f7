import { createReadStream, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { ReadEntry } from "tar";
import type { Entry } from "yauzl";
import { CordonError, isDiskFull, messageOf, toCordonError } from "../errors.js";
import { type BadEntry, SOURCE_LIMITS, safePath, TreeWriter, unsafeSource } from "./tree-writer.js";

const FILE_TYPE_BITS = 0o170000;
const LINK_TYPE = 0o120000;

/** Unpacks a zip, tar or gzipped tar, told apart by content. `label` names it in errors. */
export async function unpackArchive(file: string, folder: string, label: string): Promise<BadEntry[]> {
  const { unpackedBytes, compressionRatio, ratioFloorBytes } = SOURCE_LIMITS;
  const allowed = Math.min(unpackedBytes, Math.max(ratioFloorBytes, statSync(file).size * compressionRatio));
  const tree = new TreeWriter(folder, allowed);
  try {
    await ((await isZip(file)) ? unpackZip(file, tree) : unpackTar(file, tree));
  } catch (error) {
    if (error instanceof CordonError) throw error;
    if (isDiskFull(error)) throw toCordonError(error);
    // tar has a guard of its own, which can come before the header's size is counted.
    if (/decompression ratio/.test(messageOf(error)))
      throw unsafeSource(`${label} unpacks to over 1,000 times its size.`);
    throw new CordonError("BAD_INPUT", `${label} is not a readable zip or tar archive: ${messageOf(error)}`, {
      fix: "Download it again, or give the folder that holds the skill.",
      cause: error,
    });
  }
  return tree.finish();
}

async function isZip(file: string): Promise<boolean> {
  const handle = await open(file);
  const { buffer } = await handle.read(Buffer.alloc(4), 0, 4, 0).finally(() => handle.close());
  return ["504b0304", "504b0506"].includes(buffer.toString("hex"));
}

async function unpackZip(file: string, tree: TreeWriter): Promise<void> {
  const { openPromise } = await import("yauzl");
  const zip = await openPromise(file, { autoClose: false, decodeStrings: false });
  try {
    // yauzl fails an entry that inflates past the size counted here.
    const entries: Entry[] = [];
    for await (const entry of zip.eachEntry()) {
      tree.count(entry.uncompressedSize);
      entries.push(entry);
    }
    // A stream starts to inflate as it is opened, and an error that came before its reader would end the process.
    async function* read(entry: Entry): AsyncGenerator<Buffer> {
      yield* await zip.openReadStreamPromise(entry);
    }
    for (const entry of entries) {
      // Most zip programs write UTF-8 names without saying so; PowerShell writes backslashes.
      const name = entry.fileName.toString().replaceAll("\\", "/");
      const mode = entry.externalFileAttributes >>> 16;
      if (name.endsWith("/")) safePath(name);
      else if ((mode & FILE_TYPE_BITS) !== LINK_TYPE) await tree.file(name, !!(mode & 0o100), read(entry));
      else if (entry.uncompressedSize > SOURCE_LIMITS.linkTargetBytes) tree.reject(name, "an overlong link");
      else tree.link(name, await text(read(entry)));
    }
  } finally {
    zip.close();
  }
}

async function unpackTar(file: string, tree: TreeWriter): Promise<void> {
  const { Parser } = await import("tar");
  const input = createReadStream(file);
  let latest: ReadEntry | undefined;
  let written = Promise.resolve();
  await new Promise<void>((resolve, reject) => {
    const parser = new Parser({ strict: true });
    parser.on("entry", (entry: ReadEntry) => {
      latest = entry;
      written = written.then(() => writeTarEntry(entry, tree));
      written.catch(reject);
    });
    parser.on("error", reject).on("end", () => written.then(resolve, reject));
    input.on("error", reject).pipe(parser);
  }).finally(async () => {
    input.destroy();
    // An entry that was cut off never ends, and would keep its file open.
    if (latest?.writable) latest.end();
    await written.catch(() => {});
  });
}

async function writeTarEntry(entry: ReadEntry, tree: TreeWriter): Promise<void> {
  tree.count(entry.size);
  // macOS's tar adds a `._name` entry for each file's extended attributes.
  const attributes = /(^|\/)\._[^/]*$/.test(entry.path);
  if (entry.type === "Directory" || attributes) safePath(entry.path);
  else if (entry.type === "SymbolicLink") tree.link(entry.path, entry.linkpath ?? "");
  else if (entry.type === "Link") tree.reject(entry.path, `a hard link to ${entry.linkpath}`);
  else if (!entry.type.endsWith("File")) tree.reject(entry.path, "a device or pipe, not a file");
  else await tree.file(entry.path, !!((entry.mode ?? 0) & 0o100), entry);
  entry.resume();
}
