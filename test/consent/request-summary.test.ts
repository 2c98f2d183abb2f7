import { expect, test } from "vitest";
import { summarizeInParts, summarizeRequest } from "../../src/consent/request-summary.js";
import { permissionsNotCoveredBy, requestedPermissions } from "../../src/policy/index.js";

const asking = (declared, more = {}) => ({
  skill: { name: "sample", root: "/skills/sample" },
  digest: "sha256:0",
  action: "python fill.py",
  permissions: permissionsNotCoveredBy(requestedPermissions(declared, "command")).map((item) => ({
    ...item,
    origin: "declared",
    approved: false,
  })),
  concerns: [],
  offers: [],
  ...more,
});

const TRUST = { id: "trust", text: "a source that you have not trusted", approved: false };

test("says who asks and for what, in everyday units, and the usual request takes one dialog", () => {
  expect(summarizeInParts(asking(undefined, { concerns: [TRUST] }))).toEqual([
    'Approve the skill "sample" until it changes? It may read and change files in the project; ' +
      "start most programs. Up to 2 GB of memory, 2 minutes, 512 processes, 2 GB per file, " +
      "4 GB of disk and 64 MB of output. It is not yet trusted.",
  ]);
});

test("a longer request comes in parts of four rows, which leave nothing out and each name the skill", () => {
  const network = Array.from({ length: 20 }, (_, n) => `host-${n}.example.test`);
  const parts = summarizeInParts(asking({ preset: "tools", network, env: ["TOKEN_A"] }));
  expect(parts.length).toBeGreaterThan(1);
  for (const part of parts) {
    expect(part).toContain('the skill "sample"');
    expect(part.match(/\S.{0,73}(?= |$)/g).length).toBeLessThanOrEqual(4);
  }
  for (const named of [...network, "TOKEN_A", "2 minutes"]) expect(parts.join(" ")).toContain(named);
});

test("a skill's text cannot add a line, close its quotes, hide or pad", () => {
  const forged = `x".\nIt may\r\u001b[2K\u2028\u202e\u00a0${" ".repeat(10)}rest`;
  const concerns = [{ id: "rule", text: forged, approved: false }];
  const parts = summarizeInParts(asking({}, { action: forged, concerns, call: { input: { forged } } }));
  expect(parts.join("").match(/rest/g)).toHaveLength(3);
  for (const part of parts) {
    expect(part).toMatch(/^(Let|More about) the skill "sample"[ -~]+$/);
    expect(part).not.toMatch(/x"| {9}/);
  }
});

test("one call is shown with its whole input, and flagged code with its line", () => {
  expect(summarizeRequest(asking({}, { action: "send", call: { input: { to: "a@b.test" } } }))).toContain(
    'run "send" once? Its input is {"to":"a@b.test"}.',
  );
  const concerns = [{ id: "rule", text: "high: unpickles", excerpt: "pickle.loads(x)", approved: true }];
  const flagged = summarizeRequest(asking({}, { concerns, call: { input: { code: ["c0ffee"] } } }));
  expect(flagged).toContain('Warning: "high: unpickles" in "pickle.loads(x)".');
  expect(flagged).not.toContain("c0ffee");
});

test.each([
  ["many hosts", asking({ network: Array.from({ length: 100 }, (_, n) => `host${n}.test`) })],
  ["a long input", asking({}, { call: { input: "x".repeat(900) } })],
  ["wide characters", asking({}, { call: { input: "漢".repeat(150) } })],
  ["a long command with no skill", asking({}, { skill: undefined, action: "echo ".repeat(200) })],
  ["an install", asking({}, { install: [] })],
])("what a dialog could not show whole has no summary: %s", (_, request) => {
  expect(summarizeRequest(request)).toBeUndefined();
});

test("a long command does not matter where the yes is to the skill", () => {
  expect(summarizeRequest(asking({}, { action: "echo ".repeat(900) }))).toBe(summarizeRequest(asking({})));
});
