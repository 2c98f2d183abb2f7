// `cordon swarm` and `cordon worker`.

import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { type Cordon, currentBases, openApi, type SwarmReport } from "../../api/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { askAtTerminal } from "../approval-prompt.js";
import {
  atTerminal,
  define,
  INTERRUPTED,
  openHere,
  repeatedFlag,
  report,
  stopSignal,
  wantsJson,
  wholeNumberFlag,
} from "../define.js";
import { SwarmProgress } from "../swarm-progress.js";
import { block, clip, inline, json, paint, print, seconds, table, tell } from "../terminal.js";

const MAX_GOAL_CHARACTERS = 60;
const COLOURS = { APPROVED: "green", WARNING: "yellow", BLOCKED: "red" } as const;

function runLines(runs: Awaited<ReturnType<Cordon["swarmRuns"]>>): string[] {
  if (runs.length === 0) return ["No swarm has run in this project."];
  return table(
    runs.map(({ id, startedAt, verdict, status, goal }) => [
      id,
      startedAt,
      verdict ?? status,
      clip(goal, MAX_GOAL_CHARACTERS),
    ]),
  );
}

function reportLines(report: SwarmReport): string[] {
  const { id, verdict, status, strategy, tokens, agents, steps, issues, result } = report;
  const heading = verdict ? paint(COLOURS[verdict], verdict) : status.toUpperCase();
  const rows = agents.map((agent) => [
    ...[agent.name, agent.kind, agent.status],
    ...[agent.attempts, agent.tokens, seconds(agent.wallMs)].map(String),
  ]);
  return [
    `${paint("bold", heading)}  ${inline(id)}, ${inline(strategy)}, ${tokens.used} of ${tokens.budget} tokens, ${seconds(report.wallMs)}`,
    ...issues.map((issue) => `  ! ${inline(issue)}`),
    ...table(
      [
        ["Agent", "Kind", "Status", "Attempts", "Tokens", "Time"],
        ...rows,
        ["(handoffs)", "", "", "", `${tokens.handoffs}`],
      ],
      "  ",
    ),
    ...steps.flatMap(({ agent, attempt, note }) =>
      note ? inline(`  ${agent}, attempt ${attempt}: ${note}`) : [],
    ),
    ...(result === null ? [] : [typeof result === "string" ? block(result, "") : json(result)]),
  ];
}

const BLOCKED = 2;
const ENV = ["--env <name>", "a separate environment, such as dev"] as const;

async function run(plan: string, flags: Omit<Parameters<Cordon["swarmRun"]>[0], "plan">): Promise<void> {
  const { env, workers } = flags;
  const signal = stopSignal();
  const progress = new SwarmProgress(process.stderr.isTTY || !wantsJson());
  await using cordon = await openHere({
    ask: (request) => progress.pausedFor(() => askAtTerminal(request)),
  });
  const result = await cordon
    .swarmRun({ ...flags, plan, signal, onProgress: (event) => progress.show(event) })
    .finally(() => progress.stop());

  const again = ["cordon swarm run", shellWord(plan), "--resume", result.id, ...(env ? ["--env", env] : [])];
  if (workers) again.push("--workers");
  const error = result.verdict
    ? result.error
    : new CordonError("CANCELLED", "The run was interrupted. Its finished steps are kept.", {
        fix: again.join(" "),
      }).toJSON();
  report({ ok: !error, ...result }, () => print(...reportLines(result)), error);
  if (error) process.exitCode = result.verdict ? BLOCKED : INTERRUPTED;
}

type PlanCall = Parameters<Cordon["swarmPlan"]>[0];
type PlanFlags = Pick<PlanCall["model"], "provider" | "url" | "secret" | "structuredOutput"> &
  Pick<PlanCall, "yes" | "env"> & { model: string; skill?: string[]; budget?: number; output: string };

async function plan(goal: string, flags: PlanFlags): Promise<void> {
  const { model: name, provider, url, secret, structuredOutput, skill: skills } = flags;
  const { budget, output, yes, env } = flags;
  const model = { provider, name, url, secret, structuredOutput };
  await using cordon = await openHere();
  const drafted = await cordon.swarmPlan({
    goal,
    model,
    skills,
    budget,
    output,
    yes,
    env,
    signal: stopSignal(),
  });
  report(drafted, () =>
    print(
      block(readFileSync(drafted.path ?? output, "utf8").trimEnd(), ""),
      "",
      `Planning used ${drafted.report.tokens.used} tokens. Read or edit the plan, then approve and run it with:`,
      `  cordon swarm run ${inline(shellWord(output))}${env ? ` --env ${inline(env)}` : ""}`,
    ),
  );
}

