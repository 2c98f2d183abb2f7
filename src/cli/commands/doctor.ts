import type { Command } from "commander";
import { CordonError } from "../../errors.js";
import { type HostCheck, loadHostChecks } from "../../hosts/index.js";
import { define, report, withCordon } from "../define.js";
import { print, table, warn } from "../terminal.js";

const nameOf = ({ title, variables }: HostCheck): string =>
  [title, ...Object.values(variables).map((folder) => `(${folder})`)].join(" ");

function agentLines(agent: HostCheck): string[] {
  if (agent.problems.length === 0) return [`  ${nameOf(agent)}: connected, with nothing wrong.`];
  return [
    `  ${nameOf(agent)}:`,
    ...agent.problems.flatMap(({ problem, fix }) => [`    ${problem}`, `      ${fix}`]),
  ];
}

function firstProblem(agents: HostCheck[]) {
  const [error] = agents.flatMap((agent) =>
    agent.problems.map(
      ({ problem, fix }) => new CordonError("INVALID_SETTINGS", `${nameOf(agent)}: ${problem}.`, { fix }),
    ),
  );
  return error?.toJSON();
}

export function addDoctorCommand(program: Command): void {
  define(
    program,
    "doctor [skill]",
    "prove that the sandbox contains, and check your agents or what a skill needs",
    ["cordon doctor", "cordon doctor pdf"],
  ).action((skill: string | undefined, _: unknown, command: Command) =>
    withCordon(async (cordon) => {
      const diagnosis = await cordon.doctor(skill);
      const agents = skill === undefined ? await (await loadHostChecks()).checkHosts() : [];
      const error = diagnosis.error ?? firstProblem(agents);
      const { sandbox, probes, missing } = diagnosis;
      const forPeople = (): void => {
        warn(diagnosis.warnings);
        if (sandbox) {
          print(`Sandbox: ${sandbox.backend}`, ...sandbox.guarantees.map((line) => `  ${line}`));
          print(
            "Attempts on decoys:",
            ...table(
              probes.map(({ name, detail }) => [name, detail]),
              "  ",
            ),
          );
        }
        if (agents.length > 0) print("Agents:", ...agents.flatMap(agentLines));
        if (missing.length > 0)
          print(
            "Missing:",
            ...table(
              missing.map(({ problem, fix }) => [problem, fix]),
              "  ",
            ),
          );
        else if (skill !== undefined) print("The skill has what it requires.");
      };
      report(command, { ...diagnosis, ok: error === undefined, agents, error }, forPeople, error);
    }),
  );
}
