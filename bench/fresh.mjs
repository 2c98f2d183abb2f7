// Fresh sandboxes, with the gate and the audit log on, against the same script run bare and under srt.
// Each runs the same Python script in a writable project with no network, after a first run has filled the caches.
// The file job reads 200 of 20,000 files, rewrites 10 and adds 10. srt needs `socat` and `rg`.
// Usage: npm run bench -- fresh [script|files]
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openCordon } from "../dist/index.mjs";
import {
  CLI,
  PEERS,
  report,
  reportRatio,
  runProgram,
  scratchUser,
  sideBySide,
  writeFiles,
} from "./measure.mjs";

const SRT = { name: "@anthropic-ai/sandbox-runtime", version: "0.0.84", needs: ["socat", "rg"] };
const SCRIPT_MS = 40;
const TRIAL_WAIT_MS = 10;
const PROJECT = { packages: 40, folders: 25, files: 20 };
const JOB = { reads: 200, writes: 20 };

async function installSrt() {
  for (const program of SRT.needs) {
    await runProgram(["sh", "-c", `command -v ${program}`]).catch(() => {
      console.error(`srt needs ${program}, which is not on PATH. Install the packages socat and ripgrep.`);
      process.exit(1);
    });
  }
  const prefix = join(PEERS, `srt-${SRT.version}`);
  const dist = join(prefix, "node_modules", SRT.name, "dist");
  if (!existsSync(dist)) {
    const flags = ["--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund"];
    await runProgram(["npm", "install", ...flags, `${SRT.name}@${SRT.version}`]);
  }
  return dist;
}

const srt = await installSrt();
// Installed packages can make Python's start alone take longer than the script should.
const python = join(PEERS, "plain-python/bin/python3");
if (!existsSync(python)) await runProgram(["python3", "-m", "venv", "--without-pip", join(python, "../..")]);

/** Every way to run `script` in a project that holds `files` and is writable. Each gives the script's stdout. */
async function waysToRun(script, files) {
  const user = scratchUser({
    ...files,
    "skill/SKILL.md": "---\nname: skill\ndescription: A benchmark\n---\n",
    "skill/scripts/main.py": script,
  });
  const { root, project: cwd } = user;
  const env = {
    ...user.env,
    PATH: `${join(python, "..")}:${user.env.PATH}`,
    CORDON_WORKSPACE_MODE: "overlay",
  };
  const command = [python, `${cwd}/skill/scripts/main.py`];
  const cordon = await openCordon({ project: cwd, env, yes: true });
  const stdoutOf = ({ ok, error, stdout }) => {
    if (!ok) throw new Error(error.message);
    return stdout;
  };

  const settings = {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [cwd], denyWrite: [] },
  };
  const settingsFile = join(root, "srt.json");
  writeFileSync(settingsFile, JSON.stringify(settings));
  // srt's library takes the project and the home folder from this process.
  process.chdir(cwd);
  process.env.HOME = env.HOME;
  const { SandboxManager } = await import(join(srt, "index.js"));
  await SandboxManager.initialize(settings);

  const start = (words) => runProgram(words, { cwd, env });
  return {
    cwd,
    bare: () => start(command),
    run: async () => stdoutOf(await cordon.run({ skill: "./skill" })),
    exec: async () => stdoutOf(await cordon.exec({ skill: "./skill", command })),
    async srt() {
      const stdout = await start(["/bin/sh", "-c", await SandboxManager.wrapWithSandbox(command.join(" "))]);
      SandboxManager.cleanupAfterCommand();
      return stdout;
    },
    execCommand: () => start([process.execPath, CLI, "exec", "./skill", "--", ...command]),
    srtCommand: () => start([process.execPath, join(srt, "cli.js"), "-s", settingsFile, "--", ...command]),
    close: () => Promise.all([cordon.close(), SandboxManager.reset()]),
  };
}

