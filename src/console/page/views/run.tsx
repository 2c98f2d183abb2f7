// One run's receipt.
import { useState } from "react";
import type { Answer } from "../api.js";
import { count, duration, plural, pretty, sentence, spendingText } from "../format.js";
import { useRoute } from "../live.js";
import { Connections } from "../parts/connections.js";
import { Await, Badge, Card, FactsCard, Heading, Notice, Problem, Time, Warnings } from "../parts/layout.js";
import { addresses, Stop, Written } from "../parts/live-run.js";
import { Block, Code, Digest, Text } from "../parts/text.js";
import { linkTo } from "../place.js";
import { useServerStatus } from "../polling.js";
import { type Acted, ChangeActions, Outcome } from "./change-actions.js";
import { Changes } from "./changes.js";
import { StatusBadge } from "./runs.js";

type Details = Answer<"run">;

const ANSWERS = {
  once: "Allowed once",
  run: "Allowed for this run",
  always: "Always allowed",
  no: "Declined",
  none: "Not answered",
};

function failureOf({ kept, files, logged }: Details) {
  const error = kept?.error;
  if (!error) return undefined;
  const wasHeld = logged.error === "PROTECTED_PATH" && logged.exitCode === 0 && Boolean(logged.held?.length);
  if (wasHeld && !files?.canDrop) return { ...error, fix: "Nothing waits for you any more." };
  // The message ends in the error output, which has a place of its own.
  return { ...error, message: error.message.replace(/(exited with code \d+): .*/s, "$1.") };
}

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
          {logged.agent
            ? "An agent's output is not kept."
            : status === "started" || status === "running"
              ? "No end is on record. It is still running, or its host was stopped."
              : "No output is on record here. It has expired, or another machine made the run."}
        </p>
      )}
    </Card>
  );
}

function Reach({ run: { id, name, skill, connections, logged, kept, asked } }: { run: Details }) {
  const { denials = [], permissions = [] } = logged;
  return (
    <div className="pair">
      <Card title="Connections">
        <Connections id={id} holder={(skill || logged.agent) && name} of={connections} />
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

const link = (view: string, params: object, text: string | null | undefined) =>
  text && (
    <a href={linkTo(view, params)}>
      <Text>{text}</Text>
    </a>
  );

function RunFacts({ run }: { run: Details }) {
  const { skill, agent, task, swarm, approval, changeState, spending } = run;
  const { exitCode, usage, sandbox, digest, project, joined } = run.logged;
  // In another project, the same name may stand for another skill.
  const isHere = project === useServerStatus().project || project === undefined;
  const approver =
    approval && `${approval.account ?? "A person"}${approval.channel ? `, by ${approval.channel}` : ""}`;
  return (
    <FactsCard
      of={{
        Status: <StatusBadge of={run} />,
        Changes: changeState && sentence(changeState),
        When: <Time of={run.time} />,
        "Exit code": exitCode,
        Took: run.wallMs !== undefined && duration(run.wallMs),
        "Peak memory": usage && `${count(usage.peakMemoryMb)} MB`,
        Spending: spending.calls > 0 && spendingText(spending),
        Addresses: addresses(run.progress),
        Sandbox: sandbox && `${sandbox.backend}, level ${sandbox.level}${sandbox.warm ? ", warm" : ""}`,
        Digest: digest && <Digest of={digest} />,
        Skill: isHere ? link("skills", { id: skill }, skill) : skill && <Text>{skill}</Text>,
        "Approved by": link("audit", { entry: approval?.seq }, approver),
        Agent: link("runs", { agent }, agent),
        Task: link("budgets", { id: task }, task),
        Swarm: link("swarms", { id: swarm }, swarm),
        "Ran inside": link("runs", { id: joined }, joined),
        Project: link("runs", { project }, project),
      }}
    />
  );
}

export function RunView({ id }: { id: string }) {
  const [acted, setActed] = useState<Acted>();
  return (
    <Await of={useRoute("run", { id })}>
      {(run) => {
        const { name, files, progress, changeCount, changeState, ending, logged } = run;
        const title = [name, logged.tool].filter(Boolean).join(" · ");
        return (
          <>
            <Heading back="runs" title={<Text>{title}</Text>} about={<Code>{run.id}</Code>}>
              <a className="button" href={linkTo("audit", { runId: id })}>
                Its audit entries
              </a>
              {progress && <Stop id={id} name={name} />}
              {files && <ChangeActions id={id} files={files} onDone={setActed} />}
            </Heading>
            {acted && <Outcome of={acted} />}
            <Problem of={run.problem ?? failureOf(run)} />
            {ending && ending !== run.kept?.error?.message && (
              <Notice tone="info">
                <Text>{ending}</Text>
              </Notice>
            )}
            <Warnings of={run.kept?.warnings} />
            <RunFacts run={run} />
            {progress && (
              <Card title="Files written so far" aside="Diffs and Undo come when it ends">
                <Written of={progress} />
              </Card>
            )}
            {files && <Changes id={id} files={files} />}
            {!files && !progress && changeCount > 0 && changeState !== "dropped" && (
              <Notice tone="info">
                Its {plural(changeCount, "change")} can no longer be shown or undone here.
              </Notice>
            )}
            {run.action !== undefined && <Streams run={run} />}
            {run.action !== undefined && <Reach run={run} />}
          </>
        );
      }}
    </Await>
  );
}
