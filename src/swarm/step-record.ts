// A step's row and its charges. They change in one transaction, so a crash can never charge without recording.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  budgetError,
  insertIn,
  OPERATIONS,
  reserve,
  type Space,
  selectIn,
  settleReservation,
  timeIn,
  updateIn,
} from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import { type SwarmTables, withTransaction } from "../store/index.js";
import { failureOf, noteOf } from "./outcome.js";
import type { Step, StepOutcome } from "./step.js";

type StepRow = SwarmTables["swarm_steps"];

/** How long past its time limit a step keeps a reservation, which only a killed performer leaves unsettled. */
const SETTLING_SECONDS = 60;
const LONGEST_POLL_MS = 200;

export const stepKey = (runId: string, agent: string, attempt: number): string =>
  `${runId}:${agent}:${attempt}`;
const rowKeyOf = ({ runId, agent, attempt }: Step) => ({ run_id: runId, agent: agent.name, attempt });
const holdKey = (row: StepRow): string => `${stepKey(row.run_id, row.agent, row.attempt)}:${row.charges}`;

export const stepsOf = (space: Space, runId: string) => selectIn(space, "swarm_steps", { run_id: runId });

export async function storedOutcome(space: Space, step: Step): Promise<StepOutcome | undefined> {
  const row = await selectIn(space, "swarm_steps", rowKeyOf(step)).select("outcome").executeTakeFirst();
  return row?.outcome ? parseJson(row.outcome) : undefined;
}

const LAST_BEAT = { succeeded: "completed", failed: "failed", cancelled: "finished" };

const beat = (space: Space, { agent, run_id: taskId }: StepRow, status: string) =>
  OPERATIONS.guard.heartbeat.run(space, { agent, taskId, status });

function summaryOf(outcome: StepOutcome): string {
  if (outcome.status === "failed") return outcome.error.message;
  return outcome.status === "succeeded" ? outcome.warnings.join("; ") : "";
}

export class StepRecord {
  /** What is reserved and not yet settled. */
  #held: number | undefined;
  /** What that will be settled at, as far as is known. */
  owed = 0;
  /** What the meter has itself charged the task for this step's function or skills, since the last commit. */
  metered = 0;

  constructor(
    private readonly space: Space,
    private row: StepRow,
  ) {}

  /** Takes a step, from a performer that died with it if need be. Undefined if it has ended. */
  static async claim(outer: Space, step: Step): Promise<StepRecord | undefined> {
    // Its clock starts again, or the hours that a run lay dead would count as the agent's.
    const taken = { performer: randomUUID(), started_at: timeIn(outer) };
    const fresh = { status: "running", tokens: 0, charges: 0, note: "" };
    // Machines take turns at the store, so a step uses as few transactions as it can.
    const row = await withTransaction(outer, async (space) => {
      const row = await insertIn(space, "swarm_steps", { ...rowKeyOf(step), ...taken, ...fresh })
        .onConflict((conflict) =>
          conflict
            .columns(["scope", "run_id", "agent", "attempt"])
            .doUpdateSet(taken)
            .where("swarm_steps.status", "=", "running"),
        )
        .returningAll()
        .executeTakeFirst();
      if (row) await beat(space, row, "active");
      return row;
    });
    return row && new StepRecord(outer, row).#withHold();
  }

  /** Tells the guard that the agent is still at work. */
  beat(): Promise<unknown> {
    return beat(this.space, this.row, "active");
  }

  /** Ends the steps that nobody will finish. What they hold may have been used, so it is charged. */
  static async closeAbandoned(space: Space, runId: string): Promise<void> {
    for (const row of await stepsOf(space, runId).selectAll().where("status", "=", "running").execute()) {
      const record = await new StepRecord(space, row).#withHold();
      await record.end({ status: "cancelled" }).catch((error) => {
        if (!(error instanceof CordonError && error.code === "CONFLICT")) throw error;
      });
    }
  }

