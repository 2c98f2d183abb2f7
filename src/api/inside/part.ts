// The part of an agent's run that gives it a `cordon` command. The socket decides whose request each one is.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { builtFile } from "../../config/index.js";
import { type ParentRun, pendingRequests } from "../../consent/index.js";
import { type AgentRun, type StartPart, servingFile, servingRun, stopRuns } from "../../run/index.js";
import { type Addition, INSIDE, removeTree, SANDBOX } from "../../sandbox/index.js";
import { callerInside, type Opened } from "../open.js";
import type { InsideCommand } from "./connection.js";
import { parentRunOf, workingFolder } from "./parent-run.js";
import { listenIn } from "./socket.js";

/** `guest/cordon.pl` has this path too. */
const MOUNTED_AT = "/run/cordon/inside";
const MAX_LISTED_CHARACTERS = 200;

/** What the entry points know of the agent whose commands they serve. */
export interface InsideAgent extends Pick<ParentRun, "sees" | "canChange"> {
  name: string;
  task?: string;
  /** The agent program's command line, and the folder and variables with which the person started it. */
  command: string[];
  start: string;
  project: string;
  env: NodeJS.ProcessEnv;
  /** A folder out of the agent's view that ends with its run, for what its hook must remember. */
  notes: string;
}

/** More paths at which the client must be found, and the files and links by which agent programs find its hook and the skills. */
interface Setup {
  clients: string[];
  links: Record<string, string>;
  files: Record<string, string>;
}

/** What the `cordon` program supplies, since it alone puts the entry points together. */
export interface InsideServer<Api> {
  setup(agent: InsideAgent): Promise<Setup>;
  /** Gives the exit code. `open` is the only way to Cordon that the command may use. */
  run(
    command: InsideCommand,
    agent: InsideAgent,
    open: (channel: InsideChannel, cwd?: string) => Api,
  ): Promise<number>;
}

export type InsideChannel = "cli" | "mcp" | "hook";

function additionFor(folder: string, { clients, files, links }: Setup): Addition {
  mkdirSync(join(folder, "bin"), { recursive: true, mode: 0o700 });
  symlinkSync(join(INSIDE.guest, "cordon.pl"), join(folder, "bin/cordon"));
  return {
    mounts: [
      { kind: "read", path: MOUNTED_AT, source: folder },
      ...clients.map((path) => ({ kind: "read", path, source: builtFile("guest/cordon.pl") }) as const),
      ...Object.entries(links).map(([path, target]) => ({ kind: "link", path, target }) as const),
      ...Object.entries(files).map(([path, content]) => ({ kind: "file", path, content }) as const),
    ],
    searchPaths: { PATH: [join(MOUNTED_AT, "bin")] },
  };
}

async function warnOfRequests({ services, warn }: AgentRun, { requests }: ParentRun): Promise<void> {
  for (const { id, skill, action } of requests.size > 0 ? await pendingRequests(services) : []) {
    const what = skill ? `the skill ${skill.name}` : action.slice(0, MAX_LISTED_CHARACTERS);
    if (requests.has(id)) warn(`The agent left a request for ${what}. To review it: cordon approve ${id}`);
  }
}

export const insidePart =
  <Api>(server: InsideServer<Api>, apiOf: (opened: Opened) => Api): StartPart =>
  async (run) => {
    const { services, authorization, workload } = run;
    const { id, call, host } = authorization;
    // Under Seatbelt the agent works in a copy of the project, which a skill would not see.
    if (!SANDBOX.canStayUp) return {};
    const parent = parentRunOf(run);
    const identity = { agent: workload.name, task: call.taskId, parent };
    const callerAt = callerInside(authorization.caller, identity, call.env);
    const folder = servingFile(services, id, "inside");
    const agent: InsideAgent = {
      ...{
        name: workload.name,
        task: call.taskId,
        command: workload.command,
        start: host.cwd,
        project: host.project,
        env: host.env,
      },
      ...{ sees: parent.sees, canChange: parent.canChange, notes: join(folder, "notes") },
    };
    const addition = additionFor(join(folder, "mounted"), await server.setup(agent));
    const close = await listenIn(join(folder, "mounted"), (command) =>
      server.run(command, agent, (channel, cwd = command.cwd) =>
        apiOf({
          services: { ...services, closing: command.signal },
          caller: callerAt(channel, workingFolder(parent, cwd)),
          close: async () => {},
        }),
      ),
    );
    return {
      additions: [addition],
      async end() {
        await close();
        const servers = [...parent.servers].flatMap((server) => servingRun(services, server) ?? []);
        await stopRuns(services, servers, "The agent that started it has ended.");
        await Promise.all([removeTree(folder), warnOfRequests(run, parent)]);
      },
    };
  };
