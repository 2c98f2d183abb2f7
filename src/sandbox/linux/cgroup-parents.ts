// Finds the cgroups in which this process may make one for each run.
import {
  accessSync,
  constants,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../errors.js";
import { isAlive } from "../host/processes.js";

export interface CgroupParents {
  version: 1 | 2;
  memory: string;
  pids: string;
  /** The unit of the user's own systemd, if the groups go there and only the system's can move a process into it. */
  unit?: string;
}

/** In a delegated group, the child that holds the processes which were in the group itself. */
const HOST_GROUP = "cordon-host";
/** Other processes may fork, or give the group back, while it is being divided. */
const DIVIDING_TRIES = 5;

/** "r+" never creates a file, so a missing controller is an error and not a limit that nothing enforces. */
export const writeSetting = (path: string, value: string | number): void =>
  writeFileSync(path, String(value), { flag: "r+" });

const succeeds = (work: () => void): boolean =>
  orUndefined(() => {
    work();
    return true;
  }) === true;

/** Version 2 moves a process only for someone who may write to this file of the two groups' common parent. */
const isOurs = (group: string): boolean =>
  succeeds(() => accessSync(join(group, "cgroup.procs"), constants.W_OK));

function enableControllers(group: string): void {
  const file = join(group, "cgroup.subtree_control");
  if (!/\bmemory\b.*\bpids\b/.test(readFileSync(file, "utf8"))) writeSetting(file, "+memory +pids");
}

function moveProcesses(from: string, to: string): void {
  for (const pid of readFileSync(join(from, "cgroup.procs"), "utf8").match(/\d+/g) ?? [])
    succeeds(() => writeSetting(join(to, "cgroup.procs"), pid));
}

/** Removes the groups in `parent` whose owners have ended. One that still holds a process stays for a later sweep. */
function sweepAbandoned(parent: string, hasEnded = (pid: number) => !isAlive(pid)): void {
  for (const name of orUndefined(() => readdirSync(parent)) ?? []) {
    const [, owner, kind] = /^cordon-(\d+)-(\d+|runs)$/.exec(name) ?? [];
    if (!owner || !hasEnded(Number(owner))) continue;
    if (kind === "runs") sweepAbandoned(join(parent, name), hasEnded);
    succeeds(() => rmdirSync(join(parent, name)));
  }
}

/**
 * systemd cannot start a unit's next command in a group that is divided. The kernel refuses the first step while
 * another Cordon has its runs' group there, and the last one to end then does this.
 */
function reunite(group: string): void {
  sweepAbandoned(group, (pid) => pid === process.pid || !isAlive(pid));
  succeeds(() => {
    writeSetting(join(group, "cgroup.subtree_control"), "-memory -pids");
    moveProcesses(join(group, HOST_GROUP), group);
    rmdirSync(join(group, HOST_GROUP));
  });
}

/** Moves a delegated group's processes into one child, and gives another child for this process's runs. */
function divide(group: string): string | undefined {
  const [host, runs] = [join(group, HOST_GROUP), join(group, `cordon-${process.pid}-runs`)];
  if (!/\bmemory\b.*\bpids\b/.test(readFileSync(join(group, "cgroup.controllers"), "utf8"))) return undefined;
  process.once("exit", () => reunite(group));
  const attempt = (): void => {
    for (const child of [host, runs]) mkdirSync(child, { recursive: true });
    moveProcesses(group, host);
    enableControllers(group);
    enableControllers(runs);
  };
  for (let tries = 0; tries < DIVIDING_TRIES; tries++) if (succeeds(attempt)) return runs;
  return undefined;
}

/** Version 2 limits no child of a group that holds processes, so the runs' groups cannot simply go in our own. */
function unifiedParent(own: string): { parent?: string; unit?: string } {
  const above = dirname(own);
  if (basename(own) === HOST_GROUP) return { parent: divide(above) };
  // For root and in a desktop's terminal, they go beside it.
  const beside = isOurs(above) ? above : process.getuid?.() === 0 && own;
  if (beside) return { parent: succeeds(() => enableControllers(beside)) ? beside : undefined };
  // This is a unit with Delegate=yes.
  if (isOurs(own)) return { parent: divide(own) };
  // A login's group is root's. Cordon stays in it, since that is what lets a command outlive the login.
  const unit = `user@${process.getuid?.()}.service`;
  const isLogin = /^session-.+\.scope$/.test(basename(own));
  return isLogin && isOurs(join(above, unit)) ? { parent: join(above, unit), unit } : {};
}

/** Takes the text of `/proc/self/cgroup`, and makes ready what it returns. */
export function prepareCgroupParents(
  membership: string,
  mount = "/sys/fs/cgroup",
): CgroupParents | undefined {
  const own = (controller: string): string | undefined =>
    new RegExp(`^\\d+:${controller}:(/.*)$`, "m").exec(membership)?.[1];
  const [memory, pids, unified] = [own("memory"), own("pids"), own("")];
  const { parent, unit } = unified && !memory ? unifiedParent(join(mount, unified)) : {};
  const parents: CgroupParents | undefined =
    memory && pids
      ? { version: 1, memory: join(mount, "memory", memory), pids: join(mount, "pids", pids) }
      : parent === undefined
        ? undefined
        : { version: 2, memory: parent, pids: parent, unit };
  for (const folder of new Set(parents && [parents.memory, parents.pids])) sweepAbandoned(folder);
  return parents;
}
