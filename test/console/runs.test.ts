import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { fileDiff } from "../../src/api/inspect/changes.js";
import { showRun } from "../../src/api/inspect/runs.js";
import { libraryOperations } from "../../src/api/library.js";
import { abridge, redact } from "../../src/audit/index.js";
import { currentSettings } from "../../src/consent/settings.js";
import { sweep } from "../../src/run/retention.js";
import { cli, fixFor, pythonSkill, scratchUser, servicesFor } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const KEY = `ghp_${"a1B2".repeat(9)}`;

async function opened(user) {
  const { services, caller } = await servicesFor(user, { yes: true });
  return { services, caller, cordon: libraryOperations({ services, caller }) };
}

async function settled(services) {
  while (services.pending.size > 0) await Promise.all(services.pending);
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
  const { kept } = await showRun((await opened(user)).services, id);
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
  const { services, caller, cordon } = await opened(
    scratchUser(pythonSkill("quiet", "def main(): return 1")),
  );
  await sql`with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
    insert into receipts select i, ${new Date().toISOString()}, '{}' from n`.execute(services.store);
  const { id } = await cordon.run({ skill: "quiet" });
  await settled(services);
  expect(await services.store.selectFrom("receipts").select("run_id").execute()).toHaveLength(5000);
  expect((await showRun(services, id)).kept).toMatchObject({ output: 1 });

  const { settings } = await currentSettings(services, caller);
  await sweep({ ...services, now: () => new Date(Date.now() + 2 * 86_400_000) }, caller, {
    ...settings,
    runRetentionDays: 1,
  });
  expect(await showRun(services, id)).toMatchObject({ status: "ok", kept: undefined });
});

test("a command is shown with its words kept apart", async () => {
  const { services, cordon } = await opened(scratchUser());
  const { id } = await cordon.exec({ command: ["sh", "-c", "true; true"] });
  expect((await showRun(services, id)).action).toBe("sh -c 'true; true'");
});

test("a diff is of the run's own versions, whatever happens to the files afterwards", async () => {
  const user = scratchUser({ "a.txt": "old\n", "gone.txt": "bye\n" });
  const { services, cordon } = await opened(user);
  const script = `printf 'new\\n%s\\n' "$0" > a.txt; rm gone.txt; printf '\\0' > b.bin; seq 50000 > big.txt; echo x > AGENTS.md`;
  const { id } = await cordon.exec({ command: ["sh", "-c", script, KEY] });
  const { changes } = (await showRun(services, id)).files;
  const diffOf = (name) => fileDiff(services, id, changes.find(({ path }) => path === name).id);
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
  await settled(services);
  const folder = join(services.cordonHome, "runs", id);
  for (const file of readdirSync(folder)) expect(readFileSync(join(folder, file), "utf8")).not.toContain(KEY);
  await expect(fileDiff(services, "../runs", 0)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a run shows the connections that it was denied, with their fix", async () => {
  const code = `import urllib.request
def main():
    try: urllib.request.urlopen("https://other.invalid/")
    except OSError: return 1
`;
  const { services, cordon } = await opened(
    scratchUser(pythonSkill("caller", code, { permissions: { network: ["api.invalid"] } })),
  );
  const { id } = await cordon.run({ skill: "caller" });
  await settled(services);
  expect(await showRun(services, id)).toMatchObject({
    connections: [{ target: "other.invalid:443", outcome: "denied" }],
    kept: { fixes: [fixFor("caller", "network=other.invalid")] },
  });
});
