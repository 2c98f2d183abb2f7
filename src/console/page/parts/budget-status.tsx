// A budget's or a cap's standing, and the way to raise it.
import { type Answer, post, type Query } from "../api.js";
import { count, dollars, sentence } from "../format.js";
import { Confirm } from "./confirm.js";
import { Badge } from "./layout.js";
import { Text } from "./text.js";

export type BudgetSummary = Answer<"budgets">["items"][number];
type Cap = Answer<"caps">[number];

export const BUDGET_STATUSES = {
  OK: ["good", "Within budget"],
  WARNING: ["warn", "Running low"],
  EXHAUSTED: ["bad", "Used up"],
  SHUT_DOWN: ["bad", "Shut down"],
} as const;

export function BudgetBadge({ of }: { of: BudgetSummary }) {
  const [tone, label] = BUDGET_STATUSES[of.status];
  return <Badge tone={tone}>{label}</Badge>;
}

export const shutdownText = ({ shutdown }: BudgetSummary): string =>
  shutdown
    ? `Shut down by a spend of ${shutdown.agent_id} for “${shutdown.purpose}”: ${shutdown.reason}.`
    : "Its budget was exceeded, and the spend that did so is not on record.";

function Raise({
  name,
  now,
  target,
}: {
  name: string;
  now: string;
  target: Omit<Query<"set-budget">, "budget">;
}) {
  return (
    <Confirm
      label="Raise"
      question={`Raise the ${name}?`}
      act={(form) =>
        post("set-budget", { ...target, budget: String(form.get("budget")).replace(/,(?=\d{3}\b)|\s/g, "") })
      }
    >
      <p>It has used {now}.</p>
      <label className="stack field">
        The new budget, in tokens or as in $5
        <input name="budget" required autoComplete="off" />
      </label>
    </Confirm>
  );
}

export const RaiseBudget = ({ of }: { of: BudgetSummary }) => (
  <Raise
    name={`budget of ${of.task_id}`}
    now={`${count(of.used_tokens)} of ${count(of.max_tokens)} tokens`}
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
        <Raise name={cap.name} now={used} target={target} />
      </li>
    );
  });
