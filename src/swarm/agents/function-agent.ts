import { costOf, PayerLedger } from "../../coordination/index.js";
import { CordonError, messageOf } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import { type AgentAnswer, answerOf } from "../outcome.js";
import type { Work } from "../perform-step.js";
import type { AgentFunction } from "../step.js";
import { fetchThrough, payerOf } from "./metering.js";

export function functionNamed(functions: Record<string, AgentFunction> = {}, name: string): AgentFunction {
  const found = Object.hasOwn(functions, name) ? functions[name] : undefined;
  if (typeof found === "function") return found;
  throw new CordonError("BAD_INPUT", `The plan uses the function ${name}, which was not given.`, {
    fix: "Run the plan from a program, with cordon.swarmRun({ plan, functions }).",
  });
}

export async function runFunctionAgent(work: Work, call: AgentFunction): Promise<AgentAnswer> {
  const { shared, brief, step, record, signal } = work;
  const task = { ...shared, ...brief, input: { ...shared.input, ...brief.input } };
  const size = stringifyJson([
    task.input,
    task.previous,
    task.results,
    ...(task.file ? [task.file] : []),
  ]).length;
  const tokens = costOf(size);
  const terms = { operation: "function_call", reason: step.agent.name, seconds: step.timeoutSeconds };
  await record.hold({ least: tokens, most: tokens, ...terms }, signal);
  signal.throwIfAborted();
  record.owed = tokens;
  const ledger = new PayerLedger(work.space, payerOf(work));
  const metered = fetchThrough(work, ledger, fetch);
  // A function that ignores its signal is left behind.
  const value = await new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
    (async () => call({ ...task, attempt: step.attempt, signal, fetch: metered.fetch }))().then(
      resolve,
      reject,
    );
  })
    .finally(async () => {
      await metered.close();
      record.metered += ledger.charged.tokens;
    })
    .catch((cause) => {
      if (ledger.refusal) throw ledger.refusal;
      throw new CordonError("RUN_FAILED", `The function threw: ${messageOf(cause)}`, {
        fix: "Correct the function or its input.",
        cause,
      });
    });
  const answer = answerOf(value);
  record.owed = costOf(size + stringifyJson(answer.output).length);
  return answer;
}
