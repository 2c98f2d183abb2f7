import { mkdirSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { builtFile, type Settings } from "../config/index.js";
import { CordonError, shellWord } from "../errors.js";
import { isWithin, type Permissions, pathMatcher, writesHost } from "../policy/index.js";
import {
  type Addition,
  type Host,
  INSIDE,
  resolveBrowsers,
  resolveNode,
  resolvePython,
  type SandboxRequest,
  snapshotOf,
} from "../sandbox/index.js";
import { pluginRootFor, type Skill, type SkillContent, skillFolders } from "../skill/index.js";
import { folderSubject } from "./consent/approvals.js";
import { basesOf, type Context } from "./context.js";
import { homeFolder, runFolder, scratchFolder, stateFolder } from "./folders.js";
import { agentCommand, type Locations, toolCommand } from "./jobs/command-line.js";
import type { CallOptions, Job } from "./jobs/job.js";
import { namesTemporaryPath } from "./stray-output.js";

/** Places where a change would alter what Cordon or an agent later runs. */
async function protectedPaths(context: Context, job: Job): Promise<string[]> {
  const byPath = await context.store
    .selectFrom("approvals")
    .select("skill_root")
    .where("subject", ">=", folderSubject(""))
    .where("subject", "<", "folder;")
    .execute();
  return [
    ...skillFolders(basesOf(context)),
    // Either variable may put an agent program's hooks and settings in the project.
    ...[context.env.CLAUDE_CONFIG_DIR, context.env.CODEX_HOME].flatMap((folder) =>
      folder ? resolve(folder) : [],
    ),
    ...byPath.flatMap((row) => row.skill_root ?? []),
    ...(job.skill ? [job.skill, ...job.skill.siblings].map(({ root }) => root) : []),
    builtFile(),
    join(context.project, "node_modules/cordon-runtime"),
    join(context.project, "node_modules/.bin/cordon"),
  ];
}

async function interpreters(
  context: Context,
  host: Host,
  job: Job,
  permissions: Permissions,
): Promise<Pick<Locations, "python" | "node"> & { additions: Addition[] }> {
  const anyProgram = job.tool === undefined || permissions.execute !== false;
  const language = job.tool?.language;
  if (anyProgram || language === "python") context.python ??= resolvePython(host);
  // A broken Python must not stop a command that may never use it.
  const python = await (language === "python"
    ? context.python
    : anyProgram
      ? context.python?.catch(() => {})
      : undefined);
  const node =
    anyProgram || language === "javascript" || language === "typescript" ? resolveNode(host) : undefined;
  // Instructions say `python`, which some systems do not have.
  const alias: Addition | undefined = python
    ? { mounts: [{ kind: "link", path: join(INSIDE.bin, "python"), target: python.program }] }
    : undefined;
  return {
    additions: [python, alias, node, anyProgram && resolveBrowsers(host)].flatMap(
      (addition) => addition || [],
    ),
    node: process.execPath,
    python() {
      if (python) return python.program;
      throw new CordonError("REQUIREMENT_MISSING", "This tool needs python3, which was not found.", {
        fix: "Install Python 3 and put it on PATH.",
      });
    },
  };
}

/** Started anywhere else, a command would read other files than the caller meant, or write where nobody looks. */
function checkWorkingFolder(
  { project, cwd }: Host,
  job: Job,
  { filesystem, read, write }: Permissions,
): void {
  const own = job.skill ? [job.skill, ...job.skill.siblings].map(({ root }) => root) : [];
  if (filesystem === "none" || [project, ...own, ...read, ...write].some((folder) => isWithin(cwd, folder)))
    return;
  throw new CordonError("PROTECTED_PATH", `Nothing was run: ${cwd} is outside the project, ${project}.`, {
    fix: `Run it in the project, or have a person share the folder: cordon allow ${shellWord(job.reference ?? "SKILL")} ${shellWord(`write=${cwd}`)}`,
  });
}

/** A path that the calling agent program may not read is not shared, even if the user allowed it to the skill. */
function withoutDenied(permissions: Permissions, { denied }: Job): Permissions {
  const isDenied = pathMatcher(denied?.read ?? []);
  const open = (paths: string[]) => paths.filter((path) => !isDenied(path));
  return { ...permissions, read: open(permissions.read), write: open(permissions.write) };
}

function snapshotSkill({ cordonHome }: Context, skill: Skill, level: number) {
  const copyOf = (content: SkillContent) => ({
    root: content.root,
    snapshot: snapshotOf(content, cordonHome),
  });
  const [own, siblings] = [copyOf(skill), skill.siblings.map(copyOf)];
  const plugin = pluginRootFor(skill);
  // Level 1 has no mounts, so the approved bytes are named where they are.
  const copy = level === 1 ? [own, ...siblings].find(({ root }) => root === plugin) : undefined;
  return { ...own, path: skill.path, pluginRoot: copy?.snapshot ?? plugin, siblings };
}

/** Gathers what an approved job needs on disk: its snapshot, state, scratch, interpreters and a folder of its own. */
export async function prepareRun(
  context: Context,
  job: Job,
  options: { id: string; call: CallOptions; permissions: Permissions; settings: Settings; host: Host },
): Promise<SandboxRequest> {
  const { call, settings, host } = options;
  const permissions = withoutDenied(options.permissions, job);
  const { level } = settings;
  checkWorkingFolder(host, job, permissions);
  const { additions, ...programs } = await interpreters(context, host, job, permissions);
  const skill = job.skill && snapshotSkill(context, job.skill, level);
  const at: Locations = {
    ...programs,
    skill: skill && { ...skill, inside: level === 1 ? skill.snapshot : skill.root },
    workspace: permissions.filesystem === "none" ? undefined : host.cwd,
    pathsToSkill:
      skill && permissions.filesystem === "none"
        ? [skill.root, skill.path].flatMap((folder) => relative(host.cwd, folder) || [])
        : [],
    guest: level === 1 ? builtFile("guest") : INSIDE.guest,
  };
  // Scripts import their skill as a library. A handler's runner does this itself, once its own imports are safe.
  if (at.skill && job.tool?.function === undefined)
    additions.unshift({ searchPaths: { PYTHONPATH: [at.skill.inside] } });
  const declared = job.skill?.permissions;
  const hasToolsPreset = declared ? declared.preset === "tools" : !job.tool && !job.asks;
  // A path that the command names may be its result, which must outlast the run.
  const lastingTmp = level > 1 && (hasToolsPreset || namesTemporaryPath(job, host, permissions));
  // The whole result of a tool that can change no file is its JSON.
  const keepsOutput = !job.exchange && !context.trial && (!job.tool || writesHost(permissions));
  const seed = skill && permissions.state && join(skill.snapshot, permissions.state);

  const request: SandboxRequest = {
    folder: runFolder(context, options.id),
    command: job.tool ? toolCommand(job.tool, at) : agentCommand(job.command, at),
    permissions,
    level,
    skill,
    stateFolder: job.skill && stateFolder(context, job.skill, seed),
    scratchFolder: lastingTmp
      ? await scratchFolder(context, job.skill, { fresh: call.fresh === true, hours: settings.scratchHours })
      : undefined,
    homeFolder: keepsOutput && level > 1 && !call.dryRun ? homeFolder(context, options.id) : undefined,
    protectedPaths: writesHost(permissions) ? await protectedPaths(context, job) : [],
    outputFolder: keepsOutput ? join(context.cordonHome, "output", options.id) : undefined,
    denied: job.denied,
    additions,
    dryRun: call.dryRun === true,
  };
  // A sandbox makes its own, and a warm one needs none.
  if (level === 1) mkdirSync(request.folder, { recursive: true });
  return request;
}
