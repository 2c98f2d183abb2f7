// The list of budgets, and one budget's history.
import type { Answer } from "../api.js";
import { count, duration, moment, plural } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette, TIME_TICKS } from "../parts/chart.js";
import { Await, Badge, Card, FactsCard, Heading, NoItems, RowLink, Table, Time } from "../parts/layout.js";
import { Text } from "../parts/text.js";
import { usePlace } from "../place.js";

type Summary = Answer<"budgets">["items"][number];

const STATUSES = {
  OK: ["good", "Within budget"],
  WARNING: ["warn", "Running low"],
  EXHAUSTED: ["bad", "Used up"],
  SHUT_DOWN: ["bad", "Shut down"],
} as const;

function BudgetBadge({ of }: { of: Summary }) {
  const [tone, label] = STATUSES[of.status];
  return <Badge tone={tone}>{label}</Badge>;
}

function usage(budgets: Summary[], colour: Palette): Drawing {
  const part = (
    label: string,
    field: `${"used" | "reserved" | "available"}_tokens`,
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

const LEGEND = {
  Used: "chart-good",
  "Running low": "chart-warn",
  Stopped: "chart-bad",
  Reserved: "chart-info",
  Free: "line",
};

const tokensCell = ({ used_tokens, max_tokens, spends }: Summary) => (
  <>
    {count(used_tokens)} <span className="muted">of {count(max_tokens)}</span>
    <small>{plural(spends, "spend")}</small>
  </>
);

export function BudgetsView() {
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
              <Card title="Share of each budget" aside={<Legend of={LEGEND} />}>
                <Chart
                  label="The share of each budget that is used, as in the table below"
                  height={70 + items.length * 32}
                  draw={(colour) => usage(items, colour)}
                />
              </Card>
              <Table
                rows={items}
                keyOf={({ task_id }) => task_id}
                columns={{
                  Task: [
                    "",
                    ({ task_id: id, description }) => (
                      <RowLink view="budgets" id={id} name={id} about={description} />
                    ),
                  ],
                  Status: ["w3", (budget) => <BudgetBadge of={budget} />],
                  Tokens: ["w4 end", tokensCell],
                  Created: ["w4 end muted", ({ created_at }) => <Time of={created_at} />],
                }}
              />
              <Pager of={page} />
            </>
          ) : (
            <NoItems
              isFiltered={text}
              icon="budgets"
              title="No budgets yet"
              command="cordon guard budget-init --task-id report --budget 50000"
            >
              A budget stops a task's agents before they overspend. To give a task one:
            </NoItems>
          )
        }
      </Await>
    </>
  );
}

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
          ticks: { ...TIME_TICKS, count: 5, callback: (value) => tick(Number(value)) },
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

export function BudgetView({ id }: { id: string }) {
  return (
    <Await of={useRoute("budget", { id })}>
      {(budget) => (
        <>
          <Heading
            back="budgets"
            title={<Text>{budget.task_id}</Text>}
            about={<Text>{budget.description}</Text>}
          />
          <FactsCard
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
