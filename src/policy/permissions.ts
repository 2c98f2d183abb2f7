import * as z from "zod";
import { canonicalPattern, hostOfPattern, isRule, ruleProblem } from "./request-rules.js";

const MAX_LIST_ENTRIES = 200;
const list = <T extends z.ZodType>(entry: T) => z.array(entry).max(MAX_LIST_ENTRIES);

export const variableName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]{0,127}$/, "expected the name of an environment variable")
  .refine(
    (name) => name !== "CORDON_STORE",
    "CORDON_STORE opens budgets and the audit log, so no skill gets it",
  );

export const programName = z.string().regex(/^\w[\w.+-]{0,63}$/, "expected a program name with no path");

/**
 * `api.example.com` is that host on any port, and `api.example.com:443` on one. `*.example.com` covers the
 * domain and every name under it. `*` or `true` is any public host. A private address is reached only if a
 * pattern names it, as in `10.0.0.5:5432`, so an intranet host needs both its name and its address.
 * `localhost:11434` is that port of your machine.
 */
export const hostPattern = z
  .string()
  .toLowerCase()
  .regex(
    /^(\*|(\*\.)?[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_-])?|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?$/,
    "expected host, *.domain or host:port, with no scheme or path",
  );

/**
 * A rule allows only some HTTP requests to a host, as in `GET,HEAD api.example.com/repos/me/**`. Without
 * methods it allows any, and without a path every path.
 *
 * - `*` matches within one segment, and one `**` matches any number of segments.
 * - Case and a final slash count. `GET` does not include `HEAD`. The query and the body are not compared.
 * - Paths are normalised first, and each redirect is checked again. No wildcard matches a segment with `;` or
 *   an escaped separator, and no rule matches a request with a header such as `X-Original-URL`.
 * - Permissions add up, so a rule does not narrow a pattern for the whole host. It does confine secrets: they
 *   go to that host only in requests that match a rule.
 */
export const networkPattern = z
  .string()
  .overwrite(canonicalPattern)
  .superRefine((pattern, context) => {
    const message =
      (isRule(pattern) && ruleProblem(pattern)) ||
      (!hostPattern.safeParse(hostOfPattern(pattern)).success &&
        "expected host, *.domain, host:port or a rule such as GET host/path, with no scheme");
    if (message) context.addIssue({ code: "custom", message });
  })
  // Editors check skill.yaml against a JSON Schema, which can state only the outline.
  .meta({ pattern: String.raw`^([A-Za-z,*]+ +)?([\w.*-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?$` });

/**
 * A run that passes one of these is stopped. A skill may ask for another value under `permissions.limits`.
 * You can set one with `cordon allow SKILL KEY=VALUE`, or in your settings.
 */
export const limitsSchema = z.strictObject({
  /** Memory of all its processes, in MB. */
  memoryMb: z.number().int().min(16).max(1_048_576),
  /** Running time, in seconds. */
  timeoutSeconds: z.number().positive().max(86_400),
  /** CPU time, in seconds. */
  cpuSeconds: z.number().positive().max(86_400_000),
  /** Processes and threads at once. */
  processes: z.number().int().min(2).max(65_536),
  /** The size of one file, in MB. */
  fileMb: z.number().int().min(1).max(1_048_576),
  /** All that it writes, in MB. */
  diskMb: z.number().int().min(1).max(1_048_576),
  /** What it prints, in MB. */
  outputMb: z.number().int().min(1).max(256),
});

/** With neither `header` nor `query`, the secret goes in the Authorization header. */
export const secretBinding = z.lazy(() =>
  z
    .strictObject({
      /** The hosts that may receive it. They must also be in `network`, and cannot be `*`. */
      hosts: list(
        hostPattern.refine((host) => !/^\*(:|$)/.test(host), "a secret cannot be bound to every host"),
      ).min(1),
      /** The header that carries it. Default: `Authorization`, also inside a Basic login. */
      header: z
        .string()
        .regex(/^[\w-]{1,128}$/, "expected the name of a header")
        .refine(
          (name) => !/^(host|content-length|transfer-encoding)$/i.test(name),
          "that header cannot hold a secret",
        )
        .optional(),
      /** The query parameter that carries it, instead of a header. */
      query: z
        .string()
        .regex(/^[\w.$[\]-]{1,128}$/, "expected the name of a query parameter")
        .optional(),
    })
    .refine(({ header, query }) => !(header && query), "give a header or a query parameter, not both"),
);

/** What a skill may write under `permissions`. Host paths are absent: only the user adds those. */
export const declaredPermissionsSchema = z.lazy(() =>
  z
    .strictObject({
      /** What the rest is added to. Default: `baseline`. */
      preset: z.enum(["baseline", "tools"]),
      /** Access to the project. */
      filesystem: z.enum(["none", "read", "write"]),
      /** Host patterns and rules, or `true` for any public host. */
      network: z.union([z.boolean(), list(networkPattern)]),
      /** Downloads from your package registries, as by `uv` and `npx`. */
      registries: z.boolean(),
      /** Starting other programs. A list means `true`, plus these masked programs. */
      execute: z.union([z.boolean(), list(programName)]),
      /** Your variables that the skill may see. */
      env: list(variableName),
      /** Keys, by variable. The skill gets a placeholder, which Cordon replaces in requests. */
      secrets: z.record(variableName, secretBinding),
      /** Resources for which each call needs a grant. */
      resources: list(z.string().regex(/^\w{1,64}$/, "expected a resource name such as DATABASE")),
      /** Other values for the run's limits, such as `memoryMb`. */
      limits: limitsSchema.partial(),
    })
    .partial(),
);

export type DeclaredPermissions = z.infer<typeof declaredPermissionsSchema>;
export type SecretBinding = z.infer<typeof secretBinding> & {
  /** The `.env` that named one of the hosts, and so the only place that the value may come from. No skill declares it. */
  from?: string;
};
export type LimitName = keyof z.infer<typeof limitsSchema>;

/** `cpuSeconds` is absent when CPU time has no limit of its own. */
export type Limits = Omit<z.infer<typeof limitsSchema>, "cpuSeconds"> & { cpuSeconds?: number };

/** Everything a run may do. One value drives the prompt, the sandbox plan and the receipt. */
export interface Permissions {
  /** Access to the workspace. */
  filesystem: "none" | "read" | "write";
  /** `true` is any public host. A list holds host patterns and rules. */
  network: boolean | string[];
  /** Downloads from the package registries that the user's own settings name. */
  registries?: boolean;
  /** A list means `true`, plus these otherwise masked programs. */
  execute: boolean | string[];
  env: string[];
  secrets: Record<string, SecretBinding>;
  /** The programs whose login the user has lent, as `PROGRAM` or `PROGRAM@SERVER`. */
  logins?: string[];
  resources: string[];
  /** Host paths that the user made readable. */
  read: string[];
  /** Host folders that the user made writable. */
  write: string[];
  /** A subfolder of the skill that the user mapped to its persistent state. */
  state?: string;
  /** What a command leaves running stays up, with a live workspace. Only the user adds this. */
  serve?: true;
  limits: Limits;
}

/** Something added to a `Permissions` value. */
export type PermissionPatch = Partial<Omit<Permissions, "limits">> & { limits?: Partial<Limits> };
