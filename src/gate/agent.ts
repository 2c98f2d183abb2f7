// The gate's load step for `cordon agent`: what an agent asks for, and who holds the answer.
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { approvedFor, type Caller, type Concern, currentSettings } from "../consent/index.js";
import { CordonError, orUndefined, shellWord } from "../errors.js";
import { hashJson } from "../hash.js";
import { AGENT, addPermissions, isWithin, type PermissionPatch } from "../policy/index.js";
import {
  type AgentStreams,
  type AgentWorkload,
  type CallOptions,
  programPart,
  type Services,
  type StartPart,
} from "../run/index.js";
import { SANDBOX } from "../sandbox/index.js";
import { remoteHosts } from "./agent-remotes.js";

const PREFIX = "agent:";
const NAME = /^\w[\w.+-]{0,63}$/;

export interface AgentCall extends CallOptions {
  skill?: undefined;
  /** The agent program, such as `claude`. Without it, `command` is the whole command. */
  name?: string;
  /** With a `name`, the arguments that follow it. */
  command: string[];
  streams: AgentStreams;
}

/** What is known about one agent program. */
interface AgentProgram {
  name: string;
  command: string[];
  /** What it needs beyond what every agent gets. The person is asked about this too. */
  asks: PermissionPatch;
  parts: StartPart[];
}

/** Approvals and allowances are stored for an agent in one project as they are for a skill in its folder. */
export function agentSubject(name: string, project: string) {
  const root = `${PREFIX}${name}:${project}`;
  return { skill: { name: PREFIX + name, root }, digest: `sha256:${hashJson([root])}` };
}

/** The agent that `cordon allow` and `cordon revoke` mean by `agent:NAME`, or nothing for any other reference. */
export function agentNamedBy(reference: string, { project }: Caller) {
  const name = reference.startsWith(PREFIX) ? reference.slice(PREFIX.length) : "";
  return NAME.test(name) ? agentSubject(name, project) : undefined;
}

async function programOf(
  { cordonHome }: Services,
  caller: Caller,
  { name, command }: AgentCall,
): Promise<AgentProgram> {
  const words = name === undefined ? command : [name, ...command];
  if (!words[0]) {
    throw new CordonError("BAD_INPUT", "There is no agent to run.", {
      fix: "cordon agent claude, or: cordon agent -- COMMAND…",
    });
  }
  const own = basename(words[0]);
  const { setUpAgent } = await import("../agents/index.js");
  const { env, userHome, project, cwd } = caller;
  const setup = await setUpAgent({ env, userHome, cordonHome, project, cwd }, name, command);
  return {
    name: NAME.test(own) ? own : "command",
    command: setup.command,
    asks: { network: setup.hosts },
    parts: [programPart(setup)],
  };
}

/** What a person accepts for an agent besides its permissions. */
export const agentConcern = (): Concern =>
  SANDBOX.canStayUp
    ? {
        id: "agent:live",
        text: "It writes straight to the project, and its servers are published on localhost",
      }
    : {
        id: "agent:seatbelt",
        text: "On macOS this is untried. It works in a copy of the project, whose changes arrive when it exits, and it cannot start a server",
      };

/** Refuses, before anyone is asked, an agent that would have no sandbox, or all of the user's files in it. */
export function checkAgentPlace({ project, userHome }: Caller, level: number): void {
  if (level === 1) {
    throw new CordonError("BAD_INPUT", "An agent cannot run at level 1, which has no sandbox.", {
      fix: "CORDON_SANDBOX_LEVEL=3 cordon agent …",
    });
  }
  if (isWithin(orUndefined(() => realpathSync.native(userHome)) ?? userHome, project)) {
    throw new CordonError(
      "PROTECTED_PATH",
      `An agent cannot work in ${project}: it holds your private files.`,
      {
        fix: "Change to a project's folder, or to a new one, and start the agent there.",
      },
    );
  }
}

/** An agent can add a remote, so one counts only if a person saw it in the first question. */
async function remotesFor(
  services: Services,
  caller: Caller,
  call: AgentCall,
  digest: string,
): Promise<string[]> {
  const hosts = remoteHosts(caller.project);
  if (hosts.length === 0) return hosts;
  const { items, concerns } = await approvedFor(services.store, { digest });
  const { settings } = await currentSettings(services, caller, call);
  if (!concerns.includes(agentConcern().id) && !settings.yes) return hosts;
  return hosts.filter((host) => items.some(({ key, value }) => key === "network" && value === host));
}

export async function agentWorkload(
  services: Services,
  caller: Caller,
  call: AgentCall,
  more: StartPart[] = [],
): Promise<AgentWorkload> {
  const { name, command, asks, parts } = await programOf(services, caller, call);
  const { skill: holder, digest } = agentSubject(name, caller.project);
  return {
    ...{ kind: "agent", name, holder, digest, command, reference: holder.name },
    title: `The agent ${name}`,
    action: command.map(shellWord).join(" "),
    asks: [{ network: await remotesFor(services, caller, call, digest) }, asks].reduce(addPermissions, AGENT),
    streams: call.streams,
    parts: [...parts, ...more],
  };
}
