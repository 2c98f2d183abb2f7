import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userWithBubblewrap } from "../support/bubblewrap.js";
import { cli, firstTimeUser, openFor, scratchCordon } from "../support/cordon.js";

const SHARE_NETWORK = 'for w; do shift; [ "$w" = --unshare-net ] || set -- "$@" "$w"; done';
const TOUCH = { command: ["touch", "ran"] };

test("every probe is blocked here", async () => {
  const { ok, probes, sandbox, warnings } = await (await scratchCordon()).cordon.doctor();
  expect(probes.map(({ detail }) => detail)).toEqual(Array(8).fill("blocked"));
  expect([ok, sandbox.backend, warnings]).toEqual([true, "bubblewrap", []]);
});

test("a sandbox that leaks is caught", async () => {
  const user = userWithBubblewrap(`${SHARE_NETWORK}; exec REAL "$@"`);
  const { ok, probes } = await (await openFor(user)).doctor();
  expect(ok).toBe(false);
  expect(probes.filter((probe) => !probe.ok)).toMatchObject([{ name: "connect to a server on the host" }]);
});

test("the first run takes one more sandbox for the probes, and later runs and processes take none", async () => {
  const user = userWithBubblewrap('echo >>"$0.starts"; exec REAL "$@"');
  user.env.CORDON_WORKSPACE_MODE = "copy";
  const starts = () => readFileSync(join(user.root, "bwrap.starts")).length;
  const cordon = await openFor(user, { yes: true });
  await Promise.all([1, 2, 3].map(() => cordon.exec({ command: ["true"] })));
  expect(starts()).toBe(4);
  expect((await cli(user, ["exec", "--yes", "--", "true"])).code).toBe(0);
  expect(starts()).toBe(5);
  expect(readdirSync(join(user.env.CORDON_HOME, "runs")).join()).not.toContain("probe");
});

test("a pass does not carry over to a changed bubblewrap, and a leak refuses every run", async () => {
  const user = userWithBubblewrap('exec REAL "$@"');
  const cordon = await openFor(user, { yes: true });
  expect((await cordon.exec({ command: ["true"] })).ok).toBe(true);
  user.install(`${SHARE_NETWORK}; exec REAL "$@"`);
  for (const _ of [1, 2])
    await expect(cordon.exec(TOUCH)).rejects.toThrow("not proven for: connect to a server on the host");
  expect(existsSync(join(user.project, "ran"))).toBe(false);
});

test("a failed doctor withdraws the pass", async () => {
  const user = userWithBubblewrap(`[ ! -e "$0.leaks" ] || ${SHARE_NETWORK}; exec REAL "$@"`);
  const cordon = await openFor(user, { yes: true });
  expect((await cordon.exec({ command: ["true"] })).ok).toBe(true);
  writeFileSync(join(user.root, "bwrap.leaks"), "");
  expect((await cordon.doctor()).ok).toBe(false);
  await expect(cordon.exec(TOUCH)).rejects.toMatchObject({ code: "SANDBOX_UNAVAILABLE" });
});

test("probes that cannot run refuse the run", async () => {
  const user = userWithBubblewrap(
    'for w; do shift; [ "$w" != --remount-ro ] || [ "$hid" ] || { hid=1; set -- "$@" --ro-bind /dev/null /run/cordon/guest/probe.pl; }; set -- "$@" "$w"; done; exec REAL "$@"',
  );
  await expect((await openFor(user, { yes: true })).exec(TOUCH)).rejects.toThrow(
    "could not run in the sandbox",
  );
  expect(existsSync(join(user.project, "ran"))).toBe(false);
});

test("the probes need no temporary folder, and no short path", async () => {
  const user = firstTimeUser({}, { TMPDIR: "/nonexistent" });
  user.env.CORDON_HOME = join(user.home, ".config", "long name ".repeat(15));
  expect((await cli(user, ["exec", "--yes", "--", "true"])).code).toBe(0);
});

test("with bubblewrap missing, nothing runs and doctor gives the fix", async () => {
  const user = userWithBubblewrap();
  const run = await cli(user, ["exec", "--yes", "--json", "--", "touch", "ran"]);
  expect([run.code, run.json.error.code]).toEqual([2, "SANDBOX_UNAVAILABLE"]);
  expect(existsSync(join(user.project, "ran"))).toBe(false);
  const doctor = await cli(user, ["doctor", "--json"]);
  expect(doctor.code).toBe(1);
  expect(doctor.json.error.fix).toContain("bubblewrap");
});

test("a bubblewrap that the project put on PATH is not run", async () => {
  const user = firstTimeUser({ "bin/bwrap": '#!/bin/sh\ntouch "$0.ran"\n' });
  chmodSync(join(user.project, "bin/bwrap"), 0o755);
  user.env.PATH = `${user.project}/bin:${user.env.PATH}`;
  expect((await (await openFor(user, { yes: true })).exec({ command: ["true"] })).ok).toBe(true);
  expect(existsSync(join(user.project, "bin/bwrap.ran"))).toBe(false);
});
