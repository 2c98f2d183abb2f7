import { expect, test } from "vitest";
import { addPermissions, BASELINE, decide } from "../../src/policy/index.js";

const HOST = { key: "network", value: "api.example.invalid" };
const WRITE = { key: "filesystem", value: "write" };
const ONLINE = addPermissions(BASELINE, { network: [HOST.value] });
const NOTHING = {
  ...{ asked: BASELINE, allowances: [], flags: [], settings: { limits: {}, ceilings: {} }, concerns: [] },
  approved: { items: [], concerns: [] },
  ...{ wasRejected: false, needsCallApproval: false, isTrial: false, hasFlaggedCode: false },
};
const approved = (items, concerns = []) => ({ approved: { items, concerns } });

test.each([
  ["the baseline", {}, "allow"],
  ["a host that nobody approved", { asked: ONLINE }, "ask"],
  ["an approved host", { asked: ONLINE, ...approved([HOST]) }, "allow"],
  [
    "a host, when another was approved",
    { asked: ONLINE, ...approved([{ ...HOST, value: "b.invalid" }]) },
    "ask",
  ],
  ["a host that only this run's flag names too", { asked: ONLINE, flags: [HOST] }, "ask"],
  ["an allowance for content that has changed", { allowances: [HOST] }, "ask"],
  ["an approved allowance", { allowances: [HOST], ...approved([HOST]) }, "allow"],
  ["a flag", { flags: [WRITE] }, "allow"],
  ["a concern", { concerns: ["a"] }, "ask"],
  ["an accepted concern", { concerns: ["a"], ...approved([], ["a"]) }, "allow"],
  ["a new concern beside an accepted one", { concerns: ["a", "b"], ...approved([], ["a"]) }, "ask"],
  [
    "what was rejected, although it is covered",
    { asked: ONLINE, ...approved([HOST]), wasRejected: true },
    "ask",
  ],
  ["a call that needs its own yes", { needsCallApproval: true }, "ask"],
  ["a trial", { isTrial: true, asked: ONLINE, concerns: ["a"] }, "allow"],
  ["a trial with flagged code", { isTrial: true, hasFlaggedCode: true }, "refuse"],
])("%s", (_, facts, verdict) => {
  expect(decide({ ...NOTHING, ...facts }).verdict).toBe(verdict);
});

const ceiling = { settings: { limits: { memoryMb: 900 }, ceilings: { memoryMb: 600 } } };

test.each([
  [
    "nothing that was approved and not asked for",
    approved([HOST, WRITE]),
    { network: false, filesystem: "none" },
  ],
  [
    "allowances and flags",
    { allowances: [HOST], flags: [WRITE], ...approved([HOST]) },
    { network: [HOST.value], filesystem: "write" },
  ],
  [
    "a setting's limit",
    { settings: { limits: { memoryMb: 900 }, ceilings: {} } },
    { limits: { memoryMb: 900 } },
  ],
  [
    "no limit above a ceiling",
    { ...ceiling, flags: [{ key: "memoryMb", value: "2000" }] },
    { limits: { memoryMb: 600 } },
  ],
  [
    "none of the user's additions in a trial",
    { isTrial: true, allowances: [HOST], flags: [WRITE] },
    { network: false, filesystem: "none" },
  ],
])("a run gets %s", (_, facts, permissions) => {
  expect(decide({ ...NOTHING, ...facts }).permissions).toMatchObject(permissions);
});
