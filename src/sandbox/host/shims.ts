// Finds the interpreter behind a version manager's shim. Asking one takes about 100 ms, so answers are kept.

import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { replaceFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import type { Host } from "../request.js";
import { belongsToProject, pathFolders } from "./programs.js";

const SHIM_TIMEOUT_MS = 15_000;
const MAX_SHIM_BYTES = 16_384;
const CHOOSING_VARIABLE = /^(_?PYENV_|ASDF_|PATH$|HOME$)/;

/** A project's `.python-version`, if it is a plain name. A path there would make the shim run the project's code. */
function pinnedVersion(folder: string): string | undefined {
  const file = join(folder, ".python-version");
  if (lstatSync(file, { throwIfNoEntry: false })?.isFile())
    return /^\w[\w.-]*$/m.exec(readFileSync(file, "utf8"))?.[0];
  return folder === dirname(folder) ? undefined : pinnedVersion(dirname(folder));
}

/** The files and folders by which a shim chooses when run in `/`. Known for pyenv and asdf only. */
function choosingPaths(shim: string, env: NodeJS.ProcessEnv, userHome: string): string[] | undefined {
  const text = statSync(shim).size <= MAX_SHIM_BYTES ? readFileSync(shim, "utf8") : "";
  const pyenv = /^export PYENV_ROOT="(\/[^"$]*)"$/m.exec(text)?.[1];
  if (pyenv) {
    const own = ["version", "versions", "plugins", "libexec"].map((name) => join(pyenv, name));
    return [...own, resolve("/", env.PYENV_DIR ?? "", ".python-version"), "/.python-version"];
  }
  if (!/^# asdf-plugin: python /m.test(text)) return undefined;
  const versions =
    env.ASDF_TOOL_VERSIONS_FILENAME ?? env.ASDF_DEFAULT_TOOL_VERSIONS_FILENAME ?? ".tool-versions";
  return [
    join(dirname(dirname(shim)), "installs/python"),
    resolve("/", env.ASDF_CONFIG_FILE ?? join(userHome, ".asdfrc")),
    ...["/", userHome].flatMap((folder) => [resolve(folder, versions), join(folder, ".python-version")]),
  ];
}

function stamp(path: string): string {
  if (!existsSync(path)) return "";
  const { ino, size, ctimeMs } = statSync(path);
  return `${ino} ${size} ${ctimeMs}`;
}

/** Where the answer is kept. The name changes with anything that the answer depends on. */
function answerFile(shim: string, env: NodeJS.ProcessEnv, host: Host): string | undefined {
  const paths = choosingPaths(shim, env, host.userHome);
  if (paths === undefined) return undefined;
  const variables = Object.entries(env).filter(([name]) => CHOOSING_VARIABLE.test(name));
  // The version named `system` is the next one on PATH.
  const onPath = pathFolders(env).map((folder) => join(folder, basename(shim)));
  const inputs = JSON.stringify([shim, variables.sort(), [shim, ...paths, ...onPath].map(stamp)]);
  return join(host.cordonHome, "shims", hash("sha256", inputs));
}

async function ask(shim: string, env: NodeJS.ProcessEnv): Promise<string> {
  try {
    const question = ["-I", "-S", "-c", "import sys; print(sys.executable)"];
    const options = { cwd: "/", env, timeout: SHIM_TIMEOUT_MS };
    return (await promisify(execFile)(shim, question, options)).stdout.trim();
  } catch (cause) {
    throw new CordonError("REQUIREMENT_MISSING", `${shim} does not start a Python interpreter.`, {
      fix: "Make `python3 --version` work in this folder.",
      cause,
    });
  }
}

/** Asks a shim (pyenv, asdf, mise) which interpreter it stands for, away from the project. */
export async function followShim(shim: string, host: Host): Promise<string> {
  const env = {
    ...host.env,
    PYENV_VERSION: host.env.PYENV_VERSION ?? pinnedVersion(host.project),
    PATH: pathFolders(host.env)
      .filter((folder) => !belongsToProject(folder, host))
      .join(delimiter),
  };
  const file = answerFile(shim, env, host);
  if (file === undefined) return ask(shim, env);
  const known = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (existsSync(known)) return known;

  const program = await ask(shim, env);
  replaceFile(file, program);
  return program;
}
