// A model's skills, as the tools that it is offered.
import { jsonSchema, type ToolCallPart, type ToolResultPart, type ToolSet } from "ai";
import { CordonError } from "../../errors.js";
import { resolveSkill, sha256, vetSkill, withApiTools } from "../../runtime/index.js";
import { callSkill } from "./skill-call.js";
import type { Work } from "./work.js";

const MAX_TOOLS = 128;
const MAX_NAME_CHARACTERS = 64;
const MAX_RESULT_CHARACTERS = 20_000;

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

const cut = (text: string): string =>
  text.length > MAX_RESULT_CHARACTERS
    ? `${text.slice(0, MAX_RESULT_CHARACTERS)}… (${text.length - MAX_RESULT_CHARACTERS} more characters were cut)`
    : text;

export async function openToolbox(work: Work, references: string[]): Promise<Toolbox> {
  const offered = new Map<string, { skill: string; tool: string; description: string; schema: object }>();
  for (const reference of references) {
    const skill = await withApiTools(work.context, resolveSkill(work.context, reference));
    const review = await vetSkill(work.context, skill);
    if (review instanceof CordonError) throw review;
    for (const { name, description, inputSchema } of skill.tools) {
      const schema = { type: "object", properties: {}, ...inputSchema };
      offered.set(nameFor(reference, `${skill.name}__${name}`, offered), {
        skill: reference,
        tool: name,
        description,
        schema,
      });
    }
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
      // Nobody has seen what a model chooses to send, so no earlier yes covers a tool that asks each time.
      const { output, error } = await callSkill(work, {
        skill: found.skill,
        tool: found.tool,
        input,
        yes: false,
      });
      work.signal.throwIfAborted();
      return error ? failed(error.message) : { type: "text", value: cut(JSON.stringify(output)) };
    } catch (error) {
      if (!(error instanceof CordonError) || ["BUDGET_EXCEEDED", "STORE_UNUSABLE"].includes(error.code))
        throw error;
      return failed(error.message);
    }
  }
  const tools = [...offered].map(([name, { description, schema }]) => [
    name,
    { description, inputSchema: jsonSchema(schema) },
  ]);
  return {
    tools: Object.fromEntries(tools),
    text: offered.size > 0 ? JSON.stringify([...offered]) : "",
    call,
  };
}
