// Turns an authorization into what the sandbox is asked for.
import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { builtFile } from "../config/index.js";
import { CordonError } from "../errors.js";
import { type Permissions, writesHost } from "../policy/index.js";
import {
  type Addition,
  type Host,
  INSIDE,
  pythonOutsideProject,
  resolveBrowsers,
  resolveGitSettings,
  resolveNode,
  resolveProjectPythons,
  resolvePython,
  resolveUserPrograms,
  type SandboxRequest,
  snapshotOf,
  withSoundMounts,
} from "../sandbox/index.js";
import { pluginRootFor, type Skill, type SkillContent } from "../skill/index.js";
import type { Authorization } from "./authorization.js";
import { agentCommand, type Locations, toolCommand } from "./command-line.js";
import { homeFolder, runFolder, scratchFolder, scratchForOneRun, stateFolder } from "./folders.js";
import type { Services } from "./services.js";
import { mayHandOver, namedInTmp, pathsToHandOver } from "./tmp-paths.js";
import { holderOf, type ProcessWorkload, type Workload } from "./workload.js";

/** The interpreters and the user's own programs that a tool gets, or with none, a command. */
export async function programsFor(
  services: Services,
  host: Host,
  workload: Pick<Workload, "tool">,
  permissions: Permissions,
  agentCanChange?: (path: string) => boolean,
): Promise<Pick<Locations, "python" | "node"> & { additions: Addition[] }> {
  const anyProgram = workload.tool === undefined || permissions.execute !== false;
  const language = workload.tool?.language;
  if (anyProgram || language === "python") services.python ??= resolvePython(host);
  // A broken Python must not stop a command that may never use it.
  const found = await (language === "python"
    ? services.python
    : anyProgram
      ? services.python?.catch(() => {})
      : undefined);
  const lacksVenv = agentCanChange !== undefined && permissions.filesystem === "none";
  const python =
    found && withSoundMounts(lacksVenv ? pythonOutsideProject(found, host) : found, host, agentCanChange);
  const needsNode = anyProgram || language === "javascript" || language === "typescript";
  const node = needsNode && withSoundMounts(resolveNode(host), host, agentCanChange);
  // Instructions say `python`, which some systems do not have.
  const alias: Addition | undefined = python
    ? { mounts: [{ kind: "link", path: join(INSIDE.bin, "python"), target: python.program }] }
    : undefined;
  const own = await resolveUserPrograms(host, permissions);
  const inProject = anyProgram && permissions.filesystem !== "none" && resolveProjectPythons(host);
  return {
    additions: [own, python, alias, node, anyProgram && resolveBrowsers(host), inProject].flatMap(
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

function snapshotSkill({ cordonHome }: Services, skill: Skill, level: number) {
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

/** Gathers what a workload needs on disk: its snapshot, state, scratch, interpreters and a folder of its own. */
export async function sandboxRequestFor(
  services: Services,
  authorization: Authorization,
  workload: ProcessWorkload,
): Promise<SandboxRequest> {
  const { id, caller, call, settings, host, permissions, protectedPaths } = authorization;
  const { level } = settings;
  const { additions, ...programs } = await programsFor(
    services,
    host,
    workload,
    permissions,
    caller.parent?.canChange,
  );
  const skill = workload.skill && snapshotSkill(services, workload.skill, level);
  const at: Locations = {
    ...programs,
    skill: workload.skill &&
      skill && {
        ...skill,
        inside: level === 1 ? skill.snapshot : skill.root,
        name: workload.skill.name,
        instructions: workload.skill.instructions,
      },
    caller: host,
    workspace: permissions.filesystem === "none" ? undefined : host.cwd,
    pathsToSkill:
      skill && permissions.filesystem === "none"
        ? [skill.root, skill.path].flatMap((folder) => relative(host.cwd, folder) || [])
        : [],
    guest: level === 1 ? builtFile("guest") : INSIDE.guest,
  };
  // Scripts import their skill as a library. A handler's runner does this itself, once its own imports are safe.
  if (at.skill && workload.tool?.function === undefined)
    additions.unshift({ searchPaths: { PYTHONPATH: [at.skill.inside] } });
  const gitSettings = resolveGitSettings(host, permissions, level);
  if (gitSettings) additions.push(gitSettings);
  const declared = workload.skill?.permissions;
  const hasToolsPreset = declared ? declared.preset === "tools" : !workload.tool && !workload.asks;
  // A path that the command names may be its result, which must outlast the run.
  const inTmp = level > 1 ? namedInTmp(authorization) : [];
  // The commands of a skill that serves share a sandbox, and so must all have the same /tmp.
  const sharesTmp = inTmp.length > 0 || (permissions.serve === true && !workload.trial);
  const lastingTmp = level > 1 && (hasToolsPreset || (workload.skill !== undefined && sharesTmp));
  const handedOver =
    level > 1 && mayHandOver(authorization) ? pathsToHandOver(authorization, inTmp) : undefined;
  // The whole result of a tool that can change no file is its JSON.
  const keepsOutput =
    workload.kind !== "mcp" && !workload.trial && (!workload.tool || writesHost(permissions));
  const hasHome = level > 1 && !workload.trial && (workload.skill !== undefined || !call.dryRun);
  const seed = skill && permissions.state && join(skill.snapshot, permissions.state);

  const request: SandboxRequest = {
    folder: runFolder(services, id),
    command: workload.tool ? toolCommand(workload.tool, at) : agentCommand(workload.command, at),
    permissions,
    level,
    skill,
    stateFolder: workload.skill && stateFolder(services, caller, workload.skill, seed),
    scratchFolder: lastingTmp
      ? await scratchFolder(services, caller, workload.skill, {
          fresh: call.fresh === true,
          hours: settings.scratchHours,
        })
      : handedOver && scratchForOneRun(services, id),
    handedOver,
    homeFolder: hasHome ? homeFolder(services, caller, holderOf(workload), id) : undefined,
    tmpLasts: Boolean(lastingTmp),
    homeLasts: hasHome && holderOf(workload) !== undefined,
    protectedPaths,
    /** @stores output/ Files that runs wrote in their skill's own folder. */
    outputFolder: keepsOutput ? join(services.cordonHome, "output", id) : undefined,
    denied: workload.denied,
    additions: [...authorization.additions, ...additions, ...authorization.account.additions],
    dryRun: call.dryRun === true,
    parent: caller.parent?.id,
  };
  // With no sandbox, the proxy's files are put there before the command starts.
  if (level === 1) mkdirSync(request.folder, { recursive: true });
  return request;
}
