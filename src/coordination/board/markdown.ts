// `swarm-blackboard.md`: one JSON entry under each heading.

import { jsonEscape } from "../../audit/index.js";
import { stringifyJson } from "../../json.js";
import type { BoardEntry } from "./entries.js";

const ENTRIES_HEADING = "## Knowledge Cache";
const TASKS_TABLE = [
  "| TaskID | Agent | Status | Started | Description |",
  "|--------|-------|--------|---------|-------------|",
];

/** No line of JSON can start a heading. Escaping the rest keeps HTML, images and odd line ends out too. */
const inert = (entry: BoardEntry): string =>
  stringifyJson(entry, 2).replace(
    /[<\u007f-\u009f\u2028-\u202e\u2066-\u2069]|!(?=\[)|(?<=\])\(/g,
    jsonEscape,
  );

/** The entry holds the key itself, so its heading can do without the characters that make markup. */
export const headingFor = (key: string): string => key.replace(/[<[]/g, "\\$&");

export function boardMarkdown(entries: BoardEntry[], updated: string): string {
  return [
    ...[
      "# Swarm Blackboard",
      `Last Updated: ${updated}`,
      "",
      "## Active Tasks",
      ...TASKS_TABLE,
      "",
      ENTRIES_HEADING,
    ],
    ...entries.flatMap((entry) => [`### ${headingFor(entry.key)}`, inert(entry), ""]),
    ...["## Coordination Signals", "", "## Execution History", ""],
  ].join("\n");
}

interface ParsedBoard {
  sections: { heading: string; line: number; body: string }[];
  /** The first line, if any, that says something and belongs to no entry. */
  strayLine?: number;
}

/** Undefined when the text is no blackboard. */
export function parseBoard(text: string): ParsedBoard | undefined {
  const lines = text.split(/\r\n?|\n/).map((line) => line.trimEnd());
  if (!lines.includes(ENTRIES_HEADING)) return undefined;
  const board: ParsedBoard = { sections: [] };
  let inEntries = false;
  let section: ParsedBoard["sections"][number] | undefined;
  for (const [index, line] of lines.entries()) {
    if (/^##? /.test(line)) [inEntries, section] = [line === ENTRIES_HEADING, undefined];
    else if (inEntries && line.startsWith("### ")) {
      section = { heading: line.slice(4).trim(), line: index + 1, body: "" };
      board.sections.push(section);
    } else if (/^(<!--.*-->|```(json)?|Last Updated: .*)?$/.test(line) || TASKS_TABLE.includes(line))
      continue;
    else if (section) section.body += `${line}\n`;
    else board.strayLine ??= index + 1;
  }
  return board;
}
