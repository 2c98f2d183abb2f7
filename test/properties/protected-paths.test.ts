import { relative } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { isProtectedName, isWithin } from "../../src/policy/index.js";
import { holds, textOf } from "./holds.js";

const PROTECTED = [
  ".bashrc",
  ".git/config",
  ".git/hooks/pre-commit",
  ".github/workflows",
  ".agents/skills",
  "CLAUDE.md",
  ".ssh",
];
const stepsOf = (name, maxLength = 3) => fc.array(name, { maxLength });
const ordinary = fc.constantFrom("src", "é", "a b", "git", ".gitx", "x.bashrc", "workflows", "a\nb");
/** One name, though it reads as several once compatibility characters are folded. */
const slashed = textOf(["x", ".git", "objects", "refs", "／", "℀"], 4).map((name) => `x／${name}`);
const type = fc.constantFrom("file", "link", "folder");

/** Spellings that some file system takes for the same name. */
const respelt = (path) =>
  fc.array(fc.nat(5), { minLength: path.length, maxLength: path.length }).map((choices) =>
    [...path]
      .map((letter, index) => {
        const others = [letter.toUpperCase(), letter === "s" ? "ſ" : letter, `${letter}\u200c`];
        return letter === "/" ? letter : (others[choices[index]] ?? letter);
      })
      .join(""),
  );

holds(
  "a path is within a folder exactly when the way there does not climb, however the folder is spelt",
  2000,
  () => {
    const pathOf = (...names) => stepsOf(fc.constantFrom(...names), 4).map((steps) => `/${steps.join("/")}`);
    return fc.property(pathOf("a", "ab", "..a"), pathOf("a", "ab", "..a", "", ".", ".."), (path, folder) => {
      expect(isWithin(path, folder)).toBe(relative(folder, path).split("/")[0] !== "..");
    });
  },
);

holds("a protected path stays so at any depth, in any spelling, with all that is below it", 2000, () => {
  const around = stepsOf(fc.oneof(ordinary, slashed));
  return fc.property(
    around,
    fc.constantFrom(...PROTECTED).chain(respelt),
    around,
    type,
    (above, name, below, kind) => {
      expect(isProtectedName("/p", [...above, name, ...below].join("/"), kind)).toBe(true);
    },
  );
});

holds("an ordinary path is not protected, even in a project that lies under a protected folder", 1000, () =>
  fc.property(
    fc.constantFrom(...PROTECTED),
    stepsOf(fc.oneof(ordinary, slashed)),
    type,
    (name, steps, kind) => {
      expect(isProtectedName(`/h/${name}/project`, [...steps, "file"].join("/"), kind)).toBe(false);
    },
  ),
);

holds("a link cannot stand in for a protected path's parent, or for git's data", 300, () => {
  const names = fc.constantFrom(".github", ".agents", ".config/fish", ".git/objects", ".git/refs/heads");
  return fc.property(stepsOf(ordinary), names.chain(respelt), (above, name) => {
    const as = (kind) => isProtectedName("/p", [...above, name].join("/"), kind);
    expect([as("link"), as("folder")]).toEqual([true, false]);
  });
});
