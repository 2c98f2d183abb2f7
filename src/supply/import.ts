// Adopts the skills that another tool installed: the same files, now scanned and locked.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import * as z from "zod";
import type { Caller } from "../consent/index.js";
import { CordonError, messageOf } from "../errors.js";
import type { Services } from "../run/index.js";
import {
  findSkillFolders,
  installedRoot,
  installName,
  lockedSkill,
  outermost,
  readSkillFile,
  type SkillContent,
} from "../skill/index.js";
import { type Candidate, candidatesFrom, noting, selectFolders } from "./candidates.js";
import { commit } from "./commit.js";
import { requireDistinct } from "./placement.js";
import { type InstallOptions, type InstallSession, orSkip, withSession } from "./session.js";
import { parseSource, type Source, tidyPath } from "./source.js";
import { type Staged, stage } from "./stage.js";
import { SOURCE_LIMITS } from "./tree-writer.js";

/** An entry in the lock of the `skills` command. It names the skill's source, and no commit. */
const foreignEntry = z.object({
  source: z.string(),
  sourceUrl: z.string().optional(),
  ref: z.string().optional(),
  skillPath: z.string().optional(),
  computedHash: z.string().optional(),
});
type ForeignEntry = z.infer<typeof foreignEntry>;

function readSkillsLock(file: string): Record<string, ForeignEntry> {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > SOURCE_LIMITS.replyBytes)
      throw new Error("it is not a file of at most 4 MB");
    const data: unknown = JSON.parse(new TextDecoder().decode(readFileSync(file)));
    return z.object({ skills: z.record(z.string(), foreignEntry) }).parse(data).skills;
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new CordonError("BAD_INPUT", `${file} cannot be read as a skills-lock.json: ${cause}`, {
      fix: "Correct it and save it as UTF-8, or import the folder that holds the skills.",
    });
  }
}

export function sourceOf(entry: ForeignEntry, file: string, home: string): Source {
  const source = parseSource(entry.sourceUrl ?? entry.source, { cwd: dirname(file), home });
  const path = tidyPath(entry.skillPath) ?? source.path;
  return source.type === "git" ? { ...source, path, ref: entry.ref ?? source.ref } : source;
}

/** Whether these are the files that the entry hashed. Its hash has no separators, so it is only a hint. */
function matchesHash(content: SkillContent, { computedHash }: ForeignEntry): boolean {
  const hash = createHash("sha256");
  const files = content.files.filter(({ path, link }) => !link && !path.split("/").includes("node_modules"));
  for (const file of files.sort((a, b) => a.path.localeCompare(b.path, "en"))) {
    hash.update(file.path).update(readSkillFile(content, file));
  }
  return hash.digest("hex") === computedHash;
}

/** Each tool's folders and lock files, in the project and for the user. */
function placesOf({ project, userHome, env }: Caller): Record<string, { project: string[]; user: string[] }> {
  const places = (inProject: string[], user: string[]) => ({
    project: inProject.map((path) => join(project, path)),
    user: user.map((path) => resolve(userHome, path)),
  });
  const stateLock = env.XDG_STATE_HOME ? [join(env.XDG_STATE_HOME, "skills/.skill-lock.json")] : [];
  return {
    skills: places(
      ["skills-lock.json", ".agents/skills"],
      [...stateLock, ".agents/.skill-lock.json", ".agents/skills"],
    ),
    claude: places([".claude/skills"], [".claude/skills"]),
    openclaw: places(["skills"], [".openclaw/workspace/skills", ".openclaw/skills"]),
    hermes: places([], [join(env.HERMES_HOME || ".hermes", "skills")]),
  };
}

function findPlaces({ caller, scope }: InstallSession, from: string | undefined): string[] {
  const tools = new Map(Object.entries(placesOf(caller)));
  const tool = from === undefined || from === "skills" ? undefined : tools.get(from);
  const everything = [...tools.values()].flatMap(({ project, user }) => (scope.global ? user : project));
  const wanted = tool
    ? [...(scope.global ? [] : tool.project), ...tool.user]
    : from
      ? [resolve(caller.cwd, from)]
      : everything;
  const places = wanted.filter((place) => existsSync(place));
  if (places.length > 0) return places;
  throw new CordonError("NOT_FOUND", `There is nothing to import at ${wanted.join(", ")}.`, {
    fix: "Name claude, openclaw or hermes, a folder of skills, or a skills-lock.json.",
  });
}

