import { relative } from "node:path";
import type { Readable } from "node:stream";
import { CordonError, messageOf, shellWord } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { isWithin, type Permissions, validateCommand } from "../../policy/index.js";
import type { Addition, DeniedPaths, Streams } from "../../sandbox/index.js";
import {
  checkToolInput,
  findSkill,
  pluginRootOf,
  readContent,
  type Skill,
  type Tool,
  usesPluginFiles,
} from "../../skill/index.js";
import { basesOf, type Choices, type Context } from "../context.js";
import { sha256 } from "../json-hash.js";
import { withApiTools } from "./api-tools.js";
import { ServerExchange } from "./wrapped-server.js";

export const MAX_INPUT_MB = 16;
const MAX_LISTED_TOOLS = 30;

export interface CallOptions extends Choices {
  /** Host paths to make readable, for this run only. */
  read?: string[];
  /** Host folders to make writable, for this run only. */
  write?: string[];
  /** `KEY=VALUE` permissions, for this run only. */
  allow?: string[];
  /** Report the file changes and leave them for `apply`. */
  dryRun?: boolean;
  /** Start with an empty `/tmp`. */
  fresh?: boolean;
  /** The calling agent, whose grants count and who is charged. */
  agent?: string;
  /** Tokens from `permission.request`, one for each resource that the skill uses. */
  grants?: string[];
  /** The task whose budget pays for the call. */
  taskId?: string;
  /** The coordination environment that holds the grants and the task. */
  env?: string;
  signal?: AbortSignal;
  /** Receives output as it is written. While a returned promise is pending, the command's writes wait. */
  onOutput?: Streams["onOutput"];
}

export interface ToolCall extends CallOptions {
  /** An installed or loaded name, or a folder. */
  skill: string;
  /** Optional when the skill has one tool. */
  tool?: string;
  input?: unknown;
}

export interface CommandCall extends CallOptions {
  skill?: string;
  command: string[];
  stdin?: string | Readable;
}

export interface BashCall extends CallOptions {
  skill: string;
  /** One command that the skill's `allowed-tools` permits. No shell reads it. */
  command: string;
  stdin?: string | Readable;
}

/** What a call asks to run, with its skill loaded. */
export type Job = {
  /** The skill's folder, for the commands in messages. In another project, its name may be another skill's. */
  reference?: string;
  /** What an approval is bound to. */
  digest: string;
  action: string;
  /** What a yes covers, where that is neither a skill nor just this command. */
  title?: string;
  additions?: Addition[];
  /** Paths that the rules of the calling agent program keep from the run. */
  denied?: DeniedPaths;
  /** What code that belongs to no skill asks for, in place of the `tools` preset. */
  asks?: Permissions;
  /** A yes to flagged code in the command covers one run. */
  asksEachTime?: true;
  /** For a call to the skill's MCP server, which is the command. */
  exchange?: ServerExchange;
} & (
  | { skill: Skill; tool: Tool; stdin: string }
  | { skill?: Skill; tool?: undefined; command: string[]; stdin?: string | Readable }
);

/** A plugin's shared files run beside the skill that uses them, so they are scanned and approved with it. */
function withPluginFiles(skill: Skill, project: string): Skill {
  const plugin = pluginRootOf(skill.root);
  // In a plugin that is being written, those files are the workspace.
  if (plugin === undefined || plugin === skill.root || isWithin(project, plugin)) return skill;
  const isUsed = usesPluginFiles(skill.instructions, relative(plugin, skill.root));
  const outside = skill.siblings.filter(({ root }) => !isWithin(root, plugin));
  return isUsed ? { ...skill, siblings: [readContent(plugin), ...outside] } : skill;
}

/** Loads the skill as it is on disk now. */
export function resolveSkill(context: Context, reference: string): Skill {
  const loaded = context.loaded.get(reference);
  return withPluginFiles(findSkill(loaded?.path ?? reference, basesOf(context)), context.project);
}

/** Siblings run beside a skill, so they are part of what was approved. */
export function approvalDigest(skill: Skill): string {
  if (skill.siblings.length === 0) return skill.digest;
  return `sha256:${sha256([skill.digest, ...skill.siblings.map(({ digest }) => digest)])}`;
}

function pickTool(skill: Skill, call: ToolCall): Tool {
  const [only] = skill.tools.length === 1 ? skill.tools : [];
  const tool = call.tool === undefined ? only : skill.tools.find(({ name }) => name === call.tool);
  if (tool) return tool;
  const reference = shellWord(skill.path);
  if (skill.tools.length === 0) {
    throw new CordonError(
      "NOT_FOUND",
      `${skill.name} has no tool or entry point; it is instructions for an agent.`,
      {
        fix: `Run its commands with: cordon exec ${reference} -- COMMAND`,
      },
    );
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

function serverJob(skill: Skill, command: string[], call: ToolCall): Job {
  const input = parseJson(inputText(call.input ?? {}));
  const exchange = new ServerExchange({ tool: call.tool, input }, call.onOutput);
  const action = `${command.map(shellWord).join(" ")} (${call.tool ?? "to list its tools"})`;
  const { stdin } = exchange;
  return { reference: skill.path, digest: approvalDigest(skill), action, skill, command, stdin, exchange };
}

export async function toolJob(context: Context, call: ToolCall): Promise<Job> {
  const skill = await withApiTools(context, resolveSkill(context, call.skill));
  if (skill.mcp && !skill.tools.some(({ name }) => name === call.tool))
    return serverJob(skill, skill.mcp.command, call);
  const tool = pickTool(skill, call);
  const input = call.input === undefined ? {} : call.input;
  const stdin = inputText(input);
  await checkToolInput(tool, input);
  return { reference: skill.path, digest: approvalDigest(skill), action: tool.name, skill, tool, stdin };
}

export function commandJob(context: Context, call: CommandCall): Job {
  const { command, stdin } = call;
  if (!Array.isArray(command) || !command[0] || command.some((word) => typeof word !== "string")) {
    throw new CordonError("BAD_INPUT", "There is no command to run.", {
      fix: "cordon exec [SKILL] -- COMMAND…",
    });
  }
  const skill = call.skill === undefined ? undefined : resolveSkill(context, call.skill);
  // With no skill there is no content to approve, so a yes covers this command, in this folder of this project.
  const place = new Set([context.project, context.cwd]);
  const digest = skill ? approvalDigest(skill) : `sha256:${sha256([...place, command])}`;
  return { reference: skill?.path, digest, action: command.map(shellWord).join(" "), skill, command, stdin };
}

export function bashJob(context: Context, call: BashCall): Job {
  const skill = resolveSkill(context, call.skill);
  const command = validateCommand(String(call.command), skill.allowedTools);
  const action = command.map(shellWord).join(" ");
  return { reference: skill.path, digest: approvalDigest(skill), action, skill, command, stdin: call.stdin };
}
