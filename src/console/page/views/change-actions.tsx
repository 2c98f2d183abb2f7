// Undoing, redoing, applying and dropping a run's changes. Each lists what it will do before it asks.
import { type Answer, post } from "../api.js";
import { count, plural } from "../format.js";
import { Confirm } from "../parts/confirm.js";
import { Notice, Warnings } from "../parts/layout.js";
import { Code } from "../parts/text.js";
import { Diff, type Files } from "./changes.js";

/** `did` says what happened to its changes. */
export type Acted = Answer<"undo"> & { did: string };

type Change = Files["changes"][number];
type Verbs = Record<Change["kind"], string>;

const FORWARD: Verbs = { added: "Add", modified: "Change", deleted: "Delete" };
const BACKWARD: Verbs = { added: "Delete", modified: "Restore", deleted: "Bring back" };
const FORGET: Verbs = { added: "Never add", modified: "Never change", deleted: "Never delete" };

const Plan = ({ of, total = of.length, verbs }: { of: Change[]; total?: number; verbs: Verbs }) => (
  <ul className="rows paths card">
    {of.map(({ id, kind, path }) => (
      <li key={id}>
        {verbs[kind]} <Code>{path}</Code>
      </li>
    ))}
    {total > of.length && <li className="muted">and {count(total - of.length)} more</li>}
    {total === 0 && <li className="muted">The changes are too many to list.</li>}
  </ul>
);

export function ChangeActions({
  id,
  files,
  onDone,
}: {
  id: string;
  files: Files;
  onDone(result: Acted): void;
}) {
  const { changes, counts, shown } = files;
  const having = (...statuses: Change["status"][]) =>
    changes.filter(({ status }) => statuses.includes(status));
  const waiting = having("pending", "held");
  const common = (did: string) => ({ shown, onDone: (result: Answer<"undo">) => onDone({ ...result, did }) });
  return (
    <>
      {files.canDrop && (
        <Confirm
          {...common("Dropped")}
          label="Drop"
          question="Drop the changes that are waiting?"
          act={() => post("drop", { id, shown })}
        >
          <Plan of={waiting} total={counts.waiting} verbs={FORGET} />
          <p>They cannot be brought back. Your files stay as they are.</p>
        </Confirm>
      )}
      {files.canAccept && (
        <Confirm
          {...common("Applied")}
          label="Accept"
          question="Accept what was held back?"
          act={() => post("apply", { id, shown, held: "true" })}
        >
          <p>These can change what runs on your machine, or what your agents are told. Read each.</p>
          {waiting
            .filter(({ needsYes }) => needsYes)
            .map((change) => (
              <div key={change.id} className="file">
                <p className="row">
                  <span>
                    {FORWARD[change.kind]} <Code>{change.path}</Code>
                  </span>
                </p>
                <Diff id={id} change={change.id} />
              </div>
            ))}
          {waiting.some(({ needsYes }) => !needsYes) && (
            <p>The run's other waiting changes are applied with them.</p>
          )}
        </Confirm>
      )}
      {files.canApply && (
        <Confirm
          {...common("Applied")}
          isPrimary
          label="Apply"
          question="Apply the run's changes?"
          act={() => post("apply", { id, shown })}
        >
          <Plan
            of={waiting.filter(({ needsYes, reason }) => !needsYes && reason !== "together")}
            total={files.total > changes.length ? counts.waiting : undefined}
            verbs={FORWARD}
          />
          {files.canAccept && <p>What was held back stays so.</p>}
        </Confirm>
      )}
      {files.canRedo && (
        <Confirm
          {...common("Applied again:")}
          isPrimary={!files.canUndo}
          label="Redo"
          question="Apply this run again?"
          act={() => post("redo", { id })}
        >
          <Plan of={having("undone")} total={counts.undone} verbs={FORWARD} />
        </Confirm>
      )}
      {files.canUndo && (
        <Confirm
          {...common("Reverted")}
          isPrimary={!files.canApply}
          label="Undo"
          question="Undo this run?"
          act={(form) => post("undo", { id, skipConflicts: String(form.has("skip")) })}
        >
          <Plan of={having("applied", "applying")} total={counts.applied} verbs={BACKWARD} />
          <Warnings of={files.limitsOfUndo} />
          <p>If someone else has changed any of these, nothing is done. Redo applies the run again.</p>
          <label className="row">
            <input type="checkbox" name="skip" />
            Leave such files as they are, and undo the rest
          </label>
        </Confirm>
      )}
    </>
  );
}

export const Outcome = ({ of: { did, changes, conflicts } }: { of: Acted }) => (
  <>
    {(changes.length > 0 || conflicts.length === 0) && (
      <Notice tone="good">
        {did} {plural(changes.length, "change")}.
      </Notice>
    )}
    {conflicts.length > 0 && (
      <Notice tone="warn">
        {changes.length > 0
          ? "These were left as they are: "
          : "Nothing was changed, because these have changed since, are in use or cannot be written: "}
        <Code>{conflicts.map(({ path }) => path).join(", ")}</Code>
      </Notice>
    )}
  </>
);
