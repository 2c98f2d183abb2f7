// An agent program waits for the hook and for rerouted commands, so those two go around the rest of the program.
import { existsSync } from "node:fs";
import { CLIENT } from "./inside-client.js";

const [command, ...words] = process.argv.slice(2);
const [host = "", ...flags] = words;

function start(): Promise<unknown> {
  // Inside `cordon agent`, `npx cordon` and settings that name this script lead to the same supervisor as `cordon` does.
  if (existsSync(CLIENT)) return import("./forward.js").then(({ forwardTo }) => forwardTo(CLIENT));
  if (command === "hook" && /^\w/.test(host) && flags.every((flag) => flag === "--all"))
    return import("../hosts/index.js").then(({ runHook }) => runHook(host, flags));
  if (command === "rerouted") return import("./rerouted.js").then(({ runRerouted }) => runRerouted(words));
  return import("./program.js").then(({ runCommandLine }) => runCommandLine(process.argv.slice(2)));
}

export const finished = start();
