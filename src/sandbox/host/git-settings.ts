// The sandbox has a home of its own, so git there would not know who the user is or which files they ignore.
import { spawnSync } from "node:child_process";
import { accessSync, constants, readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { CordonError, orUndefined } from "../../errors.js";
import {
  isSharedGitSetting,
  isWithin,
  loginsOf,
  maskedPrograms,
  namedPrograms,
  type Permissions,
} from "../../policy/index.js";
import { INSIDE } from "../plan.js";
import { ON_MACOS } from "../platform.js";
import type { Addition, Host } from "../request.js";
import { belongsToProject, findHostProgram } from "./programs.js";

/** @limit Listing your git settings; git then does not run */
const TIMEOUT_MS = 10_000;
/** @limit Your git settings, ignore file or attributes file */
const MAX_BYTES = 2 ** 20;
const LOCATING_VARIABLES = [
  "XDG_CONFIG_HOME",
  "GIT_CONFIG_GLOBAL",
  "GIT_CONFIG_SYSTEM",
  "GIT_CONFIG_NOSYSTEM",
];
/** The settings that name a file, and that file's name in `~/.config/git` when they are not set. */
const PATTERN_FILES = { "core.excludesfile": "ignore", "core.attributesfile": "attributes" };
/** A git older than 2.32 does not know `GIT_CONFIG_SYSTEM`, and looks in `/etc`. */
const SETTINGS_FILE = ON_MACOS ? join(INSIDE.git, "config") : "/etc/gitconfig";

interface Setting {
  key: string;
  /** A key with no value means true. */
  value?: string;
}

type AskConfig = (words: string[], input?: string) => string;

const unreadable = (cause: string): CordonError =>
  new CordonError("RUN_FAILED", `Nothing was run: your git settings could not be read. ${cause}`, {
    fix: "Correct them, and check with `git config --list --show-scope`, which needs git 2.26 or later.",
  });

function configAsker(program: string, host: Host): AskConfig {
  const env = Object.fromEntries(LOCATING_VARIABLES.map((name) => [name, host.env[name]]));
  return (words, input) => {
    const { status, stdout, stderr, error } = spawnSync(program, ["config", "-z", ...words], {
      input,
      cwd: host.cwd,
      env: { ...env, HOME: host.userHome },
      encoding: "utf8",
      timeout: TIMEOUT_MS,
      killSignal: "SIGKILL",
      maxBuffer: MAX_BYTES,
    });
    if (status !== 0) throw unreadable(error?.message ?? stderr.split("\n")[0] ?? "");
    return stdout;
  };
}

function formatSetting({ key, value }: Setting): string {
  const quoted = value?.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  const [section, ...middle] = key.split(".");
  const name = middle.pop();
  const subsection = middle.length > 0 ? ` "${middle.join(".")}"` : "";
  return `[${section}${subsection}]\n\t${name}${quoted === undefined ? "" : ` = "${quoted}"`}\n`;
}

/** The system's and the user's settings, in the order that git reads them. */
function listSettings(ask: AskConfig, host: Host): Setting[] {
  const listed = ask(["--list", "--show-scope", "--show-origin"]);
  const entries = listed.matchAll(/([^\0]*)\0(?:file:)?([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g);
  return [...entries].flatMap(([, scope, origin = "", key = "", value]) => {
    if (scope !== "system" && scope !== "global") return [];
    // A file of the project's, even one that the user includes, must not choose a file of the host's to be read.
    return key in PATTERN_FILES && belongsToProject(resolve(host.cwd, origin), host) ? [] : [{ key, value }];
  });
}

/** Git goes on without a file of patterns that it cannot open. */
function readPatterns(path: string): string {
  try {
    accessSync(path, constants.R_OK);
  } catch {
    return "";
  }
  const stats = statSync(path);
  if (stats.size > MAX_BYTES) throw unreadable(`${path} is larger than 1 MB.`);
  return stats.isFile() ? readFileSync(path, "utf8") : "";
}

/** Git asks gh for a lent login, and gets the placeholder. Where ssh is masked, a remote's ssh address leads there too. */
function loginSettings(permissions: Permissions, level: number): Setting[] {
  const lacksSsh = maskedPrograms(permissions.execute, level).includes("ssh");
  return loginsOf(permissions)
    .filter(({ program }) => program === "gh")
    .flatMap(({ server }) => {
      const name = server.replace(/:\d+$/, "");
      const overSsh = lacksSsh ? [`git@${name}:`, `ssh://git@${name}/`] : [];
      return [
        { key: `credential.https://${server}.helper`, value: "!gh auth git-credential" },
        ...overSsh.map((value) => ({ key: `url.https://${server}/.insteadOf`, value })),
      ];
    });
}

function shareSettings(ask: AskConfig, host: Host, added: Setting[]): Addition | undefined {
  const settings = listSettings(ask, host);
  const shared = [...settings.filter(({ key }) => isSharedGitSetting(key)), ...added];
  const mounts: NonNullable<Addition["mounts"]> = [];
  for (const [key, name] of Object.entries(PATTERN_FILES)) {
    const named = settings.findLast((setting) => setting.key === key);
    const path = named
      ? ask(["--file", "-", "--type=path", key], formatSetting(named)).slice(0, -1)
      : join(host.env.XDG_CONFIG_HOME || join(host.userHome, ".config"), "git", name);
    // A link of the user's that leads into the project leads on to wherever a run wants.
    if (isAbsolute(path) && !isWithin(resolve(path), host.project) && belongsToProject(path, host)) {
      shared.push({ key, value: orUndefined(() => realpathSync.native(path)) ?? path });
      continue;
    }
    // A file in the project may be a link to anywhere, so git has to open it from inside the sandbox.
    const isInProject = !isAbsolute(path) || isWithin(resolve(path), host.project);
    const content = isInProject && named ? "" : readPatterns(path);
    if (content) mounts.push({ kind: "file", path: join(INSIDE.git, name), content });
    if (content || (isInProject && named))
      shared.push({ key, value: content ? join(INSIDE.git, name) : path });
  }
  if (shared.length === 0) return undefined;
  return {
    mounts: [...mounts, { kind: "file", path: SETTINGS_FILE, content: shared.map(formatSetting).join("") }],
    // As the system's settings, these give way to the repository's, and to `git config --global` in the run.
    env: { GIT_CONFIG_SYSTEM: SETTINGS_FILE, GIT_CONFIG_NOSYSTEM: "0" },
  };
}

/** The harmless part of the user's git settings, for a sandbox that has the project and may start git. */
export function resolveGitSettings(
  host: Host,
  permissions: Permissions,
  level: number,
): Addition | undefined {
  const { filesystem, execute } = permissions;
  if (level === 1 || filesystem === "none" || execute === false) return undefined;
  const program = maskedPrograms(execute, level).includes("git") ? undefined : findHostProgram("git", host);
  try {
    return program
      ? shareSettings(configAsker(program, host), host, loginSettings(permissions, level))
      : undefined;
  } catch (error) {
    if (namedPrograms(execute).includes("git") || !(error instanceof CordonError)) throw error;
    // The command may never start git. If it does, git refuses this file, as it refuses the user's own outside.
    const path = join(INSIDE.git, "your-git-settings-could-not-be-read");
    return { mounts: [{ kind: "file", path, content: "[\n" }], env: { GIT_CONFIG_GLOBAL: path } };
  }
}
