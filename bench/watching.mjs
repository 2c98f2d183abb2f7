// What watching adds to a skill that imports a lot. Inside a sandbox that already watches, Cordon cannot, which is the control.
// Whole runs are timed. Most of an import's calls are `stat`, which is watched so that a test for a hidden file is
// seen.
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { openCordon } from "../dist/index.mjs";
import { CHECKOUT, PEERS, reportRatio, runProgram, scratchUser, sideBySide } from "./measure.mjs";

const PACKAGES = ["openpyxl==3.1.5", "pandas==2.3.3"];
const BIN = join(PEERS, "watching/bin");
const JOBS = {
  "a workbook with openpyxl":
    "import openpyxl\nbook = openpyxl.Workbook()\nbook.active.append([1, 2])\nbook.save('out.xlsx')\n",
  "a workbook with pandas": "import pandas\npandas.DataFrame({'a': [1, 2]}).to_excel('out.xlsx')\n",
  "a look at 5,000 files": "import os\nfor n in range(5000): os.stat(__file__)\n",
};

async function serve() {
  const scripts = Object.values(JOBS).map((source, index) => [`skill/scripts/${index}.py`, source]);
  const { project, env } = scratchUser({
    "skill/SKILL.md": "---\nname: skill\ndescription: A benchmark\n---\n",
    ...Object.fromEntries(scripts),
  });
  const cordon = await openCordon({ project, env: { ...env, PATH: `${BIN}:${env.PATH}` }, yes: true });
  process.on("disconnect", () => cordon.close());
  process.on("message", async (index) => {
    const { error, warnings } = await cordon.exec({
      skill: "./skill",
      command: ["python3", `scripts/${index}.py`],
    });
    process.send({ error, isWatched: !warnings.join().includes("cannot be watched") });
  });
  process.send("ready");
}

async function startHost(isWatched) {
  const outer = {
    execPath: "perl",
    execArgv: [join(CHECKOUT, "test/support/already-watched.pl"), process.execPath],
  };
  const child = fork(import.meta.filename, ["serve"], isWatched ? {} : outer);
  await once(child, "message");
  return {
    close: () => child.disconnect(),
    async run(index) {
      child.send(index);
      const [answer] = await once(child, "message");
      if (answer.error || answer.isWatched !== isWatched) throw new Error(JSON.stringify(answer));
    },
  };
}

async function compare() {
  if (!existsSync(BIN)) {
    await runProgram(["python3", "-m", "venv", join(BIN, "..")]);
    await runProgram([join(BIN, "pip"), "install", "--quiet", ...PACKAGES]);
  }
  const [watched, unwatched] = [await startHost(true), await startHost(false)];
  for (const [index, name] of Object.keys(JOBS).entries()) {
    const ways = { watched: () => watched.run(index), unwatched: () => unwatched.run(index) };
    const ms = await sideBySide(ways, { rounds: 21 });
    const target = name.includes("workbook") ? { atMost: 1.1 } : {};
    reportRatio(`${name}, watched to unwatched`, ms.watched, ms.unwatched, target);
  }
  for (const host of [watched, unwatched]) host.close();
}

await (process.argv[2] === "serve" ? serve() : compare());
