// What the profile for a plan allows and denies, as the evaluator judges it.
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { addPermissions, BASELINE } from "../../../src/policy/index.js";
import { gatherFacts } from "../../../src/sandbox/host/facts.js";
import { snapshotOf } from "../../../src/sandbox/index.js";
import { commandFor, relocateInput } from "../../../src/sandbox/macos/command.js";
import { translate } from "../../../src/sandbox/macos/open.js";
import { buildView, takeLayersOut } from "../../../src/sandbox/macos/view.js";
import { planSandbox } from "../../../src/sandbox/plan.js";
import { readContent } from "../../../src/skill/index.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";
import { loadProfile } from "./evaluator.mjs";

const TAG = "cordon-0123";
const FRAMEWORK = "system/Python.framework/Versions/3.13";
const PROGRAMS = ["bin/tool", "bin/other", "bin/curl", "bin/git"].map((path) => `system/${path}`);
const PYTHON = [`${FRAMEWORK}/bin/python3.13`, `${FRAMEWORK}/Resources/Python.app/Contents/MacOS/Python`];

/** A small Mac in a scratch folder, and the translation of one request on it. */
async function mac(
  permissions = {},
  { project = "home/project", command = ["tool"], more = (_at) => ({}) } = {},
) {
  const skillPath = `${project}/.agents/skills/kit`;
  const root = scratchFolder({
    ...Object.fromEntries([...PROGRAMS, ...PYTHON].map((path) => [path, ""])),
    ...Object.fromEntries(
      [".ssh/id", "diary", ".zshrc", "cordon/secrets/KEY", "cordon/state/x"].map((path) => [
        `home/${path}`,
        "",
      ]),
    ),
    ...Object.fromEntries(
      ["a.txt", ".env", "sub/.ENV.local", ".git/hooks/pre-commit"].map((path) => [`${project}/${path}`, ""]),
    ),
    [`${skillPath}/SKILL.md`]: "",
  });
  const at = (path) => join(root, path);
  for (const path of [...PROGRAMS, ...PYTHON]) chmodSync(at(path), 0o755);
  symlinkSync(at(PYTHON[0]), at("system/bin/python3"));
  const host = {
    env: { PATH: at("system/bin") },
    userHome: at("home"),
    cordonHome: at("home/cordon"),
    project: at(project),
    cwd: at(project),
  };
  const snapshot = snapshotOf(readContent(at(skillPath)), host.cordonHome);
  const request = {
    folder: mkdtempSync(at("home/cordon/run-")),
    permissions: addPermissions(BASELINE, typeof permissions === "function" ? permissions(at) : permissions),
    skill: { path: at(skillPath), root: at(skillPath), snapshot, siblings: [] },
    ...{
      command,
      level: 3,
      stateFolder: at("home/cordon/state"),
      protectedPaths: [],
      additions: [],
      dryRun: false,
    },
    ...more(at),
  };
  const system = () => [{ kind: "read", path: at("system"), source: at("system") }];
  const plan = planSandbox(request, gatherFacts(host, request, system));
  const view = await buildView(plan, request.folder, at("alias"), 10);
  const translated = translate(plan, view, TAG);
  const { allows, decide } = loadProfile(translated.profile);
  /** `r`, `w` and `x`, as `ls` shows them. */
  const may = (path) =>
    Object.entries({ r: "file-read-data", w: "file-write-data", x: "process-exec" })
      .map(([letter, operation]) =>
        allows(operation, path.startsWith("/") ? path : at(path)) ? letter : "-",
      )
      .join("");
  return { ...translated, ...translated.command, at, view, allows, decide, may, snapshot };
}

