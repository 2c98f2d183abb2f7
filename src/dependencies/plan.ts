import { CordonError } from "../errors.js";
import type { Ecosystem } from "../policy/index.js";
import { sortedJson } from "../skill/index.js";
import {
  type AdvisoryReport,
  type AdvisoryServices,
  checkAdvisories,
  describeAdvisories,
} from "./advisories.js";
import {
  admitLocked,
  checkLocked,
  checkPackages,
  type PackageConcern,
  type PackageConsent,
  refuseMalicious,
  refuseUnaccepted,
  unacceptedConcerns,
} from "./checks.js";
import type { InstallHost } from "./installer.js";
import {
  forPython,
  type LockedDependencies,
  lockedPackages,
  lockedRequirements,
  nodeNameAt,
  parseLockedDependencies,
} from "./locked.js";
import { resolveNodePackages } from "./npm.js";
import { resolvePythonPackages } from "./python.js";
import { pythonVersion } from "./python-abi.js";
import type { PackageRequest, WantedPackages } from "./requests.js";
import { namesPackage } from "./requirement.js";
import { type Download, describeDownloads, nodeDownloads } from "./sizes.js";

const MAX_DROPPED_SUGGESTIONS = 5;

export interface PlanOptions extends PackageConsent {
  host: InstallHost;
  services: AdvisoryServices;
}

/** What `installPackages` would install, and what a person should know before saying yes. */
export interface DependencyPlan extends WantedPackages, AdvisoryReport {
  /** Empty when the skill needs no packages. */
  locked: LockedDependencies;
  /** The part of it that this machine's Python gets. */
  here: LockedDependencies;
  downloads: Download[];
}

const isAbout = (concern: PackageConcern, request: PackageRequest) =>
  concern.ecosystem === request.ecosystem && concern.name === request.name;

const isDeclared = (concern: PackageConcern, requests: PackageRequest[]) =>
  requests.some((request) => !request.suggested && isAbout(concern, request));

const leftOut = ({ name, message }: PackageConcern) =>
  `Left out ${name}: ${message}. --allow-package=${name} adds it.`;

const describeRoute = ({ ecosystem, suggested, from }: PackageRequest) =>
  `(${ecosystem}; ${suggested ? "suggested, " : ""}${from})`;

/** A skill that names a malicious package is refused, even if nothing uses it. */
function withoutUnused(
  { requests, notes }: WantedPackages,
  { allowNames = [] }: PackageConsent,
): WantedPackages {
  const unused = requests.filter(
    ({ isUnused, ecosystem, name }) => isUnused && !namesPackage(allowNames, ecosystem, name),
  );
  if (unused.length === 0) return { requests, notes };
  refuseMalicious(checkPackages(unused));
  const names = unused.map(({ name }) => name).join(", ");
  const note = `Left out ${names}: named in the instructions, but used by no script or example. --allow-package=NAME adds one.`;
  return { requests: requests.filter((request) => !unused.includes(request)), notes: [...notes, note] };
}

/** Declared packages must resolve. A suggestion that does not is left out, with a note. */
async function resolveLeniently<T>(
  plan: WantedPackages,
  ecosystem: Ecosystem,
  resolve: (specs: string[]) => Promise<T>,
): Promise<T | undefined> {
  for (let dropped = 0; ; dropped++) {
    const requests = plan.requests.filter((request) => request.ecosystem === ecosystem);
    if (requests.length === 0) return undefined;
    try {
      return await resolve(requests.map(({ spec }) => spec));
    } catch (error) {
      if (!(error instanceof CordonError) || error.refused) throw error;
      const suggestions = requests.filter(({ suggested }) => suggested);
      const blamed = requests.filter(({ name }) => name === error.details?.culprit);
      const hopeless = suggestions.length < requests.length && error.details?.unreachable === true;
      if (suggestions.length === 0 || hopeless || blamed.some(({ suggested }) => !suggested)) throw error;
      const left = blamed.length > 0 && dropped < MAX_DROPPED_SUGGESTIONS ? blamed : suggestions;
      plan.requests = plan.requests.filter((request) => !left.includes(request));
      plan.notes.push(`Left out ${left.map(({ name }) => name).join(", ")}. ${error.message}`);
    }
  }
}

async function forThisMachine(locked: LockedDependencies, host: InstallHost): Promise<LockedDependencies> {
  return locked.python?.byPython
    ? { ...locked, python: forPython(locked.python, await pythonVersion(host)) }
    : locked;
}

function skippedScripts({ node }: LockedDependencies): string[] {
  const names = Object.entries(node?.packages ?? {})
    .filter(([, entry]) => entry.hasInstallScript && !entry.build && !entry.optional)
    .map(([path, entry]) => nodeNameAt(path, entry));
  return names.map(
    (name) =>
      `${name} has an install script, which is not run. --allow-build=${name} runs it in the sandbox.`,
  );
}

