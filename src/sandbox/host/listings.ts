// Lets a long-lived host walk a shared folder again without reading the folders that have not changed.

import { type Dirent, readdirSync, statfsSync, statSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { isJsonFile, mayHoldSecrets } from "../../policy/index.js";

export interface Entries {
  entries: Dirent[];
  /** Of all the folder's entries, as `Listings` has them. */
  names: string;
}

interface Listing extends Entries {
  dev: number;
  ino: number;
  ctimeMs: number;
}

/** @limit JSON files in a folder searched for keys; with more, only telling names are */
const MAX_JSON_FILES = 100;
const MAX_ROOTS = 8;
const MAX_LISTINGS = 20_000;
/** Two changes this close together can leave the same time on a folder. */
const SETTLING_MS = 2_000;
/** ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. A network or FUSE folder's time can lag behind its entries. */
const KEEPS_TIME = new Set([0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630]);

const lastWalks = new LRUCache<string, Map<string, Listing>>({ max: MAX_ROOTS });

export function allEntries(folder: string): Entries {
  const entries = readdirSync(folder, { withFileTypes: true });
  return { entries, names: `/${entries.map(({ name }) => name).join("/")}/` };
}

function notableEntries(folder: string): Entries {
  const { entries, names } = allEntries(folder);
  const isData = entries.filter(({ name }) => isJsonFile(name)).length > MAX_JSON_FILES;
  return {
    names,
    entries: entries.filter(
      (entry) =>
        !entry.isFile() ||
        mayHoldSecrets(folder, entry.name) ||
        /^\.git$/i.test(entry.name) ||
        (!isData && isJsonFile(entry.name)),
    ),
  };
}

/** For one walk of `root`: gives a folder's entries, less the plain files that no level hides. */
export function listerFor(root: string): (folder: string) => Entries {
  const earlier = lastWalks.get(root);
  const listings = new Map<string, Listing>();
  lastWalks.set(root, listings);
  // A command walks once, and would gain nothing.
  if (!earlier) return notableEntries;

  const settledMs = Date.now() - SETTLING_MS;
  const keepsTime = new Map<number, boolean>();
  return (folder) => {
    const { dev, ino, ctimeMs } = statSync(folder);
    const known = earlier.get(folder);
    const isSame = known?.dev === dev && known.ino === ino && known.ctimeMs === ctimeMs;
    const listing = isSame ? known : { dev, ino, ctimeMs, ...notableEntries(folder) };
    if (!keepsTime.has(dev)) keepsTime.set(dev, KEEPS_TIME.has(statfsSync(folder).type));
    if (keepsTime.get(dev) && ctimeMs < settledMs && listings.size < MAX_LISTINGS)
      listings.set(folder, listing);
    return listing;
  };
}
