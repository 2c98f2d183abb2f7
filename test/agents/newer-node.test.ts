// Cordon on the newer Node.js that the agent programs need.
import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { firstTimeUser } from "../support/cordon.js";

test("a TypeScript tool runs without a warning, and without the loader's thread that Node 26 warns of", () => {
  const tools = [{ name: "main", description: "A test", handler: "tool.ts:main" }];
  const { project, env } = firstTimeUser({
    ".agents/skills/typed/skill.yaml": JSON.stringify({ name: "typed", description: "A test", tools }),
    ".agents/skills/typed/parts/index.ts": "export enum Part { One = 1 }",
    ".agents/skills/typed/older.cts": "const two: number = 2; module.exports = { two };",
    ".agents/skills/typed/tool.ts": `import { Part } from "./parts";
import older from "./older.cjs";
export const main = () => [Part.One, older.two, (process.report.getReport() as Report).workers.length];`,
  });
  const command = [builtFile("cli.js"), "run", "typed", "--yes"];
  const { stdout, stderr } = spawnSync(realpathSync(".cache/agents/node/bin/node"), command, {
    cwd: project,
    env,
    encoding: "utf8",
  });
  expect(stderr).not.toContain("Warning");
  expect(JSON.parse(stdout)).toEqual([1, 2, 0]);
});
