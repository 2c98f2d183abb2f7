import type { Caller } from "../consent/index.js";
import { messageOf } from "../errors.js";
import { type ServiceEvent, type Services, whileOpen } from "../run/index.js";
import { DAY_MS, WATCHED_DAYS } from "./limits.js";
import { LIVE } from "./proposal.js";
import type { ProposeOptions } from "./propose.js";
import type * as Steps from "./steps.js";
import type { Source } from "./submission.js";

export { EVOLUTION_LIMITS } from "./limits.js";
export type { Proposal } from "./proposal.js";
export { countOpenProposals } from "./waiting.js";

/** A run needs none of it. */
const load = () => import("./steps.js");

/** Judges recently applied changes after a run has failed or been undone, and gives a warning for each it rolls back. */
export async function judgeRecentChanges(
  services: Services,
  { caller, skill }: ServiceEvent,
): Promise<string[]> {
  try {
    const watched = await services.store
      .selectFrom("proposals")
      .select("id")
      .where("status", "in", LIVE)
      .where("applied", ">=", new Date(services.now().getTime() - WATCHED_DAYS * DAY_MS).toISOString())
      .executeTakeFirst();
    return watched ? await (await load()).rollBackFailing(services, caller, skill) : [];
  } catch (error) {
    // Trouble here must not cost the caller its receipt.
    return [`Recent changes could not be checked against this run: ${messageOf(error)}`];
  }
}

export function evolutionCalls(services: Services, caller: Caller) {
  const call = <T>(work: (steps: typeof Steps) => Promise<T>) => whileOpen(services, () => load().then(work));
  return {
    /** Reviews and tries a change, then applies, queues or denies it. Only bad input throws: read `status`. */
    propose: (source: Source, options?: ProposeOptions) =>
      call(({ propose }) => propose(services, caller, source, options)),
    /** The waiting proposals with their findings, permission change and diff, best first; or the latest of `all`. */
    list: (options?: { all?: boolean }) => call(({ list }) => list(services, caller, options)),
    show: (id: string) => call(({ show }) => show(services, caller, id)),
    /** Applies a waiting proposal, and approves its permissions. It speaks for the person, who saw `review`. */
    approve: (id: string, review?: string) => call(({ approve }) => approve(services, caller, id, review)),
    reject: (id: string, reason?: string) => call(({ reject }) => reject(services, caller, id, reason)),
    /** Restores what an applied proposal replaced. It speaks for the person. */
    rollback: (id: string, reason?: string) => call(({ rollback }) => rollback(services, caller, id, reason)),
    /** Judges applied changes by their receipts, and applies queued ones within the budget. Gives those that changed. */
    check: () => call(({ check }) => check(services, caller)),
    /** The lines of `evolution.log`. */
    async *log(): AsyncIterable<string> {
      yield* (await load()).evolutionLog(services, caller);
    },
  };
}
