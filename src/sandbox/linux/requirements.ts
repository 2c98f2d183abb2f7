import { existsSync } from "node:fs";
import { CordonError } from "../../errors.js";
import { findInProfiles } from "../host/nixos.js";
import { findHostProgram, findProgram, STANDARD_PATH } from "../host/programs.js";
import type { Host } from "../request.js";

export interface SandboxPrograms {
  bubblewrap: string;
  perl: string;
  /** For overlays with a bubblewrap that has none of its own. */
  premount?: { unshare: string; mount: string };
}

const INSTALLERS: Record<string, string> = {
  "apt-get": "sudo apt-get install",
  dnf: "sudo dnf install",
  zypper: "sudo zypper install",
  pacman: "sudo pacman -S",
  apk: "sudo apk add",
  "nix-env": "nix-env -f '<nixpkgs>' -iA",
};

function missing(name: string): CordonError {
  const installer = Object.entries(INSTALLERS).find(([program]) => findProgram(program, STANDARD_PATH))?.[1];
  return new CordonError(
    "SANDBOX_UNAVAILABLE",
    `The sandbox needs ${name}, which was not found. Nothing was run.`,
    {
      fix: installer ? `${installer} ${name}` : `Install ${name} with your package manager.`,
    },
  );
}

export function findSandboxPrograms(host: Host): SandboxPrograms {
  if (process.platform !== "linux") {
    throw new CordonError(
      "SANDBOX_UNAVAILABLE",
      `Cordon has no sandbox for ${process.platform}. Nothing was run.`,
      {
        fix: "Run Cordon on Linux, in a virtual machine or under WSL2.",
      },
    );
  }
  const bubblewrap = host.bubblewrap ?? findHostProgram("bwrap", host);
  if (bubblewrap === undefined || !existsSync(bubblewrap)) throw missing("bubblewrap");
  const [perl, unshare, mount] = ["perl", "unshare", "mount"].map(
    (name) => findProgram(name, STANDARD_PATH) ?? findInProfiles(name, host),
  );
  if (perl === undefined) throw missing("perl");
  return { bubblewrap, perl, premount: unshare && mount ? { unshare, mount } : undefined };
}
