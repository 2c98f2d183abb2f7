import * as z from "zod";
import { isRecord } from "./is-record.js";
import type { Level } from "./problems.js";
import type { Requirements, Skill } from "./skill.js";
import { type FieldPath, type Fields, fieldAt, parseFields, readField, spelledAs } from "./yaml-fields.js";

const OPENCLAW_ALIASES = ["openclaw", "clawdbot", "clawdis"];
const OPENCLAW_KEYS = ["requires", "primaryEnv", "os", "skillKey", "always", "install"];
const PLATFORMS = new Map([
  ["macos", "darwin"],
  ["mac", "darwin"],
  ["osx", "darwin"],
  ["windows", "win32"],
]);

export const REQUIRES_KEYS = ["bins", "anyBins", "any_bins", "env", "config", "os"];

/** A list of names, or one name without the brackets. */
export const textList = z.preprocess(
  (value) => (typeof value === "string" ? [value] : value),
  z.array(z.string().trim().min(1)),
);

/** Reads `requires` and `os` from the map at `parent`. */
export function readRequirements(fields: Fields, parent: FieldPath, level: Level): Requirements {
  const requires = [...parent, "requires"];
  const list = (path: FieldPath) => readField(fields, path, textList, level) ?? [];
  readField(fields, requires, z.looseObject({}), level);
  const systems = [...list([...parent, "os"]), ...list([...requires, "os"])].map((os) => os.toLowerCase());
  return {
    bins: list([...requires, "bins"]),
    anyBins: list(spelledAs(fields, requires, ["anyBins", "any_bins"])),
    env: list([...requires, "env"]),
    config: list([...requires, "config"]),
    os: systems.map((os) => PLATFORMS.get(os) ?? os),
  };
}

/** Where both state alternatives, of which any one will do, the second's stand. */
export function mergeRequirements(first: Requirements, second: Requirements): Requirements {
  const both = (key: keyof Requirements) => [...new Set([...first[key], ...second[key]])];
  const either = (key: keyof Requirements) => (second[key].length > 0 ? second[key] : first[key]);
  return {
    bins: both("bins"),
    anyBins: either("anyBins"),
    env: both("env"),
    config: both("config"),
    os: either("os"),
  };
}

export function summarise({ bins, anyBins, env, config, os }: Requirements): string | undefined {
  const parts = Object.entries({
    programs: bins,
    "one of": anyBins,
    variables: env,
    settings: config,
    system: os,
  })
    .filter(([, names]) => names.length > 0)
    .map(([label, names]) => `${label}: ${names.join(", ")}`);
  return parts.length > 0 ? `Requires ${parts.join("; ")}` : undefined;
}

/** The specification allows only text under `metadata`, so some authors put the JSON in quotes. */
function unquoted(value: unknown): Record<string, unknown> {
  const inner = typeof value === "string" ? parseFields(value, "", [])?.values : value;
  return isRecord(inner) ? inner : {};
}

function saysSomething(block: Record<string, unknown>): boolean {
  const isEmpty = (value: unknown) =>
    value == null || (typeof value === "object" && Object.keys(value).length === 0);
  return OPENCLAW_KEYS.some((key) => !isEmpty(block[key]));
}

/**
 * @frontmatter metadata.openclaw OpenClaw's `requires`, `os`, `install` and `primaryEnv`, which is proposed
 * as a secret. `clawdbot` and `clawdis` are older names.
 */
export function readOpenClaw(frontMatter: Fields): Pick<Skill, "requires" | "primaryEnv" | "install"> {
  const metadata = unquoted(fieldAt(frontMatter, ["metadata"]));
  const alias = OPENCLAW_ALIASES.find((key) => saysSomething(unquoted(metadata[key]))) ?? "openclaw";
  const fields = { ...frontMatter, values: { metadata: { [alias]: unquoted(metadata[alias]) } } };
  const block = ["metadata", alias];
  return {
    requires: readRequirements(fields, block, "warning"),
    primaryEnv: readField(fields, [...block, "primaryEnv"], z.string(), "warning"),
    install: readField(fields, [...block, "install"], z.array(z.looseObject({})), "warning") ?? [],
  };
}
