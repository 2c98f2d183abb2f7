import { CordonError } from "../errors.js";

/** Seatbelt is the back end here, and the code in `macos/` is loaded. */
export const ON_MACOS: boolean = process.platform === "darwin";

export const SEATBELT_PROGRAMS = {
  sandbox: "/usr/bin/sandbox-exec",
  perl: "/usr/bin/perl",
  log: "/usr/bin/log",
};

/** At level 1 too: limits and clean-up rest on process groups, which Windows lacks. */
export function refuseToRunOnWindows(): void {
  if (process.platform !== "win32") return;
  throw new CordonError("SANDBOX_UNAVAILABLE", "Cordon has no sandbox for Windows, so nothing was run.", {
    fix: "Install WSL2 with `wsl --install`, then install and run Cordon inside it.",
  });
}
