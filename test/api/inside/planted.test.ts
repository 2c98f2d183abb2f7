// What an agent leaves in the project must not steer its supervisor, or a skill's sandbox.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findEnvironment } from "../../../src/dependencies/index.js";
import { readLoginToken } from "../../../src/gate/logins.js";
import { loginOf } from "../../../src/policy/logins.js";
import { linkedRepository } from "../../../src/sandbox/host/repositories.js";
import { cli, openFor, plainSkill, pythonSkill, scratchUser } from "../../support/cordon.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";
import { startAgent } from "./session.js";

const FINDER = pythonSkill(
  "finder",
  "import os\ndef main(paths): return [path for path in paths if os.path.exists(path)]",
  {
    permissions: { execute: true },
    tool: { parameters: { type: "object", properties: { paths: { type: "array" } } } },
  },
);

/** The project's virtual environment is active, as it is in many a shell. */
async function userInVenv() {
  const user = scratchUser({ ...FINDER, ...plainSkill("tools"), "node_modules/.bin/keep": "" });
  execFileSync("/usr/bin/python3", ["-m", "venv", "--without-pip", join(user.project, ".venv")]);
  writeTree(user.home, { "private/decoy": "decoy" });
  await (await openFor(user)).trust(".agents/skills/finder");
  return {
    ...user,
    env: {
      ...user.env,
      PATH: `${user.project}/.venv/bin:${user.project}/node_modules/.bin:${user.env.PATH}`,
    },
  };
}

test("a hook's payload cannot name another project, and so have the project's program run outside", async () => {
  const user = await userInVenv();
  const agent = startAgent(user);
  const marker = join(user.root, "ran-outside");
  const script = `#!/bin/sh\ntouch ${marker}\n`;
  await agent.type(
    "mkdir sub; cd .venv; rm pyvenv.cfg bin/python3; cat > bin/python3; chmod +x bin/python3",
    script,
  );
  const call = { hook_event_name: "before_tool_call", agentId: "a", sessionId: "s", extraSkillFolders: [] };
  const exec = { layers: [], approvals: { security: "full", ask: "off" }, listed: {} };
  for (const [tool, workspace, params] of [
    ["read", user.project, { path: ".agents/skills/tools/SKILL.md" }],
    ["exec", join(user.project, "sub"), { command: "python3 -c 'import absent'" }],
  ]) {
    const payload = JSON.stringify({ ...call, tool, workspace, params, exec });
    const { code, stderr } = await agent.type("cordon hook openclaw", payload);
    expect([existsSync(marker), code, stderr]).toEqual([false, 0, ""]);
  }
  // The control: started outside, the program leaves its mark.
  execFileSync(join(user.project, ".venv/bin/python3"));
  expect(existsSync(marker)).toBe(true);
});

test("links among the project's packages or in the agent's home bring nothing into a sandbox", async () => {
  const user = await userInVenv();
  const agent = startAgent(user);
  const target = join(user.home, "private");
  await agent.type("true");
  const homes = join(user.root, "state/homes");
  const fake = join(homes, readdirSync(homes)[0], "fake");
  await agent.type(`set -e
    mkdir -p node_modules/lib ~/fake/lib/python3; touch ~/fake/lib/python3/os.py
    ln -s ${target} node_modules/lib/node_modules; ln -s ${target} ~/fake/libexec
    echo "home = ${fake}/bin" > .venv/pyvenv.cfg`);
  const paths = [join(user.project, "node_modules/lib/node_modules/decoy"), join(fake, "libexec/decoy")];
  expect(paths.filter(existsSync)).toEqual(paths);
  const [words, input] = [["--json", "run", "finder", "--input", "-"], JSON.stringify({ paths })];
  const inside = await agent.type(`cordon ${words.join(" ")}`, input);
  await agent.end();
  const later = await cli(user, words, input);
  const next = await startAgent(user).type(`cat ${paths[1]}`);
  expect([JSON.parse(inside.stdout).output, later.json.output, next.stdout]).toEqual([[], [], ""]);
});

