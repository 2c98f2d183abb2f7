// `cordon guard`, `blackboard`, `context` and `permission`, made from the table of operations.

import { type Command, Option } from "commander";
import * as z from "zod";
import {
  formatDollars,
  inputOf,
  jsonOrText,
  kebab,
  MAX_BUDGET_TOKENS,
  OPERATIONS,
  type Operation,
} from "../../api/index.js";
import { CordonError, toCordonError } from "../../errors.js";
import { isCollection, stringifyJson } from "../../json.js";
import { define, examplesText, openHere, wantsJson } from "../define.js";
import { invocation } from "../invocation.js";
import { inline, json, print, table, tellError } from "../terminal.js";

/** These are documents, whose shape is the point. */
const AS_JSON = ["context.show", "blackboard.snapshot"];
const ONE_LINE: Record<string, string> = {
  "context.init": "Started the project context.",
  "context.update": "Updated the project context.",
  "context.remove": "Removed it from the project context.",
};
/** The error that follows a refusal says these. */
const SAID_BY_ERROR = ["message", "violations", "recommendation", "recommendations"];

/** These say nothing about a task that is capped only in dollars. */
const ABOUT_TOKEN_CAP = ["max_tokens", "remaining_tokens", "available_tokens", "usage_percentage"];

function cell(value: unknown, name = ""): string {
  if (typeof value === "number" && name.endsWith("_usd")) return formatDollars(value);
  if (typeof value === "number") return String(Number(value < 0.1 ? value.toPrecision(2) : value.toFixed(2)));
  if (typeof value === "boolean") return value ? "yes" : "no";
  return isCollection(value) ? stringifyJson(value) : String(value ?? "-");
}

function outline(value: object, indent: string): string[] {
  if (Array.isArray(value)) {
    if (!isCollection(value[0])) return value.map((item) => indent + inline(cell(item)));
    const columns = Object.keys(value[0]);
    return table(
      [columns, ...value.map((row) => columns.map((column) => cell(row[column], column)))],
      indent,
    );
  }
  const isUncapped = "max_tokens" in value && value.max_tokens === MAX_BUDGET_TOKENS;
  return Object.entries(value).flatMap(([name, item]) => {
    if (isUncapped && ABOUT_TOKEN_CAP.includes(name)) return [];
    const label = `${indent}${inline(name)}:`;
    // A blackboard value is the user's own, and is shown exactly.
    if (name === "value") return `${label} ${inline(stringifyJson(item))}`;
    if (!isCollection(item))
      return item === null || item === undefined ? [] : `${label} ${inline(cell(item, name))}`;
    const lines = outline(item, `${indent}  `);
    return lines.length > 0 ? [label, ...lines] : [];
  });
}

/** A result for people: the same fields as the JSON, as an outline. */
function linesFor(operation: string, result: unknown): string[] {
  if (!isCollection(result)) return [];
  if (AS_JSON.includes(operation)) return [json(result)];
  if (ONE_LINE[operation]) return [ONE_LINE[operation]];
  if ("markdown" in result) return String(result.markdown).trimEnd().split("\n").map(inline);
  if (Array.isArray(result)) return outline(result, "");
  return outline(
    Object.fromEntries(Object.entries(result).filter(([name]) => !SAID_BY_ERROR.includes(name))),
    "",
  );
}

type Group = keyof typeof OPERATIONS;
type Calls = Record<string, (input: unknown) => Promise<unknown>>;

/** The short flags and exit codes are Network-AI's. */
const GROUPS: Record<
  Group,
  { about: string; short?: Record<string, string>; failsWith2?(error: CordonError): boolean }
> = {
  guard: {
    about: "set and check budgets, handoffs and agents' health",
    short: {
      taskId: "t",
      agent: "a",
      message: "m",
      result: "r",
      status: "s",
      budget: "b",
      operation: "o",
      description: "d",
    },
    failsWith2: ({ refused }) => refused,
  },
  blackboard: { about: "read and write the notes that agents share" },
  context: { about: "keep the project's goals, stack, milestones and decisions" },
  permission: {
    about: "request, validate and revoke grants for resources",
    short: { agent: "a", resource: "r", justification: "j", scope: "s" },
    failsWith2: ({ code }) => code === "BAD_INPUT",
  },
};

const fieldsOf = (op: Operation) => Object.entries<z.ZodType>(inputOf(op).shape);
const inner = (field: z.ZodType) =>
  field instanceof z.ZodOptional || field instanceof z.ZodDefault ? field.unwrap() : field;

