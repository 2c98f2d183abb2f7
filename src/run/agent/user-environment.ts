// What makes an agent's sandbox feel like the user's own shell.
import { resolvePathPrograms } from "../../sandbox/index.js";
import type { AgentPart, AgentRun } from "./parts.js";

/** These describe the terminal, the language and the user's preferred programs, and hold no secret. */
const HARMLESS_VARIABLE =
  /^(TERM|COLORTERM|COLORFGBG|TERM_PROGRAM(_VERSION)?|VTE_VERSION|(NO|FORCE)_COLOR|CLICOLOR|LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ|SHELL|EDITOR|VISUAL|PAGER|CI|VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME|GOROOT|(PY|RB|NOD)ENV_(ROOT|VERSION)|ASDF_(DATA_)?DIR|VOLTA_HOME|RUSTUP_TOOLCHAIN)$/;

export function userEnvironment({ authorization: { host } }: AgentRun): AgentPart {
  const variables = Object.entries(host.env).flatMap(([name, value]) =>
    value !== undefined && HARMLESS_VARIABLE.test(name) ? [[name, value]] : [],
  );
  return { additions: [{ env: Object.fromEntries(variables) }, resolvePathPrograms(host)] };
}
