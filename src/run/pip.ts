// pip reads archives that strangers made, so it runs in a sandbox where it can start no program.

import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { PipJob, PipResult } from "../dependencies/index.js";
import { CordonError } from "../errors.js";
import { BASELINE } from "../policy/index.js";
import {
  type Host,
  INSIDE,
  refuseToRunOnWindows,
  removeTree,
  requireProof,
  resolvePython,
  runInSandbox,
  type SandboxRequest,
  withSoundMounts,
} from "../sandbox/index.js";
import { attachGateway } from "./network.js";
import { targetsOf } from "./registries.js";

const LIMITS = {
  timeoutSeconds: 1200,
  /** @limit pip's memory */
  memoryMb: 8192,
  processes: 64,
  /** @limit A file that pip writes */
  fileMb: 16_384,
  /** @limit All that pip writes */
  diskMb: 65_536,
  outputMb: 64,
};

export async function runPipInSandbox(host: Host, job: PipJob): Promise<PipResult> {
  refuseToRunOnWindows();
  await requireProof(host);
  const python = await resolvePython(job.python ? host : { ...host, env: job.userEnv });
  if (!python) {
    throw new CordonError("REQUIREMENT_MISSING", "This skill's packages need python3, which was not found.", {
      fix: "Install Python 3 outside this project, and add it to PATH.",
    });
  }
  // An index sends pip to other public hosts for the files themselves.
  const limits = { ...LIMITS, timeoutSeconds: job.timeoutSeconds ?? LIMITS.timeoutSeconds };
  const permissions = { ...BASELINE, network: ["*"], limits };
  // These are whole hosts and not rules for reading, so that pip's own TLS and client certificate reach the index.
  const registries = { rules: targetsOf(job.urls.map(String)), logins: [], files: {} };
  mkdirSync(join(host.cordonHome, "runs"), { recursive: true });
  const request: SandboxRequest = {
    folder: mkdtempSync(join(host.cordonHome, "runs", "pip-")),
    command: [job.python ?? python.program, "-I", join(INSIDE.guest, "run_pip.py"), ...job.args],
    permissions,
    level: 3,
    scratchFolder: job.folder,
    protectedPaths: [],
    additions: [withSoundMounts(python, host)],
    dryRun: false,
  };
  const policy = { permissions, registries, secretValues: {}, deniedHosts: [], env: job.userEnv };
  let gateway: Awaited<ReturnType<typeof attachGateway>>;
  try {
    gateway = await attachGateway(request, policy);
    gateway?.beginCall(policy);
    request.additions.push({ env: job.env, mounts: job.files.map((file) => ({ kind: "read", ...file })) });
    const { outcome, dispose } = await runInSandbox(host, request, {});
    await dispose();
    const missed = gateway?.endCall().find((connection) => connection.outcome !== "allowed");
    return {
      ok: outcome.exitCode === 0 && !outcome.stoppedBy,
      stderr: outcome.stoppedBy ? `it ran past its limit, ${outcome.stoppedBy}` : outcome.stderr,
      unreached: missed && `${missed.target}: ${missed.reason}`,
    };
  } finally {
    gateway?.close();
    await removeTree(request.folder);
  }
}
