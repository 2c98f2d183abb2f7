import { expect, test } from "vitest";
import { clip } from "../../src/cli/terminal.js";

test.each([
  ["abcd", "abcd"],
  ["abcde", "abc…"],
  ["😀😀😀😀", "😀😀😀😀"],
  ["😀😀😀😀😀", "😀😀😀…"],
])("%s is clipped to four whole characters", (text, clipped) => expect(clip(text, 4)).toBe(clipped));
