import type { Answer } from "../api.js";
import { plural } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Card, Empty, Heading, NoMatch, Table } from "../parts/layout.js";
import { IntegrityBadge, RiskBadge, TrustLevel } from "../parts/standing.js";
import { Path, Text } from "../parts/text.js";
import { linkTo, usePlace } from "../place.js";

type Row = Answer<"skills">["items"][number];

const ACCESS: Record<string, string> = {
  filesystem: "files",
  read: "files",
  write: "files",
  network: "network",
  registries: "packages",
  execute: "programs",
  env: "variables",
  secrets: "secrets",
  resource: "resources",
};

function Access({ of: { permissions, refusal } }: { of: Row }) {
  if (refusal) return <Badge tone="bad">Blocked</Badge>;
  const kinds = [...new Set(permissions.flatMap(({ key }) => ACCESS[key] ?? []))].join(", ");
  const isApproved = permissions.every(({ approved }) => approved);
  return (
    <>
      {kinds || (permissions.length > 0 ? "higher limits" : "baseline")}
      {permissions.length > 0 && <small>{isApproved ? "Approved" : "Asks before use"}</small>}
    </>
  );
}

export function Skills() {
  const { text, offset } = usePlace().params;
  return (
    <>
      <Heading title="Skills" about="Each as it is on disk now, checked as it would be before a run.">
        <SearchBox label="Search skills" />
      </Heading>
      <Await of={useRoute("skills", { text, offset })}>
        {({ items, problems, ...page }) => (
          <>
            {items.length > 0 ? (
              <Table columns={{ Skill: "", Trust: "w5", Risk: "w1", Integrity: "w2", Permissions: "w4" }}>
                {items.map((skill) => (
                  <tr key={skill.path}>
                    <td>
                      <a data-row className="cover" href={linkTo("skills", { id: skill.path })}>
                        <Text>{skill.name}</Text>
                      </a>
                      <small className="clip">
                        <Text>{skill.description}</Text>
                      </small>
                    </td>
                    <td>
                      <TrustLevel of={skill.trust} />
                    </td>
                    <td>
                      <RiskBadge of={skill.risk} />
                    </td>
                    <td>
                      <IntegrityBadge of={skill} />
                    </td>
                    <td>
                      <Access of={skill} />
                    </td>
                  </tr>
                ))}
              </Table>
            ) : text ? (
              <NoMatch />
            ) : (
              <Empty icon="skills" title="No skills yet" command="cordon add anthropics/skills --skill pdf">
                Skills in this project and in your home folder are listed here. To install one:
              </Empty>
            )}
            <Pager of={page} />
            {problems.length > 0 && (
              <Card title="Could not be loaded" aside={plural(problems.length, "problem")}>
                <ul className="rows">
                  {problems.map(({ file, message }) => (
                    <li key={file + message}>
                      <Text>{message}</Text>
                      <small>
                        <Path>{file}</Path>
                      </small>
                    </li>
                  ))}
                </ul>
              </Card>
            )}
          </>
        )}
      </Await>
    </>
  );
}
