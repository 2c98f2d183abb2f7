// `cordon home`: what a skill keeps in its private home folder.
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { logDecision, requirePerson } from "../consent/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { agentNamedBy, resolveSkill } from "../gate/index.js";
import { homeOfSkill } from "../run/index.js";
import { removeIfUnused } from "../sandbox/index.js";
import type { Opened } from "./open.js";

/** @limit Entries that `cordon home` counts */
const MAX_COUNTED = 200_000;
/** Many programs have a folder in each of these. */
const ENTRY = /^(?:\.cache\/|\.config\/|\.local\/[^/]+\/)?[^/]+/;

export interface SkillHome {
  /** Where the home folder is on this machine. */
  path: string;
  bytes: number;
  /** What holds data, largest first, by its path from `~`. */
  entries: { path: string; bytes: number }[];
  cleared: boolean;
}

function entriesOf(home: string): SkillHome["entries"] {
  const sizes = new Map<string, number>();
  const pending = ["."];
  for (const path of pending) {
    const stats = orUndefined(() => lstatSync(join(home, path)));
    const entry = ENTRY.exec(path)?.[0] ?? path;
    if (stats?.isFile() && stats.size > 0) sizes.set(entry, (sizes.get(entry) ?? 0) + stats.size);
    const names = (stats?.isDirectory() && orUndefined(() => readdirSync(join(home, path)))) || [];
    for (const name of names.slice(0, MAX_COUNTED - pending.length)) pending.push(join(path, name));
  }
  return Array.from(sizes, ([path, bytes]) => ({ path, bytes })).sort((a, b) => b.bytes - a.bytes);
}

export function homeOperations({ services, caller }: Opened) {
  return {
    /** What a skill has in its home folder for this project. With `clear`, that is then removed. */
    async home(reference: string, { clear = false }: { clear?: boolean } = {}): Promise<SkillHome> {
      const skill = agentNamedBy(reference, caller)?.skill ?? resolveSkill(services, caller, reference);
      const path = homeOfSkill(services, caller, skill);
      const entries = entriesOf(path);
      const bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0);
      if (clear) {
        await requirePerson(services, caller, ["clearing a skill's home folder"]);
        if (!(await removeIfUnused(services.cordonHome, path))) {
          throw new CordonError("CONFLICT", `Nothing was removed: ${skill.name} is running.`, {
            fix: "Wait for it to end, or stop it, and try again.",
          });
        }
        await logDecision(services, caller, { event: "home_cleared", skill: skill.name, details: { bytes } });
      }
      return { path, bytes, entries, cleared: clear };
    },
  };
}