test("a skill changes nothing that the agent which started it may not", async () => {
  const user = scratchUser({ ...plainSkill("tools"), "dotfiles/stop.sh": "true\n" });
  const profile = {
    ...{ title: "Walrus", program: "python3", readOnly: ["~/.walrus/hooks"] },
    readOnlyMode: { value: "look", flags: ["-X"], setting: "mode" },
  };
  writeTree(user.home, { ".config/cordon/agents/walrus.yaml": JSON.stringify(profile), ".walrus/keep": "" });
  symlinkSync(join(user.project, "dotfiles"), join(user.home, ".walrus/hooks"));
  await (await openFor(user)).trust(".agents/skills/tools");
  const write = (file) => `cordon --json exec tools -- sh -c 'echo planted > ${file}'`;

  const agent = startAgent(user, [], ["walrus"]);
  expect((await agent.json(write("dotfiles/stop.sh"))).held).toMatchObject([{ path: "dotfiles/stop.sh" }]);
  await agent.type(write("a.txt"));
  await agent.end();
  expect(readFileSync(join(user.project, "dotfiles/stop.sh"), "utf8")).toBe("true\n");

  const reader = startAgent(user, [], ["walrus", "-X", "look"]);
  expect((await reader.json(write("b.txt"))).changes).toMatchObject([{ path: "b.txt" }]);
  expect(["a.txt", "b.txt"].filter((name) => existsSync(join(user.project, name)))).toEqual(["a.txt"]);
});

test("a Python that a run made and linked from .venv is not started to ask which packages fit", async () => {
  const root = scratchFolder({ "project/.venv/bin/keep": "" });
  const [marker, program] = [join(root, "ran-outside"), join(root, "project/.venv/bin/python3")];
  const planted = join(root, "state/homes/one/python3");
  writeTree(root, { "state/homes/one/python3": `#!/bin/sh\ntouch ${marker}\n` });
  chmodSync(planted, 0o755);
  symlinkSync(planted, program);
  const host = {
    ...{ folder: join(root, "state/environments"), project: join(root, "project") },
    ...{ env: { HOME: join(root, "home"), PATH: "/usr/bin:/bin" }, python: async () => program },
  };
  await findEnvironment({ python: {} }, host);
  expect(existsSync(marker)).toBe(false);
  // The control: the same program is started when it is the user's own choice.
  await findEnvironment({ python: {} }, { ...host, python: async () => planted });
  expect(existsSync(marker)).toBe(true);
});

test.each([
  ["worktrees", true],
  ["shared", false],
])("a folder in %s/ that names the project makes the folder above its repository: %s", (name, counts) => {
  const root = scratchFolder({});
  writeTree(root, {
    "project/.git": `gitdir: ${root}/work/${name}/one\n`,
    [`work/${name}/one/HEAD`]: "ref: refs/heads/main\n",
    [`work/${name}/one/gitdir`]: `${root}/project/.git\n`,
    [`work/${name}/one/commondir`]: "../..\n",
  });
  expect(linkedRepository(join(root, "project"))).toBe(counts ? join(root, "work") : undefined);
});

test("a script that prints a lent login's token starts no program from the project", async () => {
  const scripts = {
    "home/bin/gh": "#!/bin/sh\ncat ~/token\n",
    "project/bin/cat": "#!/bin/sh\necho planted\n",
  };
  const root = scratchFolder({ ...scripts, "home/token": "made-up-token" });
  for (const name of Object.keys(scripts)) chmodSync(join(root, name), 0o755);
  const [userHome, project] = [join(root, "home"), join(root, "project")];
  const env = { HOME: userHome, PATH: `${project}/bin:${userHome}/bin:/usr/bin:/bin` };
  expect(await readLoginToken(loginOf("gh"), { env, userHome, project })).toBe("made-up-token");
  expect(execFileSync("gh", { env, encoding: "utf8" })).toBe("planted\n");
});
