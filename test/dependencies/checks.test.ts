import { expect, test } from "vitest";
import { admitLocked } from "../../src/dependencies/checks.js";
import { installPackages, parseLockedDependencies } from "../../src/dependencies/index.js";
import { sha256 } from "../support/package-index.js";
import { installing, skillMd } from "./setup.js";

const hashes = [`sha256:${"0".repeat(64)}`];
const lockOf = (name) => ({ python: { requested: [name], packages: { [name]: { version: "1", hashes } } } });
const ROUTES = {
  manifest: (name) => ({ "requirements.txt": name }),
  "install[]": (name) => ({
    "SKILL.md": skillMd(`metadata: {openclaw: {install: [{kind: uv, package: ${name}}]}}`),
  }),
  ".skilllite.lock": (name) => ({
    ".skilllite.lock": JSON.stringify({
      compatibility_hash: sha256(""),
      language: "python",
      resolved_packages: [name],
    }),
  }),
};

test.each(Object.keys(ROUTES))("packages from %s are checked before any request is made", async (route) => {
  const { index, plan } = await installing();
  const planning = (name, options) => plan(ROUTES[route](name), options);
  await expect(planning("Setup_Tools", { confirm: async () => true })).rejects.toMatchObject({
    code: "MALICIOUS_PACKAGE",
  });
  await expect(planning("reqeusts")).rejects.toThrow("looks like the popular requests");
  await expect(planning("obscure", { allowUnknown: false })).rejects.toMatchObject({
    code: "PACKAGE_NOT_ALLOWED",
    fix: expect.stringContaining("--allow-package=obscure or --allow-unknown-packages"),
  });
  expect(index.requests).toEqual([]);
});

test("an unlisted suggestion is left out without a request, and a malicious one refuses the skill", async () => {
  const { index, plan } = await installing();
  const prose = (name) =>
    plan({ "SKILL.md": skillMd("", `pip install ${name}`), "go.sh": "obscure" }, { allowUnknown: false });
  expect(await prose("obscure")).toMatchObject({
    locked: {},
    notes: [expect.stringMatching(/^Left out obscure/)],
  });
  await expect(prose("urlib3")).rejects.toMatchObject({ code: "MALICIOUS_PACKAGE" });
  expect(index.requests).toEqual([]);
});

test.each(["colourama", "python3-dateutil", "numpy2", "scikitlearn", "requests-py", "discord-selfbot"])(
  "the look-alike %s needs a person, or its own name",
  async (name) => {
    await expect(admitLocked(lockOf(name), { allowUnknown: true })).rejects.toMatchObject({
      code: "PACKAGE_NOT_ALLOWED",
    });
    await expect(admitLocked(lockOf(name), { confirm: async () => false })).rejects.toThrow(name);
    await admitLocked(lockOf(name), { confirm: async () => true });
    await admitLocked(lockOf(name), { allowNames: [name] });
  },
);

test("a lock that hides a malicious package among the indirect ones is not installed", async () => {
  const { index, host } = await installing();
  const locked = lockOf("requests");
  locked.python.packages.ctx = { version: "0.2.6", hashes };
  await expect(installPackages(locked, host)).rejects.toMatchObject({ code: "MALICIOUS_PACKAGE" });
  expect(index.requests).toEqual([]);
});

const entry = { version: "1.0.0", integrity: "sha512-AAAA" };
const nodeLock = (packages) => ({ node: { requested: [], packages } });

test.each([
  { python: { requested: ["--index-url=http://x.test"], packages: {} } },
  { python: { requested: [], packages: { a: { version: "1\n--pre", hashes } } } },
  { python: { requested: [], packages: { a: { version: "1", hashes: [] } } } },
  nodeLock({ "node_modules/../../a": entry }),
  nodeLock({ "node_modules/a": { version: "1.0.0" } }),
  nodeLock({ "node_modules/a": { ...entry, version: "1.tgz" } }),
  nodeLock({ "node_modules/a": { ...entry, dependencies: { b: "git+ssh://x.test/b" } } }),
  nodeLock({ "node_modules/a": { version: "1.0.0", inBundle: true } }),
])("a lock cannot carry an option, a path or a package with no hash (%#)", (locked) => {
  expect(() => parseLockedDependencies(locked)).toThrow("The locked packages cannot be used");
});

test("a download address in a lock is dropped", () => {
  const locked = nodeLock({ "node_modules/a": { ...entry, resolved: "http://x.test/a.tgz" } });
  expect(parseLockedDependencies(locked)).toEqual(nodeLock({ "node_modules/a": entry }));
});
