// The gate's load step: from a request to the workload that it asks for.
import { relative } from "node:path";
import type { Readable } from "node:stream";
import { basesOf, type Caller } from "../consent/index.js";
import { withApiTools } from "../egress/index.js";
import { CordonError, messageOf, shellWord } from "../errors.js";
import { hashJson } from "../hash.js";
import { parseJson, stringifyJson } from "../json.js";
import { isWithin, type Permissions, validateCommand } from "../policy/index.js";
import type { CallOptions, CommandWorkload, Services, StartPart, Workload } from "../run/index.js";
import type { Addition, DeniedPaths } from "../sandbox/index.js";
import {
  checkToolInput,
  findSkill,
  pluginRootOf,
  readContent,
  type Skill,
  type Tool,
  usesPluginFiles,
} from "../skill/index.js";
import { type AgentCall, agentWorkload } from "./agent.js";
import { asModelCommand } from "./model-code.js";

/** @limit A tool's input */
export const MAX_INPUT_MB = 16;
const MAX_LISTED_TOOLS = 30;

/** What `run` takes. */
export interface ToolCall extends CallOptions {
  /** An installed or loaded name, or a folder. */
  skill: string;
  /** The tool. Optional when the skill has one. */
  tool?: string;
  /** The tool's input. */
  input?: unknown;
}

/** What `exec` takes. `bash` takes the same, with `command` as text. */
export interface CommandCall extends CallOptions {
  skill?: string;
  /** The program and its arguments. */
  command: string[];
  /** Text or a stream for its standard input. */
  stdin?: string | Readable;
}

export interface BashCall extends CallOptions {
  skill: string;
  /** One command that the skill's `allowed-tools` permits. No shell reads it. */
  command: string;
  stdin?: string | Readable;
}

export type RunRequest =
  /** `tool-in-advance` only asks for approval: for any call of the tool, or for any command if the skill has no such tool. */
  (
    | { kind: "tool" | "tool-in-advance"; call: ToolCall }
    /** A model's command was sent to a server, with no person at the call. */
    | { kind: "command" | "model-command"; call: CommandCall }
    | { kind: "bash"; call: BashCall }
    | { kind: "agent"; call: AgentCall; parts?: StartPart[] }
  ) & {
    /** Paths that the rules of the calling agent program keep from the run. */
    denied?: DeniedPaths;
    /** What a package's build brings into its sandbox. */
    additions?: Addition[];
    /** The swarm's step whose task pays for the run's model calls. The step itself pays for the run. */
    modelsPaidBy?: { taskId: string; source: string };
    /** It builds a package, and so gets no network whoever is there to ask. */
    isBuild?: true;
    /** For an example of a proposed skill. Its permissions are the baseline, or what a person has just approved. */
    trial?: { digest: string; permissions: Permissions; workspace?: string };
  };

/** A plugin's shared files run beside the skill that uses them, so they are scanned and approved with it. */
function withPluginFiles(skill: Skill, { project, parent }: Caller): Skill {
  const plugin = pluginRootOf(skill.root);
  // In a plugin that is being written, those files are the workspace.
  if (plugin === undefined || plugin === skill.root || isWithin(project, plugin)) return skill;
  if (parent?.canChange(plugin)) return skill;
  const isUsed = usesPluginFiles(skill.instructions, relative(plugin, skill.root));
  const outside = skill.siblings.filter(({ root }) => !isWithin(root, plugin));
  return isUsed ? { ...skill, siblings: [readContent(plugin), ...outside] } : skill;
}

/** Loads the skill as it is on disk now. */
export function resolveSkill(services: Services, caller: Caller, reference: string): Skill {
  const loaded = services.loadedSkills.get(reference);
  return withPluginFiles(findSkill(loaded?.path ?? reference, basesOf(caller)), caller);
}

/** Siblings run beside a skill, so they are part of what was approved. */
export function approvalDigest(skill: Skill): string {
  if (skill.siblings.length === 0) return skill.digest;
  return `sha256:${hashJson([skill.digest, ...skill.siblings.map(({ digest }) => digest)])}`;
}

function pickTool(skill: Skill, call: ToolCall): Tool {
  const [only] = skill.tools.length === 1 ? skill.tools : [];
  const tool = call.tool === undefined ? only : skill.tools.find(({ name }) => name === call.tool);
  if (tool) return tool;
  const reference = shellWord(skill.path);
  if (skill.tools.length === 0) {
    const message = `${skill.name} has no tool or entry point; it is instructions for an agent.`;
    throw new CordonError("NOT_FOUND", message, {
      fix: `Run its commands with: cordon exec ${reference} -- COMMAND`,
    });
  }
  const listed = skill.tools.slice(0, MAX_LISTED_TOOLS).map(({ name }) => name);
  const more = skill.tools.length - listed.length;
  const names = [...listed, ...(more > 0 ? [`and ${more} more that \`cordon show\` lists`] : [])].join(", ");
  const problem = call.tool === undefined ? "has several tools" : `has no tool named ${call.tool}`;
  throw new CordonError(call.tool === undefined ? "BAD_INPUT" : "NOT_FOUND", `${skill.name} ${problem}.`, {
    fix: `cordon run ${reference} TOOL, where TOOL is one of: ${names}`,
  });
}

