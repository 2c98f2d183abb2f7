// SYNTHESIZE: from the agents' outputs to one result.
import { isDeepStrictEqual } from "node:util";
import type { AgentAnswer } from "./answer.js";
import type { Plan } from "./plan-schema.js";

export type Success = AgentAnswer & { agent: string };

/** Ties go to the earlier item. */
const highest = <T>(items: T[], score: (item: T) => number): T =>
  items.reduce((best, item) => (score(item) > score(best) ? item : best));

/** Models vary in case and spacing where they agree. */
const ballot = ({ output }: Success): unknown =>
  typeof output === "string" ? output.trim().toLowerCase() : output;

function byMajority(successes: Success[]) {
  const votesFor = (one: Success) =>
    successes.filter((other) => isDeepStrictEqual(ballot(one), ballot(other))).length;
  const { winner, votes } = highest(
    successes.map((success) => ({ winner: success, votes: votesFor(success) })),
    (count) => count.votes,
  );
  const issues =
    2 * votes > successes.length ? [] : [`NO_MAJORITY: the result has ${votes} of ${successes.length} votes`];
  return { result: winner.output, issues };
}

/** `successes` is in the plan's order, and not empty. `first` is the one that ended first. */
export function synthesize(
  { strategy, voteBy }: Pick<Plan, "strategy" | "voteBy">,
  successes: Success[],
  first: AgentAnswer,
): { result: unknown; issues: string[] } {
  if (voteBy === "majority") return byMajority(successes);
  const results = {
    merge: () => Object.fromEntries(successes.map(({ agent, output }) => [agent, output])),
    vote: () => highest(successes, ({ confidence }) => confidence).output,
    "first-success": () => first.output,
    chain: () => successes.at(-1)?.output,
  };
  return { result: results[strategy](), issues: [] };
}
