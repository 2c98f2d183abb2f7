// A job that reads and writes files in a large project, with the gate and the audit log on, against srt.
// It reads 200 of 20,000 files, rewrites 10 and adds 10. srt needs `socat` and `rg`.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { openCordon } from "../dist/index.mjs";
import { CLI, reportRatio, runProgram, scratchUser, sideBySide } from "./measure.mjs";
import { openSrt } from "./support/peers.mjs";

const PROJECT = { packages: 40, folders: 25, files: 20 };
const JOB = { reads: 200, writes: 20 };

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
const check = (stdout, name) => {
  const [lines, stamp] = stdout.trim().split(" ");
  const written = [...edited, ...readdirSync("out").map((file) => `out/${file}`)];
  const current = written.filter((path) => readFileSync(path, "utf8").startsWith(`${stamp}\n`));
  if (Number(lines) !== JOB.reads * 100 || current.length !== JOB.writes)
    throw new Error(`${name} read ${lines} lines and wrote ${current.length} files`);
  rmSync("out", { recursive: true });
};

const user = scratchUser({
  ...Object.fromEntries(paths.map((path) => [path, `${path}\n`.repeat(100)])),
  "skill/SKILL.md": "---\nname: skill\ndescription: A benchmark\n---\n",
  "skill/scripts/main.py": script,
});
const { project: cwd, env } = user;
Object.assign(env, { PATH: `/usr/bin:${env.PATH}`, CORDON_WORKSPACE_MODE: "overlay" });
const command = ["python3", `${cwd}/skill/scripts/main.py`];
const cordon = await openCordon({ project: cwd, env, yes: true });
const srt = await openSrt(user);

async function compare(title, rounds, ways) {
  const checked = Object.entries(ways).map(([name, way]) => [name, async () => check(await way(), name)]);
  const ms = await sideBySide(Object.fromEntries(checked), { rounds, warmUp: Math.ceil(rounds / 10) });
  reportRatio(title, ms.cordon, ms.srt, { atMost: 1 });
}

await compare("the library, to srt's", 40, {
  cordon: async () => (await cordon.exec({ skill: "./skill", command })).stdout,
  srt: () => srt.run(command),
});
await compare("the command, to srt's", 15, {
  cordon: () => runProgram([process.execPath, CLI, "exec", "./skill", "--", ...command], { cwd, env }),
  srt: () => runProgram(srt.command(command), { cwd, env }),
});
await Promise.all([cordon.close(), srt.close()]);
