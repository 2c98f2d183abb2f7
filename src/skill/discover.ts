// Finds the installed skills, or one by its name, and suggests names when there is none.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { CordonError, orUndefined } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { realFolder } from "./content.js";
import { peekName } from "./definition.js";
import { type Search, searchFolders } from "./folder-search.js";
import { loadSkill } from "./load.js";
import { holdsManifest } from "./manifest-names.js";
import { isPlain } from "./names.js";
import { problemsOf, quoted } from "./problems.js";
import type { Problem, Skill } from "./skill.js";
import { type Bases, skillFolders } from "./skill-folders.js";

/** @limit Folders searched in each usual place for skills */
const MAX_FOLDERS_PER_PLACE = 20_000;
const MAX_SUGGESTIONS = 3;
const MAX_COMPARED_CHARACTERS = 200;

const placesOf = (bases: Bases): string[] =>
  skillFolders(bases).filter((place) => existsSync(`${place}/`) && !bases.agentView?.canChange(place));

/**
 * An agent in a sandbox may use the installed skills and those in its view, but none that it can change. It could
 * otherwise put a link there while the skill is being read. The refusal is the same whether or not the folder exists.
 */
function loadFor(bases: Bases, folder: string): Skill {
  const { agentView } = bases;
  if (agentView === undefined) return loadSkill(folder);
  const refusal = () =>
    new CordonError(
      "PROTECTED_PATH",
      `${folder} is not an installed skill that the agent is unable to change.`,
      {
        fix: "Run its scripts directly, with the agent's own rights, or ask the user to install it with `cordon add`.",
      },
    );
  const skill = loadSkill(folder, (path) => {
    const root = orUndefined(() => realFolder(path));
    const isInstalled = () => placesOf(bases).some((place) => isWithin(path, place));
    if (root === undefined || agentView.canChange(root) || !(agentView.sees(root) || isInstalled()))
      throw refusal();
    return root;
  });
  if (skill.siblings.some(({ root }) => agentView.canChange(root))) throw refusal();
  return skill;
}

function search(place: string): Search {
  try {
    return searchFolders(place, MAX_FOLDERS_PER_PLACE, () => true);
  } catch (error) {
    return { folders: [], gaps: problemsOf(error, place).map((gap) => ({ ...gap, cause: "unreadable" })) };
  }
}

/** Among skills of one name in one place, a folder of that name wins, so a neighbour cannot pose as it. */
function rank(place: string, folder: string, name: string): number {
  return folder === join(place, name) ? 0 : basename(folder) === name ? 1 : 2;
}

/** Loads every installed skill. One that fails is listed under `problems` and affects no other. */
export function discoverSkills(bases: Bases): { skills: Skill[]; problems: Problem[]; warnings: string[] } {
  const skills = new Map<string, Skill>();
  const problems: Problem[] = [];
  const warnings: string[] = [];
  const seen = new Set<string>();
  for (const place of placesOf(bases)) {
    const { folders, gaps } = search(place);
    for (const { file, line, message } of gaps) problems.push({ file, line, message });
    const loaded = folders.flatMap((folder) => {
      try {
        const root = realFolder(folder);
        if (seen.has(root)) return [];
        seen.add(root);
        return [loadFor(bases, folder)];
      } catch (error) {
        for (const problem of problemsOf(error, folder)) problems.push(problem);
        return [];
      }
    });
    for (const skill of loaded.sort((a, b) => rank(place, a.path, a.name) - rank(place, b.path, b.name))) {
      const winner = skills.get(skill.name);
      if (winner)
        warnings.push(`The skill ${skill.name} in ${winner.path} overrides the one in ${skill.path}.`);
      else skills.set(skill.name, skill);
    }
  }
  return { skills: [...skills.values()].sort((a, b) => (a.name < b.name ? -1 : 1)), problems, warnings };
}

/** The names that the installed skills would load under, found without hashing any. */
export function installedNames(bases: Bases): string[] {
  const folders = placesOf(bases).flatMap((place) => search(place).folders);
  return [...new Set(folders.map((folder) => peekName(folder)))].filter(isPlain).sort();
}

function notFound(name: string, searches: Search[]): CordonError {
  const names = searches.flatMap(({ folders }) => folders.map((folder) => peekName(folder)));
  const suggestions = nearNames(name, names);
  const hint = suggestions.length > 0 ? ` Did you mean ${suggestions.join(" or ")}?` : "";
  const gaps = searches.flatMap((result) => result.gaps);
  const gap = gaps.find(({ file, cause }) => cause !== "broken link" || basename(file) === name);
  const caveat = gap ? ` (${gap.file}: ${gap.message})` : "";
  return new CordonError("NOT_FOUND", `No installed skill is named ${quoted(name)}${caveat}.${hint}`, {
    fix: "Run `cordon list` to see the installed skills, or give the path of a skill's folder.",
    details: { suggestions },
  });
}

/** Loads one skill by installed name, or by its path. Only that skill is hashed. */
export function findSkill(name: string, bases: Bases): Skill {
  if (name === "" || name.includes("\0")) throw notFound(name, []);
  const asFolder = resolve(bases.cwd ?? bases.project, name);
  if (/^\.\.?$|[/\\]/.test(name)) return loadFor(bases, asFolder);

  const searches: Search[] = [];
  for (const place of placesOf(bases)) {
    const direct = join(place, name);
    if (holdsManifest(direct) && peekName(direct) === name) return loadFor(bases, direct);
    const result = search(place);
    searches.push(result);
    const named = result.folders.filter((folder) => peekName(folder, name) === name);
    const [best] = named.sort((a, b) => rank(place, a, name) - rank(place, b, name));
    if (best) return loadFor(bases, best);
  }
  const byFolder = searches.flatMap(({ folders }) => folders).find((folder) => basename(folder) === name);
  if (byFolder) return loadFor(bases, byFolder);
  if (holdsManifest(asFolder)) return loadFor(bases, asFolder);
  throw notFound(name, searches);
}

function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < to.length; j++) {
      const replaced = (row[j] ?? 0) + Number(from[i] !== to[j]);
      next.push(Math.min(replaced, (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[to.length] ?? 0;
}

/** The names that someone who typed `typed` may have meant, likeliest first. */
function nearNames(typed: string, names: string[]): string[] {
  const wanted = typed.toLowerCase().slice(0, MAX_COMPARED_CHARACTERS);
  return [...new Set(names)]
    .map((name) => ({ name, distance: editDistance(wanted, name.toLowerCase()) }))
    .filter(({ name, distance }) => distance <= Math.max(2, wanted.length / 4) || name.includes(wanted))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MAX_SUGGESTIONS)
    .map(({ name }) => name);
}
