// What connecting each host puts in which file, and how it is taken out again.

import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { shellWord } from "../errors.js";
import { isRecord } from "../skill/is-record.js";
import { dropJson, jsonAt, type Path, setJson, setTomlServer } from "./config-text.js";
import { hostFolders, type Places, withHome } from "./places.js";
import { shellSkill } from "./reroute.js";

export const HOSTS = ["claude", "codex", "cursor", "openclaw"] as const;
export type HostName = (typeof HOSTS)[number];

/** Both functions take and give the file's whole text. An absent file is empty. */
export interface HostFile {
  path: string;
  add(text: string): string;
  remove(text: string): string;
}

const POLICY_TIMEOUT_MS = 120_000;
/** Whole, since other programs have a `cli.js` with a `hook` command too. */
const OWN_HOOK =
  /(^|[ /])cordon'? hook (claude|codex)( --all)?( \|\| exit 2)?$|\/dist\/cli\.js'? hook (claude|codex)( --all)? \|\| exit 2$/;
const SHELL_SKILL = `---
name: cordon-shell
description: Read this when a shell command is denied a host, a program or a file, or needs approval.
---

Every shell command runs in Cordon's sandbox. It can change the project, and has no network, no \`git\` and
none of the user's variables until the user allows them. When a command is denied something, its error ends
with the \`cordon allow\` or \`cordon approve\` command that would permit it. Ask the user to run that.
`;

/** A host may start Cordon with few variables and another PATH, so paths are absolute and these are repeated. */
function ownVariables({ env, cordonHome }: Places): Record<string, string> {
  return {
    ...((env.CORDON_HOME || env.XDG_STATE_HOME) && { CORDON_HOME: cordonHome }),
    ...(env.XDG_CONFIG_HOME && { XDG_CONFIG_HOME: env.XDG_CONFIG_HOME }),
  };
}

/** The arguments of an entry that starts `cordon mcp`. Any other entry is the user's, whatever its name. */
const ownArguments = (entry: unknown): unknown[] | undefined =>
  isRecord(entry) && Array.isArray(entry.args) && entry.args.includes("mcp") ? entry.args : undefined;

const dropServer = (text: string, at: Path): string =>
  ownArguments(jsonAt(text, at)) ? dropJson(text, at) : text;

/** Keeps what the user has added to an entry that is already there. */
function serverEntry(places: Places, present: unknown, project?: string): object {
  const entry = isRecord(present) ? present : {};
  const had = ownArguments(present);
  if (present !== undefined && !had)
    throw new Error("it has a server named cordon that does not start `cordon mcp`");
  const flags = had?.slice(had.indexOf("mcp") + 1) ?? (project ? ["--project", project] : []);
  const env = { ...(isRecord(entry.env) && entry.env), ...ownVariables(places) };
  const args = [places.cli, "mcp", ...flags];
  return { ...entry, command: process.execPath, args, ...(Object.keys(env).length > 0 && { env }) };
}

const put = (text: string, path: Path, value: unknown): string =>
  isDeepStrictEqual(jsonAt(text, path), value) ? text : setJson(text, path, value);

function serverFile(path: string, places: Places, project?: string): HostFile {
  const at = ["mcpServers", "cordon"];
  return {
    path,
    add: (text) => put(text, at, serverEntry(places, jsonAt(text, at), project)),
    remove: (text) => dropServer(text, at),
  };
}

