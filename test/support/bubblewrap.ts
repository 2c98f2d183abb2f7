import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { findHostProgram } from "../../src/sandbox/index.js";
import { scratchUser } from "./cordon.js";

/** A user whose bubblewrap is a shell script, in which REAL stands for the real one. */
export function userWithBubblewrap(script) {
  const user = scratchUser();
  const real = user.env.CORDON_BUBBLEWRAP ?? findHostProgram("bwrap", { ...user, userHome: user.home });
  user.env.CORDON_BUBBLEWRAP = join(user.root, "bwrap");
  const install = (text) =>
    writeFileSync(user.env.CORDON_BUBBLEWRAP, `#!/bin/sh\n${text.replace("REAL", real)}\n`, { mode: 0o755 });
  if (script) install(script);
  return { ...user, install };
}
