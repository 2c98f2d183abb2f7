import { useEffect } from "react";
import type { Answer } from "../api.js";
import { plural } from "../format.js";
import { useRoute } from "../live.js";
import { Await, Badge, Empty, Heading, Time } from "../parts/layout.js";
import { Code, Text } from "../parts/text.js";
import { linkTo, refine, usePlace } from "../place.js";
import { Request } from "./request.js";

const KINDS = { install: "Install", call: "One call", run: "Permissions" };

function Queue({ requests, chosen }: { requests: Answer<"requests">; chosen?: string }) {
  return (
    <nav className="queue" aria-label="Waiting requests">
      {requests.map(({ id, name, action, time, kind, concernCount }) => (
        <a
          key={id}
          className="request"
          data-row
          href={linkTo("approvals", { id })}
          aria-current={id === chosen}
        >
          <div className="row">
            <strong className="grow clip">
              <Text>{name || "No skill"}</Text>
            </strong>
            <small>
              <Time of={time} />
            </small>
          </div>
          <div className="clip muted">
            <Code>{action}</Code>
          </div>
          <div className="row">
            <Badge>{KINDS[kind]}</Badge>
            {concernCount > 0 && <Badge tone="warn">{plural(concernCount, "concern")}</Badge>}
          </div>
        </a>
      ))}
    </nav>
  );
}

export function Approvals() {
  const { id } = usePlace().params;
  const requests = useRoute("requests", {});
  const first = requests.data?.[0]?.id;
  // The address pins the request, so that another never takes its place under the pointer.
  useEffect(() => {
    if (id === undefined && first) refine({ id: first });
  }, [id, first]);
  return (
    <>
      <Heading title="Approvals" about="What your agents' skills asked for, and only you can answer." />
      <Await of={requests}>
        {(waiting) =>
          waiting.length === 0 && id === undefined ? (
            <Empty icon="approvals" title="Nothing is waiting">
              When an agent calls a skill that needs more than you have approved, its request appears here.
            </Empty>
          ) : (
            <div className="split">
              {waiting.length > 0 && <Queue requests={waiting} chosen={id} />}
              {id && <Request key={id} id={id} next={waiting.find((one) => one.id !== id)?.id} />}
            </div>
          )
        }
      </Await>
    </>
  );
}
