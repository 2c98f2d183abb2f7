import { dirname } from "node:path";
import type { Difference } from "./collect.js";
import type { HoldReason } from "./journal.js";
import type { Layer } from "./layers.js";
import { findProtected, type Protection } from "./protection/index.js";

/** Decides which of a layer's differences wait for the person, by path. */
export function findHolds(
  layer: Layer,
  differences: Difference[],
  protection: Protection,
): Map<string, HoldReason> {
  const guarded = findProtected(layer, differences, protection);

  const holds = new Map<string, HoldReason>();
  const keptWhole = new Set<string>();
  for (const difference of differences) {
    const reason = guarded.get(difference.path);
    if (reason) holds.set(difference.path, reason);
    if (reason === "protected" && difference.removedWith) keptWhole.add(difference.removedWith);
  }
  for (const { path, removedWith } of differences) {
    // A folder that holds something protected cannot be moved or removed, and nothing goes in below a held entry.
    const inherited = removedWith && keptWhole.has(removedWith) ? "protected" : holds.get(dirname(path));
    if (inherited && !holds.has(path)) holds.set(path, inherited);
  }

  // A new folder that would hold nothing but held entries waits with them, so that no empty shell appears.
  const needed = new Set<string>();
  const waiting = new Map<string, HoldReason>();
  for (const { path, before, after } of differences.toReversed()) {
    const shellOf =
      before === null && after?.type === "folder" && !needed.has(path) ? waiting.get(path) : undefined;
    const reason = holds.get(path) ?? shellOf;
    if (reason === undefined) needed.add(dirname(path));
    else {
      holds.set(path, reason);
      waiting.set(dirname(path), reason);
    }
  }
  return holds;
}
