// Import this first. On a Mac it changes nothing. On Linux it makes the Seatbelt back end the one in use, with
// stand-ins for the three things that only a Mac has: sandbox-exec, its system folders and its process calls.
import { afterAll, vi } from "vitest";

const standIn = await vi.hoisted(async () => {
  const fs = await import("node:fs");
  const { execFileSync } = await import("node:child_process");
  const { tmpdir } = await import("node:os");
  const needed = process.platform !== "darwin";
  const folder = fs.mkdtempSync(`${tmpdir()}/cordon-stand-in-`);
  const write = (name, line) => {
    fs.writeFileSync(`${folder}/${name}`, `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    return `${folder}/${name}`;
  };
  const find = (name) => execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();
  // A variable that every process inherits stands for the profile that it carries.
  const mark = `export STAND_IN_TAG=$(printf '%s' "$*" | sed -n 's/^(deny default (with message "\\(.*\\)"))$/\\1/p')`;
  const programs = needed && {
    sandbox: write(
      "sandbox-exec",
      `${mark}\nexec '${process.execPath}' '${import.meta.dirname}/sandbox-exec.mjs' --bwrap '${find("bwrap")}' "$@"`,
    ),
    perl: find("perl"),
    log: write("log", "exit 1"),
  };
  return { fs, folder, needed, programs };
});

vi.mock("../../../src/sandbox/platform.js", async (original) => ({
  ...(await original()),
  ...(standIn.needed && { ON_MACOS: true, SEATBELT_PROGRAMS: standIn.programs }),
}));

vi.mock("../../../src/sandbox/macos/system-folders.js", (original) =>
  standIn.needed ? import("../../../src/sandbox/host/system-folders.js") : original(),
);

vi.mock("../../../src/sandbox/macos/libsystem.js", async (original) => {
  if (!standIn.needed) return original();
  const { readdirSync, readFileSync } = standIn.fs;
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "latin1");
    } catch {
      return "";
    }
  };
  const field = (pid, name) =>
    Number(new RegExp(`^${name}:\\s+(\\d+)`, "m").exec(read(pid, "status"))?.[1] ?? 0);
  const mayLookUp = (pid, service) => {
    const variables = pid > 0 && read(pid, "environ");
    return variables ? (/STAND_IN_TAG=([\w-]+)/.exec(variables)?.[1] ?? service) === service : undefined;
  };
  return {
    // Linux counts threads towards a user's limit, so they are listed too, as processes that have gone.
    userProcesses: () => [
      ...readdirSync("/proc").map(Number).filter(Boolean),
      ...Array(Number(/\/(\d+)/.exec(read(".", "loadavg"))[1])).fill(-1),
    ],
    sessionOf: (pid) => field(pid, "NSsid"),
    mayLookUp,
    measure: (pid) =>
      read(pid, "cmdline").includes("sandbox-exec.mjs")
        ? []
        : [{ memoryMb: field(pid, "VmRSS") / 1024, threads: field(pid, "Threads"), cpuMs: 0 }],
  };
});

afterAll(() => standIn.fs.rmSync(standIn.folder, { recursive: true }));

export const isStandIn = standIn.needed;
