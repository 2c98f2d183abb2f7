// What the user can set for the guard and the permission wall.
import * as z from "zod";
import { variableName } from "./permissions.js";

const seconds = z.number().positive().max(604_800);
const fraction = z.number().min(0).max(1);

export const DEFAULT_MAX_HANDOFFS = 3;

/**
 * A handoff costs 150 tokens, plus one for every four characters. The [settings](settings.md) `maxHandoffs`,
 * `maxHandoffLength`, `planningSeconds` and `minActionRatio` are its rules. A plan's `guard`, or flags of
 * `budget-init`, set them for one task. A blocked handoff is neither charged nor counted.
 */
export const guardLimitsSchema = z.strictObject({
  /** Handoffs in a task. More are blocked with `HANDOFF_TAX`. */
  maxHandoffs: z.number().int().min(1).max(100_000),
  /** Characters in a handoff. A longer one is blocked with `VERBOSE_HANDOFF`. */
  maxHandoffLength: z.number().int().min(1).max(100_000),
  /** The share of handoffs that should carry an artifact. Less warns with `LOW_ACTION_RATIO`. */
  minActionRatio: fraction,
  /** Time after the first handoff. With no artifact by then, handoffs are blocked with `PLANNING_TIMEOUT`. */
  planningSeconds: seconds,
  /** Silence after which an agent is unhealthy. */
  heartbeatSeconds: seconds,
});

export type GuardLimits = z.infer<typeof guardLimitsSchema>;

export const RATE_LIMIT = /^rate_limit:([1-9]\d{0,3})_per_(second|minute|hour)$/;
export const RECORD_CAP = /^max_records:([1-9]\d{0,8})$/;

const restriction = z.lazy(() =>
  z
    .string()
    .regex(/^[a-z][\w:.-]{0,63}$/, "expected a restriction such as read_only")
    // A mistyped limit would otherwise be passed to the tool instead of enforced.
    .refine(
      (text) => !/^(rate.?limit|max.?records)/i.test(text) || RATE_LIMIT.test(text) || RECORD_CAP.test(text),
      "expected max_records:N, or rate_limit:N_per_second, _minute or _hour with N up to 9999",
    ),
);

/**
 * `resources` in your settings adds a resource or replaces one. A skill that declares one runs only with a
 * live grant for it.
 */
const resourceSchema = z.lazy(() =>
  z.strictObject({
    /** How risky access is. */
    risk: fraction,
    /** Whether a request needs a person's confirmation. */
    confirm: z.boolean().default(false),
    /** What every grant for it is restricted by. */
    restrictions: z.array(restriction).max(20).default([]),
    /** A skill that uses one of these needs a grant, whether or not it declares the resource. */
    secrets: z.array(variableName).max(50).default([]),
  }),
);

export type Resource = z.infer<typeof resourceSchema>;

export const resourcesSchema = z.record(z.string().regex(/^\w{1,64}$/), resourceSchema);
export const agentTrustSchema = z.record(z.string(), fraction);

export const DEFAULT_RESOURCES: Record<string, Resource> = {
  DATABASE: { risk: 0.5, confirm: true, restrictions: ["read_only", "max_records:100"], secrets: [] },
  PAYMENTS: {
    risk: 0.7,
    confirm: true,
    restrictions: ["read_only", "no_pii_fields", "audit_required"],
    secrets: [],
  },
  EMAIL: { risk: 0.4, confirm: false, restrictions: ["rate_limit:10_per_minute"], secrets: [] },
  FILE_EXPORT: { risk: 0.6, confirm: true, restrictions: ["anonymize_pii", "local_only"], secrets: [] },
};

export const DEFAULT_TRUST: Record<string, number> = {
  orchestrator: 0.9,
  risk_assessor: 0.85,
  data_analyst: 0.8,
  strategy_advisor: 0.7,
};
