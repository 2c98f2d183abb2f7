// What makes unchanged clients use the proxy and trust the right authorities.
import { join } from "node:path";
import { type GuestSetup, type Places, proxyVariables } from "./guest-setup.js";
import { BUNDLE_VARIABLES, trustedRoots } from "./trusted-roots.js";

const BUNDLE = "ca-bundle.pem";
const BEYOND_NODE = "ca-extra.pem";

export async function fullSetup(
  places: Places,
  userEnv: Record<string, string | undefined>,
  terminatesTls: boolean,
): Promise<GuestSetup> {
  const { folder } = places;
  const own = terminatesTls ? (await (await import("./authority.js")).processAuthority()).certificate : "";
  const roots = trustedRoots(userEnv);
  const extra = roots.extra.join("") + own;
  // ALL_PROXY is HTTP too: httpx refuses to start if it says SOCKS and an optional package is missing.
  const proxies = proxyVariables(places, ["HTTP_PROXY", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]);
  return {
    files: { [BUNDLE]: roots.all.join("") + own, ...(extra && { [BEYOND_NODE]: extra }) },
    env: {
      ...proxies,
      ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, join(folder, BUNDLE)])),
      // A `cafile` in npm's settings would otherwise replace these authorities.
      NPM_CONFIG_CAFILE: join(folder, BUNDLE),
      ...(extra && { NODE_EXTRA_CA_CERTS: join(folder, BEYOND_NODE) }),
    },
  };
}
