import { type Command, Option } from "commander";
import { CordonError, shellWord } from "../../errors.js";
import { askAtTerminal, offerAtTerminal } from "../approval-prompt.js";
import { define, report, wantsJson, withCordon } from "../define.js";
import { INTERRUPTED, stopSignal } from "../stop-signal.js";
import { SwarmProgress } from "../swarm-progress.js";
import { reportLines, runLines } from "../swarm-view.js";
import { print } from "../terminal.js";

const BLOCKED = 2;
const ENV = ["--env <name>", "a separate environment, such as dev"] as const;

async function run(plan: string, _: unknown, command: Command): Promise<void> {
  const { yes, resume, fresh, env, workers } = command.opts();
  const options = { plan, yes, resume, fresh, workers, env, signal: stopSignal() };
  const progress = new SwarmProgress(process.stderr.isTTY || !wantsJson(command));
  const result = await withCordon(
    (cordon) =>
      cordon
        .swarmRun({ ...options, onProgress: (event) => progress.show(event) })
        .finally(() => progress.stop()),
    {
      ask: (request) => progress.pausedFor(() => askAtTerminal(request)),
      offer: (item) => progress.pausedFor(() => offerAtTerminal(item)),
    },
  );

  const again = ["cordon swarm run", shellWord(plan), "--resume", result.id, ...(env ? ["--env", env] : [])];
  if (workers) again.push("--workers");
  const error = result.verdict
    ? result.error
    : new CordonError("CANCELLED", "The run was interrupted. Its finished steps are kept.", {
        fix: again.join(" "),
      }).toJSON();
  report(command, { ok: !error, ...result }, () => print(...reportLines(result)), error);
  if (error) process.exitCode = result.verdict ? BLOCKED : INTERRUPTED;
}

export function addSwarmCommands(program: Command): void {
  // The `ai` package would announce its warnings on stdout, in the middle of a JSON document.
  Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
  const swarm = define(program, "swarm", "run a team of agents under a budget", [
    "cordon swarm run plan.yaml",
  ]);
  define(swarm, "run <plan>", "run a plan, or go on with its interrupted run", [
    "cordon swarm run examples/swarm/plan.yaml --yes --json   # in a clone of Cordon",
    "cordon swarm run plan.yaml --fresh",
  ])
    .option("-y, --yes", "approve what the prompts would have shown")
    .option("--workers", "have `cordon worker` processes perform the steps")
    .option("--resume <id>", "go on with this run")
    .addOption(new Option("--fresh", "start a new run, even if the last was interrupted").conflicts("resume"))
    .option(...ENV)
    .action(run);

  define(swarm, "list", "list this project's latest runs", ["cordon swarm list --limit 5"])
    .option("--limit <count>", "how many", Number)
    .option(...ENV)
    .action((options: { limit?: number; env?: string }, command: Command) =>
      withCordon(async (cordon) => {
        const runs = await cordon.swarmRuns(options);
        report(command, { runs }, () => print(...runLines(runs)));
      }),
    );

  define(swarm, "report <id>", "show a run's verdict, cost and time", [
    "cordon swarm report swarm-3f9c1b7a02de",
  ])
    .option(...ENV)
    .action((id: string, options: { env?: string }, command: Command) =>
      withCordon(async (cordon) => {
        const result = await cordon.swarmReport(id, options);
        report(command, result, () => print(...reportLines(result)));
      }),
    );
}
