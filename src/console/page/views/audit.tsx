import { useEffect, useRef, useState } from "react";
import { isCollection } from "../../../json.js";
import { type Answer, call } from "../api.js";
import { count, moment, plural, pretty } from "../format.js";
import { useAction, useRoute, useSearch } from "../live.js";
import { Chip, Choice, LogPager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, Notice, Problem, Time, type Tone } from "../parts/layout.js";
import { Block, Code, Text } from "../parts/text.js";
import { linkTo, refine, usePlace } from "../place.js";
import { useServerStatus } from "../polling.js";

function toneOf(event: string): Tone {
  if (/denied|refused|failed|blocked|shutdown|rejected/.test(event)) return "bad";
  return /confirmation|permission|trusted|undone/.test(event) ? "info" : "plain";
}

const gist = (details: object): string =>
  Object.entries(details)
    .filter(([name, value]) => value !== null && !isCollection(value) && name !== "digest")
    .map(([name, value]) => `${name}=${value}`)
    .join("  ")
    .slice(0, 200);

/** A change to a log on PostgreSQL may give no sign, so a check of the chain counts for only this long. */
const VERDICT_MS = 15_000;

/** The start of a day in this time zone, or of one after it. Undefined if there is no such day. */
function dayStart(day: string | undefined, later = 0): string | undefined {
  const date = new Date(`${day}T00:00`);
  if (!/^\d{4}-\d\d-\d\d$/.test(day ?? "") || date.getDate() !== Number(day?.slice(-2))) return undefined;
  date.setDate(date.getDate() + later);
  return date.toISOString();
}

/** Why the days cannot filter the log, if they cannot. */
function faultOfDays(from?: string, to?: string): string | undefined {
  const wrong = [from, to].find((day) => day && dayStart(day) === undefined);
  if (wrong) return `${wrong} is not a day.`;
  return from && to && from > to ? "The first day comes after the last." : undefined;
}

function Day({ name }: { name: "from" | "to" }) {
  const day = usePlace().params[name] ?? "";
  const box = useRef<HTMLInputElement>(null);
  // It follows the address, as after Back. A day that is half typed has no value, and is left alone.
  useEffect(() => {
    if (box.current && box.current.value !== day) box.current.value = day;
  }, [day]);
  return (
    <label className="row muted">
      {name}
      <input
        ref={box}
        type="date"
        max="9998-12-31"
        onChange={({ target }) => refine({ [name]: target.value })}
      />
    </label>
  );
}

type Checked = Answer<"verify"> & { stamp: string; time: number };

async function checkChain(): Promise<Checked> {
  const { stamp } = await call("pulse", {});
  return { time: Date.now(), stamp, ...(await call("verify", {})) };
}

function Verdict({ of: { ok, entries, firstBroken, stamp, time } }: { of: Checked }) {
  const [isOld, setOld] = useState(false);
  const hasChanged = useServerStatus().stamp !== stamp;
  useEffect(() => {
    const timer = setTimeout(() => setOld(true), VERDICT_MS);
    return () => clearTimeout(timer);
  }, []);
  if (!ok)
    return (
      <Notice tone="bad">
        The chain breaks at entry {firstBroken?.seq}: {firstBroken?.reason}.
      </Notice>
    );
  const checked = plural(entries, "entry", "entries");
  return isOld || hasChanged ? (
    <Notice tone="info">
      At {moment(time)}, {checked} passed. The log may have changed since, so verify it again.
    </Notice>
  ) : (
    <Notice tone="good">The chain is whole: {checked} checked.</Notice>
  );
}

