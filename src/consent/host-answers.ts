// Gets a person's answer about a new host, logs it and makes it take effect.
import { appendAudit } from "../audit/index.js";
import type { HostAnswer } from "../policy/index.js";
import { type Stores, withTransaction } from "../store/index.js";
import { addAllowances } from "./allowances.js";
import type { Caller } from "./caller.js";
import { askInConsole, isConsoleOpen } from "./console-questions.js";
import { logDecision } from "./decisions.js";
import type { HostQuestion, HostReply } from "./host-question.js";

/** Whether anyone could answer for this caller. One whose own prompts leave out hosts is never asked about them. */
export const canAskAboutHosts = (stores: Stores, { approver, channel }: Caller): boolean =>
  approver.askHost !== undefined ||
  (!approver.isInteractive && channel !== "policy" && isConsoleOpen(stores));

/** The terminal's prompt and an MCP client's dialog answer only with a person at them, whatever stdin is. */
function whoAnswersFor({ channel, hasTerminal, parent }: Caller): HostReply["by"] {
  if (parent) return { channel: "cli", hasTerminal: true };
  if (channel === "mcp") return { channel: "mcp-dialog", hasTerminal: true };
  return { channel, hasTerminal: hasTerminal || channel === "cli" };
}

/** An agent's terminal may be out of sight, so its question also waits for `cordon approve` and the console. */
async function askEverywhere(
  stores: Stores,
  caller: Caller,
  question: HostQuestion,
  signal: AbortSignal,
): Promise<HostReply | undefined> {
  const answered = new AbortController();
  const open = AbortSignal.any([signal, answered.signal]);
  const prompt = caller.approver.askHost?.(question, open);
  let isShown = prompt !== undefined;
  const elsewhere = askInConsole(stores, question, open, () => isShown);
  const here = (prompt ?? Promise.resolve("pending" as const)).then((answer) => {
    isShown = false;
    return answer === "pending" ? elsewhere : { answer, by: whoAnswersFor(caller) };
  });
  return Promise.race([here, elsewhere]).finally(() => answered.abort());
}

async function askAnyone(
  stores: Stores,
  caller: Caller,
  question: HostQuestion,
  signal: AbortSignal,
): Promise<HostReply | undefined> {
  // A program's own prompt may ignore the signal.
  const withdrawn = new Promise<"pending">((resolve) =>
    signal.addEventListener("abort", () => resolve("pending")),
  );
  const answer = await Promise.race([
    withdrawn,
    caller.approver.askHost?.(question, signal) ?? ("pending" as const),
  ]);
  return answer === "pending"
    ? askInConsole(stores, question, signal)
    : { answer, by: whoAnswersFor(caller) };
}

/** Gives nothing if nobody answered. `digest` is the content that an `always` is approved for. */
export async function obtainHostAnswer(
  outer: Stores,
  caller: Caller,
  { digest, ...question }: HostQuestion & { digest: string },
  signal: AbortSignal,
): Promise<HostAnswer | undefined> {
  const { runId, skill, target, pattern, choices } = question;
  const entry = {
    runId,
    skill: skill?.name,
    actor: caller.actor,
    details: { target, permission: `network=${pattern}` },
  };
  const ask = question.agent === undefined ? askAnyone : askEverywhere;
  const reply = await ask(outer, caller, question, signal).catch(() => undefined);
  if (reply === undefined) {
    await appendAudit(outer.store, { ...entry, event: "host_unanswered" }, outer.now());
    return undefined;
  }
  const answer = choices.includes(reply.answer) ? reply.answer : "no";
  await withTransaction(outer, async (stores) => {
    await logDecision(stores, reply.by, {
      ...entry,
      event: "host_answered",
      details: { ...entry.details, answer },
    });
    if (answer === "always" && skill)
      await addAllowances(stores, reply.by, { skill, digest }, [{ key: "network", value: pattern }]);
  });
  return answer;
}
