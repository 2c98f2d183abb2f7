// Runs the user's own command for a model's key, such as Claude Code's `apiKeyHelper`. It runs outside the sandbox
// while the agent works, so it must start and load nothing from the project.
import { exec } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, resolve } from "node:path";
import { promisify } from "node:util";
import { CordonError } from "../errors.js";
import { belongsToProject, findProgram, pathOutsideProject } from "../sandbox/index.js";
import type { Place } from "./templates.js";

/** @limit A command that prints a key */
const TIMEOUT_MS = 30_000;
/** @limit Reusing that key */
const LASTS_MS = 300_000;

const wordsOf = (text: string): string[] => text.split(/[\s"'`=;|&<>()]+/).filter(Boolean);

/** The user's variables, without the entries that lead into the project, as an active virtual environment's do. */
function variablesFor(host: Place): NodeJS.ProcessEnv {
  const isInProject = (path: string) => isAbsolute(path) && belongsToProject(path, host);
  const kept = Object.entries(host.env).flatMap(([name, value = ""]) => {
    const entries = value.split(delimiter).filter((entry) => ![entry, ...wordsOf(entry)].some(isInProject));
    return entries.length > 0 ? [[name, entries.join(delimiter)]] : [];
  });
  return { ...Object.fromEntries(kept), PATH: pathOutsideProject(host) };
}

/** The first path in the project that the command names, directly, through a link or as a program on PATH. */
function projectPathIn(command: string, env: NodeJS.ProcessEnv, host: Place): string | undefined {
  const spelled = command
    .replace(/(?<![^\s=])~(?=\/)/g, () => host.userHome)
    .replace(/\$\{?(\w+)\}?/g, (whole, name: string) =>
      name === "HOME" ? host.userHome : (host.env[name] ?? whole),
    );
  if (spelled.includes(`${host.project}/`)) return host.project;
  const folders = env.PATH?.split(delimiter) ?? [];
  return wordsOf(spelled)
    .flatMap((word) => [resolve(host.userHome, word), findProgram(word, folders) ?? []].flat())
    .find((path) => existsSync(path) && belongsToProject(path, host));
}

/** `source` is the settings file that has the command. */
export function commandReader(command: string, source: string, host: Place): () => Promise<string> {
  const env = variablesFor(host);
  const changeable = projectPathIn(command, env, host);
  if (changeable !== undefined) {
    const message = `Nothing was run: the command in ${source} that prints your key runs outside the sandbox, and uses ${changeable}, which the agent could change.`;
    throw new CordonError("PROTECTED_PATH", message, {
      fix: "Keep that command's files outside this project.",
    });
  }
  let latest: { key: string; at: number } | undefined;
  return async () => {
    if (latest && Date.now() - latest.at < LASTS_MS) return latest.key;
    const options = { env, cwd: host.userHome, timeout: TIMEOUT_MS };
    // Its error would quote the command, which may hold a password.
    const result = await promisify(exec)(command, options).catch(() => undefined);
    if (!result?.stdout.trim()) throw new Error("the command in your settings that prints the key failed");
    latest = { key: result.stdout.trim(), at: Date.now() };
    return latest.key;
  };
}
