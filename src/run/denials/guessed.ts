// The kernel does not say what it refused, so for a failed run Cordon reads the error output.
// That text is the skill's own: a guess may suggest a command, and never acts on one.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { isWithin, maskedPrograms } from "../../policy/index.js";
import {
  findProgram,
  type Host,
  isNeverReadable,
  isVisible,
  pathFolders,
  SANDBOX,
  type SandboxPlan,
  type SandboxRun,
} from "../../sandbox/index.js";
import { guessedNetworkDenials } from "./network.js";
import { allowLine, type Denial, type Ended, limitDenial, programDenial } from "./observed.js";

const TAIL_CHARACTERS = 16_000;
const MAX_LINE = 1_000;

interface Scene extends Ended {
  plan: SandboxPlan;
  host: Host;
  layerMode?: SandboxRun["layerMode"];
}

const captures = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].flatMap((match) => match.slice(1).find(Boolean) ?? []);

/** Quoted names, and the `tool: PATH: reason` form of shell tools. A shell puts a line number before the path. */
const namesIn = (line: string): string[] =>
  captures(
    line,
    /['‘"]([^'’"\0]+)['’"]|(?:: |cannot (?:create|open) )(?!cannot |\[Errno |(?:line )?\d+: .*: )([^:'‘"\0]+)(?=: )/g,
  );

export function pathDenial(scene: Scene, name: string, access: "read" | "write"): Denial | undefined {
  const { plan, host, permissions } = scene;
  const path = resolve(host.cwd, name.replace(`${plan.env.HOME}/`, `${host.userHome}/`));
  const inProject = isWithin(path, host.project);
  if (access === "read" && (!existsSync(path) || isVisible(plan.mounts, path))) return undefined;
  if (isNeverReadable(path, host)) {
    return {
      kind: access,
      target: path,
      fix: "This path is never visible in a sandbox. Share a copy of what is needed.",
    };
  }
  const folder = existsSync(path) && statSync(path).isDirectory() ? path : dirname(path);
  if (access === "write" && (!existsSync(folder) || folder === "/")) return undefined;
  if (access === "write" && inProject && permissions.filesystem === "write") return undefined;
  const wholeWorkspace =
    inProject && (access === "write" || (permissions.filesystem === "none" && !name.startsWith("/")));
  const permission = wholeWorkspace
    ? `filesystem=${access}`
    : `${access}=${access === "write" ? folder : path}`;
  return { kind: access, target: path, fix: allowLine(scene, permission) };
}

function programDenials(scene: Scene, line: string): (Denial | undefined)[] {
  const installed = (name: string): boolean =>
    findProgram(basename(name), pathFolders(scene.host.env)) !== undefined;
  const names = [...namesIn(line), ...captures(line, /spawn(?:Sync)? (\S+)/g)].filter(installed);
  if (scene.permissions.execute === false && /spawn E|socket|AF_UNIX/.test(line))
    names.push("a program or socket");
  const masked = maskedPrograms(scene.permissions.execute, scene.level);
  return names
    .filter((name) => /EPERM|not permitted/.test(line) || masked.includes(basename(name)))
    .map((name) => programDenial(scene, name));
}

const copyModeDenial = (target: string): Denial => ({
  kind: "write",
  target,
  fix: "CORDON_WORKSPACE_MODE=copy cordon …",
});

/** An overlay cannot rename an existing folder. A rename from one mount to another fails in a copy too. */
function renameDenial({ plan, host, layerMode }: Scene, line: string): Denial | undefined {
  if (layerMode === undefined || layerMode === "copy") return undefined;
  const paths = captures(line, /['‘"]([^'’"\0]+)['’"]/g).map((name) => resolve(host.cwd, name));
  const isInOneLayer = plan.mounts.some(
    (mount) => mount.kind === "layer" && paths.every((path) => isWithin(path, mount.path)),
  );
  return isInOneLayer ? copyModeDenial(`a new name for ${paths[0] ?? "a folder"}`) : undefined;
}

const CLUES: [RegExp, (scene: Scene, line: string) => (Denial | undefined)[]][] = [
  [
    /Read-only file system|EROFS/,
    (scene, line) => namesIn(line).map((name) => pathDenial(scene, name, "write")),
  ],
  [
    new RegExp(
      `No such file|ENOENT|Directory nonexistent|Permission denied|EACCES${SANDBOX.refusesWithEperm ? "|EPERM|not permitted" : ""}`,
    ),
    (scene, line) =>
      namesIn(line).map((name) => {
        const absent =
          name.startsWith("/") && !existsSync(name) && !isVisible(scene.plan.mounts, dirname(name));
        return pathDenial(scene, name, absent ? "write" : "read");
      }),
  ],
  [/EPERM|Operation not permitted|Permission denied|EACCES|not found/, programDenials],
  [
    /KeyError|unbound variable|not set|missing|required|undefined/i,
    (scene, line) =>
      captures(line, /\b([A-Z][A-Z0-9_]{2,})\b/g)
        .filter((name) => name in scene.host.env && !(name in scene.plan.env))
        .map((name) => ({ kind: "env", target: name, fix: allowLine(scene, `env=${name}`) })),
  ],
  [/File too large|EFBIG|File size limit/, (scene) => [limitDenial(scene, "fileMb")]],
  [
    /No space left|ENOSPC/,
    (scene) => [
      limitDenial(scene, scene.plan.limits.memoryMb < scene.plan.limits.diskMb ? "memoryMb" : "diskMb"),
    ],
  ],
  [
    /Resource temporarily unavailable|start new thread|Cannot fork|EAGAIN/,
    (scene) => [limitDenial(scene, "processes")],
  ],
  [
    /Value too large for defined data type|EOVERFLOW/,
    () => [copyModeDenial("a file of another owner or group")],
  ],
  [/cross-device link/i, (scene, line) => [renameDenial(scene, line)]],
];

export function guessedDenials(
  run: Ended,
  plan: SandboxPlan,
  host: Host,
  layerMode?: Scene["layerMode"],
): Denial[] {
  const scene = { ...run, plan, host, layerMode };
  const { stderr, unstartable } = run.outcome;
  const lines = stderr
    .slice(-TAIL_CHARACTERS)
    .split("\n")
    .map((line) => line.slice(0, MAX_LINE));
  const program = run.command[0] ?? "";
  const outOfView =
    unstartable === "ENOENT" ? (findProgram(program, pathFolders(host.env)) ?? program) : undefined;
  return [
    ...(outOfView ? [pathDenial(scene, outOfView, "read")] : []),
    ...guessedNetworkDenials(run),
    ...lines.flatMap((line) =>
      CLUES.flatMap(([clue, explain]) => (clue.test(line) ? explain(scene, line) : [])),
    ),
  ].flatMap((denial): Denial[] => (denial ? [{ ...denial, guess: true }] : []));
}