function Entry({ of, isOpen }: { of: Answer<"audit">["entries"][number]; isOpen: boolean }) {
  const { seq, time, event, skill, runId, agent, task, swarm, details, hash, unreadable } = of;
  const account = (details.decidedBy as { account?: unknown } | null | undefined)?.account;
  // In another project, the same name may stand for another skill.
  const isHere = details.project === useServerStatus().project || details.project === undefined;
  const links = [
    ["run", runId?.startsWith("swarm-") ? null : runId, linkTo("runs", { id: runId })],
    ["skill", skill, isHere ? linkTo("skills", { id: skill }) : linkTo("audit", { skill })],
    ["agent", agent, linkTo("audit", { agent })],
    ["task", task, linkTo("budgets", { id: task })],
    ["swarm", swarm, linkTo("swarms", { id: swarm })],
    [
      "decided by",
      typeof account === "string" ? account : null,
      linkTo("audit", { text: `"account":${JSON.stringify(account)}` }),
    ],
  ] as const;
  return (
    <details open={isOpen}>
      <summary data-row className="row">
        <span className="w3 muted">
          <Time of={time} />
        </span>
        <span className="w4 clip">
          <Badge tone={toneOf(event)}>
            <Text>{event}</Text>
          </Badge>
        </span>
        {unreadable !== undefined && <Badge tone="bad">Changed, and cannot be read</Badge>}
        {skill && (
          <Text as="strong" className="clip label">
            {skill}
          </Text>
        )}
        <Code as="span" className="grow clip muted">
          {gist(details)}
        </Code>
      </summary>
      <div className="stack">
        <Block>{unreadable ?? pretty(details)}</Block>
        <p className="row wrap muted">
          <span className="grow">
            <a href={linkTo("audit", { entry: seq })}>Entry {count(seq)}</a>, hash <Code>{hash}</Code>
          </span>
          {links.map(
            ([label, name, href]) =>
              name && (
                <a key={label} href={href}>
                  {label} <Text>{name}</Text>
                </a>
              ),
          )}
        </p>
      </div>
    </details>
  );
}

export function AuditView() {
  const { text, event, skill, runId, agent, task, swarm, from, to, before, entry } = usePlace().params;
  const fault = faultOfDays(from, to);
  const filters = {
    text,
    event,
    skill,
    runId,
    agent,
    task,
    swarm,
    since: dayStart(from),
    until: dayStart(to, 1),
    // An address that names an entry starts the list there.
    before: before ?? (entry ? Number(entry) + 1 : undefined),
  };
  const events = useRoute("events", {}).data ?? [];
  const verify = useAction<Checked>();
  return (
    <>
      <Heading title="Audit" about="Every decision and run, each entry chained to the one before.">
        <button
          type="button"
          className="button"
          disabled={verify.isBusy}
          onClick={() => verify.run(checkChain)}
        >
          {verify.isBusy ? "Verifying…" : "Verify the chain"}
        </button>
      </Heading>
      {verify.result && <Verdict of={verify.result} />}
      <Problem of={verify.failure} />
      <div className="row filters">
        <SearchBox label="Search the log" />
        <Choice
          name="event"
          label="Event"
          options={{ "": "All events", ...Object.fromEntries(events.map((name) => [name, name])) }}
        />
        <Day name="from" />
        <Day name="to" />
        <Chip name="entry" label="Up to entry" />
        <Chip name="skill" label="Skill" />
        <Chip name="runId" label="Run" />
        <Chip name="agent" label="Agent" />
        <Chip name="task" label="Task" />
        <Chip name="swarm" label="Swarm" />
      </div>
      <Await of={useSearch("audit", filters)}>
        {(found) =>
          fault ? (
            <Problem of={{ message: fault, fix: "Choose the days again." }} />
          ) : (
            <>
              {found.entries.length > 0 ? (
                <div className="card entries">
                  {found.entries.map((one) => (
                    <Entry key={one.seq} of={one} isOpen={String(one.seq) === entry} />
                  ))}
                </div>
              ) : found.isSearching ? null : (
                <NoItems
                  isFiltered={Object.values(filters).some(Boolean)}
                  icon="audit"
                  title="The log is empty"
                >
                  Each approval, run and handoff adds an entry.
                </NoItems>
              )}
              <LogPager of={found} />
            </>
          )
        }
      </Await>
    </>
  );
}
