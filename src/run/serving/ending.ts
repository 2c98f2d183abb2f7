// How a run that had stayed up came to its end. Its caller had a receipt long before, so this is kept in its record.
import type { Connection } from "../../egress/index.js";
import type { LiveResult } from "../../sandbox/index.js";
import { listDenials } from "../denials/list.js";
import type { Denial } from "../denials/observed.js";
import { LOGGED_PATHS } from "../run-log.js";
import type { Assignment } from "./messages.js";
import type { RunEnding } from "./records.js";

export function laterDenials(
  { id, reference, request, host }: Assignment,
  { outcome, changeReport, plan, layerMode }: LiveResult,
  connections: Connection[],
): Denial[] {
  const run = { ...request, id, reference, outcome, changeReport, connections };
  // A supervisor has only the keys that its run was given, and so can offer no other.
  const offers = { withheldKeys: () => [], withheldLogin: () => undefined };
  return listDenials(run, plan && { ...run, ...offers, plan, host, layerMode, failed: false }, []).denials;
}

/** `asked` is why Cordon was told to stop it, if it was. */
export function endingOf(
  { outcome, changeReport }: LiveResult,
  denials: Denial[],
  asked: string | undefined,
  now: Date,
): RunEnding {
  const { stoppedBy, failure, exposed } = outcome;
  const limit = denials.find(({ kind, target }) => kind === "limit" && target.startsWith(`${stoppedBy}=`));
  const reasons = [
    asked,
    failure && `${failure.message} ${failure.fix}`,
    exposed && `It was stopped because ${exposed} came into its view and could not be hidden.`,
    limit && `It was stopped at its limit, ${limit.target}. To raise that: ${limit.fix}`,
    stoppedBy === "cancel" && "Its caller went before the command had returned.",
  ];
  return {
    time: now.toISOString(),
    reason: reasons.find(Boolean) || "Its last process ended.",
    changes: changeReport.changes.slice(0, LOGGED_PATHS),
    held: changeReport.held.slice(0, LOGGED_PATHS),
    error: changeReport.shortfall,
    warnings: changeReport.warnings,
  };
}
