import { isAbsolute } from "node:path";
import * as z from "zod";
import {
  agentTrustSchema,
  BASELINE,
  DEFAULT_MAX_HANDOFFS,
  DEFAULT_RESOURCES,
  DEFAULT_TRUST,
  guardLimitsSchema,
  hostPattern,
  type LimitName,
  type Limits,
  limitsSchema,
  resourcesSchema,
  trustedSource,
} from "../policy/index.js";

export type SettingSource = "user" | "project" | "variable" | "flag";

export interface Setting<T = unknown> {
  schema: z.ZodType<T>;
  default: T;
  /** The first one that is set counts. `NAME=VALUE` is a switch which, when on, gives that value. */
  variables: string[];
  /** The name that messages use for its flag. */
  flag?: string;
  /** No message repeats its value. */
  isSecret?: boolean;
  /** Where it may come from, if not from everywhere. */
  sources?: SettingSource[];
  /** Without this, no value is safer than another: an untrusted project cannot change it, and a flag freely can. */
  loosens?(value: T, current: T): boolean;
  /** Without this, a stronger source's value replaces a weaker one's. */
  merge?(value: T, current: T): T;
  /** Says why a source may not choose a value, however trusted it is. */
  forbids?(value: T, current: T, source: SettingSource): string | undefined;
}

const setting = <T>(row: Setting<T> & { default: NoInfer<T> }): Setting<T> => row;
const whenHigher = (value: number, current: number) => value > current;
const whenLower = (value: number, current: number) => value < current;
const whenChanged = <T>(value: T, current: T) => value !== current;
const guardLimits = guardLimitsSchema.shape;
const days = z.number().int().min(1).max(36_500);
/** Whoever chooses an advisory service can hide an advisory, so a project cannot. */
const service = (variables: string[]) =>
  setting({
    schema: z.url({ protocol: /^https?$/ }).optional(),
    default: undefined,
    variables,
    sources: ["user", "variable"],
    loosens: whenChanged,
  });
/** A number with one variable, a schema and a default. */
const quantity = (variable: string, schema: z.ZodType<number>, usual: number, loosens = whenHigher) =>
  setting({ schema, default: usual, variables: [variable], loosens });

/** A table to which each file adds, or in which it replaces entries. */
const entries = <T extends object>(schema: z.ZodType<T>, defaults: T) =>
  setting<T>({
    schema,
    default: defaults,
    variables: [],
    merge: (value, current) => ({ ...current, ...value }),
  });

