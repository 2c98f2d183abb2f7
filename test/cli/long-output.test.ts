// Output is printed in pieces, and must come out as if it had been printed at once.
import { expect, test } from "vitest";
import { block, json } from "../../src/cli/terminal.js";
import { cli, pythonSkill, scratchUser } from "../support/cordon.js";

// Its length is odd, so that pieces end at every place in it: inside the emoji, and between \r and \n.
const LINE = 'a😀\t"\u001b\\é\r\n';
const TEXT = `${`${LINE}b`.repeat(20_000)}end`;
const source = `import sys
def main(line):
    text = (line + "b") * 20000 + "end"
    sys.stdout.buffer.write(text.encode())
    return {"text": text, "empty": [{}, []], "id": 2 ** 63, "none": None}`;

test("a long output and result are whole, with and without --json", async () => {
  const user = scratchUser(pythonSkill("loud", source));
  const args = ["run", "loud", "--input", JSON.stringify({ line: LINE })];
  const plain = await cli(user, args);
  expect(plain.stdout).toBe(`${json({ text: TEXT, empty: [{}, []], id: 2n ** 63n, none: null })}\n`);
  expect(plain.stderr.startsWith(`${block(TEXT, "| ")}\n`)).toBe(true);
  const { json: receipt, stdout } = await cli(user, [...args, "--json"]);
  expect([receipt.stdout === TEXT, receipt.output.text === TEXT, stdout.includes("\u001b")]).toEqual([
    true,
    true,
    false,
  ]);
});
