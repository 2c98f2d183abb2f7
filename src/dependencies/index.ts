// A skill's packages: findPackages → planDependencies → (the person's yes) → installPackages.
// From a lock: parseLockedDependencies → findEnvironment, or else planLocked → installPackages.
export { describeAdvisories } from "./advisories.js";
export { checkPackages, type PackageConcern } from "./checks.js";
export { findEnvironment, installPackages } from "./environments.js";
export type { BuildJob, Environment, InstallHost, PipJob, PipResult } from "./installer.js";
export {
  type LockedDependencies,
  lockedPackages,
  lockedRequirements,
  parseLockedDependencies,
} from "./locked.js";
export {
  awaitingConsent,
  type DependencyPlan,
  describePlan,
  type PlanOptions,
  planDependencies,
  planLocked,
} from "./plan.js";
export { type RegistryAccess, registryAccess } from "./registries/access.js";
export { findPackages, type PackageRequest } from "./requests.js";
export { isLargeDownload } from "./sizes.js";
