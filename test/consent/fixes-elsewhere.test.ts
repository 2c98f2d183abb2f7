// A fix is pasted in the terminal of another project that has a skill of the same name, and acts on the first.
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { shellWord } from "../../src/errors.js";
import { DOUBLE, draft, installed, skillFiles } from "../evolution/support.js";
import { connect } from "../mcp/clients.js";
import { openFor, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const CORDON = `cordon() { ${[process.execPath, builtFile("cli.js")].map(shellWord).join(" ")} "$@"; }`;
const fixOf = (call) => call.then(expect.unreachable, (error) => error.fix);

async function twoProjects(files = {}) {
  const { root, env } = scratchUser();
  async function open(name) {
    const project = writeTree(join(root, name), { "cordon.yaml": "", ...files });
    return { project, env, cordon: await openFor({ project, env }, { yes: true }) };
  }
  const [meant, other] = [await open("it's meant"), await open("other")];
  const paste = (command, input = "") =>
    execFileSync("sh", ["-c", `${CORDON}; ${command}`], { cwd: other.project, env, input, stdio: "pipe" });
  return { meant, other, paste };
}

test("a denial's fix allows the skill that was denied", async () => {
  const code = "def main():\n    open('out.txt', 'w').write('made')\n    return 1";
  const { meant, other, paste } = await twoProjects(installed({ code }));
  paste((await meant.cordon.run({ skill: "double" })).denials[0].fix);
  expect((await meant.cordon.allow("double", [])).allowed).toEqual(["filesystem=write"]);
  expect((await other.cordon.allow("double", [])).allowed).toEqual([]);
});

test("a secret is stored for the skill that lacked it", async () => {
  const permissions = { secrets: { KEY: { hosts: ["api.invalid"] } } };
  const { meant, other, paste } = await twoProjects(installed({ permissions }));
  paste(await fixOf(meant.cordon.run({ skill: "double" })), "decoy-value");
  expect(await meant.cordon.run({ skill: "double" })).toMatchObject({ ok: true });
  await expect(other.cordon.run({ skill: "double" })).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
});

test("restoring an edited skill leaves the other project's edits", async () => {
  const { meant, other, paste } = await twoProjects();
  const source = draft();
  const tool = ({ project }) => join(project, ".agents/skills/double/tool.py");
  for (const user of [meant, other]) {
    await user.cordon.add(source);
    appendFileSync(tool(user), "# edited\n");
  }
  const fix = await fixOf(meant.cordon.run({ skill: "double" }));
  paste(`${/`(.*?)`/.exec(fix)[1]} --yes`);
  expect([meant, other].map((user) => readFileSync(tool(user), "utf8"))).toEqual([
    DOUBLE,
    `${DOUBLE}# edited\n`,
  ]);
});

test.each([
  ["a run", (cordon, task) => cordon.run({ skill: "double", ...task })],
  ["an operation", (cordon, task) => cordon.guard.budgetCheck(task)],
])("the budget that %s lacks is started in its project and environment", async (_, use) => {
  const { meant, other, paste } = await twoProjects(installed());
  const task = { taskId: "report", env: "staging" };
  paste(/cd .*/.exec(await fixOf(use(meant.cordon, task)))[0]);
  expect(await meant.cordon.guard.budgetCheck(task)).toMatchObject({ used_tokens: 0 });
  await expect(other.cordon.guard.budgetCheck(task)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("the command that an agent passes on for its proposal applies it in the agent's project", async () => {
  const { meant, paste } = await twoProjects();
  const { call } = await connect(meant);
  const { next } = await call("propose_change", { files: skillFiles({ permissions: { env: ["TZ"] } }) });
  paste(`${/cd .*/.exec(next)[0]} --yes`);
  expect(await meant.cordon.evolve.list({ all: true })).toMatchObject([{ status: "applied" }]);
});
