import { execFile } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { cli, openFor } from "../support/cordon.js";
import { wheelFiles } from "../support/package-index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { skillMd } from "./sources.js";
import { newUser, YES } from "./user.js";

const printing = (module) => `import json, ${module}\nprint(json.dumps(${module}.VERSION))\n`;
const skillUsing = (module, files = {}, name = "one") =>
  scratchFolder({ "SKILL.md": skillMd(name), "scripts/main.py": printing(module), ...files });
const environments = ({ env }) =>
  readdirSync(join(env.CORDON_HOME, "environments")).filter((name) => !name.startsWith("."));

const OBSCURE = { text: expect.stringContaining("obscure is not on Cordon's list") };

function answering(...answers) {
  const asked = [];
  return { asked, ask: async (request) => answers[asked.push(request) - 1] };
}

test("an import is installed, locked, mounted read-only, and restored at that version", async () => {
  const user = await newUser();
  const hash = user.index.wheel("tabulate", "1.0");
  const { skills } = await user.cordon.add(skillUsing("tabulate"), YES);
  expect(skills[0].packages).toEqual([
    "tabulate 1.0 (python; suggested, imported by scripts/main.py)",
    "No known advisories",
  ]);
  expect(user.lock().one.dependencies.python.packages).toEqual({
    tabulate: { version: "1.0", hashes: [hash] },
  });
  expect((await user.cordon.run({ skill: "one" })).output).toBe("1.0");
  expect((await user.cordon.run({ skill: "one", level: 1 })).output).toBe("1.0");
  const write = ["python", "-c", "import tabulate; open(tabulate.__file__, 'a')"];
  expect((await user.cordon.exec({ skill: "one", command: write })).stderr).toMatch(
    /Read-only file system|not permitted/,
  );

  user.index.wheel("tabulate", "2.0");
  const second = await newUser({ "cordon.lock": user.lockText() }, { PIP_INDEX_URL: user.env.PIP_INDEX_URL });
  const skipping = await second.cordon.install({ ...YES, skipPackages: true });
  expect(skipping.skills[0].packages).toEqual(["tabulate (python; locked, not installed now)"]);
  await expect(second.cordon.run({ skill: "one" })).rejects.toMatchObject({
    fix: `cd '${second.project}' && cordon install`,
  });
  await second.cordon.install();
  expect((await second.cordon.run({ skill: "one" })).output).toBe("1.0");

  await expect(user.cordon.update()).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  expect((await user.cordon.update(YES)).skills[0].change.grown).toEqual(["package tabulate 2.0"]);
  expect((await user.cordon.run({ skill: "one" })).output).toBe("2.0");
  await user.cordon.update({ rollback: true });
  expect((await user.cordon.run({ skill: "one" })).output).toBe("1.0");
});

test("npm packages are found by import, require and PATH, ahead of the project's", async () => {
  const { cordon, index } = await newUser({
    "agent.mjs": 'import got from "got"; console.log(got.version);',
    "node_modules/ky/index.js": 'exports.version = "theirs";',
  });
  index.npm(
    "got",
    "1.0.0",
    { bin: { hello: "hello.js" } },
    { "index.js": 'exports.version = "1";', "hello.js": "#!/usr/bin/env node\nconsole.log('hello')" },
  );
  index.npm("ky", "2.0.0");
  const folder = scratchFolder({
    "SKILL.md":
      '---\nname: one\ndescription: A test\nmetadata: {"openclaw": {"requires": {"bins": ["hello"]}}}\n---\n',
    "package.json": '{"dependencies": {"got": "1", "ky": "2"}}',
    "scripts/main.mjs": 'import ky from "ky"; console.log(JSON.stringify(ky.version));',
  });
  await cordon.add(folder, YES);
  const exec = (...command) => cordon.exec({ skill: "one", command });
  expect((await cordon.run({ skill: "one" })).output).toBe("2.0.0");
  expect((await exec("node", "agent.mjs")).stdout).toBe("1\n");
  expect((await exec("node", "-p", 'require("got").version')).stdout).toBe("1\n");
  expect(await exec("hello")).toMatchObject({ stdout: "hello\n", changes: [], discarded: [] });
  expect((await exec("node", "scripts/main.mjs")).stdout).toBe('"2.0.0"\n');
});