function hookFile(path: string, places: Places, words: string[], matcher: string): HostFile {
  const at = ["hooks", "PreToolUse"];
  // A host carries on after a hook that fails in any way but exit code 2.
  const command = `${[process.execPath, places.cli, "hook", ...words].map(shellWord).join(" ")} || exit 2`;
  const own = { matcher, hooks: [{ type: "command", command }] };
  const groupsIn = (text: string): unknown[] => {
    const groups = jsonAt(text, at) ?? [];
    if (Array.isArray(groups)) return groups;
    throw new Error(`${at.join(".")} is not a list`);
  };
  function remove(text: string): string {
    for (const [index, group] of groupsIn(text).entries()) {
      const hooks: unknown[] = isRecord(group) && Array.isArray(group.hooks) ? group.hooks : [];
      const found = hooks.findIndex((hook) => isRecord(hook) && OWN_HOOK.test(String(hook.command)));
      if (found < 0) continue;
      // The whole list is set, since the editor breaks one whose last item it removes from a single line.
      const kept = hooks.length > 1 ? [{ ...Object(group), hooks: hooks.toSpliced(found, 1) }] : [];
      const groups = groupsIn(text).toSpliced(index, 1, ...kept);
      return groups.length > 0 ? remove(setJson(text, at, groups)) : dropJson(text, at);
    }
    return text;
  }
  const add = (text: string): string =>
    groupsIn(text).some((group) => isDeepStrictEqual(group, own))
      ? text
      : setJson(remove(text), [...at, -1], own);
  return { path, add, remove };
}

function openClawFile(path: string, places: Places): HostFile {
  const server = ["mcp", "servers", "cordon"];
  const policy = ["security", "installPolicy"];
  // OpenClaw refuses a program or a script that is a link, such as npm's.
  const exec = {
    source: "exec",
    command: realpathSync(process.execPath),
    args: [realpathSync(places.cli), "hook", "openclaw"],
    env: { HOME: places.userHome, ...ownVariables(places) },
    timeoutMs: POLICY_TIMEOUT_MS,
  };
  const isOwn = (text: string) =>
    /cli\.js","hook","openclaw"\]/.test(JSON.stringify(jsonAt(text, policy) ?? null));
  return {
    path,
    add(text) {
      if (jsonAt(text, [...policy, "exec"]) !== undefined && !isOwn(text))
        throw new Error(`${policy.join(".")} already names another program, and OpenClaw runs only one`);
      const chosen = jsonAt(text, ["agents", "defaults", "workspace"]);
      const workspace =
        typeof chosen === "string"
          ? resolve(withHome(chosen, places))
          : join(hostFolders(places).openclaw, "workspace");
      const served = put(text, server, serverEntry(places, jsonAt(text, server), workspace));
      return put(put(served, [...policy, "enabled"], true), [...policy, "exec"], exec);
    },
    remove: (text) =>
      (isOwn(text) ? ["exec", "enabled"] : []).reduce(
        (rest, key) => dropJson(rest, [...policy, key]),
        dropServer(text, server),
      ),
  };
}

export function hostFiles(host: HostName, places: Places, all: boolean): HostFile[] {
  const folders = hostFolders(places);
  const words = [host, ...(all ? ["--all"] : [])];
  switch (host) {
    case "claude":
      return [
        serverFile(folders.claudeState, places),
        hookFile(
          join(folders.claude, "settings.json"),
          places,
          words,
          "Bash|Monitor|Edit|MultiEdit|Write|NotebookEdit",
        ),
      ];
    case "codex":
      return [
        {
          path: join(folders.codex, "config.toml"),
          add: (text) => setTomlServer(text, (present) => serverEntry(places, present)),
          remove: (text) =>
            setTomlServer(text, (present) =>
              isRecord(present) && !ownArguments(present) ? present : undefined,
            ),
        },
        hookFile(join(folders.codex, "hooks.json"), places, words, "^(Bash|apply_patch)$"),
      ];
    case "cursor":
      // biome-ignore lint/suspicious/noTemplateCurlyInString: Cursor fills this in.
      return [serverFile(join(folders.cursor, "mcp.json"), places, "${workspaceFolder}")];
    case "openclaw":
      return [openClawFile(folders.openclawSettings, places)];
  }
}

export const shellSkillFile = ({ userHome }: Places): HostFile => ({
  path: join(shellSkill(userHome), "SKILL.md"),
  add: (text) => text || SHELL_SKILL,
  remove: (text) => (text === SHELL_SKILL ? "" : text),
});

/** Whether a hook that `connect` wrote in this text reroutes every command. */
export const reroutesAll = (text: string): boolean => / hook (claude|codex) --all\b/.test(text);
