import { isCollection } from "../../../json.js";
import { type Answer, call } from "../api.js";
import { count, plural, pretty } from "../format.js";
import { useAction, useRoute, useSearch } from "../live.js";
import { Chip, LogPager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, Notice, Problem, Time, type Tone } from "../parts/layout.js";
import { Block, Code, spellOutUnseen, Text } from "../parts/text.js";
import { linkTo, refine, usePlace } from "../place.js";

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

/** The start of a day in this time zone, or of one after it. */
function dayStart(day: string | undefined, later = 0): string | undefined {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString();
}

function Entry({ of }: { of: Answer<"audit">["entries"][number] }) {
  const { seq, time, event, skill, runId, agent, task, swarm, details, hash } = of;
  const isRun = runId && /^(execution|connection|changes)_/.test(event);
  return (
    <details>
      <summary data-row className="row">
        <span className="w3 muted">
          <Time of={time} />
        </span>
        <span className="w4 clip">
          <Badge tone={toneOf(event)}>
            <Text>{event}</Text>
          </Badge>
        </span>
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
        <Block>{pretty(details)}</Block>
        <p className="row muted">
          <span className="grow">
            Entry {count(seq)}, hash <Code>{hash}</Code>
          </span>
          {Object.entries({ agent, task, swarm }).map(
            ([label, name]) =>
              name && (
                <a key={label} href={linkTo("audit", { [label]: name })}>
                  {label} <Text>{name}</Text>
                </a>
              ),
          )}
          {isRun && <a href={linkTo("runs", { id: runId })}>Open the run</a>}
        </p>
      </div>
    </details>
  );
}

function Verdict({ of: { ok, entries, firstBroken } }: { of: Answer<"verify"> }) {
  return ok ? (
    <Notice tone="good">The chain is whole: {plural(entries, "entry", "entries")} checked.</Notice>
  ) : (
    <Notice tone="bad">
      The chain breaks at entry {firstBroken?.seq}: {firstBroken?.reason}.
    </Notice>
  );
}

export function AuditView() {
  const { text, event, skill, runId, agent, task, swarm, from, to, before } = usePlace().params;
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
    before,
  };
  const events = useRoute("events", {}).data ?? [];
  const verify = useAction<Answer<"verify">>();
  return (
    <>
      <Heading title="Audit" about="Every decision and run, each entry chained to the one before.">
        <button
          type="button"
          className="button"
          disabled={verify.isBusy}
          onClick={() => verify.run(() => call("verify", {}))}
        >
          {verify.isBusy ? "Verifying…" : "Verify the chain"}
        </button>
      </Heading>
      {verify.result && <Verdict of={verify.result} />}
      <Problem of={verify.failure} />
      <div className="row filters">
        <SearchBox label="Search the log" />
        <select
          aria-label="Event"
          value={event ?? ""}
          onChange={({ target }) => refine({ event: target.value })}
        >
          <option value="">All events</option>
          {events.map((name) => (
            <option key={name} value={name}>
              {spellOutUnseen(name)}
            </option>
          ))}
        </select>
        {Object.entries({ from, to }).map(([name, day]) => (
          <label key={name} className="row muted">
            {name}
            <input
              type="date"
              max="9998-12-31"
              defaultValue={day}
              onChange={({ target }) => refine({ [name]: target.value })}
            />
          </label>
        ))}
        <Chip name="skill" label="Skill" />
        <Chip name="runId" label="Run" />
        <Chip name="agent" label="Agent" />
        <Chip name="task" label="Task" />
        <Chip name="swarm" label="Swarm" />
      </div>
      <Await of={useSearch("audit", filters)}>
        {(found) => (
          <>
            {found.entries.length > 0 ? (
              <div className="card entries">
                {found.entries.map((entry) => (
                  <Entry key={entry.seq} of={entry} />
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
        )}
      </Await>
    </>
  );
}
