import { isatty } from "node:tty";

/** Codex and OpenClaw can run a command in a terminal that the model types into. Each marks it with a variable. */
export const isPersonPresent = (env: NodeJS.ProcessEnv): boolean =>
  isatty(0) && isatty(2) && !env.CODEX_CI && env.OPENCLAW_SHELL !== "exec";
