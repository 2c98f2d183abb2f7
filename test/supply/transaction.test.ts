import fs, { existsSync, readdirSync, symlinkSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { lockedContent, lockScope, readContent, readLock } from "../../src/skill/index.js";
import { changeSkills, finishInterrupted } from "../../src/supply/transaction.js";
import { previousFolder } from "../../src/supply/work-folder.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { filesIn } from "./sources.js";

function put(name, text) {
  const content = readContent(scratchFolder({ "SKILL.md": text, "scripts/a.py": text }));
  return { name, content, entry: { source: { type: "folder", url: "./x" }, ...lockedContent(content) } };
}

async function installed(skills = [put("updated", "old"), put("removed", "old")]) {
  const scope = lockScope(scratchFolder(), "/nobody");
  await changeSkills(scope, () => skills);
  return scope;
}

const stateOf = (scope) => ({ lock: readLock(scope.lockFile), files: filesIn(scope.skillsFolder) });

/** From the given write onwards every write fails, clean-up included, which is what a kill looks like. */
async function dyingAt(step, work) {
  let writes = 0;
  const spies = ["mkdirSync", "writeFileSync", "renameSync", "rmSync"].map((name) => {
    const real = fs[name];
    return vi.spyOn(fs, name).mockImplementation((...args) => {
      if (++writes > step) throw new Error("killed");
      return real(...args);
    });
  });
  syncBuiltinESMExports();
  const survived = await work().then(
    () => true,
    (error) => (error.message === "killed" ? false : Promise.reject(error)),
  );
  for (const spy of spies) spy.mockRestore();
  syncBuiltinESMExports();
  return survived;
}

test("a kill before any one write leaves the old state or the new one", async () => {
  const start = ["kept", "updated", "removed"].map((name) => put(name, "old"));
  const changes = [put("updated", "new"), put("added", "new"), { name: "removed" }];
  const whole = await installed(start);
  const before = stateOf(whole);
  await changeSkills(whole, () => changes);
  const after = stateOf(whole);

  const outcomes = [];
  for (let step = 0, survived = false; !survived; step++) {
    const scope = await installed(start);
    survived = await dyingAt(step, () => changeSkills(scope, () => changes));
    await finishInterrupted(scope);
    const isNew = existsSync(join(scope.skillsFolder, "added"));
    expect(stateOf(scope)).toEqual(isNew ? after : before);
    if (isNew) expect(filesIn(join(previousFolder(scope, "updated"), "files"))["SKILL.md"]).toBe("old");
    outcomes.push(isNew ? "n" : "o");
  }
  expect(outcomes.join("")).toMatch(/^o{10,}n{10,}$/);
});

test("an edit is set aside, never deleted, whenever it was made", async () => {
  const scope = await installed();
  const aside = await changeSkills(scope, () => {
    writeTree(scope.skillsFolder, { "updated/notes.txt": "mine", "removed/.git/HEAD": "mine" });
    return [put("updated", "new"), { name: "removed" }];
  });
  expect(filesIn(aside.get("updated"))["notes.txt"]).toBe("mine");
  expect(filesIn(aside.get("removed"))[".git/HEAD"]).toBe("mine");
});

test.each([".agents", ".agents/skills", ".agents/.cordon", ".agents/.cordon/committed"])(
  "a project's link at %s cannot aim an install elsewhere",
  async (path) => {
    const [project, decoy] = [scratchFolder({ [join(path, "../keep")]: "" }), scratchFolder()];
    symlinkSync(decoy, join(project, path));
    const install = changeSkills(lockScope(project, scratchFolder()), () => [put("a", "a")]);
    await expect(install).rejects.toMatchObject({ code: "PROTECTED_PATH" });
    expect(readdirSync(decoy)).toEqual([]);
  },
);

test("a project's own file is not opened as the mutex", async () => {
  const project = scratchFolder({ ".agents/.cordon/mutex": "x", ".agents/.cordon/mutex-journal": "x" });
  const install = changeSkills(lockScope(project, scratchFolder()), () => [put("a", "a")]);
  await expect(install).rejects.toMatchObject({ code: "PROTECTED_PATH" });
});
