import { sep } from "node:path";
import * as z from "zod";
import { declaredPermissionsSchema } from "../policy/index.js";
import { isRecord } from "./is-record.js";

export const LOCK_VERSION = 1;

/** A name that is one ordinary folder on every platform. */
export const installName = z.lazy(() =>
  z
    .string()
    .regex(/^[\p{L}\p{N}_][\p{L}\p{N}\p{M} ._+@-]{0,127}(?<![ .])$/u, "expected a folder name")
    // As a key of the lock it would be dropped, and the skill would never be checked.
    .refine((name) => name !== "__proto__", "expected a folder name"),
);

const innerPath = z.string().refine(
  (path) =>
    path
      .replaceAll(sep, "/")
      .split("/")
      .every((part) => !["", ".", ".."].includes(part)) && !path.includes("\0"),
  "expected a relative path with no . or ..",
);
const commit = z.string().regex(/^[0-9a-f]{40}$/, "expected a full commit id");
export const hubName = z.string().regex(/^\w[\w.+-]*$/);

// A lock arrives with a clone, so nothing here may reach git as an option or a transport helper.
const gitAddress = z.string().regex(/^((https?|ssh|git|file):\/\/|\.\/|\w[\w.-]*@\w[\w.-]*:(?!:))/);

export const githubHandoff = z.lazy(() =>
  z.object({
    repo: z.string(),
    commit: z.string(),
    path: z.union([z.literal(""), innerPath]),
    archiveUrl: z.url({ protocol: /^https?$/ }),
  }),
);

/** A place inside the project is written `./…`, so that the lock is the same in every checkout. */
const lockedSource = z.lazy(() =>
  z.discriminatedUnion("type", [
    z.strictObject({
      /** The kind of source. */
      type: z.literal("git"),
      /** Its address. A place inside the project is written `./…`. */
      url: gitAddress,
      /** The branch, tag or version that `update` follows. */
      ref: z.string().optional(),
      /** The pinned commit. */
      commit,
      /** The skill's folder in the source. */
      path: innerPath.optional(),
    }),
    z.strictObject({
      type: z.literal("archive"),
      url: z.string().regex(/^((https?|file):\/\/|\.\/)/),
      path: innerPath.optional(),
    }),
    z.strictObject({ type: z.literal("folder"), url: z.string().regex(/^(file:\/\/|\.\/)/) }),
    z.strictObject({
      type: z.literal("clawhub"),
      /** Its name on ClawHub. */
      slug: hubName,
      /** Its publisher there. */
      owner: hubName.optional(),
      /** The version that the user asked for, which `update` keeps to. */
      ref: hubName.optional(),
      /** The pinned ClawHub version. */
      version: hubName.optional(),
      /** The repository and commit that ClawHub pointed to. */
      github: githubHandoff.optional(),
      path: innerPath.optional(),
    }),
  ]),
);

/** Checked as a map, since a record would lose a file named `__proto__`. */
const fileHashes = z.lazy(() =>
  z
    .preprocess(
      (value) => (isRecord(value) ? new Map(Object.entries(value)) : value),
      z.map(innerPath, z.string().regex(/^[0-9a-f]{64}$/, "expected a SHA-256 in hex"), "expected an object"),
    )
    .transform((hashes) => Object.fromEntries(hashes)),
);

export const lockedSkillSchema = z.lazy(() =>
  z.strictObject({
    /** Where the skill came from. */
    source: lockedSource,
    /** The digest of its content. */
    digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
    /** The SHA-256 of each file, by path. */
    files: fileHashes,
    /** The files that are executable. */
    executable: z.array(innerPath).optional(),
    /** For the reader of a diff. What a run may do never comes from here. */
    permissions: declaredPermissionsSchema.optional(),
    /** Its locked packages. */
    dependencies: z.record(z.string(), z.unknown()).optional(),
    /** The installed skills that its Markdown links to. */
    siblings: z.array(installName).optional(),
    /** Installed only because another skill links to it, and removed with the last of those. */
    indirect: z.literal(true).optional(),
  }),
);

/**
 * `cordon.lock` is JSON with sorted keys: `version` is 1, and `skills` has an entry for each name. A lock can
 * ask for things, but never grants them.
 */
export const lockSchema = z.lazy(() =>
  z.strictObject({
    version: z.literal(LOCK_VERSION),
    skills: z.record(installName, lockedSkillSchema),
  }),
);

export type Lock = z.infer<typeof lockSchema>;
export type LockedSkill = z.infer<typeof lockedSkillSchema>;
export type LockedSource = z.infer<typeof lockedSource>;
