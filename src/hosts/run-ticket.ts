// Takes a rerouted command through the gate: once to learn whether it needs approval, and once to run it.
import {
  type Api,
  type CommandCall,
  homeFolders,
  openApi,
  type Receipt,
  summarizeRequest,
} from "../api/index.js";
import type { Places } from "./places.js";
import { type Sandboxed, takeTicket } from "./tickets.js";

/** A rerouted command has left the agent program's sandbox, so it always gets Cordon's. */
async function callFor(api: Api, { skill, command }: Sandboxed): Promise<CommandCall> {
  const settings = await api.settings();
  return { skill, command, ...(settings.level === 1 && { level: 2 }) };
}

/** The request that the command leaves for a person, with its text if a dialog can show all of it. */
export async function approvalNeeded(command: Sandboxed, { env, project, cwd }: Places) {
  await using api = await openApi({ env, project, cwd: command.cwd ?? cwd }, "hook");
  const request = await api.requestFor(await callFor(api, command));
  return request && { id: request.id, summary: summarizeRequest(request) };
}

/** For an agent inside Cordon: where its tickets lie, and its way to the gate. */
export interface InsideTickets {
  notes: string;
  open(cwd?: string): Api;
}

/** `words` are those after the launcher's name. The command starts in this process's folder, unless the ticket names one. */
export async function runTicket(
  words: string[],
  streams: Pick<CommandCall, "stdin" | "onOutput" | "signal">,
  onNotice: (notice: string) => void,
  inside?: InsideTickets,
): Promise<{ receipt: Receipt; dryRun: boolean }> {
  const ticket = takeTicket(inside?.notes ?? homeFolders(process.env).cordonHome, words);
  const { project, request, dryRun, denied, notice, stdin = streams.stdin } = ticket;
  if (notice) onNotice(notice);
  await using api = inside?.open(ticket.cwd) ?? (await openApi({ project, cwd: ticket.cwd ?? "." }, "hook"));
  if (request) await api.answerFromDialog(request, true);
  const call = { ...(await callFor(api, ticket)), ...streams, stdin, dryRun };
  return { receipt: await api.runRerouted(call, denied), dryRun };
}
