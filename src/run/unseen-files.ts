// What a receipt says when a hidden file mattered to a run.
import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { shellWord } from "../errors.js";
import { copiedPaths, isWithin } from "../policy/index.js";
import type { SandboxPlan } from "../sandbox/index.js";
import type { ChangeReport } from "../workspace/index.js";

const MAX_NAMED = 10;

function allowReads(reference: string | undefined, paths: string[]): string {
  const named = paths.slice(0, MAX_NAMED);
  if (reference === undefined)
    return `cordon exec ${named.map((path) => `--read ${shellWord(path)}`).join(" ")} -- …`;
  const permissions = named.map((path) => shellWord(`read=${path}`)).join(" ");
  return `cordon allow ${shellWord(reference)} ${permissions}  # then run it again`;
}

/** Puts in the command that shows the run what it missed. What was applied is undone first, so the next run starts as this one did. */
export function withReadFixes(report: ChangeReport, id: string, reference: string | undefined): ChangeReport {
  const { unseen = [], shortfall, fixes, applied, changes } = report;
  if (unseen.length === 0) return report;
  const fix = (applied && changes.length > 0 ? `cordon undo ${id} && ` : "") + allowReads(reference, unseen);
  return {
    ...report,
    shortfall: shortfall?.code === "PROTECTED_PATH" ? { ...shortfall, fix } : shortfall,
    fixes: fixes.map((each) => (each.needsRead ? { ...each, fix } : each)),
  };
}

/** Warns when the command names a folder to copy or archive, and something in it was hidden or masked. */
export function incompleteCopyWarnings(
  { command, cwd, mounts }: SandboxPlan,
  reference: string | undefined,
): string[] {
  const copied = copiedPaths(command).map((path) => resolve(cwd, path));
  if (copied.length === 0) return [];
  const missed = mounts
    .flatMap((mount) => {
      if (mount.kind !== "layer") return mount.kind === "hide" ? mount.path : [];
      const masked = mount.standIns?.flatMap(({ path, skipped }) => (skipped ? [] : path)) ?? [];
      return [...mount.hidden, ...masked].map((path) => join(mount.path, path));
    })
    .filter((path) => copied.some((folder) => isWithin(path, folder)) && existsSync(path));
  const [first] = missed;
  if (first === undefined) return [];
  const what =
    JSON.stringify(relative(cwd, first)) + (missed.length > 1 ? ` and ${missed.length - 1} more` : "");
  return [
    `The copy or archive is not complete: the run could not see ${what}. ${allowReads(reference, missed)}`,
  ];
}
