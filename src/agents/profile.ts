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

/**
 * `cordon agent NAME` reads `agents/NAME.yaml` from beside your own `cordon.yaml`, or else Cordon's file of
 * that name. A project cannot supply one.
 *
 * Paths and values can use `~`, `${NAME}`, `${NAME:-DEFAULT}` and `{project}`. Paths in a folder can use `*`,
 * `**`, and `{slug}` for the current folder as Claude Code spells it. A _place_ in a file is keys joined by
 * dots, with `*` for any key. Where a place maps to a provider, `"*"` means the key that its `*` matched.
 */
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
    /** The provider that the login is for. */
    provider: text,
    /** The place of the access token. */
    token: place,
    /** The place of the token that renews it. */
    refreshToken: place,
    /** The place of its expiry time. */
    expiresAt: place.optional(),
    /** The place of the ID token. */
    idToken: place.optional(),
    /** The place of the time of the last renewal. */
    refreshedAt: place.optional(),
    /** Where to renew it. */
    tokenUrl: text,
    /** The OAuth client to renew it as. */
    clientId: text,
    /** The paths under the base URL that it may go to, each with an optional `GET`. */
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
    /** The file, in the folder. */
    path: relative,
    /** Where your own file is, if elsewhere. */
    from: absolute.optional(),
    /** The program's flags that set a `key=value` in it. */
    overrideFlags: list(text),
    /** The only places to keep, besides switches and numbers at the top. */
    only: z.array(place).max(MAX_LIST_ENTRIES).optional(),
    /** Places to remove. */
    omit: list(place),
    /**
     * Tables by folder, each with the keys that stay for a folder above the project. `.` is the whole file.
     */
    byProject: map(z.array(text)),
    /** Values by place, used if you have none. */
    defaults: map(z.json()),
    /** Values by place, always used. */
    set: map(z.json()),
    /** Places whose changes last from run to run. */
    remember: list(place),
    /** The place of a table of variables. */
    variables: place.optional(),
    /** By place, the provider whose base URL is there. */
    urls: byProvider,
    /** By place, the provider whose key is there. */
    keys: byProvider,
    /** By place, the provider whose key's variable is named there. */
    keyVariables: byProvider,
    /** By place, the provider whose key the command there prints. */
    keyCommands: byProvider,
    /** Switches that lend a provider the keys of others. */
    usesKeysOf: byProvider,
    /** Places that list keys' last 20 characters. */
    keyEndings: list(place),
    /** A subscription login that the file holds. */
    login: login.optional(),
  });
  const table = z.strictObject({
    /** The table's name. */
    name: z.string().regex(/^\w+$/, "expected the name of a table"),
    /** SQL that picks the project's rows. It can call `in_project(column)`. */
    where: text,
    /** Values that replace columns in rows that go back out. */
    reset: map(z.union([z.string(), z.null()])),
    /** Rows that you already have are not replaced. */
    keepsExisting: z.boolean().default(false),
  });
  const folder = z.strictObject({
    /** Where the folder is. */
    path: absolute,
    /** What to show as it is. */
    readOnly: list(relative),
    /** What must not change when the project is inside this folder. */
    protected: list(plain),
    /** What to copy in. */
    copied: list(relative),
    /** What lasts from run to run, inside only. */
    kept: list(relative),
    /** Files such as `.env` to search for keys. The agent does not get them. */
    variableFiles: list(plain),
    /** JSON or TOML files, which are copied without their keys. */
    settings: list(settings),
    /** `FOLDER/{name}/FILE`: a file that claims a folder for the project by holding its path. */
    projectMarker: plain.regex(/^[^{]+\/\{name\}\/[^/{]+$/, "expected FOLDER/{name}/FILE").optional(),
    /** Logs of JSON lines. The project's go in, and new lines come back. */
    conversations: list(
      z.strictObject({
        /** A pattern for the logs. */
        path: relative,
        /** The place that names a log's project. */
        folderAt: place.optional(),
        /** Values that replace others in lines that go out. `{cwd}` is the current folder. */
        reset: map(z.json()),
      }),
    ),
    /** Logs that all projects share. */
    history: list(
      z
        .strictObject({
          /** The log. */
          path: plain,
          /** The place that names a line's project. */
          folderAt: place.optional(),
          /** Instead, the place that names its conversation. */
          conversationAt: place.optional(),
        })
        .refine((one) => !one.folderAt !== !one.conversationAt, "give either folderAt or conversationAt"),
    ),
    /** SQLite files. The project's rows go in, and come back at the end. */
    databases: list(
      z.strictObject({
        /** The file's name. */
        path: z.string().regex(/^\w[\w.-]*$/, "expected the name of a file"),
        /** Tables that record the schema's version. */
        versionTables: list(text),
        /** Tables that hold projects' rows. */
        tables: list(table),
      }),
    ),
  });
  return z.strictObject({
    /** The program's name, for people. */
    title: text,
    /** The program to find on `PATH`, or where npm, nvm, Bun or its own installer put it. */
    program: programName,
    /** The providers whose variables count, or `"*"` for all. */
    providers: list(text),
    /** Other hosts that it needs. You are asked about them. */
    hosts: list(networkPattern),
    /** Variables to set. */
    env: z.record(variableName, z.string()).default({}),
    /** Your variables to pass on, unless named as secrets. `NAME_*` matches a prefix. */
    passVariables: list(z.string().regex(/^\w+\*?$/, "expected a variable's name, or its start and a *")),
    /** Arguments to put first. */
    arguments: list(z.string()),
    /** The program's own mode for which Cordon makes the project read-only. */
    readOnlyMode: z
      .strictObject({
        /** The mode's name. */
        value: text,
        /** The flags that choose a mode. */
        flags: list(text),
        /** The place in the settings that chooses one. */
        setting: place,
      })
      .optional(),
    /** For an argument, or a flag with its value, the words to use instead. */
    replaceArguments: map(z.array(z.string())),
    /** Full paths to show, read-only. */
    readOnly: list(absolute),
    /** Files to make, each with its text. */
    files: z.record(absolute, z.string()).default({}),
    /** The program's own folders, of which it gets copies. */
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
