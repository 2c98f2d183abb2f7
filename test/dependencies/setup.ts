import { join } from "node:path";
import { findPackages, planDependencies } from "../../src/dependencies/index.js";
import { runPipInSandbox } from "../../src/run/pip.js";
import { loadSkill } from "../../src/skill/index.js";
import { packageIndex } from "../support/package-index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

export const skillMd = (frontMatter = "", body = "Use it.") =>
  `---\nname: demo\ndescription: A demo.\n${frontMatter}\n---\n${body}\n`;

export async function packagesOf(files, imports = {}) {
  const skill = await loadSkill(
    writeTree(join(scratchFolder(), "demo"), { "SKILL.md": skillMd(), ...files }),
  );
  return findPackages(skill, { python: [], node: [], ...imports });
}

/** An empty index, a host that uses it, and `plan(files)` for a skill with those files. */
export async function installing() {
  const index = await packageIndex();
  const project = scratchFolder();
  const { env } = index;
  const folders = { userHome: env.HOME, cordonHome: scratchFolder(), project, cwd: project };
  const machine = {
    env,
    ...folders,
    bubblewrap: process.env.CORDON_BUBBLEWRAP,
    workspaceMode: "auto",
    copyLimitMb: 1,
  };
  const runPip = (job) => runPipInSandbox(machine, job);
  const host = { folder: join(folders.cordonHome, "my envs é"), env, project, runPip };
  const plan = async (files, options = {}) =>
    planDependencies(await packagesOf(files, options.imports), {
      host,
      services: { osvUrl: index.url },
      allowUnknown: true,
      ...options,
    });
  return { index, host, machine, plan, marker: join(project, "ran") };
}
