import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { Cordon, Proposal } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { parseJson } from "../../json.js";
import { confirm } from "../approval-prompt.js";
import { atTerminal, define, report, wantsJson, withCordon } from "../define.js";
import { describeProposal, proposalLine, proposalTable } from "../proposal-view.js";
import { print, tell } from "../terminal.js";

const FORMATS = `
The folder is one of:
  a skill           SKILL.md or skill.yaml, its scripts, and examples.yaml:
                      examples: [{tool: add, input: {a: 1, b: 2}, output: 3}]
  prompt templates  prompts/NAME.yaml, and a proposal.yaml that says "skill: NAME"
  context entries   a proposal.yaml that says "context: [{section: goals, add: TEXT}]"`;

async function propose(cordon: Cordon, folder: string, command: Command): Promise<void> {
  const { reason, agent, env } = command.opts();
  const proposal = await cordon.evolve.propose(folder, { reason, agent, env });
  report(command, proposal, () => print(...describeProposal(proposal, { diff: false })), proposal.error);
  if (proposal.status === "denied") process.exitCode = 2;
}

async function approve(cordon: Cordon, id: string, command: Command): Promise<void> {
  const waiting = await cordon.evolve.show(id);
  if (atTerminal() && !command.opts().yes && ["waiting", "queued"].includes(waiting.status)) {
    tell(...describeProposal(waiting, { diff: true, hint: false }));
    if (!(await confirm("Apply it?"))) {
      throw new CordonError("APPROVAL_DECLINED", "Not approved. The proposal is still waiting.", {
        fix: `To drop it: cordon evolve reject ${waiting.id}`,
      });
    }
  }
  reportStep(command, await cordon.evolve.approve(id, waiting.review));
}

const reportStep = (command: Command, proposal: Proposal): void =>
  report(command, proposal, () => print(proposalLine(proposal)));

const reportList = (command: Command, proposals: Proposal[], none: string): void =>
  report(command, { proposals }, () => print(...(proposals.length > 0 ? proposalTable(proposals) : [none])));

async function printLog(cordon: Cordon, command: Command): Promise<void> {
  if (!wantsJson(command)) return pipeline(cordon.evolve.log(), process.stdout, { end: false });
  const entries: unknown[] = [];
  for await (const line of cordon.evolve.log()) entries.push(parseJson(line));
  report(command, { entries }, () => {});
}

export function addEvolveCommands(program: Command): void {
  const evolve = define(program, "evolve", "govern the skills, prompts and context that agents write", [
    "cordon evolve propose drafts/totals",
    "cordon evolve list",
  ]);
  const withId =
    (work: (cordon: Cordon, id: string, command: Command) => Promise<void>) =>
    (id: string, _: unknown, command: Command) =>
      withCordon((cordon) => work(cordon, id, command));

  define(evolve, "propose <folder>", "scan and try a change, then apply it or leave it for a person", [
    'cordon evolve propose drafts/totals --reason "Handles empty files"',
  ])
    .option("--reason <text>", "why, for the person who reviews it")
    .option("--agent <name>", "who proposes it")
    .option("--env <name>", "the coordination environment whose context is meant")
    .addHelpText("after", FORMATS)
    .action(withId(propose));

  define(evolve, "list", "list the waiting proposals, best first", ["cordon evolve list --all"])
    .option("--all", "the latest proposals, whatever became of them")
    .action(({ all }: { all?: boolean }, command: Command) =>
      withCordon(async (cordon) =>
        reportList(
          command,
          await cordon.evolve.list({ all }),
          all ? "Nothing has been proposed." : "No proposal is waiting.",
        ),
      ),
    );

  define(evolve, "show <id>", "show a proposal's findings, permissions, trial and diff", [
    "cordon evolve show 3f9c1b7a02de",
  ]).action(
    withId(async (cordon, id, command) => {
      const proposal = await cordon.evolve.show(id);
      report(command, proposal, () => print(...describeProposal(proposal, { diff: true })));
    }),
  );

  define(evolve, "approve <id>", "apply a waiting proposal, and approve its permissions", [
    "cordon evolve approve 3f9c1b7a02de",
  ])
    .option("-y, --yes", "do not ask again at the terminal")
    .action(withId(approve));

  const undoing = {
    reject: "drop a waiting proposal",
    rollback: "restore what an applied proposal replaced",
  };
  for (const name of ["reject", "rollback"] as const) {
    define(evolve, `${name} <id>`, undoing[name], [
      `cordon evolve ${name} 3f9c1b7a02de --reason "Rounds wrongly"`,
    ])
      .option("--reason <text>", "why, for the log")
      .action(
        withId(async (cordon, id, command) =>
          reportStep(command, await cordon.evolve[name](id, command.opts().reason)),
        ),
      );
  }

  define(
    evolve,
    "check",
    "judge applied changes by their receipts, and apply queued ones within the budget",
    ["cordon evolve check"],
  ).action((_: unknown, command: Command) =>
    withCordon(async (cordon) => reportList(command, await cordon.evolve.check(), "Nothing is due.")),
  );

  define(evolve, "log", "print every step, one JSON entry a line", [
    "cordon evolve log > evolution.log",
  ]).action((_: unknown, command: Command) => withCordon((cordon) => printLog(cordon, command)));
}
