import { formatDollars, type Receipt } from "../api/index.js";
import { withSkillName } from "./advice.js";
import { counted, duration, inline, leftOut, paint, table } from "./terminal.js";

const MAX_LISTED = 20;
/** More changes than this in one of `BULK`'s folders take one line, and so do more commands that accept a change. */
const MAX_UNFOLDED = 3;
/** The outermost folder of a path that a tool fills, and whose files a person does not read one by one. */
const BULK = /^(.*?\/)??(\.git|node_modules|\.venv|venv|site-packages|__pycache__)\//s;

const REASONS = {
  protected: "protected",
  link: "a link out of the workspace or to a protected path",
  hidden: "the run could not see it",
  conflict: "changed by someone else meanwhile",
  together: "belongs with another held change",
  busy: "another program is writing it",
  unwritable: "cannot be written",
};

const ANSWERS = {
  once: "allowed once",
  run: "allowed for this run",
  always: "always allowed",
  no: "declined",
  none: "not answered",
};

function listed(heading: string, rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const shown = table(rows.slice(0, MAX_LISTED), "  ");
  return [heading, ...shown, ...leftOut(rows.length - shown.length, "  ")];
}

function remarkOn({ keptAt, reason, review }: Receipt["changes"][number]): string {
  if (keptAt) return `(kept at ${keptAt})`;
  if (reason) return `(${REASONS[reason]})`;
  return review ? "(your tools may run this: review it)" : "";
}

export function changeLines(heading: string, changes: Receipt["changes"]): string[] {
  // What the host may later run comes first, so that a long list cannot bury it.
  const sorted = changes.toSorted((a, b) => Number(b.review ?? 0) - Number(a.review ?? 0));
  const groups = new Map<unknown, Receipt["changes"]>();
  for (const change of sorted) {
    // A change that waits for the person's yes is always named.
    const folder = (change.reason ?? "conflict") === "conflict" && BULK.exec(change.path)?.[0];
    const key = folder ? `${folder}\0${remarkOn(change)}` : change;
    const group = groups.get(key) ?? [];
    group.push(change);
    groups.set(key, group);
  }
  const rows = [...groups.values()].flatMap((group) => {
    const [first] = group;
    if (first === undefined || group.length <= MAX_UNFOLDED)
      return group.map((change) => [change.kind, change.path, remarkOn(change)]);
    const kind = group.every((change) => change.kind === first.kind) ? first.kind : "modified";
    return [[kind, `${BULK.exec(first.path)?.[0]} (${counted(group.length, "file")})`, remarkOn(first)]];
  });
  return listed(heading, rows);
}

/** Each held change is also a denial, whose fix differs only by the path. */
function denialLines({ id, held, denials }: Receipt): string[] {
  const paths = new Set(held.map(({ path }) => path));
  const accepting = denials.filter(
    ({ target, fix }) => paths.has(target) && fix.startsWith(`cordon apply ${id} `),
  );
  const folded = accepting.length > MAX_UNFOLDED ? accepting : [];
  return [
    ...denials
      .filter((denial) => !folded.includes(denial))
      .flatMap(({ kind, target, fix, guess, credential }) => [
        credential
          ? `${paint("red", `Denied ${kind} of credentials`)}: ${inline(target)}`
          : `${paint("yellow", guess ? "Probably denied" : "Denied")} ${kind}: ${inline(target)}${guess ? " (its code reads it)" : ""}`,
        `  ${inline(withSkillName(fix))}`,
      ]),
    ...folded.slice(0, 1).map(({ fix }) => `Accept a held change by its path, as in: ${inline(fix)}`),
  ];
}

/** Denied connections are left to the denials, which say how to allow them. */
function connectionLines(connections: Receipt["connections"]): string[] {
  const rows = connections
    .filter(({ outcome }) => outcome !== "denied")
    .map(({ target, count, secrets, reason }) => [
      target,
      `${count}×`,
      reason ? `failed: ${reason}` : secrets ? `with ${secrets.join(", ")}` : "",
    ]);
  return listed("Connections:", rows);
}

function servingLines({ joined, serving, ...own }: Receipt): string[] {
  const id = joined ?? own.id;
  if (serving === undefined) return [];
  const ports = serving.ports.map(({ port, url }) => `  port ${port} is at ${url}`);
  return [`Still running (cordon logs ${id}, cordon stop ${id})${ports.length > 0 ? ":" : "."}`, ...ports];
}

export function modelChargeLine({
  calls,
  tokens,
  costUsd,
  unpricedCalls,
  taskId,
}: NonNullable<Receipt["models"]>): string {
  const cost = unpricedCalls < calls ? ` and cost ${formatDollars(costUsd)}` : "";
  const payer = taskId === undefined ? "" : `, charged to the task ${taskId}`;
  const unpriced = unpricedCalls > 0 ? ` No price is known for ${counted(unpricedCalls, "call")}.` : "";
  return inline(
    `${counted(calls, "model call")} used ${counted(tokens, "token")}${cost}${payer}.${unpriced}`,
  );
}

function outcomeLine({ id, ok, serving, usage, sandbox }: Receipt): string {
  const outcome = `Run ${id} ${ok ? (serving ? "started" : "succeeded") : "failed"} after ${duration(usage.wallMs)}`;
  if (sandbox.backend === "openapi") return `${outcome} (an API request).`;
  const weaker = sandbox.level < 3 ? `, at the weaker sandbox level ${sandbox.level}` : "";
  const remark = sandbox.backend === "none" ? " (no sandbox)" : weaker;
  return `${outcome} and used ${usage.peakMemoryMb} MB of memory${remark}.`;
}

export function receiptLines(receipt: Receipt): string[] {
  const { id, applied } = receipt;
  return [
    ...changeLines(
      applied ? `Changed (cordon undo ${receipt.joined ?? id}):` : `Not applied (cordon apply ${id}):`,
      receipt.changes,
    ),
    ...changeLines("Held back:", receipt.held),
    ...changeLines("Not applied, in the skill's own folder:", receipt.discarded),
    ...listed(
      "Asked during the run:",
      (receipt.asked ?? []).map(({ permission, answer }) => [permission, ANSWERS[answer]]),
    ),
    ...connectionLines(receipt.connections),
    ...servingLines(receipt),
    ...denialLines(receipt),
    ...(receipt.grants ?? []).map(({ resource, enforced, passed_to_tool: passed }) =>
      inline(
        `Grant for ${resource}. Enforced: ${enforced.join(", ") || "none"}. Passed to the tool: ${passed.join(", ") || "none"}.`,
      ),
    ),
    ...(receipt.charge
      ? [inline(`Charged ${receipt.charge.tokens} tokens to the task ${receipt.charge.taskId}.`)]
      : []),
    ...(receipt.models ? [modelChargeLine(receipt.models)] : []),
    paint("dim", outcomeLine(receipt)),
  ];
}
