import type { Answer } from "../api.js";
import { duration, plural } from "../format.js";
import { useSearch } from "../live.js";
import { Chip, LogPager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Empty, Heading, NoMatch, Table, Time } from "../parts/layout.js";
import { Code, Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";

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

export function Runs() {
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
              <Table columns={{ Run: "", Status: "w3", Effects: "w4", Took: "w1 end", When: "w4 end" }}>
                {found.entries.map((run) => (
                  <tr key={run.id}>
                    <td>
                      <a data-row className="cover" href={linkTo("runs", { id: run.id })}>
                        <Text>{run.skill ?? "No skill"}</Text>
                      </a>
                      <small className="clip">
                        {run.action ? <Code>{run.action}</Code> : <Text>{run.problem?.message}</Text>}
                      </small>
                    </td>
                    <td>
                      <StatusBadge of={run} />
                    </td>
                    <td>{effectsOf(run)}</td>
                    <td className="end muted">{run.wallMs !== undefined && duration(run.wallMs)}</td>
                    <td className="end muted">
                      <Time of={run.time} />
                    </td>
                  </tr>
                ))}
              </Table>
            ) : found.isSearching ? null : text || skill || before ? (
              <NoMatch />
            ) : (
              <Empty icon="runs" title="Nothing has run yet" command="cordon connect claude">
                Each run appears here with its receipt, its changes to files and a way to undo them. To let an
                agent run your skills:
              </Empty>
            )}
            <LogPager of={found} />
          </>
        )}
      </Await>
    </>
  );
}
