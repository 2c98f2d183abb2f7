import * as z from "zod";
import { CordonError } from "../errors.js";
import { hostPatterns } from "./hosts.js";
import { loginName } from "./logins.js";
import {
  type LimitName,
  limitsSchema,
  networkPattern,
  type PermissionPatch,
  type Permissions,
  programName,
  variableName,
} from "./permissions.js";
import { BASELINE, namedPrograms } from "./presets.js";
import { canonicalPattern } from "./request-rules.js";
import { coversBinding, formatRuledBinding, parseBinding, splitBinding } from "./secret-bindings.js";

/** One permission, as `cordon allow` spells it: `KEY=VALUE`. Prompts and approvals are lists of these. */
export interface PermissionItem {
  key: string;
  value: string;
}

const LIMIT_NAMES = Object.keys(limitsSchema.shape) as LimitName[];
const UNLIMITED = "unlimited";

export const formatPermission = ({ key, value }: PermissionItem): string => `${key}=${value}`;

const isLimit = (key: string): key is LimitName => LIMIT_NAMES.some((name) => name === key);
const amount = (value: string): number => (value === UNLIMITED ? Number.POSITIVE_INFINITY : Number(value));

export function itemsOf(permissions: Permissions): PermissionItem[] {
  const { filesystem, network, execute, secrets, state, limits } = permissions;
  const items: PermissionItem[] = [];
  const add = (key: string, values: string[]): void => {
    for (const value of values) items.push({ key, value });
  };
  add("filesystem", filesystem === "none" ? [] : [filesystem]);
  add("network", hostPatterns(network));
  add("registries", permissions.registries ? ["true"] : []);
  add("execute", execute ? ["true", ...namedPrograms(execute)] : []);
  add("env", permissions.env);
  add(
    "secrets",
    Object.entries(secrets).map(([name, binding]) => formatRuledBinding(name, binding, network)),
  );
  add("login", permissions.logins ?? []);
  add("resource", permissions.resources);
  add("read", permissions.read);
  add("write", permissions.write);
  add("state", state === undefined ? [] : [state]);
  add("serve", permissions.serve ? ["true"] : []);
  for (const name of LIMIT_NAMES)
    add(name, [Number.isFinite(limits[name]) ? String(limits[name]) : UNLIMITED]);
  return items;
}

function covers(held: PermissionItem, wanted: PermissionItem): boolean {
  if (held.key !== wanted.key) return false;
  if (isLimit(held.key)) return amount(held.value) >= amount(wanted.value);
  if (held.key === "filesystem" && held.value === "write") return true;
  if (held.key === "execute" && wanted.value === "true") return true;
  if (held.key === "secrets") return coversBinding(held.value, wanted.value);
  return held.value === wanted.value;
}

export const isCoveredBy = (wanted: PermissionItem, held: PermissionItem[]): boolean =>
  held.some((item) => covers(item, wanted));

/** What `permissions` holds beyond the baseline and beyond `held`. */
export function permissionsNotCoveredBy(
  permissions: Permissions,
  held: PermissionItem[] = [],
): PermissionItem[] {
  const all = [...itemsOf(BASELINE), ...held];
  return itemsOf(permissions).filter((wanted) => !isCoveredBy(wanted, all));
}

/** The secrets that rules confine in `before`, and that more requests could carry in `after`. */
export function secretsFreedOfRules(before: Permissions, after: Permissions): PermissionItem[] {
  return Object.entries(after.secrets).flatMap(([name, binding]) => {
    const spelledFor = (network: Permissions["network"]) => formatRuledBinding(name, binding, network);
    if (coversBinding(spelledFor(before.network), spelledFor(after.network))) return [];
    return [spelledFor(after.network), spelledFor(false)].map((value) => ({ key: "secrets", value }));
  });
}

const subfolder = z.lazy(() =>
  z
    .string()
    .regex(/^[^/.\0][^/\0]*(\/[^/.\0][^/\0]*)*\/?$/, "expected a subfolder of the skill, such as data")
    .transform((path) => path.replace(/\/$/, "")),
);

