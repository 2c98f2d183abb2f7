import fc from "fast-check";
import { expect, test } from "vitest";
import { LongDecimal, numberEscapes, parseJson, stringifyJson } from "../src/json.js";

const LONG = ["9007199254740993", "-1234567890123456789", "0.1000000000000000055511", "1e400", "-1.5E-400"];

test.each([...LONG, "9".repeat(5000)])("keeps the digits of long number %#", (digits) => {
  const text = `{"a\\"":["x\\\\",${digits},"${digits}"],"__proto__":{"n":${digits}},"":1.5}`;
  expect(stringifyJson(parseJson(text))).toBe(text);
  const { escapeText, restoreText, restore } = numberEscapes();
  const inLibrary = JSON.parse(escapeText(text));
  expect(restoreText(JSON.stringify(inLibrary))).toBe(text);
  expect(restoreText(JSON.stringify(JSON.stringify(inLibrary)))).toBe(JSON.stringify(text));
  expect(restore(inLibrary)).toEqual(parseJson(text));
});

test("a long integer is a bigint, and a long decimal still does arithmetic", () => {
  const [id, amount] = parseJson("[9007199254740992, 0.25000000000000000001]");
  expect(id).toBe(9007199254740992n);
  expect(amount).toBeInstanceOf(LongDecimal);
  expect([amount * 2, amount.toFixed(1), `${amount}`]).toEqual([0.5, "0.3", "0.25000000000000000001"]);
});

test("ordinary JSON reads as JSON.parse reads it, also beside a long number", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (value) => {
      const plain = JSON.parse(JSON.stringify(value));
      expect(parseJson(stringifyJson(value))).toEqual(plain);
      expect(parseJson(stringifyJson([value, 2n ** 64n], 2))).toEqual([plain, 2n ** 64n]);
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(parseJson('{"a":1,"a":[6.022e23,1.10,1e18],"b":1e999}').a).toEqual([6.022e23, 1.1, 1e18]);
});

test("a double too large to be exact is not written as if it were an exact integer", () => {
  expect(stringifyJson([2 ** 60, 2 ** 53 - 1])).toBe("[1.152921504606847e+18,9007199254740991]");
});
