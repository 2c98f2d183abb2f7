// Installs Cordon as users do, away from the checkout and with every compiler broken, and runs a skill.
import { execFile } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SANDBOX } from "../../src/sandbox/backend.js";
import { PAGES } from "../docs/pages.js";
import { firstTimeUser } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const TIMEOUT_MS = 900_000;
const COMPILERS = ["cc", "c++", "gcc", "g++", "clang", "clang++", "make", "cmake"];
const run = async (cwd, [program, ...args], env = process.env) =>
  (await promisify(execFile)(program, args, { cwd, env })).stdout;

function withoutCompilers() {
  const folder = scratchFolder(Object.fromEntries(COMPILERS.map((name) => [name, "#!/bin/sh\nexit 1\n"])));
  for (const name of COMPILERS) chmodSync(join(folder, name), 0o755);
  // The variables that npm gave this test run describe the checkout.
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(?!config_registry)/.test(name));
  return { ...Object.fromEntries(inherited), PATH: `${folder}:${process.env.PATH}`, NODE_ENV: undefined };
}

/** The files that a commit of the checkout would hold. */
async function copyOfCheckout() {
  const folder = scratchFolder();
  const listed = await run(".", ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const path of listed.split("\0").filter((name) => existsSync(name) && !name.startsWith("test/")))
    cpSync(path, join(folder, path));
  return folder;
}

/** Every link in the package's pages must lead to a file that the package has. */
function expectWholeManual(installed) {
  const missing = PAGES.flatMap(({ path, links }) =>
    [basename(path), ...links]
      .filter((link) => !/^https?:/.test(link))
      .map((link) => join(dirname(path), link.split("#")[0])),
  ).filter((path) => !existsSync(join(installed, path)));
  expect(missing).toEqual([]);
}

/** With the package's own examples: add a skill, let an agent in the sandbox use it, undo that, and run a team. */
async function expectMainJob(command, installed) {
  expectWholeManual(installed);
  const { project, env } = firstTimeUser({ "spent.csv": "category,amount\ntravel,2\ntravel,3\n" });
  const cordon = async (name, ...args) =>
    JSON.parse(await run(project, [command, name, "--json", ...args], env));
  const call = ["run", "expense-report", "--input", '{"file": "spent.csv"}'];
  await cordon("add", join(installed, "examples/expense-report"), "--yes");
  expect(await cordon(...call)).toMatchObject({
    output: { total: "5" },
    changes: [{ path: "spent.md", kind: "added" }],
    sandbox: { backend: SANDBOX.name },
  });
  await cordon("undo");
  // Only Linux has skills inside an agent.
  if (process.platform === "linux") {
    expect(await cordon("agent", "--yes", "--", "cordon", ...call)).toMatchObject({
      ok: true,
      changes: [{ path: "spent.md", kind: "added" }],
    });
    await cordon("undo");
  }
  expect(existsSync(join(project, "spent.md"))).toBe(false);
  const team = await cordon("swarm", "run", join(installed, "examples/swarm/plan.yaml"), "--yes");
  expect(team.verdict).toBe("APPROVED");
}

test("from a tarball: the command, the library and its types", { timeout: TIMEOUT_MS }, async () => {
  const [source, env] = [await copyOfCheckout(), withoutCompilers()];
  symlinkSync(resolve("node_modules"), join(source, "node_modules"));
  await run(source, ["npm", "pack"], env);
  const tarball = join(
    source,
    readdirSync(source).find((name) => name.endsWith(".tgz")),
  );

  const app = writeTree(scratchFolder(), {
    "package.json": '{"type": "module"}',
    "main.ts": `import { openCordon, type Receipt } from "cordon-runtime";
const cordon = await openCordon({ yes: true });
const receipt: Receipt = await cordon.exec({ command: ["echo", "typed"] });
// @ts-expect-error A skill is named by a string.
void (() => cordon.run({ skill: 1 }));
void (() => cordon.guard.budgetReserve({ taskId: "t", tokens: 1, reason: "r" }).then((held) => held.allowed && held.key));
await cordon.close();
process.stdout.write(receipt.stdout);`,
  });
  await run(app, ["npm", "install", "--no-audit", "--no-fund", tarball, "@types/node@20"], env);
  const installed = join(app, "node_modules/cordon-runtime");
  const { dependencies } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  const notices = readFileSync(join(installed, "dist/THIRD-PARTY-LICENCES.txt"), "utf8").split("\n");
  const bundledToo = Object.keys(dependencies).filter((name) => notices.includes(`# ${name}`));
  expect(bundledToo, "only what the MCP and AI SDKs need installed").toEqual(["zod"]);
  await expectMainJob(join(app, "node_modules/.bin/cordon"), installed);
  await run(app, [
    resolve("node_modules/.bin/tsc"),
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2023",
    "main.ts",
  ]);
  expect(await run(app, ["node", "main.js"], firstTimeUser().env)).toBe("typed\n");
});

test("globally, from a git URL", { timeout: TIMEOUT_MS }, async () => {
  const [source, prefix] = [await copyOfCheckout(), scratchFolder()];
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  for (const words of [["init"], ["add", "."], [...identity, "commit", "-m", "Test"]])
    await run(source, ["git", ...words]);
  const flags = ["--global", "--install-links", "--prefix", prefix, "--no-audit", "--no-fund"];
  await run(prefix, ["npm", "install", ...flags, `git+file://${source}`], withoutCompilers());
  await expectMainJob(join(prefix, "bin/cordon"), join(prefix, "lib/node_modules/cordon-runtime"));
});
