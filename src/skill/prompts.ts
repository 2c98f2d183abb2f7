import { posix } from "node:path";
import * as z from "zod";
import { CordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { memberName } from "./names.js";
import { quoted, type Remark } from "./problems.js";
import type { PromptTemplate } from "./skill.js";
import { locateFile, readSkillText, type SkillSource } from "./source.js";
import { checkValue, parseFields, readField, requireField, spelledAs, yesOrNo } from "./yaml-fields.js";

/** @limit A skill's prompt templates */
const MAX_PROMPTS = 100;
/** @limit Those templates together */
const MAX_TOTAL_KIB = 256;
/** @limit A prompt, filled in */
const MAX_RENDERED_CHARACTERS = 4 * 1024 * 1024;
const PLACEHOLDER = /\{\{ *(\w[\w.-]{0,63}) *\}\}|\{(\w[\w.-]{0,63})\}/g;

const promptArgument = z.lazy(() =>
  z.preprocess(
    (value) => (typeof value === "string" ? { name: value } : value),
    z.object({
      name: memberName,
      description: z.string().optional(),
      required: z.preprocess(yesOrNo, z.boolean()).default(true),
    }),
  ),
);

function readPrompt(source: SkillSource, file: string): PromptTemplate | undefined {
  const text = readSkillText(source, file);
  const fields = text === undefined ? undefined : parseFields(text, file, source.remarks);
  if (!fields) return undefined;
  const name = checkValue(fields, ["name"], fields.values.name ?? posix.parse(file).name, memberName);
  const description = readField(fields, ["description"], z.string().trim()) ?? "";
  const template = requireField(fields, spelledAs(fields, [], ["template", "prompt", "content"]), z.string());
  const argumentsField = spelledAs(fields, [], ["arguments", "variables"]);
  const declared = readField(fields, argumentsField, z.array(promptArgument));
  if (!name || template === undefined) return undefined;
  const used = new Set([...template.matchAll(PLACEHOLDER)].flatMap((match) => match[1] ?? []));
  for (const argument of declared ?? []) used.delete(argument.name);
  const implied = [...used].map((argument) => ({ name: argument, required: true }));
  return { name, description, arguments: [...(declared ?? []), ...implied], template };
}

/**
 * Each `prompts/*.yaml` of a skill that `skill.yaml` defines has a `template`. It may have a `name` (by
 * default the file's), a `description`, and `arguments` such as `[sku, { name: tone, required: false }]`.
 * `{{name}}` is always an argument, and `{name}` only if it is listed. A faulty template is left out with a
 * warning.
 */
export function readPrompts(source: SkillSource): PromptTemplate[] {
  const files = source.content.files.filter(({ path }) => /^prompts\/[^/.][^/]*\.ya?ml$/.test(path));
  const prompts = new Map<string, PromptTemplate>();
  let bytes = 0;
  for (const [index, { path: file }] of files.entries()) {
    const warn = (message: string, line = 1) =>
      source.remarks.push({ level: "warning", file, line, message });
    const target = locateFile(source.content, file);
    bytes += typeof target === "string" ? 0 : target.size;
    if (index === MAX_PROMPTS || bytes > MAX_TOTAL_KIB * 1024) {
      warn(
        `prompts are limited to ${MAX_PROMPTS} files and ${MAX_TOTAL_KIB} KiB in all; the rest are left out`,
      );
      break;
    }
    const remarks: Remark[] = [];
    const prompt = readPrompt({ ...source, remarks }, file);
    const isFaulty = !prompt || remarks.some(({ level }) => level === "error");
    for (const { message, line } of remarks)
      warn(isFaulty ? `${message}; the prompt is left out` : message, line);
    if (isFaulty) continue;
    if (prompts.has(prompt.name)) warn(`two prompts are named ${quoted(prompt.name)}; this one is left out`);
    else prompts.set(prompt.name, prompt);
  }
  return [...prompts.values()];
}

/** Fills in a prompt in one pass, so a value that looks like a placeholder stays text. */
export function renderPrompt(prompt: PromptTemplate, args: Record<string, unknown> = {}): string {
  const given = new Map(Object.entries(args).filter(([, value]) => value != null));
  const known = new Set(prompt.arguments.map(({ name }) => name));
  const faults = [
    ...prompt.arguments
      .filter(({ name, required }) => required && !given.has(name))
      .map(({ name }) => `${name} is missing`),
    ...[...given.keys()]
      .filter((name) => !known.has(name))
      .map((name) => `${quoted(name)} is not an argument`),
  ];
  if (faults.length > 0) {
    throw new CordonError(
      "BAD_INPUT",
      `The prompt ${prompt.name} cannot be filled in: ${faults.join("; ")}.`,
      {
        fix: known.size > 0 ? `Its arguments are ${[...known].join(", ")}.` : "Give it no arguments.",
      },
    );
  }
  let length = prompt.template.length;
  return prompt.template.replace(PLACEHOLDER, (placeholder, doubled?: string, single?: string) => {
    const name = doubled ?? single ?? "";
    if (!known.has(name)) return placeholder;
    const value = given.get(name) ?? "";
    const text = typeof value === "string" ? value : stringifyJson(value);
    length += text.length;
    if (length <= MAX_RENDERED_CHARACTERS) return text;
    throw new CordonError(
      "LIMIT_EXCEEDED",
      `The prompt ${prompt.name} would pass ${MAX_RENDERED_CHARACTERS} characters.`,
      {
        fix: "Give it shorter arguments.",
      },
    );
  });
}