  async #withHold(): Promise<this> {
    const key = { task_id: this.row.run_id, key: holdKey(this.row) };
    const hold = await selectIn(this.space, "reservations", key).select("tokens").executeTakeFirst();
    this.#held = hold?.tokens;
    this.owed = hold?.tokens ?? 0;
    return this;
  }

  /** The conversation as this attempt left it, or failing that, an earlier one. */
  async transcript<T>(): Promise<T | undefined> {
    const row = await stepsOf(this.space, this.row.run_id)
      .select("transcript")
      .where("agent", "=", this.row.agent)
      .where("transcript", "is not", null)
      .orderBy("attempt", "desc")
      .limit(1)
      .executeTakeFirst();
    return row?.transcript ? parseJson(row.transcript) : undefined;
  }

  /**
   * Reserves `most` tokens, and gives how many it got. It waits while other steps hold what it needs, and
   * takes less, down to `least`, only when no more can come free.
   */
  async hold(
    wanted: { least: number; most: number; operation: string; reason: string; seconds: number },
    signal: AbortSignal,
  ): Promise<number> {
    const { run_id: taskId, agent } = this.row;
    const { least, most, seconds, ...purpose } = wanted;
    const ttl = Math.ceil(seconds) + SETTLING_SECONDS;
    const request = { taskId, key: holdKey(this.row), agent, ttl, ...purpose };
    for (let tokens = most, pause = 5; ; pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
      signal.throwIfAborted();
      const held = await reserve(this.space, { ...request, tokens });
      if (held.allowed) {
        this.#held = held.tokens_reserved;
        return held.tokens_reserved;
      }
      if (held.reason === "SAFETY_SHUTDOWN") throw budgetError(taskId, held.message);
      const left = held.remaining_tokens;
      if (left < least)
        throw budgetError(taskId, `It needs ${least} tokens, and the budget has ${left} left.`);
      tokens = Math.min(most, left);
      if (held.available_tokens < tokens) await sleep(pause, undefined, { signal });
    }
  }

  /** Settles what is owed and keeps the conversation, so that neither is repeated after a crash. */
  async checkpoint(transcript: unknown, note: string): Promise<void> {
    const progress = { transcript: stringifyJson(transcript), note: noteOf(note) };
    const overrun = await this.#commit(async (_, overrun) => [progress, overrun]);
    if (overrun) throw overrun;
  }

  /** Settles what is owed and records the outcome, once the guard has seen `result`. */
  end(outcome: StepOutcome, result?: Record<string, unknown>): Promise<StepOutcome> {
    const { run_id: taskId, agent } = this.row;
    return this.#commit(async (space, overrun) => {
      await beat(space, this.row, LAST_BEAT[outcome.status]);
      let final = overrun ? failureOf(overrun) : outcome;
      const judged = result && (await OPERATIONS.guard.validateResult.run(space, { taskId, agent, result }));
      if (judged && final.status === "succeeded") {
        const message = `The guard rejected the result: ${judged.issues.join("; ")}.`;
        final = judged.valid
          ? { ...final, warnings: [...judged.warnings, ...final.warnings] }
          : failureOf(new CordonError("CHECK_FAILED", message, { fix: "Run the plan again." }));
      }
      const ended = { status: final.status, ended_at: timeIn(space), note: noteOf(summaryOf(final)) };
      return [{ ...ended, outcome: stringifyJson(final) }, final];
    });
  }

  async #commit<T>(
    work: (space: Space, overrun?: CordonError) => Promise<[Partial<StepRow>, T]>,
  ): Promise<T> {
    const { row } = this;
    const [changes, value] = await withTransaction(this.space, async (space) => {
      const hold = { taskId: row.run_id, key: holdKey(row), tokens: this.owed };
      const settled = this.#held === undefined ? undefined : await settleReservation(space, hold);
      const charged = settled && {
        tokens: row.tokens + settled.tokens_spent + this.metered,
        charges: row.charges + 1,
      };
      const overrun = settled?.allowed === false ? budgetError(row.run_id, settled.message) : undefined;
      const [own, value] = await work(space, overrun);
      const changes = { ...charged, ...own };
      const { run_id, agent, attempt, performer, charges } = row;
      const stillOurs = { run_id, agent, attempt, performer, charges, status: "running" };
      const { numUpdatedRows } = await updateIn(space, "swarm_steps", stillOurs)
        .set(changes)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows > 0) return [changes, value] as const;
      throw new CordonError("CONFLICT", `Another process has taken over the work of ${row.agent}.`, {
        fix: `cordon swarm report ${row.run_id}`,
      });
    });
    this.row = { ...row, ...changes };
    this.#held = undefined;
    this.owed = 0;
    this.metered = 0;
    return value;
  }
}
