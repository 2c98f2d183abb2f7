// Joins the meter to the ledger, and says in a receipt what its model calls were charged.
import type { Actor } from "../audit/index.js";
import { PayerLedger, type Space } from "../coordination/index.js";
import type { Metering } from "../egress/index.js";
import { shellWord } from "../errors.js";
import { inDollars, type Payer } from "../policy/index.js";
import type { ModelCharge, Receipt } from "./receipt.js";
import type { Workload } from "./workload.js";

/** What another process needs to meter the same run. */
export interface MeteringTerms extends Omit<Metering, "ledger"> {
  payer: Payer;
  scope: string;
  actor?: Actor;
}

export interface RunMetering extends MeteringTerms {
  ledger: PayerLedger;
}

export async function openMetering(space: Space, payer: Payer): Promise<RunMetering> {
  const ledger = new PayerLedger(space, payer);
  const { scope, actor } = space;
  return { ledger, payer, scope, actor, readsTunnels: await ledger.isCapped() };
}

export const termsOf = ({ ledger: _, ...terms }: RunMetering): MeteringTerms => terms;

export function reopenMetering(space: Space, terms: MeteringTerms): RunMetering {
  const { scope, actor, payer } = terms;
  return { ...terms, ledger: new PayerLedger({ ...space, scope, actor }, payer) };
}

export function chargeOf({ ledger, payer }: RunMetering): ModelCharge {
  const { cost, ...counts } = ledger.charged;
  return { ...counts, costUsd: inDollars(cost), ...(payer.taskId !== undefined && { taskId: payer.taskId }) };
}

export function withModelCharge(
  receipt: Receipt,
  run: { metering?: RunMetering; workload: Workload },
): Receipt {
  const { metering, workload } = run;
  if (!metering) return receipt;
  const { charged, refusal } = metering.ledger;
  const { taskId } = metering.payer;
  const refused = refusal ? [`Its last model call was refused. ${refusal.message} ${refusal.fix}`] : [];
  // Another --budget would start a new task, or set this one's cap back.
  if (refusal?.code === "BUDGET_EXCEEDED" && taskId !== undefined && workload.kind === "agent") {
    const command = `cordon agent --task-id ${shellWord(taskId)} ${shellWord(workload.name)}`;
    refused.push(`Then go on without --budget, and put the agent's own flags for resuming after: ${command}`);
  }
  const warnings = [...receipt.warnings, ...metering.ledger.warnings, ...refused];
  return { ...receipt, warnings, ...(charged.calls > 0 && { models: chargeOf(metering) }) };
}
