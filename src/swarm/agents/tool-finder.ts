// Three tools that stand in for any number that do not fit in a model's list.

import * as z from "zod";
import { CordonError } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import { restoreArguments, schemaPart, searchTools } from "../../skill/index.js";

/** One tool as a model is offered it. `use` takes input that has the names in `schema`. */
export interface Offer {
  name: string;
  description: string;
  schema?: Record<string, unknown>;
  use(input: unknown): Promise<string>;
}

/** Room for what surrounds a schema in the answer that describes it. */
const DESCRIPTION_CHARACTERS = 2_000;

function offerOf<Input extends z.ZodObject>(
  about: Pick<Offer, "name" | "description">,
  input: Input,
  use: (input: z.output<Input>) => Promise<string>,
): Offer {
  const { $schema: _, ...schema } = z.toJSONSchema(input, { io: "input" });
  return {
    ...about,
    schema,
    async use(given) {
      const parsed = input.safeParse(given);
      if (parsed.success) return use(parsed.data);
      throw new CordonError("BAD_INPUT", z.prettifyError(parsed.error), { fix: "Correct the input." });
    },
  };
}

/** The means to search, read about and call `offers`. No answer but a call's is over `most` characters. */
export function finderFor(offers: Offer[], most: number): Offer[] {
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
