import { CordonError } from "../errors.js";
import {
  ALLOWED_PACKAGES,
  type Ecosystem,
  findMaliciousPackage,
  normalisePackageName,
  SUSPECT_PACKAGES,
} from "../policy/index.js";
import { type LockedDependencies, lockedPackages, lockedRequirements } from "./locked.js";
import { namesPackage, pinnedVersion, type Requirement } from "./requirement.js";

/** Shorter names are one slip away from too many honest ones. */
const MIN_IMITATED_LENGTH = 5;

export interface PackageConcern {
  kind: "malicious" | "look-alike" | "unlisted";
  ecosystem: Ecosystem;
  name: string;
  message: string;
}

/** One letter added, dropped or changed, or two neighbours swapped. */
function oneSlipApart(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const rest = (skipA: number, skipB: number) => a.slice(at + skipA) === b.slice(at + skipB);
  return rest(1, 0) || rest(0, 1) || rest(1, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && rest(2, 2));
}

function imitated(ecosystem: Ecosystem, name: string): string | undefined {
  const letters = (text: string) => text.replace(/[-_.]/g, "");
  const stem = letters(name.replace(/^(python3?|node)-|[-.](python|py|js)$/, ""));
  return [...ALLOWED_PACKAGES[ecosystem]].find(
    (popular) =>
      letters(popular) === stem ||
      (popular.length >= MIN_IMITATED_LENGTH && oneSlipApart(letters(name), letters(popular))),
  );
}

/** `id` is that of the advisory. */
export function maliciousConcern(found: {
  ecosystem: Ecosystem;
  name: string;
  version?: string;
  id: string;
}): PackageConcern {
  const { ecosystem, name, version, id } = found;
  const message = `${version ? `${name} ${version}` : name} is known to be malicious (${id})`;
  return { kind: "malicious", ecosystem, name, message };
}

function concernAbout(ecosystem: Ecosystem, name: string, version?: string): PackageConcern | undefined {
  const concern = (kind: PackageConcern["kind"], message: string) => ({ kind, ecosystem, name, message });
  const malicious = findMaliciousPackage(ecosystem, name, version);
  if (malicious) return maliciousConcern({ ecosystem, name, version, id: malicious.advisory });
  // npm tells `React` from `react`, so only the exact spelling is the listed package.
  if (ALLOWED_PACKAGES[ecosystem].has(name)) return undefined;
  const normal = normalisePackageName(ecosystem, name);
  const popular = imitated(ecosystem, normal);
  if (popular)
    return concern("look-alike", `${name} looks like the popular ${popular}, but is another package`);
  if (SUSPECT_PACKAGES[ecosystem].has(normal))
    return concern("look-alike", `${name} has been reported as malicious`);
  return concern("unlisted", `${name} is not on Cordon's list of well-known packages`);
}

const distinct = (concerns: (PackageConcern | undefined)[]): PackageConcern[] => [
  ...new Map(
    concerns.flatMap((found) => (found ? [[found.ecosystem + found.message, found] as const] : [])),
  ).values(),
];

/** The offline checks that every requested package passes before anything is downloaded. */
export function checkPackages(requirements: readonly Requirement[]): PackageConcern[] {
  return distinct(
    requirements.map((found) => concernAbout(found.ecosystem, found.name, pinnedVersion(found))),
  );
}

/**
 * The same checks for a resolved set. What other packages bring in need not be listed, and honest ones
 * often have similar names, so those are held only against the malicious and the reported names.
 */
export function checkLocked(locked: LockedDependencies): PackageConcern[] {
  const indirect = lockedPackages(locked).map(({ ecosystem, name, version }) => {
    const concern = concernAbout(ecosystem, name, version);
    return concern?.kind === "malicious" || SUSPECT_PACKAGES[ecosystem].has(name) ? concern : undefined;
  });
  return distinct([...checkPackages(lockedRequirements(locked)), ...indirect]);
}

export function refuseMalicious(concerns: readonly PackageConcern[]): void {
  const malicious = concerns.filter(({ kind }) => kind === "malicious");
  if (malicious.length === 0) return;
  throw new CordonError("MALICIOUS_PACKAGE", `${malicious.map(({ message }) => message).join("; ")}.`, {
    fix: "Do not use this skill. If it is yours, replace the package or move to a release that is not affected.",
    details: { concerns: malicious },
  });
}

/** How the user answers for packages that are not listed. `--yes` alone is no answer. */
export interface PackageConsent {
  /** Accepts unlisted names, but no look-alike. */
  allowUnknown?: boolean;
  allowNames?: readonly string[];
  /** Asks a person. Absent when there is nobody to ask. */
  confirm?: (concerns: PackageConcern[]) => Promise<boolean>;
}

/** Throws on a malicious package, and returns the other concerns that the user did not accept. */
export async function unacceptedConcerns(
  concerns: readonly PackageConcern[],
  { allowUnknown, allowNames = [], confirm }: PackageConsent,
): Promise<PackageConcern[]> {
  refuseMalicious(concerns);
  const open = concerns.filter(
    ({ kind, ecosystem, name }) =>
      !(allowUnknown && kind === "unlisted") && !namesPackage(allowNames, ecosystem, name),
  );
  return open.length === 0 || (await confirm?.(open)) ? [] : open;
}

export function refuseUnaccepted(open: readonly PackageConcern[]): void {
  if (open.length === 0) return;
  const names = open.map(({ name }) => name).join(",");
  const orAll = open.every(({ kind }) => kind === "unlisted") ? " or --allow-unknown-packages" : "";
  throw new CordonError("PACKAGE_NOT_ALLOWED", `${open.map(({ message }) => message).join("; ")}.`, {
    fix: `Check each name, then repeat the command with --allow-package=${names}${orAll}`,
    details: { concerns: open },
  });
}

/** For a lock that this user has not approved yet, such as a cloned project's. */
export async function admitLocked(locked: LockedDependencies, consent: PackageConsent): Promise<void> {
  refuseUnaccepted(await unacceptedConcerns(checkLocked(locked), consent));
}
