// A host runs `cordon hook` before every shell command, so that one goes around the rest of the program.
const [command, host = "", ...flags] = process.argv.slice(2);

export const finished: Promise<unknown> =
  command === "hook" && /^\w/.test(host) && flags.every((flag) => flag === "--all")
    ? import("../hosts/index.js").then(({ runHook }) => runHook(host, flags.length > 0))
    : import("./invoke.js").then((program) => program.finished);
