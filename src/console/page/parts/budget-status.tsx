// A budget's or a cap's standing, and the way to raise it.
import type { MAX_BUDGET_TOKENS } from "../../../policy/index.js";
import { type Answer, Failure, post, type Query } from "../api.js";
import { count, dollars, sentence } from "../format.js";
import { Confirm } from "./confirm.js";
import { Badge } from "./layout.js";
import { Text } from "./text.js";

export type BudgetSummary = Answer<"budgets">["items"][number];
export type Cap = Answer<"caps">[number];

export const BUDGET_STATUSES = {
  OK: ["good", "Within budget"],
  WARNING: ["warn", "Running low"],
  EXHAUSTED: ["bad", "Used up"],
  SHUT_DOWN: ["bad", "Shut down"],
} as const;

/** A task that has tokens to spare may still be about to be stopped by one of `caps`. */
export function BudgetBadge({ of, caps = [] }: { of: BudgetSummary; caps?: Cap[] }) {
  if (of.status === "OK" && caps.some(({ task_id, isNear }) => isNear && task_id === of.task_id))
    return <Badge tone="warn">Near its cap</Badge>;
  const [tone, label] = BUDGET_STATUSES[of.status];
  return <Badge tone={tone}>{label}</Badge>;
}

export const shutdownText = ({ shutdown }: BudgetSummary): string =>
  shutdown
    ? `Shut down by a spend of ${shutdown.agent_id} for “${shutdown.purpose}”: ${shutdown.reason}.`
    : "Its budget was exceeded, and the spend that did so is not on record.";

/** A task that was given only dollars has the largest budget in tokens that there can be. */
const UNLIMITED: typeof MAX_BUDGET_TOKENS = 1_000_000_000;

export const limitsTokens = ({ max_tokens }: { max_tokens: number }): boolean => max_tokens < UNLIMITED;

const UNITS = {
  dollars: { pattern: /^\$?(\d+(?:\.\d+)?)$/, sign: "$", show: dollars },
  tokens: { pattern: /^(\d+)$/, sign: "", show: count },
};
type Unit = keyof typeof UNITS;

/** What was typed, as `budget-set` takes it. The field says the unit, so that 5 never means 5 tokens for $5. */
function higherBudget(typed: string, unit: Unit, max: number): string {
  const { pattern, sign, show } = UNITS[unit];
  const amount = pattern.exec(typed.replace(/,(?=\d{3}\b)|\s/g, ""))?.[1];
  if (Number(amount) > max) return sign + amount;
  throw new Failure(400, `“${typed}” is not a higher limit in ${unit}.`, `Give more than ${show(max)}.`);
}

function Raise(props: {
  name: string;
  now: string;
  /** The present limits. A cap can have one in each unit. */
  limits: Partial<Record<Unit, number | null>>;
  target: Omit<Query<"set-budget">, "budget">;
}) {
  const { name, now, limits, target } = props;
  const units = (["dollars", "tokens"] as const).filter((unit) => typeof limits[unit] === "number");
  async function raise(form: FormData): Promise<void> {
    const filled = units.filter((unit) => form.get(unit));
    const budgets = (filled.length > 0 ? filled : units).map((unit) =>
      higherBudget(String(form.get(unit)), unit, limits[unit] ?? 0),
    );
    for (const budget of budgets) await post("set-budget", { ...target, budget });
  }
  return (
    <Confirm label="Raise" question={`Raise the ${name}?`} act={raise}>
      <p>It has used {now}.</p>
      {units.map((unit) => (
        <label key={unit} className="stack field">
          The new limit, in {unit}
          <input name={unit} required={units.length === 1} inputMode="decimal" autoComplete="off" />
        </label>
      ))}
    </Confirm>
  );
}

export const RaiseBudget = ({ of }: { of: BudgetSummary }) =>
  limitsTokens(of) && (
    <Raise
      name={`budget of ${of.task_id}`}
      now={`${count(of.used_tokens)} of ${count(of.max_tokens)} tokens`}
      limits={{ tokens: of.max_tokens }}
      target={{ taskId: of.task_id }}
    />
  );

export const CapRows = ({ of }: { of: Cap[] }) =>
  of.map((cap) => {
    const used = [
      cap.max_usd !== null && `${dollars(cap.used_usd)} of ${dollars(cap.max_usd)}`,
      cap.max_tokens !== null && `${count(cap.used_tokens)} of ${count(cap.max_tokens)} tokens`,
    ]
      .filter(Boolean)
      .join(" and ");
    const target = {
      taskId: cap.task_id ?? "",
      agent: cap.agent_id ?? "",
      daily: String(cap.period === "day"),
    };
    return (
      <li key={JSON.stringify(target)} className="row wrap">
        <div className="grow">
          <Text as="strong">{sentence(cap.name.charAt(0)) + cap.name.slice(1)}</Text>
          <small>{used}</small>
        </div>
        {cap.isNear && <Badge tone="warn">Near its cap</Badge>}
        <Raise
          name={cap.name}
          now={used}
          limits={{ dollars: cap.max_usd, tokens: cap.max_tokens }}
          target={target}
        />
      </li>
    );
  });
