// The entry point of the process that keeps one live workspace: it takes the checkpoint, sweeps and writes the journal.
// That work is synchronous, and the supervisor has a terminal to relay. A thread would not do: closing any descriptor
// of a file releases its process's locks on it.
import { renameSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serialize } from "node:v8";
import { type ErrorReport, orUndefined, toCordonError } from "../../errors.js";
import type { ChangeReport } from "../apply-changes.js";
import { flushAll } from "../durable.js";
import { dieWithParent } from "../libc.js";
import { Authors, type Write } from "./authors.js";
import { Copies } from "./copies.js";
import { finishLiveRun, reportSoFar } from "./finish.js";
import { liveRunsIn, stateFile } from "./open-runs.js";
import type { FileVersion } from "./pinned-files.js";
import { listWrites } from "./progress.js";
import { CLAIM_MS, type SweepEvent, Sweeper, type SweepRequest } from "./sweeper.js";

export type KeeperRequest =
  | { ask: "open"; request: SweepRequest }
  | { ask: "report" | "finish" }
  | { ask: "takeBack"; path: string; earlier?: FileVersion }
  | { ask: "settle"; path: string; isUsers: boolean };

/** What the run has written. It has no answer. */
export type KeeperNote = { writes: Write[] };

/** Each request but `settle` gets one `answer` or `refusal`, in order. */
export type KeeperMessage =
  | SweepEvent
  | { event: "answer"; report?: ChangeReport }
  | { event: "refusal" | "failed"; error: ErrorReport };

const send = (message: KeeperMessage): Promise<void> =>
  new Promise((resolve) => process.send?.(message, () => resolve()));

let sweeper: Sweeper | undefined;
let showWrites: ((writes: Write[]) => void) | undefined;

async function open(request: SweepRequest): Promise<void> {
  const [home, id] = [request.home, basename(request.folder)];
  showWrites = listWrites(home, id, request.project);
  const authors = new Authors(home, id);
  authors.meetOthers(request.scopes.map(({ root }) => root));
  const copies = await Promise.all(request.scopes.map(({ root }) => Copies.open(home, root, id)));
  sweeper = new Sweeper(request, copies, authors, send, (error) =>
    send({ event: "failed", error: error.toJSON() }),
  );
  writeFileSync(`${stateFile(home, id)}.new`, serialize(sweeper.run));
  renameSync(`${stateFile(home, id)}.new`, stateFile(home, id));
  await send({ event: "answer" });
  // The run need not wait for the disk. Any other run still needs its copies, even one that was killed.
  try {
    for (const [index, { root, entries }] of sweeper.run.checkpoints.entries())
      await copies[index]?.publish(entries, liveRunsIn(home, [root]).length === 1);
    flushAll([stateFile(home, id)]);
  } catch {
    // The next checkpoint copies the files again.
  }
}

async function answer(message: KeeperRequest | KeeperNote): Promise<void> {
  if ("writes" in message) {
    orUndefined(() => sweeper?.authors.wrote(message.writes));
    showWrites?.(message.writes);
    return;
  }
  if (message.ask === "open") return open(message.request);
  if (sweeper === undefined) return send({ event: "answer" });
  const { run, holder, authors } = sweeper;
  if (message.ask === "takeBack") {
    sweeper.takeBack(message.path, message.earlier);
    return send({ event: "answer" });
  }
  if (message.ask === "report") {
    const comparisons = await sweeper.catchUp();
    await sweeper.ownersKnown();
    return send({ event: "answer", report: reportSoFar(run, comparisons, holder, authors) });
  }
  sweeper.stop();
  if (authors.otherLiveRuns().length > 0) await sleep(CLAIM_MS);
  return send({ event: "answer", report: await finishLiveRun(run, holder, authors) });
}

// If the supervisor is killed, the next Cordon finishes the run, and this process must not be at work then.
dieWithParent();
let queue = Promise.resolve();
process.on("disconnect", () => process.exit());
process.on("message", (message: KeeperRequest | KeeperNote) => {
  if ("ask" in message && message.ask === "settle")
    return sweeper?.settleClaim(message.path, message.isUsers);
  queue = queue
    .then(() => answer(message))
    .catch((error: unknown) => send({ event: "refusal", error: toCordonError(error).toJSON() }));
});
