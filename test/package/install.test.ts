// Installs Cordon as users do, away from the checkout and with every compiler broken, and runs a skill.
import { execFile } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SANDBOX } from "../../src/sandbox/backend.js";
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

async function expectMainJob(command) {
  const { project, env } = firstTimeUser({ "spent.csv": "category,amount\ntravel,2\ntravel,3\n" });
  cpSync("examples/expense-report", join(project, "report"), { recursive: true });
  const args = ["run", "./report", "--yes", "--json", "--input", '{"file": "spent.csv"}'];
  expect(JSON.parse(await run(project, [command, ...args], env))).toMatchObject({
    output: { total: "5" },
    changes: [{ path: "spent.md", kind: "added" }],
    sandbox: { backend: SANDBOX.name },
  });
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
  await expectMainJob(join(app, "node_modules/.bin/cordon"));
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
  await expectMainJob(join(prefix, "bin/cordon"));
});
