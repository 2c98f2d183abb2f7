import type { Answer } from "../api.js";
import { count, plural } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette } from "../parts/chart.js";
import { Await, Badge, Card, Empty, Heading, NoMatch, Table, Time } from "../parts/layout.js";
import { Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";

type Summary = Answer<"budgets">["items"][number];

const STATUSES = {
  OK: ["good", "Within budget"],
  WARNING: ["warn", "Running low"],
  EXHAUSTED: ["bad", "Used up"],
  SHUT_DOWN: ["bad", "Shut down"],
} as const;

export function BudgetBadge({ of }: { of: Summary }) {
  const [tone, label] = STATUSES[of.status];
  return <Badge tone={tone}>{label}</Badge>;
}

function usage(budgets: Summary[], colour: Palette): Drawing {
  const part = (
    label: string,
    field: "used_tokens" | "reserved_tokens" | "available_tokens",
    fill: (budget: Summary) => string,
  ) => ({
    label,
    data: budgets.map((budget) => (budget[field] * 100) / (budget.max_tokens || 1)),
    backgroundColor: budgets.map((budget) => colour(fill(budget))),
    barThickness: 16,
  });
  return {
    type: "bar",
    data: {
      labels: budgets.map(({ task_id }) => chartLabel(task_id)),
      datasets: [
        part("Used", "used_tokens", ({ status }) => `chart-${STATUSES[status][0]}`),
        part("Reserved", "reserved_tokens", () => "chart-info"),
        part("Free", "available_tokens", () => "line"),
      ],
    },
    options: {
      indexAxis: "y",
      scales: {
        x: { stacked: true, max: 100, ticks: { stepSize: 25, callback: (value) => `${value}%` } },
        y: { stacked: true, grid: { display: false } },
      },
      plugins: {
        tooltip: {
          callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${Math.round(Number(raw))}%` },
        },
      },
    },
  };
}

export function Budgets() {
  const { text, offset } = usePlace().params;
  return (
    <>
      <Heading title="Budgets" about="What each task may spend, and what it has spent, in tokens.">
        <SearchBox label="Search tasks" />
      </Heading>
      <Await of={useRoute("budgets", { text, offset })}>
        {({ items, ...page }) =>
          items.length > 0 ? (
            <>
              <Card
                title="Share of each budget"
                aside={
                  <Legend
                    of={{
                      Used: "chart-good",
                      "Running low": "chart-warn",
                      Stopped: "chart-bad",
                      Reserved: "chart-info",
                      Free: "line",
                    }}
                  />
                }
              >
                <Chart
                  label="The share of each budget that is used, as in the table below"
                  height={70 + items.length * 32}
                  draw={(colour) => usage(items, colour)}
                />
              </Card>
              <Table columns={{ Task: "", Status: "w3", Tokens: "w4 end", Created: "w4 end" }}>
                {items.map((budget) => (
                  <tr key={budget.task_id}>
                    <td>
                      <a data-row className="cover" href={linkTo("budgets", { id: budget.task_id })}>
                        <Text>{budget.task_id}</Text>
                      </a>
                      <small className="clip">
                        <Text>{budget.description}</Text>
                      </small>
                    </td>
                    <td>
                      <BudgetBadge of={budget} />
                    </td>
                    <td className="end">
                      {count(budget.used_tokens)} <span className="muted">of {count(budget.max_tokens)}</span>
                      <small>{plural(budget.spends, "spend")}</small>
                    </td>
                    <td className="end muted">
                      <Time of={budget.created_at} />
                    </td>
                  </tr>
                ))}
              </Table>
              <Pager of={page} />
            </>
          ) : text ? (
            <NoMatch />
          ) : (
            <Empty
              icon="budgets"
              title="No budgets yet"
              command="cordon guard budget-init --task-id report --budget 50000"
            >
              A budget stops a task's agents before they overspend. To give a task one:
            </Empty>
          )
        }
      </Await>
    </>
  );
}
