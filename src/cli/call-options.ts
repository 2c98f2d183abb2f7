// The flags that every way of running something shares, and how such a run is reported.

import type { Command } from "commander";
import type { Cordon, Receipt, ToolCall } from "../api/index.js";
import { CordonError } from "../errors.js";
import { withSkillName } from "./advice.js";
import { explainRequest } from "./approval-prompt.js";
import { INTERRUPTED, openHere, repeatedFlag, stopSignal, wantsJson } from "./define.js";
import { askAboutHost, writeAroundQuestions } from "./host-prompt.js";
import { invocation, type Output } from "./invocation.js";
import { printLongJson } from "./long-output.js";
import { Progress } from "./progress.js";
import { receiptLines } from "./receipt-view.js";
import { tell, tellError, warn } from "./terminal.js";
import { TerminalFilter } from "./terminal-filter.js";

type CallOptions = Omit<ToolCall, "skill" | "tool" | "input">;

export function withCallFlags(command: Command): Command {
  return command
    .option("-y, --yes", "approve without asking")
    .option("--dry-run", "report file changes and leave them for `cordon apply`")
    .option("--read <path>", "let this run read a file or folder of yours (repeatable)", repeatedFlag)
    .option("--write <folder>", "let this run change a folder of yours (repeatable)", repeatedFlag)
    .option("--allow <key=value>", "add a permission for this run (repeatable)", repeatedFlag)
    .option("--agent <name>", "the agent on whose behalf it runs")
    .option("--grant <token>", "its grant for a resource that the skill uses (repeatable)", repeatedFlag)
    .option("--task-id <id>", "charge the call to this task's budget")
    .option("--env <name>", "the environment that holds the grant and the task")
    .option("--fresh", "start with an empty /tmp")
    .option(
      "--sandbox-level <level>",
      "3 is the default, 2 also shows the project's secrets, 1 is no sandbox",
    )
    .option("--timeout <seconds>", "stop the run after this many seconds")
    .option("--max-memory <mb>", "stop the run if it needs more megabytes of memory");
}

async function explainRefusal(cordon: Cordon, error: unknown): Promise<void> {
  if (!(error instanceof CordonError) || error.code !== "APPROVAL_REQUIRED") return;
  const request = (await cordon.requests()).find(({ id }) => id === error.details?.requestId);
  if (request) tell(...explainRequest(request));
}

/** Makes a call with the command's flags. Ctrl-C cancels it, and the receipt is still recorded. */
export async function runCall(
  command: Command,
  call: (cordon: Cordon, options: CallOptions) => Promise<Receipt>,
  forPeople: (receipt: Receipt) => void | Promise<void>,
): Promise<void> {
  // The other flags have the names that the library gives them.
  const { grant: grants, sandboxLevel: level, timeout, maxMemory, input: _, ...flags } = command.opts();
  const limits = { timeoutSeconds: timeout, memoryMb: maxMemory };
  const signal = stopSignal();

  using _progress = new Progress();
  await using cordon = await openHere({ askHost: askAboutHost });
  const onWarning = wantsJson()
    ? undefined
    : (text: string) => warn([text.replace(/cordon allow .*/, withSkillName)]);
  const options = { ...flags, grants, level, limits, signal, onWarning };
  const receipt = await call(cordon, options).catch(async (error: unknown) => {
    if (!wantsJson()) await explainRefusal(cordon, error);
    throw error;
  });
  if (!receipt.ok) invocation().exitCode = 1;
  await (wantsJson() ? printLongJson(receipt) : forPeople(receipt));
  if (signal.aborted) invocation().exitCode = INTERRUPTED;
}

const filters = new WeakMap<Output, TerminalFilter>();

function filterOf(stream: Output): TerminalFilter {
  const filter = filters.get(stream) ?? new TerminalFilter();
  filters.set(stream, filter);
  return filter;
}

const write = (stream: Output, chunk: Buffer): Promise<void> =>
  new Promise((resolve, reject) => {
    stream.write(stream.isTTY ? filterOf(stream).push(chunk) : chunk, (error) =>
      error ? reject(error) : resolve(),
    );
  });

/** A pipe or a file gets the exact bytes. */
export const writeThrough: CallOptions["onOutput"] = (name, chunk) =>
  writeAroundQuestions(() => write(process[name], chunk));

/** As `writeThrough`, for a command that may have come from inside an agent's sandbox. */
export function outputWriter(): CallOptions["onOutput"] {
  const own = invocation();
  return own.inside ? (name, chunk) => write(own[name], chunk) : writeThrough;
}

/** After a command whose streams were passed through: its exit code, and the receipt if there is anything in it. */
export function reportCommand(receipt: Receipt): void {
  const { changes, held, discarded, denials, error, exitCode, stderr } = receipt;
  for (const stream of [invocation().stdout, invocation().stderr])
    if (stream.isTTY) stream.write(filterOf(stream).end());
  warn(receipt.warnings);
  const unreached = receipt.connections.some(({ outcome }) => outcome === "failed");
  if (
    changes.length + held.length + discarded.length + denials.length > 0 ||
    unreached ||
    receipt.serving ||
    receipt.models ||
    receipt.grants ||
    receipt.asked
  )
    tell(...receiptLines(receipt));
  const spokeForItself = error?.code === "RUN_FAILED" && exitCode !== 0 && (stderr !== "" || exitCode < 126);
  if (error && !spokeForItself) tellError({ ...error, fix: withSkillName(error.fix) });
  invocation().exitCode = exitCode || (receipt.ok ? 0 : 1);
}
