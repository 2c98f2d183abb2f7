// Gathers a run's denials from all that saw one, in the order in which a person should read them.
import { attemptDenials, gapWarnings } from "./attempts.js";
import { pushDenials } from "./git-push.js";
import { connectionDenials } from "./network.js";
import { type Denial, type Ended, isOnCredentials, MAX_DENIALS, observedDenials } from "./observed.js";
import type { Scene } from "./paths.js";
import { variableDenials } from "./variables.js";

const MAX_NAMED = 5;

export interface DenialList {
  denials: Denial[];
  /** The one that is most likely to be why the run failed. */
  cause?: Denial;
  warnings: string[];
}

/** `scene` is absent with no sandbox. `resultFix` is the advice for a result that was left in the skill's own folder. */
export function listDenials(
  run: Ended,
  scene: Scene | undefined,
  variables: string[],
  resultFix?: string,
): DenialList {
  const ending = observedDenials(run, resultFix);
  // The latest attempt is the nearest to a failure.
  const attempted = scene ? attemptDenials(scene).reverse() : [];
  const stopping = [
    ...[...ending, ...attempted].filter(({ kind }) => kind === "limit"),
    // The login comes with its host, so it goes before the advice to allow only the host.
    ...(scene ? pushDenials(scene) : []),
    ...connectionDenials(run, run.connections),
    ...attempted,
    ...(scene ? variableDenials(scene, variables) : []),
  ];
  const byTarget = new Map<string, Denial>();
  for (const denial of [...stopping, ...ending]) {
    const key = `${denial.kind} ${denial.target}`;
    if (!byTarget.has(key)) byTarget.set(key, denial);
  }
  // Process 1 reports only a few attempts on each place where credentials are kept, so all of those are listed.
  const onCredentials = [...byTarget.values()].filter(isOnCredentials);
  const rest = [...byTarget.values()]
    .filter((denial) => !isOnCredentials(denial))
    .sort((a, b) => Number(b.credential ?? 0) - Number(a.credential ?? 0));
  const targets = [...new Set(onCredentials.map(({ target }) => target))];
  const named = targets.slice(0, MAX_NAMED).map((target) => JSON.stringify(target));
  const more = targets.length > MAX_NAMED ? ` and ${targets.length - MAX_NAMED} more` : "";
  return {
    denials: [...onCredentials, ...rest.slice(0, MAX_DENIALS)],
    cause: stopping.find(({ permission, guess }) => permission && !guess) ?? stopping[0],
    warnings: [
      ...(named.length > 0
        ? [`This run tried to reach your credentials, and was stopped: ${named.join(", ")}${more}.`]
        : []),
      ...(rest.length > MAX_DENIALS ? [`${rest.length - MAX_DENIALS} more denials are not listed.`] : []),
      ...gapWarnings(run.outcome),
    ],
  };
}
