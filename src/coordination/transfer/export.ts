// Writes coordination state as a Network-AI folder.

import { randomBytes } from "node:crypto";
import {
  createWriteStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { redact, redactName, redactNames } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { onWindows } from "../../policy/index.js";
import { withTransaction } from "../../store/index.js";
import { OPEN, type StagedChange } from "../board/changes.js";
import { listEntries, MAIN_BOARD, redactEntry } from "../board/entries.js";
import { boardMarkdown } from "../board/markdown.js";
import { findContext } from "../context/document.js";
import { hmac, liveGrants } from "../grants/records.js";
import { shutdownOf, spendingLog } from "../guard/budget.js";
import { rowsOf, SHUT_DOWN, type Task } from "../guard/task.js";
import { selectIn } from "../rows.js";
import { record, type Space, scopeOf, spaceHistory, timeIn } from "../space.js";
import { signedPart } from "./formats.js";
import { FILES, isFolder } from "./layout.js";
import { readMeterData } from "./meter-data.js";

const json = (value: unknown): string => `${stringifyJson(value, 2)}\n`;

async function budgetOf(space: Space, task: Task) {
  const { max_tokens, used_tokens, description } = task;
  const reservations = await selectIn(space, "reservations", { task_id: task.task_id })
    .select(["key", "tokens", "reason", "agent_id", "operation", "reported", "charged", "expires_at"])
    .orderBy("key")
    .execute();
  return {
    max_tokens,
    used_tokens,
    remaining_tokens: max_tokens - used_tokens,
    created_at: task.budget_at,
    description,
    spending_log: await spendingLog(space, task),
    status: task.status === SHUT_DOWN ? "exhausted" : "active",
    ...(task.shutdown !== null && { shutdown: shutdownOf(task) }),
    ...(task.limits !== "{}" && { limits: parseJson(task.limits) }),
    ...(reservations.length > 0 && { reservations }),
  };
}

async function trackingOf(space: Space, task: Task) {
  const handoffs = await rowsOf(space, "handoffs", task);
  const validations = await rowsOf(space, "validations", task);
  return {
    created_at: task.started_at ?? validations[0]?.timestamp,
    status: task.status,
    artifacts_produced: task.artifacts,
    handoffs: handoffs.map(
      ({ timestamp, sender, receiver, message_length, artifact, key, digest, tokens }) => ({
        ...{ timestamp, from: sender, to: receiver, message_length, has_artifact: artifact !== null },
        ...{ artifact, key, digest, tokens },
      }),
    ),
    validations: validations.map(({ timestamp, agent_id, valid, issues }) => ({
      timestamp,
      agent_id,
      valid: valid === 1,
      issues: parseJson(issues),
    })),
  };
}

async function guardFiles(space: Space, redacted: boolean): Promise<[string, string][]> {
  const shown = (records: Map<string, unknown>) =>
    json(redacted ? redactNames(Object.fromEntries(records)) : Object.fromEntries(records));
  const [budgets, tracking] = [new Map(), new Map()];
  for (const task of await selectIn(space, "tasks").selectAll().orderBy("task_id").execute()) {
    if (task.budget_at) budgets.set(task.task_id, await budgetOf(space, task));
    if (task.handoffs + task.validations > 0) tracking.set(task.task_id, await trackingOf(space, task));
  }
  const rows = await selectIn(space, "agents").selectAll().orderBy("agent_id").execute();
  const agents = new Map(rows.map(({ scope: _scope, agent_id, ...agent }) => [agent_id, agent]));
  return [
    [FILES.budgets, shown(budgets)],
    [FILES.tasks, shown(tracking)],
    [FILES.agents, shown(agents)],
  ];
}

async function meterFiles(space: Space, redacted: boolean): Promise<[string, string][]> {
  const data = await readMeterData(space);
  if (Object.values(data).every((rows) => rows.length === 0)) return [];
  return [[FILES.meter, json(redacted ? redactNames(data) : data)]];
}

async function memoryFiles(space: Space, redacted: boolean): Promise<[string, string][]> {
  const shown = <T extends { key: string; value?: unknown }>(item: T): T =>
    redacted ? redactEntry(item) : item;
  const named = (name: string): string => (redacted ? redactName(name) : name);
  const files: [string, string][] = [];
  const boards = await selectIn(space, "board_entries").select("board").distinct().execute();
  for (const path of new Set([MAIN_BOARD, ...boards.map(({ board }) => board)])) {
    const file = path === MAIN_BOARD ? path : `${FILES.boards}/${encodeURIComponent(named(path))}`;
    files.push([file, boardMarkdown((await listEntries(space, { path })).map(shown), timeIn(space))]);
  }
  for (const row of await selectIn(space, "board_changes").selectAll().execute()) {
    const file = OPEN.includes(row.status)
      ? `${named(row.change_id)}.pending.json`
      : `archive/${named(row.change_id)}.${row.status}.json`;
    files.push([`${FILES.changes}/${file}`, json(shown<StagedChange>(parseJson(row.change)))]);
  }
  const context = await findContext(space);
  return context ? [...files, [FILES.context, json(redacted ? redact(context) : context)]] : files;
}

/** Signed with a key made for this export. Cordon's own never leaves its folder. */
async function grantFiles(space: Space): Promise<[string, string][]> {
  const key = randomBytes(32);
  const grants = (await liveGrants(space)).map((grant) => [
    grant.token,
    { ...grant, _sig: hmac(key, signedPart(grant)) },
  ]);
  return [
    [FILES.grants, json(Object.fromEntries(grants))],
    [FILES.key, key.toString("hex")],
  ];
}

async function writeSpace(outer: Space, folder: string, redacted: boolean): Promise<string[]> {
  const files = await withTransaction(outer, async (space) => [
    ...(await guardFiles(space, redacted)),
    ...(await meterFiles(space, redacted)),
    ...(await memoryFiles(space, redacted)),
    ...(redacted ? [] : await grantFiles(space)),
  ]);
  for (const [file, text] of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true, mode: 0o700 });
    // On a disk that ignores case, one change or board must not silently replace another.
    writeFileSync(join(folder, file), text, { mode: 0o600, flag: "wx" });
  }
  await pipeline(
    async function* () {
      for await (const entry of spaceHistory(outer)) yield `${stringifyJson(entry)}\n`;
    },
    createWriteStream(join(folder, FILES.history), { mode: 0o600 }),
  );
  return [...files.map(([file]) => file), FILES.history];
}

