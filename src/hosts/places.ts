// Where a command runs, and the paths that its words name there.
import { type Dirent, existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { builtFile, findProject, homeFolders } from "../api/early.js";
import type { InsideAgent } from "../api/index.js";
import type { HomeFolders } from "../config/home-folders.js";

/** @limit Checking a call; it is then blocked */
const MAX_CHECK_MS = 10_000;

export interface Places extends HomeFolders {
  env: NodeJS.ProcessEnv;
  cwd: string;
  /** The project of the folder that the agent program was started in. */
  project: string;
  /** Folders of skills that only this agent program knows of. */
  moreSkillFolders?: string[];
  /** The agent program's name for the present conversation. */
  session?: string;
  /** Present when the hook is called from inside `cordon agent`, and runs in its supervisor. */
  inside?: InsideAgent;
  /** The script of this Cordon's command. */
  cli: string;
  /** When, in seconds of `process.uptime`, the hook gives up and blocks. A host that gives up first lets the call go. */
  deadline: number;
}

/**
 * With `inside`, these are for a hook in an agent's supervisor. There the project is the run's own, whatever the
 * payload or a new `.git` says, because it decides which programs are safe to start outside the sandbox.
 */
export function placesFor(env: NodeJS.ProcessEnv, cwd: string, start = cwd, inside?: InsideAgent): Places {
  const folders = homeFolders(env);
  const projectOfStart = (): string => {
    const real = realPath(resolve(start));
    // If the agent has deleted that folder, its other commands must still run.
    return existsSync(real) ? findProject(real, folders.userHome, env) : real;
  };
  return {
    ...folders,
    env,
    cwd,
    inside,
    project: inside?.project ?? projectOfStart(),
    cli: builtFile("cli.js"),
    deadline: process.uptime() + MAX_CHECK_MS / 1000,
  };
}

/** Where tickets and loaded skills are noted. An agent inside Cordon has its own, and can use nobody else's. */
export const notesFolder = ({ inside, cordonHome }: Places): string => inside?.notes ?? cordonHome;

export const withHome = (text: string, { userHome }: Places): string =>
  text.replace(/(?<=^|^[\w-]+=)~(?=\/|$)/, () => userHome);

/** Fills in `~` and the variables that are known. */
export function expand(text: string, places: Places): string {
  const lookUp = (name: string) =>
    name === "HOME" ? places.userHome : name === "PWD" ? places.cwd : places.env[name];
  return withHome(text, places).replace(
    /\$(?:\{(\w+)\}|(\w+))/g,
    (whole, braced, bare) => lookUp(braced ?? bare) ?? whole,
  );
}

/** Follows the links in as much of an absolute path as exists. */
export function realPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  const steps = path.split("/");
  const firstSteps = (count: number) => steps.slice(0, count).join("/") || "/";
  // Usually only the last step is missing.
  const known = existsSync(firstSteps(steps.length - 1))
    ? steps.length - 1
    : steps.findIndex((_, index) => !existsSync(firstSteps(index + 1)));
  return join(realpathSync.native(firstSteps(known)), ...steps.slice(known));
}

const MAX_PATH_CHARACTERS = 4096;

/** Every path that a word may name: itself, or a part such as an option's value or a string in code. */
export function* pathsIn(text: string, places: Places): Generator<string> {
  const parts = text.split(/[\s'"`=:,;()<>|&@]+/).filter((part) => part.includes("/"));
  for (const part of new Set([text, ...parts])) {
    if (process.uptime() > places.deadline) throw new Error("Checking it took too long. Put it in a file.");
    if (part === "" || part.length > MAX_PATH_CHARACTERS) continue;
    yield resolve(places.cwd, expand(part, places));
    // A skill that was added from a plugin still names itself this way, and only Cordon's sandbox sets the variable.
    const inPlugin = /^\$\{?CLAUDE_PLUGIN_ROOT\}?(\/skills\/.*)/.exec(part)?.[1];
    if (inPlugin) yield* [places.project, places.userHome].map((root) => join(root, ".agents", inPlugin));
  }
}

export const isInside = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** The places after this command, which differ if it is `cd`. */
export function placesAfter(words: { text: string }[], places: Places): Places {
  const [program, ...rest] = words.map(({ text }) => text);
  if (program !== "cd" && program !== "pushd") return places;
  const target = rest.find((word) => !word.startsWith("-")) ?? "~";
  return { ...places, cwd: resolve(places.cwd, expand(target, places)) };
}

/** Each of a line's commands, with the places in which it runs. */
export function* withPlaces<Command extends { words: { text: string }[] }>(
  commands: Command[],
  from: Places,
) {
  let places = from;
  for (const command of commands) {
    yield [command, places] as const;
    places = placesAfter(command.words, places);
  }
}

/** Nothing for what is not a readable folder. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** A skill's instructions. One that is missing or is no regular file must not keep the others from being looked at. */
export const textOrNothing = (file: string): string => {
  try {
    return statSync(file).isFile() ? readFileSync(file, "utf8") : "";
  } catch {
    return "";
  }
};
