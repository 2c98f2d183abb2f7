// A model's skills, as the tools that it is offered.

import { jsonSchema, type ToolCallPart, type ToolResultPart, type ToolSet } from "ai";
import { withApiTools } from "../../egress/index.js";
import { CordonError } from "../../errors.js";
import { resolveSkill, shellCommand, vetSkill } from "../../gate/index.js";
import { stringifyJson } from "../../json.js";
import { withToolSchemas } from "../../scan/index.js";
import {
  groupsThatFit,
  isRecord,
  type ListRoom,
  modelToolName,
  restoreArguments,
  type Skill,
  schemaForModel,
} from "../../skill/index.js";
import type { Work } from "../perform-step.js";
import { ESCAPED_NUMBERS } from "./provider.js";
import { callForStep, outputOf } from "./skill-agent.js";
import { finderFor, type Offer } from "./tool-finder.js";

/** With the three that find the rest, this is the most tools that OpenAI's API takes. */
const LISTED: ListRoom = { tools: 125, bytes: 128 * 1024 };
const MAX_RESULT_CHARACTERS = 20_000;
const MAX_INSTRUCTION_CHARACTERS = 100_000;

export interface Toolbox {
  tools: ToolSet;
  /** The tools' definitions, for sizing a prompt. */
  text: string;
  /** What goes wrong in a call is told to the model, which may put it right. */
  call(part: ToolCallPart): Promise<ToolResultPart["output"]>;
}

const cut = (text: string, most = MAX_RESULT_CHARACTERS): string =>
  text.length > most ? `${text.slice(0, most)}… (${text.length - most} more characters were cut)` : text;

/** A skill's declared tools or, for one that is only instructions, the means to read and follow them. */
function offersOf(work: Work, reference: string, skill: Skill): Offer[] {
  // Nobody has seen what a model chooses to send, so no earlier yes covers a call that asks each time.
  const common = { skill: reference, yes: false };
  const declared = skill.tools.map(({ name, description, inputSchema }) => ({
    ...{ name, description, schema: inputSchema },
    async use(input: unknown) {
      const receipt = await callForStep(work, { ...common, tool: name, input }, MAX_RESULT_CHARACTERS);
      return cut(stringifyJson(outputOf(receipt)));
    },
  }));
  if (declared.length > 0) return declared;
  async function run(input: unknown): Promise<string> {
    const line = isRecord(input) && input.command;
    if (typeof line !== "string")
      throw new CordonError("BAD_INPUT", "There is no command.", { fix: "Give one." });
    const receipt = await callForStep(
      work,
      { ...common, command: shellCommand(line) },
      MAX_RESULT_CHARACTERS,
    );
    const { exitCode, changes, stdout, stderr, error } = receipt;
    return cut(stringifyJson({ exitCode, error: error?.message, changes, stdout, stderr }));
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

const definitionOf = ({ name, description, schema }: Offer) => ({
  name,
  description,
  schema: schemaForModel(schema),
});

/** Each skill's offers, under the names that the model is given. */
async function offersBySkill(work: Work, references: string[]): Promise<Offer[][]> {
  const groups = new Map<string, Offer[]>();
  for (const reference of references) {
    const found = await withToolSchemas(resolveSkill(work.services, work.caller, reference));
    const skill = await withApiTools(work.services, found);
    const review = await vetSkill(work.services, work.caller, skill);
    if (review instanceof CordonError) throw review;
    // Two folders may hold skills of one name, and no skill's name has a slash.
    const owner = groups.has(skill.name) ? `${skill.name}/${groups.size}` : skill.name;
    const named = (offer: Offer) => ({ ...offer, name: modelToolName(owner, offer.name) });
    groups.set(owner, offersOf(work, reference, skill).map(named));
  }
  return [...groups.values()];
}

export async function openToolbox(work: Work, references: string[]): Promise<Toolbox> {
  const groups = await offersBySkill(work, references);
  const fitting = groupsThatFit(groups, LISTED, definitionOf);
  const finder = fitting.length < groups.length ? finderFor(groups.flat(), MAX_RESULT_CHARACTERS) : [];
  const offered = [...fitting.flat(), ...finder];

  async function call({ toolName, input }: ToolCallPart): Promise<ToolResultPart["output"]> {
    const failed = (message: string) => {
      work.warnings.push(`${toolName}: ${message}`);
      return { type: "error-text", value: cut(message) } as const;
    };
    const found = offered.find(({ name }) => name === toolName);
    if (!found) return failed("There is no such tool.");
    try {
      const value = await found.use(restoreArguments(found.schema, input));
      work.signal.throwIfAborted();
      return { type: "text", value };
    } catch (error) {
      work.signal.throwIfAborted();
      if (!(error instanceof CordonError) || ["BUDGET_EXCEEDED", "STORE_UNUSABLE"].includes(error.code))
        throw error;
      return failed(error.message);
    }
  }
  const definitions = offered.map(definitionOf);
  const tools = definitions.map(({ name, description, schema }) => [
    name,
    { description, inputSchema: jsonSchema(ESCAPED_NUMBERS.escape(schema)) },
  ]);
  return {
    tools: Object.fromEntries(tools),
    text: offered.length > 0 ? stringifyJson(definitions) : "",
    call,
  };
}
