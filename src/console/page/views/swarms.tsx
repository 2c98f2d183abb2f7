// The list of swarm runs, and one run's timeline, agents and result.
import type { Answer } from "../api.js";
import { count, duration, plural, pretty, sentence, withoutTrace } from "../format.js";
import { useRoute } from "../live.js";
import { Pager } from "../parts/browsing.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette, TIME_TICKS } from "../parts/chart.js";
import {
  Await,
  Badge,
  Card,
  Empty,
  FactsCard,
  Heading,
  NoItems,
  Notice,
  Problem,
  RowLink,
  Table,
  Time,
} from "../parts/layout.js";
import { Block, Code, Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";

type Summary = Answer<"swarms">[number];

const VERDICTS = { APPROVED: "good", WARNING: "warn", BLOCKED: "bad" } as const;

function VerdictBadge({ of: { verdict, status } }: { of: Summary }) {
  if (verdict === null)
    return <Badge tone={status === "running" ? "info" : "warn"}>{sentence(status)}</Badge>;
  return <Badge tone={VERDICTS[verdict]}>{sentence(verdict)}</Badge>;
}

export function SwarmsView() {
  return (
    <>
      <Heading title="Swarms" about="This project's latest runs of several agents, newest first." />
      <Await of={useRoute("swarms", {})}>
        {(swarms) =>
          swarms.length > 0 ? (
            <Table
              rows={swarms}
              keyOf={({ id }) => id}
              columns={{
                Goal: [
                  "clip",
                  ({ id, goal }) => <RowLink view="swarms" id={id} name={goal} about={<Code>{id}</Code>} />,
                ],
                Verdict: ["w2", (swarm) => <VerdictBadge of={swarm} />],
                Strategy: ["w2", ({ strategy }) => strategy],
                Took: [
                  "w1 end muted",
                  ({ startedAt, endedAt }) =>
                    endedAt && duration(Date.parse(endedAt) - Date.parse(startedAt)),
                ],
                Started: ["w4 end muted", ({ startedAt }) => <Time of={startedAt} />],
              }}
            />
          ) : (
            <Empty icon="swarms" title="No swarm has run yet" command="cordon swarm run plan.yaml">
              A swarm's timeline shows which agent worked when, and what each attempt cost. To run one:
            </Empty>
          )
        }
      </Await>
    </>
  );
}

const AGENTS_ON_PAGE = 30;

type Report = Answer<"swarm">;

const TONES = {
  succeeded: "good",
  running: "info",
  failed: "bad",
  interrupted: "warn",
  cancelled: "warn",
  waiting: "plain",
  skipped: "plain",
} as const;
const LEGEND = { Succeeded: "chart-good", Running: "chart-info", Failed: "chart-bad", Stopped: "chart-warn" };

/** A row for each agent and a bar for each attempt, in milliseconds from the start of the run. */
function timeline({ steps, startedAt, wallMs }: Report, agents: Report["agents"], colour: Palette): Drawing {
  const since = (time: string | null) => (time ? Date.parse(time) - Date.parse(startedAt) : wallMs);
  const rows = agents.map(({ name }) => steps.filter(({ agent }) => agent === name));
  const datasets = Array.from({ length: Math.max(...rows.map(({ length }) => length)) }, (_, index) => {
    const attempts = rows.map((row) => row[index]);
    return {
      data: attempts.map((step) =>
        step ? ([since(step.startedAt), since(step.endedAt)] as [number, number]) : null,
      ),
      backgroundColor: attempts.map((step) => colour(`chart-${TONES[step?.status ?? "running"]}`)),
      borderColor: colour("surface"),
      ...{ grouped: false, barThickness: 18, borderWidth: 1, borderRadius: 4, borderSkipped: false as const },
    };
  });
  function label({ dataIndex, datasetIndex }: { dataIndex: number; datasetIndex: number }): string {
    const step = rows[dataIndex]?.[datasetIndex];
    if (step === undefined) return "";
    const lasted = duration(since(step.endedAt) - since(step.startedAt));
    return `Attempt ${step.attempt}: ${step.status}, ${lasted}, ${plural(step.tokens, "token")}`;
  }
  return {
    type: "bar",
    data: { labels: agents.map(({ name }) => chartLabel(name)), datasets },
    options: {
      indexAxis: "y",
      scales: {
        x: {
          min: 0,
          suggestedMax: wallMs,
          ticks: { ...TIME_TICKS, maxTicksLimit: 9, callback: (ms) => duration(Number(ms)) },
        },
        y: { grid: { display: false } },
      },
      plugins: { tooltip: { callbacks: { label } } },
    },
  };
}

function Agents({ report }: { report: Report }) {
  const offset = Number(usePlace().params.offset) || 0;
  const agents = report.agents.slice(offset, offset + AGENTS_ON_PAGE);
  if (agents.length === 0) return <NoItems icon="swarms" title="It has no agents" />;
  /** Each different note of an agent, with the attempts that had it. */
  function notesOf(name: string): [string, number[]][] {
    const notes = new Map<string, number[]>();
    for (const { note, attempt } of report.steps.filter(({ agent, note }) => agent === name && note))
      notes.set(withoutTrace(note), [...(notes.get(withoutTrace(note)) ?? []), attempt]);
    return [...notes];
  }
  const nameCell = ({ name }: { name: string }) => (
    <>
      <Text as="strong">{name}</Text>
      {notesOf(name).map(([note, attempts]) => (
        <small key={note}>
          {attempts.length > 1 ? "Attempts" : "Attempt"} {attempts.join(", ")}: <Text>{note}</Text>
        </small>
      ))}
    </>
  );
  return (
    <>
      <Card title="Timeline" aside={<Legend of={LEGEND} />}>
        <Chart
          label="When each agent worked; the table below has the totals"
          height={70 + agents.length * 34}
          draw={(colour) => timeline(report, agents, colour)}
        />
      </Card>
      <Table
        rows={agents}
        keyOf={({ name }) => name}
        columns={{
          Agent: ["", nameCell],
          Kind: ["w1", ({ kind }) => kind],
          Status: ["w2", ({ status }) => <Badge tone={TONES[status]}>{sentence(status)}</Badge>],
          Attempts: ["w1 end", ({ attempts }) => attempts],
          Tokens: ["w1 end", ({ tokens }) => count(tokens)],
          Took: ["w1 end muted", ({ wallMs }) => duration(wallMs)],
        }}
      />
      <Pager of={{ total: report.agents.length, limit: AGENTS_ON_PAGE }} />
    </>
  );
}

/** The cause comes first, each issue once, and the stack trace only on request. */
function Trouble({ of: { error, issues } }: { of: Report }) {
  const cause = error && withoutTrace(error.message);
  const others = [...new Set(issues.map(withoutTrace))].filter(
    (issue) => !cause?.includes(issue.replace(/^AGENT_FAILED: /, "")),
  );
  const traced = [error?.message ?? "", ...issues].find((text) => withoutTrace(text) !== text.trim());
  return (
    <>
      <Problem of={error && { message: cause ?? "", fix: error.fix }} />
      {others.length > 0 && (
        <Notice tone="warn">
          <Text as="p" className="lines">
            {others.join("\n")}
          </Text>
        </Notice>
      )}
      {traced && (
        <div className="card entries">
          <details>
            <summary data-row className="row">
              The first failure in full
            </summary>
            <div className="stack">
              <Block>{traced}</Block>
            </div>
          </details>
        </div>
      )}
    </>
  );
}

export function SwarmView({ id }: { id: string }) {
  return (
    <Await of={useRoute("swarm", { id })}>
      {(report) => (
        <>
          <Heading back="swarms" title={<Code>{report.id}</Code>} about={<Text>{report.goal}</Text>}>
            <a className="button" href={linkTo("budgets", { id })}>
              Its budget
            </a>
            <a className="button" href={linkTo("runs", { swarm: id })}>
              Its runs
            </a>
            <a className="button" href={linkTo("audit", { swarm: id })}>
              Its audit entries
            </a>
          </Heading>
          <Trouble of={report} />
          <FactsCard
            of={{
              Verdict: <VerdictBadge of={report} />,
              Strategy: report.strategy,
              Started: <Time of={report.startedAt} />,
              Took: duration(report.wallMs),
              Tokens: `${count(report.tokens.used)} of ${count(report.tokens.budget)}`,
              "On handoffs": count(report.tokens.handoffs),
            }}
          />
          <Agents report={report} />
          {report.result !== null && (
            <Card padded title="Result" aside="Shortened, with secrets and personal data redacted">
              <Block>{pretty(report.result)}</Block>
            </Card>
          )}
        </>
      )}
    </Await>
  );
}
