// Explains one failed attempt on a path, with the narrowest permission that would allow it.
import { realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { envFileOf, readBoundedFile } from "../../config/index.js";
import { orUndefined } from "../../errors.js";
import {
  CREDENTIAL_CLIENTS,
  concealmentOf,
  hasSecretValue,
  isProtectedName,
  isWithin,
  loginKeptAt,
  maskedPrograms,
  namedPrograms,
  pathMatcher,
  programName,
} from "../../policy/index.js";
import {
  type Attempt,
  belongsToProject,
  coveringMount,
  credentialPaths,
  findProgram,
  type Host,
  INSIDE,
  isNeverReadable,
  isVisible,
  pathFolders,
  type SandboxPlan,
  type SandboxRequest,
  type SandboxRun,
} from "../../sandbox/index.js";
import {
  allowable,
  allowLine,
  type Denial,
  type Ended,
  keyAdvice,
  programDenial,
  type WithheldKey,
} from "./observed.js";
import { howRoutine } from "./routine.js";

export interface Scene
  extends Ended,
    Pick<SandboxRequest, "denied" | "additions" | "handedOver">,
    Pick<SandboxRun, "layerMode"> {
  plan: SandboxPlan;
  host: Host;
  failed: boolean;
  /** The skill's instructions, if there was a skill. */
  instructions?: string;
  withheldKeys(): WithheldKey[];
  withheldLogin(program: string): string | undefined;
  isAgent?: boolean;
  /** The path from `~` of a result that went to the private home folder. */
  meantForHome?: string;
}

const NO_ADVICE = {
  credential: "No run is given your credentials. If it needs a key, store it with `cordon secret set`.",
  sshKey:
    "ssh looked for this by itself, and no run is given it. If it needs a key, share one that was made for this job.",
  password:
    "psql looked for this by itself, and no run is given it. If it needs a password, allow env=PGPASSWORD.",
  envFile:
    "The run has its variables from this file. It finds the file too once git ignores it, or if it may not use git.",
  private: "This path is never visible in a sandbox. Share a copy of what is needed.",
  tooWide: "A run is not given this whole folder. Use a path in the project, or in a folder of its own.",
  system: "A run cannot change the system's folders. Use a path in the project.",
  pinned:
    "An agent, or a run with serve=true, cannot change a protected or hidden path. Make that change yourself.",
  agentRule: "A deny rule in your agent's settings covers this path.",
};
const SYSTEM_FOLDERS = /^\/((usr|bin|sbin|lib\w*|etc|nix|boot|run|var\/(lib|cache|run|log|spool))(\/|$)|$)/;

export const copyModeDenial = (target: string): Denial => ({
  kind: "write",
  target,
  fix: "CORDON_WORKSPACE_MODE=copy cordon …",
});

/** A run chooses these paths, so any of them may be too long, or lead through a file. */
export const statsOf = (path: string): Stats | undefined =>
  orUndefined(() => statSync(path, { throwIfNoEntry: false }));

const realOrSame = (path: string): string => (statsOf(path) ? realpathSync.native(path) : path);
const nearestFolder = (path: string): string =>
  statsOf(path)?.isDirectory() ? path : nearestFolder(dirname(path));

const MAX_SETTINGS_BYTES = 64 * 1024;

/** Whether a file is named as secret files are, or is a program's settings with a key in them. */
function holdsSecret(path: string): boolean {
  const text = () => orUndefined(() => readBoundedFile(path, MAX_SETTINGS_BYTES).toString()) ?? "";
  return (
    concealmentOf(path, () => "") !== undefined || (path.includes("/.") && hasSecretValue(text(), false))
  );
}

export class PathExplainer {
  readonly #scene: Scene;
  readonly #home: string;
  readonly #credentials: string[];
  readonly #isDeniedByAgent: (path: string) => boolean;

  constructor(scene: Scene) {
    this.#scene = scene;
    this.#home = realOrSame(scene.host.userHome);
    this.#credentials = credentialPaths(scene.host);
    this.#isDeniedByAgent = pathMatcher(scene.denied?.read ?? []);
  }

  /** Nothing for an attempt that is routine, or that would have failed outside the sandbox too. */
  explain(attempt: Attempt): Denial | undefined {
    const { host, command, failed, permissions, level, plan } = this.#scene;
    const { action, target, by = "" } = attempt;
    if (dirname(target) === INSIDE.bin) return this.#program(basename(target));
    // An agent program may write all of its copy of its own folder, so nothing there was denied.
    const around = coveringMount(plan.mounts, target);
    if (around?.kind === "write" && this.#scene.additions.some(({ mounts }) => mounts?.includes(around)))
      return undefined;
    const path = this.#meant(target);
    const kind = ["read", "look", "execute"].includes(action) ? "read" : "write";
    const inProject = isWithin(path, host.project);
    const inHome = !inProject && isWithin(path, this.#home) ? relative(this.#home, path) : undefined;
    const isNamed = command.some((word) => word.includes(inHome ? `/${inHome}` : path));

    if (!inProject && this.#isCredential(path)) {
      const isOwnLookup =
        // An agent's interactive shell keeps its history in the private home folder.
        (this.#scene.isAgent && inHome === `.${by}_history`) ||
        // Claude Code tests for this folder before it runs a command.
        (this.#scene.isAgent && action === "look" && inHome === ".docker") ||
        CREDENTIAL_CLIENTS[by]?.test(path) ||
        (action === "look" && inHome === ".netrc" && !this.#isNotableNetrcTest(path));
      if (isOwnLookup && !isNamed) {
        const mayBeCause = failed && /\/(id_\w+|\.pgpass)$/.test(path) && statsOf(path)?.isFile();
        return mayBeCause
          ? { kind, target: path, fix: by === "ssh" ? NO_ADVICE.sshKey : NO_ADVICE.password }
          : undefined;
      }
      return { kind, target: path, fix: this.#credentialAdvice(path), credential: true };
    }
    const isFile = () => statsOf(path)?.isFile() === true;
    const routine = isNamed ? undefined : howRoutine(action, path, { inHome, inProject, isFile });
    if (routine === "always" || (routine === "usually" && !failed)) return undefined;
    if (kind === "write") return this.#write(path, attempt);
    const isMasked = maskedPrograms(permissions.execute, level).includes(basename(path));
    if (isMasked && coveringMount(plan.mounts, path)?.kind === "hide")
      return programDenial(this.#scene, path);
    return this.#read(path, attempt);
  }

  /** Writing in the private home folder works, so no attempt shows that the user's own was meant. */
  explainHomeResult(fromHome: string): Denial | undefined {
    // A change to a protected path would only be held back.
    if (isProtectedName(this.#home, fromHome, "file")) return undefined;
    const path = join(this.#home, fromHome);
    return this.#write(path, { action: "mkdir", target: path });
  }

  /** The path on the host that a path in the sandbox was meant to be. */
  #meant(inside: string): string {
    const { plan, host } = this.#scene;
    const move = (from: string, to: string): string => join(to, relative(from, inside));
    // A run with no workspace starts in its skill's folder, or in its home.
    const inProject =
      plan.cwd !== host.cwd && isWithin(dirname(inside), plan.cwd) ? move(plan.cwd, host.cwd) : undefined;
    return inProject && statsOf(inProject) ? inProject : inside;
  }

  /** Whether a test for `.netrc` is worth reporting. Python's requests makes one before every request, and then tests for `_netrc`. */
  #isNotableNetrcTest(path: string): boolean {
    return (
      statsOf(path) !== undefined &&
      !this.#scene.outcome.attempts?.some(({ target }) => target.endsWith("/_netrc"))
    );
  }

  #wasAdded(path: string): boolean {
    const { changeReport, handedOver = [] } = this.#scene;
    const added = changeReport.applied ? changeReport.changes.filter(({ kind }) => kind === "added") : [];
    // A new folder is listed only by its files. One that is handed over would have been found had it existed.
    const isHandedOver = handedOver.some((name) => join("/tmp", name) === path);
    return added.some((change) => (isHandedOver ? isWithin(change.path, path) : change.path === path));
  }

  #isCredential(path: string): boolean {
    return this.#credentials.some((root) => isWithin(path, root));
  }

  /** Whether sharing `path` would share far more than a job needs. */
  #isTooWide(path: string): boolean {
    const isTop = (dirname(path) === "/" || path === "/var/tmp") && statsOf(path)?.isDirectory() === true;
    return isTop || this.#credentials.some((inner) => inner !== path && isWithin(inner, path));
  }

  #read(path: string, { action, target }: Attempt): Denial | undefined {
    const { plan, host, permissions, level } = this.#scene;
    const stats = statsOf(path);
    if (stats === undefined || (path === target && isVisible(plan.mounts, path))) return undefined;
    // What the run itself then made was not on the host when it looked.
    if (this.#wasAdded(path)) return undefined;
    const real = realOrSame(path);
    const inProject = isWithin(real, host.project);
    const denial = (fix: string): Denial => ({ kind: "read", target: path, fix });
    if (!inProject && this.#isCredential(real)) return { ...denial(NO_ADVICE.credential), credential: true };
    // Programs pass through the folders above the one that they are after.
    if (this.#isTooWide(real)) return action === "look" ? undefined : denial(NO_ADVICE.tooWide);
    if (isNeverReadable(real, host) || !(stats.isFile() || stats.isDirectory()))
      return denial(NO_ADVICE.private);
    if (this.#isDeniedByAgent(real)) return denial(NO_ADVICE.agentRule);
    const isHidden = inProject && permissions.filesystem !== "none" && path === target;
    if (isHidden && level === 3 && /\/\.git(\/|$)/.test(real))
      return allowable(this.#scene, "read", path, "execute=git");
    // A relative name is found only by a run that starts in the workspace.
    const needsWorkspace = inProject && permissions.filesystem === "none" && path !== target;
    const found = allowable(this.#scene, "read", path, needsWorkspace ? "filesystem=read" : `read=${path}`);
    const isSecret = isHidden || (stats.isFile() && holdsSecret(real));
    const isEnvFile = isHidden && real === envFileOf(host.project);
    if (isEnvFile && this.#scene.additions.some(({ envFile }) => envFile)) return denial(NO_ADVICE.envFile);
    const keys = isEnvFile ? this.#scene.withheldKeys() : [];
    const inFile = keys.filter(({ isInEnvFile }) => isInEnvFile);
    if (inFile.length > 0) return { kind: "read", target: path, ...keyAdvice(this.#scene, inFile) };
    return isSecret ? { ...found, credential: true } : found;
  }

  /** The login that is kept at `path` is offered only to a skill or a command that runs its program. */
  #credentialAdvice(path: string): string {
    const program = loginKeptAt(relative(this.#home, path));
    const login = program && this.#scene.withheldLogin(program);
    return login ? allowLine(this.#scene, `login=${login}`) : NO_ADVICE.credential;
  }

  #write(path: string, { action, target }: Attempt): Denial | undefined {
    const { plan, host, permissions, layerMode } = this.#scene;
    const denial = (fix: string): Denial => ({ kind: "write", target: path, fix });
    const isFolderItself = action === "mkdir" || (action === "write" && statsOf(path)?.isDirectory());
    const parent = isFolderItself ? nearestFolder(path) : dirname(path);
    if (!statsOf(parent)?.isDirectory()) return undefined;
    const folder = realOrSame(parent);
    const mount = coveringMount(plan.mounts, target);
    if (mount?.kind === "layer" && path === target) {
      const { uid, gid } = statsOf(path) ?? statSync(folder);
      const isForeign = uid !== process.getuid?.() || gid !== process.getgid?.();
      return isForeign && layerMode !== "copy" ? copyModeDenial(path) : undefined;
    }
    if (plan.live?.pins.some((pin) => pin.path === mount?.path)) return denial(NO_ADVICE.pinned);
    if (isWithin(folder, host.project) && permissions.filesystem !== "write")
      return allowable(this.#scene, "write", path, "filesystem=write");
    if (SYSTEM_FOLDERS.test(folder)) return denial(NO_ADVICE.system);
    if (isNeverReadable(folder, host) || this.#isCredential(folder)) return denial(NO_ADVICE.private);
    if (this.#isTooWide(folder)) return denial(NO_ADVICE.tooWide);
    return allowable(this.#scene, "write", path, `write=${parent}`);
  }

  /** Cordon's own folder is the last on `PATH`, so a search that gets there has found nothing. */
  #program(name: string): Denial | undefined {
    const { host, plan, permissions } = this.#scene;
    const found = findProgram(name, pathFolders(host.env));
    if (found === undefined) return undefined;
    const refused = programDenial(this.#scene, name);
    if (refused) return refused;
    const [folder, real] = [dirname(found), realOrSame(found)];
    const missing = [folder, ...(isWithin(real, folder) ? [] : [real])].filter(
      (path) => !isVisible(plan.mounts, path),
    );
    const [first] = missing;
    if (first === undefined) return undefined;
    const isNew = programName.safeParse(name).success && !namedPrograms(permissions.execute).includes(name);
    if (isNew && !this.#isCredential(real) && !belongsToProject(found, host))
      return allowable(this.#scene, "execute", name, `execute=${name}`);
    if (missing.some((path) => this.#isTooWide(path) || isNeverReadable(path, host)))
      return { kind: "execute", target: found, fix: NO_ADVICE.private };
    if (missing.length === 1) return allowable(this.#scene, "execute", found, `read=${first}`);
    return {
      kind: "execute",
      target: found,
      fix: allowLine(this.#scene, ...missing.map((path) => `read=${path}`)),
    };
  }
}
