// A change that an agent proposes to a skill, a prompt template or the project context.
import { type Answer, post } from "../api.js";
import { sentence } from "../format.js";
import { useAction, useRoute } from "../live.js";
import { Answered, Decision, PartialDiff } from "../parts/decision.js";
import { Await, Badge, Card, Facts, Problem, type Tone } from "../parts/layout.js";
import { Listing, unifiedLines } from "../parts/listing.js";
import { FindingList, formatPermission, PermissionList, RiskBadge } from "../parts/skill-status.js";
import { Block, Code, Digest, Path, Text } from "../parts/text.js";

type Details = Answer<"proposal">;

const SCOPE =
  "A yes tries any examples that had to wait, applies exactly this change, and approves its permissions.";

const among = (items: Details["permissions"]["held"], spelled: string) =>
  items.map(formatPermission).includes(spelled);

function stateOf(
  { rejected, added, unapproved, held }: Details["permissions"],
  item: string,
): [string, Tone] {
  if (among(rejected, item)) return ["Rejected before", "bad"];
  if (among(added, item)) return ["New", "warn"];
  if (among(unapproved, item)) return ["Not yet approved", "warn"];
  return among(held, item) ? ["As before", "plain"] : ["Dropped", "good"];
}

function Proposed({ of }: { of: Details }) {
  const { permissions, words, findings, why, reason, files, copy } = of;
  return (
    <>
      <Card
        padded
        title={<Text>{of.target}</Text>}
        aside={<Badge tone="info">Proposed {of.replaces ? "change" : of.kind}</Badge>}
      >
        <Facts
          of={{
            Risk: <RiskBadge of={of.tier} />,
            "Proposed by": of.agent && <Text>{of.agent}</Text>,
            Examples: sentence(of.trial.status),
            Digest: <Digest of={of.digest} />,
            "Goes to": of.path && <Path>{of.path}</Path>,
          }}
        />
        <Block whole title="Why it waits">
          {[of.note, ...why].join("\n")}
        </Block>
        {reason && (
          <Block whole title="What the agent says">
            {reason}
          </Block>
        )}
      </Card>
      {of.kind !== "context" && (
        <Card title="Permissions">
          <PermissionList
            items={[
              ...permissions.held,
              ...permissions.dropped.filter((item) => !among(permissions.held, formatPermission(item))),
            ]}
            offers={[]}
            words={words}
            stateOf={(item) => stateOf(permissions, formatPermission(item))}
          />
        </Card>
      )}
      {findings.length > 0 && (
        <Card title="Findings">
          <FindingList of={findings} />
        </Card>
      )}
      <Card padded title="Changes">
        {files.length > 0 && (
          <Block whole>{files.map(({ kind, path }) => `${kind} ${path}`).join("\n")}</Block>
        )}
        <div className="file">
          <Listing lines={unifiedLines(of.diff)} />
        </div>
        {copy && (
          <p className="muted">
            The whole of it is in <Code>{copy}</Code>
          </p>
        )}
      </Card>
    </>
  );
}

export function ProposalView({ id, next }: { id: string; next?: string }) {
  const loaded = useRoute("proposal", { id });
  const { run, result, failure, isBusy } = useAction<boolean>();
  const isOpen = ["waiting", "queued"].includes(loaded.data?.status ?? "waiting");
  if (result !== undefined || (!isOpen && !isBusy && !failure))
    return <Answered outcome={result} effect="The change is applied." next={next} />;
  const answer = ({ review }: Details, yes: boolean) =>
    run(() =>
      (yes ? post("approve-proposal", { id, shown: review }) : post("reject-proposal", { id })).then(
        () => yes,
      ),
    );
  return (
    <Await of={loaded}>
      {(proposal) => (
        <>
          <Proposed of={proposal} />
          {proposal.isDiffPartial && <PartialDiff command={`cordon evolve approve ${proposal.id}`} />}
          <Problem of={failure} />
          {isOpen && (
            <Decision
              scope={SCOPE}
              shown={proposal.isDiffPartial ? undefined : proposal.review}
              isBusy={isBusy}
              answer={(yes) => answer(proposal, yes)}
            />
          )}
        </>
      )}
    </Await>
  );
}
