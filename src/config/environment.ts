// What the user's variables say about who is present, and about the way to the network.
import { isatty } from "node:tty";

/** Codex and OpenClaw can run a command in a terminal that the model types into. Each marks it with a variable. */
const isPersonsTerminal = (env: NodeJS.ProcessEnv): boolean =>
  isatty(2) && !env.CODEX_CI && env.OPENCLAW_SHELL !== "exec";

export const isPersonPresent = (env: NodeJS.ProcessEnv): boolean => isatty(0) && isPersonsTerminal(env);

/**
 * The same, but stdin may be a pipe or a file. A CI job may have a terminal for its output, with nobody at
 * it.
 * @variable CI When set, a question about a new host needs stdin to be a terminal too.
 */
export const isPersonWatching = (env: NodeJS.ProcessEnv): boolean =>
  isPersonsTerminal(env) && (isatty(0) || !env.CI);

/**
 * The user's proxy variables, as undici's `EnvHttpProxyAgent` takes them. This machine is never proxied.
 * @variable HTTPS_PROXY A company proxy, with an optional Basic login. `HTTP_PROXY` and `ALL_PROXY` count
 * too, in either case. Skills never see it.
 * @variable NO_PROXY Domains, addresses, CIDR ranges or `*` to reach directly.
 */
export const proxySettings = (env: NodeJS.ProcessEnv) => ({
  httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? "",
  httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? "",
  noProxy: `${env.no_proxy ?? env.NO_PROXY ?? ""},localhost,127.0.0.1,[::1]`.replace(/^\*,.*/, "*"),
});