describe("files", () => {
  test("a baseline run reads the system, and writes only folders of its own", async () => {
    const { may, env, snapshot } = await mac();
    expect(may("system/bin/other")).toBe("r--");
    for (const name of ["HOME", "TMPDIR", "CORDON_STATE", "SKILL_DIR"])
      expect(may(`${env[name]}/new`)).toBe("rw-");
    for (const path of [
      "home",
      "home/diary",
      "home/project/a.txt",
      "home/cordon/secrets/KEY",
      "/tmp/new",
      "/etc/passwd",
    ])
      expect([path, may(path)]).toEqual([path, "---"]);
    expect([may(`${snapshot}/SKILL.md`), may("/dev/null"), may("/dev/tty")]).toEqual(["---", "rw-", "---"]);
  });

  test("a readable workspace hides its secrets in any case, and the live skill", async () => {
    const { may, cwd, at } = await mac({ filesystem: "read" });
    expect([cwd, may("home/project/a.txt")]).toEqual([at("home/project"), "r--"]);
    for (const path of [".env", "sub/.ENV.local", ".git/hooks/pre-commit", ".agents/skills/kit/SKILL.md"])
      expect([path, may(`home/project/${path}`)]).toEqual([path, "---"]);
  });

  test("a file that can be read can be cloned, but no folder, which would bring its hidden files along", async () => {
    const { allows, at } = await mac({ filesystem: "read" });
    const paths = ["project/a.txt", "project", "project/sub", "project/.env", "diary"];
    expect(paths.filter((path) => allows("file-clone", at(`home/${path}`)))).toEqual(["project/a.txt"]);
  });

  test("sharing the home folder shows neither its keys, Cordon's folder, nor the original of a copy", async () => {
    const { may, env, cwd } = await mac((at) => ({ filesystem: "write", read: [at("home")] }));
    expect(["home/diary", `${cwd}/a.txt`, `${env.CORDON_STATE}/x`].map(may)).toEqual(["r--", "rw-", "rw-"]);
    expect(["home/.ssh/id", "home/cordon/secrets/KEY", "home/project/a.txt"].map(may)).toEqual([
      "---",
      "---",
      "---",
    ]);
    expect(existsSync(`${cwd}/.env`)).toBe(false);
  });

  test("no protected path, nor any folder above one, can be written, moved, replaced or linked to", async () => {
    const { allows, at } = await mac((at) => ({ filesystem: "write", execute: true, read: [at("home")] }));
    for (const start of [
      "home/.ssh/id",
      "home/.zshrc",
      "home/project/.env",
      "home/project/.git/hooks/pre-commit",
    ])
      for (let path = at(start); path !== "/"; path = dirname(path))
        for (const operation of ["file-write-unlink", "file-write-create", "file-write-mode", "file-link"])
          expect([path, operation, allows(operation, path)]).toEqual([path, operation, false]);
  });

  test("what would be a mount point stays where it is, with the folders above it", async () => {
    const { allows, cwd, env, at } = await mac({ filesystem: "write" });
    const movable = (path) => allows("file-write-unlink", path, { follow: false });
    expect([cwd, `${cwd}/.agents`, env.SKILL_DIR, env.HOME, at("home/cordon/state")].filter(movable)).toEqual(
      [],
    );
    expect([`${cwd}/a.txt`, `${env.CORDON_STATE}/x`].every(movable)).toBe(true);
  });

  test("a link in the copy leads to nothing more, and no hard link can be made", async () => {
    const { may, allows, cwd, at } = await mac({ filesystem: "write" });
    symlinkSync(at("home/diary"), `${cwd}/link`);
    expect([may(`${cwd}/link`), allows("file-link", `${cwd}/a.txt`)]).toEqual(["---", false]);
  });

  test("a path behind a link, as /tmp and /var are, is allowed by its real name, and the link can be passed", async () => {
    const { may, allows, at } = await mac(
      {},
      {
        more(at) {
          writeTree(at("private/var"), { "lib/x": "", other: "" });
          symlinkSync("private/var", at("var"));
          return { additions: [{ mounts: [{ kind: "read", path: at("var/lib"), source: at("var/lib") }] }] };
        },
      },
    );
    expect(["var/lib/x", "private/var/lib/x", "var/other", "private/var"].map(may)).toEqual([
      "r--",
      "r--",
      "---",
      "---",
    ]);
    for (const path of ["var", "private", "private/var"])
      expect(allows("file-read-metadata", at(path), { follow: false })).toBe(true);
    expect(allows("file-read-metadata", at("home/diary"))).toBe(false);
  });

  test.each([
    'x")) (allow default) ((("',
    "back\\slash\\",
    "two\nlines",
    "a=b; #|.*[",
    "-p",
    "caf\u00e9 \u65e5\u672c",
  ])("a folder called %j changes no rule", async (name) => {
    const odd = await mac({ filesystem: "read" }, { project: `home/${name}` });
    expect(odd.profile.text).toBe((await mac({ filesystem: "read" })).profile.text);
    expect(["/a.txt", "/.env", "2/a.txt"].map((rest) => odd.may(`home/${name}${rest}`))).toEqual([
      "r--",
      "---",
      "---",
    ]);
  });

  test("a folder above a layer that became a link is not followed when the layers are read", async () => {
    const { view, cwd, at } = await mac({ filesystem: "write" });
    mkdirSync(at("home/decoy/skills/kit"), { recursive: true });
    renameSync(`${cwd}/.agents`, `${cwd}/moved`);
    symlinkSync(at("home/decoy"), `${cwd}/.agents`);
    expect(() => takeLayersOut(view)).toThrow("must be a folder");
    expect(existsSync(at("home/decoy/skills/kit"))).toBe(true);
  });

  test("the layers are out of the profile's reach by the time they are read", async () => {
    const { view, may } = await mac({ filesystem: "write" });
    takeLayersOut(view);
    expect(view.layers.map(({ folder }) => may(realpathSync(folder)))).toEqual(["---", "---"]);
  });
});

