import type { CoordinationTables } from "../../store/index.js";
import { type Space, secondsSince, timeIn } from "../space.js";
import { findTask, limitsOf } from "./task.js";

export type Agent = CoordinationTables["agents"];

/** An agent that has said it is finished has no reason to go on sending heartbeats. */
const hasFinished = ({ status }: Agent): boolean => /^(completed?|done|finished)$/i.test(status);

export async function heartbeat(space: Space, input: { agent: string; taskId?: string; status: string }) {
  const timestamp = timeIn(space);
  const failures = Number(/^(failed|error)$/i.test(input.status));
  const state = { last_heartbeat: timestamp, current_task: input.taskId ?? null, status: input.status };
  await space.store
    .insertInto("agents")
    .values({
      scope: space.scope,
      agent_id: input.agent,
      first_seen: timestamp,
      heartbeats: 1,
      failures,
      ...state,
    })
    .onConflict((conflict) =>
      conflict.columns(["scope", "agent_id"]).doUpdateSet((column) => ({
        ...state,
        heartbeats: column("agents.heartbeats", "+", 1),
        failures: column("agents.failures", "+", failures),
      })),
    )
    .execute();
  return { agent_id: input.agent, recorded: true, timestamp };
}

export function findAgent({ store, scope }: Space, agent: string): Promise<Agent | undefined> {
  return store
    .selectFrom("agents")
    .selectAll()
    .where("scope", "=", scope)
    .where("agent_id", "=", agent)
    .executeTakeFirst();
}

/** `busySince` is when the agent was last given work. Having finished before then does not count. */
export function healthOf(space: Space, agent: Agent | undefined, limitSeconds: number, busySince = "") {
  const unhealthy = <Reason extends string>(reason: Reason, recommendation: string) =>
    ({ healthy: false, reason, recommendation }) as const;
  if (!agent) return unhealthy("UNKNOWN_AGENT", "Check the agent's name, and that it has started.");
  if (!agent.last_heartbeat) return unhealthy("NO_HEARTBEAT", "Have the agent send a heartbeat.");
  const silence = secondsSince(space, agent.last_heartbeat);
  const state = { status: agent.status, current_task: agent.current_task, seconds_since_heartbeat: silence };
  if (silence <= limitSeconds || (hasFinished(agent) && agent.last_heartbeat >= busySince)) {
    return { healthy: true, ...state } as const;
  }
  const advice = "Treat the agent as failed, and do not use results that it has yet to deliver.";
  return { ...unhealthy("STALE_HEARTBEAT", advice), ...state, timeout_threshold: limitSeconds };
}

export async function checkHealth(space: Space, input: { agent: string }) {
  const agent = await findAgent(space, input.agent);
  const task = agent?.current_task ? await findTask(space, agent.current_task) : undefined;
  const { heartbeatSeconds } = limitsOf(task, await space.settings());
  return { agent_id: input.agent, ...healthOf(space, agent, heartbeatSeconds) };
}
