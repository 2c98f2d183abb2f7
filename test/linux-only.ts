// What the suite leaves out on macOS, and why. A run there prints this list. On Linux, nothing is left out.
// test/sandbox/macos tests Seatbelt's own ways of doing these things, and runs on both.

/** Without `titles`, the whole file. A title is any part of a test's name. */
export const LINUX_ONLY: { file: string; why: string; titles?: string[] }[] = [
  { file: "test/agents/*.test.ts", why: "agent programs are tested in a private network namespace" },
  { file: "test/api/inside/*.test.ts", why: "there is no live workspace" },
  { file: "test/workspace/without-links.test.ts", why: "it needs /proc, and only a live run could race" },
  { file: "test/sandbox/other-machines.test.ts", why: "they are Linux machines" },
  { file: "test/sandbox/nixos.test.ts", why: "it is a Linux machine" },
  { file: "test/sandbox/seccomp.test.ts", why: "Seatbelt has no system call filter" },
  { file: "test/sandbox/containment.test.ts", why: "its probes are Linux system calls and /proc" },
  { file: "test/run/registries.test.ts", why: "its registries are on localhost, which a run there shares" },
  { file: "test/workspace/renames.test.ts", why: "there is no overlay" },
  { file: "test/run/serving/*.test.ts", why: "nothing may stay up" },
  { file: "test/run/agent/*.test.ts", why: "they look at mounts, /proc and published ports" },
  { file: "test/console/overview.test.ts", why: "it needs a live workspace, and attempts that are observed" },
  {
    file: "test/console/deciding.test.ts",
    why: "a port's listener is found in /proc",
    titles: ["only a host that"],
  },
  { file: "test/run/background.test.ts", why: "process 1 names what is left running" },
  { file: "test/examples/server.test.ts", why: "nothing may stay up" },
  {
    file: "test/docs/manual.test.ts",
    why: "nothing may stay up",
    titles: ["the examples of docs/guides/servers-and-mcp.md"],
  },
  { file: "test/run/prestart.test.ts", why: "no sandbox is started ahead" },
  { file: "test/run/warm.test.ts", why: "no sandbox is kept warm" },
  { file: "test/swarm/strategies.test.ts", why: "no sandbox is kept warm", titles: ["share a warm sandbox"] },
  { file: "test/run/handover.test.ts", why: "a path in /tmp that a script builds or prints is the copy's" },
  { file: "test/run/home.test.ts", why: "the home folder is not mounted at the real path" },
  { file: "test/properties/worker.test.ts", why: "no sandbox is kept warm" },
  { file: "test/faults/disk.test.ts", why: "its small disk is a mount in a namespace" },
  { file: "test/faults/format-1-in-use.test.ts", why: "it mounts the stored project at its old path" },
  { file: "test/faults/as-saved.test.ts", why: "every name is UTF-8", titles: ["named in Latin-1"] },
  {
    file: "test/skill/content.test.ts",
    why: "every name is UTF-8",
    titles: ["refuses a file name that is not UTF-8"],
  },
  ...["run/new-hosts", "cli/host-prompt", "mcp/host-dialogs", "console/host-questions"].map((name) => ({
    file: `test/${name}.test.ts`,
    why: "it is asked about a port of localhost, whose listener is found in /proc",
  })),
  {
    file: "test/egress/host-questions.test.ts",
    why: "a port's listener is found in /proc",
    titles: ["word that the sandbox listens"],
  },
  {
    file: "test/egress/api-tools.test.ts",
    why: "a port's listener is found in /proc",
    titles: ["a redirect to a new host"],
  },
  { file: "test/api/doctor.test.ts", why: "it swaps bubblewrap for broken ones" },
  { file: "test/run/interruption.test.ts", why: "it looks for survivors in /proc" },
  {
    file: "test/run/limits.test.ts",
    why: "private folders are not in memory, and there is no /proc",
    titles: ["is capped in memory", "runs leave no descriptor open"],
  },
  {
    file: "test/run/secrets.test.ts",
    why: "there is no /proc",
    titles: ["dumps its environment, /proc"],
  },
  { file: "test/run/{denials,watching}.test.ts", why: "denials come from the system log" },
  {
    file: "test/run/keys-and-logins.test.ts",
    why: "denials come from the system log, no server stays up, and gh trusts only the keychain",
    titles: [
      "is advised as a secret when",
      "is lent after the one question",
      "the advice lends it",
      "may serve",
    ],
  },
  { file: "test/egress/plain-clients.test.ts", why: "only clients of the proxy get out" },
  {
    file: "test/run/network.test.ts",
    why: "a run has no network namespace",
    titles: ["the sandbox has only a loopback interface", "the sandbox's localhost"],
  },
  {
    file: "test/examples/jobs.test.ts",
    why: "applications do not start under the profile",
    titles: ["LibreOffice recalculates", "the result becomes Word", "Chromium loads a page"],
  },
  {
    file: "test/supply/packages.test.ts",
    why: "packages are not at /node_modules",
    titles: ["an npm install script runs only when approved"],
  },
  {
    file: "test/sandbox/protected-paths.test.ts",
    why: "the profile allows no hard link",
    titles: ["a hard link to it"],
  },
  {
    file: "test/workspace/real-commands.test.ts",
    why: "the workspace is a copy at another path, which these commands write into their files",
    titles: ["too large to copy", "records the paths that it would outside"],
  },
  {
    file: "test/workspace/hidden-files.test.ts",
    why: "the profile allows no hard link, and the workspace is a copy at another path",
    titles: ["a second name of the file", "a worktree of a repository elsewhere"],
  },
  {
    file: "test/supply/add.test.ts",
    why: "the disk ignores case",
    titles: ["or names that collide by case"],
  },
  {
    file: "test/hosts/self-approval.test.ts",
    why: "it needs util-linux's script",
    titles: ["is not possible at a terminal that Codex opened"],
  },
];

const leftOut = process.platform === "darwin" ? LINUX_ONLY : [];
const titles = leftOut.flatMap((entry) => entry.titles ?? []);

export const filesLeftOut = leftOut.filter((entry) => !entry.titles).map(({ file }) => file);

/** Matches every name that holds none of `parts`. */
export const allBut = (parts: string[]): RegExp =>
  new RegExp(`^(?!.*(${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")}))`, "s");

export const namesKept = titles.length > 0 ? allBut(titles) : undefined;

export default function announce() {
  for (const { file, why, titles } of leftOut)
    console.warn(`Not run on macOS: ${file}${titles ? ` (${titles.join("; ")})` : ""}: ${why}.`);
}
