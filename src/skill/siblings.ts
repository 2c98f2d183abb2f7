import { lstatSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, posix } from "node:path";
import { LRUCache } from "lru-cache";
import { readContent, readSkillFile } from "./content.js";
import { outermost } from "./folder-search.js";
import { holdsManifest } from "./manifest-names.js";
import { problemsOf } from "./problems.js";
import type { SkillContent } from "./skill.js";
import { decodeText, MAX_TEXT_BYTES } from "./source.js";

/** @limit Linked skills */
const MAX_SIBLINGS = 64;
/** @limit Paths read from a skill to find them */
const MAX_REFERENCES = 1000;
/** @limit Levels up to an enclosing skill */
const MAX_LEVELS_UP = 3;
const MAX_CACHED_SKILLS = 256;
/** A path that starts with `../`, alone or after a placeholder such as `{baseDir}/` or `$SKILL_DIR/`. */
const REFERENCE =
  /(?:(?<=(\}|_DIR|_ROOT)\/)|(?<![\w./-])(?:\.\/)?)((?:\.\.\/){1,40}[\p{L}\p{N}_.@+%-]{0,255})/gu;

const referencesByDigest = new LRUCache<string, string[]>({ max: MAX_CACHED_SKILLS });

/** The paths outside a skill that its Markdown mentions, relative to it and cut after the first name. */
function referencesOf(content: SkillContent): string[] {
  const known = referencesByDigest.get(content.digest);
  if (known) return known;
  const found = new Set<string>();
  for (const file of content.files) {
    if (file.link || file.size > MAX_TEXT_BYTES || !/\.md$/i.test(file.path)) continue;
    if (/(^|\/)node_modules\//.test(file.path)) continue;
    const bytes = readSkillFile(content, file);
    if (!bytes.includes("../")) continue;
    for (const [, placeholder, written = ""] of decodeText(bytes).matchAll(REFERENCE)) {
      // A full stop after the name ends the sentence.
      const path = posix.join(
        placeholder ? "." : posix.dirname(file.path),
        written.replace(/(?<=[^./])\.$/, ""),
      );
      if (path.startsWith("../") && found.size < MAX_REFERENCES) found.add(path.replaceAll("%20", " "));
    }
  }
  const references = [...found].sort();
  referencesByDigest.set(content.digest, references);
  return references;
}

/** A project or home folder that happens to hold a manifest does not enclose the skills installed in it. */
function enclosingSkill(root: string, levels: number): string | undefined {
  let folder = root;
  for (let level = 0; level < Math.min(levels, MAX_LEVELS_UP); level++) {
    folder = dirname(folder);
    if (/^(\.|skills$|$)/.test(basename(folder)) || folder === homedir()) return undefined;
    if (holdsManifest(folder)) return folder;
  }
  return undefined;
}

function skillAt(root: string, reference: string): string | undefined {
  const steps = reference.split("/").filter(Boolean);
  const levels = steps.filter((step) => step === "..").length;
  const neighbour = join(root, ...steps);
  return levels === 1 && steps.length === 2 && holdsManifest(neighbour)
    ? neighbour
    : enclosingSkill(root, levels);
}

/**
 * A neighbouring or enclosing skill that the Markdown mentions through `../` comes along, as do those that it
 * mentions. The skill can read them whole.
 */
export function readSiblings(skill: SkillContent): { siblings: SkillContent[]; warnings: string[] } {
  const reached = [skill];
  const seen = new Set([skill.root]);
  const warnings: string[] = [];
  for (const from of reached) {
    for (const reference of referencesOf(from)) {
      const folder = skillAt(from.root, reference);
      if (!folder || seen.has(folder)) continue;
      seen.add(folder);
      const skip = (cause?: string) => warnings.push(`the linked skill ${folder} is left out: ${cause}`);
      try {
        if (reached.length > MAX_SIBLINGS) skip(`a skill may bring at most ${MAX_SIBLINGS} others`);
        else if (lstatSync(folder).isSymbolicLink()) skip("it is a symbolic link, which could lead anywhere");
        else reached.push(readContent(folder));
      } catch (error) {
        skip(problemsOf(error, folder)[0]?.message);
      }
    }
  }
  const others = reached.slice(1);
  const roots = outermost(others.map(({ root }) => root));
  return { siblings: others.filter(({ root }) => roots.includes(root)), warnings };
}
