// A push needs a login. The server's refusal is encrypted, so the need is told from the command and its connections.
import { loginOf, usualLogin } from "../../policy/index.js";
import { findHostProgram } from "../../sandbox/index.js";
import { allowable, type Denial } from "./observed.js";
import type { Scene } from "./paths.js";

const PUSHES = /\bgit(?: -[Cc] \S+| --\S+)* push\b/;

/** Suggests gh's login to a failed push that went to gh's server, if the run had no secret for that server. */
export function pushDenials(scene: Scene): Denial[] {
  const { failed, command, connections, permissions, host } = scene;
  const spelled = failed && PUSHES.test(command.join(" ")) ? usualLogin("gh", host.env) : undefined;
  const server = spelled && loginOf(spelled)?.server;
  if (!server || !connections.some(({ target }) => target === server || target === `${server}:443`))
    return [];
  const hasSecret = Object.values(permissions.secrets).some(({ hosts }) => hosts.includes(server));
  if (hasSecret || findHostProgram("gh", host) === undefined) return [];
  return [allowable(scene, "secret", `your login at ${server}`, `login=${spelled}`)];
}
