// The packages that a skill declares in its manifests.

import { hash } from "node:crypto";
import { posix } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { CordonError, messageOf } from "../errors.js";
import type { Ecosystem } from "../policy/index.js";
import { decodeText, readSkillFile, type Skill, type SkillFile } from "../skill/index.js";

/** @limit A file that lists packages */
const MAX_MANIFEST_BYTES = 1024 * 1024;

/** A place where a skill names a package. `text` is as written, and not yet known to be a requirement. */
export interface Mention {
  ecosystem: Ecosystem;
  text: string;
  from: string;
  /** npm passes over it on a system that it does not support. */
  isOptional?: boolean;
}

/** These hold material for the user's own project, or for the skill's author. The skill does not run them. */
const NOT_THE_SKILLS_OWN =
  /(^|\/)(node_modules|site-packages|\.venv|assets|templates?|examples?|samples?|references?|tests?|fixtures|evals?|docs)\//;

export const isOwnFile = (path: string): boolean => !NOT_THE_SKILLS_OWN.test(path);

export function readListedFile(skill: Skill, file: SkillFile): string {
  if (!fitsManifestLimit(file)) {
    throw new CordonError("LIMIT_EXCEEDED", `${file.path} is over the 1 MB limit for a list of packages.`, {
      fix: "Keep only the packages that the skill needs in it.",
    });
  }
  return decodeText(readSkillFile(skill, file));
}

export const fitsManifestLimit = (file: SkillFile): boolean => file.size <= MAX_MANIFEST_BYTES;

const strings = z.array(z.string()).default([]);
const ranges = z.record(z.string(), z.string()).default({});
const scriptMetadata = z.object({ dependencies: strings });
const pyproject = z.object({ project: scriptMetadata.optional() });
const packageJson = z.object({ dependencies: ranges, optionalDependencies: ranges });
const skillLiteLock = z.object({
  compatibility_hash: z.string(),
  language: z.string(),
  resolved_packages: strings,
});

const mentions = (ecosystem: Ecosystem, texts: string[], from: string): Mention[] =>
  texts.map((text) => ({ ecosystem, text, from }));

function invalid(file: SkillFile, reason: string): CordonError {
  return new CordonError("INVALID_SKILL", `The packages in ${file.path} cannot be read: ${reason}`, {
    fix: `Correct ${file.path}, and save it as UTF-8.`,
  });
}

function parsed<T>(file: SkillFile, schema: z.ZodType<T>, parse: () => unknown): T {
  try {
    return schema.parse(parse());
  } catch (error) {
    if (error instanceof CordonError) throw error;
    throw invalid(file, error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error));
  }
}

/** Follows `-r` within the skill. Any other option stays a mention, and is reported as not used. */
function requirementsFile(skill: Skill, file: SkillFile, seen = new Set<SkillFile>()): Mention[] {
  if (seen.has(file)) return [];
  seen.add(file);
  const text = readListedFile(skill, file);
  if (text.includes("\0")) throw invalid(file, "it is not UTF-8 text.");
  const lines = text.replaceAll("\\\n", " ").split("\n");
  return lines.flatMap((written) => {
    const line = (written.split(/(?:^|\s)#|\s--hash[= ]/)[0] ?? "").trim();
    const include = /^(?:-r|--requirement)[\s=]*(.+)$/.exec(line)?.[1];
    const path = include && posix.join(posix.dirname(file.path), include);
    const included = path && skill.files.find((other) => other.path === path && !other.link);
    if (included) return requirementsFile(skill, included, seen);
    return line ? mentions("python", [line], file.path) : [];
  });
}

/** PEP 723. */
function inlineScriptMetadata(skill: Skill, file: SkillFile): Mention[] {
  const lines = readListedFile(skill, file).split("\n");
  const start = lines.findIndex((line) => line.trimEnd() === "# /// script");
  const end = lines.findIndex((line, index) => index > start && line.trimEnd() === "# ///");
  const block = lines.slice(start + 1, end);
  if (start < 0 || end < 0 || !block.every((line) => line.startsWith("#"))) return [];
  const toml = block.map((line) => line.slice(1)).join("\n");
  return mentions("python", parsed(file, scriptMetadata, () => parseToml(toml)).dependencies, file.path);
}

function manifestFile(skill: Skill, file: SkillFile): Mention[] {
  const name = posix.basename(file.path);
  // pip is told this file's name, so any spelling works for its author. The others are found by exact name.
  if (name.toLowerCase() === "requirements.txt") return requirementsFile(skill, file);
  if (name.endsWith(".py") && fitsManifestLimit(file)) return inlineScriptMetadata(skill, file);
  if (name === "pyproject.toml") {
    const { project } = parsed(file, pyproject, () => parseToml(readListedFile(skill, file)));
    return mentions("python", project?.dependencies ?? [], file.path);
  }
  if (name !== "package.json") return [];
  const manifest = parsed(file, packageJson, () => JSON.parse(readListedFile(skill, file)));
  return Object.entries({ ...manifest.dependencies, ...manifest.optionalDependencies }).map(
    ([dependency, range]) => ({
      ...{ ecosystem: "node" as const, text: `${dependency}@${range}`, from: file.path },
      ...(Object.hasOwn(manifest.optionalDependencies, dependency) && { isOptional: true }),
    }),
  );
}

export function manifestMentions(skill: Skill): Mention[] {
  return [
    ...mentions("python", skill.dependencies.python, "skill.yaml"),
    ...mentions("node", skill.dependencies.node, "skill.yaml"),
    ...skill.files
      .filter((file) => !file.link && isOwnFile(file.path))
      .flatMap((file) => manifestFile(skill, file)),
  ];
}

export function skillLiteMentions(skill: Skill, notes: string[]): Mention[] {
  const file = skill.files.find(({ path, link }) => path === ".skilllite.lock" && !link);
  if (!file) return [];
  const lock = parsed(file, skillLiteLock, () => JSON.parse(readListedFile(skill, file)));
  if (lock.compatibility_hash !== hash("sha256", skill.compatibility ?? "")) {
    notes.push(`${file.path} is not used: \`compatibility\` changed after it was written.`);
    return [];
  }
  return mentions(lock.language === "python" ? "python" : "node", lock.resolved_packages, file.path);
}

/** OpenClaw `install[]`. Only `node` and `uv` entries name something that Cordon installs. */
export function openClawMentions(skill: Skill, notes: string[]): Mention[] {
  return skill.install.flatMap((entry) => {
    const target = String(entry.package ?? entry.formula ?? entry.module ?? entry.url ?? entry.id ?? "?");
    if (entry.package && (entry.kind === "node" || entry.kind === "uv")) {
      return mentions(entry.kind === "uv" ? "python" : "node", [target], "install[]");
    }
    notes.push(`install[] asks for ${target} (${String(entry.kind)}), which you must install yourself.`);
    return [];
  });
}
