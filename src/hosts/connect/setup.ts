// What `cordon connect` and `cordon doctor` need to know about one agent program, and the entries that such programs'
// settings have in common: an MCP server, a hook, and an item in a list of rules.

import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../api/early.js";
import type { AgentConnection } from "../../api/index.js";
import { launcherPaths, programWord } from "../launchers.js";
import type { Places } from "../places.js";
import { dropJson, type JsonPath, jsonAt, putJson, setJson } from "./config-text.js";

/** Both functions take and give the file's whole text. An absent file is empty. */
export interface Edit {
  add(text: string): string;
  remove(text: string): string;
}

export type HostFile = Edit & { path: string };

export interface SetupProblem {
  problem: string;
  fix: string;
}

export interface HostSetup {
  title: string;
  /** The variables that move the program's own folder. */
  variables: string[];
  /** What the user does after connecting. */
  nextStep: string;
  files(places: Places): HostFile[];
  /** For a program whose shell commands are rerouted: a call that the hook must refuse, to prove that it runs. */
  hookPayload?(command: string): object;
  /** For a program that does not read `.agents/skills`. */
  skillLinks?(places: Places): AgentConnection["skillLinks"];
  /** What keeps the connection from working, although its files are as `connect` writes them. */
  problems?(places: Places): Promise<SetupProblem[]> | SetupProblem[];
}

/** Several edits of one file. */
export const fileWith = (path: string, ...edits: Edit[]): HostFile => ({
  path,
  add: (text) => edits.reduce((edited, { add }) => add(edited), text),
  remove: (text) => edits.reduce((edited, { remove }) => remove(edited), text),
});

/** A file that is Cordon's alone. */
export const ownFile = (path: string, text: string): HostFile => ({
  path,
  add: () => text,
  remove: () => "",
});

/** The arguments of an entry that starts `cordon mcp`. Any other entry is the user's, whatever its name. */
export const serverArguments = (entry: unknown): unknown[] | undefined =>
  isRecord(entry) && Array.isArray(entry.args) && entry.args.includes("mcp") ? entry.args : undefined;

interface ServerOptions {
  /** For a program that does not start its servers in the project. */
  project?: string;
  /** For a program that starts its servers with few of the user's variables. */
  env?: Record<string, string>;
}

/** Keeps what the user has added to an entry that is already there. */
export function serverEntry(
  places: Places,
  present: unknown,
  { project, env: added }: ServerOptions = {},
): object {
  const entry = isRecord(present) ? present : {};
  const had = serverArguments(present);
  if (present !== undefined && !had)
    throw new Error("it has a server named cordon that does not start `cordon mcp`");
  const flags = had?.slice(had.indexOf("mcp") + 1) ?? (project ? ["--project", project] : []);
  const env = { ...(isRecord(entry.env) && entry.env), ...added };
  return {
    ...entry,
    command: launcherPaths(places).cordon,
    args: ["mcp", ...flags],
    ...(Object.keys(env).length > 0 && { env }),
  };
}

export const serverAt = (at: JsonPath, places: Places, options?: ServerOptions): Edit => ({
  add: (text) => putJson(text, at, serverEntry(places, jsonAt(text, at), options)),
  remove: (text) => (serverArguments(jsonAt(text, at)) ? dropJson(text, at) : text),
});

export function listIn(text: string, at: JsonPath): unknown[] {
  const list = jsonAt(text, at) ?? [];
  if (Array.isArray(list)) return list;
  throw new Error(`${at.join(".")} is not a list`);
}

/** The whole list is set, since the editor breaks one whose last item it removes from a single line. */
const setList = (text: string, at: JsonPath, list: unknown[]): string =>
  list.length > 0 ? putJson(text, at, list) : dropJson(text, at);

export const itemAt = (at: JsonPath, item: string): Edit => ({
  add: (text) => (listIn(text, at).includes(item) ? text : setJson(text, [...at, -1], item)),
  remove(text) {
    const list = listIn(text, at);
    const others = list.filter((other) => other !== item);
    return list.includes(item) ? setList(text, at, others) : text;
  },
});

/** An agent program carries on after a hook that fails in any way but exit code 2. */
export const hookCommand = (places: Places, host: string): string =>
  `${programWord(launcherPaths(places).cordon)} hook ${host} || exit 2`;

/** Whole, since other programs have a `cli.js` with a `hook` command too. Version 0.1 could add `--all`. */
const OWN_HOOK =
  /(^|[ /])cordon'? hook \w+( --all)?( \|\| exit 2)?$|\/dist\/cli\.js'? hook \w+( --all)? \|\| exit 2$/;

export const hooksOf = (group: unknown): unknown[] =>
  isRecord(group) && Array.isArray(group.hooks) ? group.hooks : [];
export const isOwnHook = (hook: unknown): boolean => isRecord(hook) && OWN_HOOK.test(String(hook.command));

/** A group of hooks in the layout that Claude Code, Codex and Gemini CLI share. */
export function hookAt(event: string, command: string, matcher?: string): Edit {
  const at = ["hooks", event];
  const own = { ...(matcher && { matcher }), hooks: [{ type: "command", command }] };
  const isOwn = (group: unknown) => hooksOf(group).some(isOwnHook);
  const without = (groups: unknown[]) =>
    groups.flatMap((group) => {
      if (!isOwn(group)) return [group];
      const hooks = hooksOf(group).filter((hook) => !isOwnHook(hook));
      return hooks.length > 0 ? [{ ...Object(group), hooks }] : [];
    });
  return {
    add(text) {
      const groups = listIn(text, at);
      if (isDeepStrictEqual(groups.filter(isOwn), [own])) return text;
      const place = groups.findIndex(isOwn);
      return place < 0
        ? setJson(text, [...at, -1], own)
        : setList(text, at, without(groups).toSpliced(place, 0, own));
    },
    remove(text) {
      const groups = listIn(text, at);
      return groups.some(isOwn) ? setList(text, at, without(groups)) : text;
    },
  };
}
