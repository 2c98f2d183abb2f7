// A live run would lose its mount over the lock when an install replaces that, and would move a first skill out again.
import { type Services, servingRun, stopRuns } from "../run/index.js";
import type { LockScope } from "../skill/index.js";
import { liveRunsIn } from "../workspace/index.js";

/** Stops the runs that write straight to the folder whose skills are about to change, and gives a warning for each. */
export async function stopLiveRuns(services: Services, scope: LockScope): Promise<string[]> {
  const runs = liveRunsIn(services.cordonHome, [scope.skillsFolder, scope.lockFile]).flatMap(
    (id) => servingRun(services, id) ?? [],
  );
  await stopRuns(services, runs, "The project's skills were about to change. Run it again.");
  return runs.map(
    ({ id }) => `Run ${id} was stopped, since skills cannot change while it writes to their project.`,
  );
}
