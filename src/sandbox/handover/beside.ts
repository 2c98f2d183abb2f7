// A live run's journal is written only when its last process has ended, and its results in /tmp are needed when its
// command returns. So its caller hands them over, and records that in a folder of its own.
import { mkdirSync, statSync } from "node:fs";
import { type ChangeReport, hasJournal } from "../../workspace/index.js";
import { gatherFacts, hidingFor } from "../host/facts.js";
import { changeApplierOf } from "../opened.js";
import { removeTree } from "../remove-tree.js";
import type { Host, SandboxRequest } from "../request.js";
import type { SandboxRun } from "../run.js";
import { ranToItsEnd } from "../supervisor.js";
import { handoverFor } from "./handover.js";

const merged = (own: ChangeReport, inTmp: ChangeReport): ChangeReport => ({
  ...own,
  changes: [...own.changes, ...inTmp.changes],
  applied: own.applied && (inTmp.applied || inTmp.changes.length === 0),
  held: [...own.held, ...inTmp.held],
  fixes: [...own.fixes, ...inTmp.fixes],
  unseen: [...(own.unseen ?? []), ...(inTmp.unseen ?? [])],
  shortfall: own.shortfall ?? inTmp.shortfall,
  cutShort: own.cutShort || inTmp.cutShort,
  storedBytes: own.storedBytes + inTmp.storedBytes,
  warnings: [...own.warnings, ...inTmp.warnings],
});

/** `start` runs the request that it is given, which hands nothing over itself. */
export async function withHandoverBeside<Run extends SandboxRun>(
  host: Host,
  given: SandboxRequest,
  folder: string,
  start: (request: SandboxRequest) => Promise<Run>,
): Promise<Run> {
  const { handedOver, ...rest } = given;
  if (!handedOver || !given.scratchFolder) return start(rest);
  const request = { ...given, folder };
  mkdirSync(folder, { recursive: true });
  const startedNs = statSync(folder, { bigint: true }).ctimeNs;
  const handover = handoverFor(host, request, hidingFor(request));
  const dispose = async (): Promise<void> => {
    await handover.dispose();
    if (!hasJournal(folder)) await removeTree(folder);
  };
  try {
    await handover.bringIn(given.scratchFolder);
    const run = await start(rest);
    const applyChanges = async (more: string[] = []): Promise<ChangeReport> => {
      const { plan, outcome } = run;
      const own = await run.applyChanges();
      if (!plan || outcome.stoppedBy === "diskMb" || handedOver.length + more.length === 0) return own;
      const facts = gatherFacts(host, request);
      const apply = changeApplierOf({ host, request, facts, plan, layers: [], startedNs, handover });
      return merged(own, await apply(ranToItsEnd(outcome), more));
    };
    return {
      ...run,
      inputsReadyAt: handover.readyMs,
      applyChanges: (more) => applyChanges(more).finally(dispose),
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}
