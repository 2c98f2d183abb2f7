// The plan's command as it must be written with no mounts, and the files that starting it executes.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { findProgram, shebangOf } from "../host/programs.js";
import { coveringMount, isVisible, type Mount, type SandboxPlan } from "../plan.js";
import { locate, STAND_INS, type View } from "./view.js";

export interface Command {
  words: string[];
  cwd: string;
  env: Record<string, string>;
  /** Real paths. */
  executables: string[];
  /** Why it cannot start. */
  unstartable?: "ENOENT" | "EACCES";
}

const MAX_INTERPRETERS = 4;
const SEARCH_PATHS = ["PATH", "PYTHONPATH", "NODE_PATH"];
/** Only found by looking upwards from a script, which works in the view as it is. As text, it is a pattern. */
const NEVER_NAMED = "/node_modules";

const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Each mount's real path, by that and by the name that people use for one behind the links `/tmp` and `/var`. */
const spellings = (mounts: Mount[]): Map<string, string> =>
  new Map(
    mounts.flatMap(({ path }) => [
      [path, path],
      [path.replace(/^\/private(?=\/(tmp|var)\/)/, ""), path],
    ]),
  );

/** Points every path in a text that starts with a mount at that mount's place, as in a shell's `-c` line. */
function relocator(plan: SandboxPlan, view: View): (text: string) => string {
  const real = spellings(plan.mounts);
  const paths = [...real.keys()]
    .filter((path) => path !== NEVER_NAMED)
    .sort((a, b) => b.length - a.length)
    .map(literally);
  const pattern = new RegExp(
    `(?<=^|[\\s"'=<>(;|&])(?:/run/cordon/[^\\s"']*|${paths.join("|")})(?=$|[/\\s"';|&<>)])`,
    "g",
  );
  return (text) => text.replace(pattern, (path) => locate(real.get(path) ?? path, plan, view));
}

/** In a tool's input, points each string that is a path in a copied folder at the copy. */
export function relocateInput(json: string, { mounts }: SandboxPlan, view: View): string {
  const copied = mounts.filter((mount) => mount.kind === "layer" && mount.changes !== "drop");
  if (copied.length === 0) return json;
  const inJson = (path: string): string => JSON.stringify(path).slice(1, -1);
  const real = new Map([...spellings(copied)].map(([name, path]) => [inJson(name), inJson(path)]));
  const pattern = new RegExp(`(?<=[[:,] ?")(?:${[...real.keys()].map(literally).join("|")})(?=["/])`, "g");
  return json.replace(pattern, (name) => view.alias + real.get(name));
}

/** Several of macOS's interpreters are small programs that replace themselves with the real one. */
function handsOverTo(program: string): string[] {
  const [folder, name] = [dirname(program), basename(program)];
  if (/^python/i.test(name)) return [join(folder, "../Resources/Python.app/Contents/MacOS/Python")];
  if (program === "/bin/sh") return ["/private/var/select/sh", "/bin/bash"];
  if (program !== "/usr/bin/perl") return [];
  return readdirSync(folder).flatMap((other) => (/^perl5[\d.]+$/.test(other) ? join(folder, other) : []));
}

function executablesOf(program: string, depth = 0): string[] {
  if (depth > MAX_INTERPRETERS || !existsSync(program) || !statSync(program).isFile()) return [];
  const real = realpathSync.native(program);
  const next = [shebangOf(real).slice(0, 1), handsOverTo(real)].flat();
  return [real, ...next.flatMap((other) => executablesOf(other, depth + 1))];
}

export function commandFor(plan: SandboxPlan, view: View): Command {
  const place = (path: string): string => locate(path, plan, view);
  const relocate = relocator(plan, view);
  const env = Object.fromEntries(
    Object.entries(plan.env).map(([name, value]) => [
      name,
      SEARCH_PATHS.includes(name) ? value.split(":").map(place).join(":") : relocate(value),
    ]),
  );
  if (plan.programs) {
    env.PATH = `${view.alias}${STAND_INS}:${env.PATH}`;
    // zsh keeps its here-documents by this, and not by TMPDIR.
    env.TMPPREFIX = `${env.TMPDIR}/zsh`;
  }
  const [name = "", ...rest] = plan.command;
  const cwd = place(plan.cwd);
  const named = resolve(plan.cwd, name);
  const inSight = place(named) !== named || isVisible(plan.mounts, named) || isMasked(named, plan);
  const program = name.includes("/")
    ? inSight && existsSync(place(named)) && place(named)
    : findProgram(name, env.PATH?.split(":") ?? []);
  if (!program) return { words: [], cwd, env, executables: [], unstartable: "ENOENT" };
  if (!findProgram(program, ["/"]) || isMasked(realpathSync.native(program), plan))
    return { words: [], cwd, env, executables: [], unstartable: "EACCES" };
  const executables = plan.programs ? [] : executablesOf(program);
  return { words: [program, ...rest.map(relocate)], cwd, env, executables };
}

function isMasked(path: string, { mounts }: SandboxPlan): boolean {
  const mount = coveringMount(mounts, path);
  return mount?.kind === "hide" && !mount.folder;
}
