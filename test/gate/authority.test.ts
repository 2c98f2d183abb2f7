// Authority cannot be copied, and an authorization cannot be forged or used twice.
import { expect, test, vi } from "vitest";
import { personInDialog } from "../../src/api/open.js";
import { requirePerson } from "../../src/consent/settings.js";
import { authorizeAndRun } from "../../src/gate/authorize.js";
import { scratchUser, servicesFor } from "../support/cordon.js";

const COMMAND = { kind: "command", call: { command: ["true"], yes: true } };

test("only a caller that was made with a person has one", async () => {
  const { services, caller } = await servicesFor(scratchUser({}, { CORDON_APPROVALS: "interactive" }));
  const person = personInDialog(caller);
  const attempt = (who) => requirePerson(services, who, ["this"]);
  await attempt(person);
  await attempt(person.at({ cwd: "/" }));
  await expect(attempt({ ...person })).rejects.toThrow();
  expect(() => Object.assign(caller, { hasTerminal: true })).toThrow(TypeError);
  for (const who of [caller, caller.at({ hasTerminal: true }), person.asPolicy()])
    await expect(attempt(who)).rejects.toMatchObject({ code: "TERMINAL_REQUIRED" });
});

test("an authorization opens one run, and a copy opens none", async () => {
  const { services, caller } = await servicesFor(scratchUser());
  const open = services.runs.open.bind(services.runs);
  const spy = vi.spyOn(services.runs, "open").mockImplementation(async (authorization) => {
    await expect(open({ ...authorization })).rejects.toThrow("not issued by the gate");
    return open(authorization);
  });
  expect((await authorizeAndRun(services, caller, COMMAND)).ok).toBe(true);
  await expect(open(spy.mock.calls[0][0])).rejects.toThrow("has been used");
});

test("listeners hear of a run that failed, and add to its receipt", async () => {
  const { services, caller } = await servicesFor(scratchUser());
  services.listeners.push(async ({ type }) => [type]);
  const warningsOf = async (command) =>
    (await authorizeAndRun(services, caller, { ...COMMAND, call: { command, yes: true } })).warnings;
  expect([await warningsOf(["true"]), await warningsOf(["false"])]).toEqual([[], ["run-failed"]]);
});
