import { createContext, Script } from "node:vm";
import type { OutputUnit } from "@cfworker/json-schema";
import { CordonError, messageOf } from "../errors.js";
import { isCollection, parseJson, stringifyJson } from "../json.js";
import { isRecord } from "./is-record.js";
import { checkWithStandIns } from "./number-stand-ins.js";
import type { Tool } from "./skill.js";

/** @limit Checking input against its schema */
const MAX_CHECK_MS = 1000;
const MAX_FAULTS_SHOWN = 20;
/** These only say that something further down failed. */
const SUMMARY_KEYWORDS = new Set([
  "properties",
  "items",
  "prefixItems",
  "patternProperties",
  "allOf",
  "$ref",
  "if",
]);

/** Without these keywords, a check's work is at most the schema's size times the input's. */
const UNBOUNDED_KEYWORD = /"(pattern|patternProperties|format|uniqueItems|\$\w*[rR]ef)":/;
const MAX_UNTIMED_WORK = 1_000_000;

let validation: typeof import("@cfworker/json-schema") | undefined;
let timer: { script: Script; context: { job?: () => unknown } } | undefined;

/** `vm` is used only for its timeout, which interrupts even a backtracking regular expression. */
function withDeadline<T>(job: () => T): T {
  timer ??= { script: new Script("job()"), context: createContext({}) };
  timer.context.job = job;
  try {
    return timer.script.runInContext(timer.context, { timeout: MAX_CHECK_MS });
  } finally {
    timer.context.job = undefined;
  }
}

/** The input as the tool will get it. Without prototypes, `constructor` is not taken for a given field. */
function withoutPrototypes(value: unknown): unknown {
  if (isCollection(value)) Object.values(value).forEach(withoutPrototypes);
  return isRecord(value) ? Object.setPrototypeOf(value, null) : value;
}

function describeFaults(errors: OutputUnit[]): string[] {
  const telling = errors.filter(
    ({ keyword }) => keyword !== "additionalProperties" && !SUMMARY_KEYWORDS.has(keyword),
  );
  // The validator also calls a declared field "additional" when its value is wrong.
  const isExplained = (place: string) =>
    telling.some(
      (other) => other.keyword !== "false" && `${other.instanceLocation}/`.startsWith(`${place}/`),
    );
  const faults = telling.slice(0, MAX_FAULTS_SHOWN * 10).flatMap(({ keyword, instanceLocation, error }) => {
    if (keyword === "false" && isExplained(instanceLocation)) return [];
    const steps = instanceLocation.split("/").slice(1).map(decodeURIComponent);
    const missing = keyword === "required" ? /"(.*)"/s.exec(error)?.[1] : undefined;
    if (missing !== undefined) return `${[...steps, missing].join(".")}: missing`;
    return `${steps.join(".") || "input"}: ${keyword === "false" ? "not allowed" : error.replace(/\.$/, "")}`;
  });
  return [...new Set(faults)].slice(0, MAX_FAULTS_SHOWN);
}

function badInput(tool: Tool, faults: string[]): CordonError {
  return new CordonError("BAD_INPUT", `The input does not fit the tool ${tool.name}: ${faults.join("; ")}.`, {
    fix: "Correct the input. `cordon show SKILL --json` prints each tool's schema.",
    details: { faults },
  });
}

/** Refuses input that does not fit the tool's schema. The schema is the skill's, and so untrusted. */
export async function checkToolInput(tool: Tool, input: unknown): Promise<void> {
  if (tool.function !== undefined && !isRecord(input))
    throw badInput(tool, ["input: expected a JSON object"]);
  const schema = tool.inputSchema;
  if (!schema) return;
  validation ??= await import("@cfworker/json-schema");
  const { Validator } = validation;
  let inputText: string;
  let instance: unknown;
  try {
    inputText = stringifyJson(input);
    instance = parseJson(inputText);
  } catch (error) {
    throw badInput(tool, [`input: cannot be written as JSON (${messageOf(error)})`]);
  }
  let errors: OutputUnit[];
  try {
    const schemaText = stringifyJson(schema);
    const check = () =>
      checkWithStandIns(
        parseJson(schemaText),
        instance,
        (rules, value) =>
          new Validator(Object(rules), "2020-12", false).validate(withoutPrototypes(value)).errors,
      );
    // A deadline starts a thread, which takes longer than a warm call.
    const isQuick =
      schemaText.length * inputText.length <= MAX_UNTIMED_WORK && !UNBOUNDED_KEYWORD.test(schemaText);
    errors = isQuick ? check() : withDeadline(check);
  } catch (error) {
    if (isRecord(error) && error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") {
      throw new CordonError(
        "LIMIT_EXCEEDED",
        `Checking the input of ${tool.name} took over ${MAX_CHECK_MS} ms.`,
        {
          fix: "Send a smaller input, or simplify the `pattern` and `$ref` entries in the tool's schema.",
        },
      );
    }
    const [cause] = messageOf(error).split("\n");
    throw new CordonError("INVALID_SKILL", `The input schema of ${tool.name} cannot be used: ${cause}`, {
      fix: "Correct the tool's schema in skill.yaml.",
    });
  }
  if (errors.length > 0) throw badInput(tool, describeFaults(errors));
}
