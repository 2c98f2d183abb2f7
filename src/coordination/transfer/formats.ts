// Network-AI's files. Cordon adds a few fields of its own, which Network-AI leaves alone.
import * as z from "zod";
import { guardLimitsSchema } from "../../policy/index.js";
import { MAX_TTL_SECONDS } from "../board/entries.js";
import { contextSchema } from "../context/document.js";
import { changeId, count, entryKey, jsonValue, name, note } from "../fields.js";

const writtenTime = z.iso.datetime({ offset: true, error: "expected an ISO 8601 time with its zone" });
const time = writtenTime.transform((text) => new Date(text).toISOString());
const ttl = z.number().min(0).max(MAX_TTL_SECONDS).nullable().default(null);
const who = name.default("unknown");
const sum = (rows: { tokens: number }[]) => rows.reduce((total, { tokens }) => total + tokens, 0);

export const budgetFormat = z
  .object({
    max_tokens: count,
    used_tokens: count,
    created_at: time,
    description: note.default(""),
    status: z.enum(["active", "exhausted"]),
    spending_log: z.array(
      z.object({ timestamp: time, tokens: count, reason: note, agent_id: who, operation: who }),
    ),
    shutdown: z
      .object({
        timestamp: time,
        agent_id: who,
        operation: who,
        purpose: note,
        tokens: z.int(),
        reason: note,
      })
      .optional(),
    limits: guardLimitsSchema.partial().default({}),
    reservations: z
      .array(
        z
          .object({
            ...{ key: name, tokens: count, reason: note, agent_id: who, operation: who },
            ...{ reported: count.nullable(), charged: count.nullable(), expires_at: time.nullable() },
          })
          .refine((held) => held.charged === null || held.expires_at === null, "a settled one cannot expire"),
      )
      .refine((rows) => new Set(rows.map(({ key }) => key)).size === rows.length, "two have the same key")
      .default([]),
  })
  .transform((budget) => ({
    ...budget,
    reserved: sum(budget.reservations.filter(({ charged }) => charged === null)),
  }))
  .refine(
    (budget) => sum(budget.spending_log) === budget.used_tokens,
    "used_tokens is not the sum of spending_log",
  )
  .refine(
    (budget) => budget.used_tokens + budget.reserved <= budget.max_tokens,
    "more is used than max_tokens",
  );

export const taskFormat = z.object({
  created_at: time,
  status: name,
  artifacts_produced: count,
  handoffs: z.array(
    z.object({
      ...{ timestamp: time, from: name, to: name, message_length: count, has_artifact: z.boolean() },
      ...{
        key: name.nullish(),
        digest: name.nullable().default(null),
        artifact: name.nullish(),
        tokens: count.default(0),
      },
    }),
  ),
  validations: z
    .array(z.object({ timestamp: time, agent_id: name, valid: z.boolean(), issues: z.array(z.string()) }))
    .default([]),
});

export const agentFormat = z.object({
  first_seen: time,
  last_heartbeat: time.nullish(),
  heartbeats: count.default(0),
  failures: count.default(0),
  current_task: name.nullish(),
  status: who,
});

/** The times stay as written, because the signature covers them. */
export const grantFormat = z.object({
  token: z.string().regex(/^grant_[0-9a-f]{32}$/),
  agent_id: name,
  resource_type: name,
  scope: note.nullable(),
  granted_at: writtenTime,
  expires_at: writtenTime,
  restrictions: z.array(name).max(20),
  _sig: z.string(),
});

/** What Network-AI signs. It leaves out the restrictions. */
export const signedPart = (grant: Omit<z.infer<typeof grantFormat>, "_sig">): string =>
  [
    grant.token,
    grant.agent_id,
    grant.resource_type,
    grant.scope ?? "",
    grant.expires_at,
    grant.granted_at,
  ].join("|");

/** Every field stays as written, because a staged change holds a hash of them. */
export const entryFormat = z.looseObject({
  key: entryKey,
  value: jsonValue,
  source_agent: name,
  timestamp: writtenTime,
  ttl,
});

export const changeFormat = z.looseObject({
  change_id: changeId,
  operation: z.enum(["write", "delete"]),
  key: entryKey,
  value: jsonValue,
  source_agent: name,
  ttl,
  proposed_at: writtenTime,
  status: z.enum(["pending", "validated", "committed", "aborted"]),
  base_hash: z.string().nullable(),
  board: note.optional(),
});

export const contextFormat = jsonValue.pipe(contextSchema());

export const historyFormat = z.looseObject({
  timestamp: z.string().max(64),
  action: name.default("unknown"),
  details: z.record(z.string(), z.unknown()).optional(),
});
