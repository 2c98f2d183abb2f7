// The protocol between the host and a warm sandbox.
import fc from "fast-check";
import { expect } from "vitest";
import { openFor, pythonSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { holds, textOf } from "./holds.js";

/** Each prints `noise`, writes each of `junk` to its descriptor, and gives `value` back. */
const SOURCES = {
  "tool.py": `import os, sys
def main(value=None, noise="", junk=()):
    sys.stdout.write(noise)
    for descriptor, text in junk:
        os.write(descriptor, text.encode())
    return {"value": value}
`,
  "tool.mjs": `import { writeSync } from "node:fs";
export function main({ value = null, noise = "", junk = [] }) {
  process.stdout.write(noise);
  for (const [descriptor, text] of junk) writeSync(descriptor, text);
  return { value };
}`,
};

const FRAMING = [...'\n\r\0\u0085\u2028\u2029\ufeff"\\é😀', "0 0 1\n", "{}"];
/** Around the sizes at which a pipe fills and a read ends. */
const long = fc
  .tuple(fc.constantFrom("a", "é", "😀"), fc.constantFrom(4096, 65_536, 131_072), fc.nat(40))
  .map(([letter, bytes, less]) => letter.repeat((bytes - less) / Buffer.byteLength(letter)));
const text = fc.oneof({ arbitrary: textOf(FRAMING), weight: 3 }, long);
const value = fc.oneof(text, textOf(["\ud800", "a", "\udc00"]), fc.jsonValue({ maxDepth: 3 }));

async function warmTool(file, reuse) {
  const tool = { handler: `${file}:main`, reuse };
  const files = { ...pythonSkill("s", "", { tool }), [`.agents/skills/s/${file}`]: SOURCES[file] };
  const cordon = await openFor(withoutScan(scratchUser(files)), { yes: true });
  await cordon.run({ skill: "s", input: {} });
  return (input) => cordon.run({ skill: "s", input });
}

for (const [mode, file, reuse, cases] of [
  ["a forked Python call", "tool.py", false, 40],
  ["a kept Python worker", "tool.py", true, 40],
  ["a single-use Node process", "tool.mjs", false, 10],
  ["a kept Node worker", "tool.mjs", true, 40],
]) {
  holds(
    `any value and any output pass whole through ${mode}, and none into the next call`,
    cases,
    async () => {
      const call = await warmTool(file, reuse);
      return fc.asyncProperty(value, text, async (given, noise) => {
        const { output, stdout, stderr, sandbox } = await call({ value: given, noise });
        expect([JSON.stringify(output), stdout, stderr]).toEqual([
          JSON.stringify({ value: given }),
          noise,
          "",
        ]);
        expect(sandbox.warm).toBe(true);
      });
    },
  );
}

for (const file of Object.keys(SOURCES)) {
  holds(`junk that ${file} writes to the protocol's descriptors spoils only its own call`, 10, async () => {
    const call = await warmTool(file, false);
    const junk = fc.tuple(
      fc.constantFrom(3, 9),
      textOf(["0 0 1\n", "99999 1 0\n", "9 0 1\n", "-1", "\n", "{", "é"], 2, 1),
    );
    return fc.asyncProperty(
      fc.array(junk, { minLength: 1, maxLength: 3 }),
      fc.nat(),
      async (written, next) => {
        const receipt = await call({ value: "spoilt", junk: written });
        expect(receipt.ok ? receipt.output : receipt.error.code).toEqual(
          receipt.ok ? { value: "spoilt" } : "RUN_FAILED",
        );
        expect(await call({ value: next })).toMatchObject({ ok: true, output: { value: next }, stdout: "" });
      },
    );
  });
}
