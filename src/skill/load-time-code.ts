// What Claude Code runs by itself when it loads a skill, a command or a subagent.
import { stringifyJson } from "../json.js";
import { parseMarkdown } from "./front-matter.js";
import { disablesModelInvocation } from "./skill-md.js";

/** A fenced block that opens with `!`, or !`command` at the start of a word. Both count inside other code too. */
const COMMAND = /```!\s*([\s\S]*?)```|(?<=^|\s)!`([^`]+)`/gm;

export type LoadTimeCode = ReturnType<typeof readLoadTimeCode>;

export function readLoadTimeCode(file: string) {
  const text = file.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const values = parseMarkdown(text, "", [])?.fields.values;
  // Claude Code may make sense of front matter that Cordon cannot, so then the word alone counts.
  const unread =
    values === undefined ? /^.*\bhooks\b[\s\S]*?(?=^---|(?![\s\S]))/m.exec(text)?.[0] : undefined;
  const hooks = values?.hooks ?? unread;
  return {
    name: typeof values?.name === "string" ? values.name : undefined,
    /** Run before the model sees the text, and replaced by their output. */
    commands: Array.from(text.matchAll(COMMAND), ([, fenced, inline]) =>
      (fenced ?? inline ?? "").trim(),
    ).filter(Boolean),
    /** The front matter's `hooks` as JSON, if it has any. */
    hooks: hooks === undefined ? [] : [stringifyJson(hooks)],
    /** The skills that a subagent starts with. */
    skills: [values?.skills]
      .flat()
      .flatMap((names) => (typeof names === "string" ? (names.match(/[^\s,]+/g) ?? []) : [])),
    userOnly: disablesModelInvocation(values),
  };
}
