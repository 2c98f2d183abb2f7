// How long a host's other calls wait while it applies, and then undoes, a run that wrote 10,000 files.
// A warm tool is called over and over meanwhile, and each figure is the middle of five rounds.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openCordon } from "../dist/index.mjs";
import { quantile, report, scratchUser, timed } from "./measure.mjs";

const FILES = 10_000;
const ROUNDS = 5;
const LIMIT_MS = 50;
const PAUSE_MS = 5;
const WRITER = `import os
os.mkdir("out")
for n in range(${FILES}): open(f"out/{n}.txt", "w").write(f"line {n}\\n" * 20)
print("written")`;

const { project, env } = scratchUser({
  ".agents/skills/echo/skill.yaml": JSON.stringify({
    ...{ name: "echo", description: "Returns its input" },
    tools: [{ name: "main", description: "Returns its input", handler: "tool.py:main" }],
  }),
  ".agents/skills/echo/tool.py": "def main(n):\n    return n\n",
});
const cordon = await openCordon({ project, env, yes: true });

/** The pause is timed too, so that a stall between two calls counts. */
const otherCall = () =>
  timed(async () => {
    await sleep(PAUSE_MS);
    const { output, error } = await cordon.run({ skill: "echo", input: { n: 1 } });
    if (output !== 1) throw new Error(error?.message);
  });

const idle = [];
for (let count = -20; count < 200; count++) {
  const ms = await otherCall();
  if (count >= 0) idle.push(ms);
}
const usualMs = quantile(idle, 0.5);
report("With nothing else to do, the longest delay to a call", Math.max(...idle) - usualMs, { unit: "ms" });

/** Makes calls until `work` ends, and gives how much longer than usual the slowest took. */
async function during(work, filesAfter) {
  const started = performance.now();
  let isDone = false;
  const working = work.finally(() => (isDone = true));
  const times = [];
  while (!isDone) times.push(await otherCall());
  const { error } = await working;
  const totalMs = performance.now() - started;
  const files = readdirSync(project).includes("out") ? readdirSync(join(project, "out")).length : 0;
  if (files !== filesAfter) throw new Error(`There are ${files} files. ${error?.message}`);
  return { delayMs: Math.max(...times) - usualMs, totalMs };
}

const measured = { Applying: [], Undoing: [] };
for (let round = 0; round < ROUNDS; round++) {
  let receipt;
  await new Promise((onOutput, reject) => {
    receipt = cordon.exec({ command: ["python3", "-c", WRITER], onOutput });
    receipt.then(onOutput, reject);
  });
  measured.Applying.push(await during(receipt, FILES));
  measured.Undoing.push(await during(cordon.undo((await receipt).id), 0));
}
await cordon.close();

for (const [action, rounds] of Object.entries(measured)) {
  const figures = (key) => rounds.map((round) => round[key]);
  report(`${action} ${FILES} files: the longest delay to another call`, quantile(figures("delayMs"), 0.5), {
    ...{ unit: "ms", atMost: LIMIT_MS },
    detail: `rounds: ${figures("delayMs").map(Math.round).join(", ")}`,
  });
  report(`${action} them takes`, quantile(figures("totalMs"), 0.5) / 1000, { unit: "s" });
}
