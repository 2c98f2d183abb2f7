// The caller's side of a command whose skill has a run up in the same project. It joins that run, or is kept apart.
import { CordonError } from "../../errors.js";
import { type Streams, withHandoverBeside } from "../../sandbox/index.js";
import { newRunId, runFolder } from "../folders.js";
import type { Prepared, Started } from "../sandboxes.js";
import { connectIn } from "./channel.js";
import { servingFile, servingRuns } from "./records.js";
import { assignmentOf, converse, runSupervised } from "./start.js";

/** Offers the command to each run that is up. If none takes it, gives the id of the one that it will run beside. */
async function tryToJoin(
  prepared: Prepared,
  streams: Streams,
  mayJoin: boolean,
): Promise<Started | string | undefined> {
  const { services, host, network, request, authorization } = prepared;
  const root = authorization.workload.skill?.root;
  if (root === undefined || request.level === 1) return undefined;
  const runs = servingRuns(services).filter(
    (run) => run.running && run.root === root && run.project === host.project,
  );
  let [beside, withSocket]: (string | undefined)[] = [];
  for (const { id } of runs) {
    const channel = await connectIn(servingFile(services, id, ""));
    if (channel === undefined) continue;
    channel.send({ type: "start", assignment: { ...assignmentOf(prepared, streams), mayJoin } }, () => {});
    const answer = await converse(channel, streams, network.askAboutHost).finally(() => channel.disconnect());
    if (answer === undefined) {
      // The command may have begun, so it is not tried again.
      const message = `Run ${id}, which this command was to join, ended without giving its result.`;
      throw new CordonError("RUN_FAILED", message, { fix: `See how it ended: cordon ps ${id}` });
    }
    if (answer.type === "apart") {
      if (!answer.isOver) beside = id;
      if (answer.hasUnixSocket) withSocket = id;
      continue;
    }
    const { changeReport, connections, ports, ...sandbox } = answer.result;
    return {
      ...sandbox,
      supervised: { connections, ports, joined: id },
      applyChanges: async () => changeReport,
      dispose: async () => {},
    };
  }
  // A dry run has layers over the skill's folders, through which no socket can be reached.
  if (withSocket !== undefined && !request.dryRun) {
    const message = `Nothing was run: this skill's run ${withSocket} listens on a Unix socket, through which this command could use that run's permissions. ${WHY_APART}`;
    throw new CordonError("CONFLICT", message, { fix: `cordon stop ${withSocket}` });
  }
  return beside;
}

const WHY_APART =
  "Only a command with the same permissions, limits, budget, packages and version of the skill joins a run, and never a dry run or a call under a grant.";

async function joinOrStart(
  prepared: Prepared,
  streams: Streams,
  mayJoin: boolean,
  start: (prepared: Prepared) => Promise<Started>,
): Promise<Started> {
  const found = await tryToJoin(prepared, streams, mayJoin);
  if (typeof found !== "string") return found ?? start(prepared);
  const run = await start({ ...prepared, request: { ...prepared.request, besideRun: found } });
  const warning = `This command could not see or signal the processes of run ${found}, which is still up. ${WHY_APART} To end it: cordon stop ${found}`;
  return { ...run, warning };
}

/** Runs a command that may leave processes running: in its skill's run if one is up and takes it, or else in its own. */
export function runServing(prepared: Prepared, streams: Streams): Promise<Started> {
  const { services, host, request, call } = prepared;
  return withHandoverBeside(host, request, runFolder(services, newRunId(services)), (request) =>
    joinOrStart({ ...prepared, request }, streams, call.fresh !== true, (own) => runSupervised(own, streams)),
  );
}

/** Starts a run that may not serve, and so joins none. */
export const runApart = (
  prepared: Prepared,
  start: (prepared: Prepared) => Promise<Started>,
): Promise<Started> => joinOrStart(prepared, {}, false, start);
