// The data file that says what an agent program needs. Cordon ships some, and a user can add more in their settings folder.
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { builtFile, homeFolders, readYamlFile, yamlSpellings } from "../config/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { networkPattern, programName, variableName } from "../policy/index.js";
import type { Place } from "./templates.js";

const MAX_LIST_ENTRIES = 100;
const PROFILE_NAME = /^[a-z][a-z0-9-]{0,63}$/;

function makeSchema() {
  const list = <T extends z.ZodType>(entry: T) => z.array(entry).max(MAX_LIST_ENTRIES).default([]);
  const map = <T extends z.ZodType>(value: T) => z.record(z.string(), value).default({});
  const text = z.string().min(1);
  const absolute = z.string().regex(/^(\/|~\/|\$\{)/, "expected a path that starts with /, ~/ or a variable");
  const relative = z
    .string()
    .refine(
      (path) => path.split("/").every((name) => !["", ".", "..", "~"].includes(name)),
      "expected a path inside the folder, with no . or .. in it",
    );
  const plain = relative.refine((path) => !path.includes("*"), "expected one file, with no *");
  /** A place in a settings file, as keys joined by dots. `*` stands for any key. */
  const place = z.string().regex(/^[^.]+(\.[^.]+)*$/, "expected keys joined by dots");
  /** By place, the provider that it is for. `*` means the key that the place's first `*` stands for. */
  const byProvider = map(z.union([text.transform((name) => [name]), z.array(text)]));

  const login = z.strictObject({
    provider: text,
    token: place,
    refreshToken: place,
    expiresAt: place.optional(),
    idToken: place.optional(),
    refreshedAt: place.optional(),
    tokenUrl: text,
    clientId: text,
    paths: z
      .array(
        z
          .string()
          .regex(
            /^(GET )?[\w./-]+$/,
            "expected a path from the base URL, with GET before it if it is only read",
          ),
      )
      .min(1)
      .max(MAX_LIST_ENTRIES),
  });
  const settings = z.strictObject({
    path: relative,
    from: absolute.optional(),
    overrideFlags: list(text),
    only: z.array(place).max(MAX_LIST_ENTRIES).optional(),
    omit: list(place),
    byProject: map(z.array(text)),
    defaults: map(z.json()),
    set: map(z.json()),
    remember: list(place),
    variables: place.optional(),
    urls: byProvider,
    keys: byProvider,
    keyVariables: byProvider,
    keyCommands: byProvider,
    usesKeysOf: byProvider,
    keyEndings: list(place),
    login: login.optional(),
  });
  const table = z.strictObject({
    name: z.string().regex(/^\w+$/, "expected the name of a table"),
    where: text,
    reset: map(z.union([z.string(), z.null()])),
    keepsExisting: z.boolean().default(false),
  });
  const folder = z.strictObject({
    path: absolute,
    readOnly: list(relative),
    protected: list(plain),
    copied: list(relative),
    kept: list(relative),
    variableFiles: list(plain),
    settings: list(settings),
    projectMarker: plain.regex(/^[^{]+\/\{name\}\/[^/{]+$/, "expected FOLDER/{name}/FILE").optional(),
    conversations: list(z.strictObject({ path: relative, folderAt: place.optional(), reset: map(z.json()) })),
    history: list(
      z
        .strictObject({
          path: plain,
          folderAt: place.optional(),
          conversationAt: place.optional(),
        })
        .refine((one) => !one.folderAt !== !one.conversationAt, "give either folderAt or conversationAt"),
    ),
    databases: list(
      z.strictObject({
        path: z.string().regex(/^\w[\w.-]*$/, "expected the name of a file"),
        versionTables: list(text),
        tables: list(table),
      }),
    ),
  });
  return z.strictObject({
    title: text,
    program: programName,
    providers: list(text),
    hosts: list(networkPattern),
    env: z.record(variableName, z.string()).default({}),
    passVariables: list(z.string().regex(/^\w+\*?$/, "expected a variable's name, or its start and a *")),
    arguments: list(z.string()),
    readOnlyMode: z.strictObject({ value: text, flags: list(text), setting: place }).optional(),
    replaceArguments: map(z.array(z.string())),
    readOnly: list(absolute),
    files: z.record(absolute, z.string()).default({}),
    folders: list(folder),
  });
}

export type Profile = z.infer<ReturnType<typeof makeSchema>>;
export type FolderRules = Profile["folders"][number];
export type SettingsRules = FolderRules["settings"][number];

type User = Pick<Place, "env" | "userHome">;

/** Never a project's folder: a data file says where the user's keys go, and what leaves the sandbox. */
export const userProfileFolder = ({ env, userHome }: User): string =>
  join(dirname(homeFolders({ ...env, HOME: userHome }).userSettingsFile), "agents");

const profileFolders = (user: User): string[] => [userProfileFolder(user), builtFile("agents")];

export function profileNames(user: User): string[] {
  const files = profileFolders(user).flatMap((folder) => orUndefined(() => readdirSync(folder)) ?? []);
  const names = files.flatMap((file) => /^(.*)\.ya?ml$/.exec(file)?.[1] ?? []);
  return [...new Set(names.filter((name) => PROFILE_NAME.test(name)))].sort();
}

/** What `cordon agent -- COMMAND` runs with: no folders, and whichever providers the user's variables name. */
export const plainProfile = (title: string): Profile => ({
  ...makeSchema().parse({ title: "any", program: "any", providers: ["*"] }),
  title,
});

/** The user's own file of that name comes before Cordon's. */
export async function loadProfile(name: string, user: User): Promise<Profile> {
  const schema = makeSchema();
  for (const folder of PROFILE_NAME.test(name) ? profileFolders(user) : [])
    for (const file of yamlSpellings(join(folder, `${name}.yaml`))) {
      const found = await readYamlFile(file, schema);
      if (found) return found.value;
    }
  throw new CordonError(
    "NOT_FOUND",
    `Cordon knows no agent program named ${JSON.stringify(name)}. It knows ${profileNames(user).join(", ")}.`,
    {
      fix: `Run any other program with \`cordon agent -- COMMAND\`, or describe it in ${userProfileFolder(user)}.`,
    },
  );
}
