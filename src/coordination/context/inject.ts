// The project context as Markdown for a system prompt.

import { CordonError } from "../../errors.js";
import { isCollection, stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import { injectionIn } from "../injection.js";
import { record, type Space } from "../space.js";
import { BUCKETS, type ProjectContext, REQUIRED_SECTIONS, readContext } from "./document.js";

/** @limit A project field that `context inject` takes unforced */
const MAX_PROJECT_CHARACTERS = 500;
/** @limit An entry that it takes unforced */
const MAX_ENTRY_CHARACTERS = 2000;
const MAX_NAMED_PROBLEMS = 10;

/** Every text in a value, keys included, with where it is. */
function* textsIn(value: unknown, path: string[]): Generator<{ path: string[]; text: string }> {
  if (typeof value === "string") yield { path, text: value };
  if (!isCollection(value)) return;
  for (const [key, inner] of Object.entries(value)) {
    if (!Array.isArray(value)) yield { path, text: key };
    yield* textsIn(inner, [...path, key]);
  }
}

/** On one line, so that an entry cannot start a section of its own. */
const line = (value: unknown): string =>
  (typeof value === "string" ? value : stringifyJson(value ?? "")).replace(/[\s\p{Cc}]+/gu, " ").trim();

function sectionsOf(context: ProjectContext): [heading: string, entries: string[]][] {
  const { goals = [], stack = {}, milestones, decisions = [], banned_approaches: banned = [] } = context;
  const decided = (entry: unknown) =>
    isRecord(entry) && entry.decision
      ? `**${line(entry.decision)}**${entry.rationale ? `: ${line(entry.rationale)}` : ""}`
      : line(entry);
  return [
    ["Goals", goals.map(line)],
    ["Tech Stack", Object.entries(stack).map(([part, choice]) => `**${line(part)}**: ${line(choice)}`)],
    [
      "Milestones",
      BUCKETS.flatMap((bucket) =>
        (milestones?.[bucket] ?? []).map((name) => `${line(name)} (${bucket.replace("_", " ")})`),
      ),
    ],
    ["Architecture Decisions", decisions.map(decided)],
    ["Banned Approaches", banned.map(line)],
  ];
}

function render(context: ProjectContext): string {
  const { name, version, description } = context.project ?? {};
  const item = (entry: string) => `- ${entry.replace(/^(?=[#>+-]|\* |\d+[.)] )/, "\\")}`;
  return [
    "## Project Context",
    name && `**Project:** ${line(name)}${version ? ` v${line(version)}` : ""}`,
    description && `**Description:** ${line(description)}`,
    ...sectionsOf(context).map(
      ([heading, entries]) => entries.length > 0 && [`### ${heading}`, ...entries.map(item)].join("\n"),
    ),
    `*Context last updated: ${line(context.updated_at ?? "unknown")}*\n`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function problemsOf(context: ProjectContext): Promise<string[]> {
  const problems = REQUIRED_SECTIONS.flatMap((section) =>
    context[section] ? [] : `the section ${section} is missing`,
  );
  for (const { path, text } of textsIn(context, [])) {
    const place = path.join(".").slice(0, 80) || "a section's name";
    const limit = path[0] === "project" ? MAX_PROJECT_CHARACTERS : MAX_ENTRY_CHARACTERS;
    if (Array.from(text).length > limit) {
      problems.push(`${place} is over ${limit} characters`);
      continue;
    }
    const kind = await injectionIn(text, { mayNamePractices: path[0] === "banned_approaches" });
    if (kind) problems.push(`${place} reads as prompt injection (${kind})`);
  }
  return problems;
}

export async function injectContext(space: Space, { force }: { force?: boolean }) {
  const context = await readContext(space);
  const warnings = await problemsOf(context);
  const named = warnings.slice(0, MAX_NAMED_PROBLEMS);
  if (warnings.length > 0)
    await record(space, force ? "inject_forced" : "inject_refused", { problems: named });
  if (warnings.length === 0 || force) return { markdown: render(context), warnings };
  throw new CordonError("CHECK_FAILED", `The context is not safe to put in a prompt: ${named.join("; ")}.`, {
    fix: "Read it with `cordon context show`, then drop the entry with `cordon context remove PLACE`, or pass --force.",
    details: { problems: warnings },
  });
}
