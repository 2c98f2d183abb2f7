// Whether an applied change has made runs worse. Pure.
// A receipt does not say whose fault a failure was, so an agent that keeps calling a skill badly can have even an
// approved change rolled back.
import { DAY_MS, type Tally } from "./proposal.js";
import { type PastRun, tally } from "./receipts.js";

export const PROBATION_DAYS = 3;
/** Fewer runs than this give no rate. */
const LEAST_RUNS = 5;
const LEAST_SUCCESS = 70;
const MOST_CORRECTIONS = 20;
const DROP_POINTS = 10;
const RISE_POINTS = 20;
const DAYS_IN_A_ROW = 3;

interface Rates {
  success: number;
  corrections: number;
}

export function ratesOf({ runs, succeeded, corrected }: Tally): Rates | undefined {
  return runs < LEAST_RUNS
    ? undefined
    : { success: (100 * succeeded) / runs, corrections: (100 * corrected) / runs };
}

const percent = (rate: number): string => `${Math.round(rate)}%`;

export const meetsTheBar = ({ success, corrections }: Rates): boolean =>
  success >= LEAST_SUCCESS && corrections <= MOST_CORRECTIONS;

export const describeRates = ({ success, corrections }: Rates): string =>
  `${percent(success)} of its runs succeeded, and ${percent(corrections)} were undone`;

/** Below the bar, and clearly worse than what it replaced: going back to something no better would help nobody. */
function failsProbation(now: Rates, before: Rates = { success: 100, corrections: 0 }): boolean {
  return (
    (now.success < LEAST_SUCCESS && before.success - now.success > DROP_POINTS) ||
    (now.corrections > MOST_CORRECTIONS && now.corrections - before.corrections > RISE_POINTS)
  );
}

function dailyRates(runs: PastRun[]): Rates[] {
  const dayOf = ({ time }: PastRun) => Math.floor(Date.parse(time) / DAY_MS);
  const days = [...new Set(runs.map(dayOf))];
  return days.flatMap((day) => ratesOf(tally(runs.filter((run) => dayOf(run) === day))) ?? []);
}

/** Why a change should be rolled back, given its runs since it was applied. */
export function declineIn(
  runs: PastRun[],
  baseline: Tally | undefined,
  onProbation: boolean,
): string | undefined {
  const [now, before] = [ratesOf(tally(runs)), baseline && ratesOf(baseline)];
  if (onProbation && now && failsProbation(now, before))
    return describeRates(now) + (before ? `; before it, ${percent(before.success)} succeeded` : "");

  const days = [...(before ? [before] : []), ...dailyRates(runs)].slice(-DAYS_IN_A_ROW - 1);
  const steps = (rate: keyof Rates) =>
    days.slice(1).map((day, index) => day[rate] - (days[index]?.[rate] ?? 0));
  const course = (rate: keyof Rates) => days.map((day) => percent(day[rate])).join(", ");
  if (days.length <= DAYS_IN_A_ROW) return undefined;
  if (steps("success").every((step) => step < -DROP_POINTS))
    return `its success rate fell on three days in a row: ${course("success")}`;
  if (steps("corrections").every((step) => step > RISE_POINTS))
    return `more of its runs were undone on three days in a row: ${course("corrections")}`;
  return undefined;
}
