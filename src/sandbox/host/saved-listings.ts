// Keeps the listings of a large shared folder from one command to the next.
//
// A file is the SHA-256 of the rest, and then seven fields for each folder. NUL ends a field, and a slash a name.
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { builtFile, replaceFile } from "../../config/index.js";
import { orUndefined } from "../../errors.js";
import { hashJson, sha256Hex } from "../../hash.js";
import type { EntryKind } from "./concealment.js";

export type Entry = EntryKind & { name: string };

export interface Listing {
  dev: number;
  ino: number;
  ctimeMs: number;
  /** Of all the folder's entries, as `Listings` has them. */
  names: string;
  /** The folders in it that need only be walked. */
  plainFolders: string[];
  /** The entries that must be looked at. */
  entries: Entry[];
}

const DIGEST_CHARACTERS = 64;
const FIELDS = 7;
/** @limit Large shared folders whose listings are kept */
const MAX_FILES = 16;

/** Read as this code is loaded, since Cordon may be upgraded under a process that stays up. */
const BUILD = statSync(builtFile("command.js"), { throwIfNoEntry: false });

/**
 * Another build may take other names for secrets' names, so each has its own file.
 * @stores listings/ The names in large shared folders, so that a run reads only the folders that have changed.
 */
function fileFor(cordonHome: string, root: string): string {
  return join(cordonHome, "listings", hashJson([root, BUILD?.ino, BUILD?.ctimeMs]));
}

const letterOf = (entry: Entry): string =>
  entry.isFile() ? "f" : entry.isDirectory() ? "d" : entry.isSymbolicLink() ? "l" : "?";

const entryFrom = (text: string): Entry => ({
  name: text.slice(1),
  isFile: () => text[0] === "f",
  isDirectory: () => text[0] === "d",
  isSymbolicLink: () => text[0] === "l",
});

const namesIn = (field = ""): string[] => (field === "" ? [] : field.split("/"));

/** A damaged file gives nothing, since a name that it had lost would be in a run's view. */
export function readSavedListings(cordonHome: string, root: string): Map<string, Listing> {
  const listings = new Map<string, Listing>();
  const bytes = orUndefined(() => readFileSync(fileFor(cordonHome, root)));
  const body = bytes?.subarray(DIGEST_CHARACTERS);
  if (!body || sha256Hex(body) !== bytes?.toString("latin1", 0, DIGEST_CHARACTERS)) return listings;
  const fields = body.toString().split("\0");
  for (let at = 0; at + FIELDS <= fields.length; at += FIELDS) {
    listings.set(root + fields[at], {
      dev: Number(fields[at + 1]),
      ino: Number(fields[at + 2]),
      ctimeMs: Number(fields[at + 3]),
      names: fields[at + 4] ?? "",
      plainFolders: namesIn(fields[at + 5]),
      entries: namesIn(fields[at + 6]).map(entryFrom),
    });
  }
  return listings;
}

function removeOldest(folder: string): void {
  const files = readdirSync(folder).map((name) => join(folder, name));
  const byAge = files.map((file) => ({ file, time: statSync(file).mtimeMs })).sort((a, b) => b.time - a.time);
  for (const { file } of byAge.slice(MAX_FILES)) rmSync(file, { force: true });
}

export function saveListings(cordonHome: string, root: string, listings: Map<string, Listing>): void {
  const body = Array.from(listings, ([folder, { dev, ino, ctimeMs, names, plainFolders, entries }]) => {
    const notable = entries.map((entry) => letterOf(entry) + entry.name).join("/");
    return [folder.slice(root.length), dev, ino, ctimeMs, names, plainFolders.join("/"), notable].join("\0");
  }).join("\0");
  const file = fileFor(cordonHome, root);
  // If this fails, the next walk is only slower.
  orUndefined(() => {
    replaceFile(file, sha256Hex(body) + body);
    removeOldest(dirname(file));
  });
}
