// What `cordon agent` costs: its start and its end in a large repository, and a real agent's job against its bare time.
// The repository has 100,000 files, and the job is Claude Code running ten commands for a scripted model.
// Usage: npm run bench -- agent [start [FILES] | job]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import {
  CHECKOUT,
  CLI,
  PEERS,
  peakMb,
  quantile,
  report,
  reportRatio,
  runProgram,
  scratchUser,
  sideBySide,
  writeFiles,
} from "./measure.mjs";

const [only, count = "100000"] = process.argv.slice(2);
const FILES_IN_A_FOLDER = 10;
const ROUNDS = 3;
const IDLE_MS = 10_000;
const TICK_MS = 10;
/** A real model takes longer than this for a turn. */
const THINKING_MS = 1_000;
const GIT_SETTINGS = { ".gitconfig": "[user]\nname = A\nemail = a@example.invalid\n[gc]\nauto = 0\n" };

const median = (runs, name) =>
  quantile(
    runs.map((run) => run[name]),
    0.5,
  );
const fromProc = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");

function cpuMs(pid) {
  const [user, system] = fromProc(pid, "stat").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * TICK_MS;
}

/** Runs a command that says when it has started and when it has written a file, and then waits to be told to end. */
async function follow({ project, env }, prefix, idleMs = 0) {
  const [program, ...args] = [
    ...prefix,
    "sh",
    "-c",
    "echo started; echo $$ >written; echo written; read line",
  ];
  const since = performance.now();
  const child = spawn(program, args, { cwd: project, env });
  const [complaints, closed] = [text(child.stderr), once(child, "close")];
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const waitFor = async (word) => {
    if ((await lines.next()).value !== word) throw new Error(await complaints);
    return performance.now() - since;
  };
  const run = {
    startMs: await waitFor("started"),
    startCpuMs: cpuMs(child.pid),
    writeMs: await waitFor("written"),
  };
  const keeper = fromProc(child.pid, `task/${child.pid}/children`)
    .split(" ")
    .find((pid) => pid && fromProc(pid, "cmdline").includes("keeper.mjs"));
  if (keeper) {
    run.checkpointCpuMs = cpuMs(keeper);
    await sleep(idleMs > 0 ? 5_000 : 0);
    const before = cpuMs(keeper) + cpuMs(child.pid);
    await sleep(idleMs);
    run.idleShare = (cpuMs(keeper) + cpuMs(child.pid) - before) / idleMs;
    Object.assign(run, { supervisorMb: peakMb(child.pid), keeperMb: peakMb(keeper) });
  }
  const ending = performance.now();
  child.stdin.end("\n");
  if ((await closed)[0] !== 0) throw new Error(await complaints);
  return { ...run, endMs: performance.now() - ending };
}

async function measureStart(files) {
  const user = scratchUser();
  const { project, env } = user;
  const inside = [process.execPath, CLI, "agent", "--yes", "--"];
  writeFiles(env.HOME, GIT_SETTINGS);
  // The first start on a machine also tests the sandbox and compiles the command.
  await follow(user, inside);
  const empty = await follow(user, inside);
  for (let folder = 0; folder < files / FILES_IN_A_FOLDER; folder++) {
    const source = (name) => [`f${name}.ts`, `export const value${folder}_${name} = 1;\n`.repeat(60)];
    const sources = Array.from({ length: FILES_IN_A_FOLDER }, (_, name) => source(name));
    writeFiles(
      join(project, `packages/p${folder % 50}/src/m${folder % 19}/d${folder}`),
      Object.fromEntries(sources),
    );
  }
  // The low threshold has git write one pack, as a clone has.
  for (const words of ["init -q", "-c core.bigFileThreshold=1 add -A", "commit -qm First"])
    await runProgram(["git", ...words.split(" ")], { cwd: project, env });
  await runProgram(["sync"]);
  await sleep(2_000);

  const runs = { bare: [], "a first start": [], "a later start": [] };
  for (let round = 0; round < ROUNDS; round++) {
    rmSync(join(env.CORDON_HOME, "checkpoints"), { recursive: true, force: true });
    for (const name of Object.keys(runs)) runs[name].push(await follow(user, name === "bare" ? [] : inside));
  }
  const { bare, ...kinds } = runs;
  report("added to a start in an empty project", empty.startMs - median(bare, "startMs"), { unit: "ms" });
  for (const [name, kind] of Object.entries(kinds)) {
    report(
      `added to ${name} with ${files.toLocaleString("en")} files`,
      median(kind, "startMs") - median(bare, "startMs"),
      {
        ...{ unit: "ms", atMost: 1_000 },
        detail: `${median(kind, "startCpuMs")} ms of the supervisor's CPU time`,
      },
    );
    report("  until its first write to the project", median(kind, "writeMs"), {
      unit: "ms",
      detail: `${median(kind, "checkpointCpuMs")} ms of CPU time for the checkpoint`,
    });
  }
  const idle = await follow(user, inside, IDLE_MS);
  report("its end", idle.endMs, { unit: "ms" });
  report("CPU while the agent is idle", idle.idleShare * 100, { unit: "% of a core" });
  report("the supervisor's peak memory", idle.supervisorMb, { unit: "MB" });
  report("the keeper's peak memory", idle.keeperMb, { unit: "MB" });
}

