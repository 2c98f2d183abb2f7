// A package registry's login stays on the host. The proxy adds it to downloads from that registry, and to nothing else.
import { formatTarget, readRequest, type Target, targetOfUrl } from "../policy/index.js";
import type { OutboundRequest } from "./exchange.js";
import type { Secret } from "./substitution.js";

/** A shorter password could be ordinary text in a package, which masking would then damage. */
const MIN_MASKED_LENGTH = 12;
const MASKED = "cordon-hidden-login";

export interface RegistryLogin {
  /** The registry's address. */
  url: string;
  /** The whole `Authorization` header. */
  header: string;
  password: string;
}

/** What the permission `registries` adds to a call. */
export interface CallRegistries {
  /** Rules that allow only reading. */
  rules: string[];
  logins: RegistryLogin[];
  /** The tools' settings, by file name. */
  files: Record<string, string>;
}

export function loginsAt(logins: RegistryLogin[], target: Target): RegistryLogin[] {
  return logins.filter(({ url }) => {
    const own = targetOfUrl(new URL(url));
    return own !== undefined && formatTarget(own) === formatTarget(target);
  });
}

/** A Python index keeps its files beside its `simple` folder. */
const rootOf = ({ url }: RegistryLogin): string =>
  new URL(url).pathname.replace(/\/?$/, "/").replace(/\/\+?simple\/$/, "/");

/** The same token often opens a whole code host, so it goes only with a plain read below the registry's own path. */
export function withLogin(logins: RegistryLogin[], outbound: OutboundRequest): OutboundRequest {
  const { target, scheme, method, headers } = outbound;
  const candidates = loginsAt(logins, target).filter(({ url }) => url.startsWith(`${scheme}:`));
  if (candidates.length === 0 || outbound.opensWebSocket) return outbound;
  const request = readRequest(method, outbound.path, headers);
  if ("unclear" in request || !request.methods.every((one) => one === "GET" || one === "HEAD"))
    return outbound;
  // npm writes a scoped name as `@scope%2fname`. Any other escaped separator could lead out of the registry's path.
  if (/;|%(2f|5c|3b|25)/i.test(request.path.replace(/(\/(@|%40)[\w.-]+)%2f(?=\w)/i, "$1/"))) return outbound;
  const [login] = candidates
    .filter((one) => request.path.startsWith(rootOf(one)))
    .sort((a, b) => rootOf(b).length - rootOf(a).length);
  // An npm registry keeps the account, with its tokens, under `-/`.
  if (!login || request.path.startsWith(`${rootOf(login)}-/`)) return outbound;
  return {
    ...outbound,
    path: request.path + request.query,
    headers: { ...headers, authorization: login.header },
  };
}

/** What to mask in a registry's replies. */
export const loginSecrets = (logins: RegistryLogin[]): Secret[] =>
  logins
    .flatMap(({ header, password }) => [header.replace(/^\w+ /, ""), password])
    .filter((value) => value.length >= MIN_MASKED_LENGTH)
    .map((value) => ({ name: "a registry's login", hosts: [], value, placeholder: MASKED }));
