// What may stand for an argument, or for an option's value, when Tab is pressed.
import { existsSync } from "node:fs";
import type { Argument, Command, Option } from "commander";
import {
  type Api,
  agentNames,
  allowableKeys,
  currentBases,
  findSkill,
  homeFolders,
  installedNames,
} from "../api/index.js";
import { orUndefined } from "../errors.js";
import { openReadOnly } from "./define.js";

/** Of runs, only the latest are offered. */
const MAX_OFFERED_RUNS = 50;
/** These take `agent:NAME` in place of a skill. */
const TAKE_AN_AGENT = ["allow", "revoke", "home", "ps", "logs", "stop"];

export interface Completion {
  word: string;
  description?: string;
}

const plain = (words: string[]): Completion[] => words.map((word) => ({ word }));

async function stored(read: (cordon: Api) => Promise<Completion[]> | Completion[]): Promise<Completion[]> {
  // Pressing Tab must not create Cordon's folder.
  if (!existsSync(homeFolders(process.env).cordonHome)) return [];
  await using cordon = await openReadOnly();
  return await read(cordon);
}

const agents = async (prefix = ""): Promise<Completion[]> =>
  plain((await agentNames(currentBases().home)).map((name) => prefix + name));

const swarmRuns = async (cordon: Api): Promise<Completion[]> =>
  (await cordon.swarmRuns()).map(({ id, goal }) => ({ word: id, description: goal }));

function runsToRevisit(cordon: Api, command: string): Completion[] {
  const fitting = cordon
    .runsWithChanges()
    .filter((run) => ({ apply: run.isWaiting, undo: run.canUndo, redo: run.canRedo })[command] ?? true);
  return fitting
    .toSorted((a, b) => b.changedAt - a.changedAt)
    .slice(0, MAX_OFFERED_RUNS)
    .map(({ id, changedAt }) => ({ word: id, description: new Date(changedAt).toLocaleString() }));
}

async function loggedRuns(cordon: Api): Promise<Completion[]> {
  const entries = await cordon.audit({ event: "execution_started", limit: MAX_OFFERED_RUNS });
  return entries.flatMap(({ runId, skill, agent }) =>
    runId ? { word: runId, description: skill ?? agent ?? undefined } : [],
  );
}

async function lastingRuns(cordon: Api, all: boolean): Promise<Completion[]> {
  const runs = await cordon.ps(undefined, { all });
  return runs.map(({ id, skill }) => ({ word: id, description: skill ?? undefined }));
}

async function waitingRequests(cordon: Api): Promise<Completion[]> {
  const requests = await cordon.requests();
  return [
    ...requests.map(({ id, skill, action }) => ({ word: id, description: skill?.name ?? action })),
    ...cordon.hostQuestions().map(({ id, pattern }) => ({ word: id, description: pattern })),
  ];
}

async function skills(command: string, partial: string): Promise<Completion[]> {
  // `add --skill` chooses among a source's skills, which are not installed yet.
  if (command === "add") return [];
  const mayBeAgent = TAKE_AN_AGENT.includes(command) && "agent:".startsWith(partial.slice(0, 6));
  return [...plain(installedNames(currentBases())), ...(mayBeAgent ? await agents("agent:") : [])];
}

/** A slot is known by its name in the command's usage. `operands` are the arguments that the command already has. */
export async function valuesOf(
  slot: Argument | Option | undefined,
  { command, operands }: { command: Command; operands: string[] },
  partial: string,
): Promise<Completion[]> {
  if (slot?.argChoices) return plain(slot.argChoices);
  const name = command.name();
  switch (slot?.name()) {
    case "skill":
    case "skills":
      return skills(name, partial);
    case "run-or-skill":
      return [
        ...(await skills(name, partial)),
        ...(await stored((cordon) => lastingRuns(cordon, name !== "stop"))),
      ];
    case "tool":
      return plain(
        orUndefined(() => findSkill(operands[0] ?? "", currentBases()).tools.map((tool) => tool.name)) ?? [],
      );
    case "name":
      return name === "agent" ? agents() : [];
    case "run":
      return stored((cordon) => (name === "audit" ? loggedRuns(cordon) : runsToRevisit(cordon, name)));
    case "id":
      if (command.parent?.name() === "swarm") return stored(swarmRuns);
      return command.parent?.name() === "cordon" ? stored(waitingRequests) : [];
    case "resume":
    case "swarm":
      return stored(swarmRuns);
    case "key=value":
    case "allow":
      // The value may be a path, which the shell completes itself.
      return partial.includes("=") ? [] : plain(allowableKeys().map((key) => `${key}=`));
    case "sandbox-level":
      return plain(["1", "2", "3"]);
    default:
      return [];
  }
}