/** The project's default environment, and every other that has been written to. */
async function environmentsOf({ store, projectKey }: Space): Promise<string[]> {
  const prefix = `${scopeOf(projectKey)}.`;
  const names = new Set([""]);
  for (const table of [
    "coordination_locks",
    "tasks",
    "agents",
    "caps",
    "model_prices",
    "model_calls",
  ] as const) {
    const rows = await store
      .selectFrom(table)
      .select("scope")
      .distinct()
      .where("scope", "like", `${prefix}%`)
      .execute();
    for (const { scope } of rows) names.add(scope.slice(prefix.length));
  }
  return [...names].sort();
}

/** The folder appears whole or not at all. */
export async function exportNetworkAiData(
  space: Space,
  options: { folder: string; env: string; redact: boolean },
) {
  const { folder, env } = options;
  if (existsSync(folder) && !(isFolder(folder) && readdirSync(folder).length === 0)) {
    throw new CordonError("ALREADY_EXISTS", `${folder} exists and is not an empty folder.`, {
      fix: "Name a new folder: cordon export FOLDER",
    });
  }
  mkdirSync(dirname(folder), { recursive: true });
  const draft = mkdtempSync(`${folder}.partial-`);
  try {
    const files: string[] = [];
    for (const name of env ? [env] : await environmentsOf(space)) {
      const inEnvironment = { ...space, scope: scopeOf(space.projectKey, name) };
      for (const file of await writeSpace(inEnvironment, join(draft, name), options.redact))
        files.push(join(name, file));
    }
    // Windows renames nothing onto a folder, even an empty one.
    if (onWindows() && existsSync(folder)) rmdirSync(folder);
    renameSync(draft, folder);
    await record(space, "data_exported", { folder, redacted: options.redact });
    return { folder, files };
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
