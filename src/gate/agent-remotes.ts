// The hosts of a project's git remotes, which an agent is offered.
import { join } from "node:path";
import { readBoundedFile } from "../config/index.js";
import { orUndefined } from "../errors.js";
import { canonicalHost, fixedAddresses } from "../policy/index.js";
import { followPointer } from "../workspace/index.js";

const MAX_SETTINGS_BYTES = 2 ** 20;
/** @limit Git remotes' hosts in the first question */
const MAX_HOSTS = 8;
const REMOTE_HOST = /^\s*url\s*=\s*"?(?:(?:https?|ssh|git):\/\/(?:[^@/\s]*@)?|[^@/\s]+@)([\w.-]+)[:/]/gim;

/** Only names: a rule for one reaches only its public addresses, so a cloned project cannot offer the user's network. */
export function remoteHosts(project: string): string[] {
  const own = orUndefined(() => followPointer(join(project, ".git"))) ?? join(project, ".git");
  const common = orUndefined(() => followPointer(join(own, "commondir"))) ?? own;
  const settings =
    orUndefined(() => readBoundedFile(join(common, "config"), MAX_SETTINGS_BYTES).toString()) ?? "";
  const hosts = settings
    .split(/^\s*(?=\[)/m)
    .filter((section) => /^\[remote\b/i.test(section))
    .flatMap((section) =>
      [...section.matchAll(REMOTE_HOST)].flatMap(([, host = ""]) => canonicalHost(host) ?? []),
    )
    .filter(
      (host) => host.includes(".") && fixedAddresses(host).length === 0 && !host.endsWith(".localhost"),
    );
  return [...new Set(hosts)].slice(0, MAX_HOSTS);
}
