import { count, shortDigest } from "../format.js";
import { useRoute } from "../live.js";
import { Await, Card, Facts, Heading, Notice, Problem } from "../parts/layout.js";
import {
  Finding,
  IntegrityBadge,
  Permissions,
  RiskBadge,
  signatureText,
  TrustLevel,
} from "../parts/standing.js";
import { Block, Code, Path, Text } from "../parts/text.js";
import { linkTo } from "../place.js";

const firstOf = (shown: number, all: number, unit = "") =>
  shown < all && `The first ${count(shown)} of ${count(all)} ${unit}`;

export function Skill({ id }: { id: string }) {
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
          </Heading>
          <Problem of={skill.refusal} />
          {skill.warnings.map((warning) => (
            <Notice key={warning} tone="warn">
              <Text>{warning}</Text>
            </Notice>
          ))}
          <div className="card body">
            <Facts
              of={{
                Trust: <TrustLevel of={skill.trust} />,
                Risk: <RiskBadge of={skill.risk} />,
                Integrity: <IntegrityBadge of={skill} />,
                Signature: <Text>{signatureText(skill.signature)}</Text>,
                Version: skill.version && <Text>{skill.version}</Text>,
                Digest: <code title={skill.digest}>{shortDigest(skill.digest)}</code>,
                Folder: <Path>{skill.path}</Path>,
                Source: skill.source && skill.source !== skill.path && <Code>{skill.source}</Code>,
              }}
            />
          </div>
          <Card title="Permissions" aside="The most that any of its runs asks for">
            <Permissions
              offers={skill.offers}
              items={skill.permissions}
              words={words}
              stateOf={({ approved }) => (approved ? ["Approved", "good"] : ["Asks before use", "warn"])}
            />
          </Card>
          <Card title="Findings" aside={firstOf(findings.length, skill.findingCount)}>
            <ul className="rows">
              {findings.length === 0 && <li className="muted">The scan found nothing.</li>}
              {findings.map((finding) => (
                <Finding key={finding.file + finding.id} of={finding} />
              ))}
            </ul>
          </Card>
          {tools.length > 0 && (
            <Card title="Tools" aside={firstOf(tools.length, skill.toolCount)}>
              <ul className="rows">
                {tools.map((tool) => (
                  <li key={tool.name}>
                    <Code>{tool.name}</Code>
                    <small>
                      <Text>{tool.description}</Text>
                    </small>
                  </li>
                ))}
              </ul>
            </Card>
          )}
          {instructions.trim() && (
            <Card
              title="Instructions"
              aside={firstOf(instructions.length, skill.instructionLength, "characters")}
            >
              <div className="body">
                <Block>{instructions.replaceAll("\r\n", "\n").trim()}</Block>
              </div>
            </Card>
          )}
        </>
      )}
    </Await>
  );
}
