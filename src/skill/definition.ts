import * as z from "zod";
import { changedWhileRead } from "./file-hash.js";
import { type Markdown, parseMarkdown } from "./front-matter.js";
import { manifestsAmong } from "./manifest-names.js";
import { readMcpSource } from "./mcp-source.js";
import { readModelInvocation } from "./model-invocation.js";
import { readName } from "./names.js";
import { readOpenApiSource } from "./openapi-source.js";
import { readPrompts } from "./prompts.js";
import { mergeRequirements, readOpenClaw, summarise } from "./requirements.js";
import { readEntryPoint } from "./scripts.js";
import type { Skill, SkillContent, Tool } from "./skill.js";
import { checkSpecification, readAllowedTools, readDescription } from "./skill-md.js";
import { readNeeds, readTools } from "./skill-yaml.js";
import { readText, type Source } from "./source.js";
import { type Fields, parseFields, readField, valueAt } from "./yaml-fields.js";

/** The part of a skill that its manifests state. */
export type Definition = Omit<Skill, keyof SkillContent | "path" | "siblings" | "warnings">;

/** Stands in for a manifest that is absent or unreadable, so that the other one is still checked. */
const NO_FIELDS: Fields = { values: {}, remark: () => {} };

function readManifests(source: Source): { markdown?: Markdown; manifest?: Fields } {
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
    const text = readText(source, file);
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
export function namingFields(manifest: Fields | undefined, markdown: Markdown | undefined): Fields {
  const fromYaml = definedByYaml(manifest, markdown) && manifest?.values.name != null;
  return (fromYaml ? manifest : markdown?.fields) ?? NO_FIELDS;
}

function entryTools(source: Source, frontMatter: Fields, description: string): Tool[] {
  const script = readEntryPoint(source.content, frontMatter);
  return script
    ? [{ name: "main", description, category: "general", ...script, requiresApproval: false }]
    : [];
}

/** Parses a skill's manifests. The result is sound only if no error was added to `source.remarks`. */
export function readDefinition(source: Source): Definition {
  const read = readManifests(source);
  const { markdown, manifest = NO_FIELDS } = read;
  const frontMatter = markdown?.fields ?? NO_FIELDS;
  const isYaml = definedByYaml(read.manifest, markdown);
  if (!markdown && manifest.values.name == null) manifest.remark("error", ["name"], "name is missing");
  checkSpecification(frontMatter, source.folderNames);

  const stated = readField(manifest, ["description"], z.string().trim());
  const described = markdown ? readDescription(markdown) : "";
  const description = (isYaml && stated) || described;
  const versions = [["version"], ["metadata", "version"]].map((path) => valueAt(frontMatter, path));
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
