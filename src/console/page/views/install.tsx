// One skill of a request to install or update.
import type { Answer } from "../api.js";
import { Badge, Card, Facts } from "../parts/layout.js";
import { Listing, unifiedLines } from "../parts/listing.js";
import {
  FindingList,
  formatPermission,
  PermissionList,
  RiskBadge,
  signatureText,
  TrustLevel,
} from "../parts/skill-status.js";
import { Block, Code, Digest, Path, Text } from "../parts/text.js";

type Review = Answer<"request">;

export function Install({
  of,
  words,
}: {
  of: NonNullable<Review["install"]>[number];
  words: Review["words"];
}) {
  const { name, version, description, change, permissions, offers, findings } = of;
  const lists = {
    "New in this version": change?.grown,
    "Gone in this version": change?.dropped,
    "Changed files": change?.files.map(({ kind, path }) => `${kind} ${path}`),
    Packages: of.packages,
    Notes: of.notes,
  };
  const isNew = (spelled: string) => !change || change.grown.includes(`permission ${spelled}`);
  return (
    <Card
      title={<Text>{`${name} ${version ?? ""}`}</Text>}
      aside={
        <Badge tone="info">{change ? "Update" : of.linked ? "Linked from another skill" : "New skill"}</Badge>
      }
    >
      <div className="body stack">
        <Text as="p" className="muted">
          {description}
        </Text>
        <Facts
          of={{
            Trust: <TrustLevel of={of.trust} />,
            Risk: <RiskBadge of={of.risk} />,
            Signature: <Text>{signatureText(of.signature)}</Text>,
            Digest: <Digest of={of.digest} />,
            Source: <Code>{of.source}</Code>,
            Replaces: change && change.from !== of.source && <Code>{change.from}</Code>,
            "Goes to": <Path>{of.path}</Path>,
          }}
        />
        {Object.entries(lists).map(
          ([title, lines = []]) =>
            lines.length > 0 && (
              <Block key={title} whole title={title}>
                {lines.join("\n")}
              </Block>
            ),
        )}
        {change?.diff && (
          <div className="file">
            <Listing lines={unifiedLines(change.diff)} />
          </div>
        )}
      </div>
      <PermissionList
        offers={offers}
        items={permissions}
        words={words}
        stateOf={(item) => (isNew(formatPermission(item)) ? ["New", "warn"] : ["As before", "plain"])}
      />
      {findings.length > 0 && <FindingList of={findings} />}
    </Card>
  );
}
