import { existsSync, readFileSync } from "node:fs";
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

/** Reads a file of the running system; one that is missing reads as nothing. */
export type SystemReader = (path: string) => string | undefined;

const readSystemFile: SystemReader = (path) =>
  existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;

function namespaceFix(bubblewrap: string, read: SystemReader): string {
  if (["/.dockerenv", "/run/.containerenv"].some((marker) => read(marker) !== undefined)) {
    return (
      "This container forbids user namespaces. Start it with: --security-opt seccomp=unconfined " +
      "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
    );
  }
  if (read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") === "1") {
    const profile = `abi <abi/4.0>, profile bwrap ${bubblewrap} flags=(unconfined) { userns, }`;
    return (
      "AppArmor forbids user namespaces. Allow them for bubblewrap: " +
      `echo '${profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`
    );
  }
  if (read("/proc/sys/kernel/unprivileged_userns_clone") === "0")
    return "sudo sysctl -w kernel.unprivileged_userns_clone=1";
  return "Allow user namespaces: sudo sysctl -w user.max_user_namespaces=15000";
}

/** Turns what bubblewrap said when it could not start into the cause and its fix. */
export function explainSetupError(said: string, bubblewrap: string, read = readSystemFile): CordonError {
  let fix = "Run `cordon doctor`.";
  if (/namespace|uid map|RTM_NEW|mount proc|make \/ slave|pivot_root/i.test(said))
    fix = namespaceFix(bubblewrap, read);
  else if (/overlay/i.test(said))
    fix = "Set workspaceMode to auto or copy, or upgrade bubblewrap to 0.11 or later.";
  else if (/Unknown option/.test(said)) fix = "Upgrade bubblewrap to 0.6.1 or later.";
  return new CordonError("SANDBOX_UNAVAILABLE", `The sandbox could not start, so nothing was run: ${said}`, {
    fix,
  });
}
