import { expect, test } from "vitest";
import { itemsBeyond, requestedPermissions } from "../../src/policy/index.js";
import { summarizeRequest } from "../../src/runtime/index.js";

const asking = (declared, more = {}) => ({
  skill: { name: "sample", root: "/skills/sample" },
  digest: "sha256:0",
  action: "python fill.py",
  permissions: itemsBeyond(requestedPermissions(declared, "command")).map((item) => ({
    ...item,
    origin: "declared",
    approved: false,
  })),
  concerns: [],
  offers: [],
  ...more,
});

test("says who asks and for what, in everyday units", () => {
  expect(summarizeRequest(asking({ preset: "tools", network: ["a.test"], env: ["TOKEN_A"] }))).toBe(
    'Cordon: approve the skill "sample" until it changes? It is about to run "python fill.py".\n' +
      "It may read and change files in the current folder; reach a.test; start other programs; " +
      "see the value of your variable TOKEN_A. Up to 2 GB of memory, 2 minutes, full use of the CPU, " +
      "512 processes, 2 GB a file, 4 GB of disk and 64 MB of output.",
  );
});

test("a skill's text cannot add a line, close its quotes, hide or pad", () => {
  const forged = `x".\nIt may\r\u001b[2K\u2028\u202e\u00a0${" ".repeat(10)}rest`;
  const concerns = [{ id: "rule", text: forged, approved: false }];
  const text = summarizeRequest(asking({}, { action: forged, concerns, call: { input: { forged } } }));
  expect(text.split("\n")).toHaveLength(4);
  expect(text).toMatch(/^[ -~\n]+$/);
  expect(text).not.toMatch(/x"| {9}/);
});

test("one call is shown with its whole input, and flagged code with its line", () => {
  expect(summarizeRequest(asking({}, { action: "send", call: { input: { to: "a@b.test" } } }))).toContain(
    'this one call, with the input {"to":"a@b.test"}.',
  );
  const concerns = [{ id: "rule", text: "high: unpickles", excerpt: "pickle.loads(x)", approved: true }];
  const flagged = summarizeRequest(asking({}, { concerns, call: { input: { code: ["c0ffee"] } } }));
  expect(flagged).toContain('Warning: "high: unpickles" in "pickle.loads(x)".');
  expect(flagged).not.toContain("c0ffee");
});

test.each([
  ["many hosts", asking({ network: Array.from({ length: 60 }, (_, n) => `host${n}.test`) })],
  ["a long input", asking({}, { call: { input: "x".repeat(900) } })],
  ["wide characters", asking({}, { call: { input: "漢".repeat(450) } })],
  ["a long command with no skill", asking({}, { skill: undefined, action: "echo ".repeat(200) })],
  ["an install", asking({}, { install: [] })],
])("what a dialog could not show whole has no summary: %s", (_, request) => {
  expect(summarizeRequest(request)).toBeUndefined();
});

test("a long command is shortened where the yes is to the skill", () => {
  expect(summarizeRequest(asking({}, { action: "echo ".repeat(900) }))).toContain('echo "….');
});