async function fromFolder({ fetcher, scope }: InstallSession, folder: string): Promise<Candidate[]> {
  const fetched = await fetcher.fetch({ type: "folder", folder });
  return (await candidatesFrom(fetched, [fetched.root])).map((candidate) => {
    // One that is already in the skills folder is locked where it lies.
    const name = basename(candidate.skill.root);
    const inPlace =
      candidate.skill.root === installedRoot(scope, name) && installName.safeParse(name).success;
    return inPlace ? { ...candidate, name } : candidate;
  });
}

/** Hidden folders hold a tool's own records, such as the skills that Hermes has in quarantine. */
function skillFoldersIn(tree: string): string[] {
  const folders = findSkillFolders(tree).filter(
    (folder) =>
      !relative(tree, folder)
        .split(sep)
        .some((name) => name.startsWith(".")),
  );
  return outermost(folders);
}

/** The installed files win. They get a commit if their source still has them. */
async function fromLock(
  session: InstallSession,
  file: string,
  name: string,
  entry: ForeignEntry,
): Promise<Candidate[]> {
  const { caller, fetcher } = session;
  const base = basename(file) === ".skill-lock.json" ? caller.userHome : dirname(file);
  const folders = installName.safeParse(name).success
    ? [".agents", ".claude"].map((tool) => join(base, tool, "skills", name))
    : [];
  const folder = folders.find((place) => existsSync(place));
  const [installed, ...linked] = folder ? await fromFolder(session, folder) : [];
  try {
    const fetched = await fetcher.fetch(sourceOf(entry, file, caller.userHome));
    const [upstream, ...neighbours] = await candidatesFrom(
      fetched,
      await selectFolders(fetched, { names: fetched.within ? [] : [name] }),
    );
    if (upstream === undefined) return [];
    if (installed?.skill.digest === upstream.skill.digest)
      return [{ ...upstream, name: installed.name }, ...linked];
    if (installed)
      return [noting(installed, `${entry.source} has other files now, so no commit is pinned.`), ...linked];
    const moved = `It is not installed, and ${entry.source} no longer has the files that ${basename(file)} recorded. This is its latest version.`;
    return [matchesHash(upstream.skill, entry) ? upstream : noting(upstream, moved), ...neighbours];
  } catch (error) {
    if (installed === undefined) throw error;
    return [noting(installed, `No commit is pinned: ${messageOf(error)}`), ...linked];
  }
}

async function candidatesAt(session: InstallSession, place: string): Promise<Candidate[]> {
  const finders: [string, () => Promise<Candidate[]>][] = existsSync(`${place}/`)
    ? skillFoldersIn(place).map((folder) => [
        basename(folder),
        () => fromFolder(session, realpathSync.native(folder)),
      ])
    : Object.entries(readSkillsLock(place))
        .filter(([name]) => !lockedSkill(session.lock, name))
        .map(([name, entry]) => [name, () => fromLock(session, place, name, entry)]);
  const found: Candidate[] = [];
  for (const [name, find] of finders) found.push(...(await orSkip(session, name, find)));
  return found;
}

/** `from` is a tool's name, a folder or a lock file. Without it, every known place of the scope is searched. */
export function importSkills(
  services: Services,
  caller: Caller,
  from?: string,
  options: InstallOptions = {},
) {
  return withSession({ services, caller, command: "import", options }, async (session) => {
    const found: Candidate[] = [];
    for (const place of findPlaces(session, from)) found.push(...(await candidatesAt(session, place)));

    const staged: Staged[] = [];
    const unchanged = new Set<string>();
    const seen = new Set<string>();
    // A skill is often found twice: by a link from another tool's folder, or as a neighbour's sibling.
    for (const candidate of found.sort((a, b) => Number(a.indirect) - Number(b.indirect))) {
      const { name, skill } = candidate;
      const locked = lockedSkill(session.lock, name);
      if (locked && (locked.digest === skill.digest || skill.root === installedRoot(session.scope, name)))
        unchanged.add(name);
      else if (!seen.has(`${name} ${skill.digest}`)) {
        seen.add(`${name} ${skill.digest}`);
        const work = async () => {
          requireDistinct(session, candidate, staged);
          return [await stage(session, candidate)];
        };
        staged.push(...(await orSkip(session, name, work)));
      }
    }
    return commit(session, staged, [...unchanged]);
  });
}
