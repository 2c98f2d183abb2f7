// The list of skills, and all that is known about one.
import { type Answer, post, type Query } from "../api.js";
import { count, plural } from "../format.js";
import { useRoute } from "../live.js";
import { Choice, Pager, SearchBox } from "../parts/browsing.js";
import { Confirm } from "../parts/confirm.js";
import {
  Await,
  Badge,
  Card,
  FactsCard,
  Heading,
  NoItems,
  Problem,
  RowLink,
  Table,
  Warnings,
} from "../parts/layout.js";
import {
  FindingList,
  IntegrityBadge,
  PermissionList,
  RiskBadge,
  signatureText,
  TamperedSkills,
  TrustLevel,
} from "../parts/skill-status.js";
import { Block, Code, Digest, Path, Text } from "../parts/text.js";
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

const RISKS = {
  "": "Any risk",
  critical: "Critical",
  high: "High",
  medium: "Medium",
  low: "Low",
  none: "No risk",
};
const INTEGRITIES = {
  "": "Any integrity",
  changed: "Changed",
  intact: "Matches lock",
  unlocked: "Not locked",
};

export function SkillsView() {
  const { text, offset, risk, integrity } = usePlace().params;
  // The server refuses a value that it does not know.
  const query = { text, offset, risk, integrity } as Query<"skills">;
  return (
    <>
      <Heading title="Skills" about="Each as it is on disk now, checked as it would be before a run." />
      <div className="row filters">
        <SearchBox label="Search skills" />
        <Choice name="risk" label="Risk" options={RISKS} />
        <Choice name="integrity" label="Integrity" options={INTEGRITIES} />
      </div>
      <Await of={useRoute("skills", query)}>
        {({ items, problems, problemCount, tampered, ...page }) => (
          <>
            {(!integrity || integrity === "changed") && <TamperedSkills of={tampered} />}
            {items.length > 0 ? (
              <Table
                rows={items}
                keyOf={({ path }) => path}
                columns={{
                  Skill: [
                    "",
                    (one) => <RowLink view="skills" id={one.path} name={one.name} about={one.description} />,
                  ],
                  Trust: ["w5", ({ trust }) => <TrustLevel of={trust} />],
                  Risk: ["w1", ({ risk }) => <RiskBadge of={risk} />],
                  Integrity: ["w2", (skill) => <IntegrityBadge of={skill} />],
                  Permissions: ["w4", (skill) => <Access of={skill} />],
                }}
              />
            ) : (
              <NoItems
                isFiltered={text || risk || integrity}
                icon="skills"
                title="No skills yet"
                command="cordon add anthropics/skills --skill pdf"
              >
                Skills in this project and in your home folder are listed here. To install one:
              </NoItems>
            )}
            <Pager of={page} />
            {problems.length > 0 && (
              <Card
                title="Could not be loaded"
                aside={firstOf(problems.length, problemCount, "problems") || plural(problemCount, "problem")}
              >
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

const firstOf = (shown: number, all: number, unit = "") =>
  shown < all && `The first ${count(shown)} of ${count(all)} ${unit}`;

export function SkillView({ id }: { id: string }) {
  return (
    <Await of={useRoute("skill", { name: id })}>
      {({ name, findings, tools, instructions, words, ...skill }) => (
        <>
          <Heading back="skills" title={<Text>{name}</Text>} about={<Text>{skill.description}</Text>}>
            <a className="button" href={linkTo("runs", { skill: name })}>
              Its runs
            </a>
            <a className="button" href={linkTo("audit", { skill: name })}>
              Its audit entries
            </a>
            <Confirm
              label="Revoke"
              question={`Withdraw all that ${name} was given?`}
              act={() => post("revoke", { root: skill.path })}
            >
              <p>
                Its approvals and the permissions that you added go, and its runs that are up are stopped.
              </p>
            </Confirm>
          </Heading>
          <Problem of={skill.refusal} />
          <Warnings of={skill.warnings} />
          <FactsCard
            of={{
              Trust: <TrustLevel of={skill.trust} />,
              Risk: <RiskBadge of={skill.risk} />,
              Integrity: <IntegrityBadge of={skill} />,
              Signature: <Text>{signatureText(skill.signature)}</Text>,
              Version: skill.version && <Text>{skill.version}</Text>,
              Digest: <Digest of={skill.digest} />,
              Folder: <Path>{skill.path}</Path>,
              Source: skill.source && skill.source !== skill.path && <Code>{skill.source}</Code>,
            }}
          />
          <Card title="Permissions" aside="The most that any of its runs asks for">
            <PermissionList
              offers={skill.offers}
              items={skill.permissions}
              words={words}
              stateOf={({ approved }) => (approved ? ["Approved", "good"] : ["Asks before use", "warn"])}
            />
          </Card>
          <Card title="Findings" aside={firstOf(findings.length, skill.findingCount)}>
            <FindingList of={findings} />
          </Card>
          {tools.length > 0 && (
            <Card title="Tools" aside={firstOf(tools.length, skill.toolCount)}>
              <ul className="rows">
                {tools.map((tool) => (
                  <li key={tool.name}>
                    <Code>{tool.name}</Code>
                    <Text as="small">{tool.description}</Text>
                  </li>
                ))}
              </ul>
            </Card>
          )}
          {instructions.trim() && (
            <Card
              padded
              title="Instructions"
              aside={firstOf(instructions.length, skill.instructionLength, "characters")}
            >
              <Block>{instructions.replaceAll("\r\n", "\n").trim()}</Block>
            </Card>
          )}
        </>
      )}
    </Await>
  );
}
