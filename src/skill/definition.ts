// Reads what a skill's manifests state, in whole or only its name.

import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { sha256Hex } from "../hash.js";
import { changedWhileRead, withRegularFile } from "./content.js";
import { type Markdown, parseMarkdown } from "./front-matter.js";
import { resolveInside } from "./links.js";
import { manifestsAmong } from "./manifest-names.js";
import { readName } from "./names.js";
import { readPrompts } from "./prompts.js";
import { mergeRequirements, readOpenClaw, summarise } from "./requirements.js";
import { readEntryPoint } from "./scripts.js";
import type { Skill, SkillContent, Tool } from "./skill.js";
import {
  checkSpecification,
  disablesModelInvocation,
  readAllowedTools,
  readDescription,
  says,
} from "./skill-md.js";
import { readMcpSource, readNeeds, readOpenApiSource, readTools } from "./skill-yaml.js";
import { decodeText, MAX_TEXT_BYTES, readSkillText, type SkillSource } from "./source.js";
import { type Fields, fieldAt, parseFields, readField } from "./yaml-fields.js";

const CODEX_FILE = "agents/openai.yaml";
const MAX_CACHED_NAMES = 1000;

/** The part of a skill that its manifests state. */
export type SkillDefinition = Omit<Skill, keyof SkillContent | "path" | "siblings" | "warnings">;

/** Stands in for a manifest that is absent or unreadable, so that the other one is still checked. */
const NO_FIELDS: Fields = { values: {}, remark: () => {} };

function readManifests(source: SkillSource): { markdown?: Markdown; manifest?: Fields } {
  const { content, remarks } = source;
  const { markdown, yaml } = manifestsAmong([...content.files, ...content.omitted].map(({ path }) => path));
  // The caller has just seen a manifest here.
  if (!markdown && !yaml[0]) throw changedWhileRead(content.root);
  if (markdown && markdown !== "SKILL.md") {
    remarks.push({ level: "style", file: markdown, line: 1, message: "the file should be named SKILL.md" });
  }
  if (yaml[1]) {
    remarks.push({ level: "error", file: yaml[1], line: 1, message: `${yaml[0]} is here too; keep one` });
  }
  const parse = <T>(file: string, parser: (text: string, file: string, list: typeof remarks) => T) => {
    const text = readSkillText(source, file);
    return text === undefined ? undefined : parser(text, file, remarks);
  };
  return {
    markdown: markdown ? (parse(markdown, parseMarkdown) ?? { fields: NO_FIELDS, body: "" }) : undefined,
    manifest: yaml[0] ? parse(yaml[0], parseFields) : undefined,
  };
}

/** Which file defines the skill: `skill.yaml`, unless it has no tools and sits beside a `SKILL.md`. */
function definedByYaml(manifest: Fields | undefined, markdown: Markdown | undefined): boolean {
  return (
    manifest !== undefined &&
    (!markdown || (manifest.values.tools ?? manifest.values.openapi ?? manifest.values.mcp) !== undefined)
  );
}

/** The fields that hold the skill's name. */
function namingFields(manifest: Fields | undefined, markdown: Markdown | undefined): Fields {
  const fromYaml = definedByYaml(manifest, markdown) && manifest?.values.name != null;
  return (fromYaml ? manifest : markdown?.fields) ?? NO_FIELDS;
}

function entryTools(source: SkillSource, frontMatter: Fields, description: string): Tool[] {
  const script = readEntryPoint(source.content, frontMatter);
  return script
    ? [{ name: "main", description, category: "general", ...script, requiresApproval: false }]
    : [];
}

/**
 * Parses a skill's manifests. The result is sound only if no error was added to `source.remarks`.
 * @frontmatter version Read as text, as is `metadata.version`.
 * @frontmatter compatibility What it needs, in words. Packages that it names are installed if a script
 * imports them.
 */
