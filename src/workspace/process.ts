// The entry point of the process that takes one operation off its host's event loop.
import { toCordonError } from "../errors.js";
import { OPERATIONS } from "./operations.js";

process.once("message", async ({ name, input }: { name: keyof typeof OPERATIONS; input: never }) => {
  const reply = await OPERATIONS[name](input).then(
    (result) => ({ result }),
    (error: unknown) => ({ error: toCordonError(error).toJSON() }),
  );
  // If the host was killed, the work is done all the same.
  process.send?.(reply, () => process.exit());
});
