import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { describePlan, findEnvironment, installPackages } from "../../src/dependencies/index.js";
import { runPip } from "../../src/dependencies/pip.js";
import { serve } from "../support/package-index.js";
import { scratchFolder } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { installing } from "./setup.js";

const touch = (marker) => `import pathlib; pathlib.Path(${JSON.stringify(marker)}).touch()\n`;

test("the lock holds every platform's hashes and needs, and restores them after the index has moved on", async () => {
  const { index, host, plan } = await installing();
  const top = index.wheel("tiny-top", "1.0", {
    requires: ["leaf>=1", 'elsewhere; sys_platform == "darwin"'],
  });
  const leaves = [index.wheel("leaf", "1.0"), index.wheel("leaf", "1.0", { tag: "cp312-cp312-win_amd64" })];
  const elsewhere = index.wheel("elsewhere", "3.0");
  const { locked } = await plan({ "requirements.txt": "Tiny_Top >= 1" });
  expect(JSON.stringify(locked)).toBe(
    JSON.stringify({
      python: {
        requested: ["tiny-top>=1"],
        packages: {
          elsewhere: { version: "3.0", hashes: [elsewhere] },
          leaf: { version: "1.0", hashes: leaves.sort() },
          "tiny-top": { version: "1.0", hashes: [top] },
        },
      },
    }),
  );

  index.wheel("leaf", "2.0");
  expect(await findEnvironment(locked, host)).toBeUndefined();
  const [first, second] = await Promise.all([installPackages(locked, host), installPackages(locked, host)]);
  expect(second).toEqual(first);
  expect(readFileSync(join(first.python, "leaf.py"), "utf8")).toContain('"1.0"');
  expect(readdirSync(host.folder)).toEqual([basename(first.python)]);

  index.close();
  expect(await installPackages(locked, host)).toEqual(first);
  expect(await findEnvironment(locked, host)).toEqual(first);
});

test("a wheel that was replaced, or one that the lock lacks, installs nothing", async () => {
  const { index, host } = await installing();
  const hashes = [index.wheel("tiny", "1.0", { requires: ["leaf"] })];
  index.wheel("leaf", "1.0");
  const locked = { python: { requested: ["tiny"], packages: { tiny: { version: "1.0", hashes } } } };
  await expect(installPackages(locked, host)).rejects.toThrow(/leaf-1.0.* is not in the lock/);
  index.wheel("tiny", "1.0", { files: { "tiny.py": "changed = True" } });
  await expect(installPackages(locked, host)).rejects.toMatchObject({ code: "INTEGRITY_FAILED" });
  expect(readdirSync(host.folder)).toEqual([]);
});

test("a package with no wheel is not built, and the error says how to approve that", async () => {
  const { index, plan, marker } = await installing();
  index.source("tiny", "1.0", { "setup.py": touch(marker) });
  await expect(plan({ "requirements.txt": "tiny" })).rejects.toMatchObject({
    code: "PACKAGE_UNAVAILABLE",
    fix: expect.stringContaining("--allow-build=tiny"),
  });
  expect(existsSync(marker)).toBe(false);
});

test("a wheel cannot bring in a source archive by URL", async () => {
  const { index, plan, marker } = await installing();
  index.source("inner", "1.0", { "setup.py": touch(marker) });
  index.wheel("tiny", "1.0", { requires: [`inner @ ${index.url}/files/inner-1.0.tar.gz`] });
  await expect(plan({ "requirements.txt": "tiny" })).rejects.toThrow("requires inner from a URL");
  expect(index.requests.filter(({ path }) => path.includes("inner"))).toEqual([]);
  expect(existsSync(marker)).toBe(false);
});

test("neither a package's start-up files nor the skill's index are used on the host", async () => {
  const { index, host, plan, marker } = await installing();
  const theirs = await serve(() => 404);
  index.wheel("tiny", "1.0", { files: { "tiny.pth": touch(marker), "sitecustomize.py": touch(marker) } });
  const planned = await plan({ "requirements.txt": `--index-url ${theirs.url}\n-f ${theirs.url}\ntiny` });
  const { python } = await installPackages(planned.locked, host);
  expect(existsSync(join(python, "tiny.pth"))).toBe(true);
  expect(existsSync(marker)).toBe(false);
  expect(theirs.requests).toEqual([]);
  expect(describePlan(planned).join("\n")).toMatch(/--index-url.* is not used/);
});

