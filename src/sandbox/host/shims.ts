// Finds the program behind a version manager's shim. Asking one takes about 100 ms, so answers are kept.

import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, lstatSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { promisify } from "node:util";
import { isProgram, replaceFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import type { Host } from "../request.js";
import { belongsToProject, findHostProgram, pathFolders, pathOutsideProject } from "./programs.js";

/** @limit Waiting for a version manager to name a program */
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

const textOf = (shim: string): string =>
  statSync(shim).size <= MAX_SHIM_BYTES ? readFileSync(shim, "utf8") : "";

/** The files and folders by which a shim chooses when run in `/`. Known for pyenv and asdf only. */
function choosingPaths(shim: string, env: NodeJS.ProcessEnv, userHome: string): string[] | undefined {
  const text = textOf(shim);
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

/**
 * Where the answer is kept. The name changes with anything that the answer depends on.
 * @stores shims/ The programs that pyenv's and asdf's shims stand for.
 */
function answerFile(shim: string, env: NodeJS.ProcessEnv, host: Host): string | undefined {
  const paths = choosingPaths(shim, env, host.userHome);
  if (paths === undefined) return undefined;
  const variables = Object.entries(env).filter(([name]) => CHOOSING_VARIABLE.test(name));
  // The version named `system` is the next one on PATH.
  const onPath = pathFolders(env).map((folder) => join(folder, basename(shim)));
  const inputs = JSON.stringify([shim, variables.sort(), [shim, ...paths, ...onPath].map(stamp)]);
  return join(host.cordonHome, "shims", hash("sha256", inputs));
}

/** Runs a command that prints a program's path, away from the project. */
async function ask(shim: string, [asked = "", ...question]: string[], host: Host): Promise<string> {
  // A manager that is asked directly must be told where it is installed, as its shim would tell it.
  const [, rootVariable, root] = /^export ([A-Z]+_ROOT)="(\/[^"$]*)"$/m.exec(textOf(shim)) ?? [];
  const env = {
    ...host.env,
    ...(rootVariable && { [rootVariable]: root }),
    PYENV_VERSION: host.env.PYENV_VERSION ?? pinnedVersion(host.project),
    PATH: pathOutsideProject(host),
  };
  const file = answerFile(shim, env, host);
  const known = file && existsSync(file) ? readFileSync(file, "utf8") : "";
  if (existsSync(known)) return known;

  const options = { cwd: "/", env, timeout: SHIM_TIMEOUT_MS };
  const program = (await promisify(execFile)(asked, question, options)).stdout.trim();
  if (file) replaceFile(file, program);
  return program;
}

/** Asks a shim (pyenv, asdf, mise) which interpreter it stands for. */
export async function followShim(shim: string, host: Host): Promise<string> {
  try {
    return await ask(shim, [shim, "-I", "-S", "-c", "import sys; print(sys.executable)"], host);
  } catch (cause) {
    throw new CordonError("REQUIREMENT_MISSING", `${shim} does not start a Python interpreter.`, {
      fix: "Make `python3 --version` work in this folder.",
      cause,
    });
  }
}

/** The version manager that made a shim: mise, Volta, asdf, or one of the family of pyenv and rbenv. */
function managerOf(shim: string, host: Host): string | undefined {
  const real = realpathSync.native(shim);
  if (basename(real) === "volta-shim") return join(dirname(real), "volta");
  if (basename(dirname(shim)) !== "shims") return undefined;
  if (basename(real) === "mise") return real;
  const manager = /^exec "?((?:\/[^"\n]*\/)?(?:asdf|[a-z]+env))"? exec /m.exec(textOf(shim))?.[1];
  return manager && (isAbsolute(manager) ? manager : findHostProgram(manager, host));
}

/** The program that a shim stands for. Its manager is asked, so the program itself never runs outside a sandbox. */
export async function programBehindShim(shim: string, host: Host): Promise<string | undefined> {
  const manager = managerOf(shim, host);
  if (manager === undefined || belongsToProject(manager, host)) return undefined;
  // It fails for a program that the chosen version lacks, as the shim itself then does.
  const program = await ask(shim, [manager, "which", basename(shim)], host).catch(() => "");
  return isAbsolute(program) && isProgram(program) ? program : undefined;
}
