// The list of budgets, and one budget's history.
import type { Answer } from "../api.js";
import { count, duration, moment, plural } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import {
  BUDGET_STATUSES,
  BudgetBadge,
  type Cap,
  CapRows,
  limitsTokens,
  RaiseBudget,
  type BudgetSummary as Summary,
  shutdownText,
} from "../parts/budget-status.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette, TIME_TICKS } from "../parts/chart.js";
import { Await, Card, FactsCard, Heading, NoItems, Notice, RowLink, Table, Time } from "../parts/layout.js";
import { Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";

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
        part("Used", "used_tokens", ({ status }) => `chart-${BUDGET_STATUSES[status][0]}`),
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
    {count(used_tokens)}{" "}
    {limitsTokens({ max_tokens }) && <span className="muted">of {count(max_tokens)}</span>}
    <small>{plural(spends, "spend")}</small>
  </>
);

function Caps({ of = [], task }: { of?: Cap[]; task?: string }) {
  const caps = of.filter(({ task_id }) => task === undefined || task_id === task);
  return (
    caps.length > 0 && (
      <Card title="Caps on model calls">
        <ul className="rows">
          <CapRows of={caps} />
        </ul>
      </Card>
    )
  );
}

export function BudgetsView() {
  const { text, offset } = usePlace().params;
  const caps = useRoute("caps", {}).data;
  return (
    <>
      <Heading title="Budgets" about="What each task may spend, and what it has spent, in tokens.">
        <SearchBox label="Search tasks" />
      </Heading>
      <Await of={useRoute("budgets", { text, offset })}>
        {({ items, ...page }) =>
          items.length > 0 ? (
            <>
              {items.some(limitsTokens) && (
                <Card title="Share of each budget" aside={<Legend of={LEGEND} />}>
                  <Chart
                    label="The share of each budget that is used, as in the table below"
                    height={70 + items.filter(limitsTokens).length * 32}
                    draw={(colour) => usage(items.filter(limitsTokens), colour)}
                  />
                </Card>
              )}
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
                  Status: ["w3", (budget) => <BudgetBadge of={budget} caps={caps} />],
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
      <Caps of={caps} />
    </>
  );
}

/** Over a shorter time, the clock would read the same at every tick. */
const BRIEF_MS = 10_000;

/** A table and not a chart, so that every figure can be read without a pointer. */
function Shares({ title, shares, total }: { title: string; shares: History["by_agent"]; total: number }) {
  const rest = total - shares.reduce((sum, { tokens }) => sum + tokens, 0);
  return (
    <Card title={title} aside={shares.length > SHARES_IN_VIEW && `${count(shares.length)} in all`}>
      <ul
        className="rows shares"
        aria-label={title}
        tabIndex={shares.length > SHARES_IN_VIEW ? 0 : undefined}
      >
        {shares.map(({ name, tokens }) => (
          <li key={name} className="row">
            <Text as="span" className="grow">
              {name}
            </Text>
            <progress max={total} value={tokens} />
            <span className="w1 end">{count(tokens)}</span>
          </li>
        ))}
        {rest > 0 && <li className="muted">{count(rest)} more in smaller shares</li>}
      </ul>
    </Card>
  );
}

/** A longer list scrolls. */
const SHARES_IN_VIEW = 10;

type History = Answer<"budget">;

function spending({ curve, created_at, max_tokens }: History, colour: Palette): Drawing {
  const start = Date.parse(created_at);
  const points = [
    { x: start, y: 0 },
    ...curve.map((spend) => ({ x: Date.parse(spend.timestamp), y: spend.running_total })),
  ];
  const end = points.at(-1)?.x ?? start;
  const tick = (time: number) => (end - start < BRIEF_MS ? duration(time - start) : moment(time));
  const isLimited = limitsTokens({ max_tokens });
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
          data: isLimited ? [start, end].map((x) => ({ x, y: max_tokens })) : [],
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
        y: {
          beginAtZero: true,
          suggestedMax: isLimited ? max_tokens * 1.05 : undefined,
          ticks: { maxTicksLimit: 7 },
        },
      },
      plugins: { tooltip: { callbacks: { title: ([item]) => moment(item?.parsed.x ?? start) } } },
    },
  };
}

export function BudgetView({ id }: { id: string }) {
  const caps = useRoute("caps", {}).data;
  return (
    <Await of={useRoute("budget", { id })}>
      {(budget) => (
        <>
          <Heading
            back="budgets"
            title={<Text>{budget.task_id}</Text>}
            about={<Text>{budget.description}</Text>}
          >
            {id.startsWith("swarm-") && (
              <a className="button" href={linkTo("swarms", { id })}>
                Its swarm
              </a>
            )}
            <a className="button" href={linkTo("runs", { task: id })}>
              Its runs
            </a>
            <a className="button" href={linkTo("audit", { task: id })}>
              Its audit entries
            </a>
            <RaiseBudget of={budget} />
          </Heading>
          {budget.status === "SHUT_DOWN" && (
            <Notice tone="bad">
              <Text>{shutdownText(budget)}</Text> Raising its budget lets it go on.
            </Notice>
          )}
          <FactsCard
            of={{
              Status: <BudgetBadge of={budget} caps={caps} />,
              Budget: limitsTokens(budget) ? count(budget.max_tokens) : "No limit in tokens",
              Used: count(budget.used_tokens),
              Reserved: count(budget.reserved_tokens),
              Free: limitsTokens(budget) && count(budget.available_tokens),
              Handoffs: count(budget.handoffs),
              Created: <Time of={budget.created_at} />,
            }}
          />
          <Caps of={caps} task={id} />
          {budget.spends === 0 ? (
            <p className="card body muted">Nothing has been spent yet.</p>
          ) : (
            <>
              <Card
                title="Tokens over time"
                aside={limitsTokens(budget) && <Legend of={{ Used: "chart-good", Budget: "chart-bad" }} />}
              >
                <Chart
                  label={`${budget.used_tokens} tokens used, over time`}
                  height={280}
                  draw={(colour) => spending(budget, colour)}
                />
              </Card>
              <div className="pair">
                <Shares title="By agent" shares={budget.by_agent} total={budget.used_tokens} />
                <Shares title="By operation" shares={budget.by_operation} total={budget.used_tokens} />
              </div>
            </>
          )}
        </>
      )}
    </Await>
  );
}
