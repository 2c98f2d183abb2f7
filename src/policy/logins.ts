// The programs whose login a user can lend. Cordon asks the program for its token, and the run gets a placeholder.
import * as z from "zod";
import { hostPatterns } from "./hosts.js";
import { type Permissions, type SecretBinding, secretBinding } from "./permissions.js";
import { addPermissions } from "./presets.js";
import { hostOfPattern, isRule } from "./request-rules.js";

interface LoginProgram {
  /** The server that it uses unless `serverVariable` names another. */
  server: string;
  serverVariable: string;
  /** The arguments that make it print its token for a server. */
  printToken(server: string): string[];
  /** The command with which a person logs in. */
  logIn(server: string): string;
  /** The variable from which it takes that token, and where it sends it. */
  secret(server: string): SecretBinding & { variable: string };
  /** Where it keeps its login, in the home folder. */
  folder: string;
  /** The variable that makes it look in another folder. */
  folderVariable: string;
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
      folder: ".config/gh",
      folderVariable: "GH_CONFIG_DIR",
      starts: ["git"],
    },
  ],
]);

/** A login as `cordon allow` spells it, `PROGRAM` or `PROGRAM@SERVER`, with all that follows from that. */
export function loginOf(spelled: string) {
  const [, program = "", named] = /^([^@]*)(?:@(.*))?$/s.exec(spelled) ?? [];
  const entry = LOGIN_PROGRAMS.get(program);
  const server = named ?? entry?.server ?? "";
  if (!entry || !/^[a-z\d][a-z\d.:-]*$/.test(server)) return undefined;
  const { variable, ...binding } = entry.secret(server);
  if (!secretBinding.safeParse(binding).success) return undefined;
  // It would otherwise look for its own login, which counts as an attempt on the user's credentials.
  const env = { [entry.serverVariable]: server, [entry.folderVariable]: `/run/cordon/logins/${program}` };
  return {
    program,
    server,
    variable,
    binding,
    env,
    printToken: entry.printToken(server),
    logIn: entry.logIn(server),
  };
}

export const loginName = z.lazy(() =>
  z
    .string()
    .refine(
      loginOf,
      `expected PROGRAM or PROGRAM@SERVER, where PROGRAM is ${[...LOGIN_PROGRAMS.keys()].join(" or ")}`,
    ),
);

export const loginsOf = ({ logins = [] }: Permissions) => logins.flatMap((spelled) => loginOf(spelled) ?? []);

/** The login that `program` would use in the user's own shell, as `cordon allow` spells it. */
export function usualLogin(program: string, env: NodeJS.ProcessEnv): string | undefined {
  const entry = LOGIN_PROGRAMS.get(program);
  const server = entry && env[entry.serverVariable]?.toLowerCase();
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
