// The runs that are waiting at a connection to a new host. They are shown above every view, since they cannot wait long.
import { type Answer, call } from "../api.js";
import { useAction, useRoute } from "../live.js";
import { useArmed } from "../parts/decision.js";
import { Card, Facts, Problem } from "../parts/layout.js";
import { Code, Text } from "../parts/text.js";

type Question = Answer<"host-questions">[number];

const LABELS = { no: "No", once: "Once", run: "For this run", always: "Always" } as const;
const ORDER = ["no", "once", "run", "always"] as const;

function HostQuestion({ question, position }: { question: Question; position: number }) {
  const { id, described, pattern, skill, agent, action, project, choices, expires } = question;
  const { run, failure, isBusy } = useAction();
  // When a question above it closes, this one moves under the pointer.
  const isArmed = useArmed(`${id} ${position}`);
  return (
    <div role="alert">
      <Card
        title={<Text>{`Allow a connection to ${described}?`}</Text>}
        aside={`The run waits until ${new Date(expires).toLocaleTimeString()}`}
      >
        <div className="body stack">
          <Facts
            of={{
              [agent ? "Agent" : "Skill"]: <Text>{agent ?? skill?.name ?? "None"}</Text>,
              Runs: <Code>{action}</Code>,
              Project: <Code>{project}</Code>,
            }}
          />
          <Problem of={failure} />
          <div className="row wrap">
            <p className="grow muted">
              Any yes but Once adds <Code>{`network=${pattern}`}</Code>.
            </p>
            <div className="row wrap">
              {ORDER.filter((answer) => choices.includes(answer)).map((answer) => (
                <button
                  key={answer}
                  type="button"
                  className="button"
                  disabled={isBusy || (answer !== "no" && !isArmed)}
                  onClick={() => run(() => call("answer-host", { id, answer }, { method: "POST" }))}
                >
                  {LABELS[answer]}
                </button>
              ))}
            </div>
          </div>
        </div>
      </Card>
    </div>
  );
}

export function HostQuestions() {
  const { data = [] } = useRoute("host-questions", {});
  return data.map((one, position) => <HostQuestion key={one.id} question={one} position={position} />);
}
