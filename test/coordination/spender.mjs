// Spends one token at a time, and prints the name of each spend once Cordon has answered that it was allowed.
import { writeSync } from "node:fs";
import { openCordon } from "../../dist/index.mjs";

const [agent, count, mode, ending] = process.argv.slice(2);
const cordon = await openCordon();
const { budgetSpend, budgetReserve, budgetSettle } = cordon.guard;
for (let index = 0; index < Number(count); index++) {
  const spend = { taskId: "t", tokens: 1, agent, reason: `${agent}:${index}` };
  const step = { taskId: "t", key: spend.reason, tokens: 1 };
  let result = mode === "spend" ? await budgetSpend(spend) : await budgetReserve({ ...spend, ...step });
  if (mode === "reserve" && result.allowed) result = await budgetSettle(step);
  if (result.allowed) writeSync(1, `${spend.reason}\n`);
}
// One that is to be killed must not exit first, however late the signal comes.
if (ending === "stay") setInterval(() => {}, 1000);
else await cordon.close();
