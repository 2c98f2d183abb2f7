// What the console's page asks its server, with 1,000 skills and a million audit entries, and with a fortieth of each.
// The browser's time is not counted, since it never draws more than a page of rows.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { openCordon } from "../dist/index.mjs";
import {
  CLI,
  report,
  reportRatio,
  runProgram,
  scratchUser,
  sideBySide,
  timed,
  writeFiles,
} from "./measure.mjs";

const SMALL = { skills: 25, entries: 25_000 };
const FULL = { skills: 1000, entries: 1_000_000 };
const ROUNDS = 21;
/** Five times as often as the page, so as to meet any stall. */
const POLL_MS = 200;

const skillName = (n) => `skill-${String(n).padStart(4, "0")}`;
const runId = (n) => `${n.toString(36).padStart(8, "0")}-abcdef`;

function check(isRight, what) {
  if (!isRight) throw new Error(`A wrong answer for ${what}.`);
}

/** Appends runs of two entries each, directly, and chained as the log chains them. */
function fillLog({ env, project }, { skills, entries }) {
  const database = new DatabaseSync(join(env.CORDON_HOME, "cordon.db"));
  const insert = database.prepare("insert into audit_log values (?, ?, ?, ?, ?, ?, ?, ?, null, null, null)");
  let { seq, hash } = database.prepare("select seq, hash from audit_head").get();
  const time = new Date().toISOString();
  const common = { digest: `sha256:${hash}`, project };
  database.exec("begin");
  for (let n = 0; n < entries / 2; n++) {
    const events = {
      execution_started: { tool: "main", input: `{"order":${n}}`, ...common, level: 3, permissions: [] },
      execution_completed: { ok: true, exitCode: 0, ...common, usage: { wallMs: 9, peakMemoryMb: 12 } },
    };
    for (const [event, details] of Object.entries(events)) {
      const [skill, id, prev] = [skillName(n % skills), runId(n), hash];
      const line = JSON.stringify({ seq: ++seq, time, event, skill, runId: id, details, prev });
      hash = createHash("sha256").update(line).digest("hex");
      insert.run(seq, time, event, skill, id, JSON.stringify(details), prev, hash);
    }
  }
  database.prepare("update audit_head set seq = ?, hash = ?").run(seq, hash);
  database.exec("commit; pragma wal_checkpoint(truncate)");
  database.close();
}

/** A user with so many skills installed and locked, the library open for them, and their console. */
async function consoleWith(size) {
  const { root, project, env } = scratchUser();
  for (let n = 0; n < size.skills; n++) {
    writeFiles(join(root, "source", skillName(n)), {
      "SKILL.md": `---\nname: ${skillName(n)}\ndescription: One of many\n---\n${"Follow the steps.\n".repeat(100)}`,
      "scripts/main.py": `print(${n})\n`,
    });
  }
  const cordon = await openCordon({ project, env, yes: true });
  await cordon.add(join(root, "source"), { all: true });
  fillLog({ env, project }, size);

  const stdio = ["ignore", "pipe", "ignore"];
  const child = spawn(process.execPath, [CLI, "console", "--json"], { cwd: project, env, stdio });
  process.on("exit", () => child.kill());
  const { origin, hash } = new URL(JSON.parse((await once(child.stdout, "data"))[0]).url);
  const headers = { authorization: `Bearer ${hash.slice("#token=".length)}` };
  async function ask(route, query = {}) {
    const response = await fetch(`${origin}/api/${route}?${new URLSearchParams(query)}`, { headers });
    check(response.ok, route);
    return response.json();
  }
  const command = (...args) => runProgram([process.execPath, CLI, ...args], { cwd: project, env });
  return { ...size, cordon, child, ask, command };
}

const listing = (route, query, field, length) => async (one) =>
  check((await one.ask(route, query))[field].length === length, route);

const VIEWS = {
  "a page of skills": listing("skills", {}, "items", 25),
  "a search of skills that matches nothing": listing("skills", { text: "absent" }, "items", 0),
  "a page of runs": listing("runs", {}, "entries", 50),
  "one skill's runs": listing("runs", { skill: skillName(7) }, "entries", 50),
  "the runs of a skill that has none": async ({ ask }) => {
    const { entries, next } = await ask("runs", { skill: "absent" });
    check(entries.length === 0 && next === undefined, "a skill with no runs");
  },
  "an old run": async ({ ask }) => check((await ask("run", { id: runId(3) })).status === "ok", "a run"),
  "a page of the log": listing("audit", {}, "entries", 50),
  "an event that never occurred": listing("audit", { event: "absent" }, "entries", 0),
  "a live update: a write, the poll that notices it, and the log again": async ({ ask, cordon }) => {
    const [{ stamp }, key] = [await ask("pulse"), `key${performance.now()}`];
    await cordon.blackboard.write({ key, value: 1 });
    check((await ask("pulse")).stamp !== stamp, "the pulse");
    check((await ask("audit")).entries[0].details.key === key, "the newest entry");
  },
};

/** Follows a search to the start of the log, as the page does. */
async function searchAll({ ask }, route) {
  for (let page = {}, from = {}; from; from = page.next && { before: page.next }) {
    page = await ask(route, { text: "absent", ...from });
    check(page.entries.length === 0, "a search");
  }
}

/** How long `work` takes, and the longest that a poll waits meanwhile. */
async function pollsDuring({ ask }, work) {
  let ms;
  const done = timed(work).then((took) => {
    ms = took;
  });
  const waits = [];
  while (ms === undefined) {
    waits.push(await timed(() => ask("pulse")));
    await Promise.race([done, setTimeout(POLL_MS)]);
  }
  return { ms, wait: Math.max(...waits) };
}

const [small, full] = [await consoleWith(SMALL), await consoleWith(FULL)];

const first = await timed(() => VIEWS["a page of skills"](full));
await full.command("list");
reportRatio("the first page of skills, to `cordon list`", first, await timed(() => full.command("list")), {
  atMost: 2,
});

for (const [name, view] of Object.entries(VIEWS)) {
  const ms = await sideBySide({ small: () => view(small), full: () => view(full) }, { rounds: ROUNDS });
  reportRatio(`${name}, full to small`, ms.full, ms.small, { atMost: 2 });
}

const reading = await timed(() => full.command("audit", "verify"));
const LONG = {
  "a search of the whole log that matches nothing": [() => searchAll(full, "audit"), 0.5],
  "a search of all runs that matches nothing": [() => searchAll(full, "runs"), 0.5],
  "verifying the chain": [async () => check((await full.ask("verify")).ok, "the chain"), 1.5],
};
for (const [name, [work, atMost]] of Object.entries(LONG)) {
  const { ms, wait } = await pollsDuring(full, work);
  reportRatio(`${name}, to \`cordon audit verify\``, ms, reading, { atMost });
  report("  the longest that a poll waits meanwhile, to that", wait / ms, {
    atMost: 0.1,
    detail: `${Math.round(wait)} ms`,
  });
}

for (const { cordon, child } of [small, full]) {
  await cordon.close();
  child.kill();
  await once(child, "exit");
}
