// Gives an agent what its program needs: its own files, copies of its folders, and the way to its model.
import type { AgentSetup } from "../../agents/index.js";
import { resolveUserPrograms } from "../../sandbox/index.js";
import type { StartPart } from "./parts.js";

export const programPart =
  (setup: AgentSetup): StartPart =>
  async (run) => {
    const { host, permissions } = run.authorization;
    const execute = setup.program === undefined ? [] : [setup.program];
    const program = await resolveUserPrograms(host, { ...permissions, execute });
    run.network = { ...run.network, models: setup.models };
    run.request.protectedPaths = [...run.request.protectedPaths, ...setup.protectedPaths];
    if (setup.isReadOnly)
      run.request.permissions = { ...run.request.permissions, filesystem: "read", write: [] };
    for (const warning of setup.warnings) run.warn(warning);
    const state = await setup.open();
    return {
      additions: [state.addition, setup.addition, ...program],
      async end() {
        for (const warning of await state.close()) run.warn(warning);
      },
    };
  };
