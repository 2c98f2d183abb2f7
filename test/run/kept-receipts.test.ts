// What is kept of a run is redacted before it is cut.
import { expect, test } from "vitest";
import { redact } from "../../src/audit/index.js";
import { apiFor, openFor, pythonSkill, scratchUser } from "../support/cordon.js";

const TOKEN = `ghp_${"madeup".repeat(6)}`;
const PHRASE = "correct horse battery staple";

async function keptOf(body, input = {}) {
  const source = `import os, sys\ndef main(text=""):\n    phrase = os.environ["PHRASE"]\n    ${body}`;
  const user = scratchUser(pythonSkill("one", source, { permissions: { env: ["PHRASE"] } }), { PHRASE });
  const cordon = await openFor(user, { yes: true });
  const { id } = await cordon.run({ skill: "one", input });
  await cordon.close();
  const api = await apiFor(user);
  return (await api.showRun(id)).kept;
}

test.each([
  ["a token", "text", "madeup"],
  ["a variable's value", "phrase", "staple"],
])("an error message that would begin inside %s has none of it", async (_, printed, part) => {
  const kept = await keptOf(`print(${printed}, "x" * 484, file=sys.stderr, flush=True); os._exit(3)`, {
    text: TOKEN,
  });
  expect(kept.error.message).toContain("x".repeat(484));
  expect(JSON.stringify(kept)).not.toContain(part);
});

test("a variable's value is masked where the kept output ends inside it, and as a key", async () => {
  const kept = await keptOf(`print("x" * 8170, phrase); return {phrase: 1}`);
  expect(kept).toMatchObject({
    stdout: expect.stringContaining("x".repeat(8170)),
    output: { "[REDACTED]": 1 },
  });
  expect(JSON.stringify(kept)).not.toContain("correct");
});

test("keys that differ only in a secret keep their values", () => {
  expect(Object.values(redact({ [`${TOKEN}a`]: 1, [`${TOKEN}b`]: 2 }))).toEqual([1, 2]);
});
