// Lets a shared folder be walked again without reading the folders that have not changed.

import { readdirSync, statfsSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { isJsonFile, mayHoldSecrets, PACKAGE_FOLDERS } from "../../policy/index.js";
import { changeStamp } from "../../workspace/index.js";
import { type Listing, readSavedListings, saveListings } from "./saved-listings.js";

export type Entries = Pick<Listing, "entries" | "plainFolders" | "names">;

/** @limit JSON files in a folder searched for keys; with more, only telling names are */
const MAX_JSON_FILES = 100;
const MAX_ROOTS = 8;
const MAX_LISTINGS = 20_000;
/** Two changes this close together can leave the same time on a folder. */
const SETTLING_MS = 2_000;
/** With fewer changed names than this, reading them again takes less time than saving all. */
const [MIN_SAVED_CHARACTERS, MIN_SAVED_SHARE] = [8_000, 0.02];
/** ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. A network or FUSE folder's time can lag behind its entries. */
const KEEPS_TIME = new Set([0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630]);

const lastWalks = new LRUCache<string, Map<string, Listing>>({ max: MAX_ROOTS });

export function allEntries(folder: string): Entries {
  const entries = readdirSync(folder, { withFileTypes: true });
  return { entries, plainFolders: [], names: `/${entries.map(({ name }) => name).join("/")}/` };
}

function notableEntries(folder: string): Entries {
  const { entries: all, names } = allEntries(folder);
  const isData = all.filter(({ name }) => isJsonFile(name)).length > MAX_JSON_FILES;
  const found: Entries = { entries: [], plainFolders: [], names };
  for (const entry of all) {
    const { name } = entry;
    const isPlain = !mayHoldSecrets(folder, name) && !/^\.git$/i.test(name);
    if (isPlain && entry.isDirectory()) {
      if (!PACKAGE_FOLDERS.has(name)) found.plainFolders.push(name);
    } else if (!isPlain || !entry.isFile() || (!isData && isJsonFile(name))) found.entries.push(entry);
  }
  return found;
}

/**
 * For one walk of `root`. `list` gives a folder's entries, less the plain files that no level hides. `end` saves what
 * it has read in Cordon's folder, for the next command. Only names are kept: every walk reads suspect files again.
 */
export function listerFor(root: string, cordonHome: string) {
  const isFirstWalk = !lastWalks.has(root);
  const earlier = lastWalks.get(root) ?? readSavedListings(cordonHome, root);
  const listings = new Map<string, Listing>();
  lastWalks.set(root, listings);
  const settledMs = Date.now() - SETTLING_MS;
  const keepsTime = new Map<number, boolean>();
  let [characters, newCharacters] = [0, 0];

  function list(folder: string): Entries {
    const { dev, ino, ctimeMs } = changeStamp(folder);
    const known = earlier.get(folder);
    if (!keepsTime.has(dev)) keepsTime.set(dev, KEEPS_TIME.has(statfsSync(folder).type));
    if (!keepsTime.get(dev)) return notableEntries(folder);
    const isSame = known?.dev === dev && known.ino === ino && known.ctimeMs === ctimeMs;
    const listing = isSame ? known : { dev, ino, ctimeMs, ...notableEntries(folder) };
    if (ctimeMs < settledMs && listings.size < MAX_LISTINGS) {
      listings.set(folder, listing);
      characters += listing.names.length;
      if (!isSame) newCharacters += listing.names.length;
    }
    return listing;
  }
  function end(): void {
    if (isFirstWalk && newCharacters >= Math.max(MIN_SAVED_CHARACTERS, characters * MIN_SAVED_SHARE))
      saveListings(cordonHome, root, listings);
  }
  return { list, end };
}
