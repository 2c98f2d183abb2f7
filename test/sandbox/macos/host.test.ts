// What Cordon reads from a Mac: its log, its Python and its developer tools.
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BASELINE } from "../../../src/policy/index.js";
import { attemptDenials } from "../../../src/run/denials/attempts.js";
import { developerFolder, pathFolders } from "../../../src/sandbox/host/programs.js";
import { resolvePython, SANDBOX } from "../../../src/sandbox/index.js";
import { parseViolations } from "../../../src/sandbox/macos/violations.js";
import { scratchFolder } from "../../support/scratch.js";

const TAG = "cordon-0123";
const entry = (text, { tag = TAG, processID = 0 } = {}) =>
  JSON.stringify({ processID, eventMessage: `Sandbox: Python(4242) deny(1) ${text}\n${tag}` });

test("the kernel's denials with this run's tag become the receipt's, with their fixes", () => {
  const root = scratchFolder({ "home/my diary": "", "home/out/a": "", "project/a": "" });
  const { hasLayersInPlace } = SANDBOX;
  onTestFinished(() => void Object.assign(SANDBOX, { hasLayersInPlace }));
  Object.assign(SANDBOX, { hasLayersInPlace: false });
  const host = {
    env: {},
    userHome: join(root, "home"),
    cordonHome: join(root, "state"),
    project: join(root, "project"),
    cwd: join(root, "project"),
  };
  const log = [
    "Filtering the log data using …",
    entry(`file-read-data ${root}/home/my diary`),
    entry(`file-write-create ${root}/home/out/planted`),
    entry(`file-read-data ${root}/project/a`),
    entry("process-fork"),
    entry("network-outbound remote:*:5432"),
    entry("file-write-data /dev/dtracehelper"),
    entry("mach-lookup com.apple.logd"),
    entry(`file-write-create ${root}/another-run`, { tag: "cordon-9999" }),
    entry(`file-write-create ${root}/not-the-kernel`, { processID: 77 }),
    "null",
    entry("file-read-data /cut").slice(0, 40),
  ].join("\n");
  const run = {
    reference: "kit",
    permissions: BASELINE,
    level: 3,
    command: [],
    failed: true,
    outcome: { attempts: parseViolations(log, TAG) },
    changeReport: { applied: false, changes: [] },
  };
  const plan = {
    env: { HOME: host.userHome },
    home: host.userHome,
    cwd: host.cwd,
    mounts: [{ kind: "layer", path: host.project }],
  };
  expect(attemptDenials({ ...run, plan, host })).toMatchObject([
    { kind: "read", target: `${root}/home/my diary`, fix: `cordon allow kit 'read=${root}/home/my diary'` },
    { kind: "write", target: `${root}/home/out/planted`, fix: `cordon allow kit write=${root}/home/out` },
    { kind: "read", target: `${root}/project/a`, fix: expect.stringContaining("relative") },
    { kind: "execute", target: "another program", fix: "cordon allow kit execute=true" },
    { kind: "network", target: "remote:*:5432", fix: expect.stringContaining("proxy") },
  ]);
});

test("Xcode's own programs come before their shims, and after the user's", () => {
  const root = scratchFolder({ "Xcode_26.app/Contents/Developer/usr/bin/git": "" });
  const developer = join(root, "Xcode_26.app/Contents/Developer");
  symlinkSync(developer, join(root, "selected"));
  expect(developerFolder([join(root, "absent"), join(root, "selected")])).toBe(developer);
  expect(pathFolders({ PATH: "/opt/homebrew/bin:/usr/bin" }, developer).slice(0, 3)).toEqual([
    "/opt/homebrew/bin",
    `${developer}/usr/bin`,
    "/usr/bin",
  ]);
});

test("a framework's Python brings its library, its application and the user's packages", async () => {
  const prefix = "Cellar/python/Frameworks/Python.framework/Versions/3.13";
  const packages = "home/Library/Python/3.13/lib/python";
  const parts = ["bin/python3.13", "lib/python3.13/os.py", "Python", "Resources/Python.app/x"];
  const root = scratchFolder(
    Object.fromEntries(
      [...parts.map((part) => `${prefix}/${part}`), `${packages}/site-packages/x`].map((path) => [path, ""]),
    ),
  );
  const program = join(root, prefix, "bin/python3.13");
  chmodSync(program, 0o755);
  mkdirSync(join(root, "bin"));
  symlinkSync(program, join(root, "bin/python3"));
  const python = await resolvePython({
    env: { PATH: join(root, "bin") },
    userHome: join(root, "home"),
    project: join(root, "p"),
  });
  expect(python.program).toBe(program);
  expect(python.mounts.map(({ path }) => path)).toEqual([
    ...["bin", "lib", "Python", "Resources"].map((part) => join(root, prefix, part)),
    join(root, packages),
  ]);
});
