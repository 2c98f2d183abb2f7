// From a plan as it is written to the agents that will run.

import { realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { readYamlFile } from "../config/index.js";
import { type Caller, currentSettings } from "../consent/index.js";
import { checked } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import { hostOf, type Services } from "../run/index.js";
import { shareablePath } from "../sandbox/index.js";
import { type Member, membersOf } from "./members.js";
import { readInputFile } from "./plan-files.js";
import { type Plan, planSchema, type SwarmPlan } from "./plan-schema.js";

/** @limit A plan */
const MAX_PLAN_BYTES = 2 ** 20;

const READING = {
  code: "BAD_INPUT",
  maxBytes: MAX_PLAN_BYTES,
  proseAt:
    /^(goal|(agents|synthesize)\.(instruction|constraints|expectedOutput|resources\.\w+\.(justification|scope)))$/,
  dataAt: /^((agents\.)?input|files)\./,
} as const;
export interface LoadedPlan extends Omit<Plan, "agents"> {
  members: Member[];
  /** Absent for a plan that a program gave as an object. */
  file?: { path: string; sha256: string };
  /** The real path of each file that it gives its agents. */
  paths: string[];
  /** Covers the project, the plan and which files it reads, but not what they hold. */
  digest: string;
  /** About values in the file that can be read in two ways. */
  warnings: string[];
  /** Why some files that match a pattern have no agent. */
  leftOut: string[];
}

async function readPlan(caller: Caller, given: string | SwarmPlan) {
  if (typeof given !== "string")
    return {
      plan: checked(planSchema, given, "The plan is invalid", "Correct it; see docs/reference/swarm.md."),
    };
  const path = resolve(caller.project, given);
  const read = await readYamlFile(path, planSchema, READING);
  if (read) return { plan: read.value, file: { path, sha256: read.sha256 }, warnings: read.warnings };
  throw new CordonError("NOT_FOUND", `There is no plan at ${path}.`, {
    fix: "Give the path of a YAML file.",
  });
}

export async function loadPlan(
  services: Services,
  caller: Caller,
  given: string | SwarmPlan,
): Promise<LoadedPlan> {
  const { plan, file, warnings = [] } = await readPlan(caller, given);
  const folder = file ? realpathSync(dirname(file.path)) : caller.project;
  const { agents: _, ...rest } = plan;
  const { members, paths: matched, leftOut } = membersOf(plan, { project: caller.project, folder });

  const host = hostOf(services, caller, await currentSettings(services, caller));
  const files = Object.entries(plan.files).map(([field, name]) => ({
    field,
    ...readInputFile(folder, name),
  }));
  const paths = [...files.map(({ path }) => path), ...matched].map((path) =>
    shareablePath(path, "read", host),
  );
  const input = { ...plan.input, ...Object.fromEntries(files.map(({ field, text }) => [field, text])) };
  const withoutText = members.map(({ file: _, ...member }) => member);
  const digest = `sha256:${hashJson([caller.project, rest, withoutText, paths])}`;
  return { ...rest, input, members, file, paths, digest, warnings, leftOut };
}
