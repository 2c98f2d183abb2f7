import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { openFor, scratchUser, startCli } from "../../support/cordon.js";
import { scratchFolder } from "../../support/scratch.js";
import { storeAt } from "../../support/store.js";

export const until = (check) => vi.waitUntil(check, { timeout: 100_000, interval: 20 });

const SQUARE =
  "import time\ndef main(n, seconds=0):\n    time.sleep(seconds)\n    return {'square': n * n}\n";

/** The folder that a skill is installed from. */
export function squareSource(permissions?) {
  const tools = [{ name: "main", description: "Squares a number", handler: "tool.py:main" }];
  const manifest = JSON.stringify({ name: "square", description: "A test", tools, permissions });
  return join(scratchFolder({ "square/skill.yaml": manifest, "square/tool.py": SQUARE }), "square");
}

export const squares = (count, more = {}, input = {}) => ({
  goal: "Square each number",
  agents: Array.from({ length: count }, (_, n) => ({
    name: `a${n}`,
    skill: "square",
    input: { n, ...input },
  })),
  ...more,
});

export async function startWorker(user, ...flags) {
  const child = startCli(user, ["worker", "--json", ...flags]);
  const worker = { user, child, id: "", stderr: "", exited: once(child, "exit") };
  child.stderr.on("data", (text) => (worker.stderr += text));
  const [ready] = await once(child.stdout, "data");
  const { id, error } = JSON.parse(ready);
  if (error) throw Object.assign(new Error(error.message), error);
  return Object.assign(worker, { id });
}

/** An orchestrator's machine with the skill locked, and a way to make others that have nothing but the lock. */
export async function fleet({ source = squareSource(), variables = {} } = {}) {
  const user = scratchUser({}, { CORDON_PROJECT_ID: "squares", ...variables });
  const { CORDON_STORE, CORDON_PROJECT_ID } = user.env;
  const cordon = await openFor(user, { yes: true });
  await cordon.add(source);
  const copyLock = ({ project }) =>
    copyFileSync(join(user.project, "cordon.lock"), join(project, "cordon.lock"));
  const machine = () => {
    const other = scratchUser({}, { CORDON_STORE, CORDON_PROJECT_ID });
    copyLock(other);
    return other;
  };
  const run = (plan, more = {}) => cordon.swarmRun({ plan, workers: true, ...more });
  return { user, cordon, machine, copyLock, run, store: storeAt(CORDON_STORE) };
}

/** The agents that a run's skill calls were charged to, once for each charge. */
export async function charged(store, runId) {
  const spends = store.selectFrom("spends").select("agent_id").where("task_id", "=", runId);
  const rows = await spends.where("operation", "=", "skill_call").orderBy("agent_id").execute();
  return rows.map(({ agent_id }) => agent_id);
}

export const stepsThat = (store, status) =>
  store.selectFrom("swarm_steps").selectAll().where("status", "=", status).execute();
