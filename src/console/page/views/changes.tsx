// A run's changes to files, each with its diff.
import { useState } from "react";
import type { Answer } from "../api.js";
import { count, plural, sentence } from "../format.js";
import { useRoute } from "../live.js";
import { Await, Badge, Card } from "../parts/layout.js";
import { hunkLines, Listing } from "../parts/listing.js";
import { Code } from "../parts/text.js";

const OPEN_AT_FIRST = 5;

export type Files = NonNullable<Answer<"run">["files"]>;

const KINDS = { added: "good", modified: "info", deleted: "bad" } as const;
const STATUSES = {
  pending: "Not applied",
  held: "Held back",
  applying: "Interrupted",
  undone: "Undone",
  applied: "",
};
const UNSHOWN = {
  binary: "This is not a text file.",
  "too large": "This is too large to compare.",
  gone: "The file has changed since, and this version of it was not kept.",
};

export function Diff({ id, change }: { id: string; change: number }) {
  return (
    <Await of={useRoute("diff", { id, change })}>
      {({ hunks, unshown, redacted, mode }) => (
        <div>
          {hunks.length > 0 && <Listing lines={hunkLines(hunks)} />}
          {hunks.length === 0 && <p className="note">{unshown ? UNSHOWN[unshown] : "No lines differ."}</p>}
          {mode && (
            <p className="note">
              Its mode went from {mode.before} to {mode.after}.
            </p>
          )}
          {redacted && (
            <p className="note">The file is no longer like this, so this is from a redacted copy.</p>
          )}
        </div>
      )}
    </Await>
  );
}

function Change(props: { id: string; file: Files["changes"][number]; startsOpen: boolean }) {
  const { id, file, startsOpen } = props;
  const [isOpen, setOpen] = useState(startsOpen);
  const { path, kind, status, reason, review } = file;
  return (
    <details className="file" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary data-row className="row">
        <Code as="span" className="grow">
          {path}
        </Code>
        {review && <Badge tone="warn">Your machine may run this</Badge>}
        {STATUSES[status] && (
          <Badge tone={status === "undone" ? "plain" : "warn"}>
            {STATUSES[status]}
            {reason && `: ${reason}`}
          </Badge>
        )}
        <Badge tone={KINDS[kind]}>{sentence(kind)}</Badge>
      </summary>
      {isOpen && <Diff id={id} change={file.id} />}
    </details>
  );
}

export function Changes({ id, files: { changes, total } }: { id: string; files: Files }) {
  const shown = changes.length < total ? `The first ${count(changes.length)} of ` : "";
  return (
    <Card padded title="Changes" aside={shown + plural(total, "file")}>
      {changes.map((file, index) => (
        <Change key={file.id} id={id} file={file} startsOpen={index < OPEN_AT_FIRST} />
      ))}
    </Card>
  );
}
