// The agent programs that `cordon connect` has set up. One program can be connected in several of its own folders.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { replaceFile } from "../config/index.js";
import { hashJson } from "../hash.js";
import { listFolder, type Stores } from "../store/index.js";

const FOLDER = "connections/agents";

const connectionSchema = z.object({
  host: z.string(),
  /** The variables that moved the program's own folder, such as `CODEX_HOME`. */
  variables: z.record(z.string(), z.string()),
  /**
   * For a program that does not read `.agents/skills`: where it looks instead, for the user and in a project. One
   * that works in no project has a `shared` folder, which gets every skill that the user has added anywhere.
   */
  skillLinks: z
    .object({ user: z.string().optional(), project: z.string().optional(), shared: z.string().optional() })
    .optional(),
});

export type AgentConnection = z.output<typeof connectionSchema>;

export const connectionId = ({ host, variables }: AgentConnection): string =>
  `${host}-${hashJson(variables).slice(0, 16)}`;

export function readConnections(stores: Stores): AgentConnection[] {
  return listFolder(stores, FOLDER)
    .filter((name) => name.endsWith(".json"))
    .map((name) =>
      connectionSchema.parse(JSON.parse(readFileSync(join(stores.cordonHome, FOLDER, name), "utf8"))),
    );
}

const fileOf = (stores: Stores, connection: AgentConnection): string =>
  join(stores.cordonHome, FOLDER, `${connectionId(connection)}.json`);

export const saveConnection = (stores: Stores, connection: AgentConnection): void =>
  replaceFile(fileOf(stores, connection), JSON.stringify(connection), 0o600);

export const forgetConnection = (stores: Stores, connection: AgentConnection): void =>
  rmSync(fileOf(stores, connection), { force: true });
