// What a swarm spends on a step besides the agent's own work, on SQLite: the handoff, the reservation and its
// settling, heartbeats, validation, the blackboard and the audit log.
import { openCordon } from "../dist/index.mjs";
import { report, scratchUser, sideBySide } from "./measure.mjs";

const ROUNDS = 5;
const [FEW, MANY] = [100, 1000];
const TARGET = { unit: "ms", atMost: 10 };
const functions = { count: ({ previous = 0 }) => previous + 1 };

const { project, env } = scratchUser();
const cordon = await openCordon({ project, env, yes: true });
await cordon.context.init({ name: "Bench" });

/** A whole run, from reading the plan to its report, whose agents return at once. */
const run = (strategy, steps) => async () => {
  const agents = Array.from({ length: steps }, (_, n) => ({ name: `a${n}`, function: "count" }));
  const plan = { goal: "Count", strategy, agents, budget: 1e6, guard: { maxHandoffs: steps } };
  const { verdict, issues, result } = await cordon.swarmRun({ plan, functions });
  const counted = strategy === "chain" ? result : Object.keys(result ?? {}).length;
  if (verdict !== "APPROVED" || counted !== steps)
    throw new Error(`The run ended as ${verdict}, with ${counted} of ${steps} steps: ${issues}`);
};

const ms = await sideBySide(
  { few: run("chain", FEW), many: run("chain", MANY), merged: run("merge", FEW), least: run("chain", 3) },
  { rounds: ROUNDS, warmUp: 1 },
);
report(`a step of a chain of ${FEW}`, ms.few / FEW, TARGET);
report(`a step of a merge of ${FEW}`, ms.merged / FEW, TARGET);
report(`a step of a chain of ${MANY}`, ms.many / MANY, TARGET);
report(`a step of ${MANY} to a step of ${FEW}`, ms.many / MANY / (ms.few / FEW), { atMost: 1.25 });
report("a whole run of 3 steps", ms.least, { unit: "ms" });
await cordon.close();
