// What is shown of an agent or a server that is up, on the first page and on its own.
import { type Answer, post } from "../api.js";
import { count } from "../format.js";
import { Confirm } from "./confirm.js";
import { Badge } from "./layout.js";
import { Code } from "./text.js";

type Progress = NonNullable<Answer<"run">["progress"]>;

export const Stop = ({ id, name }: { id: string; name: string }) => (
  <Confirm label="Stop" question={`Stop ${name}?`} act={() => post("stop", { id })}>
    <p>It gets 2 seconds to end, and is then killed. Its changes stay, and its page can undo them.</p>
  </Confirm>
);

export const addresses = (progress?: Progress) =>
  progress?.ports.length ? <Code>{progress.ports.map(({ url }) => url).join(" ")}</Code> : undefined;

/** The paths that it has written, the latest first, up to `limit`. */
export function Written({ of: { written, writtenCount, held }, limit }: { of: Progress; limit?: number }) {
  const shown = written.slice(0, limit);
  return (
    <ul className="rows paths">
      {held.map((path) => (
        <li key={path} className="row">
          <Code as="span" className="grow">
            {path}
          </Code>
          <Badge tone="warn">Held back</Badge>
        </li>
      ))}
      {shown.map((path) => (
        <li key={path}>
          <Code>{path}</Code>
        </li>
      ))}
      {writtenCount > shown.length && (
        <li className="muted">and {count(writtenCount - shown.length)} more</li>
      )}
      {writtenCount + held.length === 0 && <li className="muted">It has written no file.</li>}
    </ul>
  );
}