function inputText(input: unknown): string {
  let text: string | undefined;
  try {
    text = stringifyJson(input);
  } catch (error) {
    throw new CordonError("BAD_INPUT", `The input is not JSON: ${messageOf(error)}`, {
      fix: "Pass plain data.",
    });
  }
  if (text !== undefined && Buffer.byteLength(text) <= MAX_INPUT_MB * 2 ** 20) return text;
  throw new CordonError("BAD_INPUT", `The input must be JSON of at most ${MAX_INPUT_MB} MB.`, {
    fix: "Put large data in a file and share it with --read.",
  });
}

const identityOf = (skill: Skill) => ({ skill, reference: skill.path, digest: approvalDigest(skill) });

const lineOf = (command: string[]): string => command.map(shellWord).join(" ");

async function toolWorkload(skill: Skill, call: ToolCall): Promise<Workload> {
  const input = call.input === undefined ? {} : call.input;
  if (skill.mcp && !skill.tools.some(({ name }) => name === call.tool)) {
    const { command } = skill.mcp;
    const action = `${lineOf(command)} (${call.tool ?? "to list its tools"})`;
    const parsed = parseJson(inputText(input ?? {}));
    return { kind: "mcp", ...identityOf(skill), action, command, serverTool: call.tool, input: parsed };
  }
  const tool = pickTool(skill, call);
  const text = inputText(input);
  await checkToolInput(tool, input);
  const kind = tool.language === "openapi" ? "http" : "tool";
  return { kind, ...identityOf(skill), action: tool.name, tool, input: text };
}

function anyCallOf(skill: Skill, action = ""): Workload {
  const tool = skill.tools.find(({ name }) => name === action);
  return tool
    ? { kind: "tool", ...identityOf(skill), action, tool: { ...tool, requiresApproval: false }, input: "{}" }
    : { kind: "command", ...identityOf(skill), action, command: skill.mcp?.command ?? [] };
}

function commandWorkload(
  caller: Caller,
  skill: Skill | undefined,
  { command, stdin }: Omit<CommandCall, "skill">,
): CommandWorkload {
  if (!Array.isArray(command) || !command[0] || command.some((word) => typeof word !== "string"))
    throw new CordonError("BAD_INPUT", "There is no command to run.", {
      fix: "cordon exec [SKILL] -- COMMAND…",
    });
  // With no skill there is no content to approve, so a yes covers this command, in this folder of this project.
  const place = new Set([caller.project, caller.cwd]);
  const identity = skill ? identityOf(skill) : { digest: `sha256:${hashJson([...place, command])}` };
  return { kind: "command", ...identity, action: lineOf(command), command, stdin };
}

async function workloadOf(services: Services, caller: Caller, request: RunRequest): Promise<Workload> {
  if (request.kind === "agent") return agentWorkload(services, caller, request.call, request.parts);
  const { kind, call } = request;
  const load = (reference: string) => resolveSkill(services, caller, reference);
  switch (kind) {
    case "tool":
      return toolWorkload(await withApiTools(services, load(call.skill)), call);
    case "tool-in-advance":
      return anyCallOf(await withApiTools(services, load(call.skill)), call.tool);
    case "bash": {
      const skill = load(call.skill);
      const command = validateCommand(String(call.command), skill.allowedTools);
      return commandWorkload(caller, skill, { ...call, command });
    }
    default: {
      const workload = commandWorkload(caller, call.skill === undefined ? undefined : load(call.skill), call);
      return kind === "command" ? workload : asModelCommand(workload, caller.project);
    }
  }
}

export async function loadWorkload(
  services: Services,
  caller: Caller,
  request: RunRequest,
): Promise<Workload> {
  const { trial, denied } = request;
  const workload = { ...(await workloadOf(services, caller, request)), denied };
  if (trial === undefined) return workload;
  // No fix may name the skill: this copy is about to vanish, and the installed one is not what failed.
  if (workload.digest === trial.digest)
    return { ...workload, reference: undefined, asks: trial.permissions, trial: true };
  throw new CordonError(
    "INTEGRITY_FAILED",
    `The copy of ${workload.skill?.name} for its trial has changed.`,
    { fix: "Propose it again." },
  );
}
