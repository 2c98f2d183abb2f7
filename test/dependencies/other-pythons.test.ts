// A lock is made with one Python, and installed with another.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { describePlan, installPackages, planLocked } from "../../src/dependencies/index.js";
import { installing } from "./setup.js";

const own = execFileSync("python3", ["-c", "import sys; print(sys.version_info.minor)"], {
  encoding: "utf8",
}).trim();
const [first, second, third] = ["9", "10", "14", "15"].filter((minor) => minor !== own);
const releases = (folder) => readdirSync(folder).filter((name) => name.endsWith(".dist-info"));

test("each Python that cannot use this one's releases gets its own, with hashes, and the plan says so", async () => {
  const { index, plan } = await installing();
  const tagsBut = (...minors) =>
    ["9", "10", "11", "12", "13", "14", "15", own]
      .flatMap((minor) => (minors.includes(minor) ? [] : `cp3${minor}`))
      .join(".");
  const requires = [`backport; python_version == "3.${second}"`];
  index.wheel("compiled", "2.0", { requires, tag: `${tagsBut(first, third)}-none-any` });
  const older = index.wheel("compiled", "1.0", { tag: `cp3${first}-none-any` });
  // It has no wheel for this Python, which must not hold `compiled` back.
  const backport = index.wheel("backport", "1.0", { tag: `cp3${second}-none-any` });
  const planned = await plan({ "requirements.txt": "compiled" });
  expect(planned.locked.python.packages).toEqual({
    compiled: { version: "2.0", hashes: [expect.any(String)] },
  });
  expect(planned.locked.python.byPython).toEqual({
    [`3.${first}`]: { compiled: { version: "1.0", hashes: [older] } },
    [`3.${second}`]: { backport: { version: "1.0", hashes: [backport] } },
  });
  expect(describePlan(planned)).toEqual(
    expect.arrayContaining([
      `Locked for Python 3.${first}: compiled 1.0`,
      `No wheel of compiled was found for Python 3.${third}, where this lock may not install.`,
    ]),
  );
});

test("a Python installs its own part of a lock, checks it, and never takes a version that is not pinned", async () => {
  const { index, host } = await installing();
  const newer = { version: "2.0", hashes: [index.wheel("compiled", "2.0", { tag: `cp3${first}-none-any` })] };
  const older = { version: "1.0", hashes: [index.wheel("compiled", "1.0")] };
  const lockWith = (compiled) => ({
    python: {
      requested: ["compiled"],
      packages: { compiled: newer },
      ...(compiled && { byPython: { [`3.${own}`]: { compiled } } }),
    },
  });
  await expect(installPackages(lockWith(undefined), host)).rejects.toMatchObject({
    message: expect.stringContaining(`cannot be installed for Python 3.${own}`),
    fix: expect.stringContaining("cordon update"),
  });
  await expect(installPackages(lockWith({ ...older, hashes: newer.hashes }), host)).rejects.toMatchObject({
    code: "INTEGRITY_FAILED",
  });

  const planned = await planLocked(lockWith(older), {
    host,
    services: { osvUrl: index.url },
    allowUnknown: true,
  });
  expect(describePlan(planned)[0]).toMatch(/^compiled 1.0 /);
  expect(releases((await installPackages(planned.locked, host)).python)).toEqual(["compiled-1.0.dist-info"]);
});
