// Stores a Network-AI folder in one transaction. It adds, and never replaces what is already there.

import { hash } from "node:crypto";
import { redact } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import { type CoordinationTables, type MeterTables, withTransaction } from "../../store/index.js";
import { changeRow, OPEN, openChanges } from "../board/changes.js";
import { changingBoards, checkRoom, entryRow } from "../board/entries.js";
import { GRANT_MS, grantRow, hmac, isSameSignature } from "../grants/records.js";
import { dayIn, describeCap, recountCaps } from "../guard/caps.js";
import { DECLARED } from "../guard/handoffs.js";
import { newTask, SHUT_DOWN } from "../guard/task.js";
import { insertIn, type NewRow } from "../rows.js";
import {
  type CoordinationSettings,
  excerpt,
  exclusively,
  IMPORTED_EVENT,
  own,
  record,
  type Space,
  scopeOf,
  timeIn,
} from "../space.js";
import { grantFormat, signedPart } from "./formats.js";
import type { ImportSource } from "./layout.js";
import type { MeterData } from "./meter-data.js";
import { type Contents, readContents } from "./read.js";

/** Gives the means to add rows. `what` names them in the error if one is already there. */
function adder(space: Space, what: string) {
  return async <Table extends keyof (CoordinationTables & MeterTables)>(
    table: Table,
    row: NewRow<Table>,
  ): Promise<void> => {
    const insert = insertIn(space, table, row).onConflict((conflict) => conflict.doNothing());
    if ((await insert.executeTakeFirstOrThrow()).numInsertedOrUpdatedRows) return;
    throw new CordonError("ALREADY_EXISTS", `${what} is already in Cordon, so nothing was imported.`, {
      fix: "Take it out of the files, or import them into a separate environment with --env NAME.",
    });
  };
}

async function addTask(space: Space, contents: Contents, id: string): Promise<void> {
  const [budget, task] = [contents.budgets.get(id), contents.tasks.get(id)];
  const { handoffs = [], validations = [] } = task ?? {};
  const of = { task_id: id };
  const add = adder(space, `The task ${id}`);
  const row = {
    ...newTask(id),
    status: budget?.status === "exhausted" ? SHUT_DOWN : (task?.status ?? "active"),
    ...(budget && {
      budget_at: budget.created_at,
      description: redact(budget.description),
      limits: stringifyJson(budget.limits),
      max_tokens: budget.max_tokens,
      used_tokens: budget.used_tokens,
      reserved_tokens: budget.reserved,
      spends: budget.spending_log.length,
      shutdown: budget.shutdown ? stringifyJson(redact(budget.shutdown)) : null,
    }),
    ...(task && handoffs.length > 0 && { started_at: task.created_at, artifacts: task.artifacts_produced }),
    ...{ handoffs: handoffs.length, validations: validations.length },
  };
  await add("tasks", row);
  let total = 0;
  for (const [index, spend] of (budget?.spending_log ?? []).entries()) {
    total += spend.tokens;
    await add("spends", {
      ...of,
      ...spend,
      seq: index + 1,
      reason: redact(spend.reason),
      running_total: total,
    });
  }
  for (const held of budget?.reservations ?? [])
    await add("reservations", { ...of, ...held, reason: redact(held.reason) });
  for (const [index, { from, to, has_artifact, artifact, key = null, ...rest }] of handoffs.entries()) {
    const carried = has_artifact ? (artifact ?? DECLARED) : null;
    await add("handoffs", {
      ...of,
      ...rest,
      seq: index + 1,
      key,
      sender: from,
      receiver: to,
      artifact: carried,
    });
  }
  for (const [index, { valid, issues, ...rest }] of validations.entries()) {
    const after_handoff = handoffs.findLastIndex(({ timestamp }) => timestamp <= rest.timestamp) + 1;
    const verdict = { valid: Number(valid), issues: stringifyJson(redact(issues)), after_handoff };
    await add("validations", { ...of, ...rest, ...verdict, seq: index + 1 });
  }
}

async function addMeterData(space: Space, { caps, prices, calls }: MeterData): Promise<void> {
  for (const price of prices) await adder(space, `A price for ${price.model}`)("model_prices", price);
  for (const call of calls) await adder(space, `The model call ${call.id}`)("model_calls", call);
  const unused = { day: dayIn(space), tokens: 0, cost: 0 };
  for (const cap of caps) await adder(space, `The ${describeCap(cap)}`)("caps", { ...cap, ...unused });
  await recountCaps(space);
}

