// Runs a command in a live sandbox that is joined to its caller: nothing of its output is kept or limited, and the
// sandbox ends with the command. Seatbelt has no live workspace, so there the command works in a copy.

import { openSandbox, SANDBOX } from "../backend.js";
import type { JobControl, TerminalRequest } from "../job.js";
import { connectPipes, type Supervision } from "../output-and-timeout.js";
import type { Host, SandboxRequest, Streams } from "../request.js";
import { ranToItsEnd, superviseCall } from "../supervisor.js";
import { openLiveSandbox } from "./open.js";
import type { LiveResult } from "./run.js";

export interface AttachedStreams extends Pick<Streams, "stdin" | "onOutput"> {
  /** Gives the command a terminal of its own, in place of some of the pipes. */
  terminal?: TerminalRequest;
  /** Is called when the command has started. What it gives is awaited once no process of the run is alive. */
  onStart?(job: JobControl): () => Promise<void>;
}

export async function runAttached(
  host: Host,
  request: SandboxRequest,
  streams: Streams & AttachedStreams & { onHeld(path: string): void; onNote(text: string): void },
): Promise<LiveResult> {
  const since = performance.now();
  let supervision: Supervision | undefined;
  const channels = { result: false, reports: false, job: { terminal: streams.terminal } };
  const live = SANDBOX.canStayUp
    ? await openLiveSandbox(host, request, channels, {
        held: streams.onHeld,
        note: streams.onNote,
        exceeded: (limit) => supervision?.stop(limit),
      })
    : undefined;
  const sandbox = live ?? (await openSandbox(host, request, channels));
  const { launched, plan, layerMode } = sandbox;
  try {
    const supervised = superviseCall(sandbox, streams, {
      ...{ limits: request.permissions.limits, since },
      background: { begins: Promise.resolve(), onPeak: () => {} },
      begin(own) {
        supervision = own;
        const drainPipes = connectPipes(launched.openPipes(), streams.stdin, { ...own, take: own.pass });
        const detach = launched.job && streams.onStart?.(launched.job);
        return { ended: launched.ended, drain: () => Promise.all([drainPipes(), detach?.()]) };
      },
    });
    // The last sweep is owed even if the sandbox turns out to have been broken.
    const isWhole = await supervised.then(ranToItsEnd, () => void launched.signal("SIGKILL"));
    const changeReport = await sandbox.applyChanges(isWhole === true);
    const outcome = { ...(await supervised), failure: live?.stoppedFor()?.toJSON() };
    return { outcome, changeReport, plan, layerMode };
  } finally {
    await sandbox.dispose();
  }
}
