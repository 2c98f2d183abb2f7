// What orchestrators and workers agree on: how they use DBOS, and what travels on the queue.

import type { DLogger } from "@dbos-inc/dbos-sdk";
import * as z from "zod";
import type { Caller } from "../../consent/index.js";
import { checked, printableName, spaceOf } from "../../coordination/index.js";
import { CordonError } from "../../errors.js";
import { approvalDigest, resolveSkill } from "../../gate/index.js";
import type { Services } from "../../run/index.js";
import { poolFor } from "../../store/postgres-server.js";
import { agentSchema, modelSchema } from "../plan-schema.js";
import { type Step, skillsOf } from "../step.js";

export const APPLICATION = "cordon";
export const WORKFLOW = "performStep";
/** DBOS gives a workflow only to workers of its version. Change this when a delivery changes its form. */
export const VERSION = "steps-1";

/** One project's queue, which serves all its environments. */
export function queueOf(services: Services, caller: Caller): string {
  storeUrl(services);
  return spaceOf(services, caller).scope.replace(/\..*/, "");
}

function storeUrl({ sharedUrl }: Services): string {
  if (sharedUrl) return sharedUrl;
  throw new CordonError(
    "INVALID_SETTINGS",
    "Workers need a store that machines can share, and none is set.",
    {
      fix: "Set CORDON_STORE=postgres://USER:PASSWORD@HOST/DATABASE on every machine.",
    },
  );
}

/** The library, and the options that connect it. End `systemDatabasePool` when done. */
export async function loadDbos(services: Services) {
  // This one variable would turn on DBOS's telemetry and its connection to a hosted service.
  delete process.env.DBOS__CLOUD;
  const { DBOS, DBOSClient } = await import("@dbos-inc/dbos-sdk");
  // Cordon says what a failure means for the run. DBOS would report every retry, on stdout.
  const logger: DLogger = { debug() {}, info() {}, warn() {}, error() {} };
  const options = {
    systemDatabasePool: poolFor(storeUrl(services)),
    // Required, and unused beside a pool. So DBOS never has the password in a string that it might print.
    systemDatabaseUrl: "postgres://unused@unused.invalid/unused",
    systemDatabaseSchemaName: "cordon_queue",
    logger,
  };
  return { DBOS, DBOSClient, options };
}

/** A step, and the digest that each of its skills has at the orchestrator. */
export interface Delivery {
  step: Step;
  skills: [reference: string, digest: string][];
}

const { name, required, resources, skill, tool, skills, timeoutSeconds } = agentSchema.shape;
const common = { name, required, resources };
const payload = z.object({ key: z.string(), digest: z.string() });
const deliverySchema = z.object({
  step: z.object({
    key: printableName,
    runId: printableName,
    scope: z.string().regex(/^\w+(\.[\w-]{1,64})?$/),
    planDigest: printableName,
    agent: z.discriminatedUnion("kind", [
      z.object({ ...common, kind: z.literal("skill"), skill: skill.unwrap(), tool }),
      z.object({
        ...common,
        kind: z.literal("model"),
        model: z.intersection(modelSchema, z.object({ url: z.string() })),
        skills: skills.unwrap(),
        blackboard: z.literal([true, "project"]).optional(),
      }),
    ]),
    attempt: z.int().positive(),
    timeoutSeconds: timeoutSeconds.unwrap(),
    heartbeatSeconds: z.number().positive(),
    shared: payload,
    brief: payload,
  }),
  skills: z.array(z.tuple([z.string(), z.string()])),
});

/** Whoever can write to the database can put anything on the queue, so a worker holds it to a plan's rules. */
export function readDelivery(given: unknown, queue: string): Delivery {
  const fix = "Run the same version of Cordon on every machine.";
  const delivery = checked(deliverySchema, given, "The step is malformed", fix);
  if (delivery.step.scope.split(".")[0] === queue) return delivery;
  throw new CordonError("BAD_INPUT", "The step belongs to another project.", { fix });
}

const digestOf = (services: Services, caller: Caller, reference: string): string =>
  approvalDigest(resolveSkill(services, caller, reference));

/** Throws unless this machine has each of the step's skills, byte for byte as the orchestrator does. */
export function requireSameSkills(services: Services, caller: Caller, { step, skills }: Delivery): void {
  const wanted = new Map(skills);
  for (const reference of skillsOf(step.agent)) {
    const digest = digestOf(services, caller, reference);
    if (digest === wanted.get(reference)) continue;
    throw new CordonError(
      "INTEGRITY_FAILED",
      `The worker has ${reference} as ${digest}, and the run needs ${wanted.get(reference)}.`,
      { fix: "Give every machine the same cordon.lock and the same skill folders." },
    );
  }
}
