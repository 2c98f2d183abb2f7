// No sandbox starts on a machine until the probes have passed there. A pass is kept for as long as the facts hold.
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { release, version } from "node:os";
import { dirname, join } from "node:path";
import { builtFile } from "../config/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import { type BackendPrograms, SANDBOX } from "./backend.js";
import type { Probe } from "./probes.js";
import type { Host } from "./request.js";
import type { SandboxRun } from "./run.js";

export interface Proof {
  probes: Probe[];
  run: SandboxRun;
  /** Present when a probe escaped or proved nothing. */
  error?: CordonError;
}

/** Runs that begin together wait for one set of probes. */
const underway = new Map<string, Promise<Proof>>();

function stamp(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${path} ${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;
}

/**
 * Its name changes with the back end, its programs, the kernel, the user and Cordon's build.
 * @stores proofs/ The setups under which the containment probes passed.
 */
function passFile(host: Host, { sandbox, perl }: BackendPrograms): string {
  const files = [sandbox, perl, builtFile("command.js")].map(stamp);
  return join(
    host.cordonHome,
    "proofs",
    hashJson([SANDBOX.name, release(), version(), process.getuid?.(), files]),
  );
}

/** Runs the probes, and keeps a pass or withdraws an earlier one. Throws when they cannot run. */
export async function prove(host: Host, programs = SANDBOX.programs(host)): Promise<Proof> {
  const file = passFile(host, programs);
  rmSync(file, { force: true });
  const { probes, run } = await (await import("./probes.js")).runProbes(host, programs);
  const failed = probes.filter(({ ok }) => !ok).map(({ name }) => name);
  if (failed.length > 0) {
    const error = new CordonError(
      "SANDBOX_UNAVAILABLE",
      `Containment is not proven for: ${failed.join(", ")}.`,
      {
        fix: "No skill runs here until the probes pass. If bubblewrap is not your system's own, use that one; otherwise report this as SECURITY.md describes.",
      },
    );
    return { probes, run, error };
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, "");
  return { probes, run };
}

/** Call before starting any sandbox. */
export async function requireProof(host: Host): Promise<void> {
  const programs = SANDBOX.programs(host);
  const file = passFile(host, programs);
  if (existsSync(file)) return;
  const proof = underway.get(file) ?? prove(host, programs).finally(() => underway.delete(file));
  underway.set(file, proof);
  const { error } = await proof;
  if (error) throw error;
}
