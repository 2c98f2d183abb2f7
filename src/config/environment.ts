// What the user's variables say about who is present, and about the way to the network.
import { isatty } from "node:tty";

/** Codex and OpenClaw can run a command in a terminal that the model types into. Each marks it with a variable. */
const isPersonsTerminal = (env: NodeJS.ProcessEnv): boolean =>
  isatty(2) && !env.CODEX_CI && env.OPENCLAW_SHELL !== "exec";

export const isPersonPresent = (env: NodeJS.ProcessEnv): boolean => isatty(0) && isPersonsTerminal(env);

/** The same, but stdin may be a pipe or a file. A CI job may have a terminal for its output, with nobody at it. */
export const isPersonWatching = (env: NodeJS.ProcessEnv): boolean =>
  isPersonsTerminal(env) && (isatty(0) || !env.CI);

/** The user's proxy variables, as undici's `EnvHttpProxyAgent` takes them. This machine is never proxied. */
export const proxySettings = (env: NodeJS.ProcessEnv) => ({
  httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? "",
  httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? "",
  noProxy: `${env.no_proxy ?? env.NO_PROXY ?? ""},localhost,127.0.0.1,[::1]`.replace(/^\*,.*/, "*"),
});
