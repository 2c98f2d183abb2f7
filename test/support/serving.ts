import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { openFor, plainSkill, scratchUser, withoutScan } from "./cordon.js";

export const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 50 });

/** Waits for a command's first output, and fails with what it said if it ends without any. */
export function firstOutput(child) {
  let said = "";
  child.stderr.on("data", (chunk) => (said += chunk));
  return new Promise((resolve, reject) => {
    child.stdout.once("data", resolve);
    child.once("close", (code) => reject(new Error(`it ended with ${code} and no output: ${said}`)));
  });
}

/** Ends whatever a test's Cordon has left running. */
export function stopAfterTest(cordon) {
  onTestFinished(async () => {
    for (const { id } of await cordon.ps()) await cordon.stop(id);
  });
}

/** A user whose skill `s` may serve. The skill `other` may too. */
export async function servingUser(files = {}, permissions = []) {
  const user = withoutScan(scratchUser({ ...plainSkill("s"), ...plainSkill("other"), ...files }));
  const cordon = await openFor(user, { yes: true });
  stopAfterTest(cordon);
  for (const skill of ["s", "other"]) await cordon.allow(skill, ["serve=true", ...permissions]);
  const path = (name) => join(user.project, name);
  return {
    ...{ ...user, cordon, path },
    sh: (script, options = {}) => cordon.exec({ skill: "s", command: ["sh", "-c", script], ...options }),
    has: (name) => existsSync(path(name)),
    read: (name) => readFileSync(path(name), "utf8"),
    /** Waits for a run's end, and gives how it ended. */
    async ending(id) {
      await eventually(async () => (await cordon.ps(id))[0].running).toBe(false);
      return (await cordon.ps(id))[0].ended;
    },
  };
}
