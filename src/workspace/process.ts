// The entry point of the process that takes one operation off its host's event loop.
import { toCordonError } from "../errors.js";
import { WORKSPACE_OPERATIONS } from "./operations.js";

process.once(
  "message",
  async ({ name, input }: { name: keyof typeof WORKSPACE_OPERATIONS; input: never }) => {
    const reply = await WORKSPACE_OPERATIONS[name](input).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: toCordonError(error).toJSON() }),
    );
    // If the host was killed, the work is done all the same.
    process.send?.(reply, () => process.exit());
  },
);