/** `cordon allow SKILL KEY=VALUE` and `--allow` take these keys, and the name of any limit with a number. */
const ALLOWABLE: Record<string, (value: string) => PermissionPatch> = {
  /** `read` or `write`, for the project. */
  filesystem: (value) => ({ filesystem: z.enum(["read", "write"]).parse(value) }),
  /** A host pattern or rule, or `true`. */
  network: (value) => ({
    network: value === "true" || [
      networkPattern.refine((host) => host !== "false", "use `cordon revoke`").parse(value),
    ],
  }),
  /** `true`, for downloads from your package registries. */
  registries: (value) => ({
    registries:
      z.literal("true", "expected true; to take it back, use `cordon revoke`").parse(value) === "true",
  }),
  /** `true`, a masked program, or one that you installed yourself. */
  execute: (value) => ({
    execute: value === "true" || [
      programName.refine((name) => name !== "false", "use `cordon revoke`").parse(value),
    ],
  }),
  /** A variable. Its value is the exported one, or else the one in the project's `.env`. */
  env: (value) => ({ env: [variableName.parse(value)] }),
  /**
   * `NAME@HOST+HOST`, then `,header=NAME` or `,query=NAME` if needed. `,from=/project/.env` takes the value
   * only from that file.
   */
  secrets: (value) => ({ secrets: parseBinding(value) }),
  /**
   * A program whose login you lend, as `PROGRAM` or `PROGRAM@SERVER`. The run gets a placeholder for its
   * token.
   */
  login: (value) => ({ logins: [loginName.parse(value)] }),
  /** A file or folder outside the project, or a hidden file. */
  read: (value) => ({ read: [value] }),
  /** A folder outside the project. */
  write: (value) => ({ write: [value] }),
  /** `true`: what a command leaves running stays up. */
  serve(value) {
    z.literal("true", "expected true; to take it back, use `cordon revoke`").parse(value);
    return { serve: true };
  },
  /** A subfolder of the skill, such as `data`, whose writes are kept. */
  state: (value) => ({ state: subfolder.parse(value) }),
  ...Object.fromEntries(
    LIMIT_NAMES.map((name) => [
      name,
      (value: string) => ({ limits: { [name]: limitsSchema.shape[name].parse(Number(value)) } }),
    ]),
  ),
};

export const allowableKeys = (): string[] => Object.keys(ALLOWABLE);

export function patchOf(item: PermissionItem): PermissionPatch {
  const toPatch = Object.hasOwn(ALLOWABLE, item.key) ? ALLOWABLE[item.key] : undefined;
  if (toPatch === undefined || item.value === "") {
    throw new CordonError(
      "BAD_INPUT",
      `"${item.value === "" ? item.key : formatPermission(item)}" is not a permission.`,
      {
        fix: `Write KEY=VALUE, as in network=api.example.com or read=~/notes. KEY is one of ${allowableKeys().join(", ")}.`,
      },
    );
  }
  try {
    return toPatch(item.value);
  } catch (error) {
    if (!(error instanceof z.ZodError)) throw error;
    throw new CordonError(
      "BAD_INPUT",
      `"${formatPermission(item)}" is not valid: ${error.issues[0]?.message}.`,
      {
        fix: "Run `cordon allow --help` for examples.",
      },
    );
  }
}

/** Splits `KEY=VALUE`; with no `=` the value is empty. */
export function splitItem(text: string): PermissionItem {
  const [key = "", ...rest] = text.split("=");
  const value = rest.join("=");
  if (key !== "network") return { key, value };
  return { key, value: value === "true" ? "*" : canonicalPattern(value) };
}

/** Whether a new item takes an earlier one's place. Some keys hold one value, and a secret or a login has one binding. */
export function replaces(added: PermissionItem, held: PermissionItem): boolean {
  if (added.key !== held.key) return false;
  if (added.key === "secrets") return splitBinding(added.value)[0] === splitBinding(held.value)[0];
  if (added.key === "login") return added.value.split("@")[0] === held.value.split("@")[0];
  return (
    isLimit(added.key) || added.key === "filesystem" || added.key === "state" || added.value === held.value
  );
}