/** Median times of the named ways. `check` throws if a run did not do its work. */
function compare(ways, names, rounds, check) {
  const checked = names.map((name) => [name, async () => check(await ways[name](), name)]);
  return sideBySide(Object.fromEntries(checked), { rounds, warmUp: Math.ceil(rounds / 10) });
}

async function shortScript() {
  // The script takes 40 ms in all: the interpreter's start, and a wait for the rest.
  const source = (waitMs) =>
    `import json, time\ntime.sleep(${waitMs / 1000})\nprint(json.dumps({"done": True}))\n`;
  const check = (stdout, name) => {
    if (stdout !== '{"done": true}\n') throw new Error(`${name} printed ${stdout}`);
  };

  // A start is slower between sandboxes than back to back, so the wait is found in the same company.
  const names = ["bare", "run", "exec", "srt"];
  const trial = await waysToRun(source(TRIAL_WAIT_MS), {});
  const startMs = (await compare(trial, names, 40, check)).bare - TRIAL_WAIT_MS;
  await trial.close();

  const ways = await waysToRun(source(Math.max(SCRIPT_MS - startMs, 0)), {});
  const ms = await compare(ways, names, 100, check);
  // A slower script would flatter every ratio.
  report("the bare script", ms.bare, { unit: "ms", atMost: SCRIPT_MS * 1.15 });
  reportRatio("library run, baseline preset, to bare", ms.run, ms.bare, { atMost: 1.5 });
  reportRatio("library exec, writable project, to bare", ms.exec, ms.bare, { atMost: 1.5 });
  reportRatio("library exec to srt's library", ms.exec, ms.srt, { atMost: 1 });
  const { execCommand, srtCommand } = await compare(ways, ["execCommand", "srtCommand"], 20, check);
  reportRatio("cordon exec to srt's command", execCommand, srtCommand, { atMost: 0.5 });
  await ways.close();
}

async function fileJob() {
  const count = PROJECT.packages * PROJECT.folders * PROJECT.files;
  const paths = Array.from({ length: count }, (_, index) => {
    const folder = Math.floor(index / PROJECT.files);
    return `package-${Math.floor(folder / PROJECT.folders)}/part-${folder % PROJECT.folders}/${index}.txt`;
  });
  const read = paths.filter((_, index) => index % (count / JOB.reads) === 0);
  const edited = read.slice(0, JOB.writes / 2);
  const script = `import os, time
stamp = str(time.time_ns())
lines = sum(len(open(path).readlines()) for path in ${JSON.stringify(read)})
os.mkdir("out")
for path in ${JSON.stringify([...edited, ...edited.map((_, index) => `out/${index}.txt`)])}:
    with open(path, "w") as file:
        file.write((stamp + "\\n") * 100)
print(lines, stamp)
`;
  const ways = await waysToRun(script, {});
  writeFiles(ways.cwd, Object.fromEntries(paths.map((path) => [path, `${path}\n`.repeat(100)])));
  const check = (stdout, name) => {
    const [lines, stamp] = stdout.trim().split(" ");
    const written = [...edited, ...readdirSync("out").map((file) => `out/${file}`)];
    const current = written.filter((path) => readFileSync(path, "utf8").startsWith(`${stamp}\n`));
    if (Number(lines) !== JOB.reads * 100 || current.length !== JOB.writes)
      throw new Error(`${name} read ${lines} lines and wrote ${current.length} files`);
    rmSync("out", { recursive: true });
  };

  const ms = await compare(ways, ["exec", "srt"], 40, check);
  reportRatio("file job, library, to srt's", ms.exec, ms.srt, { atMost: 1 });
  const { execCommand, srtCommand } = await compare(ways, ["execCommand", "srtCommand"], 15, check);
  reportRatio("file job, command, to srt's", execCommand, srtCommand, { atMost: 1 });
  await ways.close();
}

const [only] = process.argv.slice(2);
if (only !== "files") await shortScript();
if (only !== "script") await fileJob();
