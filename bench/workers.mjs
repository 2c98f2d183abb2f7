// Steps a second through one worker and through three, on one machine with a PostgreSQL server of its own.
// Each worker takes 4 steps at once. The store's transactions run one at a time, which bounds the rate for any
// number.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openCordon } from "../dist/index.mjs";
import { startPostgres } from "../test/support/postgres-server.mjs";
import { CLI, report, scratchUser, sideBySide } from "./measure.mjs";

const SLOTS = 4;
const ROUNDS = 3;
/** A step that waits stands for a call to a model or an API. One that does not shows what the machine can do. */
const KINDS = [
  { name: "steps that wait 2 s", seconds: 2, steps: 24, target: { atLeast: 2 } },
  { name: "steps that return at once", seconds: 0, steps: 60, target: { atLeast: 1 } },
];
const tools = [{ name: "main", description: "Waits", handler: "tool.py:main" }];
const { project: source } = scratchUser({
  "wait/skill.yaml": JSON.stringify({ name: "wait", description: "Waits", tools }),
  "wait/tool.py": "import time\ndef main(seconds):\n    time.sleep(seconds)\n    return 'done'\n",
});

const server = await startPostgres({ fsync: true });
const workers = [];
process.on("exit", () => {
  for (const worker of workers) worker.kill("SIGKILL");
  server.remove();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** A project with workers of its own, each with its own home and nothing but the lock. */
async function projectWith(count) {
  const machine = (files) => {
    const { project, env } = scratchUser(files);
    return { project, env: { ...env, CORDON_STORE: server.url, CORDON_PROJECT_ID: `with-${count}` } };
  };
  const orchestrator = machine();
  const cordon = await openCordon({ ...orchestrator, yes: true });
  await cordon.add(join(source, "wait"));
  const lock = readFileSync(join(orchestrator.project, "cordon.lock"));
  for (let started = 0; started < count; started++) {
    const { project: cwd, env } = machine({ "cordon.lock": lock });
    const words = [CLI, "worker", "--yes", "--concurrency", SLOTS];
    const worker = spawn(process.execPath, words, { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
    workers.push(worker);
    const [first] = await Promise.race([once(worker.stdout, "data"), once(worker, "exit")]);
    if (!Buffer.isBuffer(first)) throw new Error(`A worker exited with ${first}.`);
  }
  return cordon;
}

const [one, three] = [await projectWith(1), await projectWith(3)];
for (const { name, seconds, steps, target } of KINDS) {
  const agents = Array.from({ length: steps }, (_, n) => ({ name: `a${n}`, skill: "wait" }));
  const limits = { budget: 1e6, concurrency: 6 * SLOTS };
  const plan = { goal: "Wait", input: { seconds }, agents, ...limits };
  const run = (cordon) => async () => {
    const { verdict, issues } = await cordon.swarmRun({ plan, workers: true });
    if (verdict !== "APPROVED") throw new Error(`The run ended as ${verdict}: ${issues[0]}`);
  };
  const ms = await sideBySide({ one: run(one), three: run(three) }, { rounds: ROUNDS, warmUp: 1 });
  report(`${name}, one worker`, (steps * 1000) / ms.one, { unit: "a second" });
  report(`${name}, three workers`, (steps * 1000) / ms.three, { unit: "a second" });
  report(`${name}, three workers to one`, ms.one / ms.three, target);
}
await Promise.all([one.close(), three.close()]);
process.exit();
