import { useEffect, useState } from "react";
import { type Answer, call, type Query } from "../api.js";
import { duration, plural } from "../format.js";
import { useSearch } from "../live.js";
import { Chip, Choice, LogPager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, RowLink, Table, Time } from "../parts/layout.js";
import { Code } from "../parts/text.js";
import { usePlace } from "../place.js";

type Summary = Answer<"runs">["entries"][number];

const STATUSES = {
  running: ["info", "Running"],
  started: ["info", "Started"],
  ok: ["good", "Succeeded"],
  failed: ["bad", "Failed"],
  refused: ["warn", "Refused"],
} as const;

export function StatusBadge({ of }: { of: Summary }) {
  if (of.problem?.code === "APPROVAL_REQUIRED") return <Badge tone="info">Left a request</Badge>;
  const [tone, label] = STATUSES[of.status];
  return <Badge tone={tone}>{label}</Badge>;
}

export const effectsOf = ({ changeCount, changeState, denialCount, triedCredentials }: Summary): string =>
  [
    triedCredentials && "tried credentials",
    changeCount && plural(changeCount, "change"),
    changeState !== "applied" && changeState,
    denialCount && plural(denialCount, "denial"),
  ]
    .filter(Boolean)
    .join(", ");

const nameCell = ({ id, name, action, problem }: Summary) => (
  <RowLink view="runs" id={id} name={name} about={action ? <Code>{action}</Code> : problem?.message} />
);

const OUTCOMES = {
  "": "Any outcome",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  refused: "Refused",
  denied: "Was denied something",
  unapplied: "Changes not applied",
  undone: "Undone",
};

const LABELS = { project: "Project", agent: "Agent", task: "Task" } as const;

/** Each box suggests the values that the latest runs have. */
function LabelFilters() {
  const [latest, setLatest] = useState<Summary[]>([]);
  useEffect(() => {
    // The list below reports a failure.
    call("runs", {}).then(
      ({ entries }) => setLatest(entries),
      () => {},
    );
  }, []);
  return (["project", "agent", "task"] as const).map((name) => (
    <SearchBox
      key={name}
      name={name}
      label={LABELS[name]}
      suggestions={[...new Set(latest.flatMap((run) => run[name] ?? []))]}
    />
  ));
}

export function RunsView() {
  const { text, file, outcome, project, skill, agent, task, swarm, before } = usePlace().params;
  // The server refuses an outcome that it does not know.
  const filters = { text, file, outcome, project, skill, agent, task, swarm } as Query<"runs">;
  return (
    <>
      <Heading title="Runs" about="Every call that reached the gate, newest first." />
      <div className="row filters">
        <SearchBox label="Search runs" />
        <SearchBox name="file" label="Changed file" />
        <Choice name="outcome" label="Outcome" options={OUTCOMES} />
      </div>
      <div className="row filters">
        <LabelFilters />
        <Chip name="skill" label="Skill" />
        <Chip name="swarm" label="Swarm" />
      </div>
      <Await of={useSearch("runs", { ...filters, before })}>
        {(found) => (
          <>
            {found.entries.length > 0 ? (
              <Table
                rows={found.entries}
                keyOf={({ id }) => id}
                columns={{
                  Run: ["", nameCell],
                  Status: ["w3", (run) => <StatusBadge of={run} />],
                  Effects: ["w4", effectsOf],
                  Took: ["w1 end muted", ({ wallMs }) => wallMs !== undefined && duration(wallMs)],
                  When: ["w4 end muted", ({ time }) => <Time of={time} />],
                }}
              />
            ) : found.isSearching ? null : (
              <NoItems
                isFiltered={Object.values(filters).some(Boolean)}
                icon="runs"
                title="Nothing has run yet"
                command="cordon connect claude"
              >
                Each run appears here with its receipt, its changes to files and a way to undo them. To let an
                agent run your skills:
              </NoItems>
            )}
            <LogPager of={found} />
          </>
        )}
      </Await>
    </>
  );
}
