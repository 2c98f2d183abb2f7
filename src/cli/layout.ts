// The shapes that several views share.
import { table } from "./terminal.js";

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** At most `width` characters, of which the last is an ellipsis if there were more. */
export function clip(text: string, width: number): string {
  const characters = [...text.slice(0, 2 * width + 1)];
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : text;
}

/** The line that ends a list which was cut short. */
export const leftOut = (count: number, indent = ""): string[] =>
  count > 0 ? [`${indent}… and ${count} more; --json lists them all`] : [];

/** Each title beside its first line. A section with no lines is left out. */
export const sectionLines = (sections: Record<string, string[]>): string[] =>
  table(
    Object.entries(sections).flatMap(([title, lines]) =>
      lines.map((line, index) => [index === 0 ? title : "", line]),
    ),
    "  ",
  );
