// `cordon evolve`, with the screen on which a person judges what an agent proposed.

import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { formatPermission, type Proposal } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { parseJson } from "../../json.js";
import { confirm } from "../approval-prompt.js";
import { atTerminal, define, openHere, report, wantsJson } from "../define.js";
import { block, inline, paint, print, sectionLines, table, tell } from "../terminal.js";

const statusOf = ({ status }: Proposal): string => status.replace("_", " ");
const firstLine = (text: string): string => text.split("\n", 1)[0] ?? "";
const subjectOf = ({ kind, target, replaces }: Proposal): string =>
  ({
    context: "the project context",
    prompt: `prompts of ${target}`,
    skill: `${replaces ? "skill" : "new skill"} ${target}`,
  })[kind];

const proposalLine = (proposal: Proposal): string =>
  inline(`${proposal.id} (${subjectOf(proposal)}) is ${statusOf(proposal)}: ${firstLine(proposal.note)}`);

const proposalTable = (proposals: Proposal[]): string[] =>
  table([
    ["ID", "STATUS", "RISK", "CHANGE", "NOTE"],
    ...proposals.map((one) => [one.id, statusOf(one), one.tier, subjectOf(one), firstLine(one.note)]),
  ]);

function trialLines({ trial, permissions }: Proposal): string[] {
  const results = trial.examples.map(({ name, problem }) => `${name}: ${problem ?? "passed"}`);
  if (trial.status !== "deferred") return results.length > 0 ? results : [trial.status];
  const terms = permissions.held.length > 0 ? ", with the permissions that it declares" : "";
  return [
    ...results.map((line) => `with no permissions, ${line}`),
    `approving it runs its examples first${terms}`,
  ];
}

function marked(item: string, { rejected, added, unapproved }: Proposal["permissions"]): string {
  const lists = { "rejected before": rejected, new: added, "not yet approved": unapproved };
  const [mark] = Object.entries(lists).find(([, items]) => items.map(formatPermission).includes(item)) ?? [];
  return mark ? `${item} (${mark})` : item;
}

/** The diff is never shortened here: it is what a yes applies. */
function describeProposal(
  proposal: Proposal,
  { diff, hint = true }: { diff: boolean; hint?: boolean },
): string[] {
  const { id, status, agent, reason, permissions, files, path, copy } = proposal;
  const sections: Record<string, string[]> = {
    risk: [proposal.tier, ...proposal.why],
    reason: reason || agent ? [[agent, reason].filter(Boolean).join(": ")] : [],
    "it may": permissions.held.map(formatPermission).map((item) => marked(item, permissions)),
    "gives up": permissions.dropped.map(formatPermission),
    trial: trialLines(proposal),
    path: path ? [path] : [],
    files: files.map((file) => `${file.kind} ${file.path}`),
    "in full": copy && diff ? [copy] : [],
  };
  const isOpen = status === "waiting" || status === "queued";
  return [
    paint("bold", proposalLine(proposal)),
    ...sectionLines(sections),
    ...(diff ? [block(proposal.diff, "  | ")] : []),
    ...(isOpen && hint ? [`To read and apply it: cordon evolve approve ${id}`] : []),
  ];
}

const FORMATS = `
The folder is one of:
  a skill           SKILL.md or skill.yaml, its scripts, and examples.yaml:
                      examples: [{tool: add, input: {a: 1, b: 2}, output: 3}]
  prompt templates  prompts/NAME.yaml, and a proposal.yaml that says "skill: NAME"
  context entries   a proposal.yaml that says "context: [{section: goals, add: TEXT}]"`;

async function propose(
  folder: string,
  options: { reason?: string; agent?: string; env?: string },
): Promise<void> {
  await using cordon = await openHere();
  const proposal = await cordon.evolve.propose(folder, options);
  report(proposal, () => print(...describeProposal(proposal, { diff: false })), proposal.error);
  if (proposal.status === "denied") process.exitCode = 2;
}

async function approve(id: string, { yes }: { yes?: boolean }): Promise<void> {
  await using cordon = await openHere();
  const waiting = await cordon.evolve.show(id);
  if (atTerminal() && !yes && ["waiting", "queued"].includes(waiting.status)) {
    tell(...describeProposal(waiting, { diff: true, hint: false }));
    if (!(await confirm("Apply it?"))) {
      throw new CordonError("APPROVAL_DECLINED", "Not approved. The proposal is still waiting.", {
        fix: `To drop it: cordon evolve reject ${waiting.id}`,
      });
    }
  }
  reportStep(await cordon.evolve.approve(id, waiting.review));
}

const reportStep = (proposal: Proposal): void => report(proposal, () => print(proposalLine(proposal)));

const reportList = (proposals: Proposal[], none: string): void =>
  report({ proposals }, () => print(...(proposals.length > 0 ? proposalTable(proposals) : [none])));

async function printLog(): Promise<void> {
  await using cordon = await openHere();
  if (!wantsJson()) return await pipeline(cordon.evolve.log(), process.stdout, { end: false });
  const entries: unknown[] = [];
  for await (const line of cordon.evolve.log()) entries.push(parseJson(line));
  report({ entries }, () => {});
}

export function addEvolveCommands(program: Command): void {
  const evolve = define(program, "evolve", "review the skills, prompts and context that agents write", [
    "cordon evolve propose drafts/totals",
    "cordon evolve list",
  ]);

  define(evolve, "propose <folder>", "scan and try a change, then apply it or leave it for a person", [
    'cordon evolve propose drafts/totals --reason "Handles empty files"',
  ])
    .option("--reason <text>", "why, for the person who reviews it")
    .option("--agent <name>", "who proposes it")
    .option("--env <name>", "the coordination environment whose context is meant")
    .addHelpText("after", FORMATS)
    .action(propose);

  define(evolve, "list", "list the waiting proposals, best first", ["cordon evolve list --all"])
    .option("--all", "the latest proposals, whatever became of them")
    .action(async ({ all }: { all?: boolean }) => {
      await using cordon = await openHere();
      reportList(
        await cordon.evolve.list({ all }),
        all ? "Nothing has been proposed." : "No proposal is waiting.",
      );
    });

  define(evolve, "show <id>", "show a proposal's findings, permissions, trial and diff", [
    "cordon evolve show 3f9c1b7a02de",
  ]).action(async (id: string) => {
    await using cordon = await openHere();
    report(await cordon.evolve.show(id), (proposal) => print(...describeProposal(proposal, { diff: true })));
  });

  define(evolve, "approve <id>", "apply a waiting proposal, and approve its permissions", [
    "cordon evolve approve 3f9c1b7a02de",
  ])
    .option("-y, --yes", "do not ask again at the terminal")
    .action(approve);

  const undoing = {
    reject: "drop a waiting proposal",
    rollback: "restore what an applied proposal replaced",
  };
  for (const name of ["reject", "rollback"] as const) {
    define(evolve, `${name} <id>`, undoing[name], [
      `cordon evolve ${name} 3f9c1b7a02de --reason "Rounds wrongly"`,
    ])
      .option("--reason <text>", "why, for the log")
      .action(async (id: string, { reason }: { reason?: string }) => {
        await using cordon = await openHere();
        reportStep(await cordon.evolve[name](id, reason));
      });
  }

  define(
    evolve,
    "check",
    "judge applied changes by their receipts, and apply queued ones within the budget",
    ["cordon evolve check"],
  ).action(async () => {
    await using cordon = await openHere();
    reportList(await cordon.evolve.check(), "Nothing is due.");
  });

  define(evolve, "log", "print every step, one JSON entry a line", [
    "cordon evolve log > evolution.log",
  ]).action(printLog);
}
