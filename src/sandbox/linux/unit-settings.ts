// Which of a hardened systemd service's settings stop the sandbox, and the lines that would allow it.

/** A service's settings, as `systemctl show` prints them. */
type Settings = Record<string, string | undefined>;

const NAMESPACES = "cgroup ipc mnt net pid user uts";
const FAMILIES = "AF_UNIX AF_INET AF_INET6 AF_NETLINK";
/** The calls of bubblewrap, mount and process 1 that systemd's usual filters leave out. */
const CALLS =
  "capset fsconfig fsmount fsopen mount mount_setattr move_mount open_tree pidfd_getfd pivot_root " +
  "process_vm_readv process_vm_writev ptrace seccomp sethostname umount2 unshare";

/** Each of these covers a part of /proc, or forbids a call that bubblewrap makes. */
const MUST_BE_OFF = ["ProtectKernelTunables", "ProtectKernelLogs", "ProtectHostname", "RestrictSUIDSGID"];

/** The words of `needed` that a list leaves out. One that starts with ~ names what is forbidden. */
function lacking(list: string, needed: string): string {
  const named = new Set(list.split(/[~ ]/).map((word) => word.replace(/:.*/, "")));
  return needed
    .split(" ")
    .filter((word) => named.has(word) === list.startsWith("~"))
    .join(" ");
}

/** Lines for a drop-in file. systemd adds a list there to the unit's own, so the rest of its hardening stays. */
export function linesToAllowSandbox(shown: string): string[] {
  const settings: Settings = Object.fromEntries(shown.split("\n").map((line) => line.split(/=(.*)/)));
  const {
    RestrictNamespaces = "no",
    RestrictAddressFamilies,
    SystemCallFilter,
    CapabilityBoundingSet,
  } = settings;
  const isRoot = ["", "0", "root"].includes(settings.User ?? "");
  const wanted: Settings = {
    RestrictNamespaces: RestrictNamespaces === "no" ? "" : lacking(RestrictNamespaces, NAMESPACES),
    RestrictAddressFamilies: lacking(RestrictAddressFamilies || "~", FAMILIES),
    SystemCallFilter: lacking(SystemCallFilter || "~", CALLS),
    ...Object.fromEntries(MUST_BE_OFF.map((name) => [name, settings[name] === "yes" ? "no" : ""])),
    // It implies RestrictSUIDSGID, whatever that is set to.
    DynamicUser: settings.DynamicUser === "yes" ? "no" : "",
    ProcSubset: settings.ProcSubset === "pid" ? "all" : "",
    // The kernel lets root into a user namespace only with this.
    CapabilityBoundingSet:
      isRoot && CapabilityBoundingSet?.includes("cap_setfcap") === false ? "CAP_SETFCAP" : "",
    IPAddressAllow:
      /(^| )(0\.0\.0\.0\/0|127\.)/.test(settings.IPAddressDeny ?? "") &&
      !/(^| )(0\.0\.0\.0\/0|127\.)/.test(settings.IPAddressAllow ?? "")
        ? "localhost"
        : "",
  };
  return Object.entries(wanted).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
}
