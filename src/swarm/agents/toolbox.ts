// A model's skills, as the tools that it is offered.

import { jsonSchema, type ToolCallPart, type ToolResultPart, type ToolSet } from "ai";
import { CordonError } from "../../errors.js";
import { resolveSkill, sha256, shellCommand, vetSkill, withApiTools } from "../../runtime/index.js";
import { isRecord, type Skill } from "../../skill/index.js";
import { callSkill } from "./skill-call.js";
import type { Work } from "./work.js";

const MAX_TOOLS = 128;
const MAX_NAME_CHARACTERS = 64;
const MAX_RESULT_CHARACTERS = 20_000;
const MAX_INSTRUCTION_CHARACTERS = 100_000;

export interface Toolbox {
  tools: ToolSet;
  /** The tools' definitions, for sizing a prompt. */
  text: string;
  /** What goes wrong in a call is told to the model, which may put it right. */
  call(part: ToolCallPart): Promise<ToolResultPart["output"]>;
}

function nameFor(reference: string, whole: string, taken: Map<string, unknown>): string {
  const plain = whole.replace(/[^\w-]/g, "_");
  if (plain.length <= MAX_NAME_CHARACTERS && !taken.has(plain)) return plain;
  return `${plain.slice(0, MAX_NAME_CHARACTERS - 9)}_${sha256([reference, whole]).slice(0, 8)}`;
}

const cut = (text: string, most = MAX_RESULT_CHARACTERS): string =>
  text.length > most ? `${text.slice(0, most)}… (${text.length - most} more characters were cut)` : text;

interface Offer {
  name: string;
  description: string;
  schema?: object;
  use(input: unknown): Promise<string>;
}

/** A skill's declared tools or, for one that is only instructions, the means to read and follow them. */
function offersOf(work: Work, reference: string, skill: Skill): Offer[] {
  // Nobody has seen what a model chooses to send, so no earlier yes covers a call that asks each time.
  const common = { skill: reference, yes: false };
  const declared = skill.tools.map(({ name, description, inputSchema }) => ({
    ...{ name, description, schema: inputSchema },
    async use(input: unknown) {
      const { output, error } = await callSkill(
        work,
        { ...common, tool: name, input },
        MAX_RESULT_CHARACTERS,
      );
      if (error) throw new CordonError(error.code, error.message, error);
      return cut(JSON.stringify(output));
    },
  }));
  if (declared.length > 0) return declared;
  async function run(input: unknown): Promise<string> {
    const line = isRecord(input) && input.command;
    if (typeof line !== "string")
      throw new CordonError("BAD_INPUT", "There is no command.", { fix: "Give one." });
    const receipt = await callSkill(work, { ...common, command: shellCommand(line) }, MAX_RESULT_CHARACTERS);
    const { exitCode, changes, stdout, stderr, error } = receipt;
    return cut(JSON.stringify({ exitCode, error: error?.message, changes, stdout, stderr }));
  }
  return [
    {
      name: "instructions",
      description: `Read how to use ${skill.name}: ${skill.description}`,
      use: async () => cut(skill.instructions || skill.description, MAX_INSTRUCTION_CHARACTERS),
    },
    {
      name: "run_command",
      description: `Run a shell command in a sandbox that has the files of ${skill.name} in $SKILL_DIR.`,
      schema: { properties: { command: { type: "string" } }, required: ["command"] },
      use: run,
    },
  ];
}

export async function openToolbox(work: Work, references: string[]): Promise<Toolbox> {
  const offered = new Map<string, Offer>();
  for (const reference of references) {
    const skill = await withApiTools(work.context, resolveSkill(work.context, reference));
    const review = await vetSkill(work.context, skill);
    if (review instanceof CordonError) throw review;
    for (const offer of offersOf(work, reference, skill))
      offered.set(nameFor(reference, `${skill.name}__${offer.name}`, offered), offer);
  }
  if (offered.size > MAX_TOOLS) {
    throw new CordonError(
      "BAD_INPUT",
      `Its skills have ${offered.size} tools, over the limit of ${MAX_TOOLS}.`,
      {
        fix: "Give the agent fewer skills.",
      },
    );
  }

  async function call({ toolName, input }: ToolCallPart): Promise<ToolResultPart["output"]> {
    const failed = (message: string) => {
      work.warnings.push(`${toolName}: ${message}`);
      return { type: "error-text", value: cut(message) } as const;
    };
    const found = offered.get(toolName);
    if (!found) return failed("There is no such tool.");
    try {
      const value = await found.use(input);
      work.signal.throwIfAborted();
      return { type: "text", value };
    } catch (error) {
      work.signal.throwIfAborted();
      if (!(error instanceof CordonError) || ["BUDGET_EXCEEDED", "STORE_UNUSABLE"].includes(error.code))
        throw error;
      return failed(error.message);
    }
  }
  const tools = [...offered].map(([name, { description, schema }]) => [
    name,
    { description, inputSchema: jsonSchema({ type: "object", properties: {}, ...schema }) },
  ]);
  return {
    tools: Object.fromEntries(tools),
    text: offered.size > 0 ? JSON.stringify([...offered]) : "",
    call,
  };
}