/** The tests' own way to start an agent program: with no network but a scripted model, and a made-up key. */
async function loadHarness() {
  const [folder, outfile] = [join(CHECKOUT, "test/agents"), join(PEERS, "agent-harness.mjs")];
  const standIn = writeFiles(PEERS, { "vitest.mjs": "export const inject = () => '/nonexistent';" });
  await build({
    ...{ entryPoints: [join(folder, "programs.ts")], outfile, bundle: true, format: "esm", platform: "node" },
    alias: { vitest: join(standIn, "vitest.mjs") },
    define: { "import.meta.dirname": JSON.stringify(folder) },
  });
  return import(outfile);
}

const JOB = [
  "git status --short && git log --oneline",
  "ls -R . | head -50",
  "grep -rn 'def total' .",
  "cat sum.py test_sum.py",
  "python3 -m unittest 2>&1 | tail -3",
  "sed -i 's/a - b/a + b/' sum.py",
  "python3 -m unittest",
  "git diff",
  "git commit -qam 'Fix the sum' && echo committed",
  "git reset -q --hard HEAD~ && echo reset",
];

async function measureJob() {
  const { PROGRAMS, insideCordon, runAgent } = await loadHarness();
  const { program, files, shell } = PROGRAMS.claude;
  if (!existsSync(program[0])) throw new Error("Claude Code is not installed. Run ./scripts/test once.");
  const user = scratchUser({
    ".gitignore": "__pycache__\n",
    "sum.py": "def total(a, b):\n    return a - b\n",
    "test_sum.py":
      "import unittest, sum\nclass Sum(unittest.TestCase):\n    def test(self): assert sum.total(2, 3) == 5\n",
  });
  const bin = writeFiles(join(user.root, "bin"), {});
  symlinkSync(CLI, join(bin, "cordon"));
  symlinkSync(process.execPath, join(bin, "node"));
  user.env.PATH = `${bin}:/usr/local/bin:/usr/bin:/bin`;
  writeFiles(user.env.HOME, { ...files(user), ...GIT_SETTINGS });
  for (const words of ["init -q", "add -A", "commit -qm First"])
    await runProgram(["git", ...words.split(" ")], { cwd: user.project, env: user.env });

  const words = ["-p", "go", "--permission-mode", "manual", "--allowedTools", "Bash"];
  const job = (who, thinkingMs) => async () => {
    const steps = JOB.map((command) => () => sleep(thinkingMs, shell(command)));
    const { code, stderr, results } = await runAgent("claude", who, words, { steps });
    if (code !== 0 || !results.at(-2)?.includes("committed"))
      throw new Error(`${stderr}\n${results.join("\n")}`);
  };
  const confined = insideCordon("claude", user);
  for (const [thinkingMs, target, warmUp] of [
    [0, {}, 1],
    [THINKING_MS, { atMost: 1.1 }, 0],
  ]) {
    const kinds = { bare: job(user, thinkingMs), inside: job(confined, thinkingMs) };
    const { bare, inside } = await sideBySide(kinds, { rounds: ROUNDS, warmUp });
    reportRatio(
      `Claude Code's ${JOB.length} commands, with ${thinkingMs} ms for each of the model's turns`,
      inside,
      bare,
      target,
    );
  }
}

if (only !== "job") await measureStart(Number(count));
if (only !== "start") await measureJob();
