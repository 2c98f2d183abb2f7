// What becomes of one tool call, for any agent program: it is left alone, refused, asked about or rerouted.
// The hook sees only a command's text, so it keeps a well-meaning agent from a shortcut and is no boundary. It misses
// a guarded file that is reached by a glob or through its parent folder, a terminal that the agent's own code opens,
// and the shared store's address in a list of all variables. SECURITY.md has the other gaps.
import { resolve } from "node:path";
import type { DeniedPaths } from "../../api/index.js";
import { shellWord } from "../../errors.js";
import { isCollection } from "../../json.js";
import { textOf, textsOf } from "../json-values.js";
import { notesFolder, type Places, withHome } from "../places.js";
import { issueTicket, storeCallLimits } from "../tickets.js";
import { noteFilesReadBy } from "./loaded-skills.js";
import { findRoute } from "./reroute.js";
import { fileGuard, selfApproval } from "./self-approval.js";

/**
 * Linux passes at most 128 KiB as one argument, which is how a shell gets its command.
 * @limit A command line
 */
const MAX_COMMAND_CHARACTERS = 128 * 1024;

const NOTHING_DENIED: DeniedPaths = { read: [], write: [] };

/** One of the user's rules in the agent program, which a command matches. */
export interface Ruling {
  decision: "deny" | "ask";
  rule: string;
}

/** What the user has set in the agent program. It sees only the rewritten line, so Cordon applies these for it. */
export interface HostPolicy {
  ruling?: Ruling;
  /** The agent may not change files in its present mode. */
  readOnly?: boolean;
  denied?: DeniedPaths;
  /** Whether an `ask` command can run only after a person has said yes. */
  asksPerson?: boolean;
}

export interface ShellOptions {
  /** Called only for a command that is rerouted, with each line for a shell that it amounts to. */
  policyFor(lines: string[]): Promise<HostPolicy>;
}

/** With no verdict, the call is left to the agent program's own rules. */
export type Verdict = Judged | undefined;

interface Judged {
  /** Why the call may not go ahead. */
  refusal?: string;
  /** The rerouted command, which runs in place of the model's. */
  line?: string;
  /** What to ask the person before the call goes ahead. */
  question?: string;
  /** What the model should know if nobody can be asked. */
  ifUnanswered?: string;
}

export const refuse = (reason: string): Verdict => ({ refusal: `Cordon stopped this. ${reason}` });

export const forPerson = (what: string): Verdict =>
  refuse(
    `An agent cannot approve or loosen for itself: ${what} is for the user. Ask them to do it in their own terminal.`,
  );

const tooLong = (line: string): Verdict =>
  line.length > MAX_COMMAND_CHARACTERS
    ? refuse("The command is too long to check. Put it in a file.")
    : undefined;

export async function judgeCommand(typed: string, places: Places, options: ShellOptions): Promise<Verdict> {
  const refused = tooLong(typed);
  if (refused) return refused;
  // Inside `cordon agent`, the sandbox and the supervisor refuse what this could only guess from the text.
  const personal = !places.inside && selfApproval(typed, places);
  if (personal) return forPerson(personal);
  noteFilesReadBy(typed, places);
  const route = await findRoute(typed, places);
  if (route === undefined) return undefined;
  if ("refusal" in route) return refuse(route.refusal);

  const { lines, ...job } = route;
  const { ruling, readOnly = false, denied = NOTHING_DENIED, asksPerson } = await options.policyFor(lines);
  if (ruling?.decision === "deny") return refuse(`The user's rule ${ruling.rule} denies it.`);
  const { approvalNeeded } = await import("../run-ticket.js");
  const request = asksPerson && !places.inside ? await approvalNeeded(route, places) : undefined;
  const byRule =
    ruling &&
    `Your rule ${ruling.rule} asks about this command, which will run in Cordon's sandbox: ${typed}`;
  const question = textsOf([request?.summary, byRule]).join("\n");
  const asked = request?.summary ? { id: request.id, showed: request.summary } : undefined;
  const ticket = { ...job, project: places.project, dryRun: readOnly, denied, request: asked };
  return {
    line: issueTicket({ mode: question ? "ask" : "run", text: question || typed, ...ticket }, places),
    question: question || undefined,
    ifUnanswered:
      asked &&
      `Cordon asks the user to approve this skill. If nobody could be asked, have them run \`cordon approve ${asked.id}\` in their own terminal, then repeat the command.`,
  };
}

