// Runs Python in the sandbox without the gate, so that no scanner refusal can pass for containment.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { BASELINE } from "../../src/policy/index.js";
import {
  findHostProgram,
  INSIDE,
  resolvePython,
  runInSandbox,
  snapshotOf,
  Worker,
} from "../../src/sandbox/index.js";
import { readContent } from "../../src/skill/index.js";
import { scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

export const WORKSPACE_MODES =
  process.platform === "darwin" ? ["copy"] : ["overlay", "premounted overlay", "copy"];

/** The variables that make a scratch user's runs use one kind of layer. */
export function modeVariables(user, mode) {
  if (mode !== "premounted overlay") return { CORDON_WORKSPACE_MODE: mode };
  // Stands for a bubblewrap older than 0.11, which has no overlay of its own.
  const real = user.env.CORDON_BUBBLEWRAP ?? findHostProgram("bwrap", { ...user, userHome: user.home });
  const older = join(user.root, "older-bwrap");
  const refuse =
    'for word; do [ "$word" != --overlay-src ] || { echo "Unknown option $word" >&2; exit 1; }; done';
  writeFileSync(older, `#!/bin/sh\n${refuse}\nexec '${real}' "$@"\n`);
  chmodSync(older, 0o755);
  return { CORDON_WORKSPACE_MODE: "overlay", CORDON_BUBBLEWRAP: older };
}

export function scratchHost(files = {}, mode = "auto") {
  const user = scratchUser(files, { DECOY_VARIABLE: "DECOY" });
  Object.assign(user.env, modeVariables(user, mode));
  const { env, project, home } = user;
  mkdirSync(join(env.CORDON_HOME, "runs"), { recursive: true });
  return {
    ...user,
    ...{ env, project, cwd: project, userHome: home, cordonHome: env.CORDON_HOME },
    ...{ bubblewrap: env.CORDON_BUBBLEWRAP, workspaceMode: env.CORDON_WORKSPACE_MODE, copyLimitMb: 100 },
  };
}

const IMPORTS =
  "import ctypes, os, shutil, signal, socket, subprocess, sys, time\nfrom pathlib import Path\n";

function writeSkill(host, body) {
  const source = `${IMPORTS}def main(first=False, **given):\n    if first: return\n${body.replace(/^/gm, "    ")}\n`;
  return writeTree(join(host.root, "skill"), { "probe.py": source });
}

/** Calls a worker for the second time. */
async function secondCall(host, request, streams) {
  const command = request.command.toSpliced(1, 1, `${INSIDE.guest}/worker.py`, "fork");
  const worker = await Worker.start(host, { ...request, command }, "fork", []);
  onTestFinished(() => worker.end() ?? worker.gone);
  await (await worker.call({ stdin: '{"first": true}' })).dispose();
  expect(worker.usable).toBe(true);
  return worker.call(streams);
}

/** Runs `body` as a Python handler in the sandbox, and applies its changes. */
export async function sandboxed(
  host,
  body,
  { given = {}, permissions = BASELINE, level = 3, onOutput, warm } = {},
) {
  const root = writeSkill(host, body);
  const python = await resolvePython(host);
  const run = await (warm ? secondCall : runInSandbox)(
    host,
    {
      folder: mkdtempSync(join(host.cordonHome, "runs/run-")),
      command: [python.program, `${INSIDE.guest}/call.py`, root, "probe.py", "main"],
      skill: { path: root, root, snapshot: snapshotOf(readContent(root), host.cordonHome), siblings: [] },
      ...{ permissions, level, protectedPaths: [], additions: [python], dryRun: false },
    },
    { stdin: JSON.stringify(given), result: true, onOutput },
  );
  const changeReport = await run.applyChanges();
  await run.dispose();
  return { ...run.outcome, ...changeReport, layerMode: run.layerMode };
}

/** The control: the same handler as an ordinary process in the project. */
export async function unsandboxed(host, body, { given = {}, onOutput } = {}) {
  const root = writeSkill(host, body);
  const call = `import json, sys; sys.path[0] = sys.argv[1]; import probe; probe.main(**json.loads(sys.argv[2]))`;
  const { program } = await resolvePython(host);
  const child = spawn(program, ["-B", "-c", call, root, JSON.stringify(given)], {
    cwd: host.project,
    env: host.env,
  });
  let stdout = "";
  child.stdout.on("data", (chunk) => {
    stdout += chunk;
    onOutput?.("stdout", chunk);
  });
  const [stderr, [exitCode]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { stdout, stderr, exitCode };
}
