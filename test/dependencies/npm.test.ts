import { chmodSync, existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installPackages } from "../../src/dependencies/index.js";
import { holdToManifests } from "../../src/dependencies/npm.js";
import { serve } from "../support/package-index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { installing } from "./setup.js";

const needs = (dependencies) => ({ "package.json": JSON.stringify({ dependencies }) });

test("the locked tree is restored after the registry has moved on, and no script runs", async () => {
  const { index, host, plan, marker } = await installing();
  index.npm("leaf", "1.0.0");
  index.npm("leaf", "2.0.0");
  index.npm("other-os", "1.0.0", { os: ["aix"] });
  const manifest = {
    dependencies: { leaf: "^1" },
    optionalDependencies: { "other-os": "1" },
    scripts: { postinstall: `touch ${marker}` },
  };
  index.npm("@tiny/top", "1.0.0", manifest, { "index.js": 'module.exports = require("leaf");' });
  const { locked, notes } = await plan(needs({ "@tiny/top": "^1.0.0", leaf: "latest" }));
  expect(JSON.stringify(locked)).not.toContain("127.0.0.1");
  expect(locked.node.packages["node_modules/other-os"].integrity).toMatch(/^sha512-/);
  expect(notes.join()).toContain("--allow-build=@tiny/top");

  index.npm("leaf", "1.1.0");
  index.npm("leaf", "3.0.0");
  const { node } = await installPackages(locked, host);
  const load = createRequire(join(node, "..", "main.js"));
  expect([load("@tiny/top").version, load("leaf").version]).toEqual(["1.0.0", "2.0.0"]);
  expect(existsSync(marker)).toBe(false);
});

test("a tarball that was replaced installs nothing", async () => {
  const { index, host, plan } = await installing();
  index.npm("tiny", "1.0.0");
  const { locked } = await plan(needs({ tiny: "1.0.0" }));
  index.npm("tiny", "1.0.0", {}, { "index.js": "changed" });
  await expect(installPackages(locked, host)).rejects.toMatchObject({ code: "INTEGRITY_FAILED" });
  expect(readdirSync(host.folder)).toEqual([]);
});

test.each(["URL", "repository", "folder"])("a package that depends on a %s is refused", async (kind) => {
  const { index, plan, marker } = await installing();
  const folder = scratchFolder({
    "package.json": JSON.stringify({
      name: "inner",
      version: "1.0.0",
      scripts: { prepare: `touch ${marker}` },
    }),
  });
  const inner = {
    URL: `${index.url}/files/inner-1.0.0.tgz`,
    repository: `git+file://${folder}`,
    folder: `file:${folder}`,
  }[kind];
  index.npm("inner", "1.0.0");
  index.npm("tiny", "1.0.0", { dependencies: { inner } });
  await expect(plan(needs({ tiny: "1" }))).rejects.toMatchObject({ code: "PACKAGE_UNAVAILABLE" });
  expect(existsSync(marker)).toBe(false);
});

test("a malicious release deep in the tree is refused before it is downloaded", async () => {
  const { index, plan } = await installing();
  index.npm("event-stream", "3.3.6");
  index.npm("tiny", "1.0.0", { dependencies: { renamed: "npm:event-stream@^3" } });
  await expect(plan(needs({ tiny: "1" }))).rejects.toThrow("event-stream 3.3.6 is known to be malicious");
  expect(index.requests.filter(({ path }) => path.startsWith("/files/"))).toEqual([]);
});

test("the user's .npmrc is used; the project's settings and programs are not", async () => {
  const { index, host, plan, marker } = await installing();
  const theirs = await serve(() => 404);
  index.npm("tiny", "1.0.0");
  writeTree(host.env.HOME, { ".npmrc": `registry=${index.url}/npm/` });
  writeTree(host.project, {
    ".npmrc": `registry=${theirs.url}`,
    "package.json": JSON.stringify({ workspaces: ["*/*"] }),
    "bin/npm": `#!/bin/sh\ntouch ${marker}`,
    "bin/node": `#!/bin/sh\ntouch ${marker}`,
  });
  for (const program of ["npm", "node"]) chmodSync(join(host.project, "bin", program), 0o755);
  host.folder = join(host.project, "cache");
  host.env = {
    ...host.env,
    PATH: `${host.project}/bin:${host.env.PATH}`,
    NPM_CONFIG_REGISTRY: undefined,
    npm_config_local_prefix: host.project,
    npm_config_registry: theirs.url,
  };
  const { locked } = await plan({ ...needs({ tiny: "1" }), ".npmrc": `registry=${theirs.url}` });
  expect(Object.keys(locked.node.packages)).toEqual(["node_modules/tiny"]);
  expect(theirs.requests).toEqual([]);
  expect(existsSync(marker)).toBe(false);
});

