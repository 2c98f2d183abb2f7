// Codex runs a hook only if `config.toml` holds its hash, under a key that names its place in `hooks.json`.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as z from "zod";
import { agentFolders, isRecord } from "../../api/index.js";
import { sha256Hex } from "../../hash.js";
import { readSettingsText } from "../connect/settings-file.js";
import { type Edit, hookAt, hooksOf, isOwnHook, listIn } from "../connect/setup.js";
import { setTomlTable, tomlAt } from "../connect/toml-text.js";
import { type Places, realPath } from "../places.js";

const ANSWER_TIMEOUT_MS = 20_000;
const DEFAULT_HOOK_TIMEOUT_SECONDS = 600;

/** The events that Cordon hooks: the name of each in `config.toml`, and the tools that it is for. */
export const HOOK_EVENTS = {
  PreToolUse: { key: "pre_tool_use", matcher: "^(Bash|apply_patch|mcp__cordon__.*)$" },
  PostToolUse: { key: "post_tool_use", matcher: "^Bash$" },
};
export type HookEvent = keyof typeof HOOK_EVENTS;
export const EVENT_NAMES: HookEvent[] = ["PreToolUse", "PostToolUse"];

/** Codex resolves the links in `CODEX_HOME`, and leaves those in its usual folder. */
function hooksFile(places: Places): string {
  const { codex } = agentFolders(places);
  return join(places.env.CODEX_HOME ? realPath(codex) : codex, "hooks.json");
}

/** Of the hook with its defaults filled in, as JSON with sorted keys. */
function hookHash(command: string, event: HookEvent): string {
  const { key, matcher } = HOOK_EVENTS[event];
  const hook = { async: false, command, timeout: DEFAULT_HOOK_TIMEOUT_SECONDS, type: "command" };
  return `sha256:${sha256Hex(JSON.stringify({ event_name: key, hooks: [hook], matcher }))}`;
}

/** Where each hook's state is in `config.toml`, for a text of `hooks.json`. */
function statePaths(
  hooks: string,
  event: HookEvent,
  places: Places,
): { own: string[][]; others: string[][] } {
  const all = listIn(hooks, ["hooks", event]).flatMap((group, groupIndex) =>
    hooksOf(group).map((hook, index) => ({
      isOwn: isOwnHook(hook),
      path: ["hooks", "state", `${hooksFile(places)}:${HOOK_EVENTS[event].key}:${groupIndex}:${index}`],
    })),
  );
  const pathsOf = (own: boolean) => all.filter(({ isOwn }) => isOwn === own).map(({ path }) => path);
  return { own: pathsOf(true), others: pathsOf(false) };
}

/** The edit of `config.toml` that goes with an edit of `hooks.json`. The user's hooks keep their trust when they move. */
export function trustFor(event: HookEvent, command: string, places: Places): Edit {
  const [hook, hash] = [hookAt(event, command, HOOK_EVENTS[event].matcher), hookHash(command, event)];
  function follow(config: string, edit: (hooks: string) => string): string {
    const hooks = readSettingsText(hooksFile(places));
    const [before, after] = [statePaths(hooks, event, places), statePaths(edit(hooks), event, places)];
    const stateAt = (path: string[] | undefined) => {
      const state = path && tomlAt(config, path);
      return isRecord(state) ? state : undefined;
    };
    // A hash that Codex itself stored for this very hook is better than Cordon's.
    const kept = edit(hooks) === hooks ? stateAt(before.own[0]) : undefined;
    const states = new Map<string, [string[], object | undefined]>();
    const set = (path: string[], state?: object) => states.set(path.join(), [path, state]);
    for (const path of [...before.own, ...before.others]) set(path);
    for (const [index, path] of after.others.entries()) set(path, stateAt(before.others[index]));
    for (const path of after.own) set(path, { trusted_hash: hash, ...kept });
    return [...states.values()].reduce((text, [path, state]) => setTomlTable(text, path, state), config);
  }
  return { add: (config) => follow(config, hook.add), remove: (config) => follow(config, hook.remove) };
}

const listSchema = z.object({
  id: z.literal(2),
  result: z.object({
    data: z.array(
      z.object({ hooks: z.array(z.looseObject({ enabled: z.boolean(), trustStatus: z.string() })) }),
    ),
  }),
});

/** Asks Codex itself whether it would run Cordon's hook. Nothing means that it gave no answer. */
export async function codexRunsHook(codex: string, { env, project }: Places): Promise<boolean | undefined> {
  const offline = ["-c", "analytics.enabled=false", "-c", "features.plugins=false"];
  const server = spawn(codex, [...offline, "app-server"], {
    env,
    cwd: project,
    stdio: ["pipe", "pipe", "ignore"],
    timeout: ANSWER_TIMEOUT_MS,
  });
  const messages = [
    { id: 1, method: "initialize", params: { clientInfo: { name: "cordon", version: "0" } } },
    { method: "initialized" },
    { id: 2, method: "hooks/list", params: { cwds: [project] } },
  ];
  // A program that does not start closes its output, which ends the loop below.
  server.on("error", () => {}).stdin.on("error", () => {});
  server.stdin.write(messages.map((message) => `${JSON.stringify(message)}\n`).join(""));
  try {
    for await (const line of createInterface(server.stdout)) {
      const answer: unknown = line.startsWith("{") ? JSON.parse(line) : undefined;
      if (!isRecord(answer) || answer.id !== 2) continue;
      const hooks = listSchema.safeParse(answer).data?.result.data.flatMap((folder) => folder.hooks);
      const running = hooks?.filter(
        (hook) => isOwnHook(hook) && hook.enabled && /^(trusted|managed)$/.test(hook.trustStatus),
      );
      return running && running.length >= EVENT_NAMES.length;
    }
    return undefined;
  } finally {
    server.stdin.end();
    server.kill();
  }
}

/** For a machine on which Codex cannot be asked. */
export function looksTrusted(config: string, event: HookEvent, places: Places): boolean {
  const hooks = readSettingsText(hooksFile(places));
  const hook = listIn(hooks, ["hooks", event]).flatMap(hooksOf).find(isOwnHook);
  const [path] = statePaths(hooks, event, places).own;
  const state = path && tomlAt(config, path);
  return (
    isRecord(hook) &&
    isRecord(state) &&
    state.enabled !== false &&
    state.trusted_hash === hookHash(String(hook.command), event)
  );
}
