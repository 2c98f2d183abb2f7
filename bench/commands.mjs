// What an agent waits for: the hook and a skill's command, alone and inside `cordon agent`, beside nono and srt.
// Every check and the audit log are on. Each round takes one sample of everything, so all meet the same load.
// Usage: npm run bench -- commands [--rounds N] [--without-nono]
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { openCordon } from "../dist/index.mjs";
import {
  CLI,
  peakMb,
  quantile,
  report,
  reportRatio,
  runProgram,
  scratchUser,
  timed,
  writeFiles,
} from "./measure.mjs";
import { checkContainment, PROBE } from "./support/containment.mjs";
import { installNono, NONO_VARIABLES, openSrt } from "./support/peers.mjs";
import { startTimer } from "./support/timer.mjs";
import { expectAnswer, serve, skillFiles } from "./support/warm-tools.mjs";

const { values: flags } = parseArgs({
  options: { rounds: { type: "string", default: "25" }, "without-nono": { type: "boolean" } },
});
const WARM_UP_ROUNDS = 3;
const WARM_CALLS_A_ROUND = 80;
/** What a sandbox does after it has answered must not slow the next sample. */
const PAUSE_MS = 80;
const SCRIPT_MS = 38;
const SKILLS = 1_000;
const [FILES, FILES_IN_A_FOLDER] = [100_000, 20];
/** Packages that are installed beside another Python can make its start alone take longer than the script should. */
const PYTHON = "/usr/bin/python3";
const CORDON = [process.execPath, CLI];
const [SKILL, DONE] = [".agents/skills/job", /^done\n$/];

const nono = flags["without-nono"] ? undefined : await installNono();
const median = (values) => quantile(values, 0.5);
const manifest = (name) => `---\nname: ${name}\ndescription: A short job\n---\n`;

/** The script waits for whatever the interpreter's start leaves of its time. */
async function scriptText() {
  const source = (waitMs) => `import time\ntime.sleep(${waitMs / 1000})\nprint("done")\n`;
  const timer = startTimer(scratchUser());
  const starts = [];
  while (starts.length < 15) starts.push((await timer.time([PYTHON, "-c", source(0)], { prints: DONE })).ms);
  await timer.end();
  return source(Math.max(0, SCRIPT_MS - median(starts)));
}
const script = await scriptText();

/** A user who has added the job and `others` more skills to the project, and connected Claude Code. */
async function userWith(others) {
  // nono lets every command write in /tmp.
  const user = scratchUser({}, "/var/tmp");
  const { root, project, env } = user;
  Object.assign(env, { PATH: `/usr/bin:${env.PATH}`, ...NONO_VARIABLES });
  const source = writeFiles(join(root, "source"), {
    "job/SKILL.md": manifest("job"),
    "job/scripts/main.py": script,
  });
  for (let n = 0; n < others; n++)
    writeFiles(join(source, `s${n}`), { "SKILL.md": manifest(`s${n}`), "scripts/main.py": `print(${n})\n` });
  const cordon = await openCordon({ project, env, yes: true });
  await cordon.add(source, { all: true });
  await cordon.close();
  for (const words of [
    ["trust", SKILL],
    ["connect", "--yes", "claude"],
    ["exec", "--yes", "job", "--", "true"],
  ])
    await runProgram([...CORDON, ...words], { cwd: project, env });
  return user;
}

const [small, manySkills, manyFiles] = [await userWith(0), await userWith(SKILLS - 1), await userWith(0)];
for (let folder = 0; folder < FILES / FILES_IN_A_FOLDER; folder++) {
  const files = Array.from({ length: FILES_IN_A_FOLDER }, (_, n) => [`module-${folder}-${n}.ts`, ""]);
  writeFiles(join(manyFiles.project, `packages/p${folder % 50}/src/d${folder}`), Object.fromEntries(files));
}
await runProgram(["sync"]);

const { project, env } = small;
const srt = await openSrt(small);
const library = await openCordon({ project, env });
// From its second run on, a command finds its sandbox started. These hosts start none ahead, as for a first run.
const nothingAhead = { project, env: { ...env, CORDON_WARM_SANDBOXES: "0" } };
const libraryFirst = await openCordon(nothingAhead);
const server = await serve(PYTHON, skillFiles("s", "python"));
const agent = [...CORDON, "agent", "--yes", "--"];
const [outside, inside, insideFirst] = [
  startTimer(small),
  startTimer(small, agent),
  startTimer(nothingAhead, agent),
];

const probe = ["python3", join(writeFiles(project, { "probe.py": PROBE }), "probe.py")];
const probed = (words) => async () => (await outside.time(words, { prints: /^/ })).said;
await checkContainment(small, {
  bare: probed(probe),
  Cordon: probed([...CORDON, "exec", "--yes", "job", "--", ...probe]),
  srt: probed(srt.command(probe)),
  ...(nono && { nono: probed(nono(project, probe)) }),
});

const job = ["python3", `${SKILL}/scripts/main.py`];
const exec = ["exec", "job", "--", ...job];
const call = { hook_event_name: "PreToolUse", session_id: "s", tool_name: "Bash" };
const input = JSON.stringify({ ...call, tool_input: { command: "git status && npm test" } });
const launcher = join(env.HOME, ".config/cordon/bin/cordon");

/** Times work that this process starts itself, and that gives the script's output. */
const here = (work) => async () => ({
  ms: await timed(async () => {
    const output = await work();
    if (!DONE.test(output)) throw new Error(`The script printed ${output}`);
  }),
});

async function warmCalls() {
  const times = [];
  while (times.length < WARM_CALLS_A_ROUND) times.push(await timed(() => server.call("s")));
  return { ms: median(times) };
}

