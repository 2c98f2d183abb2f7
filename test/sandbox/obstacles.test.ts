// Machines that cannot be set up here, as the files and answers that they give. scripts/test-machines has the real ones.
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareCgroupParents } from "../../src/sandbox/linux/cgroup-parents.js";
import { explainSetupError } from "../../src/sandbox/linux/obstacles.js";
import { linesToAllowSandbox } from "../../src/sandbox/linux/unit-settings.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const NO_NAMESPACE = "bwrap: No permissions to create a new namespace";
const NO_MAP = "bwrap: setting up uid map: Permission denied";
const UBUNTU = { "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1" };
const FILTERED = { "/proc/self/status": "Seccomp:\t2" };
const SERVICE = { "/proc/self/cgroup": "0::/system.slice/app.service/cordon-host" };
const USER_SERVICE = {
  "/proc/self/cgroup": "0::/user.slice/user-5.slice/user@5.service/app.slice/app.service",
};

test.each([
  [NO_MAP, UBUNTU, 'profile cordon-bwrap "/opt/bwrap" flags=(unconfined) { userns, }'],
  [NO_MAP, { ...UBUNTU, "/.dockerenv": "" }, "apparmor_parser"],
  [NO_NAMESPACE, { ...FILTERED, "/.dockerenv": "" }, "seccomp=unconfined"],
  [NO_NAMESPACE, { ...FILTERED, "/run/.containerenv": "" }, "unmask=ALL"],
  [NO_NAMESPACE, { ...UBUNTU, ...FILTERED }, "outside that sandbox"],
  [NO_NAMESPACE, { "/proc/self/attr/current": "snap.node.node (enforce)" }, "confined snap"],
  [NO_NAMESPACE, { ...UBUNTU, ...FILTERED, ...SERVICE }, "`sudo systemctl edit app.service`"],
  [NO_NAMESPACE, USER_SERVICE, "`systemctl --user edit app.service`"],
  ["bwrap: Unknown option --as-pid-1", SERVICE, "Upgrade bubblewrap"],
  ["bwrap: fork: Resource temporarily unavailable", SERVICE, "TasksMax"],
  ["bwrap: something new", SERVICE, "sudo dmesg"],
  [NO_NAMESPACE, {}, "sudo dmesg"],
])("for %j with %j, the fix has %j", (said, files, fix) => {
  const system = { read: (path) => files[path], show: () => "RestrictNamespaces=yes" };
  expect(explainSetupError(said, "/opt/bwrap", system).fix).toContain(fix);
});

test.each([
  [
    "RestrictNamespaces=no\nSystemCallFilter=~\nRestrictAddressFamilies=~\nProtectProc=invisible\nIPAddressDeny=",
    [],
  ],
  ["RestrictNamespaces=ipc net mnt pid user uts", ["RestrictNamespaces=cgroup"]],
  ["RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX", ["RestrictAddressFamilies=AF_NETLINK"]],
  ["SystemCallFilter=~chroot mount:EPERM reboot umount2", ["SystemCallFilter=mount umount2"]],
  [
    "ProtectKernelTunables=yes\nProtectKernelModules=yes\nProcSubset=pid",
    ["ProtectKernelTunables=no", "ProcSubset=all"],
  ],
  ["User=\nCapabilityBoundingSet=", ["CapabilityBoundingSet=CAP_SETFCAP"]],
  ["User=app\nCapabilityBoundingSet=", []],
  ["IPAddressDeny=::/0 0.0.0.0/0\nIPAddressAllow=", ["IPAddressAllow=localhost"]],
  ["IPAddressDeny=0.0.0.0/0 ::/0\nIPAddressAllow=127.0.0.0/8 ::1/128", []],
])("a service with %j needs %j", (shown, lines) => {
  expect(linesToAllowSandbox(shown)).toEqual(lines);
});

test("with version 1, runs' cgroups go in this process's own", () => {
  expect(prepareCgroupParents("8:pids:/b\n4:memory:/a\n0::/c\n", "/cg")).toEqual({
    version: 1,
    memory: "/cg/memory/a",
    pids: "/cg/pids/b",
  });
});

test("with version 2 they go beside it, where abandoned ones are swept and the controllers turned on", () => {
  const mount = scratchFolder();
  const parent = join(mount, "app.slice");
  writeTree(parent, { "cgroup.procs": "", "cgroup.subtree_control": "" });
  for (const group of ["cordon-99999999-runs/cordon-99999999-0", `cordon-${process.pid}-0`])
    mkdirSync(join(parent, group), { recursive: true });
  expect(prepareCgroupParents("0::/app.slice/term.scope\n", mount)).toEqual({
    version: 2,
    memory: parent,
    pids: parent,
  });
  expect(readFileSync(join(parent, "cgroup.subtree_control"), "utf8")).toBe("+memory +pids");
  expect(readdirSync(parent).filter((name) => name.startsWith("cordon"))).toEqual([
    `cordon-${process.pid}-0`,
  ]);
});
