import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { abridge, redact } from "../../src/audit/index.js";
import { sweep } from "../../src/runtime/folders.js";
import * as runtime from "../../src/runtime/index.js";
import { cli, fixFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const KEY = `ghp_${"a1B2".repeat(9)}`;

async function opened(user) {
  const context = await runtime.openContext({ project: user.project, env: user.env, yes: true });
  onTestFinished(() => runtime.closeContext(context));
  return context;
}

async function settled(context) {
  while (context.pending.size > 0) await Promise.all(context.pending);
}

test("a command's output is kept by the time it exits, short and redacted, and never in the log", async () => {
  const code = `import os
def main():
    print("hello ${KEY}", os.environ["PHRASE"], "word " * 100000)
    return {"password": "decoy", "rows": list(range(100000))}
`;
  const files = pythonSkill("loud", code, { permissions: { env: ["PHRASE"] } });
  const user = scratchUser(files, { PHRASE: "an unremarkable phrase" });
  const { id } = (await cli(user, ["run", "loud", "--yes", "--json"])).json;
  const { kept } = await runtime.showRun(await opened(user), id);
  expect(kept.stdout).toMatch(/^hello \[REDACTED\] \[REDACTED\] word .*\n\[\d+ more characters\]$/);
  expect(kept.output.password).toBe("[REDACTED]");
  expect(kept.output.rows.at(-1)).toMatch(/^\[\d+ more\]$/);
  expect(JSON.stringify(kept).length).toBeLessThan(20_000);
  expect((await cli(user, ["audit", "export"])).stdout).not.toContain("hello");
});

test("wherever a text is cut, no part of a secret is left", () => {
  const text = `one ${KEY} https://user:hunter2@host.invalid/ {"token": "two hunter2"} end`;
  for (let length = 0; length < text.length + 8; length++)
    for (const value of [text, { name: "api_key", value: "hunter2", text }])
      expect(JSON.stringify(redact(abridge(value, length)))).not.toMatch(/ghp_|hun/);
});

test("kept output is bounded in number, and expires with the runs while the log's record stays", async () => {
  const context = await opened(scratchUser(pythonSkill("quiet", "def main(): return 1")));
  await sql`with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
    insert into receipts select i, ${new Date().toISOString()}, '{}' from n`.execute(context.store);
  const { id } = await runtime.runTool(context, { skill: "quiet" });
  await settled(context);
  expect(await context.store.selectFrom("receipts").select("run_id").execute()).toHaveLength(5000);
  expect((await runtime.showRun(context, id)).kept).toMatchObject({ output: 1 });

  const { settings } = await runtime.currentSettings(context);
  await sweep(
    { ...context, now: () => new Date(Date.now() + 2 * 86_400_000) },
    { ...settings, runRetentionDays: 1 },
  );
  expect(await runtime.showRun(context, id)).toMatchObject({ status: "ok", kept: undefined });
});

test("a command is shown with its words kept apart", async () => {
  const context = await opened(scratchUser());
  const { id } = await runtime.runCommand(context, { command: ["sh", "-c", "true; true"] });
  expect((await runtime.showRun(context, id)).action).toBe("sh -c 'true; true'");
});

test("a diff is of the run's own versions, whatever happens to the files afterwards", async () => {
  const user = scratchUser({ "a.txt": "old\n", "gone.txt": "bye\n" });
  const context = await opened(user);
  const script = `printf 'new\\n%s\\n' "$0" > a.txt; rm gone.txt; printf '\\0' > b.bin; seq 50000 > big.txt; echo x > AGENTS.md`;
  const { id } = await runtime.runCommand(context, { command: ["sh", "-c", script, KEY] });
  const { changes } = (await runtime.showRun(context, id)).files;
  const diffOf = (name) => runtime.fileDiff(context, id, changes.find(({ path }) => path === name).id);
  expect(changes[0]).toMatchObject({ path: "AGENTS.md", status: "held" });
  expect(await diffOf("AGENTS.md")).toMatchObject({ hunks: [{ lines: ["+x"] }] });
  expect(await diffOf("a.txt")).toMatchObject({ hunks: [{ lines: ["-old", "+new", `+${KEY}`] }] });
  expect(await diffOf("gone.txt")).toMatchObject({ hunks: [{ lines: ["-bye"] }] });
  expect(await diffOf("b.bin")).toMatchObject({ unshown: "binary" });
  expect(await diffOf("big.txt")).toMatchObject({ unshown: "too large" });

  writeTree(user.project, { "a.txt": "mine\n", "big.txt": "mine\n" });
  expect(await diffOf("a.txt")).toMatchObject({
    redacted: true,
    hunks: [{ lines: ["-old", "+new", "+[REDACTED]"] }],
  });
  expect(await diffOf("big.txt")).toMatchObject({ unshown: "gone" });
  await settled(context);
  const folder = join(context.cordonHome, "runs", id);
  for (const file of readdirSync(folder)) expect(readFileSync(join(folder, file), "utf8")).not.toContain(KEY);
  await expect(runtime.fileDiff(context, "../runs", 0)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a run shows the connections that it was denied, with their fix", async () => {
  const code = `import urllib.request
def main():
    try: urllib.request.urlopen("https://other.invalid/")
    except OSError: return 1
`;
  const context = await opened(
    scratchUser(pythonSkill("caller", code, { permissions: { network: ["api.invalid"] } })),
  );
  const { id } = await runtime.runTool(context, { skill: "caller" });
  await settled(context);
  expect(await runtime.showRun(context, id)).toMatchObject({
    connections: [{ target: "other.invalid:443", outcome: "denied" }],
    kept: { fixes: [fixFor("caller", "network=other.invalid")] },
  });
});
