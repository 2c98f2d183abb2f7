import { generateKeyPairSync } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readDelivery } from "../../../src/swarm/queue/delivery.js";
import { isSignedBy, signed } from "../../../src/swarm/queue/signed-steps.js";
import { cli, openFor, scratchUser, startCli } from "../../support/cordon.js";
import { writeTree } from "../../support/scratch.js";
import { says, startModel } from "../providers.js";
import { charged, fleet, squareSource, squares, startWorker, stepsThat, until } from "./fleet.js";

const isRunning = (cordon) => async () => (await cordon.audit({ event: "execution_started" })).length > 0;

describe("skills", () => {
  test("a worker refuses another version than the run's, and fetches the right one once its lock names it", async () => {
    const source = squareSource();
    const { cordon, machine, copyLock, run } = await fleet({ source });
    const worker = await startWorker(machine(), "--yes");
    expect((await run(squares(1))).verdict).toBe("APPROVED");

    appendFileSync(join(source, "tool.py"), "def main(n):\n    return {'square': 'new'}\n");
    await cordon.update();
    const refused = await run(squares(1));
    expect(refused.error.message).toMatch(/The worker has square as sha256:\w+, and the run needs/);
    expect(refused.error.message).toContain(worker.id);
    expect(await cordon.audit({ event: "execution_started" })).toHaveLength(1);

    copyLock(worker.user);
    expect((await run(squares(1))).result).toEqual({ a0: { square: "new" } });
  });

  test("a worker does not start if a source differs from the lock", async () => {
    const source = squareSource();
    const { machine } = await fleet({ source });
    appendFileSync(join(source, "tool.py"), "# changed\n");
    await expect(startWorker(machine(), "--yes")).rejects.toMatchObject({ code: "INTEGRITY_FAILED" });
  });

  test("a worker runs nothing of a copy that was edited after it started", async () => {
    const { cordon, machine, run } = await fleet();
    const { user } = await startWorker(machine(), "--yes");
    appendFileSync(join(user.project, ".agents/skills/square/tool.py"), "# changed\n");
    const { verdict, error } = await run(squares(1));
    expect([verdict, await cordon.audit({ event: "execution_started" })]).toEqual(["BLOCKED", []]);
    expect(error.fix).toContain(`Run \`cordon install\` in the worker's ${user.project}.`);
  });

  test("a step needs the approval of the worker's own machine", async () => {
    const { machine, run } = await fleet({ source: squareSource({ filesystem: "read" }) });
    const user = machine();
    await startWorker(user);
    const there = await openFor(user);
    const refused = await run(squares(1));
    expect(refused.verdict).toBe("BLOCKED");
    await there.approve(/^On that worker's machine: cordon approve (\w+)/.exec(refused.error.fix)[1]);
    expect((await run(squares(1))).verdict).toBe("APPROVED");
  });

  test("one approval is enough for the workers that have the approver's key, and for no other", async () => {
    const { cordon, machine, run } = await fleet({ source: squareSource({ filesystem: "read" }) });
    const { model, calls } = await startModel(() => says("ok"));
    const plan = squares(2, { model });
    plan.agents.push({ name: "thinker", required: true });
    const stranger = machine();
    const other = await startWorker(stranger, "--approver", await (await openFor(stranger)).swarmKey());
    const { error } = await run(plan);
    const key = await cordon.swarmKey();
    expect([error.fix, calls]).toEqual([expect.stringContaining(`--approver ${key}`), []]);
    other.child.kill("SIGTERM");
    await other.exited;

    await startWorker(machine(), "--approver", key);
    const { id, verdict } = await run(plan);
    expect(verdict).toBe("APPROVED");
    const answers = await cordon.audit({ swarm: id, event: "confirmation_response" });
    expect(answers.map(({ details }) => details.by)).toEqual(["a signed plan", "a signed plan"]);
  });

  test("a signature holds only for the step and the skills that were signed", () => {
    const { privateKey, publicKey } = generateKeyPairSync("ed25519");
    const delivery = signed({ step: { key: "a" }, skills: [] }, privateKey);
    const changes = [
      {},
      { step: { key: "b" } },
      { skills: [["a", "b"]] },
      { signature: "" },
      { signature: 1 },
    ];
    const holds = changes.map((change) => isSignedBy({ ...delivery, ...change }, [publicKey]));
    expect(holds).toEqual([true, false, false, false, false]);
  });
});

describe("stopping", () => {
  test("the first success cancels a step on a worker, and leaves nothing reserved", async () => {
    const { cordon, machine, run, store } = await fleet();
    const worker = await startWorker(machine(), "--yes");
    const plan = squares(2, { strategy: "first-success" }, { seconds: 1 });
    plan.agents[0].input.seconds = 25;
    const report = await run(plan);
    expect(report.result).toEqual({ square: 1 });
    await until(() => worker.stderr.includes(":a0:1 cancelled"));
    expect(await stepsThat(store, "running")).toEqual([]);
    expect((await cordon.guard.budgetCheck({ taskId: report.id })).reserved_tokens).toBe(0);
  });

  test("a worker that is told to stop finishes its step first", async () => {
    const { cordon, machine, run, store } = await fleet();
    const worker = await startWorker(machine(), "--yes");
    const running = run(squares(1, {}, { seconds: 2 }));
    await until(isRunning(cordon));
    worker.child.kill("SIGTERM");
    expect([(await running).verdict, await worker.exited]).toEqual(["APPROVED", [0, null]]);
    expect(await store.selectFrom("workers").selectAll().execute()).toEqual([]);
  });

  test("a run whose orchestrator was killed resumes with what the workers did meanwhile", async () => {
    const { user, cordon, machine, store } = await fleet();
    await startWorker(machine(), "--yes");
    writeTree(user.project, { "plan.yaml": JSON.stringify(squares(3, { concurrency: 2 }, { seconds: 1 })) });
    const command = ["swarm", "run", "plan.yaml", "--workers", "--yes", "--json"];
    const first = startCli(user, command);
    await until(isRunning(cordon));
    first.kill("SIGKILL");
    await until(async () => (await stepsThat(store, "succeeded")).length > 0);
    const { code, json } = await cli(user, command);
    expect([code, json.verdict, await charged(store, json.id)]).toEqual([0, "APPROVED", ["a0", "a1", "a2"]]);
    expect(await cordon.audit({ event: "execution_started" })).toHaveLength(3);
  });
});

describe("mistakes", () => {
  test("a run says so if the only workers are another project's", async () => {
    const { machine, run } = await fleet();
    const user = machine();
    await startWorker({ ...user, env: { ...user.env, CORDON_PROJECT_ID: "other" } }, "--yes");
    await expect(run(squares(1))).rejects.toThrow("No worker is serving this project");
  });

  test.each([
    [["worker"], "none is set"],
    [["swarm", "run", "plan.yaml", "--workers"], "none is set"],
    [["worker", "--concurrency", "0"], "--concurrency cannot be"],
  ])("%j without a shared store fails clearly", async (words, cause) => {
    const { code, json } = await cli(scratchUser({}, { CORDON_STORE: "" }), [...words, "--json"]);
    expect([code, json.error.message]).toEqual([1, expect.stringContaining(cause)]);
  });

  test.each([
    [{ scope: "pother" }, "another project"],
    [{ agent: { name: "a", kind: "function", function: "f" } }, "malformed"],
    [{ timeoutSeconds: 1e9 }, "malformed"],
    [
      {
        agent: {
          name: "a",
          kind: "model",
          skills: [],
          model: { name: "m", url: "http://m.invalid", secret: "K" },
        },
      },
      "only over https",
    ],
  ])("a step with %j is refused", (change, why) => {
    const payload = { key: "k", digest: "d" };
    const step = {
      ...{ key: "r:a:1", runId: "r", scope: "pmine.dev", planDigest: "d", attempt: 1 },
      ...{ timeoutSeconds: 1, heartbeatSeconds: 1, shared: payload, brief: payload },
      agent: { name: "a", kind: "skill", skill: "square", required: false, resources: {} },
    };
    expect(readDelivery({ step, skills: [] }, "pmine").step).toEqual(step);
    expect(() => readDelivery({ step: { ...step, ...change }, skills: [] }, "pmine")).toThrow(why);
  });
});
