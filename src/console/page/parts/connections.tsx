// Where a run connected or tried to, with the way to allow a host that was denied.
import { useState } from "react";
import { type Answer, post } from "../api.js";
import { plural, sentence } from "../format.js";
import { Confirm } from "./confirm.js";
import { Badge } from "./layout.js";
import { Code, Text } from "./text.js";

const OUTCOMES = { allowed: "good", denied: "bad", failed: "warn" } as const;

function AllowHost({ id, name, permission }: { id: string; name: string; permission: string }) {
  const [isAllowed, setAllowed] = useState(false);
  if (isAllowed) return <Badge tone="good">Allowed from now on</Badge>;
  return (
    <Confirm
      label="Allow"
      question={`Allow ${name} this host?`}
      shown={permission}
      act={() => post("allow-host", { id, permission })}
      onDone={() => setAllowed(true)}
    >
      <p>
        This adds <Code>{permission}</Code> until you revoke it under Access. Whatever it can read, it can
        then send there. No secret is allowed to go with it.
      </p>
    </Confirm>
  );
}

/** `holder` is the skill or the agent. A command with neither has nothing that could keep a permission. */
export function Connections(props: { id: string; holder?: string | null; of: Answer<"run">["connections"] }) {
  const { id, holder, of } = props;
  return (
    <ul className="rows">
      {of.length === 0 && <li className="muted">It has made no connection.</li>}
      {of.map(({ target, request, outcome, count: times, reason, secrets, permission }) => (
        <li key={outcome + target + request} className="row wrap">
          <div className="grow">
            <Code>{target}</Code>
            <Text as="small">
              {[
                request,
                plural(times, "time"),
                reason,
                Array.isArray(secrets) && `sent ${secrets.join(", ")}`,
              ]
                .filter(Boolean)
                .join(" · ")}
            </Text>
          </div>
          <Badge tone={OUTCOMES[outcome]}>{sentence(outcome)}</Badge>
          {holder && outcome === "denied" && permission?.startsWith("network=") && (
            <AllowHost id={id} name={holder} permission={permission} />
          )}
        </li>
      ))}
    </ul>
  );
}
