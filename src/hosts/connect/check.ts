// What `cordon doctor` checks about each connected agent program.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { type Api, leadsToSkill, wantedLinks } from "../../api/index.js";
import { shellWord, toCordonError } from "../../errors.js";
import { launcherScripts } from "../launchers.js";
import { placesFor } from "../places.js";
import { type Connected, connectedHosts, SETUPS } from "./hosts.js";
import { editedText, readTextOrNull } from "./settings-file.js";
import { hookCommand, type SetupProblem } from "./setup.js";

const HOOK_TIMEOUT_MS = 30_000;
/** No agent may run this, so a working hook refuses it. */
const REFUSED_COMMAND = "cordon trust .";

export interface HostCheck {
  host: string;
  title: string;
  /** The variables that it was connected under, such as `CODEX_HOME`. */
  variables: Record<string, string>;
  problems: SetupProblem[];
}

function connectCommand({ host, record }: Connected): string {
  const variables = Object.entries(record.variables).map(([name, value]) => `${name}=${shellWord(value)} `);
  return `${variables.join("")}cordon connect ${host}`;
}

function staleFiles({ host, places }: Connected): string[] {
  const entries = SETUPS[host].files(places).flatMap(({ path, add }) => {
    const text = readTextOrNull(path);
    return editedText(path, text, add) === text
      ? []
      : `Cordon's entries in ${path} are missing or out of date`;
  });
  const launchers = Object.entries(launcherScripts(places)).flatMap(([path, script]) => {
    const text = readTextOrNull(path);
    return text === script
      ? []
      : `${path} ${text === null ? "is missing" : "was written for another Node or Cordon"}`;
  });
  return [...entries, ...launchers];
}

/** Runs the hook's own line, as the program would. */
function hookFailure({ host, places }: Connected): string[] {
  const payload = SETUPS[host].hookPayload?.(REFUSED_COMMAND);
  if (payload === undefined) return [];
  const { env, project: cwd } = places;
  const input = JSON.stringify(payload);
  const options = { env, cwd, input, encoding: "utf8", timeout: HOOK_TIMEOUT_MS } as const;
  const { stdout, stderr } = spawnSync("/bin/sh", ["-c", hookCommand(places, host)], options);
  return stdout?.includes("Cordon stopped this")
    ? []
    : [`the hook does not run: ${stderr?.trim().split("\n")[0] || "it gave no answer"}`];
}

async function unseenSkills(api: Api, { host, places }: Connected, fix: string): Promise<SetupProblem[]> {
  const { user, project, shared } = SETUPS[host].skillLinks?.(places) ?? {};
  const links = [
    ...(shared ? await api.addedLinks(shared) : []),
    ...(user ? wantedLinks(places.userHome, user) : []),
    ...(project && places.project !== places.userHome ? wantedLinks(places.project, project) : []),
  ];
  return links
    .filter((link) => !leadsToSkill(link))
    .map(({ path, skill }) => ({
      problem: `it does not see the skill ${basename(skill)}, because ${dirname(path)} has no link to it`,
      fix: existsSync(path) ? `Rename or remove ${path}, and run: ${fix}` : fix,
    }));
}

async function problemsOf(api: Api, connected: Connected): Promise<SetupProblem[]> {
  try {
    const fix = connectCommand(connected);
    return [
      ...[...staleFiles(connected), ...hookFailure(connected)].map((problem) => ({ problem, fix })),
      ...(await unseenSkills(api, connected, fix)),
      ...((await SETUPS[connected.host].problems?.(connected.places)) ?? []),
    ];
  } catch (error) {
    const { message, fix } = toCordonError(error);
    return [{ problem: message, fix }];
  }
}

export function checkHosts(api: Api): Promise<HostCheck[]> {
  const checks = connectedHosts(api, placesFor(api.env, api.project)).map(async (connected) => {
    const { host, record } = connected;
    const problems = await problemsOf(api, connected);
    return { host, title: SETUPS[host].title, variables: record.variables, problems };
  });
  return Promise.all(checks);
}
