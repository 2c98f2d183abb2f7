// The hosts and variables that the scan found and the skill does not have. A person takes them one by one.
import { isIP } from "node:net";
import { hostPattern, type PermissionItem, type Permissions, variableName } from "../../policy/index.js";
import { SKILL_FOLDER_VARIABLES } from "../../sandbox/index.js";
import { type Capabilities, coversHost } from "../../scan/index.js";

const MAX_OFFERS_OF_A_KIND = 10;
/** Set by the sandbox itself, or of no use inside it. */
const NOT_OFFERED =
  /^(HOME|PATH|PWD|USER|LOGNAME|SHELL|LANG|TMPDIR|TE?MP|PYTHON\w+|NODE_(PATH|OPTIONS)|(CORDON|SKILLLITE|XDG|LD|DYLD)_\w+|(HTTPS?|ALL|NO)_PROXY)$/i;

/** Naming an address would open it even if it is private, so only public names are offered. */
function isPublicName(address: string): boolean {
  const host = address.replace(/:\d+$/, "");
  return (
    hostPattern.safeParse(address).success &&
    /^[^*[]+\./.test(host) &&
    isIP(host) === 0 &&
    !/\.(localhost|local|internal)$/.test(host)
  );
}

export function offersFrom(capabilities: Capabilities | undefined, held: Permissions): PermissionItem[] {
  const { network, env, secrets } = held;
  const patterns = [
    ...(network === true ? ["*"] : network || []),
    ...Object.values(secrets).flatMap(({ hosts }) => hosts),
  ];
  const known = [...env, ...Object.keys(secrets), ...SKILL_FOLDER_VARIABLES];
  const offers = (key: string, values: string[] = []) =>
    values.slice(0, MAX_OFFERS_OF_A_KIND).map((value) => ({ key, value }));
  return [
    ...offers(
      "network",
      capabilities?.hosts.filter(
        (host) => isPublicName(host) && !patterns.some((one) => coversHost(one, host)),
      ),
    ),
    ...offers(
      "env",
      capabilities?.variables.filter(
        (name) => variableName.safeParse(name).success && !NOT_OFFERED.test(name) && !known.includes(name),
      ),
    ),
  ];
}
