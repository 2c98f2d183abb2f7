// One example of a skill that is not installed yet, sent through the gate in a place of its own.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Caller } from "../consent/index.js";
import { authorizeAndRun } from "../gate/index.js";
import type { Permissions } from "../policy/index.js";
import { foldersOfSkill, type Receipt, type Services } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";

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
export async function runTrial(
  services: Services,
  caller: Caller,
  skill: Skill,
  trial: Trial,
): Promise<Receipt> {
  const { permissions, command, files = {}, ...asked } = trial;
  const place = realpathSync.native(mkdtempSync(join(tmpdir(), "cordon-trial-")));
  // Deep enough that no `../` in its Markdown leads to a folder that anyone else can write.
  const root = join(place, "project/.agents/skills", skill.name);
  const workspace = join(place, "workspace");
  const standIn = {
    digest: skill.digest,
    permissions,
    workspace: permissions.filesystem === "none" ? undefined : workspace,
  };
  // Whatever level the user runs their own skills at, this code is in the sandbox.
  const call = { ...asked, skill: root, level: 3, yes: false } as const;
  const request = command
    ? ({ kind: "command", call: { ...call, command } } as const)
    : ({ kind: "tool", call } as const);
  try {
    cpSync(skill.root, root, { recursive: true, verbatimSymlinks: true });
    mkdirSync(workspace);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(workspace, path)), { recursive: true });
      writeFileSync(join(workspace, path), text);
    }
    return await authorizeAndRun(services, caller, { ...request, trial: standIn });
  } finally {
    const kept = (["state", "scratch"] as const).flatMap((kind) => foldersOfSkill(services, kind, root));
    await Promise.all([place, ...kept].map(removeTree));
  }
}
