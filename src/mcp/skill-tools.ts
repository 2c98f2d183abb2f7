// The tools for running skills and code.

import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import {
  type CodeLanguage,
  codeCommand,
  isAtLeast,
  restoreArguments,
  schemaForModel,
  shellCommand,
  type ToolCall,
  withExactIntegers,
} from "../api/index.js";
import { CordonError } from "../errors.js";
import { sha256Hex } from "../hash.js";
import type { Skill } from "../skill/index.js";
import { requireInvocable } from "./catalogue.js";
import { type OwnTool, ownTool, skill_name, type ToolCaller } from "./own-tool.js";
import { cutList, jsonResult, receiptResult } from "./results.js";
import { listedTogether, searchNote } from "./tool-listing.js";
import { wrappedResult } from "./wrapped-tools.js";

const language = z.enum(["python", "javascript", "bash"]);
const nonEmpty = z.string().min(1);

/** Accepted for SkillLite's callers. The gate knows an approved call by its content, and reads neither. */
const confirmation = {
  confirmed: z.boolean().optional().describe("grants nothing"),
  scan_id: z.string().optional(),
};

const charging = {
  task_id: z.string().optional().describe("the task whose budget pays"),
  grants: z.array(z.string()).max(8).optional().describe("tokens for the skill's resources"),
};

type Charging = z.output<z.ZodObject<typeof charging>>;

function runOptions({ options, grants, limits }: ToolCaller, given: Charging) {
  return {
    ...options,
    dryRun: limits?.dryRun,
    taskId: options.taskId ?? given.task_id,
    grants: given.grants ?? [...grants.values()],
  };
}

export async function callSkillTool(
  caller: ToolCaller,
  skill: Skill,
  call: Pick<ToolCall, "tool" | "input">,
  given: Charging = {},
): Promise<CallToolResult> {
  const { api, catalogue, invoked } = caller;
  const offered = catalogue.toolsOf(requireInvocable(skill, invoked));
  const tool = offered.find(({ name }) => name === call.tool) ?? (call.tool ? undefined : offered[0]);
  const input = withExactIntegers(tool?.inputSchema, restoreArguments(tool?.inputSchema, call.input));
  const run = { ...runOptions(caller, given), tool: call.tool, input, skill: skill.path };
  const receipt = await api.runModelTool(run, caller.limits?.denied);
  if (!skill.mcp || skill.tools.some(({ name }) => name === call.tool)) return receiptResult(receipt);
  if (call.tool !== undefined || !receipt.ok) return wrappedResult(receipt);
  const { tools, warnings } = await catalogue.learn(receipt);
  const output =
    listedTogether([tools]).length > 0
      ? { tools: tools.map((each) => ({ ...each, inputSchema: schemaForModel(each.inputSchema) })) }
      : searchNote(tools);
  return receiptResult({ ...receipt, output, warnings: [...receipt.warnings, ...warnings] });
}

function commandOf(given: { command?: string; language?: CodeLanguage; code?: string }): string[] {
  if (given.command && !given.code) return shellCommand(given.command);
  if (given.code && given.language && !given.command) return codeCommand(given.language, given.code);
  throw new CordonError("BAD_INPUT", "There must be one thing to run.", {
    fix: "Give either command, or language and code.",
  });
}

export const SKILL_TOOLS: Record<string, OwnTool> = {
  run_skill: ownTool({
    description: "Call a skill's entry point or one of its tools in the sandbox.",
    fields: {
      skill_name,
      tool: z.string().optional().describe("needed when the skill has several tools"),
      input: z.looseObject({}).optional().describe("the tool's input"),
      ...charging,
      ...confirmation,
    },
    call: async (caller, { skill_name: name, tool, input, ...given }) =>
      callSkillTool(caller, await caller.catalogue.skill(name), { tool, input }, given),
  }),

  run_command: ownTool({
    description:
      "Run a command or code in the sandbox with a skill's files and permissions. Use it for whatever a " +
      "skill's instructions say to run. It starts in the current folder, and $SKILL_DIR is the skill's folder.",
    fields: {
      skill_name,
      command: nonEmpty.optional().describe("a shell command, such as: python scripts/fill.py a.pdf"),
      language: language.optional().describe("the language of `code`"),
      code: nonEmpty.optional().describe("code to run in place of a command"),
      stdin: z.string().optional(),
      dry_run: z.boolean().optional().describe("report file changes and do not make them"),
      ...charging,
      ...confirmation,
    },
    async call(caller, input) {
      const { api, catalogue, invoked, limits } = caller;
      const { path } = requireInvocable(await catalogue.skill(input.skill_name), invoked);
      const [stdin, dryRun] = [input.stdin, input.dry_run || limits?.dryRun];
      const call = { ...runOptions(caller, input), skill: path, command: commandOf(input), stdin, dryRun };
      return receiptResult(await api.runModelCommand(call, limits?.denied));
    },
  }),

  scan_code: ownTool({
    description: "Scan code for dangers, without running it.",
    readOnly: true,
    fields: { language, code: nonEmpty },
    async call({ api }, input) {
      const { risk, findings, capabilities } = await api.scanCode(input.language, input.code);
      const has_critical = risk === "critical";
      const flagged = findings.some(({ severity }) => isAtLeast(severity, "high"));
      return jsonResult({
        ...{ risk, findings: cutList(findings), capabilities, code_hash: sha256Hex(input.code) },
        ...{ has_critical, requires_confirmation: flagged && !has_critical },
      });
    },
  }),

  execute_code: ownTool({
    description: "Scan code, then run it in a sandbox that has no project files and no network.",
    fields: {
      language,
      code: nonEmpty,
      sandbox_level: z.number().int().min(1).max(3).optional().describe("can only raise the user's level"),
      ...confirmation,
    },
    async call({ api, options }, input) {
      const usersLevel = (await api.settings()).level;
      const asked = input.sandbox_level ?? usersLevel;
      const receipt = await api.runModelCommand({
        ...options,
        command: codeCommand(input.language, input.code),
        level: asked > usersLevel ? asked : undefined,
      });
      if (asked < usersLevel)
        receipt.warnings.push(`It ran at level ${usersLevel}: a caller cannot lower the level.`);
      return receiptResult(receipt);
    },
  }),
};
