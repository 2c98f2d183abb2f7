// Finds what on this machine stops the sandbox. bubblewrap's own words fit many causes, so each is checked for itself.
import { spawnSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { CordonError, orUndefined, shellWord } from "../../errors.js";
import { findProgram, STANDARD_PATH } from "../host/programs.js";
import { architecture } from "./syscalls.js";
import { linesToAllowSandbox } from "./unit-settings.js";

export interface Obstacle {
  cause: string;
  fix: string;
}

export interface System {
  /** A file that is missing reads as nothing. */
  read(path: string): string | undefined;
  /** What `systemctl show` prints with these arguments, if it can be asked. */
  show(args: string[]): string | undefined;
}

const ASKING_MS = 30_000;

const THIS_SYSTEM: System = {
  read: (path) => orUndefined(() => readFileSync(path, "utf8").trim()),
  show(args) {
    const systemctl = findProgram("systemctl", STANDARD_PATH);
    const env = { XDG_RUNTIME_DIR: `/run/user/${process.getuid?.()}` };
    const asked =
      systemctl && spawnSync(systemctl, ["show", ...args], { env, encoding: "utf8", timeout: ASKING_MS });
    return asked && asked.status === 0 ? asked.stdout : undefined;
  },
};

/** Words that mean that the system refused something. A filter that kills leaves none at all. */
const REFUSED =
  /^$|not permitted|permission|namespace|not supported|not implemented|overflowuid|bad system call/i;

function sysctlObstacle(cause: string, settings: string[]): Obstacle {
  return {
    cause,
    fix: `sudo sysctl -w ${settings.join(" ")} | sudo tee -a /etc/sysctl.d/99-namespaces.conf`,
  };
}

function namespaceLimits(said: string, { read }: System): Obstacle | undefined {
  if (!/namespace/i.test(said)) return undefined;
  if (read("/proc/sys/kernel/unprivileged_userns_clone") === "0" && process.getuid?.() !== 0)
    return sysctlObstacle("The kernel keeps user namespaces for root.", [
      "kernel.unprivileged_userns_clone=1",
    ]);
  const limits = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"].map(
    (kind) => `max_${kind}_namespaces`,
  );
  const none = limits.filter((name) => read(`/proc/sys/user/${name}`) === "0");
  if (none.length === 0) return undefined;
  const cause = `The kernel is set to allow no such namespaces (${none.join(", ")}).`;
  return sysctlObstacle(
    cause,
    none.map((name) => `user.${name}=15000`),
  );
}

export function hardenedService(said: string, { read, show } = THIS_SYSTEM): Obstacle | undefined {
  const group = /^\d+:(?:name=systemd)?:(.*\.service.*)$/m.exec(read("/proc/self/cgroup") ?? "")?.[1] ?? "";
  const unit = group.split("/").findLast((name) => /\.(service|scope)$/.test(name));
  if (!unit?.endsWith(".service")) return undefined;
  const isUsers = /\/user@\d+\.service\//.test(group);
  const shown = show([...(isUsers ? ["--user"] : []), "--", unit]);
  // Without Unix sockets, systemd cannot be asked.
  const guessed = /address family/i.test(said) ? "RestrictAddressFamilies=none" : "";
  const lines = linesToAllowSandbox(
    shown === undefined ? guessed : `${shown}${isUsers ? "\nUser=user" : ""}`,
  );
  if (lines.length === 0) return undefined;
  const edit = `${isUsers ? "systemctl --user" : "sudo systemctl"} edit ${shellWord(unit)}`;
  return {
    cause: `The settings of the systemd service ${unit} forbid what the sandbox needs.`,
    fix: `Run \`${edit}\`, add these lines under [Service], and restart it: ${lines.join("; ")}`,
  };
}

/** The kernel mounts a new /proc only for someone who can see all of the old one. */
const coversOnProc = ({ read }: System): string[] =>
  (read("/proc/self/mountinfo") ?? "")
    .split("\n")
    .map((line) => line.split(" ")[4] ?? "")
    .filter((path) => path.startsWith("/proc/") && !/\/(binfmt_misc|nfsd)$/.test(path));

const hasFilter = ({ read }: System): boolean => /^Seccomp:\s*2/m.test(read("/proc/self/status") ?? "");

/** The AppArmor profile that confines this process, if one does. */
const profileOf = ({ read }: System): string | undefined =>
  /^(.*) \(enforce\)/.exec(read("/proc/self/attr/current") ?? "")?.[1];

function container(system: System): Obstacle | undefined {
  // The marker file alone proves nothing: a virtual machine that was made from an image has it too.
  const isConfined =
    hasFilter(system) || coversOnProc(system).includes("/proc/sys") || profileOf(system) !== undefined;
  const isDocker = system.read("/.dockerenv") !== undefined;
  if (!isConfined || !(isDocker || system.read("/run/.containerenv") !== undefined)) return undefined;
  const paths = isDocker ? "systempaths=unconfined" : "unmask=ALL";
  return {
    cause: "This container forbids what the sandbox needs.",
    fix: `Start it with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt ${paths}`,
  };
}

/** The command that gives bubblewrap, and what it starts, the use of user namespaces. */
function profileCommand(bubblewrap: string): string {
  // AppArmor goes by the real path, and two profiles for one path cancel out.
  const path = orUndefined(() => realpathSync(bubblewrap)) ?? bubblewrap;
  const name = path === "/usr/bin/bwrap" ? "bwrap" : "cordon-bwrap";
  const profile = `abi <abi/4.0>, profile ${name} "${path}" flags=(unconfined) { userns, }`;
  const file = `/etc/apparmor.d/${name}`;
  return `echo ${shellWord(profile)} | sudo tee ${file} && sudo apparmor_parser -r ${file}`;
}

