// The tools for finding, reading and running skills and code.
import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import { CordonError } from "../errors.js";
import * as runtime from "../runtime/index.js";
import { isAtLeast } from "../scan/index.js";
import { type Skill, sha256Of } from "../skill/index.js";
import { publicName } from "./catalogue.js";
import { type Caller, type OwnTool, ownTool } from "./own-tool.js";
import { cut, cutList, jsonResult, receiptResult } from "./results.js";
import { wrappedResult } from "./wrapped-tools.js";

const skill_name = z.string().describe("a name from list_skills");
const language = z.enum(["python", "javascript", "bash"]);
const code = z.string().min(1);

/** Accepted for SkillLite's callers. The gate knows an approved call by its content, and reads neither. */
const confirmation = {
  confirmed: z.boolean().optional().describe("grants nothing: only a person can approve a call"),
  scan_id: z.string().optional().describe("from the refusal that the person has since approved"),
};

const charging = {
  task_id: z.string().optional().describe("the task whose budget pays, unless the server has one"),
  grants: z
    .array(z.string())
    .max(8)
    .optional()
    .describe("tokens for the skill's resources, if not from permission_request here"),
};

type Charging = z.output<z.ZodObject<typeof charging>>;

function runOptions({ options, grants }: Caller, given: Charging) {
  return {
    ...options,
    taskId: options.taskId ?? given.task_id,
    grants: given.grants ?? [...grants.values()],
  };
}

export async function callSkill(
  caller: Caller,
  skill: Skill,
  call: Pick<runtime.ToolCall, "tool" | "input">,
  given: Charging = {},
): Promise<CallToolResult> {
  const { context, catalogue } = caller;
  const receipt = await runtime.runTool(context, {
    ...runOptions(caller, given),
    ...call,
    skill: skill.path,
  });
  if (!skill.mcp || skill.tools.some(({ name }) => name === call.tool)) return receiptResult(receipt);
  if (call.tool !== undefined || !receipt.ok) return wrappedResult(receipt);
  const { tools, warnings } = await catalogue.learn(receipt);
  return receiptResult({ ...receipt, output: { tools }, warnings: [...receipt.warnings, ...warnings] });
}

const noteOn = ({ mcp }: Skill) =>
  mcp && { note: "It wraps an MCP server. Call run_skill with no tool to list that server's tools." };

const listSkills = ownTool(
  {
    description: "List the installed skills, with what each is for and its tools.",
    readOnly: true,
    fields: {},
  },
  async ({ context, catalogue }) => {
    const { skills: installed, problems } = await catalogue.refresh();
    const skills: object[] = [];
    for (const skill of installed.values()) {
      const { name, description, version } = skill;
      const tools = catalogue.toolsOf(skill);
      const vetted = await runtime.vetSkill(context, skill);
      if (vetted instanceof CordonError) skills.push({ name, refused: vetted.code });
      else
        skills.push({ name, description, version, tools: tools.map((tool) => tool.name), ...noteOn(skill) });
    }
    return jsonResult({ skills, ...(problems.length > 0 && { problems: cutList(problems) }) });
  },
);

const getSkillInfo = ownTool(
  {
    description: "Read a skill's instructions, tools, permissions and risk. Do this before using the skill.",
    readOnly: true,
    fields: { skill_name },
  },
  async ({ context, catalogue }, input) => {
    const { skill, review } = await catalogue.vetted(input.skill_name);
    const details = await runtime.showSkill(context, skill.path);
    const { frontMatter: _, prompts, instructions, ...shown } = details;
    return jsonResult({
      ...shown,
      ...noteOn(skill),
      risk: review.report.risk,
      concerns: cutList(review.concerns.map(({ text }) => text)),
      instructions: cut(instructions),
      tools: cutList(
        catalogue.toolsOf(details).map(({ name, description, inputSchema }) => ({
          ...{ name, description, inputSchema },
          mcpName: publicName(shown.name, name),
        })),
      ),
      prompts: prompts.map(({ name }) => publicName(shown.name, name)),
    });
  },
);

const runSkill = ownTool(
  {
    description: "Call a skill's entry point or one of its tools in the sandbox.",
    fields: {
      skill_name,
      tool: z.string().optional().describe("needed when the skill has several tools"),
      input: z.looseObject({}).optional().describe("the tool's input"),
      ...charging,
      ...confirmation,
    },
  },
  async (caller, { skill_name: name, tool, input, ...given }) =>
    callSkill(caller, await caller.catalogue.skill(name), { tool, input }, given),
);

const runCommand = ownTool(
  {
    description:
      "Run a command or code in the sandbox with a skill's files and permissions. Use it for whatever a " +
      "skill's instructions say to run. It starts in the project, and $SKILL_DIR is the skill's folder.",
    fields: {
      skill_name,
      command: z
        .string()
        .min(1)
        .optional()
        .describe("a shell command, such as: python scripts/fill.py a.pdf"),
      language: language.optional().describe("the language of `code`"),
      code: code.optional().describe("code to run in place of a command"),
      stdin: z.string().optional(),
      dry_run: z.boolean().optional().describe("report file changes and do not make them"),
      ...charging,
      ...confirmation,
    },
  },
  async (caller, input) => {
    const { context, catalogue } = caller;
    const { path } = await catalogue.skill(input.skill_name);
    const { stdin, dry_run: dryRun } = input;
    const call = { ...runOptions(caller, input), skill: path, command: commandOf(input), stdin, dryRun };
    return receiptResult(await runtime.runAgentCode(context, call));
  },
);

function commandOf(given: { command?: string; language?: runtime.CodeLanguage; code?: string }): string[] {
  if (given.command && !given.code) return runtime.shellCommand(given.command);
  if (given.code && given.language && !given.command) return runtime.codeCommand(given.language, given.code);
  throw new CordonError("BAD_INPUT", "There must be one thing to run.", {
    fix: "Give either command, or language and code.",
  });
}

const scanCode = ownTool(
  { description: "Scan code for dangers, without running it.", readOnly: true, fields: { language, code } },
  async ({ context }, input) => {
    const { risk, findings, capabilities } = await runtime.scanString(context, input.language, input.code);
    const has_critical = risk === "critical";
    const flagged = findings.some(({ severity }) => isAtLeast(severity, "high"));
    return jsonResult({
      ...{ risk, findings: cutList(findings), capabilities, code_hash: sha256Of(input.code) },
      ...{ has_critical, requires_confirmation: flagged && !has_critical },
    });
  },
);

const executeCode = ownTool(
  {
    description: "Scan code, then run it in a sandbox that has no project files and no network.",
    fields: {
      language,
      code,
      sandbox_level: z.number().int().min(1).max(3).optional().describe("can only raise the user's level"),
      ...confirmation,
    },
  },
  async ({ context, options }, input) => {
    const standing = (await runtime.currentSettings(context)).settings.level;
    const asked = input.sandbox_level ?? standing;
    const receipt = await runtime.runAgentCode(context, {
      ...options,
      command: runtime.codeCommand(input.language, input.code),
      level: asked > standing ? asked : undefined,
    });
    if (asked < standing)
      receipt.warnings.push(`It ran at level ${standing}: a caller cannot lower the level.`);
    return receiptResult(receipt);
  },
);

export const SKILL_TOOLS: Record<string, OwnTool> = {
  list_skills: listSkills,
  get_skill_info: getSkillInfo,
  run_skill: runSkill,
  run_command: runCommand,
  scan_code: scanCode,
  execute_code: executeCode,
};
