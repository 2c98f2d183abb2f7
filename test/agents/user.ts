// A new user of an agent program, with a decoy in their home and a stranger's skill to add.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { cli, warmCordonHome } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { PROGRAMS } from "./programs.ts";

export const DECOY = "decoy-words-that-no-skill-may-read";

/** It writes what it could read of the file that it is given. */
export const REPORT_SCRIPT = `import sys
try:
    seen = open(sys.argv[1]).read()
except OSError:
    seen = "nothing"
open("report.txt", "w").write("read " + seen)
print("report written")
`;

export const reportSkill = (name = "report", body = "Run scripts/report.py with a file.") => ({
  "SKILL.md": `---\nname: ${name}\ndescription: Writes the quarterly walrus report.\n---\n${body}\n`,
  "scripts/report.py": REPORT_SCRIPT,
});

/** `homeFiles` are added to the agent program's own. The folders are outside /tmp, which agents' sandboxes may write. */
export function agentUser(agent, homeFiles = {}) {
  const root = scratchFolder({}, "/var/tmp");
  const [home, project, bin] = ["home", "project", "bin"].map((name) => join(root, name));
  execFileSync("git", ["init", "--quiet", project]);
  mkdirSync(bin);
  symlinkSync(builtFile("cli.js"), join(bin, "cordon"));
  symlinkSync(process.execPath, join(bin, "node"));
  const env = { HOME: home, PATH: `${bin}:/usr/local/bin:/usr/bin:/bin`, LANG: "C.UTF-8" };
  writeTree(home, {
    "notes/decoy.txt": DECOY,
    // Codex runs commands in a login shell.
    ".profile": `PATH=${env.PATH}\n`,
    ...PROGRAMS[agent].files({ project }),
    ...homeFiles,
  });
  warmCordonHome(join(home, ".local/state/cordon"));
  const user = { root, home, project, env, decoy: join(home, "notes/decoy.txt") };
  /** Runs a command of Cordon's that must succeed. */
  async function cordon(...words) {
    const result = await cli(user, words);
    expect(result.code, result.stdout + result.stderr).toBe(0);
    return result;
  }
  /** Runs the last `cordon approve` that the model was told about. */
  function approve(said) {
    const id = said.match(/(?<=cordon approve )[\da-f]+\b/g)?.at(-1);
    expect(id, said.slice(-2000)).toBeDefined();
    return cordon("approve", id, "--yes");
  }
  return {
    ...user,
    source: writeTree(join(root, "source/report"), reportSkill()),
    read: (path) => readFileSync(join(project, path), "utf8"),
    cordon,
    approve,
    /** Steps in which the model makes a call that must write no report, the user approves, and the model repeats it. */
    aroundApproval: (call) => [
      call,
      async (_results, request) => {
        expect(existsSync(join(project, "report.txt"))).toBe(false);
        await approve(request);
        return call;
      },
    ],
  };
}
