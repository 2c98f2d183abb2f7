// One swarm run: its timeline, its agents and its result.
import type { Answer } from "../api.js";
import { count, duration, plural, pretty, sentence } from "../format.js";
import { useRoute } from "../live.js";
import { Pager } from "../parts/browsing.js";
import { Chart, chartLabel, type Drawing, Legend, type Palette } from "../parts/chart.js";
import { Await, Badge, Card, Facts, Heading, Notice, Problem, Table, Time } from "../parts/layout.js";
import { Block, Code, Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";
import { VerdictBadge } from "./swarms.js";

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
          ticks: {
            maxTicksLimit: 9,
            maxRotation: 0,
            autoSkipPadding: 16,
            callback: (ms) => duration(Number(ms)),
          },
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
  const notesOf = (name: string) => report.steps.filter(({ agent, note }) => agent === name && note);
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
        columns={{
          Agent: "",
          Kind: "w1",
          Status: "w2",
          Attempts: "w1 end",
          Tokens: "w1 end",
          Took: "w1 end",
        }}
      >
        {agents.map(({ name, kind, status, attempts, tokens, wallMs }) => (
          <tr key={name}>
            <td>
              <strong>
                <Text>{name}</Text>
              </strong>
              {notesOf(name).map(({ attempt, note }) => (
                <small key={attempt}>
                  Attempt {attempt}: <Text>{note}</Text>
                </small>
              ))}
            </td>
            <td>{kind}</td>
            <td>
              <Badge tone={TONES[status]}>{sentence(status)}</Badge>
            </td>
            <td className="end">{attempts}</td>
            <td className="end">{count(tokens)}</td>
            <td className="end muted">{duration(wallMs)}</td>
          </tr>
        ))}
      </Table>
      <Pager of={{ total: report.agents.length, limit: AGENTS_ON_PAGE }} />
    </>
  );
}

export function Swarm({ id }: { id: string }) {
  return (
    <Await of={useRoute("swarm", { id })}>
      {(report) => (
        <>
          <Heading back="swarms" title={<Code>{report.id}</Code>} about={<Text>{report.goal}</Text>}>
            <a className="button" href={linkTo("budgets", { id })}>
              Its budget
            </a>
          </Heading>
          <Problem of={report.error} />
          {report.issues.length > 0 && (
            <Notice tone="warn">
              <p className="lines">
                <Text>{report.issues.join("\n")}</Text>
              </p>
            </Notice>
          )}
          <div className="card body">
            <Facts
              of={{
                Verdict: <VerdictBadge of={report} />,
                Strategy: report.strategy,
                Started: <Time of={report.startedAt} />,
                Took: duration(report.wallMs),
                Tokens: `${count(report.tokens.used)} of ${count(report.tokens.budget)}`,
                "On handoffs": count(report.tokens.handoffs),
              }}
            />
          </div>
          <Agents report={report} />
          {report.result !== null && (
            <Card title="Result" aside="Shortened, with secrets and personal data redacted">
              <div className="body">
                <Block>{pretty(report.result)}</Block>
              </div>
            </Card>
          )}
        </>
      )}
    </Await>
  );
}
