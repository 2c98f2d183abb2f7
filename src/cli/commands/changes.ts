import type { Command } from "commander";
import { type Cordon, explainObstacles, obstacleFix } from "../../api/index.js";
import type { ErrorReport } from "../../errors.js";
import { withStep } from "../../steps.js";
import { define, openHere, report } from "../define.js";
import { Progress } from "../progress.js";
import { changeLines } from "../receipt-view.js";
import { print, warn } from "../terminal.js";

type Action = "apply" | "undo" | "redo";
type Result = Awaited<ReturnType<Cordon["undo"]>>;
type Flags = { force?: boolean; all?: boolean; skipConflicts?: boolean };

const OPPOSITE = { undo: "redo", redo: "undo" };
const DONE = { apply: "Applied", undo: "Took back these changes", redo: "Applied again" };

/** Force passes every conflict but one: objects that a later commit may need are never removed. */
const NO_UNDO =
  "No undo is possible, since later work in git may need what this run added. Take its commit back with `git revert COMMIT`; `git log` lists them. If only later runs changed the repository, undo those first.";

function fixFor(action: Action, id: string, reason: string | undefined, { force }: Flags): string {
  if (reason === "conflict" && force && action !== "undo") return `cordon apply ${id} --skip-conflicts`;
  if (reason === undefined) return `cordon apply ${id} --all`;
  if (reason === "conflict" && action !== "apply")
    return `cordon ${action} ${id} --force  # overwrites the later edits, and cordon ${OPPOSITE[action]} brings them back; --skip-conflicts leaves them`;
  if (action === "apply")
    return obstacleFix(id, reason === "busy" || reason === "conflict" ? reason : "unwritable");
  return `cordon ${action} ${id}  # once ${reason === "busy" ? "the program has closed it" : "it can be written"}`;
}

function reportChanges(action: Action, result: Result, flags: Flags): void {
  const { id, changes, conflicts } = result;
  const obstacle = explainObstacles(conflicts);
  const outcome = changes.length > 0 ? "Some changes are still waiting" : "Nothing was changed";
  const error: ErrorReport = {
    code: "CONFLICT",
    message: `${outcome}: ${obstacle?.text ?? "they are held back"}.`,
    fix: result.irreversible ? NO_UNDO : fixFor(action, id, obstacle?.reason, flags),
  };
  const lines = [
    ...changeLines(`${DONE[action]} (run ${id}):`, changes),
    ...changeLines("Left alone:", conflicts),
  ];
  const forPeople = (): void => print(...(lines.length > 0 ? lines : ["Nothing to do."]));
  const isAsAsked = conflicts.length === 0 || (flags.skipConflicts && changes.length > 0);
  warn(result.warnings ?? []);
  report(result, forPeople, isAsAsked ? undefined : error);
}

export function addChangeCommands(program: Command): void {
  define(program, "apply <run> [paths...]", "apply changes that are waiting or were held back", [
    "cordon apply mjl2k0aa-3f9c1b",
    "cordon apply mjl2k0aa-3f9c1b .github/workflows/test.yml",
  ])
    .option("--all", "also accept every change that was held back")
    .option("--force", "overwrite a file that has changed since, or was hidden; `cordon undo` brings it back")
    .option("--skip-conflicts", "leave out what stands in the way, and apply the rest")
    .action(async (run: string, paths: string[], flags: Flags) => {
      await using cordon = await openHere();
      using _ = new Progress();
      reportChanges("apply", await cordon.apply(run, { ...flags, paths }), flags);
    });

  const summaries = {
    undo: "take back the changes that a run made to your files",
    redo: "bring back the changes of a run that you undid",
  };
  for (const action of ["undo", "redo"] as const) {
    define(program, `${action} [run]`, summaries[action], [`cordon ${action}`])
      .option(
        "--force",
        `overwrite a file that has changed since; \`cordon ${OPPOSITE[action]}\` brings it back`,
      )
      .option("--skip-conflicts", "leave out what stands in the way, and do the rest")
      .action(async (run: string | undefined, flags: Flags) => {
        await using cordon = await openHere();
        using _ = new Progress();
        reportChanges(action, await cordon[action](run, flags), flags);
      });
  }

  define(program, "clean [run]", "free the disk space that undo uses in this project", ["cordon clean"])
    .option("--everywhere", "for every project")
    .option("--waiting", "also remove work that has not been applied")
    .action(async (run: string | undefined, flags: { everywhere?: boolean; waiting?: boolean }) => {
      await using cordon = await openHere();
      using _ = new Progress();
      const result = await withStep("Removing what undo stored", () => cordon.clean({ ...flags, run }));
      const { removed, waiting, freedBytes } = result;
      const kept =
        waiting.length > 0 ? [`Kept, since their work has not been applied: ${waiting.join(" ")}`] : [];
      report(result, () =>
        print(`Runs removed: ${removed.length} (${Math.ceil(freedBytes / 2 ** 20)} MB).`, ...kept),
      );
    });
}
