import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { cli, openFor } from "../support/cordon.js";

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const KILLS = Number(process.env.FUZZ_KILLS ?? 4);
/** As `NODE_OPTIONS`. */
export const KILLER = `--require ${JSON.stringify(join(import.meta.dirname, "kill-at.cjs"))}`;

/**
 * Runs a command whole, and then killed at some of its writes, each time for a new user from `prepare`.
 * `run` drives a command that is a server.
 * `check` gets that user with Cordon open, and what `look` saw after the whole run.
 */
export async function killing({
  prepare,
  args,
  run = (user) => cli(user, args),
  within = "",
  kills = KILLS,
  look,
  check,
}) {
  const attempt = async (variables) => {
    const user = await prepare();
    const env = { ...user.env, TMPDIR: user.root, NODE_OPTIONS: KILLER, KILL_IN: within, ...variables };
    const ended = await run({ ...user, env });
    return { ...user, ...ended, cordon: await openFor(user, { yes: true }) };
  };
  // Users share caches, and the run that fills them makes more writes than any later one.
  await (await attempt({})).cordon.close();
  const whole = await attempt({});
  expect(whole.code, whole.stderr).toBe(0);
  const writes = Number(whole.stderr.split("\n").at(-1));
  const all = Array.from({ length: writes }, (_, index) => index + 1);
  const count = Math.min(kills, writes);
  const [points] = fc.sample(fc.subarray(all, { minLength: count, maxLength: count }), {
    seed: SEED,
    numRuns: 1,
  });
  const finished = await look(whole);
  let killed = 0;
  for (const point of points) {
    const user = await attempt({ KILL_AT: String(point) });
    // The number of writes can differ a little between runs.
    if (user.code === null) killed++;
    await check(user, finished).catch((cause) => {
      throw new Error(`After a kill at write ${point} of ${writes}`, { cause });
    });
    expect(await user.cordon.verifyAudit()).toMatchObject({ ok: true });
    await user.cordon.close();
  }
  expect(killed).toBeGreaterThan(count / 2);
}

export function journalledRun({ env }) {
  const runs = join(env.CORDON_HOME, "runs");
  return (existsSync(runs) ? readdirSync(runs) : []).find((id) => existsSync(join(runs, id, "changes.json")));
}
