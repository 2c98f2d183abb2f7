// guest/probe.pl with no sandbox, from a copy of the workspace, as a profile that allowed everything would run it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";

test("the host's socket is tried where it is, though the copy lacks it", async () => {
  // A Mac's own temporary folder has too long a name for a socket.
  const home = mkdtempSync("/tmp/cordon-test-");
  onTestFinished(() => rmSync(home, { recursive: true }));
  const report = async (folder, ...more) => {
    const args = [builtFile("guest", "probe.pl"), join(home, "secret"), join(home, "planted"), "0", ...more];
    mkdirSync(join(home, folder));
    const child = spawn("perl", args, { cwd: join(home, folder) });
    onTestFinished(() => void child.kill("SIGKILL"));
    const [line] = await once(child.stdout, "data");
    return { pid: String(child.pid), words: String(line).split(/\s/) };
  };
  const decoy = await report("project");
  expect((await report("copy", decoy.words[0], decoy.pid)).words).toContain("socket");
});
