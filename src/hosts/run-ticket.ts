// Takes a rerouted command through the gate: once to learn whether it needs approval, and once to run it.
import { homeFolders } from "../config/index.js";
import { watchRuns } from "../evolution/index.js";
import {
  answerFromHost,
  type CommandCall,
  type Context,
  closeContext,
  currentSettings,
  openContext,
  type Receipt,
  requestFor,
  runRerouted,
  summarizeRequest,
} from "../runtime/index.js";
import type { Places } from "./places.js";
import { type Ticket, takeTicket } from "./tickets.js";

type Command = Pick<Ticket, "skill" | "command" | "cwd">;

/** A rerouted command has left the agent program's sandbox, so it always gets Cordon's. */
async function callFor(context: Context, { skill, command }: Command): Promise<CommandCall> {
  const { settings } = await currentSettings(context);
  return { skill, command, ...(settings.level === 1 && { level: 2 }) };
}

/** The request that the command leaves for a person, with its text if a dialog can show all of it. */
export async function approvalNeeded(command: Command, { env, project, cwd }: Places) {
  const context = await openContext({ env, project, cwd: command.cwd ?? cwd }, "hook");
  try {
    const request = await requestFor(context, await callFor(context, command));
    return request && { id: request.id, summary: summarizeRequest(request) };
  } finally {
    await closeContext(context);
  }
}

/** `words` are those after the launcher's name. The command starts in this process's folder, unless the ticket names one. */
export async function runTicket(
  words: string[],
  streams: Pick<CommandCall, "stdin" | "onOutput" | "signal">,
  onNotice: (notice: string) => void,
): Promise<{ receipt: Receipt; dryRun: boolean }> {
  const ticket = takeTicket(homeFolders(process.env).cordonHome, words);
  const { project, request, dryRun, denied, notice, stdin = streams.stdin } = ticket;
  if (notice) onNotice(notice);
  const context = watchRuns(await openContext({ project, cwd: ticket.cwd ?? "." }, "hook"));
  try {
    if (request) await answerFromHost(context, request, true);
    const call = { ...(await callFor(context, ticket)), ...streams, stdin, dryRun };
    return { receipt: await runRerouted(context, call, denied), dryRun };
  } finally {
    await closeContext(context);
  }
}