test("--yes accepts no unlisted package; the flag or a person does, once", async () => {
  const user = await newUser();
  user.index.wheel("obscure", "1.0");
  const folder = skillUsing("obscure", { "requirements.txt": "obscure" });
  expect((await cli(user, ["add", folder, "--yes", "--json"])).json.error.code).toBe("PACKAGE_NOT_ALLOWED");
  expect(user.index.requests).toEqual([]);
  expect((await cli(user, ["add", "--allow-unknown-packages", folder, "--yes"])).code).toBe(0);
  expect((await user.cordon.update()).unchanged).toEqual(["one"]);

  const second = await newUser({ "cordon.lock": user.lockText() }, { PIP_INDEX_URL: user.env.PIP_INDEX_URL });
  await expect(second.cordon.install(YES)).rejects.toMatchObject({ code: "PACKAGE_NOT_ALLOWED" });
  const person = answering(true);
  await (await openFor(second, person)).install();
  expect(person.asked).toMatchObject([{ install: [{ name: "one" }], concerns: [{}, OBSCURE] }]);
  expect((await second.cordon.run({ skill: "one" })).output).toBe("1.0");
});

test("unlisted packages are on the one screen, and nothing is requested before its yes", async () => {
  const user = await newUser();
  user.index.wheel("obscure", "1.0");
  const folder = skillUsing("obscure", { "scripts/typo.py": "import tabulat" });
  // The yes to a screen that left the package out is no yes to the package.
  const { details } = await user.cordon.add(folder).catch((error) => error);
  await user.cordon.approve(details.requestId);
  await expect((await openFor(user, answering(false))).add(folder)).rejects.toThrow("not approved");
  expect(user.index.requests).toEqual([]);

  const { asked, ask } = answering(true);
  const env = { ...user.env, CORDON_AUDIT_API: `${user.index.url}/absent` };
  const { warnings } = await (await openFor({ ...user, env }, { ask })).add(folder);
  expect(asked).toMatchObject([{ concerns: [{ text: "installing one" }, OBSCURE] }]);
  expect(asked[0].install[0].packages.join()).toMatch(/^obscure \(python; suggested.*Left out tabulat/);
  expect(warnings).toEqual([expect.stringContaining("were not checked")]);
  expect(user.lock().one.dependencies.python.requested).toEqual(["obscure"]);
  expect((await user.cordon.run({ skill: "one" })).output).toBe("1.0");
});

test("an advisory that is found after the yes asks again", async () => {
  const user = await newUser();
  user.index.wheel("obscure", "1.0");
  user.index.advisories.set("obscure", [{ id: "GHSA-1" }]);
  await user.cordon.add(skillUsing("obscure", { "requirements.txt": "obscure" }), {
    ...YES,
    skipPackages: true,
  });
  const { asked, ask } = answering(true, false);
  await expect((await openFor(user, { ask })).update()).rejects.toMatchObject({ code: "APPROVAL_DECLINED" });
  expect(asked[1].install[0].packages).toContain("Advisory GHSA-1 on obscure 1.0");
  expect(user.lock().one.dependencies).toBeUndefined();
});

test("a malicious record refuses the skill, and a silent service reads as not checked", async () => {
  const user = await newUser();
  user.index.wheel("tabulate", "1.0");
  user.index.advisories.set("tabulate", [{ id: "MAL-2026-1" }]);
  await expect(user.cordon.add(skillUsing("tabulate"), YES)).rejects.toMatchObject({
    code: "MALICIOUS_PACKAGE",
  });
  const offline = await openFor({
    ...user,
    env: { ...user.env, CORDON_AUDIT_API: `${user.index.url}/absent` },
  });
  expect((await offline.add(skillUsing("tabulate"), YES)).skills[0].packages.at(-1)).toContain(
    "were not checked",
  );
});

test("a lock cannot slip installed packages under an earlier approval; remove keeps shared ones", async () => {
  const user = await newUser();
  user.index.wheel("tabulate", "1.0");
  await user.cordon.add(skillUsing("tabulate"), YES);
  await user.cordon.add(skillUsing("tabulate", {}, "two"), YES);
  await user.cordon.add(scratchFolder({ "SKILL.md": skillMd("plain") }), YES);
  const skills = user.lock();
  skills.plain.dependencies = skills.one.dependencies;
  writeFileSync(join(user.project, "cordon.lock"), JSON.stringify({ version: 1, skills }));
  await expect(user.cordon.exec({ skill: "plain", command: ["true"] })).rejects.toThrow(
    "its locked packages (tabulate)",
  );

  await user.cordon.remove(["one"]);
  expect((await user.cordon.run({ skill: "two" })).output).toBe("1.0");
  await user.cordon.remove(["two"]);
  expect(environments(user)).toEqual([]);
});

test("an approved Python build runs in the sandbox, through the gate", async () => {
  const user = await newUser();
  const decoy = join(user.home, "planted");
  const backend = `import zipfile
def build_wheel(wheel_directory, *_, **__):
    try: open(${JSON.stringify(decoy)}, "w")
    except OSError: pass
    import tool
    with zipfile.ZipFile(wheel_directory + "/tiny-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in ${JSON.stringify(wheelFiles("tiny", "1.0"))}.items(): wheel.writestr(path, text)
    return "tiny-1.0-py3-none-any.whl"
`;
  const pyproject = '[build-system]\nrequires = ["tool"]\nbuild-backend = "backend"\nbackend-path = ["."]\n';
  user.index.wheel("tool", "1.0");
  user.index.source("tiny", "1.0", { "backend.py": backend, "pyproject.toml": pyproject });
  const folder = skillUsing("tiny", { "requirements.txt": "tiny" });
  await user.cordon.add(folder, { ...YES, allowPackages: ["tiny"], allowBuild: ["tiny"] });
  expect((await user.cordon.run({ skill: "one" })).output).toBe("1.0");
  expect(existsSync(decoy)).toBe(false);
  const [started] = await user.cordon.audit({ event: "execution_started" });
  expect(started.details).toMatchObject({
    level: 3,
    command: expect.arrayContaining(["wheel", "--no-index"]),
  });
}, 120_000);

test("an npm install script runs only when approved, and then in the sandbox", async () => {
  const user = await newUser();
  const decoy = join(user.home, "planted");
  user.index.npm("got", "1.0.0", { scripts: { install: `touch built; touch ${decoy} || true` } });
  const folder = scratchFolder({
    "SKILL.md": skillMd("one"),
    "package.json": '{"dependencies": {"got": "1"}}',
  });
  const built = async () =>
    (await user.cordon.exec({ skill: "one", command: ["test", "-e", "/node_modules/got/built"] })).ok;
  await user.cordon.add(folder, YES);
  expect(await built()).toBe(false);
  await user.cordon.add(folder, { ...YES, allowBuild: ["got"] });
  expect([await built(), existsSync(decoy)]).toEqual([true, false]);
}, 120_000);

test("an approved build runs node-gyp for a package that has only a binding.gyp", async () => {
  const user = await newUser();
  const action = { action_name: "mark", inputs: [], outputs: ["../built"], action: ["touch", "built"] };
  const targets = [{ target_name: "mark", type: "none", actions: [action] }];
  user.index.npm("got", "1.0.0", {}, { "binding.gyp": JSON.stringify({ targets }) });
  const folder = scratchFolder({
    "SKILL.md": skillMd("one"),
    "package.json": '{"dependencies": {"got": "1"}}',
  });
  await user.cordon.add(folder, { ...YES, allowBuild: ["got"] });
  const check = await user.cordon.exec({ skill: "one", command: ["test", "-e", "/node_modules/got/built"] });
  expect(check.ok).toBe(true);
}, 120_000);

test("a skill used by folder runs with the host's libraries, and nothing is fetched", async () => {
  const libraries = writeTree(join(scratchFolder(), "site-packages"), wheelFiles("obscure", "7.0"));
  const user = await newUser({}, { PYTHONPATH: libraries });
  const folder = skillUsing("obscure", { "requirements.txt": "obscure" });
  expect(await cli(user, ["exec", folder, "--yes", "--", "python", "scripts/main.py"])).toMatchObject({
    code: 0,
    stdout: '"7.0"\n',
  });
  expect((await user.cordon.doctor(folder)).missing).toEqual([]);
  expect(user.index.requests).toEqual([]);
});

test("doctor names what is missing, with a command that gets it", async () => {
  const user = await newUser();
  user.index.wheel("obscure", "1.0");
  const brew = 'metadata: {"openclaw": {"install": [{"kind": "brew", "formula": "jq"}]}}';
  await user.cordon.add(
    skillUsing("obscure", { "SKILL.md": `---\nname: one\ndescription: A test\n${brew}\n---\n` }),
    YES,
  );
  const { ok, missing, warnings } = await user.cordon.doctor("one");
  expect([ok, warnings]).toEqual([false, [expect.stringContaining("jq (brew)")]]);
  expect(missing).toEqual([
    {
      problem: "the python package obscure is not installed (imported by scripts/main.py)",
      fix: expect.stringMatching(/^cd .+ && cordon update one --allow-package=obscure$/),
    },
  ]);
  await cli(user, [...missing[0].fix.split("&& cordon ")[1].split(" "), "--yes"]);
  expect((await user.cordon.doctor("one")).missing).toEqual([]);
});

test("a package that only the prose names is left out, until the user names it", async () => {
  const user = await newUser();
  for (const name of ["tabulate", "torch"]) user.index.wheel(name, "1.0");
  const folder = skillUsing("tabulate", {
    "SKILL.md": `${skillMd("one")}\nRun \`pip install tabulate torch\`.\n`,
  });
  const { skills } = await user.cordon.add(folder, YES);
  expect(skills[0].packages).toContainEqual(
    expect.stringMatching(/^Left out torch: named in the instructions/),
  );
  expect(user.index.requests.filter(({ path }) => path.includes("torch"))).toEqual([]);
  const failed = await user.cordon.exec({ skill: "one", command: ["python3", "-c", "import torch"] });
  expect(failed.warnings).toEqual([
    expect.stringMatching(/lacks torch, .* cordon update .*--allow-package=torch$/),
  ]);
  await user.cordon.update({ ...YES, allowPackages: ["torch"] });
  expect(user.lock().one.dependencies.python.requested).toEqual(["tabulate", "torch"]);
});

test("a run that fails without a package is given the command that installs it", async () => {
  const source = `import json, obscure\nprint(json.dumps(obscure.VERSION))`;
  const user = await newUser({ "skills/one/SKILL.md": skillMd("one"), "skills/one/scripts/main.py": source });
  user.index.wheel("obscure", "1.0");
  const run = async (...words) => (await cli(user, [...words.toSpliced(2, 0, "--yes", "--json")])).json;
  // What a run prints is not believed.
  const other = await run("exec", "one", "--", "sh", "-c", "echo No module named obscure >&2; exit 1");
  expect(other.error.fix).not.toContain("obscure");

  const { fix } = (await run("run", "one")).error;
  expect(fix).toMatch(/cordon add .*skills\/one'? --allow-package=obscure$/);
  const script = `cordon() { "${process.execPath}" "${builtFile("cli.js")}" "$@" --yes; }; ${fix}`;
  await promisify(execFile)("sh", ["-c", script], { env: user.env });
  expect(await run("run", "one")).toMatchObject({ ok: true, output: "1.0" });
});

test("a large download that is found after the yes asks again, before it starts", async () => {
  const user = await newUser();
  user.index.npm("obscure", "1.0.0");
  const front = await startServer({
    async reply({ method, url }, response) {
      if (method === "HEAD" && url === "/npm/obscure/-/obscure-1.0.0.tgz")
        return response.writeHead(200, { "content-length": 150 * 2 ** 20 }).end();
      response
        .setHeader("content-type", "application/json")
        .end(await (await fetch(user.index.url + url)).text());
    },
  });
  const { asked, ask } = answering(true, false);
  const env = { ...user.env, NPM_CONFIG_REGISTRY: `${front.url}/npm/` };
  const folder = scratchFolder({
    "SKILL.md": skillMd("one"),
    "package.json": '{"dependencies": {"obscure": "1"}}',
  });
  await expect((await openFor({ ...user, env }, { ask })).add(folder)).rejects.toThrow("not approved");
  expect(asked[1].install[0].packages).toContain("To download: 150 MB (obscure 150 MB)");
  expect(user.index.requests.filter(({ path }) => path.startsWith("/files/"))).toEqual([]);
});

test("the locked version of a package does not hide another that a command pins for uv", async () => {
  const user = await newUser();
  user.index.wheel("tabulate", "1.0");
  await user.cordon.add(skillUsing("tabulate"), YES);
  const findsLocked = async (pin) => {
    const line = `: uv run --with ${pin} x.py; python3 -S -c 'import tabulate; print("found")'; true`;
    return (await user.cordon.exec({ skill: "one", command: ["sh", "-c", line] })).stdout === "found\n";
  };
  expect(await findsLocked("Tabulate==0.9")).toBe(false);
  for (const pin of ["tabulate==1.0.0", "tabulate", "other==2"])
    expect(await findsLocked(pin), pin).toBe(true);
});
