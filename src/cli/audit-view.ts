// The audit log as a table for people. `--json` and `audit export` have every detail.
import * as z from "zod";
import type { Cordon } from "../api/index.js";
import { shellWord } from "../errors.js";
import { isCollection, stringifyJson } from "../json.js";
import { clip, counted, table } from "./terminal.js";

type Entry = Awaited<ReturnType<Cordon["audit"]>>[number];

const SUMMARY_WIDTH = 100;
/** Most entries have these, which would crowd out what tells one from the next. */
const ROUTINE = ["decidedBy", "digest", "project", "root", "level"];

function describeOutcome(details: Entry["details"]): string | undefined {
  const outcome = z
    .object({
      ok: z.boolean(),
      changeCount: z.number(),
      applied: z.boolean(),
      held: z.array(z.unknown()),
      denials: z.array(z.object({ kind: z.string(), target: z.string() })),
    })
    .safeParse(details).data;
  if (outcome === undefined) return undefined;
  const { ok, changeCount, applied, held, denials } = outcome;
  return [
    ok ? "succeeded" : "failed",
    ...(changeCount > 0 ? [`${counted(changeCount, "change")}${applied ? "" : " not applied"}`] : []),
    ...(held.length > 0 ? ["some held back"] : []),
    ...denials.map(({ kind, target }) => `denied ${kind} ${target}`),
  ].join("; ");
}

function describeValue(name: string, value: unknown): string {
  if (Array.isArray(value) && value.every((item) => typeof item === "string"))
    return name === "command" ? value.map(shellWord).join(" ") : value.join(", ");
  return isCollection(value) ? stringifyJson(value) : String(value ?? "");
}

function describeDetails({ event, details }: Entry): string {
  const outcome = event === "execution_completed" ? describeOutcome(details) : undefined;
  const facts = Object.entries(details)
    .filter(([name]) => !ROUTINE.includes(name))
    .map(([name, value]) => [name, describeValue(name, value)])
    .filter(([, text]) => text !== "")
    // A long list of permissions would otherwise push a yes or a no off the line.
    .toSorted(([a], [b]) => Number(a === "permissions") - Number(b === "permissions"));
  return outcome ?? facts.map((fact) => fact.join(": ")).join("; ");
}

export function auditLines(entries: Entry[], withHeading: boolean): string[] {
  const rows = entries.map((entry) => [
    ...[entry.time, entry.event],
    ...[entry.skill, entry.runId, entry.agent, entry.task].map((name) => name ?? "-"),
    clip(describeDetails(entry), SUMMARY_WIDTH),
  ]);
  return table([
    ...(withHeading ? [["TIME", "EVENT", "SKILL", "RUN", "AGENT", "TASK", "DETAILS"]] : []),
    ...rows,
  ]);
}
