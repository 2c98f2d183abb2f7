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

export const hostPattern = z
  .string()
  .toLowerCase()
  .regex(
    /^(\*|(\*\.)?[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_-])?|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?$/,
    "expected host, *.domain or host:port, with no scheme or path",
  );

/** A host pattern, or a rule that allows only some requests to one. */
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

export const limitsSchema = z.strictObject({
  memoryMb: z.number().int().min(16).max(1_048_576),
  timeoutSeconds: z.number().positive().max(86_400),
  cpuSeconds: z.number().positive().max(86_400_000),
  /** Threads count too, as they do for the kernel. */
  processes: z.number().int().min(2).max(65_536),
  fileMb: z.number().int().min(1).max(1_048_576),
  diskMb: z.number().int().min(1).max(1_048_576),
  outputMb: z.number().int().min(1).max(256),
});

/** With neither `header` nor `query`, the secret goes in the Authorization header. */
export const secretBinding = z.lazy(() =>
  z
    .strictObject({
      hosts: list(
        hostPattern.refine((host) => !/^\*(:|$)/.test(host), "a secret cannot be bound to every host"),
      ).min(1),
      header: z
        .string()
        .regex(/^[\w-]{1,128}$/, "expected the name of a header")
        .refine(
          (name) => !/^(host|content-length|transfer-encoding)$/i.test(name),
          "that header cannot hold a secret",
        )
        .optional(),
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
      preset: z.enum(["baseline", "tools"]),
      filesystem: z.enum(["none", "read", "write"]),
      network: z.union([z.boolean(), list(networkPattern)]),
      registries: z.boolean(),
      execute: z.union([z.boolean(), list(programName)]),
      env: list(variableName),
      secrets: z.record(variableName, secretBinding),
      resources: list(z.string().regex(/^\w{1,64}$/, "expected a resource name such as DATABASE")),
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
