// Numbered lines: a skill's code around a finding, and a diff.
import type { Answer } from "../api.js";
import { Code } from "./text.js";

interface Line {
  numbers: (number | "")[];
  text: string;
  kind?: "added" | "removed" | "flagged" | "noted" | "gap";
}

const SIGNS = { added: "+", removed: "−", flagged: "›", noted: "›", gap: "" };
const KINDS: Record<string, Line["kind"]> = { "+": "added", "-": "removed", "\\": "gap", "@": "gap" };

export const Listing = ({ lines }: { lines: Line[] }) => (
  <div className="listing">
    {lines.map(({ numbers, text, kind }, index) => (
      // biome-ignore lint/suspicious/noArrayIndexKey: lines have no identity but their place.
      <div key={index} className={kind}>
        {numbers.map((number, side) => (
          <span key={side ? "new" : "old"} className="number">
            {number}
          </span>
        ))}
        <span className="sign">{kind && SIGNS[kind]}</span>
        <Code>{text}</Code>
      </div>
    ))}
  </div>
);

export function hunkLines(hunks: Answer<"diff">["hunks"]): Line[] {
  // Where every line ends in a carriage return, that is only how the file ends its lines.
  const isCrlf = hunks.every(({ lines }) => lines.every((line) => /^\\|\r$/.test(line)));
  return hunks.flatMap(({ oldStart, newStart, lines }, index): Line[] => {
    let [old, now] = [oldStart, newStart];
    const numbered = lines.map((line): Line => {
      const kind = KINDS[line.charAt(0)];
      const isOld = kind === undefined || kind === "removed";
      const isNew = kind === undefined || kind === "added";
      const text = isCrlf ? line.slice(1).replace(/\r$/, "") : line.slice(1);
      return { kind, text, numbers: [isOld ? old++ : "", isNew ? now++ : ""] };
    });
    return index > 0 ? [{ kind: "gap", text: "⋯", numbers: ["", ""] }, ...numbered] : numbered;
  });
}

export const unifiedLines = (diff: string): Line[] =>
  diff.split("\n").map((line) => {
    if (line.startsWith('--- "')) return { kind: "noted", numbers: [], text: line.slice(4) };
    const kind = KINDS[line.charAt(0)];
    return { kind, numbers: [], text: /^[-+ ]/.test(line) ? line.slice(1) : line };
  });
