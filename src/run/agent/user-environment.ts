// What makes an agent's sandbox feel like the user's own shell.
import type { AgentPart, AgentRun } from "./parts.js";

/** These describe the terminal, the language and the user's preferred programs, and hold no secret. */
const HARMLESS_VARIABLE =
  /^(TERM|COLORTERM|COLORFGBG|TERM_PROGRAM(_VERSION)?|VTE_VERSION|(NO|FORCE)_COLOR|CLICOLOR|LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ|SHELL|EDITOR|VISUAL|PAGER|CI|VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME|GOROOT)$/;

export function userEnvironment({ authorization: { host } }: AgentRun): AgentPart {
  const variables = Object.entries(host.env).flatMap(([name, value]) =>
    value !== undefined && HARMLESS_VARIABLE.test(name) ? [[name, value]] : [],
  );
  return { additions: [{ env: Object.fromEntries(variables) }] };
}
