import { type BigIntStats, chmodSync } from "node:fs";
import { dirname, join } from "node:path";
import { CordonError } from "../errors.js";
import { type Attributes, readAttributes } from "./attributes.js";
import { entryStampOf, type Layer } from "./layers.js";
import { getXattr } from "./libc.js";
import { listNames, onDisk, statsAt } from "./names.js";

/** Something that a run wrote, or a folder above it. */
export interface Written {
  path: string;
  type: "file" | "link" | "folder";
  /** From before Cordon read it or made it readable. */
  stats: BigIntStats;
  attributes: Attributes;
  /** A folder that keeps nothing of the one before it. */
  replaces?: boolean;
}

/** `special` is a socket or a FIFO, which is never carried over and stands for the loss of what it replaced. */
export type LayerEntry = Written | { path: string; type: "gone"; special?: true };

/** @limit Changed paths applied at once; more wait for `cordon apply` */
export const MAX_CHANGES = 200_000;

/** Whether the overlay copied a file up from the host. It never says so of one with several names. */
export const isCopiedUp = (file: string): boolean => getXattr(file, "user.overlay.origin") !== undefined;

export const isOpaqueFolder = (folder: string): boolean =>
  getXattr(folder, "user.overlay.opaque")?.toString() === "y";

/** What a run did to a layer, parents first. Call it only once every process of the run has ended. */
export function readLayer(layer: Layer, most = Number.POSITIVE_INFINITY): LayerEntry[] {
  const entries: LayerEntry[] = [];
  const unseen = new Set(layer.work ? [] : layer.made.keys());

  const visit = (path: string, replaced: boolean): void => {
    const file = join(layer.folder, path);
    const stats = statsAt(file);
    if (stats === undefined) return;
    if (entries.length > most) {
      throw new CordonError("LIMIT_EXCEEDED", `It changed more than ${most} paths.`, {
        fix: "Have it write fewer files.",
      });
    }
    unseen.delete(path);
    const isUnchanged = layer.made.get(path)?.signature === entryStampOf(stats);
    const type = stats.isDirectory() ? "folder" : stats.isFile() ? "file" : stats.isSymbolicLink() && "link";
    if (isUnchanged && type !== "folder") return;
    if (!type)
      return void entries.push({ path, type: "gone", ...(!stats.isCharacterDevice() && { special: true }) });

    const allow = (bits: number): void => {
      const mode = Number(stats.mode);
      if (type !== "link" && (mode & bits) !== bits) chmodSync(onDisk(file), mode | bits);
    };
    allow(type === "folder" ? 0o500 : 0o400);
    const attributes = readAttributes(file, stats);
    if (type !== "folder") return void entries.push({ path, type, stats, attributes });
    allow(0o700);
    const replaces = replaced || (layer.work !== undefined && path !== "." && isOpaqueFolder(file));
    const count = entries.push({ path, type, stats, attributes, replaces });
    for (const name of listNames(file)) visit(join(path, name), replaces);
    if (isUnchanged && entries.length === count) entries.pop();
  };

  visit(".", false);
  const gone = [...unseen].filter((path) => !unseen.has(dirname(path)));
  return [...entries, ...gone.map((path): LayerEntry => ({ path, type: "gone" }))];
}
