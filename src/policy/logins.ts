// The programs whose login a user can lend. Cordon gets the token outside the sandbox, and the run gets a placeholder.
import * as z from "zod";
import { hostPatterns } from "./hosts.js";
import { type Permissions, type SecretBinding, secretBinding } from "./permissions.js";
import { addPermissions } from "./presets.js";
import { hostOfPattern, isRule } from "./request-rules.js";

interface LoginProgram {
  /** The server that it uses unless `serverVariable` names another. */
  server: string;
  serverVariable?: string;
  /** The arguments that make it print its token for a server. */
  printToken?(server: string): string[];
  /** For one that keeps its token in a plain file, which scripts read too: how to find it there, and how to write it. */
  file?: { token: RegExp; holding(token: string): string };
  /** The command with which a person logs in. */
  logIn(server: string): string;
  /** The variable from which it takes that token, and where it sends it. */
  secret(server: string): SecretBinding & { variable: string };
  /** Where it keeps its login, in the home folder. */
  keptAt: string;
  /** The variable that makes it look in another folder. */
  folderVariable?: string;
  /** The masked programs that it starts. */
  starts: string[];
}

export const LOGIN_PROGRAMS = new Map<string, LoginProgram>([
  [
    "gh",
    {
      server: "github.com",
      serverVariable: "GH_HOST",
      printToken: (server) => ["auth", "token", "--hostname", server],
      logIn: (server) => `gh auth login --hostname ${server}`,
      secret: (server) =>
        /^github\.com$|\.ghe\.com$/.test(server)
          ? { variable: "GH_TOKEN", hosts: [`api.${server}`, `uploads.${server}`, server] }
          : { variable: "GH_ENTERPRISE_TOKEN", hosts: [server] },
      keptAt: ".config/gh",
      folderVariable: "GH_CONFIG_DIR",
      starts: ["git"],
    },
  ],
  [
    "sentry-cli",
    {
      server: "sentry.io",
      file: { token: /^[ \t]*token[ \t]*=[ \t]*(\S+)/m, holding: (token) => `[auth]\ntoken=${token}\n` },
      logIn: () => "sentry-cli login",
      secret: (server) => ({
        variable: "SENTRY_AUTH_TOKEN",
        hosts: server === "sentry.io" ? [server, "us.sentry.io", "de.sentry.io"] : [server],
      }),
      keptAt: ".sentryclirc",
      starts: [],
    },
  ],
  [
    "hf",
    {
      server: "huggingface.co",
      file: { token: /(\S+)/, holding: (token) => token },
      logIn: () => "hf auth login",
      secret: (server) => ({ variable: "HF_TOKEN", hosts: [server] }),
      keptAt: ".cache/huggingface/token",
      starts: [],
    },
  ],
]);

/** The program that keeps its login at or above a path from the home folder. */
export const loginKeptAt = (path: string): string | undefined =>
  [...LOGIN_PROGRAMS].find(([, { keptAt }]) => `${path}/`.startsWith(`${keptAt}/`))?.[0];

/** A login as `cordon allow` spells it, `PROGRAM` or `PROGRAM@SERVER`, with all that follows from that. */
export function loginOf(spelled: string) {
  const [, program = "", named] = /^([^@]*)(?:@(.*))?$/s.exec(spelled) ?? [];
  const entry = LOGIN_PROGRAMS.get(program);
  const server = named ?? entry?.server ?? "";
  if (!entry || !/^[a-z\d][a-z\d.:-]*$/.test(server)) return undefined;
  const { variable, ...binding } = entry.secret(server);
  if (!secretBinding.safeParse(binding).success) return undefined;
  // It would otherwise look for its own login, which counts as an attempt on the user's credentials.
  const env: Record<string, string> = {
    ...(entry.serverVariable && { [entry.serverVariable]: server }),
    ...(entry.folderVariable && { [entry.folderVariable]: `/run/cordon/logins/${program}` }),
  };
  return {
    program,
    server,
    variable,
    binding,
    env,
    printToken: entry.printToken?.(server),
    file: entry.file && { ...entry.file, path: entry.keptAt },
    logIn: entry.logIn(server),
  };
}

export const loginName = z.lazy(() =>
  z
    .string()
    .refine(
      loginOf,
      `expected PROGRAM or PROGRAM@SERVER, where PROGRAM is one of ${[...LOGIN_PROGRAMS.keys()].join(", ")}`,
    ),
);

export const loginsOf = ({ logins = [] }: Permissions) => logins.flatMap((spelled) => loginOf(spelled) ?? []);

/** The login that `program` would use in the user's own shell, as `cordon allow` spells it. */
export function usualLogin(program: string, env: NodeJS.ProcessEnv): string | undefined {
  const entry = LOGIN_PROGRAMS.get(program);
  const server = entry?.serverVariable && env[entry.serverVariable]?.toLowerCase();
  const spelled = server && server !== entry.server ? `${program}@${server}` : program;
  return loginOf(spelled) && spelled;
}

/**
 * Adds each login's program, hosts and secret. Its binding replaces any other for that variable, so a skill cannot
 * name a host of its own for the token. A host that has rules is not opened any further.
 */
export function withLogins(permissions: Permissions): Permissions {
  const ruled = hostPatterns(permissions.network).filter(isRule).map(hostOfPattern);
  return loginsOf(permissions).reduce(
    (held, { program, variable, binding }) =>
      addPermissions(held, {
        execute: [program],
        network: binding.hosts.filter((host) => !ruled.includes(host)),
        secrets: { [variable]: binding },
      }),
    permissions,
  );
}
