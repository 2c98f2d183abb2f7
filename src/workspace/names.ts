// File names are bytes. In one that is not UTF-8, each byte above 127 is kept as a lone surrogate, as Python does.
import { isUtf8 } from "node:buffer";
import { type BigIntStats, lstatSync, readdirSync } from "node:fs";
import { systemCodeOf } from "../errors.js";

const ESCAPE = 0xdc00;
const ESCAPED = /[\udc80-\udcff]/u;

const decode = (name: Buffer): string =>
  isUtf8(name)
    ? name.toString()
    : String.fromCharCode(...[...name].map((byte) => (byte < 128 ? byte : ESCAPE + byte)));

/** The path that some bytes from the kernel stand for. */
export const nameFrom = (path: Buffer): string =>
  isUtf8(path)
    ? path.toString()
    : path.toString("latin1").replace(/[^/]+/g, (name) => decode(Buffer.from(name, "latin1")));

/** The path as the file system has it. Every call on a path in a workspace or a layer goes through this. */
export function onDisk(path: string): string | Buffer {
  if (!ESCAPED.test(path)) return path;
  const bytesOf = (unit: string) => Buffer.from(ESCAPED.test(unit) ? [unit.charCodeAt(0) - ESCAPE] : unit);
  return Buffer.concat([...path].map(bytesOf));
}

/** The path as it is shown to people, and as they name it. */
export const shownName = (path: string): string => onDisk(path).toString();

export function listNames(folder: string): string[] {
  const names = readdirSync(onDisk(folder));
  const isLossy = names.some((name) => name.includes("\uFFFD"));
  return (isLossy ? readdirSync(onDisk(folder), "buffer").map(decode) : names).sort();
}

/** Follows no link at the end of the path. */
export function statsAt(path: string): BigIntStats | undefined {
  try {
    return lstatSync(onDisk(path), { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (systemCodeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Visits everything below a folder, parents first, and leaves out the folders that cannot be listed. */
export function* walk(folder: string): Generator<[path: string, stats: BigIntStats]> {
  let entries: [string, BigIntStats | undefined][] = [];
  try {
    entries = listNames(folder).map((name) => [`${folder}/${name}`, statsAt(`${folder}/${name}`)]);
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "EACCES"].includes(systemCodeOf(error) ?? "")) throw error;
  }
  for (const [path, stats] of entries) {
    if (stats) yield [path, stats];
    if (stats?.isDirectory()) yield* walk(path);
  }
}
