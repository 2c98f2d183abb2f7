// One call of a skill's MCP server, which stays up between calls where it can.
import { once } from "node:events";
import { appendAudit, type EventName } from "../audit/index.js";
import { CordonError } from "../errors.js";
import { SERVER_EXIT_MS, type Streams } from "../sandbox/index.js";
import { ServerSession } from "./mcp-server.js";
import {
  callWorker,
  canStayUp,
  type Prepared,
  runFresh,
  type Started,
  slotOf,
  startWorker,
} from "./sandboxes.js";
import { track } from "./services.js";
import type { WarmSandbox } from "./worker-pool.js";
import type { McpWorkload } from "./workload.js";

/** A server's stdout is its side of the session, so only its stderr is passed on. */
const streamsFor = (server: ServerSession, streams: Streams): Streams => ({
  ...streams,
  onOutput: (name, chunk) => (name === "stdout" ? server.receive(chunk) : streams.onOutput?.(name, chunk)),
});

async function runServerOnce(
  prepared: Prepared,
  workload: McpWorkload,
  given: Streams,
  server: ServerSession,
): Promise<Started> {
  const overdue = new AbortController();
  const answered = server.ask(workload, given.signals).finally(() => {
    server.stdin.end();
    setTimeout(() => overdue.abort(), SERVER_EXIT_MS).unref();
  });
  const streams = {
    ...streamsFor(server, given),
    stdin: server.stdin,
    signals: [...(given.signals ?? []), overdue.signal],
  };
  const run = await runFresh(prepared, streams).finally(() => server.close());
  return { ...run, answer: { lingered: overdue.signal.aborted, ...(await answered) } };
}

/** Starts a server that stays up. Its start and its end are logged, since they belong to no one call. */
async function startServer(prepared: Prepared): Promise<WarmSandbox | undefined> {
  const { services, request, authorization } = prepared;
  const log = (event: EventName, details: object) =>
    appendAudit(
      services.store,
      {
        event,
        skill: authorization.workload.skill?.name,
        actor: authorization.caller.actor,
        details: { startedFor: authorization.id, ...details },
      },
      services.now(),
    );
  await log("server_started", { command: request.command });
  const warm = await startWorker(prepared, { command: request.command, mode: "server" });
  if (warm === undefined) return undefined;
  const { worker } = warm;
  const server = new ServerSession();
  server.stdin.pipe(worker.stdin);
  worker.onIdleStdout = (chunk) => server.receive(chunk);
  track(
    services,
    worker.gone.then(() => log("server_stopped", { limit: worker.idleLimit })),
  );
  return { ...warm, server };
}

/** The call was authorized before it waited, so it is checked again afterwards. */
async function waitForTurn(
  { authorization }: Prepared,
  started: Promise<void>,
  { signals = [] }: Streams,
): Promise<void> {
  const cancel = AbortSignal.any(signals);
  if (!cancel.aborted) await Promise.race([started, once(cancel, "abort")]);
  if (cancel.aborted)
    throw new CordonError("CANCELLED", "The call was cancelled before it was sent.", {
      fix: "Run it again.",
    });
  if (await authorization.isStillAllowed()) return;
  throw new CordonError("PERMISSION_DENIED", "The skill's approval was withdrawn while this call waited.", {
    fix: "Run it again to be asked again.",
  });
}

/** A server keeps its memory whether or not a call has someone to ask, so it is always set up as if one had. */
const readyToAsk = (prepared: Prepared): Prepared => ({
  ...prepared,
  network: { ...prepared.network, askAboutHost: async () => undefined },
});

export async function callServer(
  prepared: Prepared,
  workload: McpWorkload,
  streams: Streams,
): Promise<Started> {
  const { services, settings, call } = prepared;
  const runOnce = () => runServerOnce(prepared, workload, streams, new ServerSession());
  if (workload.trial || call.fresh || !canStayUp(prepared)) return runOnce();

  const { workers } = services.runs;
  const slot = slotOf("", readyToAsk(prepared));
  const turn = workers.queueFor(slot);
  await waitForTurn(prepared, turn.started, streams).catch((error: unknown) => {
    turn.end();
    throw error;
  });
  const hadServer = workers.hasSeen(slot);
  let restarted = false;
  workers.noteCall(slot);
  const lease = await workers.acquire(slot, settings, () => {
    restarted = hadServer;
    return startServer(readyToAsk(prepared));
  });
  if (lease?.server === undefined) return runOnce().finally(turn.end);
  const { worker, server } = lease;
  const answered = server.ask(workload, streams.signals);
  const ask = () =>
    worker.call(streamsFor(server, streams), answered).finally(() => worker.usable || server.close());
  const run = await callWorker(prepared, lease, ask, turn.end);
  const answer = await answered;
  if (answer.handshakeError) worker.retire();
  return { ...run, answer: { ...answer, restarted } };
}
