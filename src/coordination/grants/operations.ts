import { CordonError } from "../../errors.js";
import { name, wholeNumber } from "../fields.js";
import { operation } from "../operation.js";
import { activeGrants, cleanUp, faultOf, listExpired, revokeGrant, validateGrant } from "./records.js";
import { requestFields, requestPermission } from "./request.js";
import { auditSummary } from "./summary.js";

const token = () => ({ token: name.describe("the grant's token") });
const nothing = () => ({});

export const PERMISSION = {
  request: operation({
    description: "ask for five minutes' access to a resource",
    example:
      '--agent data_analyst --resource EMAIL --scope send:team --justification "Need to send the quarterly report to finance"',
    fields: requestFields,
    identity: "agent",
    person: ["confirmHighRisk"],
    run: requestPermission,
    problem: (result) =>
      !result.granted && new CordonError("PERMISSION_DENIED", result.reason, { fix: result.recommendation }),
    failed: { granted: false },
  }),
  validate: operation({
    description: "check that a grant is live and unaltered",
    example: '"$TOKEN"',
    fields: token,
    positional: ["token"],
    run: validateGrant,
    problem: (result) =>
      !result.valid &&
      new CordonError("CHECK_FAILED", `${faultOf(result)}.`, {
        fix: "Get a new grant with `cordon permission request`.",
      }),
    failed: { valid: false },
  }),
  revoke: operation({
    description: "withdraw a grant, by its token or the 16 characters that listings show",
    example: '"$TOKEN"',
    fields: token,
    positional: ["token"],
    run: revokeGrant,
    failed: { revoked: false },
  }),
  activeGrants: operation({
    description: "list the live grants, soonest to expire first",
    example: "--agent data_analyst",
    fields: () => ({ agent: name.optional().describe("only this agent's") }),
    flagOf: "request",
    run: activeGrants,
  }),
  auditSummary: operation({
    description: "count requests, grants and denials by agent and resource",
    example: "--last 50",
    fields: () => ({ last: wholeNumber(0, 10_000).default(20).describe("how many recent entries to show") }),
    flagOf: "request",
    run: auditSummary,
  }),
  listExpired: operation({
    description: "list the expired grants that are still stored",
    fields: nothing,
    flagOf: "revoke",
    run: listExpired,
  }),
  cleanup: operation({
    description: "remove the expired grants now, as each request also does",
    fields: nothing,
    flagOf: "revoke",
    run: cleanUp,
  }),
};
