// Who pays for a run's model calls.
import type { Caller } from "../consent/index.js";
import { checked, printableName, spaceOf } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import {
  type CallOptions,
  openMetering,
  type RunMetering,
  type Services,
  type Workload,
} from "../run/index.js";
import type { RunRequest } from "./load.js";

export function meteringFor(
  services: Services,
  caller: Caller,
  { call, modelsPaidBy }: { call: CallOptions } & Pick<RunRequest, "modelsPaidBy">,
  { id, workload }: { id: string; workload: Workload },
): Promise<RunMetering> {
  const named = caller.agent ?? call.agent ?? (workload.kind === "agent" ? workload.name : "unknown");
  const agent = checked(printableName, named, "The agent's name", "Correct --agent.");
  const payer = {
    agent,
    taskId: caller.task ?? call.taskId,
    source: id,
    skill: workload.skill?.name,
    ...modelsPaidBy,
  };
  // A project whose id does not count is known by its path. Only a task needs the id.
  const isByPath = caller.projectId instanceof CordonError && payer.taskId === undefined;
  return openMetering(
    spaceOf(services, isByPath ? caller.at({ projectId: undefined }) : caller, call.env),
    payer,
  );
}
