// Offers a skill what it names in the user's home folder: its own settings, another program's records, or a login.
import { existsSync, realpathSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { readBoundedFile } from "../config/index.js";
import type { Offer } from "../consent/index.js";
import { orUndefined } from "../errors.js";
import { hasSecretValue, isWithin, loginKeptAt, protectedGroups } from "../policy/index.js";
import { credentialPaths, type Host, isNeverReadable } from "../sandbox/index.js";
import type { Needs } from "../scan/index.js";

const MAX_SETTINGS_BYTES = 2 ** 20;
/** A skill has its own caches and installed programs, and instructions often name the place where skills are installed. */
const NOT_OFFERED =
  /^\.(cache|local|npm|nvm|bun|pyenv|cargo|venvs?)(\/|$)|(^|\/)(skills|plugins|bin)(\/|$)|history/;

type User = Pick<Host, "env" | "project" | "userHome" | "cordonHome">;

/** The real path of an entry that exists and holds no credential. A shared folder's secret files stay hidden. */
function shareable(named: string, user: User): string | undefined {
  const [home, path] = [realpathSync.native(user.userHome), realpathSync.native(named)];
  const isFolder = statSync(path).isDirectory();
  const overlaps = (other: string) => isWithin(path, other) || isWithin(other, path);
  if (!isWithin(path, home) || isNeverReadable(path, user)) return undefined;
  if ([...credentialPaths(user), user.project].some(overlaps)) return undefined;
  // Shell profiles and agents' settings often hold keys, in forms that no pattern finds.
  const groups = protectedGroups(home, relative(home, path), isFolder ? "folder" : "file");
  if (groups.some((group) => group !== "agents" || !isFolder)) return undefined;
  const holdsKey = !isFolder && hasSecretValue(readBoundedFile(path, MAX_SETTINGS_BYTES).toString(), false);
  return holdsKey ? undefined : path;
}

export function homeOffers({ homePaths }: Needs, user: User): Offer[] {
  const offers = [...homePaths].flatMap(([name, file]): Offer[] => {
    const [named, login] = [join(user.userHome, name), loginKeptAt(name)];
    if (login)
      return existsSync(named) ? [{ key: "login", value: login, reason: `${file} reads ~/${name}` }] : [];
    const value = NOT_OFFERED.test(name) ? undefined : orUndefined(() => shareable(named, user));
    const isAgents = protectedGroups(user.userHome, name, "folder").includes("agents");
    const caution = isAgents ? ", and it may hold your conversations from every project" : "";
    return value ? [{ key: "read", value, reason: `${file} looks there${caution}` }] : [];
  });
  const shared = offers.flatMap(({ key, value }) => (key === "read" ? value : []));
  return offers.filter(({ value }) => !shared.some((folder) => value.startsWith(`${folder}/`)));
}
