import { randomBytes } from "node:crypto";
import * as z from "zod";
import { CordonError } from "../../errors.js";
import { name, note } from "../fields.js";
import type { InputFor } from "../operation.js";
import { insertIn } from "../rows.js";
import { excerpt, exclusively, own, record, type Space, timeIn } from "../space.js";
import { GRANT_MS, type Grant, grantRow, loggable, removeExpired } from "./records.js";
import { scoreJustification, scoreRisk, weigh } from "./score.js";
import { sortRestrictions } from "./use.js";

const UNKNOWN_TRUST = 0.3;

export const requestFields = () => ({
  agent: name.describe("the agent that asks"),
  resource: name.describe("DATABASE, PAYMENTS, EMAIL, FILE_EXPORT, or one that the user defined"),
  justification: z.string().max(10_000).describe("which task needs which data, and what for"),
  scope: note.optional().describe("what it will do, such as read:invoices"),
  confirmHighRisk: z.boolean().optional().describe("a person's confirmation, for a high-risk resource"),
});

type PermissionRequest = InputFor<typeof requestFields>;

/** A score is null when an earlier check has already denied the request. */
type Scores = Record<"justification" | "trust" | "risk" | "weighted", number | null>;

/**
 * The score filters out careless requests, and is not authentication. The first check that fails denies a
 * request:
 *
 * 1. A resource with `confirm` needs `--confirm-high-risk`.
 * 2. The justification J is at least 0.3.
 * 3. The agent's trust T is at least 0.4. An agent that `agentTrust` does not list has 0.3.
 * 4. The risk R is at most 0.8. It is the resource's, plus 0.2 if the scope is absent, `*` or `all`, or says
 * write, delete, update, modify or create.
 * 5. 0.4 J + 0.3 T + 0.3 (1 − R) is at least 0.5.
 */
async function assess(space: Space, request: PermissionRequest) {
  const { resources, agentTrust } = await space.settings();
  const resource = own(resources, request.resource);
  if (!resource) {
    throw new CordonError("BAD_INPUT", `There is no resource named ${request.resource}.`, {
      fix: `Choose one of ${Object.keys(resources).join(", ")}, or define it under \`resources\` in your cordon.yaml.`,
    });
  }
  const trust = own(agentTrust, request.agent);
  const scores: Scores = { justification: null, trust: null, risk: null, weighted: null };
  const outcome = (reason?: string, recommendation = "") => ({
    ...{ scores, reason, recommendation },
    ...{ unknown_agent: trust === undefined, restrictions: resource.restrictions },
  });
  if (resource.confirm && !request.confirmHighRisk) {
    return outcome(
      `${request.resource} is a high-risk resource and needs a person's confirmation.`,
      "Have a person repeat the request with --confirm-high-risk.",
    );
  }
  const { score, notes } = await scoreJustification(request.justification);
  const explain = "Say which task needs which data, and what for.";
  scores.justification = score;
  if (score < 0.3) return outcome(`The justification is insufficient: ${notes.join("; ")}.`, explain);
  scores.trust = trust ?? UNKNOWN_TRUST;
  if (scores.trust < 0.4) {
    return outcome(
      `The trust level of ${request.agent} is under 0.4.`,
      "A person can raise it under `agentTrust` in their cordon.yaml.",
    );
  }
  scores.risk = scoreRisk(resource, request.scope);
  if (scores.risk > 0.8)
    return outcome("The risk is over 0.8.", "Ask for a narrow, read-only --scope, such as read:invoices.");
  scores.weighted = weigh(score, scores.trust, scores.risk);
  return scores.weighted < 0.5
    ? outcome(`The weighted score, ${scores.weighted}, is under 0.5.`, explain)
    : outcome();
}

export async function requestPermission(outer: Space, request: PermissionRequest) {
  const { scores, reason, recommendation, unknown_agent, restrictions } = await assess(outer, request);
  const asked = {
    agent_id: request.agent,
    resource_type: request.resource,
    scope: request.scope ?? null,
    unknown_agent,
  };
  return exclusively(outer, "grants", async (space) => {
    await removeExpired(space);
    await record(space, "permission_request", { ...asked, justification: excerpt(request.justification) });
    if (reason !== undefined) {
      await record(space, "permission_denied", { ...asked, reason, scores });
      return { granted: false, advisory: false, unknown_agent, reason, recommendation, scores } as const;
    }
    const token = `grant_${randomBytes(16).toString("hex")}`;
    const granted_at = timeIn(space);
    const expires_at = new Date(Date.parse(granted_at) + GRANT_MS).toISOString();
    const grant: Grant = { token, ...asked, granted_at, expires_at, restrictions, advisory: false };
    await insertIn(space, "grants", grantRow(space, grant)).execute();
    await record(space, "permission_granted", { ...loggable(grant), scores });
    const terms = { restrictions: [...restrictions], ...sortRestrictions(restrictions) };
    return { granted: true, advisory: false, unknown_agent, token, expires_at, ...terms, scores } as const;
  });
}
