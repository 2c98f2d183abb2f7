// One request in full.
import { type Answer, post } from "../api.js";
import { pretty } from "../format.js";
import { useAction, useRoute } from "../live.js";
import { Answered, Decision, PartialDiff } from "../parts/decision.js";
import { Await, Badge, Card, Facts, Notice, Problem, type Tone } from "../parts/layout.js";
import { FindingItem, IntegrityBadge, PermissionList, TrustLevel } from "../parts/skill-status.js";
import { Block, Code, Digest, Message, Path, Text } from "../parts/text.js";
import { linkTo } from "../place.js";
import { Install } from "./install.js";

type Review = Answer<"request">;

function stateOf({ approved, rejected, earlier }: Review["permissions"][number]): [string, Tone] {
  if (approved) return ["Already approved", "plain"];
  if (rejected) return ["Rejected before", "bad"];
  return earlier ? ["As in an earlier version", "info"] : ["New", "warn"];
}

function Concerns({ of }: { of: Review["concerns"] }) {
  return (
    <Card title="Concerns">
      <ul className="rows">
        {of.map(({ id, text, finding, excerpt, approved, rejected }) => {
          const badge = approved ? (
            <Badge>Already approved</Badge>
          ) : (
            rejected && <Badge tone="bad">Rejected before</Badge>
          );
          if (finding) return <FindingItem key={id} of={finding} aside={badge} />;
          return (
            <li key={id} className="finding">
              <div className="row">
                <Text as="span" className="grow">
                  {id === "trust" ? `Cordon asks because of ${text}.` : text}
                </Text>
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
  const concerned = concerns.length > 0 && <Concerns of={concerns} />;
  if (install) {
    return (
      <>
        <Notice tone="info">
          <Message>{`A yes lets the agent ${action}.`}</Message>
        </Notice>
        {install.map((one) => (
          <Install key={one.path} of={one} words={words} />
        ))}
        {concerned}
      </>
    );
  }
  const title = skill?.name ?? "A command with no skill";
  return (
    <>
      <Card
        padded
        title={<Text>{title}</Text>}
        aside={skill && <a href={linkTo("skills", { id: skill.root })}>View skill</a>}
      >
        {about && (
          <Text as="p" className="muted">
            {about.description}
          </Text>
        )}
        <Facts
          of={{
            Trust: about && <TrustLevel of={about.trust} />,
            Integrity: about && <IntegrityBadge of={about} />,
            Version: about?.version && <Text>{about.version}</Text>,
            Digest: <Digest of={digest} />,
            Project: review.project && <Code>{review.project}</Code>,
            Folder: skill && <Path>{skill.root}</Path>,
          }}
        />
        <Block whole title="It wants to run">
          {action}
        </Block>
        {once && (
          <Block whole title="With this input, once">
            {pretty(once.input)}
          </Block>
        )}
      </Card>
      <Card title="Permissions">
        <PermissionList items={permissions} offers={offers} words={words} stateOf={stateOf} />
      </Card>
      {concerned}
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
      : "for what is shown, in the project that asked";
  return once
    ? `A yes lets this call through once, within 5 minutes. Any permissions shown last ${whom}.`
    : `A yes lasts ${whom}.`;
}

export function RequestView({ id, next }: { id: string; next?: string }) {
  const loaded = useRoute("request", { id });
  const { run, result, failure, isBusy } = useAction<boolean>();
  if (result !== undefined || (loaded.failure?.status === 404 && !isBusy))
    return (
      <Answered effect="Nothing has run yet. Tell the agent to try again." outcome={result} next={next} />
    );
  const answer = ({ shown }: Review, yes: boolean) =>
    run(() => (yes ? post("approve", { id, shown }) : post("reject", { id })).then(() => yes));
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
          {review.rejection && (
            <Notice tone="warn">
              <Text>{`This was rejected by ${review.rejection.account} on ${review.rejection.time.slice(0, 10)}.`}</Text>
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
          {review.isDiffPartial && <PartialDiff command={`cordon approve ${review.id}`} />}
          <Problem of={failure} />
          <Decision
            scope={scopeOf(review)}
            shown={review.outdated || review.isDiffPartial ? undefined : review.shown}
            isBusy={isBusy}
            answer={(yes) => answer(review, yes)}
          />
        </>
      )}
    </Await>
  );
}
