// The permissions, secrets and grants that are in force, each with the way to take it back.
import { post } from "../api.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Confirm } from "../parts/confirm.js";
import { Await, Card, Heading, NoItems, Time } from "../parts/layout.js";
import { Code, Path, Text } from "../parts/text.js";
import { usePlace } from "../place.js";

function Allowances() {
  const { text, offset } = usePlace().params;
  return (
    <Await of={useRoute("allowances", { text, offset })}>
      {({ items, ...page }) =>
        items.length === 0 && (text || offset) ? (
          <NoItems isFiltered icon="access" title="Nothing is allowed" />
        ) : (
          <>
            <Card title="Permissions that you added" aside="A skill's page withdraws its approval">
              <ul className="rows">
                {items.length === 0 && <li className="muted">You have added none.</li>}
                {items.map(({ root, name, project, permission }) => (
                  <li key={`${root} ${permission}`} className="row wrap">
                    <div className="grow">
                      <Text as="strong">{name}</Text> <Code>{permission}</Code>
                      <small>
                        <Path>{project ?? root}</Path>
                      </small>
                    </div>
                    <Confirm
                      label="Revoke"
                      question={`Take ${permission} from ${name}?`}
                      act={() => post("revoke", { root, permission })}
                    >
                      <p>Its runs that are up are stopped.</p>
                    </Confirm>
                  </li>
                ))}
              </ul>
            </Card>
            <Pager of={page} />
          </>
        )
      }
    </Await>
  );
}

const Secrets = () => (
  <Await of={useRoute("secrets", {})}>
    {({ secrets, values }) => (
      <Card title="Stored secrets" aside="No value is ever shown">
        <ul className="rows">
          {secrets.length === 0 && <li className="muted">None is stored.</li>}
          {secrets.map((name) => {
            const holders = values
              .filter((one) => one.name === name)
              .flatMap(({ skills, hosts }) => [...skills, ...hosts]);
            return (
              <li key={name} className="row wrap">
                <div className="grow">
                  <Code>{name}</Code>
                  <Text as="small">{holders.length > 0 ? `For ${holders.join(", ")}` : "Not used yet"}</Text>
                </div>
                <Confirm
                  label="Remove"
                  question={`Remove the secret ${name}?`}
                  act={() => post("remove-secret", { name })}
                >
                  <p>
                    Every value of this name is deleted, and cannot be brought back. The key itself stays
                    valid at its service.
                  </p>
                </Confirm>
              </li>
            );
          })}
        </ul>
      </Card>
    )}
  </Await>
);

const Grants = () => (
  <Await of={useRoute("grants", {})}>
    {(grants) => (
      <Card title="Grants">
        <ul className="rows">
          {grants.length === 0 && <li className="muted">No agent holds one.</li>}
          {grants.map(({ token: grant, agent_id, resource_type, scope, expires_at }) => (
            <li key={grant} className="row wrap">
              <div className="grow">
                <Text as="strong">{agent_id}</Text>{" "}
                <Code>{[resource_type, scope].filter(Boolean).join(" ")}</Code>
                <small>
                  Until <Time of={expires_at} />
                </small>
              </div>
              <Confirm
                label="Revoke"
                question={`Take ${resource_type} from ${agent_id}?`}
                act={() => post("revoke-grant", { grant })}
              >
                <p>The agent can ask for a new grant.</p>
              </Confirm>
            </li>
          ))}
        </ul>
      </Card>
    )}
  </Await>
);

export const AccessView = () => (
  <>
    <Heading title="Access" about="What skills and agents have been given, and can have taken away.">
      <SearchBox label="Search permissions" />
    </Heading>
    <Allowances />
    <Secrets />
    <Grants />
  </>
);