describe("programs", () => {
  test("without execute only the command itself starts, and it cannot fork", async () => {
    const { may, allows, env } = await mac();
    expect(["system/bin/tool", "system/bin/other", `${env.TMPDIR}/dropped`].map(may)).toEqual([
      "r-x",
      "r--",
      "rw-",
    ]);
    expect(allows("process-fork")).toBe(false);
  });

  test("a framework's Python may become its real interpreter", async () => {
    const { may } = await mac({}, { command: ["python3"] });
    expect([...PYTHON, "system/bin/tool"].map(may)).toEqual(["r-x", "r-x", "r--"]);
  });

  test("with execute, a masked program can be neither run nor copied until it is named", async () => {
    const names = ["other", "curl", "git"].map((name) => `system/bin/${name}`);
    expect(names.map((await mac({ execute: true })).may)).toEqual(["r-x", "---", "---"]);
    expect(names.map((await mac({ execute: ["git"] })).may)).toEqual(["r-x", "---", "r-x"]);
    expect((await mac({ execute: true })).allows("process-fork")).toBe(true);
  });

  test("a shared folder may be named by way of /tmp or /var, as well as by its real path", () => {
    const tmp = { kind: "scratch", path: "/tmp" };
    const out = { kind: "layer", path: "/private/var/folders/out", changes: "apply" };
    const mounts = [
      tmp,
      out,
      ...["/bin", "/private/tmp/in"].map((path) => ({ kind: "read", path, source: path })),
    ];
    const view = { alias: "/V", placed: new Map([tmp, out].map((mount) => [mount, ""])) };
    const command = ["/bin/cp", "/tmp/in/a", "/tmp/inner", "/var/folders/out/a"];
    const plan = { mounts, command, cwd: "/", env: {}, programs: true };
    expect(commandFor(plan, view).words.slice(1)).toEqual([
      "/private/tmp/in/a",
      "/V/.tmp/inner",
      `/V${out.path}/a`,
    ]);
    expect(relocateInput('["/var/folders/out/a"]', plan, view)).toBe(`["/V${out.path}/a"]`);
  });

  test("only whole paths that start with a mount are rewritten in a command", async () => {
    const command = [
      "tool",
      "/tmp/a",
      "--out=/tmp",
      "cat '/tmp/b'>/tmp/c",
      "/tmpfile",
      "x/tmp",
      "https://h/tmp",
      "/node_modules",
    ];
    const { words, env } = await mac({}, { command });
    expect(words.slice(1).map((word) => word.replaceAll(env.TMPDIR, "T"))).toEqual([
      ...["T/a", "--out=T", "cat 'T/b'>T/c"],
      ...command.slice(4),
    ]);
  });
});

describe("everything else", () => {
  const widest = () =>
    mac({ filesystem: "write", execute: true }, { more: () => ({ additions: [{ proxyPort: 50123 }] }) });

  test("the network is the proxy's port, and Unix sockets in the run's own folders", async () => {
    const { allows, env, at } = await widest();
    expect(allows("network-outbound", "tcp 127.0.0.1:50123")).toBe(true);
    const elsewhere = [
      "tcp 127.0.0.1:50124",
      "tcp [::1]:50123",
      "udp 127.0.0.1:50123",
      "tcp 192.0.2.1:50123",
      at("home/agent.sock"),
    ];
    expect(elsewhere.filter((target) => allows("network-outbound", target))).toEqual([]);
    expect(allows("network-bind", "tcp 127.0.0.1:8000")).toBe(false);
    for (const operation of ["network-bind", "network-outbound"]) {
      expect(allows(operation, `${env.TMPDIR}/s`)).toBe(true);
      const baseline = await mac();
      expect(baseline.allows(operation, `${baseline.env.TMPDIR}/s`)).toBe(false);
    }
  });

  test.each([
    ["mach-register", "anything"],
    ["mach-priv-task-port", "same-sandbox"],
    ...[
      "SecurityServer",
      "pasteboard.1",
      "coreservices.launchservicesd",
      "dnssd.service",
      "trustd.agent",
    ].map((name) => ["mach-lookup", `com.apple.${name}`]),
    ["mach-lookup", `not-${TAG}`],
    ["mach-lookup", "xpc com.apple.anything"],
    ["iokit-open", ""],
    ["iokit-get-properties", ""],
    ["appleevent-send", ""],
    ["nvram-get", ""],
    ["signal", "others"],
    ["process-info-pidinfo", "others"],
    ["sysctl-read", "kern.procargs2"],
    ["sysctl-read", "kern.proc.all"],
    ["ipc-posix-shm-read-data", "apple.cfprefs"],
  ])("%s %s is denied, with the run's tag", async (operation, target) => {
    expect((await widest()).decide(operation, target)).toMatchObject({ allowed: false, tag: TAG });
  });

  test("Python's process pool can ask how many semaphores there are", async () => {
    expect((await widest()).allows("sysctl-read", "kern.sysv.semmns")).toBe(true);
  });

  test("a run can signal its own processes and count the cores, but not write through a read-only descriptor", async () => {
    const { allows } = await widest();
    expect([
      allows("signal", "same-sandbox"),
      allows("sysctl-read", "hw.ncpu"),
      allows("mach-lookup", TAG),
    ]).toEqual([true, true, true]);
    expect(["80", "110", "3"].map((command) => allows("system-fcntl", command))).toEqual([
      false,
      false,
      true,
    ]);
  });
});