/** A grant comes along only if it is signed, has at most five minutes left, and names a known agent and resource. */
function grantsOf(
  space: Space,
  { grants, signingKey }: Contents,
  { resources, agentTrust }: CoordinationSettings,
) {
  if (!/^[0-9a-f]{64}$/.test(signingKey)) return [];
  return grants.flatMap(([token, written]) => {
    const { data } = grantFormat.safeParse(written);
    const resource = data && own(resources, data.resource_type);
    if (!data || !resource || data.token !== token) return [];
    const { _sig, ...grant } = data;
    const expires_at = new Date(grant.expires_at).toISOString();
    const isLive = expires_at > timeIn(space) && expires_at <= timeIn(space, GRANT_MS);
    const isSigned = isSameSignature(_sig, hmac(Buffer.from(signingKey, "hex"), signedPart(grant)));
    if (!isLive || !isSigned || own(agentTrust, grant.agent_id) === undefined) return [];
    const restrictions = [...new Set([...resource.restrictions, ...grant.restrictions])];
    return grantRow(space, { ...grant, expires_at, restrictions, advisory: false, unknown_agent: false });
  });
}

async function addContents(space: Space, contents: Contents, settings: CoordinationSettings) {
  const digest = hash("sha256", stringifyJson(contents.history));
  if (contents.history.length > 0)
    await adder(space, "This audit log")("coordination_locks", { name: `imported ${digest}` });

  const tasks = new Set([...contents.budgets.keys(), ...contents.tasks.keys()]);
  for (const id of tasks) await addTask(space, contents, id);
  if (contents.meter) await addMeterData(space, contents.meter);
  for (const [agent_id, { last_heartbeat = null, current_task = null, ...rest }] of contents.agents)
    await adder(space, `The agent ${agent_id}`)("agents", {
      agent_id,
      last_heartbeat,
      current_task,
      ...rest,
    });
  const entries = [...contents.boards]
    .flatMap(([board, list]) => list.map((entry) => entryRow(board, entry)))
    .filter((row) => row.expires_at >= timeIn(space));
  for (const row of entries) await adder(space, `The blackboard entry ${row.key}`)("board_entries", row);
  await checkRoom(space);
  for (const change of contents.changes) {
    // An id may come back once its change is finished, but two open changes cannot share one.
    const row = changeRow(change);
    const twin = await openChanges(space, { change_id: row.change_id }).select("status").executeTakeFirst();
    const add = adder(space, `The change ${row.change_id}`);
    await add("board_changes", OPEN.includes(row.status) ? { ...row, ...twin } : row);
  }
  if (contents.context)
    await adder(space, "A project context")("project_contexts", {
      document: stringifyJson(contents.context),
    });
  const grants = grantsOf(space, contents, settings);
  for (const row of grants) await adder(space, "One of the grants")("grants", row);
  const dropped = contents.grants.length - grants.length;
  if (dropped > 0)
    contents.warnings.push(`${dropped} of the grants were left out as expired, altered, unsigned or unknown`);

  for (const { details, ...entry } of contents.history) {
    const justification =
      typeof details.justification === "string" ? excerpt(details.justification) : undefined;
    await record(space, IMPORTED_EVENT, { ...entry, details: { ...details, justification } });
  }
  const counts = {
    tasks: tasks.size,
    agents: contents.agents.size,
    ...(contents.meter && { caps: contents.meter.caps.length, model_calls: contents.meter.calls.length }),
    entries: entries.length,
    changes: contents.changes.length,
    context: contents.context !== undefined,
    grants: grants.length,
    audit_entries: contents.history.length,
  };
  await record(space, "data_imported", counts);
  return counts;
}

export async function importNetworkAiData(outer: Space, sources: ImportSource[]) {
  const settings = await outer.settings();
  const read = sources.map((source) => ({ ...source, contents: readContents(outer, source.path) }));
  return withTransaction(outer, async (whole) => {
    const imported = [];
    for (const { path, env, contents } of read) {
      const inEnvironment = { ...whole, scope: scopeOf(whole.projectKey, env) };
      const counts = await exclusively(inEnvironment, "grants", (space) =>
        changingBoards(space, (locked) => addContents(locked, contents, settings)),
      );
      imported.push({ path, env: env || null, ...counts });
    }
    return { imported, warnings: read.flatMap(({ contents }) => contents.warnings) };
  });
}
