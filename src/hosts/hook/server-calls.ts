// A call to one of the tools of Cordon's MCP server. The agent program's rules see only the tool's name, so the hook
// applies them to what the call would run.

import { isRecord } from "../../api/early.js";
import { shellWord } from "../../errors.js";
import { storeCallLimits } from "../call-limits.js";
import { textOf } from "../json-values.js";
import type { Places } from "../places.js";
import { type HookRefusal, type HostPolicy, refuse, tooLong } from "./verdict.js";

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
  policyFor(lines: string[], texts: string[]): Promise<Omit<HostPolicy, "asksPerson">>;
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

const textsIn = (value: unknown): string[] =>
  isRecord(value) || Array.isArray(value)
    ? Object.values(value).flatMap(textsIn)
    : [textOf(value) ?? []].flat();

export async function judgeServerCall(
  call: ServerCall,
  places: Places,
  { policyFor, canAsk }: ServerOptions,
): Promise<HookRefusal | { question: string } | undefined> {
  const { tool, input, id } = call;
  const lines = linesOf(call);
  // A skill's own tools are named SKILL__TOOL.
  const isSkillTool = tool === "run_skill" || tool.includes("__");
  if (lines.length === 0 && !isSkillTool) return undefined;
  const refused = lines.map(tooLong).find(Boolean);
  if (refused) return refused;

  const texts = isSkillTool ? textsIn(tool === "run_skill" ? input.input : input) : [];
  const { ruling, readOnly, denied } = await policyFor(lines, texts);
  if (ruling?.decision === "deny") return refuse(`The user's rule ${ruling.rule} denies it.`);
  const useShell = "Run it with the shell tool, as: cordon exec SKILL -- COMMAND";
  if (ruling && !canAsk)
    return refuse(`The user's rule ${ruling.rule} asks about it, and this tool cannot ask. ${useShell}`);
  if (readOnly || denied.read.length + denied.write.length > 0) {
    if (id === undefined) return refuse(`The user's rules limit which files it may use. ${useShell}`);
    storeCallLimits(places.cordonHome, id, { dryRun: readOnly, denied });
  }
  return (
    ruling && {
      question: `Your rule ${ruling.rule} asks about this, which will run in Cordon's sandbox: ${lines[0] ?? tool}`,
    }
  );
}
