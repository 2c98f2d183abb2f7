import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  closeSync,
  constants,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { userWithBubblewrap } from "../support/bubblewrap.js";
import { cli, openFor, scratchUser, startCli } from "../support/cordon.js";
import { processesWith } from "../support/processes.js";

/** A command that starts a file, detaches a child that ignores SIGTERM, says so and waits. */
function stubborn() {
  const marker = randomUUID();
  const child = `setsid sh -c 'trap "" TERM; while sleep 1; do :; done' ${marker} >/dev/null 2>&1 &`;
  return { marker, script: `echo half > out.txt; ${child} echo ready; sleep 60`, detach: child };
}

const eventually = (read) => expect.poll(read, { timeout: 20_000 });
const expectNoneLeft = (marker) => eventually(() => processesWith(marker)).toEqual([]);

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 130],
  ["SIGKILL", null],
])("%s to the command leaves no process and no file", async (signal, expectedCode) => {
  const user = scratchUser();
  const { marker, script } = stubborn();
  const child = startCli(user, ["exec", "--yes", "--", "sh", "-c", script]);
  await once(child.stdout, "data");
  // A process has no command line while it changes from one program to another.
  await eventually(() => processesWith(marker).length).toBeGreaterThan(2);
  child.kill(signal);
  expect((await once(child, "exit"))[0]).toBe(expectedCode);
  await expectNoneLeft(marker);
  expect(readdirSync(user.project)).toEqual([]);
  expect((await cli(user, ["audit", "verify"])).code).toBe(0);
});

test("a host killed at any moment of starting a sandbox leaves no process", async () => {
  const user = scratchUser();
  const { marker, script } = stubborn();
  const runs = join(user.env.CORDON_HOME, "runs");
  for (let delayMs = 0; delayMs < 40; delayMs += 4) {
    const earlier = existsSync(runs) ? readdirSync(runs).length : 0;
    const child = startCli(user, ["exec", "--yes", "--", "sh", "-c", script]);
    while (!existsSync(runs) || readdirSync(runs).length === earlier) await sleep(1);
    await sleep(delayMs);
    child.kill("SIGKILL");
    await once(child, "exit");
  }
  await expectNoneLeft(marker);
  await expectNoneLeft(user.root);
});

test("a host killed after bubblewrap has forked, and before it lets its child go on, leaves no process", async () => {
  // bubblewrap writes its status between those two steps, so a full pipe holds it there.
  const user = userWithBubblewrap('exec REAL --json-status-fd 9 --setenv MARK "$0.held" "$@" 9>"$0.status"');
  const [status, marker] = [join(user.root, "bwrap.status"), join(user.root, "bwrap.held")];
  execFileSync("mkfifo", [status]);
  const pipe = openSync(status, constants.O_RDWR | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(pipe));
  const filling = Buffer.alloc(2 ** 21);
  expect(writeSync(pipe, filling)).toBeLessThan(filling.length);

  const child = startCli(user, ["exec", "--yes", "--", "sleep", "60"]);
  const asleep = (pid) => readFileSync(`/proc/${pid}/stat`, "utf8").includes("(bwrap) S");
  await eventually(() => processesWith(marker).map(asleep)).toEqual([true, true]);
  child.kill("SIGKILL");
  await once(child, "exit");
  readSync(pipe, filling);
  await expectNoneLeft(marker);
});

test("a command that keeps the launcher busy with signals and orphans ends when the host is killed", async () => {
  const marker = randomUUID();
  const script = `(sleep 60; kill $$) & echo ready
    while :; do kill -CHLD 1; (: &); done # ${marker}`;
  const child = startCli(scratchUser(), ["exec", "--yes", "--", "sh", "-c", script]);
  await once(child.stdout, "data");
  await sleep(200);
  await eventually(() => processesWith(marker).length).toBeGreaterThan(2);
  child.kill("SIGKILL");
  await expectNoneLeft(marker);
});

test("killing bubblewrap ends the run and every process", async () => {
  const user = userWithBubblewrap('echo $$ >"$0.pid"; exec REAL "$@"');
  const { marker, script } = stubborn();
  const child = startCli(user, ["exec", "--yes", "--", "sh", "-c", script]);
  await once(child.stdout, "data");
  process.kill(Number(readFileSync(join(user.root, "bwrap.pid"), "utf8")), "SIGKILL");
  await expectNoneLeft(marker);
  await eventually(() => child.exitCode).toBeGreaterThan(0);
  expect(readdirSync(user.project)).toEqual([]);
});

test("a timeout, a cancellation, closing and a plain exit each end every process", async () => {
  const cordon = await openFor(scratchUser(), { yes: true });
  const { marker, script, detach } = stubborn();
  const command = ["sh", "-c", script];
  const abort = new AbortController();
  const endings = [
    [{ command, limits: { timeoutSeconds: 1 } }, "LIMIT_EXCEEDED"],
    [{ command, signal: abort.signal, onOutput: () => abort.abort() }, "CANCELLED"],
    [{ command: ["sh", "-c", `${detach} sleep 0.2`] }, undefined],
    [{ command, onOutput: () => void cordon.close() }, "CANCELLED"],
  ];
  for (const [call, code] of endings) {
    expect((await cordon.exec(call)).error?.code).toBe(code);
    expect(processesWith(marker)).toEqual([]);
  }
  await expect(cordon.exec({ command })).rejects.toMatchObject({ code: "CANCELLED" });
});

test("a host killed while applying leaves whole files, and the run can be finished or undone", async () => {
  const names = Array.from({ length: 300 }, (_, n) => `f${n}`);
  const user = scratchUser(Object.fromEntries(names.map((name) => [name, "old"])));
  const contents = () =>
    new Set(readdirSync(user.project).map((name) => readFileSync(join(user.project, name), "utf8")));
  const child = startCli(user, [
    "exec",
    "--yes",
    "--",
    "sh",
    "-c",
    'for f in *; do echo -n new > "$f"; done',
  ]);
  const exited = once(child, "exit");
  while (readFileSync(join(user.project, "f0"), "utf8") === "old") await sleep(1);
  child.kill("SIGKILL");
  await exited;
  expect([...contents()].filter((content) => content !== "old")).toEqual(["new"]);

  const [id] = readdirSync(join(user.env.CORDON_HOME, "runs"));
  expect((await cli(user, ["apply", id])).code).toBe(0);
  expect(contents()).toEqual(new Set(["new"]));
  expect((await cli(user, ["undo", id])).code).toBe(0);
  expect(contents()).toEqual(new Set(["old"]));
  expect(readdirSync(user.project)).toHaveLength(names.length);
});

test("a command that ends while the host is busy runs once, and its end is not lost", async () => {
  const cordon = await openFor(scratchUser(), { yes: true });
  const stall = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200), 0);
  const receipt = await cordon
    .exec({ command: ["sh", "-c", "echo >> $TMPDIR/runs; wc -l < $TMPDIR/runs; exit 3"] })
    .finally(() => clearInterval(stall));
  expect(receipt).toMatchObject({ exitCode: 3, stdout: "1\n" });
});
