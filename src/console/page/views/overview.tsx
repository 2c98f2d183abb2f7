// The first page: what needs the person, and below it what is running now.
import type { ReactNode } from "react";
import type { Answer } from "../api.js";
import { count, plural, spendingText } from "../format.js";
import { useRoute } from "../live.js";
import { BudgetBadge, CapRows, RaiseBudget, shutdownText } from "../parts/budget-status.js";
import { Connections } from "../parts/connections.js";
import { Badge, Card, Facts, Heading, Notice, Problem, Time } from "../parts/layout.js";
import { addresses, Stop, Written } from "../parts/live-run.js";
import { TamperedSkills } from "../parts/skill-status.js";
import { Code, Text } from "../parts/text.js";
import { linkTo } from "../place.js";
import { useServerStatus } from "../polling.js";
import { addressOf, RequestAction, RequestBadges } from "./approvals.js";

/** Of a list whose whole is on another page. */
const ROWS = 6;

const Item = (props: { href: string; name: string; about: ReactNode; children?: ReactNode }) => (
  <li className="row wrap">
    <div className="grow">
      <a data-row href={props.href}>
        <Text as="strong">{props.name}</Text>
      </a>
      <small className="clamp">{props.about}</small>
    </div>
    {props.children}
  </li>
);

/** `all` is the address of the whole list. */
function Group(props: { title: string; shown: number; total?: number; all: string; children: ReactNode }) {
  const { title, shown, total = shown, all, children } = props;
  return (
    shown > 0 && (
      <Card title={title} aside={<a href={all}>{total > shown ? `See all ${count(total)}` : "See all"}</a>}>
        <ul className="rows">{children}</ul>
      </Card>
    )
  );
}

function NeedsYou() {
  const { questions = 0 } = useServerStatus();
  const sources = {
    requests: useRoute("requests", {}),
    changes: useRoute("waiting-changes", {}),
    attempts: useRoute("credential-attempts", {}),
    tampered: useRoute("tampered", {}),
    budgets: useRoute("low-budgets", {}),
  };
  const [requests = [], attempts = []] = [sources.requests.data, sources.attempts.data];
  const [changes, tampered, budgets] = [sources.changes.data, sources.tampered.data, sources.budgets.data];
  const lists = [requests, attempts, changes?.items, tampered?.items, budgets?.items, budgets?.caps];
  const isLoading = Object.values(sources).some(({ data, failure }) => !data && !failure);
  const isClear = Object.values(sources).every(({ data }) => data) && lists.every((list) => !list?.length);
  const firstRequests = requests.slice(0, ROWS);
  return (
    <>
      {Object.entries(sources).map(([name, { failure }]) => (
        <Problem key={name} of={failure} />
      ))}
      {isClear && questions === 0 && (
        <Notice tone="good">
          <strong>Nothing is waiting.</strong> Requests, changes that were held back, attempts on credentials,
          tampered skills and low budgets appear here.
        </Notice>
      )}
      <Group
        title="Waiting requests"
        shown={firstRequests.length}
        total={requests.length}
        all={linkTo("approvals")}
      >
        {firstRequests.map((one) => (
          <Item
            key={one.id}
            href={addressOf(one)}
            name={one.name || "No skill"}
            about={<RequestAction of={one} />}
          >
            <RequestBadges of={one} />
          </Item>
        ))}
      </Group>
      <Group
        title="Changes that wait for you"
        shown={changes?.items.length ?? 0}
        total={changes?.total}
        all={linkTo("runs", { outcome: "unapplied" })}
      >
        {changes?.items.map(({ id, project, run }) => (
          <Item
            key={id}
            href={linkTo("runs", { id })}
            name={run?.name ?? id}
            about={<Code>{run?.action ?? project}</Code>}
          >
            {run && (
              <Badge tone="warn">{`${plural(run.changeCount, "change")}, ${run.changeState ?? "not applied"}`}</Badge>
            )}
          </Item>
        ))}
      </Group>
      <Group
        title="Attempts on credentials in the last week"
        shown={attempts.length}
        all={linkTo("audit", { event: "credential_attempt" })}
      >
        {attempts.map(({ seq, time, runId, name, target }) => (
          <Item
            key={seq}
            href={linkTo("runs", { id: runId ?? "" })}
            name={name ?? "A command with no skill"}
            about={<Code>{target}</Code>}
          >
            <span className="muted">
              <Time of={time} />
            </span>
            <Badge tone="bad">Denied</Badge>
          </Item>
        ))}
      </Group>
      {tampered && <TamperedSkills of={tampered} />}
      {budgets && (
        <Group
          title="Budgets near their cap"
          shown={budgets.items.length + budgets.caps.length}
          total={budgets.total + budgets.caps.length}
          all={linkTo("budgets")}
        >
          {budgets.items.map((one) => (
            <Item
              key={one.task_id}
              href={linkTo("budgets", { id: one.task_id })}
              name={one.task_id}
              about={
                <Text>
                  {one.status === "SHUT_DOWN"
                    ? shutdownText(one)
                    : `${count(one.used_tokens)} of ${count(one.max_tokens)} tokens`}
                </Text>
              }
            >
              <BudgetBadge of={one} />
              <RaiseBudget of={one} />
            </Item>
          ))}
          <CapRows of={budgets.caps} />
        </Group>
      )}
      {isLoading && <p className="loading">Loading…</p>}
    </>
  );
}

function Running({ run }: { run: Answer<"running">[number] }) {
  const { id, name, isAgent, agent, action, project, startedAt, task, progress, connections, spending } = run;
  const isElsewhere = project !== useServerStatus().project;
  const deniedFirst = connections.toSorted(
    (a, b) => Number(b.outcome === "denied") - Number(a.outcome === "denied"),
  );
  return (
    <Card
      title={
        <a data-row href={linkTo("runs", { id })}>
          <Text>{name}</Text>
        </a>
      }
      aside={
        <>
          <Badge tone="info">{isAgent ? "Agent" : "Server"}</Badge>
          <Stop id={id} name={name} />
        </>
      }
    >
      <div className="body stack">
        <Code as="p" className="clip muted">
          {action}
        </Code>
        <Facts
          of={{
            Since: <Time of={startedAt} />,
            Project: isElsewhere && <Code>{project}</Code>,
            Addresses: addresses(progress),
            Spending: spending.calls > 0 ? spendingText(spending) : "No model calls",
            Skills: isAgent && agent && <a href={linkTo("runs", { agent, project })}>What it has run</a>,
            Task: task && (
              <a href={linkTo("budgets", { id: task })}>
                <Text>{task}</Text>
              </a>
            ),
          }}
        />
      </div>
      <div className="pair halves">
        <section>
          <h3>Files written</h3>
          {progress && <Written of={progress} limit={ROWS} />}
        </section>
        <section>
          <h3>Connections{connections.length > ROWS && `: ${ROWS} of ${count(connections.length)}`}</h3>
          <Connections id={id} holder={name} of={deniedFirst.slice(0, ROWS)} />
        </section>
      </div>
    </Card>
  );
}

export function OverviewView() {
  const { data: running, failure } = useRoute("running", {});
  return (
    <>
      <Heading title="Overview" about="What needs you, and what is running now." />
      <NeedsYou />
      <h2>Running now</h2>
      <Problem of={failure} />
      {running?.length === 0 && (
        <p className="card body muted">
          No agent or server is up. <code>cordon agent claude</code> starts an agent.
        </p>
      )}
      {running?.map((run) => (
        <Running key={run.id} run={run} />
      ))}
    </>
  );
}
