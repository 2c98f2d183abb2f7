// The entry point of the process that supervises one run which may stay up. The gate has already authorized the run.

import { spaceOf } from "../coordination/index.js";
import { toCordonError } from "../errors.js";
import { watchConsent } from "../gate/index.js";
import { CallerLink, reopenMetering, Supervisor } from "../run/index.js";
import { watchSteps } from "../steps.js";
import { openServices } from "./open.js";

const caller = new CallerLink();
try {
  const assignment = await caller.assignment;
  const { project, env, cordonHome: home } = assignment.host;
  const { services, caller: opener, close } = await openServices({ project, env, home });
  const isStillAllowed = await watchConsent(services, assignment);
  const space = spaceOf(services, opener.at({ projectId: undefined }));
  const metering = assignment.metering && reopenMetering(space, assignment.metering);
  const supervisor = new Supervisor(services, assignment, caller, metering);
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(name, () => supervisor.stop(`Its supervisor got ${name}.`));
  watchSteps((text) => void caller.send({ type: "step", text }));
  await supervisor.run(isStillAllowed).finally(close);
} catch (error) {
  await caller.send({ type: "failed", error: toCordonError(error).toJSON() });
}
process.exit();
