import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { messageOf } from "../errors.js";
import { copyData } from "../json.js";
import { readContent, realFolder } from "./content.js";
import { readDefinition, type SkillDefinition } from "./definition.js";
import { isRoutine } from "./links.js";
import { isManifest, isManifestName } from "./manifest-names.js";
import { formatProblem, invalidSkill, problemsOf, type Remark } from "./problems.js";
import { readSiblings } from "./siblings.js";
import type { Problem, Skill, SkillContent } from "./skill.js";
import type { SkillSource } from "./source.js";

const MAX_CACHED_SKILLS = 128;

interface Parsed {
  definition: SkillDefinition;
  remarks: Remark[];
}

const parsedSkills = new LRUCache<string, Parsed>({ max: MAX_CACHED_SKILLS });

/** People often give the manifest's path for the skill's. */
function folderOf(path: string): string {
  const isFolder = !isManifestName(basename(path)) || !statSync(path, { throwIfNoEntry: false })?.isFile();
  return resolve(isFolder ? path : dirname(path));
}

/** Looks before hashing, so that a wrong path such as the home folder is refused at once. */
function requireManifest(root: string): void {
  let message = "the folder has no SKILL.md or skill.yaml";
  try {
    if (readdirSync(root, { withFileTypes: true }).some(isManifest)) return;
  } catch (error) {
    message = `cannot be read: ${messageOf(error)}`;
  }
  throw invalidSkill(root, [{ file: root, line: 1, message }]);
}

function parse(content: SkillContent, path: string): Parsed {
  const folderNames: SkillSource["folderNames"] = [basename(path), basename(content.root)];
  const key = JSON.stringify([content.digest, content.omitted, folderNames]);
  const known = parsedSkills.get(key);
  if (known) return known;
  const remarks: Remark[] = [];
  const definition = readDefinition({ content, folderNames, remarks });
  for (const { path: file, reason } of content.omitted.filter((omitted) => !isRoutine(omitted))) {
    if (isManifestName(file)) continue;
    remarks.push({ level: "warning", file, line: 1, message: `a ${reason} is left out` });
  }
  remarks.sort((a, b) => (a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1));
  parsedSkills.set(key, { definition, remarks });
  return { definition, remarks };
}

function inspect(path: string, root = realFolder(path)): Parsed & { content: SkillContent } {
  requireManifest(root);
  const content = readContent(root);
  return { content, ...parse(content, path) };
}

function toProblems(path: string, remarks: Remark[]): Problem[] {
  return remarks.map(({ file, line, message }) => ({ file: join(path, file), line, message }));
}

/** Loads a skill in any format, putting up with whatever has one clear meaning. `rootOf` finds its real folder. */
export function loadSkill(location: string, rootOf = realFolder): Skill {
  const path = folderOf(location);
  const { content, definition, remarks } = inspect(path, rootOf(path));
  const errors = remarks.filter(({ level }) => level === "error");
  if (errors.length > 0) throw invalidSkill(path, toProblems(path, errors));
  const { siblings, warnings } = readSiblings(content);
  return {
    // A copy, so that no caller can change what the next one is given.
    ...copyData(definition),
    ...content,
    path,
    siblings,
    warnings: [...remarks.filter(({ level }) => level === "warning").map(formatProblem), ...warnings],
  };
}

/** Everything that is wrong with a skill by the letter of its format. */
export function validateSkill(location: string): Problem[] {
  const path = folderOf(location);
  realFolder(path);
  try {
    return toProblems(path, inspect(path).remarks);
  } catch (error) {
    return problemsOf(error, path);
  }
}
