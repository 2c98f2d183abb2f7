// What becomes of one shell command, for any agent program: it is left alone, refused or rerouted.
import { resolve } from "node:path";
import type { DeniedPaths } from "../../api/index.js";
import { type Places, withHome } from "../places.js";
import { issueTicket } from "../tickets.js";
import { noteFilesReadBy } from "./loaded-skills.js";
import { findRoute } from "./reroute.js";
import { guardedFile, selfApproval } from "./self-approval.js";

/** Linux passes at most 128 KiB as one argument, which is how a shell gets its command. */
const MAX_COMMAND_CHARACTERS = 128 * 1024;

/** One of the user's rules in the agent program, which a command matches. */
export interface Ruling {
  decision: "deny" | "ask";
  rule: string;
}

/** What the user has set in the agent program. It sees only the rewritten line, so Cordon applies these for it. */
export interface HostPolicy {
  ruling?: Ruling;
  /** The agent may not change files in its present mode. */
  readOnly: boolean;
  denied: DeniedPaths;
  /** Whether an `ask` command can run only after a person has said yes. */
  asksPerson: boolean;
}

export interface ShellOptions {
  /** Reroute every shell command, not only those that run a skill's files. */
  all: boolean;
  /** Called only for a command that is rerouted, with each line for a shell that it amounts to. */
  policyFor(lines: string[]): Promise<HostPolicy>;
}

export interface Rerouted {
  line: string;
  /** What to ask the person before the line runs. */
  question?: string;
  /** What the model should know if nobody can be asked. */
  ifUnanswered?: string;
}

export type HookRefusal = { refusal: string };

/** Nothing leaves the call to the agent program's own rules. */
export type Verdict = HookRefusal | Rerouted | undefined;

export const refuse = (reason: string): HookRefusal => ({ refusal: `Cordon stopped this. ${reason}` });

export const forPerson = (what: string): HookRefusal =>
  refuse(
    `An agent cannot approve or loosen for itself: ${what} is for the user. Ask them to do it in their own terminal.`,
  );

export const tooLong = (line: string): HookRefusal | undefined =>
  line.length > MAX_COMMAND_CHARACTERS
    ? refuse("The command is too long to check. Put it in a file.")
    : undefined;

export async function judgeCommand(typed: string, places: Places, options: ShellOptions): Promise<Verdict> {
  const refused = tooLong(typed);
  if (refused) return refused;
  const personal = selfApproval(typed, places);
  if (personal) return forPerson(personal);
  noteFilesReadBy(typed, places);
  const route = await findRoute(typed, places, options.all);
  if (route === undefined) return undefined;
  if ("refusal" in route) return refuse(route.refusal);

  const { lines, ...job } = route;
  const { ruling, readOnly, denied, asksPerson } = await options.policyFor(lines);
  if (ruling?.decision === "deny") return refuse(`The user's rule ${ruling.rule} denies it.`);
  const { approvalNeeded } = await import("../run-ticket.js");
  const request = asksPerson ? await approvalNeeded(route, places) : undefined;
  const question = [
    request?.summary,
    ruling &&
      `Your rule ${ruling.rule} asks about this command, which will run in Cordon's sandbox: ${typed}`,
  ]
    .filter(Boolean)
    .join("\n");
  const asked = request?.summary ? { id: request.id, showed: request.summary } : undefined;
  const shown = question
    ? ({ mode: "ask", text: question } as const)
    : ({ mode: "run", text: typed } as const);
  const ticket = {
    ...shown,
    ...job,
    project: places.project,
    dryRun: readOnly,
    denied,
    request: asked,
  };
  return {
    line: issueTicket(ticket, places),
    question: question || undefined,
    ifUnanswered:
      asked &&
      `Cordon asks the user to approve this skill. If nobody could be asked, have them run \`cordon approve ${asked.id}\` in their own terminal, then repeat the command.`,
  };
}

/** For an agent program's own file tools. */
export function judgeFiles(
  files: string[],
  places: Places,
  access: "read" | "write",
): HookRefusal | undefined {
  for (const file of files) {
    const problem = guardedFile(resolve(places.cwd, withHome(file, places)), places, access);
    if (problem) return forPerson(problem);
  }
  return undefined;
}
