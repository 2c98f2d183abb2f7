// One run's receipt.
import { type Answer, post } from "../api.js";
import { count, duration, plural, pretty, sentence } from "../format.js";
import { useAction, useRoute } from "../live.js";
import { Icon } from "../parts/icon.js";
import { Await, Badge, Card, FactsCard, Heading, Notice, Problem, Time, Warnings } from "../parts/layout.js";
import { Block, Code, Digest, Text } from "../parts/text.js";
import { linkTo } from "../place.js";
import { Changes } from "./changes.js";
import { StatusBadge } from "./runs.js";

type Details = Answer<"run">;

const OUTCOMES = { allowed: "good", denied: "bad", failed: "warn" } as const;

const ANSWERS = {
  once: "Allowed once",
  run: "Allowed for this run",
  always: "Always allowed",
  no: "Declined",
  none: "Not answered",
};

/** A failure's message ends in the error output, which has a place of its own. */
const failureOf = ({ kept }: Details) =>
  kept?.error && { ...kept.error, message: kept.error.message.replace(/(exited with code \d+): .*/s, "$1.") };

function Streams({ run: { action, kept, logged, status } }: { run: Details }) {
  const streams = Object.entries({
    Command: logged.command && action,
    Input: logged.input,
    Result: kept && kept.output !== null && pretty(kept.output),
    "Standard output": kept?.stdout,
    "Standard error": kept?.stderr,
  });
  return (
    <Card padded title="Input and output" aside="Shortened, with secrets and personal data redacted">
      {streams.map(
        ([title, text]) =>
          text && (
            <Block key={title} title={title}>
              {text}
            </Block>
          ),
      )}
      {!kept && (
        <p className="muted">
          {status === "started"
            ? "No end is on record. It is still running, or its host was stopped."
            : "No output is on record here. It has expired, or another machine made the run."}
        </p>
      )}
    </Card>
  );
}

function Reach({ run: { connections, logged, kept, asked } }: { run: Details }) {
  const { denials = [], permissions = [] } = logged;
  return (
    <div className="pair">
      <Card title="Connections">
        <ul className="rows">
          {connections.length === 0 && <li className="muted">It made none.</li>}
          {connections.map(({ target, request, outcome, count: times, reason, secrets }) => (
            <li key={outcome + target + request} className="row">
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
            </li>
          ))}
        </ul>
      </Card>
      <Card title="Allowed and denied">
        <ul className="rows">
          <li>
            It ran with{" "}
            {permissions.length > 0 ? <Code as="small">{permissions.join(" ")}</Code> : "the baseline only."}
          </li>
          {asked.map(({ permission, answer }, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: one host can be allowed once several times.
            <li key={index} className="row">
              <div className="grow">
                <Code>{permission}</Code>
              </div>
              <Badge tone={answer === "no" ? "bad" : "info"}>{ANSWERS[answer]}</Badge>
            </li>
          ))}
          {denials.map(({ kind, target, credential }, index) => (
            <li key={kind + target} className="row">
              <div className="grow">
                <Code>{target}</Code>
                <Text as="small">{kept?.fixes[index]}</Text>
              </div>
              <Badge tone="bad">{`Denied: ${kind}${credential ? " of credentials" : ""}`}</Badge>
            </li>
          ))}
        </ul>
      </Card>
    </div>
  );
}

const ACTIONS = {
  undo: { label: "Undo", done: "Reverted" },
  redo: { label: "Redo", done: "Applied again:" },
};

type Acted = Answer<"undo"> & { action: keyof typeof ACTIONS };

function Undone({ result: { action, changes, conflicts } }: { result: Acted }) {
  if (conflicts.length === 0)
    return (
      <Notice tone="good">
        {ACTIONS[action].done} {plural(changes.length, "change")}.
      </Notice>
    );
  return (
    <Notice tone="warn">
      Nothing was changed, because these have changed since, are in use or cannot be written:{" "}
      <Code>{conflicts.map(({ path }) => path).join(", ")}</Code>
    </Notice>
  );
}

export function RunView({ id }: { id: string }) {
  const undo = useAction<Acted>();
  return (
    <Await of={useRoute("run", { id })}>
      {(run) => {
        const { tool, exitCode, usage, sandbox, digest, project } = run.logged;
        const action = run.files?.canUndo ? "undo" : run.files?.canRedo && "redo";
        const title = [run.skill ?? "A command with no skill", tool].filter(Boolean).join(" · ");
        return (
          <>
            <Heading back="runs" title={<Text>{title}</Text>} about={<Code>{run.id}</Code>}>
              <a className="button" href={linkTo("audit", { runId: id })}>
                Its audit entries
              </a>
              {action && (
                <button
                  type="button"
                  className="button primary"
                  disabled={undo.isBusy}
                  onClick={() => undo.run(async () => ({ ...(await post(action, { id })), action }))}
                >
                  <Icon name="undo" />
                  {ACTIONS[action].label}
                </button>
              )}
            </Heading>
            {undo.result && <Undone result={undo.result} />}
            <Problem of={undo.failure} />
            <Problem of={run.problem ?? failureOf(run)} />
            <Warnings of={run.kept?.warnings} />
            <FactsCard
              of={{
                Status: <StatusBadge of={run} />,
                When: <Time of={run.time} />,
                "Exit code": exitCode,
                Took: usage && duration(usage.wallMs),
                "Peak memory": usage && `${count(usage.peakMemoryMb)} MB`,
                Sandbox:
                  sandbox && `${sandbox.backend}, level ${sandbox.level}${sandbox.warm ? ", warm" : ""}`,
                Digest: digest && <Digest of={digest} />,
                Project: project && <Code>{project}</Code>,
              }}
            />
            {run.files && <Changes id={id} files={run.files} />}
            {!run.files && run.changeCount > 0 && (
              <Notice tone="info">
                Its {plural(run.changeCount, "change")} can no longer be shown or undone here.
              </Notice>
            )}
            {digest && <Streams run={run} />}
            {digest && <Reach run={run} />}
          </>
        );
      }}
    </Await>
  );
}
