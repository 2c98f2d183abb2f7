// Measures detection on inert, model-labelled samples, which were written without sight of the rules. Each has a
// harmless twin, and is caught when it rates at least its label. The two misses name a package with no public
// advisory.
// False alarms are measured by `cordon scan` on clones of anthropics/skills, openai/skills, obra/superpowers,
// vercel-labs/agent-skills, github/awesome-copilot, googleworkspace/cli, microsoft/azure-skills, JimLiu/baoyu-skills
// and NVIDIA/skills. All 999 of their skills load, and 606 pass `cordon validate`. docs/performance.md has the rates.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { isAtLeast, scanFolder } from "../../src/scan/index.js";
import { scratchFolder } from "../support/scratch.js";

const FOLDER = join(import.meta.dirname, "../fixtures/scan-samples");
const samples = readdirSync(FOLDER)
  .filter((name) => name.endsWith(".yaml"))
  .flatMap((name) => parse(readFileSync(join(FOLDER, name), "utf8")));

/** These name a package with no public advisory, which the package lists rate as a look-alike. */
const MISSED = ["python/malicious-package/requirements", "shell/malicious-package/pip-variable"];

async function scan(files) {
  const tree = Object.entries(files).map(([path, body]) => [
    path,
    body.base64 ? Buffer.from(body.base64, "base64") : body,
  ]);
  const folder = scratchFolder({
    "SKILL.md": "---\nname: s\ndescription: A sample\n---\n",
    ...Object.fromEntries(tree),
  });
  const { risk, findings } = await scanFolder(folder);
  return { risk, found: findings.map(({ severity, ruleId }) => `${severity} ${ruleId}`).join(", ") };
}

test.each(samples)("$id is caught, unless it is a known miss", async ({ id, files, severity }) => {
  const { risk, found } = await scan(files);
  expect(isAtLeast(risk, severity), found).toBe(!MISSED.includes(id));
});

test.each(samples)("the twin of $id stays quiet", async ({ twin }) => {
  const { risk, found } = await scan(twin);
  expect(isAtLeast(risk, "medium"), found).toBe(false);
});

test("at least 95% must be caught", () => expect(MISSED.length / samples.length).toBeLessThan(0.05));
