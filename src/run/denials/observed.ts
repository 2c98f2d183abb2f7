// A denial, and those that a run's ending and its changes show.
import { basename } from "node:path";
import type { Connection } from "../../egress/index.js";
import { type CordonError, shellWord } from "../../errors.js";
import { type LimitName, limitsSchema, maskedPrograms, type Permissions } from "../../policy/index.js";
import type { Outcome } from "../../sandbox/index.js";
import type { ChangeReport, FileChange } from "../../workspace/index.js";
import type { HomeFile } from "../home-output.js";

export interface Denial {
  /** `read`, `write`, `execute`, `network`, `secret`, `env`, `limit` or `serve`. */
  kind: "read" | "write" | "network" | "execute" | "env" | "secret" | "limit" | "serve";
  /** What the run tried to reach. */
  target: string;
  /** The narrowest command that would allow it, or why there is none. */
  fix: string;
  /** The `KEY=VALUE` in `fix`, as `allow` takes it, if there is just one. */
  permission?: string;
  /** It was an attempt on a key, a password or a login. */
  credential?: true;
  /** Nothing shows the reading of a variable, so this one was found in the run's code. */
  guess?: true;
}

/** A key that the user has, and that the run could have had as a secret. */
export interface WithheldKey {
  name: string;
  /** Each `KEY=VALUE` that this takes. Empty if nothing shows which host it is for. */
  permissions: string[];
  isInEnvFile: boolean;
}

/** The facts about a finished run that explain its denials. */
export interface Ended {
  id: string;
  /** The skill's folder, if there was a skill. */
  reference?: string;
  command: string[];
  permissions: Permissions;
  level: number;
  outcome: Outcome;
  changeReport: ChangeReport;
  connections: Connection[];
  homeFiles?: HomeFile[];
  inTmp?: { error?: CordonError; warnings: string[] };
}

/** @limit Denials in a receipt, besides those on credentials */
export const MAX_DENIALS = 20;

/** An attempt on the user's own credentials, which no permission shares. A project's `.env` is not one. */
export const isOnCredentials = ({ credential, permission }: Denial): boolean =>
  credential === true && !permission;

export function allowLine({ reference }: Pick<Ended, "reference">, ...permissions: string[]): string {
  const words = permissions.map(shellWord);
  return reference === undefined
    ? `cordon exec ${words.map((word) => `--allow ${word}`).join(" ")} -- …`
    : `cordon allow ${shellWord(reference)} ${words.join(" ")}`;
}

export function allowable(
  run: Pick<Ended, "reference">,
  kind: Denial["kind"],
  target: string,
  permission: string,
): Denial {
  return { kind, target, fix: allowLine(run, permission), permission };
}

/** The advice that gives some keys as secrets. */
export function keyAdvice(
  run: Pick<Ended, "reference">,
  keys: WithheldKey[],
): Pick<Denial, "fix" | "permission"> {
  const all = [...new Set(keys.flatMap(({ permissions }) => permissions))];
  if (all.length > 0) return { fix: allowLine(run, ...all), ...(all.length === 1 && { permission: all[0] }) };
  const line = allowLine(run, ...keys.map(({ name }) => `secrets=${name}@HOST`), "network=HOST");
  return { fix: `${line}  # with the host that the key is for` };
}

export function limitDenial(run: Ended, limit: LimitName): Denial {
  const now = run.permissions.limits[limit] ?? 0;
  const doubled = Math.min(Math.ceil(now * 2), limitsSchema.shape[limit].maxValue ?? now);
  return allowable(run, "limit", `${limit}=${now}`, `${limit}=${doubled}`);
}

export function programDenial(run: Ended, program: string): Denial | undefined {
  const name = basename(program);
  const masked = maskedPrograms(run.permissions.execute, run.level).includes(name);
  if (!masked && run.permissions.execute !== false) return undefined;
  return allowable(run, "execute", name, `execute=${masked ? name : "true"}`);
}

function discardedDenial(run: Ended, { path, keptAt }: FileChange, resultFix?: string): Denial {
  // A result that was mapped to the skill's state would be no easier to find.
  if (keptAt && resultFix) return { kind: "write", target: path, fix: resultFix };
  const [top, ...below] = path.split("/");
  const meantForWorkspace = below.length === 0 && run.permissions.filesystem === "none";
  const fix = meantForWorkspace
    ? allowLine(run, "filesystem=write")
    : below.length > 0 && !top?.startsWith(".")
      ? allowLine(run, `state=${top}`)
      : "A skill's own folder never changes. Have it write to the project, or to $CORDON_STATE.";
  return { kind: "write", target: path, fix };
}

/** `resultFix` is the advice for a run that wrote its result in the skill's own folder. */
export function observedDenials(run: Ended, resultFix?: string): Denial[] {
  const { outcome, changeReport } = run;
  const limits: LimitName[] = [
    ...(outcome.stoppedBy && outcome.stoppedBy !== "cancel" ? [outcome.stoppedBy] : []),
    ...(outcome.outOfProcesses ? (["processes"] as const) : []),
    ...(changeReport.cutShort ? (["fileMb"] as const) : []),
  ];
  return [
    ...[...new Set(limits)].map((limit) => limitDenial(run, limit)),
    ...changeReport.fixes.map(({ path, fix }): Denial => ({ kind: "write", target: path, fix })),
    ...changeReport.discarded.slice(0, MAX_DENIALS).map((change) => discardedDenial(run, change, resultFix)),
  ];
}
