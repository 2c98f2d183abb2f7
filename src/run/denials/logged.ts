// What the kernel itself says that it refused. Only Seatbelt reports this.
import { isWithin } from "../../policy/index.js";
import type { Host, SandboxPlan, Violation } from "../../sandbox/index.js";
import { pathDenial } from "./guessed.js";
import { type Denial, type Ended, programDenial } from "./observed.js";

const ONLY_THE_PROXY =
  "On macOS a run can connect only to Cordon's proxy, and cannot listen on a port. Make its client use HTTPS_PROXY.";
const ONLY_THE_COPY =
  "On macOS a run works in a copy of this folder. Give the path in the command or the input, or relative to the workspace.";

export function loggedDenials(run: Ended, plan: SandboxPlan, host: Host): Denial[] {
  const explain = ({ kind, target }: Violation): Denial | undefined => {
    if (kind === "execute") return programDenial(run, target || "another program");
    if (kind === "network") return { kind, target, fix: ONLY_THE_PROXY };
    const copied = plan.mounts.find((mount) => mount.kind === "layer" && isWithin(target, mount.path));
    return copied ? { kind, target, fix: ONLY_THE_COPY } : pathDenial({ ...run, plan, host }, target, kind);
  };
  return (run.outcome.violations ?? []).flatMap((violation) => explain(violation) ?? []);
}
