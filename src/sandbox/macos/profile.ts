// Writes a Seatbelt profile. Of two rules for one operation the later wins, but a rule that names an operation
// beats one that covers it with `*`, in any order. So each denial here spells its operations as the grant did.
import type { Access, Region } from "./access.js";

export interface Profile {
  text: string;
  /** Paths travel as parameters, which are never parsed, so no name of a file can change the rules. */
  parameters: Record<string, string>;
}

export interface Confinement extends Access {
  /** Marks this run's denials in the system log, and its processes. Letters, digits and dashes. */
  tag: string;
  /** Whether it may fork, run what it can read, and use Unix sockets where it can write. */
  programs: boolean;
  /** Without `programs`, all that may be executed. */
  executables: string[];
  proxyPort?: number;
  /** The path of the command's own terminal, which is not the user's. */
  terminal?: string;
}

const READ = "file-read* file-test-existence file-map-executable file-clone";
/** Never `file-link`: a hard link would join a file that is applied to one in the lasting state. */
const WRITE = "file-write*";

/** `(deny default)` leaves some of these allowed, and the others are too important to leave to it. */
const NEVER = [
  "process-info* file-map-executable file-clone file-link nvram*",
  "mach-register mach-priv-task-port iokit-open iokit-get-properties",
  "appleevent-send lsopen job-creation",
];

/** F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is open for reading. */
const WRITING_FCNTLS = "80 110";

/** The hardware and the system's version. Not `kern.proc`, which shows other processes and their variables. */
const SYSCTL_PREFIXES = ["hw.", "machdep.cpu.", "kern.os", "kern.max", "kern.tcsm_", "sysctl.proc_"];
const SYSCTLS = [
  ...[
    "kern.argmax",
    "kern.boottime",
    "kern.hostname",
    "kern.ngroups",
    "kern.secure_kernel",
    "kern.usrstack64",
  ],
  ...["kern.version", "machdep.ptrauth_enabled", "vm.loadavg", "vm.pagesize"],
  // Python's ProcessPoolExecutor does not start without it.
  "kern.sysv.semmns",
];

/** The one Mach service: it answers `getpwuid`, without which many programs stop. */
const USER_LOOKUP = "com.apple.system.opendirectoryd.libinfo";

const each = (filter: string, names: string[]): string =>
  names.map((name) => `(${filter} "${name}")`).join(" ");

const BASICS = [
  "(allow signal process-info* (target self) (target same-sandbox))",
  `(allow sysctl-read ${each("sysctl-name-prefix", SYSCTL_PREFIXES)} ${each("sysctl-name", SYSCTLS)})`,
  // The loader opens the root folder, and aborts if it cannot.
  `(allow file-read* file-test-existence ${each("literal", ["/", "/dev/random", "/dev/urandom"])})`,
  `(allow file-read* file-test-existence file-write-data ${each("literal", ["/dev/null", "/dev/zero"])} (subpath "/dev/fd"))`,
  `(allow file-read-metadata ${each("literal", ["/dev", "/dev/stdin", "/dev/stdout", "/dev/stderr"])})`,
  `(allow file-ioctl ${each("literal", ["/dev/null", "/dev/zero"])})`,
  // Python's locks between processes.
  '(allow ipc-posix-sem (ipc-posix-name-prefix "/mp-"))',
  // For socketpair. Binding and connecting are other operations.
  "(allow system-socket (socket-domain AF_UNIX))",
];

export function seatbeltProfile(confinement: Confinement): Profile {
  const { regions, waypoints, pinned, tag, programs, executables, proxyPort, terminal } = confinement;
  const names = new Map<string, string>();
  const filter = (kind: "literal" | "subpath", path: string): string => {
    if (!names.has(path)) names.set(path, `P${names.size}`);
    return `(${kind} (param "${names.get(path)}"))`;
  };
  const literals = (paths: string[]): string[] => paths.map((path) => filter("literal", path));
  const tagged = `(with message "${tag}")`;
  // A rule with no filter would match everything.
  const allow = (operations: string, filters: string[]): string[] =>
    filters.length === 0 ? [] : [`(allow ${operations} ${filters.join(" ")})`];
  const deny = (operations: string, filters: string[]): string[] =>
    filters.length === 0 ? [] : [`(deny ${operations} ${filters.join(" ")} ${tagged})`];

  const read = programs ? `${READ} process-exec*` : READ;
  const regionRules = ({ path, access }: Region): string[] => {
    const tree = [filter("subpath", path), filter("literal", path)];
    if (access === "none") return deny(`${read} ${WRITE}`, tree);
    // Nothing read-only lies inside a writable region, except as a link that leads out of it.
    if (access === "read") return allow(read, tree);
    const socket = `unix-socket ${filter("subpath", path)}`;
    return [
      ...allow(`${read} ${WRITE}`, tree),
      ...allow("file-ioctl", tree),
      ...allow("network-bind network-inbound", programs ? [`(local ${socket})`] : []),
      ...allow("network-outbound", programs ? [`(remote ${socket})`] : []),
    ];
  };

  const lines = [
    "(version 1)",
    `(deny default ${tagged})`,
    ...NEVER.map((operations) => `(deny ${operations} ${tagged})`),
    `(deny system-fcntl (fcntl-command ${WRITING_FCNTLS}))`,
    // XPC services are looked up by another kind of name, which the default may leave allowed.
    ...deny("mach-lookup", ['(xpc-service-name-prefix "")']),
    ...BASICS,
    // No service has the tag's name. The host finds the run's processes by asking which may look it up.
    `(allow mach-lookup ${each("global-name", [USER_LOOKUP, tag])})`,
    ...(programs ? ["(allow process-fork)"] : allow("process-exec*", literals(executables))),
    ...regions.flatMap(regionRules),
    ...allow(
      "file-read* file-test-existence file-write-data file-ioctl",
      literals(terminal ? [terminal, "/dev/tty"] : []),
    ),
    // Cloning a folder copies all that is below it, with no question about the hidden files there.
    ...deny("file-clone", ["(vnode-type DIRECTORY)"]),
    ...allow("file-read-metadata file-test-existence", literals(waypoints)),
    ...deny("file-write-unlink", literals(pinned)),
    // The proxy holds the port for IPv4 only, and anyone may have the same one for IPv6.
    ...allow("network-outbound", proxyPort === undefined ? [] : [`(remote tcp4 "localhost:${proxyPort}")`]),
  ];
  return {
    text: lines.join("\n"),
    parameters: Object.fromEntries([...names].map(([path, name]) => [name, path])),
  };
}

/** The arguments of `sandbox-exec`, up to the command. */
export const profileArguments = ({ text, parameters }: Profile): string[] => [
  ...Object.entries(parameters).flatMap(([name, path]) => ["-D", `${name}=${path}`]),
  ...["-p", text, "--"],
];