export const SETTINGS = {
  /**
   * 3 is the full sandbox. 2 also shows secret files and `.git`, and asks about fewer findings. 1 is no
   * sandbox, which a project cannot choose.
   */
  level: setting<1 | 2 | 3>({
    schema: z.literal([1, 2, 3]),
    default: 3,
    variables: [
      "CORDON_SANDBOX_LEVEL",
      "CORDON_NO_SANDBOX=1",
      "SKILLLITE_SANDBOX_LEVEL",
      "SKILLLITE_NO_SANDBOX=1",
    ],
    flag: "--sandbox-level",
    loosens: whenLower,
    forbids: (value, _, source) =>
      value === 1 && source === "project" ? "a project cannot turn the sandbox off" : undefined,
  }),
  /**
   * With `interactive`, a flag or variable that loosens the settings, such as `--yes`, needs a terminal. No
   * other source can undo it.
   */
  approvals: setting<"any" | "interactive">({
    schema: z.enum(["any", "interactive"]),
    default: "any",
    variables: ["CORDON_APPROVALS"],
    forbids: (value, current) =>
      value !== current && current === "interactive"
        ? "`interactive` is set and cannot be undone"
        : undefined,
    loosens: (value, current) => value === "any" && current === "interactive",
  }),
  /** Approves without asking. */
  yes: setting({
    schema: z.boolean(),
    default: false,
    variables: ["CORDON_AUTO_APPROVE", "SKILLLITE_AUTO_APPROVE"],
    flag: "--yes",
    sources: ["variable", "flag"],
    loosens: (value) => value,
  }),
  /** Host patterns that no run may reach, whatever its permissions. Every source adds to the list. */
  deniedHosts: setting<string[]>({
    schema: z.preprocess(
      (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value),
      z.array(hostPattern).max(1000),
    ),
    default: [],
    variables: ["CORDON_DENIED_HOSTS"],
    // Each source adds to the list, so none can lift another's denial.
    merge: (value, current) => [...new Set([...current, ...value])],
    loosens: () => false,
  }),
  /** Whether a run writes to an overlay of the project or to a copy. */
  workspaceMode: setting<"auto" | "overlay" | "copy">({
    schema: z.enum(["auto", "overlay", "copy"]),
    default: "auto",
    variables: ["CORDON_WORKSPACE_MODE"],
  }),
  /** The largest folder to copy, for a workspace or a checkpoint. */
  copyLimitMb: quantity("CORDON_COPY_LIMIT_MB", z.number().int().min(1).max(1_048_576), 1024),
  /** How much undo stores for all projects. */
  undoLimitMb: setting({
    schema: z.number().int().min(1).max(1_048_576),
    default: 2048,
    variables: ["CORDON_UNDO_LIMIT_MB"],
    // It covers every project's runs.
    sources: ["user", "variable"],
    loosens: whenLower,
  }),
  /** How many sandboxes to keep ready for repeated tool calls. As many, but at most four, are also started ahead of commands. */
  warmSandboxes: quantity("CORDON_WARM_SANDBOXES", z.number().int().min(0).max(1024), 64),
  /** How long each waits for a call. */
  warmIdleSeconds: quantity("CORDON_WARM_IDLE_SECS", z.number().positive().max(3600), 120),
  /** The absolute path of `bwrap`. */
  bubblewrap: setting({
    schema: z.string().refine(isAbsolute, "expected an absolute path").optional(),
    default: undefined,
    variables: ["CORDON_BUBBLEWRAP"],
    sources: ["user", "variable"],
    loosens: whenChanged,
  }),
  /**
   * Trusted owners, repositories and absolute folders, such as `github.com/acme`. `clawhub` trusts every
   * verified ClawHub version.
   */
  trustedSources: setting({
    schema: z.array(trustedSource).max(1000),
    default: [],
    variables: [],
    sources: ["user"],
  }),
  /** The OSV service that is asked for advisories. Default: public OSV. */
  osvUrl: service(["CORDON_OSV_API_URL", "OSV_API_URL"]),
  /** Asked instead for Python advisories, at `/pypi/NAME/VERSION/json`. */
  pypiMirrorUrl: service(["CORDON_PYPI_MIRROR_URL", "PYPI_MIRROR_URL"]),
  /** An OSV service that replaces both of those. */
  auditApi: service(["CORDON_AUDIT_API", "SKILLLITE_AUDIT_API"]),
  /** Where `clawhub:` sources come from. Default: public ClawHub. */
  clawhubUrl: service(["CORDON_CLAWHUB_URL", "CLAWHUB_REGISTRY"]),
  /** A PostgreSQL URL, to share coordination and the audit log between machines. */
  store: setting({
    schema: z
      .string()
      .regex(
        // A password with a bare /, ? or #, or after & in place of ?, would be read as the database's name, which messages show.
        /^postgres(ql)?:\/\/[^\s/?#]*\/[^\s/?#@&=]+(\?[^\s#@]*)?$/,
        "expected postgres://USER:PASSWORD@HOST/DATABASE, with any / ? # or space in the password percent-encoded",
      )
      .optional(),
    default: undefined,
    variables: ["CORDON_STORE"],
    sources: ["user", "variable"],
    isSecret: true,
    loosens: whenChanged,
  }),
  /** The project's name in a shared store. Default: its path. */
  projectId: setting({
    schema: z
      .string()
      .regex(/^[a-z][\w./-]{0,127}$/i, "expected a letter, then up to 127 letters, digits, _ . / or -")
      .optional(),
    default: undefined,
    variables: ["CORDON_PROJECT_ID"],
  }),
  /** How long log entries are kept. The longest of any project counts. */
  auditRetentionDays: quantity("CORDON_AUDIT_RETENTION_DAYS", days, 90, whenLower),
  /** How long runs' changes, logs and results are kept. The longest of any project counts. */
  runRetentionDays: quantity("CORDON_RUN_RETENTION_DAYS", days, 14, whenLower),
  /** How long a skill's `/tmp` lasts. */
  scratchHours: quantity("CORDON_SCRATCH_HOURS", z.number().positive().max(8760), 24),
  /** With `off`, no agent's proposal is applied without you. No other source can undo it. */
  evolution: setting<"auto" | "off">({
    schema: z.enum(["auto", "off"]),
    default: "auto",
    variables: ["CORDON_EVOLUTION"],
    forbids: (value, current) =>
      value !== current && current === "off" ? "`off` is set and cannot be undone" : undefined,
    loosens: (value, current) => value === "auto" && current === "off",
  }),
  /** How many low-risk proposals are applied in a day. A project cannot raise it. */
  evolutionsPerDay: setting({
    schema: z.number().int().min(0).max(1000),
    default: 5,
    variables: ["CORDON_EVO_RISK_BUDGET_LOW_PER_DAY", "SKILLLITE_EVO_RISK_BUDGET_LOW_PER_DAY"],
    loosens: whenHigher,
    forbids: (value, current, source) =>
      value > current && source === "project" ? "a project cannot raise it" : undefined,
  }),
  maxHandoffs: quantity("CORDON_MAX_HANDOFFS", guardLimits.maxHandoffs, DEFAULT_MAX_HANDOFFS),
  maxHandoffLength: quantity("CORDON_MAX_HANDOFF_LENGTH", guardLimits.maxHandoffLength, 500),
  minActionRatio: quantity("CORDON_MIN_ACTION_RATIO", guardLimits.minActionRatio, 0.6, whenLower),
  planningSeconds: quantity("CORDON_PLANNING_SECS", guardLimits.planningSeconds, 120),
  heartbeatSeconds: quantity("CORDON_HEARTBEAT_SECS", guardLimits.heartbeatSeconds, 60),
  /** Each agent's trust for grants, from 0 to 1. Files add to the defaults. */
  agentTrust: entries(agentTrustSchema, DEFAULT_TRUST),
  /** The resources that need a grant, by name. Files add to the defaults. */
  resources: entries(resourcesSchema, DEFAULT_RESOURCES),
};

/** A limit has no default, since the preset and the skill give one. Unset, it is compared with the baseline's. */
function limit(name: LimitName, variables: string[], flag?: string): [string, Setting] {
  const row = setting<number | undefined>({
    schema: limitsSchema.shape[name],
    default: undefined,
    variables,
    flag,
    loosens: (value = 0, current = BASELINE.limits[name] ?? 0) => value > current,
  });
  return [`limits.${name}`, row];
}

/** Every setting by its key, with each limit as `limits.NAME`. */
export const ROWS: ReadonlyMap<string, Setting> = new Map<string, Setting>([
  ...Object.entries(SETTINGS),
  limit("memoryMb", ["CORDON_MAX_MEMORY_MB", "SKILLLITE_MAX_MEMORY_MB"], "--max-memory"),
  limit("timeoutSeconds", ["CORDON_TIMEOUT_SECS", "SKILLLITE_TIMEOUT_SECS"], "--timeout"),
  limit("cpuSeconds", ["CORDON_MAX_CPU_SECS"]),
  limit("processes", ["CORDON_MAX_PROCESSES", "SKILLLITE_MAX_PROCESSES"]),
  limit("fileMb", ["CORDON_MAX_FILE_MB"]),
  limit("diskMb", ["CORDON_MAX_DISK_MB"]),
  limit("outputMb", ["CORDON_MAX_OUTPUT_MB"]),
]);

export type Settings = { [Key in keyof typeof SETTINGS]: (typeof SETTINGS)[Key]["default"] } & {
  /** These replace what the preset and the skill ask for. */
  limits: Partial<Limits>;
  /** From an untrusted project file. These apply last, and only ever lower a limit. */
  ceilings: Partial<Limits>;
};

/** A value may also be the text that the user typed. */
export type SettingFlags = {
  [Key in Exclude<keyof typeof SETTINGS, "bubblewrap">]?: Settings[Key] | number | string;
} & { limits?: { [Name in LimitName]?: number | string } };
