import type { Command } from "commander";
import { define, openHere, report } from "../cli/define.js";
import { Progress } from "../cli/progress.js";
import { print, table, warn } from "../cli/terminal.js";
import { type ErrorReport, FIX_IN_DOCTOR, toCordonError } from "../errors.js";
import { type HostCheck, loadHostChecks } from "../hosts/index.js";
import { withStep } from "../steps.js";

const nameOf = ({ title, variables }: HostCheck): string =>
  [title, ...Object.values(variables).map((folder) => `(${folder})`)].join(" ");

function agentLines(agent: HostCheck): string[] {
  if (agent.problems.length === 0) return [`  ${nameOf(agent)}: connected, with nothing wrong.`];
  return [
    `  ${nameOf(agent)}:`,
    ...agent.problems.flatMap(({ problem, fix }) => [`    ${problem}`, `      ${fix}`]),
  ];
}

const errorsOf = (agent: HostCheck): ErrorReport[] =>
  agent.problems.map(({ problem, fix }) => ({
    code: "INVALID_SETTINGS",
    message: `${nameOf(agent)}: ${problem}.`,
    fix,
  }));

export function addDoctorCommand(program: Command): void {
  define(program, "doctor [skill]", "check the sandbox, your agents, or what a skill needs", [
    "cordon doctor",
    "cordon doctor pdf",
  ]).action(async (skill: string | undefined) => {
    await using cordon = await openHere().catch((error: unknown) => {
      throw toCordonError(error, FIX_IN_DOCTOR);
    });
    using _ = new Progress();
    const diagnosis = await withStep("Testing the sandbox", () => cordon.doctor(skill));
    const agents =
      skill === undefined
        ? await withStep("Checking your agents", async () => (await loadHostChecks()).checkHosts(cordon))
        : [];
    const error = diagnosis.error ?? agents.flatMap(errorsOf)[0];
    const { sandbox, probes, missing } = diagnosis;
    const forPeople = (): void => {
      warn(diagnosis.warnings);
      if (sandbox) {
        print(`Sandbox: ${sandbox.backend}`, ...sandbox.guarantees.map((line) => `  ${line}`));
        const attempts = probes.map(({ name, detail }) => [name, detail]);
        print("Attempts on decoys:", ...table(attempts, "  "));
      }
      if (agents.length > 0) print("Agents:", ...agents.flatMap(agentLines));
      const found = diagnosis.programs.map(({ name, path }) => [name, path ?? "not found"]);
      if (found.length > 0) print("Programs in its sandbox:", ...table(found, "  "));
      const lacks = missing.map(({ problem, fix }) => [problem, fix]);
      if (lacks.length > 0) print("Missing:", ...table(lacks, "  "));
      else if (skill !== undefined) print("The skill has what it requires.");
    };
    report({ ...diagnosis, ok: error === undefined, agents, error }, forPeople, error);
  });
}
