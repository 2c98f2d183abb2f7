import { useEffect, useRef } from "react";
import type { Answer } from "../api.js";
import { plural } from "../format.js";
import { useRoute } from "../live.js";
import { Await, Badge, Empty, Heading, Time } from "../parts/layout.js";
import { Code, Message, Text } from "../parts/text.js";
import { linkTo, replaceAddress, usePlace } from "../place.js";
import { ProposalView } from "./proposal.js";
import { RequestView } from "./request.js";

type Waiting = Answer<"requests">[number];

const KINDS = { install: "Install", call: "One call", run: "Permissions", proposal: "Proposal" };

export const addressOf = ({ id, kind }: Waiting): string =>
  linkTo("approvals", kind === "proposal" ? { proposal: id } : { id });

export const RequestAction = ({ of: { kind, action } }: { of: Waiting }) =>
  kind === "install" || kind === "proposal" ? <Message>{action}</Message> : <Code>{action}</Code>;

export const RequestBadges = ({ of }: { of: Waiting }) => (
  <>
    <Badge>{KINDS[of.kind]}</Badge>
    {of.outdated ? (
      <Badge tone="bad">Out of date</Badge>
    ) : (
      of.concernCount > 0 && <Badge tone="warn">{plural(of.concernCount, "concern")}</Badge>
    )}
  </>
);

function Queue({ requests, chosen }: { requests: Waiting[]; chosen?: string }) {
  const queue = useRef<HTMLElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the chosen request is found in the page.
  useEffect(() => {
    queue.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [chosen]);
  return (
    <nav ref={queue} className="queue" aria-label="Waiting requests">
      {requests.map((one) => (
        <a key={one.id} className="request" data-row href={addressOf(one)} aria-current={one.id === chosen}>
          <div className="row">
            <Text as="strong" className="grow clip">
              {one.name || "No skill"}
            </Text>
            <small>
              <Time of={one.time} />
            </small>
          </div>
          <div className="clip muted">
            <RequestAction of={one} />
          </div>
          <div className="row">
            <RequestBadges of={one} />
          </div>
        </a>
      ))}
    </nav>
  );
}

export function ApprovalsView() {
  const { id, proposal } = usePlace().params;
  const chosen = id ?? proposal;
  const requests = useRoute("requests", {});
  const other = requests.data?.find((one) => one.id !== chosen);
  const next = other && addressOf(other);
  // The address pins the request, so that another never takes its place under the pointer.
  useEffect(() => {
    if (chosen === undefined && next) replaceAddress(next);
  }, [chosen, next]);
  const Question = id === undefined ? ProposalView : RequestView;
  return (
    <>
      <Heading title="Approvals" about="What your agents' skills asked for, and only you can answer." />
      <Await of={requests}>
        {(waiting) =>
          waiting.length === 0 && chosen === undefined ? (
            <Empty icon="approvals" title="Nothing is waiting">
              When an agent calls a skill that needs more than you have approved, its request appears here.
            </Empty>
          ) : (
            <div className="split">
              {waiting.length > 0 && <Queue requests={waiting} chosen={chosen} />}
              {chosen && <Question key={chosen} id={chosen} next={next} />}
            </div>
          )
        }
      </Await>
    </>
  );
}
