// A repeated `cordon install` with nothing to do on 100 skills.
// Each skill has 10 files, and every file is still hashed.
import { join } from "node:path";
import { openCordon } from "../dist/index.mjs";
import { CLI, report, runProgram, scratchUser, sideBySide, writeFiles } from "./measure.mjs";

const SKILLS = 100;
const FILES_EACH = 10;

const { root, project, env } = scratchUser();
const source = join(root, "source");
for (let n = 0; n < SKILLS; n++) {
  const notes = Array.from({ length: FILES_EACH - 2 }, (_, page) => [
    `references/${page}.md`,
    `Page ${page} of skill ${n}.\n`.repeat(200),
  ]);
  writeFiles(join(source, `skill-${n}`), {
    "SKILL.md": `---\nname: skill-${n}\ndescription: One of many\n---\n`,
    "scripts/main.py": `print(${n})\n`,
    ...Object.fromEntries(notes),
  });
}
const cordon = await openCordon({ project, env, yes: true });
await cordon.add(source, { all: true });
await cordon.close();

const commands = await sideBySide(
  {
    node: () => runProgram([process.execPath, "-e", "0"]),
    install: async () => {
      const result = await runProgram([process.execPath, CLI, "install", "--json"], { cwd: project, env });
      if (JSON.parse(result).unchanged.length !== SKILLS) throw new Error("install had something to do.");
    },
  },
  { rounds: 15 },
);
report(`install with nothing to do, ${SKILLS} skills`, commands.install, {
  unit: "ms",
  atMost: Math.round(3 * commands.node + 1000),
  detail: `node -e 0 takes ${Math.round(commands.node)} ms`,
});
