// What the gate does besides for a request from inside an agent's sandbox, or on a connection that is tied to an agent.
import { constants } from "node:fs";
import { open, readlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { Readable } from "node:stream";
import type { LoadedSettings } from "../config/index.js";
import { type Caller, type ParentRun, requestAllowances, requirePerson, tiedName } from "../consent/index.js";
import { CordonError, shellWord } from "../errors.js";
import { isWithin, type LimitName, writesHost } from "../policy/index.js";
import type { Authorization, Services, Workload } from "../run/index.js";
import type { RunRequest } from "./load.js";

const VARIABLE = /^[A-Z_]+$/;
const LIMIT_FLAGS = new Map<string, LimitName>([
  ["--timeout", "timeoutSeconds"],
  ["--max-memory", "memoryMb"],
]);

/**
 * The request with the agent and the task of its connection. An agent's `--yes` is dropped, so it leaves a request. If
 * the agent may only read, a skill's changes wait for `cordon apply`.
 */
export function tiedRequest<Request extends RunRequest>(caller: Caller, request: Request): Request {
  if (caller.agent === undefined && caller.task === undefined) return request;
  const { call } = request;
  const tied = {
    agent: tiedName(caller, "agent", call.agent),
    taskId: tiedName(caller, "task", call.taskId),
  };
  const inside = caller.parent && { yes: false, dryRun: call.dryRun || caller.parent.isReadOnly };
  return { ...request, call: { ...call, ...tied, ...inside } };
}

/** A skill is shown no more of the project than the agent is, even if the settings have been loosened meanwhile. */
export function atParentsLevel({ parent }: Caller, loaded: LoadedSettings): LoadedSettings {
  if (parent === undefined || loaded.settings.level >= parent.level) return loaded;
  return { ...loaded, settings: { ...loaded.settings, level: parent.level } };
}

/** Refuses the agent's loosening flags. Those that a skill can be allowed for good become a request for that. */
export async function refuseLoosening(
  services: Services,
  caller: Caller,
  { loaded, workload }: { loaded: LoadedSettings; workload: Workload },
  given: string[],
): Promise<void> {
  // The variables are the person's own.
  const flags = loaded.loosenedBy.filter((origin) => !VARIABLE.test(origin));
  await requirePerson(
    services,
    caller,
    flags.filter((flag) => !LIMIT_FLAGS.has(flag)),
    loaded,
  );
  const limits = [...LIMIT_FLAGS].flatMap(([flag, name]) =>
    flags.includes(flag) ? `${name}=${loaded.settings.limits[name]}` : [],
  );
  const wanted = [...given, ...limits];
  const { skill, digest } = workload;
  if (skill && wanted.length > 0)
    throw await requestAllowances(
      services,
      caller,
      { name: skill.name, reference: skill.path, digest },
      wanted,
    );
  await requirePerson(services, caller, wanted, loaded);
}

type Sibling = Pick<Authorization, "id" | "workload" | "host" | "permissions">;

/** A path is mounted a moment after it is checked, and the agent must not be able to make it a link in between. */
function checkMountsFixed(parent: ParentRun, { workload, host: { project }, permissions }: Sibling): void {
  const { filesystem, read, write } = permissions;
  const writable = [...(filesystem === "write" ? [project] : []), ...write];
  const readable = [...(filesystem === "read" ? [project] : []), ...read, ...writable];
  const mounted = (paths: string[], all: string[]) =>
    paths.filter((path) => path !== project && !all.some((other) => other !== path && isWithin(path, other)));
  const loose = [...mounted(write, writable), ...mounted(read, readable)].find(
    (path) => parent.canChange(dirname(path)) && parent.canChange(path),
  );
  if (loose === undefined) return;
  const access = write.includes(loose) ? "write" : "read";
  const wider = isWithin(loose, project) ? `filesystem=${access}` : `${access}=${dirname(loose)}`;
  const message = `Nothing was run: the skill is allowed ${loose}, which the agent could replace with a link.`;
  throw new CordonError("PROTECTED_PATH", message, {
    fix: `Ask the user to run: cordon allow ${shellWord(workload.reference ?? "SKILL")} ${shellWord(wider)}`,
  });
}

/** The last step before an approved run starts beside an agent. */
export async function admitSibling(parent: ParentRun, sibling: Sibling): Promise<void> {
  checkMountsFixed(parent, sibling);
  if (writesHost(sibling.permissions)) await parent.saved();
  if (sibling.permissions.serve) parent.servers.add(sibling.id);
}

/** Opens a regular file as the agent names it, if the agent can read it too. What was opened is checked, and not its name. */
export async function openAsParent(parent: ParentRun, path: string): Promise<Readable | undefined> {
  const isInOwnTmp = isWithin(path, "/tmp") && !parent.sees(path);
  const named = isInOwnTmp ? join(parent.tmp, relative("/tmp", path)) : path;
  const file = await open(named, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY).catch(
    () => {},
  );
  if (!file) return undefined;
  const real = await readlink(`/proc/self/fd/${file.fd}`);
  const isInView = parent.sees(real) || isWithin(real, parent.tmp);
  if (isInView && (await file.stat()).isFile()) return file.createReadStream();
  await file.close();
  return undefined;
}
