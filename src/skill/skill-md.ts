import * as z from "zod";
import type { Markdown } from "./front-matter.js";
import { isRecord } from "./is-record.js";
import { isSpecName, SPEC_NAME_RULE } from "./names.js";
import { quoted } from "./problems.js";
import { type Fields, readField, spelledAs, yesOrNo } from "./yaml-fields.js";

const SPEC_KEYS = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const SPEC_LENGTHS = { description: 1024, compatibility: 500 };

function firstParagraph(body: string): string {
  const prose = body.split("\n").map((line) => (/^\s*(#|\||<!--|---|===)/.test(line) ? "" : line.trim()));
  const [paragraph = ""] = prose.join("\n").trim().split("\n\n", 1);
  return paragraph.replaceAll("\n", " ").slice(0, SPEC_LENGTHS.description);
}

/** @frontmatter description What the skill does. Default: the first paragraph. */
export function readDescription({ fields, body }: Markdown): string {
  const written = readField(fields, ["description"], z.string().trim(), "warning");
  if (written) return written;
  if (written === "" || fields.values.description == null) {
    fields.remark("warning", ["description"], "description is missing; the first paragraph stands in");
  }
  return firstParagraph(body);
}

/** Splits at spaces and commas, except inside brackets. */
function splitTools(text: string): string[] {
  const tools: string[] = [];
  let current = "";
  let depth = 0;
  for (const character of text) {
    if (character === "(") depth++;
    if (character === ")" && depth > 0) depth--;
    if (depth === 0 && /[\s,]/.test(character)) {
      tools.push(current);
      current = "";
    } else {
      current += character;
    }
  }
  return [...tools, current];
}

/**
 * @frontmatter allowed-tools A list, or text split at spaces and commas. `Bash(…)` entries are the commands
 * that `cordon bash` may run.
 */
export function readAllowedTools(fields: Fields): string[] {
  const field = spelledAs(fields, [], ["allowed-tools", "allowed_tools", "allowedTools"]);
  const written = readField(fields, field, z.union([z.string(), z.array(z.string())]), "warning") ?? [];
  const tools = typeof written === "string" ? splitTools(written) : written;
  return tools.map((tool) => tool.trim()).filter(Boolean);
}

/**
 * Records each departure from the Agent Skills specification. None of them stops a load.
 * @frontmatter permissions Ignored, with a warning. Declare them in `skill.yaml`.
 */
export function checkSpecification(fields: Fields, folderNames: string[]): void {
  const { name, metadata, permissions } = fields.values;
  if (typeof name === "string" && !isSpecName(name)) {
    fields.remark("warning", ["name"], `name should be ${SPEC_NAME_RULE}`);
  }
  if (
    typeof name === "string" &&
    !folderNames.some((folder) => folder.normalize("NFKC") === name.normalize("NFKC"))
  ) {
    fields.remark("warning", ["name"], `name ${quoted(name)} differs from the folder's name`);
  }
  if (permissions !== undefined) {
    fields.remark("warning", ["permissions"], "permissions here grant nothing; declare them in skill.yaml");
  }
  for (const key of Object.keys(fields.values)) {
    if (SPEC_KEYS.includes(key) || key === "permissions") continue;
    fields.remark("style", [key], `${quoted(key)} is not a key of the Agent Skills specification`);
  }
  for (const [key, limit] of Object.entries(SPEC_LENGTHS)) {
    const value = fields.values[key];
    const length = typeof value === "string" ? [...value.trim()].length : 0;
    if (length > limit)
      fields.remark("style", [key], `${key} has ${length} characters; the limit is ${limit}`);
  }
  for (const key of ["license", "compatibility", "allowed-tools"])
    readField(fields, [key], z.string(), "style");
  readField(fields, ["metadata"], z.looseObject({}), "style");
  for (const key of isRecord(metadata) ? Object.keys(metadata) : []) {
    readField(fields, ["metadata", key], z.string(), "style");
  }
}

export const says = (value: unknown, answer: boolean): boolean =>
  String(yesOrNo(value)).toLowerCase() === String(answer);

/**
 * Whether front matter sets `disable-model-invocation`.
 * @frontmatter disable-model-invocation If true, an MCP client's model gets the skill only after a person
 * chooses its prompt.
 */
export const disablesModelInvocation = (frontMatter: Fields["values"] | undefined): boolean =>
  says(frontMatter?.["disable-model-invocation"], true);
