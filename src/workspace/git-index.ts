// Reads git's index, as gitformat-index(5) describes it.
import { createHash, hash } from "node:crypto";

/** @limit A git index compared by what is staged; a larger one is compared byte for byte */
export const MAX_INDEX_BYTES = 64 * 2 ** 20;
const HEADER_BYTES = 12;
const STAT = { bytes: 40, modeAt: 24 };
const EXTENDED_FLAGS = 0x4000;
/** Extensions that git can work out again. */
const CACHES = new Set(["TREE", "UNTR", "FSMN", "EOIE", "IEOT"]);

function hashEntries(index: Buffer): string | undefined {
  const version = index.readUInt32BE(4);
  if (index.toString("latin1", 0, 4) !== "DIRC" || version < 2 || version > 4) return undefined;
  const isSha256 = hash("sha256", index.subarray(0, -32)) === index.subarray(-32).toString("hex");
  const idBytes = isSha256 ? 32 : 20;
  const digest = createHash("sha256").update(index.subarray(0, HEADER_BYTES));

  let at = HEADER_BYTES;
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    const flagsAt = at + STAT.bytes + idBytes;
    let nameAt = flagsAt + (index.readUInt16BE(flagsAt) & EXTENDED_FLAGS ? 4 : 2);
    // Version 4 starts a name with the number of bytes to drop from the one before, and has no padding.
    if (version === 4) while (index.readUInt8(nameAt++) & 0x80);
    const end = index.indexOf(0, nameAt) + 1;
    if (end === 0) return undefined;
    digest.update(index.subarray(at + STAT.modeAt, at + STAT.modeAt + 4));
    digest.update(index.subarray(at + STAT.bytes, end));
    at = version === 4 ? end : at + Math.ceil((end - at) / 8) * 8;
  }
  while (at < index.length - idBytes) {
    const end = at + 8 + index.readUInt32BE(at + 4);
    if (!CACHES.has(index.toString("latin1", at, at + 4))) digest.update(index.subarray(at, end));
    at = end;
  }
  return at === index.length - idBytes ? digest.digest("hex") : undefined;
}

/** A hash of what is staged, without the dates and inode numbers that git keeps to notice edits. */
export function hashIndexEntries(index: Buffer): string | undefined {
  try {
    return hashEntries(index);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
