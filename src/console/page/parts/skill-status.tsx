// A skill's trust, integrity, findings and permissions, as the approvals and the skills both show them.
import type { ReactNode } from "react";
import type { Answer } from "../api.js";
import { count, plural, sentence } from "../format.js";
import { Badge, Card, type Tone } from "./layout.js";
import { Listing } from "./listing.js";
import { Code, Message, Path, Text } from "./text.js";

type Skill = Answer<"skill">;
type Item = Skill["offers"][number];

const RISKS: Record<string, Tone> = { critical: "bad", high: "bad", medium: "warn", none: "good" };
const TIERS: Record<string, Tone> = { Trusted: "good", Reviewed: "info", Community: "warn", Unknown: "bad" };
const ORIGINS = {
  declared: "Declared by the skill",
  preset: "From the tools preset",
  allowed: "Allowed by you",
};

const NOT_GRANTED: [string, Tone] = ["In its code, not granted", "plain"];

export const formatPermission = ({ key, value }: Item): string => `${key}=${value}`;

export const RiskBadge = ({ of }: { of: string }) => <Badge tone={RISKS[of]}>{sentence(of)}</Badge>;

export const TrustLevel = ({ of }: { of: { tier: string; reason?: string } }) => (
  <>
    <Badge tone={TIERS[of.tier]}>{of.tier}</Badge>
    {of.reason && <small>Because {of.reason}.</small>}
  </>
);

export function IntegrityBadge({ of }: { of: Pick<Skill, "integrity" | "signature"> }) {
  if (of.signature.state === "invalid") return <Badge tone="bad">Bad signature</Badge>;
  if (of.integrity === "changed") return <Badge tone="bad">Changed</Badge>;
  return of.integrity === "intact" ? <Badge tone="good">Matches lock</Badge> : <Badge>Not locked</Badge>;
}

/** The skills that fail against their lock. Some no longer load, and so have no page of their own. */
export const TamperedSkills = ({ of: { items, total } }: { of: Answer<"tampered"> }) =>
  total > 0 && (
    <Card
      title="Skills that do not match their lock"
      aside={(items.length < total ? `The first ${count(items.length)} of ` : "") + plural(total, "skill")}
    >
      <ul className="rows">
        {items.map(({ name, path, error }) => (
          <li key={path}>
            <Text as="strong">{name}</Text> <Path>{path}</Path>
            <p className="lines">
              <Message>{error?.message ?? ""}</Message>
            </p>
            <small>
              <Message>{error?.fix ?? ""}</Message>
            </small>
          </li>
        ))}
      </ul>
    </Card>
  );

export function signatureText({ state, signer, reason }: Skill["signature"]): string {
  if (state === "unsigned") return "Unsigned";
  if (state === "invalid") return `Invalid: ${reason}`;
  return state === "trusted" ? `Signed by ${signer}` : `Claims ${signer}, but ${reason}`;
}

export function FindingItem({ of, aside }: { of: Skill["findings"][number]; aside?: ReactNode }) {
  const { firstLine, lines } = of.code ?? { firstLine: of.line, lines: of.excerpt ? [of.excerpt] : [] };
  const kind = RISKS[of.severity] ? ("flagged" as const) : ("noted" as const);
  const numbered = lines.map((text, index) => ({
    text,
    numbers: [firstLine + index],
    kind: firstLine + index === of.line ? kind : undefined,
  }));
  return (
    <li className="finding">
      <div className="row">
        <RiskBadge of={of.severity} />
        <Text as="strong" className="grow">
          {of.message}
        </Text>
        {of.accepted ? <Badge>Accepted</Badge> : aside}
      </div>
      <div className="file">
        <div className="row">
          <Code>{`${of.file}:${of.line}`}</Code>
          <Code>{of.ruleId}</Code>
        </div>
        {lines.length > 0 && <Listing lines={numbered} />}
      </div>
      <p className="muted">
        <Message>{of.remedy}</Message>
      </p>
    </li>
  );
}

export const FindingList = ({ of }: { of: Skill["findings"] }) => (
  <ul className="rows">
    {of.length === 0 && <li className="muted">The scan found nothing.</li>}
    {of.map((finding) => (
      <FindingItem key={finding.file + finding.id} of={finding} />
    ))}
  </ul>
);

/** Limits have no wording, and share one row for each state. */
export function PermissionList<T extends Item & { origin?: keyof typeof ORIGINS }>(props: {
  items: T[];
  /** What the scan found in its code. No approval grants these. */
  offers: Item[];
  words: Skill["words"];
  stateOf(item: T): [label: string, tone: Tone];
}) {
  const { items, offers, words, stateOf } = props;
  const stated = [
    ...items.map((item) => ({ ...item, state: stateOf(item) })),
    ...offers.map((item) => ({ ...item, origin: undefined, state: NOT_GRANTED })),
  ];
  const rows = new Map<string, typeof stated>();
  for (const item of stated) {
    const key = words[formatPermission(item)] ? formatPermission(item) : item.state[0];
    rows.set(key, [...(rows.get(key) ?? []), item]);
  }
  return (
    <ul className="rows">
      {items.length === 0 && (
        <li className="muted">The baseline only: no files, network or other programs.</li>
      )}
      {[...rows].map(([key, [item, ...others]]) => {
        if (item === undefined) return null;
        const [label, tone] = item.state;
        const meaning = words[formatPermission(item)] ?? "run with higher limits";
        return (
          <li key={key} className="row">
            <div className="grow">
              <Text>{meaning.charAt(0).toUpperCase() + meaning.slice(1)}</Text>
              <small>
                <Code>{[item, ...others].map(formatPermission).join(" ")}</Code>
                {item.origin && others.length === 0 && ` · ${ORIGINS[item.origin]}`}
              </small>
            </div>
            <Badge tone={tone}>{label}</Badge>
          </li>
        );
      })}
    </ul>
  );
}
