import * as z from "zod";
import { CordonError } from "../../errors.js";

/** One tool as a model is offered it. `use` takes input that has the names in `schema`. */
export interface Offer {
  name: string;
  description: string;
  schema?: Record<string, unknown>;
  use(input: unknown): Promise<string>;
}

export function offerOf<Input extends z.ZodObject>(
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
