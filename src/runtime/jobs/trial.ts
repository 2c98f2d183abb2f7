// One example of a skill that is not installed yet, sent through the gate in a place of its own.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { CordonError } from "../../errors.js";
import type { Permissions } from "../../policy/index.js";
import { removeTree } from "../../sandbox/index.js";
import type { Skill } from "../../skill/index.js";
import type { Context } from "../context.js";
import { foldersOfSkill } from "../folders.js";
import { enter } from "../gate.js";
import type { Receipt } from "../receipt.js";
import { WorkerPool } from "../worker-pool.js";
import { commandJob, type Job, toolJob } from "./job.js";

interface Trial {
  permissions: Permissions;
  tool?: string;
  input?: unknown;
  command?: string[];
  /** What the stand-in workspace starts with, by checked relative path. */
  files?: Record<string, string>;
  signal?: AbortSignal;
}

/** The caller answers for `permissions`: they are the baseline, or what a person has just approved. */
export async function runTrial(outer: Context, skill: Skill, trial: Trial): Promise<Receipt> {
  const { permissions, command, files = {}, ...asked } = trial;
  const place = realpathSync.native(mkdtempSync(join(tmpdir(), "cordon-trial-")));
  // Deep enough that no `../` in its Markdown leads to a folder that anyone else can write.
  const root = join(place, "project/.agents/skills", skill.name);
  const workspace = join(place, "workspace");
  const context: Context = {
    ...outer,
    trial: { workspace: permissions.filesystem === "none" ? undefined : workspace },
    afterSetback: undefined,
    workers: new WorkerPool(),
    pending: new Set(),
  };
  // Whatever level the user runs their own skills at, this code is in the sandbox.
  const call = { ...asked, skill: root, level: 3, yes: false } as const;

  async function load(): Promise<Job> {
    const job = command ? commandJob(context, { ...call, command }) : await toolJob(context, call);
    // No fix may name the skill: this copy is about to vanish, and the installed one is not what failed.
    if (job.digest === skill.digest) return { ...job, reference: undefined, asks: permissions };
    throw new CordonError("INTEGRITY_FAILED", `The copy of ${skill.name} for its trial has changed.`, {
      fix: "Propose it again.",
    });
  }

  try {
    cpSync(skill.root, root, { recursive: true, verbatimSymlinks: true });
    mkdirSync(workspace);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(workspace, path)), { recursive: true });
      writeFileSync(join(workspace, path), text);
    }
    return await enter(context, call, load);
  } finally {
    await context.workers.close();
    while (context.pending.size > 0) await Promise.all(context.pending);
    const kept = (["state", "scratch"] as const).flatMap((kind) => foldersOfSkill(context, kind, root));
    await Promise.all([place, ...kept].map(removeTree));
  }
}