/** For an agent program's own file tools. */
export function judgeFiles(files: string[], places: Places, access: "read" | "write"): Verdict {
  if (places.inside) return undefined;
  const guard = fileGuard(places);
  for (const file of files) {
    const problem = guard(resolve(places.cwd, withHome(file, places)), access);
    if (problem) return forPerson(problem);
  }
  return undefined;
}

const INTERPRETERS: Record<string, string[]> = {
  python: ["python -c", "python3 -c"],
  javascript: ["node -e", "node --eval"],
};

export interface ServerCall {
  /** The tool's name on the server. */
  tool: string;
  input: Record<string, unknown>;
  /** The id that the agent program also gives the server, if it gives one. */
  id?: string;
}

export interface ServerOptions {
  /** `lines` are the shell lines that the call amounts to, and `texts` a skill's input, which may name files. */
  policyFor(lines: string[], texts: string[]): Promise<HostPolicy>;
  /** Whether the hook can have the agent program put a question to the user. */
  canAsk: boolean;
}

/** The lines that the shell tool would be given to do the same. */
function linesOf({ tool, input }: ServerCall): string[] {
  if (tool !== "run_command" && tool !== "execute_code") return [];
  const [command, code, stdin] = [input.command, input.code, input.stdin].map(textOf);
  const [, starts] = Object.entries(INTERPRETERS).find(([language]) => language === input.language) ?? [];
  const coded = code && starts ? starts.map((start) => `${start} ${shellWord(code)}`) : [code];
  const readsCommands = /^\s*(\S*\/)?(ba|da|z)?sh(\s+-\w*)*\s*$/.test(command ?? "");
  return [command, ...coded, readsCommands ? stdin : undefined].flatMap((line) => line ?? []);
}

const textsWithin = (value: unknown): string[] =>
  isCollection(value) ? Object.values(value).flatMap(textsWithin) : textsOf([value]);

/**
 * For a call to one of the tools of Cordon's MCP server. The agent program's rules see only the tool's name, so the
 * hook applies them to what the call would run.
 */
export async function judgeServerCall(
  call: ServerCall,
  places: Places,
  { policyFor, canAsk }: ServerOptions,
): Promise<Verdict> {
  const { tool, input, id } = call;
  const lines = linesOf(call);
  // A skill's own tools are named SKILL__TOOL.
  const isSkillTool = tool === "run_skill" || tool.includes("__");
  if (lines.length === 0 && !isSkillTool) return undefined;
  const refused = lines.map(tooLong).find(Boolean);
  if (refused) return refused;

  const texts = isSkillTool ? textsWithin(tool === "run_skill" ? input.input : input) : [];
  const { ruling, readOnly = false, denied = NOTHING_DENIED } = await policyFor(lines, texts);
  if (ruling?.decision === "deny") return refuse(`The user's rule ${ruling.rule} denies it.`);
  const useShell = "Run it with the shell tool, as: cordon exec SKILL -- COMMAND";
  if (ruling && !canAsk)
    return refuse(`The user's rule ${ruling.rule} asks about it, and this tool cannot ask. ${useShell}`);
  if (readOnly || denied.read.length + denied.write.length > 0) {
    if (id === undefined) return refuse(`The user's rules limit which files it may use. ${useShell}`);
    storeCallLimits(notesFolder(places), id, { dryRun: readOnly, denied });
  }
  if (ruling === undefined) return undefined;
  const what = lines[0] ?? tool;
  return {
    question: `Your rule ${ruling.rule} asks about this, which will run in Cordon's sandbox: ${what}`,
  };
}
