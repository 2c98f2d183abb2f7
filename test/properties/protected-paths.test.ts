import { relative } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { isWithin } from "../../src/policy/index.js";

const pathOf = (...names) =>
  fc.array(fc.constantFrom(...names), { maxLength: 4 }).map((steps) => `/${steps.join("/")}`);

it("finds a path within a folder exactly when the way there does not climb, however the folder is spelt", () => {
  fc.assert(
    fc.property(pathOf("a", "ab", "..a"), pathOf("a", "ab", "..a", "", ".", ".."), (path, folder) => {
      expect(isWithin(path, folder)).toBe(relative(folder, path).split("/")[0] !== "..");
    }),
    { numRuns: 2000 },
  );
});
