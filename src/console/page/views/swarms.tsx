import type { Answer } from "../api.js";
import { duration, sentence } from "../format.js";
import { useRoute } from "../live.js";
import { Await, Badge, Empty, Heading, Table, Time } from "../parts/layout.js";
import { Code, Text } from "../parts/text.js";
import { linkTo } from "../place.js";

type Summary = Answer<"swarms">[number];

export function VerdictBadge({ of: { verdict, status } }: { of: Summary }) {
  if (verdict === null)
    return <Badge tone={status === "running" ? "info" : "warn"}>{sentence(status)}</Badge>;
  return (
    <Badge tone={verdict === "APPROVED" ? "good" : verdict === "WARNING" ? "warn" : "bad"}>
      {sentence(verdict)}
    </Badge>
  );
}

export function Swarms() {
  return (
    <>
      <Heading title="Swarms" about="This project's latest runs of several agents, newest first." />
      <Await of={useRoute("swarms", {})}>
        {(swarms) =>
          swarms.length > 0 ? (
            <Table columns={{ Goal: "", Verdict: "w2", Strategy: "w2", Took: "w1 end", Started: "w4 end" }}>
              {swarms.map((swarm) => (
                <tr key={swarm.id}>
                  <td>
                    <div className="clip">
                      <a data-row className="cover" href={linkTo("swarms", { id: swarm.id })}>
                        <Text>{swarm.goal}</Text>
                      </a>
                    </div>
                    <small>
                      <Code>{swarm.id}</Code>
                    </small>
                  </td>
                  <td>
                    <VerdictBadge of={swarm} />
                  </td>
                  <td>{swarm.strategy}</td>
                  <td className="end muted">
                    {swarm.endedAt && duration(Date.parse(swarm.endedAt) - Date.parse(swarm.startedAt))}
                  </td>
                  <td className="end muted">
                    <Time of={swarm.startedAt} />
                  </td>
                </tr>
              ))}
            </Table>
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
