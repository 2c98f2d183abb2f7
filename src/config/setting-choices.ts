import * as z from "zod";
import { CordonError } from "../errors.js";
import { limitsSchema } from "../policy/index.js";
import { ROWS, SETTINGS, type Setting, type SettingFlags, type SettingSource } from "./settings-table.js";
import { readYamlFile } from "./yaml-file.js";

/** One source's valid value for one setting. */
export interface Choice {
  key: string;
  row: Setting;
  value: unknown;
  source: SettingSource;
  /** The flag, the variable, or the file and line. */
  origin: string;
}

export const fileSchema = z.lazy(() =>
  z.strictObject({
    ...Object.fromEntries(Object.entries(SETTINGS).map(([key, { schema }]) => [key, schema.optional()])),
    // With every line under it commented out, `limits:` is null.
    /** Replaces the limits that the preset and the skill ask for. */
    limits: limitsSchema.partial().nullish(),
  }),
);

const switchWord = z.stringbool();

function flatten({ limits, ...rest }: { limits?: object | null }): [key: string, value: unknown][] {
  const limitEntries = Object.entries(limits ?? {}).map(([name, value]) => [`limits.${name}`, value]);
  return Object.entries({ ...rest, ...Object.fromEntries(limitEntries) }).filter(
    ([, value]) => value !== undefined,
  );
}

function rowOf(key: string): Setting {
  const row = ROWS.get(key);
  if (row) return row;
  throw new CordonError("INVALID_SETTINGS", `There is no setting called ${key}.`, {
    fix: `Use one of: ${[...ROWS.keys()].join(", ")}.`,
  });
}

/** Checks a value that may be text standing for a number or a switch. */
function parseTyped(
  { schema, isSecret }: Pick<Setting, "schema" | "isSecret">,
  typed: unknown,
  origin: string,
): unknown {
  let value = typeof typed === "string" ? typed.trim() : typed;
  if (typeof value === "string" && schema instanceof z.ZodBoolean) value = switchWord.safeParse(value).data;
  else if (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value)) value = Number(value);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problem =
    schema instanceof z.ZodBoolean ? "expected 1, 0, true or false" : result.error.issues[0]?.message;
  const message = `${origin} cannot be ${isSecret ? "used" : JSON.stringify(String(typed))}: ${problem}`;
  throw new CordonError("INVALID_SETTINGS", message, { fix: `Correct ${origin}, or leave it out.` });
}

export async function fileChoices(file: string, source: SettingSource) {
  const read = await readYamlFile(file, fileSchema);
  if (!read) return undefined;
  const choices = flatten(read.value).map(([key, value]): Choice => {
    const origin = `${file}:${read.lineOf(key.split("."))}`;
    return { key, row: rowOf(key), value, source, origin };
  });
  return { choices, sha256: read.sha256, warnings: read.warnings };
}

const VARIABLES = [...ROWS].flatMap(([key, row]) =>
  row.variables.map((variable) => {
    const [origin = variable, whenOn] = variable.split("=");
    return { key, row, origin, whenOn };
  }),
);

/**
 * An empty variable counts as unset, and of a setting's variables the first that is set counts. A switch
 * takes `1`, `true`, `yes` or `on`, and `0`, `false`, `no` or `off`. Commas separate a list.
 */
export function variableChoices(env: NodeJS.ProcessEnv): Choice[] {
  const choices: Choice[] = [];
  for (const { key, row, origin, whenOn } of VARIABLES) {
    const text = env[origin];
    if (!text?.trim() || choices.at(-1)?.key === key) continue;
    if (whenOn && !parseTyped({ schema: z.boolean() }, text, origin)) continue;
    const value = parseTyped(row, whenOn ?? text, origin);
    choices.push({ key, row, value, source: "variable", origin });
  }
  return choices;
}

export function flagChoices(flags: SettingFlags): Choice[] {
  return flatten(flags).map(([key, typed]) => {
    const row = rowOf(key);
    const origin = row.flag ?? key;
    return { key, row, value: parseTyped(row, typed, origin), source: "flag", origin };
  });
}