/** Offline checks, then resolution, then checks on the whole tree. It installs nothing. */
export async function planDependencies(named: WantedPackages, options: PlanOptions): Promise<DependencyPlan> {
  const wanted = withoutUnused(named, options);
  const concerns = checkPackages(wanted.requests);
  // These were put to a person by `awaitingConsent`. `confirm` is for what only the resolved tree shows.
  const open = await unacceptedConcerns(concerns, { ...options, confirm: undefined });
  refuseUnaccepted(open.filter((concern) => isDeclared(concern, wanted.requests)));
  const plan = {
    requests: wanted.requests.filter((request) => !open.some((concern) => isAbout(concern, request))),
    notes: [...wanted.notes, ...open.map(leftOut)],
  };

  const { host } = options;
  const python = await resolveLeniently(plan, "python", (specs) => resolvePythonPackages(host, specs));
  const optional = plan.requests.flatMap(({ name, isOptional }) => (isOptional ? name : []));
  const resolved = {
    python: python?.locked,
    node: await resolveLeniently(plan, "node", (specs) => resolveNodePackages(host, specs, optional)),
  };
  const locked = parseLockedDependencies(JSON.parse(sortedJson(resolved)));

  const accepted = concerns.filter((concern) => !open.includes(concern));
  const fresh = checkLocked(locked).filter(
    (concern) => !accepted.some(({ message }) => message === concern.message),
  );
  refuseUnaccepted(await unacceptedConcerns(fresh, options));
  plan.notes.push(
    ...[...accepted, ...fresh].map(({ message }) => `Accepted: ${message}.`),
    ...skippedScripts(locked),
    ...(python?.notes ?? []),
  );
  const downloads = [...(python?.downloads ?? []), ...(await nodeDownloads(host, locked.node))];
  const here = await forThisMachine(locked, host);
  return { ...plan, locked, here, downloads, ...(await checkAdvisories(here, options.services)) };
}

/** The same checks for a set that is already resolved. It may have come with a clone. */
export async function planLocked(locked: LockedDependencies, options: PlanOptions): Promise<DependencyPlan> {
  await admitLocked(locked, options);
  const origin = { from: "cordon.lock", suggested: false };
  const requests = lockedRequirements(locked).map((found) => ({ ...found, ...origin }));
  const here = await forThisMachine(locked, options.host);
  const advisories = await checkAdvisories(here, options.services);
  // A lock does not say which wheel this machine gets.
  const wheels = lockedPackages({ python: here.python }).map(({ name }) => ({ name }));
  const downloads = [...wheels, ...(await nodeDownloads(options.host, locked.node))];
  return { requests, notes: skippedScripts(locked), locked, here, downloads, ...advisories };
}

/**
 * Resolving downloads packages, so it waits when a name needs a person's yes. This gives those names, and the
 * lines that stand in for the plan. A guess is put to the person only with `guesses`, and never a look-alike.
 */
export async function awaitingConsent(
  named: WantedPackages,
  consent: PackageConsent,
  guesses: boolean,
): Promise<{ concerns: PackageConcern[]; lines: string[] }> {
  const { requests, notes } = withoutUnused(named, consent);
  const open = await unacceptedConcerns(checkPackages(requests), { ...consent, confirm: undefined });
  const concerns = open.filter(
    (concern) => isDeclared(concern, requests) || (guesses && concern.kind === "unlisted"),
  );
  const left = open.filter((concern) => !concerns.includes(concern));
  const lines = requests
    .filter((request) => !left.some((concern) => isAbout(concern, request)))
    .map((request) => `${request.spec} ${describeRoute(request)}`);
  const later =
    "Versions and advisories are looked up after your yes. An advisory or a large download asks again.";
  return { concerns, lines: [...lines, ...notes, ...left.map(leftOut), later] };
}

/** Lines for a prompt. They quote the skill and remote services, so escape them for the terminal. */
export function describePlan(plan: DependencyPlan): string[] {
  const all = lockedPackages(plan.here);
  const direct = all.flatMap(({ ecosystem, name, version }) => {
    const request = plan.requests.find((found) => found.ecosystem === ecosystem && found.name === name);
    return request ? [`${name} ${version} ${describeRoute(request)}`] : [];
  });
  const clean = all.length > 0 && plan.advisories.length + plan.notChecked.length === 0;
  return [
    ...direct,
    ...(all.length > direct.length ? [`…and ${all.length - direct.length} that they need`] : []),
    ...all.filter(({ build }) => build).map(({ name }) => `${name} is built in the sandbox`),
    ...describeDownloads(plan.downloads),
    ...plan.notes,
    ...(clean ? ["No known advisories"] : describeAdvisories(plan)),
  ];
}
