import type { Caller } from "../consent/index.js";
import { messageOf } from "../errors.js";
import { type ServiceEvent, type Services, whileOpen } from "../run/index.js";
import { DAY_MS, LIVE, UNANSWERED, WATCHED_DAYS } from "./proposal.js";
import type { ProposeOptions } from "./propose.js";
import type * as Steps from "./steps.js";
import type { ProposalSource } from "./submission.js";

export { EVOLUTION_LIMITS, type Proposal } from "./proposal.js";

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
    return watched ? await (await load()).rollBackFailing({ services, caller }, skill) : [];
  } catch (error) {
    // Trouble here must not cost the caller its receipt.
    return [`Recent changes could not be checked against this run: ${messageOf(error)}`];
  }
}

export function evolutionCalls(services: Services, caller: Caller) {
  const session = { services, caller };
  const call = <T>(work: (steps: typeof Steps) => Promise<T>) => whileOpen(services, () => load().then(work));
  return {
    /** Reviews and tries a change, then applies, queues or denies it. Only bad input throws: read `status`. */
    propose: (source: ProposalSource, options?: ProposeOptions) =>
      call(({ propose }) => propose(session, source, options)),
    /** The waiting proposals with their findings, permission change and diff, best first; or the latest of `all`. */
    list: (options?: { all?: boolean }) => call(({ listProposals }) => listProposals(session, options)),
    /** Gives one proposal in full. */
    show: (id: string) => call(({ show }) => show(session, id)),
    /** Applies a waiting proposal, and approves its permissions. It speaks for the person, who saw `review`. */
    approve: (id: string, review?: string) => call(({ approve }) => approve(session, id, review)),
    /** Says no to a waiting proposal. */
    reject: (id: string, reason?: string) => call(({ reject }) => reject(session, id, reason)),
    /** Restores what an applied proposal replaced. It speaks for the person. */
    rollback: (id: string, reason?: string) => call(({ rollback }) => rollback(session, id, reason)),
    /** Judges applied changes by their receipts, and applies queued ones within the budget. Gives those that changed. */
    check: () => call(({ check }) => check(session)),
    /** The lines of `evolution.log`. */
    async *log(): AsyncIterable<string> {
      yield* (await load()).evolutionLog(session);
    },
  };
}

/** How many of the project's proposals a person could answer. It reads none of them. */
export async function countOpenProposals({ store }: Services, { project }: Caller): Promise<number> {
  const open = store.selectFrom("proposals").where("status", "in", UNANSWERED).where("project", "=", project);
  return (await open.select("id").execute()).length;
}
