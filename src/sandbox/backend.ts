import { existsSync } from "node:fs";
import { CordonError } from "../errors.js";
import { findSandboxPrograms } from "./linux/requirements.js";
import { ON_MACOS, SEATBELT_PROGRAMS } from "./platform.js";
import type { Host } from "./request.js";

export type BackendName = "bubblewrap" | "seatbelt";

export const BACKEND: BackendName = ON_MACOS ? "seatbelt" : "bubblewrap";

/** The programs on which a back end's containment rests. */
export interface BackendPrograms {
  backend: BackendName;
  sandbox: string;
  perl: string;
}

function seatbeltPrograms(): BackendPrograms {
  const { sandbox, perl } = SEATBELT_PROGRAMS;
  const missing = [sandbox, perl].find((program) => !existsSync(program));
  if (missing === undefined) return { backend: "seatbelt", sandbox, perl };
  throw new CordonError(
    "SANDBOX_UNAVAILABLE",
    `The sandbox needs ${missing}, which this macOS lacks. Nothing was run.`,
    {
      fix: "Run Cordon in a Linux virtual machine.",
    },
  );
}

/** Throws, with the fix, on a machine that has no sandbox. */
export function backendPrograms(host: Host): BackendPrograms {
  if (ON_MACOS) return seatbeltPrograms();
  const { bubblewrap, perl } = findSandboxPrograms(host);
  return { backend: "bubblewrap", sandbox: bubblewrap, perl };
}
