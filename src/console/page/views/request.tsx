// One request in full. The buttons come last, below everything that a yes covers.
import { useEffect, useState } from "react";
import { type Answer, call } from "../api.js";
import { pretty, shortDigest } from "../format.js";
import { useAction, useRoute } from "../live.js";
import { Await, Badge, Card, Empty, Facts, Notice, Problem, type Tone } from "../parts/layout.js";
import { Finding, IntegrityBadge, Permissions, TrustBadge } from "../parts/standing.js";
import { Block, Code, Text } from "../parts/text.js";
import { linkTo } from "../place.js";
import { Install } from "./install.js";

/** A click that was already on its way when the request appeared or changed is no answer to it. */
const ARMING_MS = 700;

type Review = Answer<"request">;

function stateOf({ approved, earlier }: Review["permissions"][number]): [string, Tone] {
  if (approved) return ["Already approved", "plain"];
  return earlier ? ["As in an earlier version", "info"] : ["New", "warn"];
}

function Concerns({ of }: { of: Review["concerns"] }) {
  return (
    <Card title="Concerns">
      <ul className="rows">
        {of.map(({ id, text, finding, excerpt, approved }) => {
          const badge = approved && <Badge>Already approved</Badge>;
          if (finding) return <Finding key={id} of={finding} aside={badge} />;
          return (
            <li key={id} className="finding">
              <div className="row">
                <span className="grow">
                  <Text>{text.charAt(0).toUpperCase() + text.slice(1)}</Text>
                </span>
                {badge}
              </div>
              {excerpt && <Block whole>{excerpt}</Block>}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Asked({ review }: { review: Review }) {
  const { skill, about, action, digest, permissions, offers, words, call: once, install } = review;
  const concerns = review.concerns.filter(({ id }) => id !== "install");
  const title = skill?.name ?? (install ? "An install" : "A command with no skill");
  return (
    <>
      <Card
        title={<Text>{title}</Text>}
        aside={skill && <a href={linkTo("skills", { id: skill.root })}>View skill</a>}
      >
        <div className="body stack">
          {about && (
            <p className="muted">
              <Text>{about.description}</Text>
            </p>
          )}
          <Facts
            of={{
              Trust: about && <TrustBadge of={about.trust} />,
              Integrity: about && <IntegrityBadge of={about} />,
              Version: about?.version && <Text>{about.version}</Text>,
              Digest: <code title={digest}>{shortDigest(digest)}</code>,
              Folder: skill && <Code>{skill.root}</Code>,
            }}
          />
          <div>
            <h3>It wants to run</h3>
            <Block whole>{action}</Block>
          </div>
          {once && (
            <div>
              <h3>With this input, once</h3>
              <Block whole>{pretty(once.input)}</Block>
            </div>
          )}
        </div>
      </Card>
      {install?.map((one) => (
        <Install key={one.path} of={one} words={words} />
      ))}
      {!install && (
        <Card title="Permissions">
          <Permissions offers={offers} items={permissions} words={words} stateOf={stateOf} />
        </Card>
      )}
      {concerns.length > 0 && <Concerns of={concerns} />}
    </>
  );
}

function scopeOf({ install, call: once, skill, extendsToFolder }: Review): string {
  if (install) return "A yes covers this install, and the runs of these skills with the permissions shown.";
  const folder = "for this skill's folder, through later edits, since you trust it by path";
  const whom = extendsToFolder
    ? folder
    : skill
      ? "for any run of this version of the skill"
      : "for this command";
  return once
    ? `A yes lets this call through once, within 5 minutes. The rest of it lasts ${whom}.`
    : `A yes lasts ${whom}.`;
}

function Decision({
  review,
  isBusy,
  answer,
}: {
  review: Review;
  isBusy?: boolean;
  answer(yes: boolean): void;
}) {
  const [armedFor, arm] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => arm(review.shown), ARMING_MS);
    return () => clearTimeout(timer);
  }, [review.shown]);
  const canApprove = armedFor === review.shown && !isBusy && !review.outdated;
  return (
    <div className="decision row">
      <p className="grow muted">{scopeOf(review)}</p>
      <button type="button" className="button" disabled={isBusy} onClick={() => answer(false)}>
        Reject
      </button>
      <button type="button" className="button primary" disabled={!canApprove} onClick={() => answer(true)}>
        Approve
      </button>
    </div>
  );
}

function Over({ outcome, next }: { outcome?: boolean; next?: string }) {
  const [icon, title, text] =
    outcome === undefined
      ? (["info", "No longer waiting", "This request was answered, or has expired."] as const)
      : outcome
        ? (["good", "Approved", "Nothing has run yet. Tell the agent to try again."] as const)
        : (["bad", "Rejected", "Nothing was granted."] as const);
  return (
    <div role="status">
      <Empty icon={icon} title={title}>
        {text}
        <a className="button" data-row href={next ? linkTo("approvals", { id: next }) : linkTo("runs")}>
          {next ? "Next request" : "Watch the runs"}
        </a>
      </Empty>
    </div>
  );
}

export function Request({ id, next }: { id: string; next?: string }) {
  const loaded = useRoute("request", { id });
  const { run, result, failure, isBusy } = useAction<boolean>();
  if (result !== undefined || (loaded.failure?.status === 404 && !isBusy))
    return <Over outcome={result} next={next} />;
  const answer = ({ shown }: Review, yes: boolean) =>
    run(async () => {
      await (yes
        ? call("approve", { id, shown }, { method: "POST" })
        : call("reject", { id }, { method: "POST" }));
      return yes;
    });
  return (
    <Await of={loaded}>
      {(review) => (
        <>
          {review.outdated && (
            <Notice tone="warn">
              The skill has changed or gone since it asked, so its code cannot be shown or approved. Its next
              call leaves a new request.
            </Notice>
          )}
          <Problem of={review.about?.refusal} />
          <Asked review={review} />
          {review.partlyHidden && (
            <Notice tone="warn">
              What stands behind <code>[REDACTED]</code> looked like a secret and was not stored. It could be
              anything, and a yes covers it too.
            </Notice>
          )}
          <Problem of={failure} />
          <Decision review={review} isBusy={isBusy} answer={(yes) => answer(review, yes)} />
        </>
      )}
    </Await>
  );
}