export function addSwarmCommands(program: Command): void {
  // The `ai` package would announce its warnings on stdout, in the middle of a JSON document.
  Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
  const swarm = define(program, "swarm", "run a team of agents under a budget", [
    "cordon swarm run plan.yaml",
  ]);
  define(swarm, "run <plan>", "run a plan, or go on with its interrupted run", [
    "cordon swarm run plan.yaml --yes --json",
    "cordon swarm run plan.yaml --fresh",
  ])
    .option("-y, --yes", "approve without asking")
    .option("--workers", "have `cordon worker` processes perform the steps")
    .option("--resume <id>", "go on with this run")
    .addOption(new Option("--fresh", "start a new run, even if the last was interrupted").conflicts("resume"))
    .option(...ENV)
    .action(run);

  define(swarm, "plan <goal>", "have a model turn a goal into a plan for you to approve", [
    'cordon swarm plan "Review docs/*.md for errors" --model local --url http://127.0.0.1:8080/v1',
  ])
    .requiredOption("--model <name>", "the model that plans, and works in the plan")
    .option("--provider <name>", "openai-compatible, the default, or anthropic")
    .option("--url <url>", "the API's base address")
    .option("--secret <name>", "the variable or stored secret with its key")
    .option("--structured-output", "have the server hold the planner's reply to JSON")
    .option("--skill <skill>", "a skill that the plan may use; repeat for more", repeatedFlag)
    .option("--budget <tokens>", "the most for planning, and again for a run", Number)
    .option("-o, --output <file>", "where to save the plan", "plan.yaml")
    .option("-y, --yes", "approve sending the goal to the model; the plan still asks")
    .option(...ENV)
    .action(plan);

  define(swarm, "key", "show the key by which workers recognise this machine's approvals", [
    "cordon swarm key",
  ]).action(async () => {
    await using cordon = await openHere();
    report({ key: await cordon.swarmKey() }, ({ key }) => print(key));
  });

  define(swarm, "list", "list this project's latest runs", ["cordon swarm list --limit 5"])
    .option("--limit <count>", "how many runs", Number)
    .option(...ENV)
    .action(async (options: { limit?: number; env?: string }) => {
      await using cordon = await openHere();
      const runs = await cordon.swarmRuns(options);
      report({ runs }, () => print(...runLines(runs)));
    });

  define(swarm, "report <id>", "show a run's verdict, cost and time", [
    "cordon swarm report swarm-3f9c1b7a02de",
  ])
    .option(...ENV)
    .action(async (id: string, options: { env?: string }) => {
      await using cordon = await openHere();
      report(await cordon.swarmReport(id, options), (result) => print(...reportLines(result)));
    });
}

/** @limit Steps that a worker takes at once */
const MAX_CONCURRENCY = 256;

async function work(flags: { concurrency?: string; yes?: boolean; approver?: string[] }): Promise<void> {
  const concurrency =
    flags.concurrency === undefined
      ? undefined
      : wholeNumberFlag("--concurrency", flags.concurrency, 1, MAX_CONCURRENCY);
  const ask = atTerminal() ? askAtTerminal : undefined;
  await using api = await openApi({ project: currentBases().project, ask }, "cli");
  await api.runWorker({
    concurrency,
    yes: flags.yes,
    approvers: flags.approver,
    onReady: (worker) =>
      report(worker, () =>
        print(
          `Worker ${worker.id} is taking up to ${worker.concurrency} steps at once from queue ${worker.queue}.`,
        ),
      ),
    tell,
    signal: stopSignal(),
  });
}

export function addWorkerCommand(program: Command): void {
  define(program, "worker", "do this project's swarm steps, as one of several machines", [
    "cordon worker",
    "cordon worker --yes --concurrency 8",
  ])
    .option("--concurrency <count>", "steps at once, for each of the project's workers (at first: 4)")
    .option("-y, --yes", "approve the skills that cordon.lock names, as `cordon install --yes` does")
    .option(
      "--approver <key>",
      "take plans that were approved on the machine with this `cordon swarm key`",
      repeatedFlag,
    )
    .action(work);
}
