import type { Answer } from "../api.js";
import { count, duration, moment } from "../format.js";
import { useRoute } from "../live.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette } from "../parts/chart.js";
import { Await, Card, Facts, Heading, Time } from "../parts/layout.js";
import { Text } from "../parts/text.js";
import { BudgetBadge } from "./budgets.js";

/** Over a shorter time, the clock would read the same at every tick. */
const BRIEF_MS = 10_000;

type History = Answer<"budget">;

function spending({ curve, created_at, max_tokens }: History, colour: Palette): Drawing {
  const start = Date.parse(created_at);
  const points = [
    { x: start, y: 0 },
    ...curve.map((spend) => ({ x: Date.parse(spend.timestamp), y: spend.running_total })),
  ];
  const end = points.at(-1)?.x ?? start;
  const tick = (time: number) => (end - start < BRIEF_MS ? duration(time - start) : moment(time));
  const line = { pointRadius: 0, pointHitRadius: 12, borderWidth: 2 };
  return {
    type: "line",
    data: {
      datasets: [
        {
          ...line,
          label: "Used",
          data: points,
          stepped: true,
          fill: true,
          borderColor: colour("chart-good"),
          backgroundColor: colour("chart-fill"),
        },
        {
          ...line,
          label: "Budget",
          data: [start, end].map((x) => ({ x, y: max_tokens })),
          borderDash: [6, 5],
          borderColor: colour("chart-bad"),
        },
      ],
    },
    options: {
      scales: {
        x: {
          type: "linear",
          min: start,
          max: end,
          grid: { display: false },
          ticks: { count: 5, maxRotation: 0, autoSkipPadding: 16, callback: (value) => tick(Number(value)) },
        },
        y: { beginAtZero: true, suggestedMax: max_tokens * 1.05, ticks: { maxTicksLimit: 7 } },
      },
      plugins: { tooltip: { callbacks: { title: ([item]) => moment(item?.parsed.x ?? start) } } },
    },
  };
}

function Shares({ title, shares }: { title: string; shares: History["by_agent"] }) {
  const draw = (colour: Palette): Drawing => ({
    type: "bar",
    data: {
      labels: shares.map(({ name }) => chartLabel(name)),
      datasets: [
        {
          label: "Tokens",
          data: shares.map(({ tokens }) => tokens),
          backgroundColor: colour("chart-good"),
          barThickness: 16,
          borderRadius: 3,
        },
      ],
    },
    options: {
      indexAxis: "y",
      scales: { x: { ticks: { maxTicksLimit: 6 } }, y: { grid: { display: false } } },
    },
  });
  const label = `${title}: ${shares.map(({ name, tokens }) => `${name} ${tokens}`).join(", ")}`;
  return (
    <Card title={title}>
      <Chart label={label} height={70 + shares.length * 32} draw={draw} />
    </Card>
  );
}

export function Budget({ id }: { id: string }) {
  return (
    <Await of={useRoute("budget", { id })}>
      {(budget) => (
        <>
          <Heading
            back="budgets"
            title={<Text>{budget.task_id}</Text>}
            about={<Text>{budget.description}</Text>}
          />
          <div className="card body">
            <Facts
              of={{
                Status: <BudgetBadge of={budget} />,
                Budget: count(budget.max_tokens),
                Used: count(budget.used_tokens),
                Reserved: count(budget.reserved_tokens),
                Free: count(budget.available_tokens),
                Handoffs: count(budget.handoffs),
                Created: <Time of={budget.created_at} />,
              }}
            />
          </div>
          {budget.spends === 0 ? (
            <p className="card body muted">Nothing has been spent yet.</p>
          ) : (
            <>
              <Card
                title="Tokens over time"
                aside={<Legend of={{ Used: "chart-good", Budget: "chart-bad" }} />}
              >
                <Chart
                  label={`${budget.used_tokens} of ${budget.max_tokens} tokens used, over time`}
                  height={280}
                  draw={(colour) => spending(budget, colour)}
                />
              </Card>
              <div className="pair">
                <Shares title="By agent" shares={budget.by_agent} />
                <Shares title="By operation" shares={budget.by_operation} />
              </div>
            </>
          )}
        </>
      )}
    </Await>
  );
}
