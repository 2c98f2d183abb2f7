import { messageOf } from "../errors.js";
import { type Context, whileOpen } from "../runtime/index.js";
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

/** Has applied changes judged whenever a run fails. Every door that runs skills opens its context through this. */
export function watchRuns(context: Context): Context {
  context.afterSetback = async (skill) => {
    try {
      const watched = await context.store
        .selectFrom("proposals")
        .select("id")
        .where("status", "in", LIVE)
        .where("applied", ">=", new Date(context.now().getTime() - WATCHED_DAYS * DAY_MS).toISOString())
        .executeTakeFirst();
      return watched ? await (await load()).afterSetback(context, skill) : [];
    } catch (error) {
      // Trouble here must not cost the caller its receipt.
      return [`Recent changes could not be checked against this run: ${messageOf(error)}`];
    }
  };
  return context;
}

export function evolutionCalls(context: Context) {
  const call = <T>(work: (steps: typeof Steps) => Promise<T>) => whileOpen(context, () => load().then(work));
  return {
    /** Reviews and tries a change, then applies, queues or denies it. Only bad input throws: read `status`. */
    propose: (source: Source, options?: ProposeOptions) =>
      call(({ propose }) => propose(context, source, options)),
    /** The waiting proposals with their findings, permission change and diff, best first; or the latest of `all`. */
    list: (options?: { all?: boolean }) => call(({ list }) => list(context, options)),
    show: (id: string) => call(({ show }) => show(context, id)),
    /** Applies a waiting proposal, and approves its permissions. It speaks for the person, who saw `review`. */
    approve: (id: string, review?: string) => call(({ approve }) => approve(context, id, review)),
    reject: (id: string, reason?: string) => call(({ reject }) => reject(context, id, reason)),
    /** Restores what an applied proposal replaced. It speaks for the person. */
    rollback: (id: string, reason?: string) => call(({ rollback }) => rollback(context, id, reason)),
    /** Judges applied changes by their receipts, and applies queued ones within the budget. Gives those that changed. */
    check: () => call(({ check }) => check(context)),
    /** The lines of `evolution.log`. */
    async *log(): AsyncIterable<string> {
      yield* (await load()).evolutionLog(context);
    },
  };
}
