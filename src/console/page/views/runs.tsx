import type { Answer } from "../api.js";
import { duration, plural } from "../format.js";
import { useSearch } from "../live.js";
import { Chip, LogPager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, RowLink, Table, Time } from "../parts/layout.js";
import { Code } from "../parts/text.js";
import { usePlace } from "../place.js";

type Summary = Answer<"runs">["entries"][number];

const STATUSES = {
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

const effectsOf = ({ changeCount, denialCount, triedCredentials, undone }: Summary): string =>
  [
    triedCredentials && "tried credentials",
    changeCount && plural(changeCount, "change"),
    undone && "undone",
    denialCount && plural(denialCount, "denial"),
  ]
    .filter(Boolean)
    .join(", ");

const nameCell = ({ id, skill, action, problem }: Summary) => (
  <RowLink
    view="runs"
    id={id}
    name={skill ?? "No skill"}
    about={action ? <Code>{action}</Code> : problem?.message}
  />
);

export function RunsView() {
  const { text, skill, before } = usePlace().params;
  return (
    <>
      <Heading title="Runs" about="Every call that reached the gate, newest first.">
        <Chip name="skill" label="Skill" />
        <SearchBox label="Search runs" />
      </Heading>
      <Await of={useSearch("runs", { text, skill, before })}>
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
                isFiltered={text || skill || before}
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