export function readDefinition(source: SkillSource): SkillDefinition {
  const read = readManifests(source);
  const { markdown, manifest = NO_FIELDS } = read;
  const frontMatter = markdown?.fields ?? NO_FIELDS;
  const isYaml = definedByYaml(read.manifest, markdown);
  if (!markdown && manifest.values.name == null) manifest.remark("error", ["name"], "name is missing");
  checkSpecification(frontMatter, source.folderNames);

  const stated = readField(manifest, ["description"], z.string().trim());
  const described = markdown ? readDescription(markdown) : "";
  const description = (isYaml && stated) || described;
  const versions = [["version"], ["metadata", "version"]].map((path) => fieldAt(frontMatter, path));
  const version = [readField(manifest, ["version"], z.string()), ...versions].find(
    (v) => typeof v === "string",
  );
  const { compatibility } = frontMatter.values;
  const openClaw = readOpenClaw(frontMatter);
  const needs = readNeeds(manifest);
  return {
    name: readName(namingFields(read.manifest, markdown), source.folderNames[0]),
    description,
    version: version ?? null,
    format: isYaml ? "skill.yaml" : "SKILL.md",
    instructions: markdown?.body ?? "",
    frontMatter: frontMatter.values,
    modelInvocation: readModelInvocation(source, frontMatter),
    compatibility: typeof compatibility === "string" ? compatibility.trim() : summarise(openClaw.requires),
    tools: isYaml ? readTools(source.content, manifest) : entryTools(source, frontMatter, description),
    openapi: readOpenApiSource(source.content, manifest),
    mcp: readMcpSource(manifest),
    prompts: isYaml ? readPrompts(source) : [],
    allowedTools: readAllowedTools(frontMatter),
    ...openClaw,
    ...needs,
    requires: mergeRequirements(openClaw.requires, needs.requires),
  };
}

/** Reads Claude Code's `disable-model-invocation` and Codex's `policy.allow_implicit_invocation`. */
function readModelInvocation(source: SkillSource, frontMatter: Fields): Skill["modelInvocation"] {
  if (disablesModelInvocation(frontMatter.values)) return "after-person";
  if (!source.content.files.some(({ path }) => path === CODEX_FILE)) return "free";
  // The file is Codex's, which passes over one that it cannot read, so its faults are not the skill's.
  const text = readSkillText({ ...source, remarks: [] }, CODEX_FILE);
  const fields = parseFields(text ?? "", CODEX_FILE, []);
  return fields && says(fieldAt(fields, ["policy", "allow_implicit_invocation"]), false) ? "by-name" : "free";
}

const namesByText = new LRUCache<string, string>({ max: MAX_CACHED_NAMES });

function peekText(folder: string, file: string | undefined): string | undefined {
  const target = file === undefined ? undefined : resolveInside(folder, file);
  if (!target || "refused" in target) return undefined;
  const path = join(folder, target.path);
  if (!lstatSync(path).isFile()) return undefined;
  return withRegularFile(path, (descriptor, { size }) =>
    size > MAX_TEXT_BYTES ? undefined : decodeText(readFileSync(descriptor)),
  );
}

function nameIn(markdownText: string | undefined, yamlText: string | undefined, fallback: string): string {
  const markdown = markdownText === undefined ? undefined : parseMarkdown(markdownText, "", []);
  const manifest = yamlText === undefined ? undefined : parseFields(yamlText, "", []);
  if (markdown || manifest) return readName(namingFields(manifest, markdown), fallback);
  // A skill too broken to parse should still be found, so that its problems are reported.
  return /^name: *["']?([\w.-]+)/m.exec(`${markdownText ?? ""}\n${yamlText ?? ""}`)?.[1] ?? fallback;
}

/**
 * The name that a folder's skill would load under, found without hashing it. With `wanted`, manifests
 * that cannot spell that name are not parsed, and the folder's name is returned.
 */
export function peekName(folder: string, wanted = ""): string {
  const fallback = basename(folder);
  try {
    const files = manifestsAmong(readdirSync(folder));
    const markdownText = peekText(folder, files.markdown);
    const yamlText = peekText(folder, files.yaml[0]);
    const both = `${markdownText ?? ""}\n${yamlText ?? ""}`;
    if (fallback !== wanted && !both.includes(wanted) && !/^name:.*\\/m.test(both)) return fallback;
    const key = sha256Hex(JSON.stringify([markdownText, yamlText, fallback]));
    const name = namesByText.get(key) ?? nameIn(markdownText, yamlText, fallback);
    namesByText.set(key, name);
    return name;
  } catch {
    return fallback;
  }
}
