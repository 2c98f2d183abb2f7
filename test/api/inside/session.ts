// An agent that types whatever shell lines a test sends it, inside `cordon agent`.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { startCli } from "../../support/cordon.js";

const TYPIST = `import json, subprocess, sys
for line in sys.stdin:
    command, given = json.loads(line)
    done = subprocess.run(["bash", "-c", command], input=given, capture_output=True, text=True)
    print(json.dumps({"code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}), flush=True)
`;

/** The agent's name is `python3`, unless `program` names a data file for that program. */
export function startAgent(user, flags = [], program = ["--", "python3"]) {
  const child = startCli(user, ["agent", "--yes", ...flags, ...program, "-c", TYPIST]);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const [said, closed] = [text(child.stderr), once(child, "close")];
  async function type(command, input = "") {
    child.stdin.write(`${JSON.stringify([command, input])}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`The agent has ended: ${await said}`);
    return JSON.parse(value);
  }
  return {
    type,
    json: async (command) => JSON.parse((await type(command)).stdout),
    /** Gives what Cordon said to the person. */
    async end() {
      child.stdin.end();
      await closed;
      return said;
    },
  };
}