test("a lock cannot approve its own build", async () => {
  const { index, host, plan } = await installing();
  index.npm("tiny", "1.0.0", { scripts: { install: "true" } });
  const allowing = (name) => ({ ...host, builds: { allowed: [name], run: async () => {} } });
  const { locked } = await plan(needs({ tiny: "1" }), { host: allowing("tiny") });
  for (const other of [host, allowing("another")]) {
    await expect(installPackages(locked, other)).rejects.toMatchObject({ code: "PACKAGE_NOT_ALLOWED" });
  }
});

test("a build is approved by the package's name as it is spelled, capitals and all", async () => {
  const { index, host, plan } = await installing();
  index.npm("TinyStream", "1.0.0", { scripts: { install: "true" } });
  const builtWith = async (name) => {
    const builds = { allowed: [name], run: async () => {} };
    const { locked } = await plan(needs({ TinyStream: "1" }), { host: { ...host, builds } });
    return locked.node.packages["node_modules/TinyStream"].build;
  };
  expect([await builtWith("TinyStream"), await builtWith("tinystream")]).toEqual([true, undefined]);
});

async function lockWithStranger() {
  const setup = await installing();
  setup.index.npm("leaf", "1.0.0");
  setup.index.npm("stranger", "1.0.0");
  setup.index.npm("got", "1.0.0", { dependencies: { leaf: "1" } });
  const { packages } = (await setup.plan(needs({ got: "1", stranger: "1" }))).locked.node;
  const { "node_modules/stranger": stranger, ...honest } = packages;
  const install = (edits) =>
    installPackages({ node: { requested: ["got@1"], packages: { ...honest, ...edits } } }, setup.host);
  return { ...setup, install, stranger, got: honest["node_modules/got"] };
}

test.each(["got", "leaf"])("a lock cannot put another package under the name %s", async (name) => {
  const { install, stranger, host } = await lockWithStranger();
  const disguised = { [`node_modules/${name}`]: { ...stranger, name: "stranger" } };
  await expect(install(disguised)).rejects.toMatchObject({
    code: "INTEGRITY_FAILED",
    message: expect.stringContaining("stranger"),
  });
  expect(readdirSync(host.folder)).toEqual([]);
});

test("a lock cannot add a package by saying that a listed one needs it", async () => {
  const { install, stranger, got } = await lockWithStranger();
  const { node } = await install({
    "node_modules/got": { ...got, dependencies: { leaf: "1", stranger: "1" } },
    "node_modules/stranger": stranger,
  });
  expect(readdirSync(node).filter((name) => !name.startsWith("."))).toEqual(["got", "leaf"]);
});

test("a package's own alias for a dependency is kept", async () => {
  const { index, host, plan } = await installing();
  index.npm("leaf", "1.0.0");
  index.npm("got", "1.0.0", { dependencies: { "old-leaf": "npm:leaf@1" } });
  const { node } = await installPackages((await plan(needs({ got: "1" }))).locked, host);
  expect(existsSync(join(node, "old-leaf/index.js"))).toBe(true);
});

test("what a package bundles is kept", () => {
  const folder = scratchFolder({
    ...needs({ got: "1" }),
    "node_modules/got/package.json": '{"bundleDependencies": ["inner"]}',
    "node_modules/got/node_modules/inner/package.json": "{}",
  });
  const inner = "node_modules/got/node_modules/inner";
  holdToManifests(folder, { packages: { "node_modules/got": {}, [inner]: { inBundle: true } } });
  expect(existsSync(join(folder, inner))).toBe(true);
});

test("a skill's optional package is locked for every system, and installed where it fits", async () => {
  const { index, host, plan } = await installing();
  index.npm("other-os", "1.0.0", { os: ["aix"] });
  index.npm("any-os", "1.0.0");
  const optionalDependencies = { "other-os": "1", "any-os": "1" };
  const { locked } = await plan({ "package.json": JSON.stringify({ optionalDependencies }) });
  expect(Object.keys(locked.node.packages)).toEqual(["node_modules/any-os", "node_modules/other-os"]);
  const { node } = await installPackages(locked, host);
  expect(["any-os", "other-os"].map((name) => existsSync(join(node, name)))).toEqual([true, false]);
});
