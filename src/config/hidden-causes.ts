/** Causes that the YAML parser's message leaves out, two of which cannot be seen in an editor. */
const HIDDEN_CAUSES: [RegExp, string][] = [
  [/^ *\t/, "indent with spaces, not tabs"],
  [/^[ \w-]*:?\u00a0/, "the line has a no-break space where a plain one is needed"],
  [/^```/, "remove the Markdown code fence"],
];

export const hiddenCause = (line: string): string | undefined =>
  HIDDEN_CAUSES.find(([sign]) => sign.test(line))?.[1];

export function withHiddenCause(message: string, line = ""): string {
  const cause = hiddenCause(line);
  return cause ? `${message} (${cause})` : message;
}
