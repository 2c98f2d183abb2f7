// A skill's `examples.yaml`, and its trial against them in a place of its own.

import { cpSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import { redactSecrets } from "../audit/index.js";
import { readYamlFile, yamlSpellings } from "../config/index.js";
import { CordonError } from "../errors.js";
import { authorizeAndRun } from "../gate/index.js";
import { stringifyJson } from "../json.js";
import { type Permissions, unwritableName } from "../policy/index.js";
import { foldersOfSkill, type Receipt } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import { renderPrompt, type Skill, sortedJson } from "../skill/index.js";
import { EVOLUTION_LIMITS, type TrialResult } from "./proposal.js";
import type { Session } from "./records.js";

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

const READING = {
  code: "BAD_INPUT",
  textAt: /^examples\.(name|command|contains|files\..*)$/,
  proseAt: /^examples\.name$/,
  dataAt: /^examples\.(command|contains|files|input|output)\b/,
} as const;

/** A key with nothing after it counts as left out. */
export const blankOr = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => value ?? undefined, schema.optional());

const example = z
  .strictObject({
    /** What to call it in messages. */
    name: blankOr(word),
    /** The tool to call. Optional when the skill has one. */
    tool: blankOr(z.string()),
    /** Instead, a command to run, whose stdout is the result. */
    command: z.array(word).min(1).optional(),
    /** Instead, a template to fill in. */
    prompt: z.string().optional(),
    /** The tool's or template's input. */
    input: z.unknown().optional(),
    /** Text by path, for a stand-in workspace. */
    files: textFiles.optional(),
    /** The exact result. Space around a text is ignored. */
    output: z.unknown().optional(),
    /** Text that the result must hold. */
    contains: word.optional(),
  })
  .refine(
    ({ tool, command, prompt }) => [tool, command, prompt].filter((given) => given !== undefined).length <= 1,
    "expected only one of tool, command and prompt",
  )
  .refine(({ command, input }) => !command || input === undefined, "a command takes no input");

/**
 * A proposed skill is tried on its `examples.yaml`, in the sandbox with baseline permissions. With neither
 * `output` nor `contains`, an example only has to succeed.
 */
const examplesFile = z.strictObject({
  /** The calls to try. */
  examples: z.array(example).max(EVOLUTION_LIMITS.examples).nullish(),
});

type Example = z.output<typeof example>;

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
    return (await readYamlFile(join(skill.root, name), examplesFile, READING))?.value.examples ?? [];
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

/** What a trial runs with: the baseline, or the permissions that a person has just approved. */
interface Terms {
  permissions: Permissions;
  signal?: AbortSignal;
}

/** Sends one example of a skill that is not installed yet through the gate. */
async function runTrial(
  { services, caller }: Session,
  skill: Skill,
  { tool, command, input, files = {} }: Example,
  { permissions, signal }: Terms,
): Promise<Receipt> {
  const place = realpathSync.native(mkdtempSync(join(tmpdir(), "cordon-trial-")));
  // Deep enough that no `../` in its Markdown leads to a folder that anyone else can write.
  const root = join(place, "project/.agents/skills", skill.name);
  const workspace = join(place, "workspace");
  const standIn = {
    digest: skill.digest,
    permissions,
    workspace: permissions.filesystem === "none" ? undefined : workspace,
  };
  // Whatever level the user runs their own skills at, this code is in the sandbox.
  const call = { tool, input, signal, skill: root, level: 3, yes: false } as const;
  const request = command
    ? ({ kind: "command", call: { ...call, command } } as const)
    : ({ kind: "tool", call } as const);
  try {
    cpSync(skill.root, root, { recursive: true, verbatimSymlinks: true });
    mkdirSync(workspace);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(workspace, path)), { recursive: true });
      writeFileSync(join(workspace, path), text);
    }
    return await authorizeAndRun(services, caller, { ...request, trial: standIn });
  } finally {
    const kept = (["state", "scratch"] as const).flatMap((kind) => foldersOfSkill(services, kind, root));
    await Promise.all([place, ...kept].map(removeTree));
  }
}

async function attempt(session: Session, skill: Skill, one: Example, terms: Terms) {
  const { command, prompt, input } = one;
  try {
    if (prompt !== undefined) {
      const template = skill.prompts.find(({ name }) => name === prompt);
      if (!template) return { problem: `there is no prompt named ${prompt}` };
      return { problem: mismatch(one, renderPrompt(template, Object(input ?? {}))) };
    }
    const receipt = await runTrial(session, skill, one, terms);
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
  session: Session,
  skill: Skill,
  examples: Example[],
  terms: Terms,
): Promise<TrialResult> {
  const results: TrialResult["examples"] = [];
  for (const [index, one] of examples.entries()) {
    const result = await attempt(session, skill, one, terms);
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