test("a suggestion that does not exist is left out, and the rest stay", async () => {
  const { index, plan } = await installing();
  index.wheel("pypdf", "5.0");
  const imports = { python: ["pypdf", "absent"] };
  const planned = await plan({ "scripts/fill.py": "import pypdf, absent" }, { imports });
  expect(planned.locked.python.requested).toEqual(["pypdf"]);
  expect(describePlan(planned)).toContain("pypdf 5.0 (python; suggested, imported by scripts/fill.py)");
  expect(planned.notes[0]).toMatch(/^Left out absent/);
});

test("offline, suggestions are left out and declared packages are an error", async () => {
  const { index, plan } = await installing();
  index.close();
  const planned = await plan({ "a.py": "import pypdf" }, { imports: { python: ["pypdf"] } });
  expect(planned).toMatchObject({ locked: {}, notes: [expect.stringContaining("could not reach")] });
  await expect(plan({ "requirements.txt": "pypdf" })).rejects.toThrow("could not reach the package index");
});

test("a wheel cannot name a program so that pip writes it outside the environment", async () => {
  const { index, host, plan, marker } = await installing();
  const scripts = `[console_scripts]\n${marker} = tiny:main\n`;
  index.wheel("tiny", "1.0", { files: { "tiny.py": "", "tiny-1.0.dist-info/entry_points.txt": scripts } });
  const { locked } = await plan({ "requirements.txt": "tiny" });
  // Some releases of pip refuse the name, and the others write the program inside their sandbox.
  await installPackages(locked, host).catch((error) => expect(error.message).toMatch(/^pip: /));
  expect(index.requests.filter(({ path }) => path.endsWith(".whl")).length).toBeGreaterThan(1);
  expect(existsSync(marker)).toBe(false);
});

test("pip can start no program, so even a source archive that reaches it runs no code", async () => {
  const { index, host, marker } = await installing();
  index.source("tiny", "1.0", { "setup.py": touch(marker) });
  const download = runPip(host, scratchFolder(), ["download", "tiny"]);
  await expect(download).rejects.toThrow("Operation not permitted");
  expect(existsSync(marker)).toBe(false);
});

test("with no sandbox pip does not run: suggestions are left out, and declared packages are an error", async () => {
  const { index, machine, plan } = await installing();
  machine.bubblewrap = join(machine.project, "absent");
  index.wheel("pypdf", "5.0");
  const planned = await plan({ "a.py": "import pypdf" }, { imports: { python: ["pypdf"] } });
  expect(planned).toMatchObject({ locked: {}, notes: [expect.stringContaining("only in the sandbox")] });
  await expect(plan({ "requirements.txt": "pypdf" })).rejects.toMatchObject({
    fix: expect.stringContaining("--skip-packages"),
  });
  expect(index.requests.filter(({ path }) => path.includes("pypdf"))).toEqual([]);
});

test("a plan gives the size of a large wheel, and downloads only its metadata", async () => {
  const { index, host, plan } = await installing();
  index.wheel("large", "1.0", { requires: ["tiny"], files: { "large.txt": "x".repeat(12 * 2 ** 20) } });
  index.wheel("tiny", "1.0");
  let sent = 0;
  const ranged = await startServer({
    async reply({ method, url, headers }, response) {
      const reply = await fetch(index.url + url);
      const whole = Buffer.from(await reply.arrayBuffer());
      const [, from, to] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? "") ?? [];
      const body = from ? whole.subarray(Number(from), Number(to) + 1) : whole;
      if (method === "GET") sent += body.length;
      const type = reply.headers.get("content-type") ?? "application/zip";
      const head = { "content-type": type, "content-length": body.length, "accept-ranges": "bytes" };
      response.writeHead(from ? 206 : reply.status, head).end(body);
    },
  });
  host.env.PIP_INDEX_URL = `${ranged.url}/simple`;
  const planned = await plan({ "requirements.txt": "large" });
  expect(describePlan(planned)).toContain("To download: 12 MB (large 12 MB)");
  expect(Object.keys(planned.locked.python.packages)).toEqual(["large", "tiny"]);
  expect(sent).toBeLessThan(2 ** 20);
  expect(existsSync(join((await installPackages(planned.locked, host)).python, "large.txt"))).toBe(true);
});