/** What does not look like its type stays text, for the schema to refuse. */
function typed(field: z.ZodType, value: unknown): unknown {
  const type = inner(field);
  if (typeof value !== "string") return value;
  if (type instanceof z.ZodNumber) return /^\s*-?\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
  return type instanceof z.ZodUnknown || type instanceof z.ZodRecord ? jsonOrText(value) : value;
}

function inputFrom(op: Operation, command: Command, usage: string): Record<string, unknown> {
  const { positional = [] } = op;
  // Network-AI's `propose` takes "KEY VALUE" as one argument.
  const joined =
    positional.length === 3 && command.args.length === 2 && /^(\S+) (.*)$/s.exec(command.args[1] ?? "");
  const words = joined ? [command.args[0], ...joined.slice(1)] : command.args;
  const given = {
    ...command.optsWithGlobals(),
    ...Object.fromEntries(positional.map((name, index) => [name, words[index]])),
  };
  const missing = fieldsOf(op)
    .filter(([name, field]) => given[name] === undefined && inner(field) === field)
    .map(([name]) => (positional.includes(name) ? name.toUpperCase() : `--${kebab(name)}`));
  if (missing.length === 0)
    return Object.fromEntries(fieldsOf(op).map(([name, field]) => [name, typed(field, given[name])]));
  throw new CordonError("BAD_INPUT", `${usage} needs ${missing.join(", ")}.`, {
    fix: `cordon ${usage} ${op.example}`,
  });
}

async function act(group: Group, name: string, op: Operation, command: Command): Promise<void> {
  const asJson = wantsJson();
  const fail = (error: CordonError, result: unknown) => {
    if (asJson) print(json(result && { ...result, error }));
    if (!asJson || !result) tellError(error);
    invocation().exitCode = GROUPS[group].failsWith2?.(error) ? 2 : 1;
  };
  try {
    const input = inputFrom(op, command, `${group} ${kebab(name)}`);
    await using cordon = await openHere();
    const result = await (cordon[group] as Calls)[name]?.(input);
    const problem = op.problem?.(result, inputOf(op).parse(input));
    if (!asJson) print(...linesFor(`${group}.${name}`, result));
    if (problem) fail(problem, result);
    else if (asJson) print(json(result));
  } catch (thrown) {
    fail(toCordonError(thrown), { ok: false, ...op.failed });
  }
}

function addFlags(command: Command, group: Group, op: Operation): void {
  for (const [name, field] of fieldsOf(op)) {
    if (op.positional?.includes(name) || command.options.some((option) => option.attributeName() === name))
      continue;
    const short = GROUPS[group].short?.[name];
    const type = inner(field);
    const value = type instanceof z.ZodBoolean ? "" : type instanceof z.ZodNumber ? " <number>" : " <text>";
    const fallback = field instanceof z.ZodDefault && field.parse(undefined);
    const remark = type === field ? " (required)" : fallback ? ` (default: ${fallback})` : "";
    command.addOption(
      new Option(`${short ? `-${short}, ` : ""}--${kebab(name)}${value}`, field.description + remark),
    );
  }
}

const exampleOf = (group: Group, [name, op]: [string, Operation]): string =>
  `cordon ${group} ${kebab(name)} ${op.example}`.trimEnd();

function addOperations(parent: Command, group: Group): void {
  const operations = Object.entries<Operation>(OPERATIONS[group]);
  parent.addHelpText("after", examplesText(operations.slice(0, 2).map((entry) => exampleOf(group, entry))));
  for (const [name, op] of operations) {
    const command = define(parent, kebab(name), op.description, [exampleOf(group, [name, op])]);
    for (const field of op.positional ?? [])
      command.argument(`[${field}]`, inputOf(op).shape[field].description);
    addFlags(command, group, op);
    const modes = operations.filter(([, other]) => other.flagOf === name);
    for (const [mode, other] of modes)
      addFlags(command.option(`--${kebab(mode)}`, other.description), group, other);
    command.action(() =>
      act(group, ...(modes.find(([mode]) => command.opts()[mode]) ?? [name, op]), command),
    );
  }
}

/** Only the group that is named among `words` gets its subcommands, so that other commands start no slower. */
export function addCoordinationCommands(program: Command, words: string[]): void {
  for (const group of Object.keys(GROUPS) as Group[]) {
    const parent = program
      .command(group)
      .description(GROUPS[group].about)
      .option("--env <name>", "a separate environment, such as dev (default: $CORDON_ENV)");
    if (words.includes(group)) addOperations(parent, group);
  }
}
