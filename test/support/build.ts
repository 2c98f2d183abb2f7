import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** What every scratch user would otherwise work out again: V8's code for each command, and that the probes pass. */
export const SHARED_CACHES = ["compiled", "proofs"];

/** The command and the files that run inside a sandbox are tested as built. */
export default function build(project) {
  // scripts/test has already built, and says so.
  if (!process.env.CORDON_TEST_BUILT)
    execFileSync(process.execPath, ["scripts/build.mjs", "--no-types"], { stdio: "inherit" });
  const caches = mkdtempSync(join(tmpdir(), "cordon-test-caches-"));
  for (const name of SHARED_CACHES) mkdirSync(join(caches, name));
  project.provide("caches", caches);
  return () => rmSync(caches, { recursive: true, force: true });
}
