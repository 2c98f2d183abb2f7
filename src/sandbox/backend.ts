import { findSandboxPrograms } from "./linux/requirements.js";
import type { Host } from "./request.js";

export type BackendName = "bubblewrap";

/** The programs on which a back end's containment rests. */
export interface BackendPrograms {
  backend: BackendName;
  sandbox: string;
  perl: string;
}

/** Throws, with the fix, on a machine that has no sandbox. */
export function backendPrograms(host: Host): BackendPrograms {
  const { bubblewrap, perl } = findSandboxPrograms(host);
  return { backend: "bubblewrap", sandbox: bubblewrap, perl };
}
