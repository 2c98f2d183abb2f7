// What a run may have of the paths in the machine's /tmp that its command names.
import { type BigIntStats, readdirSync } from "node:fs";
import { join } from "node:path";
import { CordonError, orUndefined } from "../../errors.js";
import { chargedBytes, concerns } from "../../workspace/index.js";
import { concealerFor, type Hiding } from "../host/concealment.js";
import { entryAt } from "./open-folder.js";

/** @limit Entries handed to a run in `/tmp`, within `copyLimitMb` and `diskMb` */
const MAX_ENTRIES = 50_000;
/** Kerberos keeps the user's tickets here. */
const CREDENTIALS = /^krb5cc/;

export const isUsersOwn = ({ uid }: BigIntStats): boolean => Number(uid) === process.getuid?.();

export interface TmpSurvey {
  /** Never changed without a person: secrets, what the agent's rules deny, and all that is another user's. */
  hidden: string[];
  /** The regular files of other users among those, which the run may read. Their links and folders are not followed. */
  readable: Set<string>;
}

export function surveyTmp(root: string, named: string[], hiding: Hiding, limitMb: number): TmpSurvey {
  const concealer = concealerFor(root, { ...hiding, gitAllowed: true });
  const found: TmpSurvey = { hidden: [], readable: new Set() };
  const pending = [...new Set(named.map((name) => name.replace(/\/.*/s, "")))];
  let bytes = 0;
  for (const path of pending) {
    const file = join(root, path);
    const stats = orUndefined(() => entryAt(file));
    if (stats === undefined) continue;
    const names = stats.isDirectory() && isUsersOwn(stats) ? orUndefined(() => readdirSync(file)) : [];
    const isConcealed = CREDENTIALS.test(path) || concealer(file, stats) !== undefined || !names;
    if (isConcealed || !isUsersOwn(stats)) found.hidden.push(path);
    if (isConcealed) continue;
    if (!isUsersOwn(stats) && stats.isFile()) found.readable.add(path);
    for (const name of names) if (concerns(named, join(path, name))) pending.push(join(path, name));
    bytes += chargedBytes(stats);
    if (bytes <= limitMb * 2 ** 20 && pending.length <= MAX_ENTRIES) continue;
    const message = `Nothing was run: what the command names in /tmp is over ${limitMb} MB or ${MAX_ENTRIES} entries, and would have to be copied.`;
    throw new CordonError("LIMIT_EXCEEDED", message, {
      fix: "Share it instead: give --read with the file, or --write with its folder.",
    });
  }
  return found;
}
