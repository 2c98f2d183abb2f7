// A skill's `examples.yaml`, and its trial against them.

import { join } from "node:path";
import * as z from "zod";
import { redactSecrets } from "../audit/index.js";
import { readYamlFile, yamlSpellings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { type Permissions, unwritableName } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { renderPrompt, type Skill, sortedJson } from "../skill/index.js";
import { runTrial } from "./example-run.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import type { TrialResult } from "./proposal.js";

export const EXAMPLES_FILE = "examples.yaml";
export const isExamplesFile = (path: string): boolean => yamlSpellings(EXAMPLES_FILE).includes(path);
const MAX_SHOWN_CHARACTERS = 300;
/** These are the example's own fault. Any other error says that it could not be tried. */
const FAULTS = ["BAD_INPUT", "NOT_FOUND", "COMMAND_REFUSED", "CRITICAL_FINDING"];

const isInside = (path: string): boolean =>
  !/[\\\p{Cc}]/u.test(path) &&
  !unwritableName(path) &&
  path.split("/").every((name) => !/^(\.{0,2}|\.git)$/i.test(name));

export const textFiles = z
  .record(z.string(), z.string())
  .refine(
    (files) => Object.keys(files).length <= EVOLUTION_LIMITS.files,
    `expected at most ${EVOLUTION_LIMITS.files} files`,
  )
  .refine(
    (files) => Object.keys(files).every(isInside),
    "expected relative paths such as data/in.csv, with no `..` or .git",
  );

/** YAML reads `8080` as a number, though a person means text. */
const word = z.union([z.string(), z.number().transform(String)]);

const VALUE_KINDS = {
  textAt: /^examples\.(name|command|contains|files\..*)$/,
  proseAt: /^examples\.name$/,
  dataAt: /^examples\.(command|contains|files|input|output)\b/,
};

/** A key with nothing after it counts as left out. */
export const blankOr = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => value ?? undefined, schema.optional());

const example = z
  .strictObject({
    name: blankOr(word),
    tool: blankOr(z.string()),
    command: z.array(word).min(1).optional(),
    prompt: z.string().optional(),
    input: z.unknown().optional(),
    files: textFiles.optional(),
    output: z.unknown().optional(),
    contains: word.optional(),
  })
  .refine(
    ({ tool, command, prompt }) => [tool, command, prompt].filter((given) => given !== undefined).length <= 1,
    "expected only one of tool, command and prompt",
  )
  .refine(({ command, input }) => !command || input === undefined, "a command takes no input");

const examplesFile = z.strictObject({ examples: z.array(example).max(EVOLUTION_LIMITS.examples).nullish() });

export type Example = z.output<typeof example>;

export async function examplesOf(skill: Skill | undefined): Promise<Example[]> {
  const names = skill?.files.map(({ path }) => path).filter((path) => /^examples\.ya?ml$/i.test(path)) ?? [];
  const misnamed = names.find((name, index) => index > 0 || !isExamplesFile(name));
  if (misnamed) {
    throw new CordonError("BAD_INPUT", `The examples in ${misnamed} would not be run.`, {
      fix: `Keep the examples in one file, named ${EXAMPLES_FILE}.`,
    });
  }
  const [name] = names;
  if (!skill || !name) return [];
  try {
    const file = await readYamlFile(join(skill.root, name), examplesFile, {
      code: "BAD_INPUT",
      ...VALUE_KINDS,
    });
    return file?.value.examples ?? [];
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    // The file that was read is Cordon's copy, which is not the one to correct.
    throw new CordonError(error.code, error.message.replaceAll(`${skill.root}/`, ""), {
      fix: `Correct ${name}.`,
    });
  }
}

export function newExamples(examples: Example[], known: Example[]): Example[] {
  const keyOf = ({ name: _, ...rest }: Example) => sortedJson(rest);
  return examples.filter((one) => !known.map(keyOf).includes(keyOf(one)));
}

const excerpt = (value: unknown): string => sortedJson(redactSecrets(value)).slice(0, MAX_SHOWN_CHARACTERS);

function mismatch({ output, contains }: Example, result: unknown): string | undefined {
  const trimmed = (value: unknown) => (typeof value === "string" ? value.trim() : value);
  if (output !== undefined && sortedJson(trimmed(output)) !== sortedJson(trimmed(result)))
    return `expected ${excerpt(output)}, and got ${excerpt(result)}`;
  const text = typeof result === "string" ? result : stringifyJson(result);
  if (contains === undefined || text.includes(contains)) return undefined;
  return `expected it to contain ${excerpt(contains)}, and got ${excerpt(result)}`;
}

interface Terms {
  permissions: Permissions;
  signal?: AbortSignal;
}

async function attempt(services: Services, caller: Caller, skill: Skill, one: Example, terms: Terms) {
  const { tool, command, prompt, input, files } = one;
  try {
    if (prompt !== undefined) {
      const template = skill.prompts.find(({ name }) => name === prompt);
      if (!template) return { problem: `there is no prompt named ${prompt}` };
      return { problem: mismatch(one, renderPrompt(template, Object(input ?? {}))) };
    }
    const receipt = await runTrial(services, caller, skill, { ...terms, tool, command, input, files });
    const { id: runId, error } = receipt;
    if (error?.code === "CANCELLED") throw new CordonError(error.code, error.message, error);
    return {
      runId,
      problem: error
        ? String(redactSecrets(error.message))
        : mismatch(one, command ? receipt.stdout : receipt.output),
    };
  } catch (error) {
    if (error instanceof CordonError && FAULTS.includes(error.code)) return { problem: error.message };
    throw error;
  }
}

/** Stops at the first example that fails. */
export async function tryExamples(
  services: Services,
  caller: Caller,
  skill: Skill,
  examples: Example[],
  terms: Terms,
): Promise<TrialResult> {
  const results: TrialResult["examples"] = [];
  for (const [index, one] of examples.entries()) {
    const result = await attempt(services, caller, skill, one, terms);
    results.push({ name: one.name ?? `example ${index + 1}`, ok: !result.problem, ...result });
    if (result.problem) return { status: "failed", examples: results };
  }
  return { status: results.length > 0 ? "passed" : "no examples", examples: results };
}

export function describeTrial({ status, examples }: TrialResult): string {
  const failed = examples.find(({ ok }) => !ok);
  if (status === "failed") return `${failed?.name} failed: ${failed?.problem}`;
  if (status === "deferred") return "its examples need a person's approval, and will run as part of it";
  return status === "passed" ? `${examples.length} of ${examples.length} examples passed` : status;
}
