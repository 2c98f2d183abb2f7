// Makes the terminal that an agent gets under Seatbelt. guest/seatbelt.pl opens its other end.
import { closeSync, constants, openSync } from "node:fs";
import { createRequire } from "node:module";
import type Koffi from "koffi";
import { CordonError } from "../../errors.js";

export interface OwnTerminal {
  /** Cordon's end. */
  fd: number;
  /** The command's end. */
  path: string;
}

export function openTerminal(): OwnTerminal {
  const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
  const system = koffi.load(null);
  const fd = openSync("/dev/ptmx", constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
  const isReady = ["grantpt", "unlockpt"].every((name) => system.func(`int ${name}(int fd)`)(fd) === 0);
  const path: string | null = isReady ? system.func("const char *ptsname(int fd)")(fd) : null;
  if (path) return { fd, path };
  closeSync(fd);
  throw new CordonError(
    "SANDBOX_UNAVAILABLE",
    "No terminal could be made for the agent, so nothing was run.",
    {
      fix: "Close some terminal windows, and try again.",
    },
  );
}