function otherConfinement(said: string, system: System, bubblewrap?: string): Obstacle | undefined {
  const covers = /mount proc/.test(said) ? coversOnProc(system) : [];
  if (covers.length > 0) {
    return {
      cause: "Mounts cover parts of /proc, so the kernel will not give the sandbox a /proc of its own.",
      fix: `Run Cordon outside whatever made them, or remove them: sudo umount ${covers.map(shellWord).join(" ")}`,
    };
  }
  const profile = profileOf(system);
  if (profile !== undefined) {
    return {
      cause: `Cordon is confined by the AppArmor profile ${profile}.`,
      fix: "Start Cordon from an ordinary terminal, with a Node.js that is not a confined snap.",
    };
  }
  const isRestricted = system.read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") === "1";
  if (bubblewrap && isRestricted && /uid map|RTM_NEW|namespace/i.test(said) && !hasFilter(system)) {
    return {
      cause: "AppArmor lets only programs with a profile use user namespaces, and bubblewrap has none.",
      fix: profileCommand(bubblewrap),
    };
  }
  if (!hasFilter(system)) return undefined;
  return {
    cause: "Cordon was started under a system call filter, as in another program's sandbox.",
    fix: "Start Cordon outside that sandbox. For an agent's commands, `cordon connect` arranges that.",
  };
}

/** `said` is what the failing program printed, which is nothing if it was killed. */
export function findObstacle(said: string, bubblewrap?: string, system = THIS_SYSTEM): Obstacle | undefined {
  if (!REFUSED.test(said)) return undefined;
  return (
    namespaceLimits(said, system) ??
    hardenedService(said, system) ??
    container(system) ??
    otherConfinement(said, system, bubblewrap)
  );
}

/** For failures that the words alone explain. */
const PLAIN_FIXES: [RegExp, string][] = [
  [/overlay/i, "Set workspaceMode to auto or copy, or upgrade bubblewrap to 0.11 or later."],
  [/Unknown option/, "Upgrade bubblewrap to 0.6.1 or later."],
  [/changed while the sandbox/, "Run it again."],
  [/^working folder/, "Run it from a folder that exists and that you may enter."],
  [/^watching the/, "sudo sysctl -w fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288"],
  [/ENOSPC\)/, "Too many namespaces are in use. Raise the limits that `sysctl user` lists."],
  [/No space left|quota/i, "Free space on the disk that holds CORDON_HOME."],
  [/temporarily unavailable|EAGAIN/, "End some processes, or raise `ulimit -u` or the service's TasksMax."],
  [/Too many open files|EMFILE/, "Raise `ulimit -n`."],
  [/could not be started/, "Install bubblewrap again, or correct CORDON_BUBBLEWRAP."],
];

export const UNKNOWN_CAUSE_FIX =
  "Cordon knows no cause for this. Look for a denial or a kill in the kernel's log (`sudo dmesg | tail`), " +
  "and report both as a bug if that does not explain it.";

/** Turns what bubblewrap or process 1 said when it could not start into the cause and its fix. */
export function explainSetupError(said: string, bubblewrap?: string, system = THIS_SYSTEM): CordonError {
  const plain = PLAIN_FIXES.find(([words]) => words.test(said))?.[1];
  // Running out of namespaces and being allowed none read the same.
  const obstacle = plain ? namespaceLimits(said, system) : findObstacle(said, bubblewrap, system);
  const message = obstacle
    ? `The sandbox could not start, so nothing was run. ${obstacle.cause} (${said})`
    : `The sandbox could not start, so nothing was run: ${said}`;
  return new CordonError("SANDBOX_UNAVAILABLE", message, {
    fix: obstacle?.fix ?? plain ?? UNKNOWN_CAUSE_FIX,
  });
}

/** For a sandbox that ended without a word before it was ready. */
export function explainKill(): CordonError {
  const { cause = "", fix = UNKNOWN_CAUSE_FIX } = findObstacle("") ?? {};
  return new CordonError("SANDBOX_UNAVAILABLE", `The sandbox was killed as it started. ${cause}`.trim(), {
    fix,
  });
}

/** A warning if process 1 can use no capability here, without which it cannot put a live workspace's mounts back. */
export function capabilityWarnings(bubblewrap: string, perl: string): string[] {
  const unshare = `exit !!syscall(${architecture().number("unshare")}, 0x20000)`;
  const words = [
    ..."--unshare-user --cap-add CAP_SYS_ADMIN --ro-bind / / --dev /dev".split(" "),
    perl,
    "-e",
    unshare,
  ];
  if (spawnSync(bubblewrap, words, { env: {}, stdio: "ignore", timeout: ASKING_MS }).status === 0) return [];
  const effect = "so an agent or a server is stopped whenever you replace a protected file in its project.";
  const restriction = "/etc/apparmor.d/bwrap-userns-restrict";
  if (THIS_SYSTEM.read(restriction) === undefined)
    return [`This bubblewrap gives the sandbox no capabilities, ${effect} Install one that is not setuid.`];
  return [
    `AppArmor denies capabilities to what bubblewrap starts, ${effect} This lifts that, for every user of bubblewrap: ` +
      `sudo ln -sf ${restriction} /etc/apparmor.d/disable/ && ${profileCommand(bubblewrap)}`,
  ];
}