async function bareTool() {
  const words = [PYTHON, join(server.project, ".agents/skills/s/scripts/main.py")];
  return {
    ms: await timed(async () => expectAnswer(1, await runProgram(words, { env, input: '{"n": 1}' }))),
  };
}

const KINDS = {
  node: () => outside.time([process.execPath, "-e", "0"]),
  version: () => outside.time([...CORDON, "--version"], { prints: /^\d/ }),
  hook: () => outside.time([...CORDON, "hook", "claude"], { input }),
  hookByLauncher: () => outside.time([launcher, "hook", "claude"], { input }),
  hookManySkills: () => outside.time([...CORDON, "hook", "claude"], { input, user: manySkills }),
  hookInside: () => inside.time(["cordon", "hook", "claude"], { input }),
  bare: () => outside.time(job, { prints: DONE }),
  ...(nono && { nono: () => outside.time(nono(project, job), { prints: DONE }) }),
  execInside: () => inside.time(["cordon", ...exec], { prints: DONE }),
  execInsideFirst: () => insideFirst.time(["cordon", ...exec], { prints: DONE }),
  srt: () => outside.time(srt.command(job), { prints: DONE }),
  exec: () => outside.time([...CORDON, ...exec], { prints: DONE }),
  execManySkills: () => outside.time([...CORDON, ...exec], { prints: DONE, user: manySkills }),
  execManyFiles: () => outside.time([...CORDON, ...exec], { prints: DONE, user: manyFiles }),
  bareFromNode: here(() => runProgram(job, { cwd: project, env })),
  libraryRun: here(async () => (await library.run({ skill: "job" })).stdout),
  libraryRunFirst: here(async () => (await libraryFirst.run({ skill: "job" })).stdout),
  libraryExec: here(async () => (await library.exec({ skill: "job", command: job })).stdout),
  srtLibrary: here(() => srt.run(job)),
  bareTool,
  warm: warmCalls,
};

const samples = Object.entries(KINDS).map(([name, take]) => ({ name, take, taken: [] }));
for (let round = -WARM_UP_ROUNDS; round < Number(flags.rounds); round++) {
  for (const { take, taken } of samples) {
    await sleep(PAUSE_MS);
    const sample = await take();
    if (round >= 0) taken.push(sample);
  }
}
const residentMb = { supervisor: peakMb(inside.pid), server: peakMb(server.pid) };
await Promise.all([outside, inside, insideFirst].map((timer) => timer.end()));
await Promise.all([library, libraryFirst, server, srt].map((host) => host.close()));

const medians = (unit) =>
  Object.fromEntries(samples.map(({ name, taken }) => [name, median(taken.map((one) => one[unit]))]));
const [ms, mb] = [medians("ms"), medians("mb")];

console.log(" Targets");
// A slower script would flatter every ratio.
report("the bare script", ms.bare, { unit: "ms", atMost: Math.round(SCRIPT_MS * 1.15) });
if (nono) {
  reportRatio("a skill's command inside an agent, to nono run", ms.execInside, ms.nono, { atMost: 1 });
  reportRatio("the same with no sandbox started ahead", ms.execInsideFirst, ms.nono, { atMost: 1 });
} else console.log("  a skill's command inside an agent, to nono run: not measured");
reportRatio("the hook inside an agent, to node -e 0", ms.hookInside, ms.node, { atMost: 0.3 });
reportRatio("what cordon exec adds, to node -e 0", ms.exec - ms.bare, ms.node, { atMost: 3 });
reportRatio("cordon --version, to node -e 0", ms.version, ms.node, { atMost: 1.3 });
reportRatio("the hook on its own, to node -e 0", ms.hook, ms.node, { atMost: 1.5 });
reportRatio("a fresh sandbox from the library, to bare", ms.libraryRun, ms.bareFromNode, { atMost: 1.4 });
reportRatio("the same with no sandbox started ahead", ms.libraryRunFirst, ms.bareFromNode, { atMost: 1.4 });
reportRatio("a warm declared tool, to bare", ms.warm, ms.bareTool, { atMost: 0.15 });
reportRatio("exec with 1,000 skills, to one", ms.execManySkills, ms.exec, { atMost: 1.3 });
reportRatio("exec with 100,000 files, to none", ms.execManyFiles, ms.exec, { atMost: 1.3 });
reportRatio("the hook with 1,000 skills, to one", ms.hookManySkills, ms.hook, { atMost: 1.3 });
reportRatio("cordon exec, to srt's command", ms.exec, ms.srt, { atMost: 0.5 });
reportRatio("the library's exec, to srt's library", ms.libraryExec, ms.srtLibrary, { atMost: 1 });

console.log(" Side by side");
if (nono) reportRatio("nono run, to bare", ms.nono, ms.bare);
reportRatio("a skill's command inside an agent, to bare", ms.execInside, ms.bare);
reportRatio("cordon exec, to bare", ms.exec, ms.bare);
reportRatio("srt's command, to bare", ms.srt, ms.bare);
reportRatio("the library's exec, to bare", ms.libraryExec, ms.bareFromNode);
reportRatio("srt's library, to bare", ms.srtLibrary, ms.bareFromNode);
reportRatio("the hook through the script that connect writes, to node -e 0", ms.hookByLauncher, ms.node);

console.log(" Peak memory of the largest process");
const peaks = {
  "node -e 0": mb.node,
  "the hook": mb.hook,
  "cordon exec": mb.exec,
  "cordon exec with 100,000 files": mb.execManyFiles,
  ...(nono && { "nono run": mb.nono }),
  "srt's command": mb.srt,
  "an agent's supervisor": residentMb.supervisor,
  "cordon mcp": residentMb.server,
};
for (const [name, value] of Object.entries(peaks)) report(name, value, { unit: "MB" });
