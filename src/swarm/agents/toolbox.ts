// A model's skills, as the tools that it is offered. Three more find those that do not fit in its list.

import { jsonSchema, type ToolCallPart, type ToolResultPart, type ToolSet } from "ai";
import * as z from "zod";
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
  schemaPart,
  searchTools,
} from "../../skill/index.js";
import type { Work } from "../perform-step.js";
import type { ModelAgent } from "../step.js";
import { type Actions, noteAction } from "./actions.js";
import { boardOffers } from "./board-tools.js";
import { type Offer, offerOf } from "./offer.js";
import { ESCAPED_NUMBERS } from "./provider.js";
import { callForStep, outputOf } from "./skill-agent.js";

/** Room for what surrounds a schema in the answer that describes it. */
const DESCRIPTION_CHARACTERS = 2_000;

/** The means to search, read about and call `offers`. No answer but a call's is over `most` characters. */
function finderFor(offers: Offer[], most: number): Offer[] {
  function named(tool: string): Offer {
    const found = offers.find(({ name }) => name === tool);
    if (found) return found;
    throw new CordonError("NOT_FOUND", "There is no such tool. Use search_tools.", { fix: "Search first." });
  }
  const summaries = offers.map(({ name, description }) => ({ tool: name, description }));
  return [
    offerOf(
      {
        name: "search_tools",
        description: `Search your ${offers.length} tools, most of which are not listed.`,
      },
      z.object({ query: z.string().optional(), offset: z.int().min(0).optional() }),
      async (input) => stringifyJson(await searchTools(summaries, input)),
    ),
    offerOf(
      { name: "describe_tool", description: "Read the input schema of a tool that search_tools found." },
      z.object({ tool: z.string(), part: z.string().optional() }),
      async ({ tool, part = "" }) => {
        const { description, schema } = named(tool);
        const shown = schemaPart(schema, part, most - DESCRIPTION_CHARACTERS);
        return stringifyJson({ description: description.slice(0, DESCRIPTION_CHARACTERS / 2), ...shown });
      },
    ),
    offerOf(
      { name: "call_tool", description: "Call a tool that search_tools found." },
      z.object({ tool: z.string(), input: z.looseObject({}).optional() }),
      ({ tool, input = {} }) => {
        const { schema, use } = named(tool);
        return use(restoreArguments(schema, input));
      },
    ),
  ];
}

/** With the three that find the rest, this is the most tools that OpenAI's API takes. */
const LISTED: ListRoom = {
  /** @limit Tools offered to a model; it searches for the rest */
  tools: 125,
  /** @limit Those tools together */
  bytes: 128 * 1024,
};
/** @limit What a model reads of a tool's result */
const MAX_RESULT_CHARACTERS = 20_000;
/** @limit What it reads of a skill's instructions */
const MAX_INSTRUCTION_CHARACTERS = 100_000;

export type Toolbox = Awaited<ReturnType<typeof openToolbox>>;

/**
 * As much of `text` as a model reads. Both the model and the run's report are told of a cut.
 * @issue RESULT_CUT A model saw only the start of a tool's result.
 */
function cut(work: Work, what: string, text: string, most = MAX_RESULT_CHARACTERS): string {
  if (text.length <= most) return text;
  work.issues.push(`RESULT_CUT: the model saw ${most} of the ${text.length} characters of ${what}`);
  return `${text.slice(0, most)}… (${text.length - most} more characters were cut)`;
}

/** A skill's declared tools or, for one that is only instructions, the means to read and follow them. */
function offersOf(work: Work, actions: Actions, reference: string, skill: Skill): Offer[] {
  // Nobody has seen what a model chooses to send, so no earlier yes covers a call that asks each time.
  const common = { skill: reference, yes: false };
  async function act(name: string, call: { tool: string; input: unknown } | { command: string[] }) {
    const tool = `${skill.name} ${name}`;
    const receipt = await callForStep(work, { ...common, ...call }, MAX_RESULT_CHARACTERS).catch((error) => {
      if (error instanceof CordonError) noteAction(actions, tool, error);
      throw error;
    });
    noteAction(actions, tool, receipt.error);
    return receipt;
  }
  const declared = skill.tools.map(({ name, description, inputSchema }) => ({
    ...{ name, description, schema: inputSchema },
    async use(input: unknown) {
      const receipt = await act(name, { tool: name, input });
      return cut(work, `a result of ${skill.name} ${name}`, stringifyJson(outputOf(receipt)));
    },
  }));
  if (declared.length > 0) return declared;
  async function run(input: unknown): Promise<string> {
    const line = isRecord(input) && input.command;
    if (typeof line !== "string")
      throw new CordonError("BAD_INPUT", "There is no command.", { fix: "Give one." });
    const receipt = await act("run_command", { command: shellCommand(line) });
    const { exitCode, changes, stdout, stderr, error } = receipt;
    return cut(
      work,
      "a command's output",
      stringifyJson({ exitCode, error: error?.message, changes, stdout, stderr }),
    );
  }
  return [
    {
      name: "instructions",
      description: `Read how to use ${skill.name}: ${skill.description}`,
      use: async () =>
        cut(
          work,
          `the instructions of ${skill.name}`,
          skill.instructions || skill.description,
          MAX_INSTRUCTION_CHARACTERS,
        ),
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
async function offersBySkill(work: Work, actions: Actions, references: string[]): Promise<Offer[][]> {
  const groups = new Map<string, Offer[]>();
  for (const reference of references) {
    const found = await withToolSchemas(resolveSkill(work.services, work.caller, reference));
    const skill = await withApiTools(work.services, found);
    const review = await vetSkill(work.services, work.caller, skill);
    if (review instanceof CordonError) throw review;
    // Two folders may hold skills of one name, and no skill's name has a slash.
    const owner = groups.has(skill.name) ? `${skill.name}/${groups.size}` : skill.name;
    const named = (offer: Offer) => ({ ...offer, name: modelToolName(owner, offer.name) });
    groups.set(owner, offersOf(work, actions, reference, skill).map(named));
  }
  return [...groups.values()];
}

export async function openToolbox(work: Work, actions: Actions, { skills, blackboard }: ModelAgent) {
  const groups = await offersBySkill(work, actions, skills);
  const board = (blackboard ? boardOffers(work, blackboard) : []).map((offer) => ({
    ...offer,
    use: async (input: unknown) => cut(work, `a result of ${offer.name}`, await offer.use(input)),
  }));
  const fitting = groupsThatFit(groups, { ...LISTED, tools: LISTED.tools - board.length }, definitionOf);
  const finder = fitting.length < groups.length ? finderFor(groups.flat(), MAX_RESULT_CHARACTERS) : [];
  const offered = [...fitting.flat(), ...finder, ...board];

  /** What goes wrong in a call is told to the model, which may put it right. */
  async function call({ toolName, input }: ToolCallPart): Promise<ToolResultPart["output"]> {
    const failed = (message: string) => {
      work.warnings.push(`${toolName}: ${message}`);
      return { type: "error-text", value: cut(work, `an error of ${toolName}`, message) } as const;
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
    tools: Object.fromEntries(tools) as ToolSet,
    /** The tools' definitions, for sizing a prompt. */
    text: offered.length > 0 ? stringifyJson(definitions) : "",
    call,
  };
}
