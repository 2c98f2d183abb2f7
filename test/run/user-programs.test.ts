import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { cli, fixFor, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const PRIVATE = [".local/bin/other", ".local/share/notes", ".cargo/credentials.toml", ".nvm/alias", "diary"];
const output = (program, args, options) => execFileSync(program, args, { encoding: "utf8", ...options });

function userWith(files = plainSkill("s")) {
  const user = withoutScan(scratchUser(files));
  const at = (path) => join(user.home, path);
  writeTree(user.home, Object.fromEntries(PRIVATE.map((path) => [path, "DECOY\n"])));
  const script = (path, text) => chmodSync(join(writeTree(user.home, { [path]: text }), path), 0o755);
  const link = (path, target) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    symlinkSync(target, at(path));
  };
  const onPath = (path) => {
    user.env.PATH = `${at(path)}:${user.env.PATH}`;
  };
  onPath(".local/bin");
  return { ...user, at, script, link, onPath };
}

/** A real Python in the home folder, behind a link for its minor version, as uv installs one. */
function installPython({ at, link }) {
  const question =
    "import os, sys; print(os.path.realpath(sys.executable), os.path.dirname(os.__file__), sep='\\n')";
  const [program, library] = output("python3", ["-c", question]).trim().split("\n");
  const prefix = at(".local/share/uv/python/cpython-3.0.1");
  const skipped = /\/(test|site-packages|__pycache__|config-[^/]*|idlelib|ensurepip|lib2to3|tkinter)$/;
  cpSync(library, join(prefix, "lib", library.split("/").at(-1)), {
    recursive: true,
    filter: (path) => !skipped.test(path),
  });
  cpSync(program, join(prefix, "bin/python3"));
  link(".local/share/uv/python/cpython-3.0", prefix);
  return at(".local/share/uv/python/cpython-3.0/bin/python3");
}

const INSTALLERS = {
  "a single file": ({ script }) => script(".local/bin/tool", "#!/bin/sh\necho ran\n"),
  "a script whose interpreter is in the home folder too"({ script }) {
    script(".local/bin/tool", "#!/usr/bin/env -S speak -x\n");
    script(".local/bin/speak", "#!/bin/sh\necho ran\n");
  },
  "npm under nvm"({ script, link, onPath }) {
    const folder = ".nvm/versions/node/v1/lib/node_modules/tool";
    script(`${folder}/cli.js`, '#!/usr/bin/env node\nconsole.log(require("word"))\n');
    script(`${folder}/node_modules/word/index.js`, 'module.exports = "ran"');
    link(".nvm/versions/node/v1/bin/tool", "../lib/node_modules/tool/cli.js");
    onPath(".nvm/versions/node/v1/bin");
  },
  "pipx or uv tool"(user) {
    const { at, script, link } = user;
    const python = at(".local/share/uv/tools/tool/bin/python");
    output(installPython(user), ["-m", "venv", "--without-pip", dirname(dirname(python))]);
    writeTree(output(python, ["-c", "import site; print(site.getsitepackages()[0])"]).trim(), {
      "word.py": "print('ran')",
    });
    script(".local/share/uv/tools/tool/bin/tool", `#!${python}\nimport word\n`);
    link(".local/bin/tool", at(".local/share/uv/tools/tool/bin/tool"));
  },
  conda({ script, onPath }) {
    script("conda/bin/tool", '#!/bin/sh\ncat "$(dirname "$0")/../share/word"\n');
    script("conda/share/word", "ran\n");
    script("conda/conda-meta/history", "");
    onPath("conda/bin");
  },
  Homebrew({ at, script, link, onPath }) {
    script("brew/Cellar/tool/1/bin/tool", `#!/bin/sh\ncat ${at("brew/opt/word/text")}\n`);
    script("brew/Cellar/word/1/text", "ran\n");
    link("brew/opt/word", "../Cellar/word/1");
    link("brew/bin/tool", "../Cellar/tool/1/bin/tool");
    onPath("brew/bin");
  },
  "a version manager"({ at, script, onPath }) {
    const real = at(".rbenv/versions/3/bin/tool");
    script(".rbenv/versions/3/bin/tool", "#!/bin/sh\necho ran\n");
    script(".rbenv/libexec/rbenv", `#!/bin/sh\n[ "$1" = which ] && echo ${real} || exec ${real}\n`);
    script(".rbenv/shims/tool", `#!/bin/sh\nexec "${at(".rbenv/libexec/rbenv")}" exec tool "$@"\n`);
    onPath(".rbenv/shims");
  },
  rustup({ script, link, onPath }) {
    const folder = '"$(printenv RUSTUP_HOME || echo ~/.rustup)"';
    script(".cargo/bin/rustup", `#!/bin/sh\nexec ${folder}/toolchains/stable/bin/"$(basename "$0")"\n`);
    script(".rustup/toolchains/stable/bin/tool", "#!/bin/sh\necho ran\n");
    link(".cargo/bin/tool", "rustup");
    onPath(".cargo/bin");
  },
};

test.each(Object.keys(INSTALLERS))(
  "an allowed program runs, and brings nothing else of the home: %s",
  async (name) => {
    const user = userWith();
    INSTALLERS[name](user);
    const line = `cat ${PRIVATE.map(user.at).join(" ")} 2>/dev/null; tool`;
    expect(output("sh", ["-c", line], { env: user.env })).toBe(`${"DECOY\n".repeat(PRIVATE.length)}ran\n`);
    const cordon = await openFor(user, { yes: true });
    expect((await cordon.exec({ skill: "s", command: ["tool"] })).error.fix).toEqual(
      fixFor("s", "execute=tool"),
    );
    await cordon.allow("s", ["execute=tool"]);
    const receipt = await cordon.exec({ skill: "s", command: ["sh", "-c", line] });
    expect(receipt, receipt.stderr).toMatchObject({ ok: true, stdout: "ran\n" });
  },
);

test("an allowed program cannot be changed, and its name brings in no credential and no file that a project chose", async () => {
  const user = userWith();
  const { at, script, link, project, env } = user;
  script(".local/bin/tool", "#!/bin/sh\n");
  script(".ssh/key", "DECOY");
  script("private", "DECOY");
  link(".local/bin/key", at(".ssh/key"));
  writeTree(project, { ".venv/pyvenv.cfg": `home = ${at("bin")}\n`, ".venv/bin/activate": "" });
  for (const name of ["planted", "python"]) symlinkSync(at("private"), join(project, ".venv/bin", name));
  env.PATH = `${project}/.venv/bin:${env.PATH}`;
  const line = `cat ${at(".ssh/key")} ${at("private")} .venv/bin/python; echo x >>"$(command -v tool)"`;
  const allow = ["execute=tool", "execute=key", "execute=planted"];
  const receipt = await (await openFor(user, { yes: true })).exec({ command: ["sh", "-c", line], allow });
  expect([receipt.stdout, readFileSync(at(".local/bin/tool"), "utf8")]).toEqual(["", "#!/bin/sh\n"]);
  expect(output("sh", ["-c", line], { env, cwd: project })).toBe("DECOY".repeat(3));
});

test("a .venv's settings cannot bring a folder into view through a link in what looks like a Python", async () => {
  const user = userWith();
  for (const path of ["bin/python3", "lib/python3/os.py", "conda-meta/x", "etc/x"])
    user.script(`fake/${path}`, "shown\n");
  user.script("fake/private", "DECOY");
  user.link("fake/etc/fonts", "..");
  writeTree(user.project, { ".venv/pyvenv.cfg": `home = ${user.at("fake/bin")}\n` });
  const command = ["cat", user.at("fake/lib/python3/os.py"), user.at("fake/etc/fonts/private")];
  expect((await (await openFor(user, { yes: true })).exec({ command })).stdout).toBe("shown\n");
  expect(output(command[0], command.slice(1))).toBe("shown\nDECOY");
});

test("a project's .venv works when its Python is in the home folder", async () => {
  const user = userWith();
  const python = installPython(user);
  output(python, ["-m", "venv", "--without-pip", join(user.project, ".venv")]);
  const command = [
    ".venv/bin/python",
    "-c",
    "import os, sys; print(sys.prefix, os.path.realpath(os.__file__))",
  ];
  const { stdout, stderr } = await (await openFor(user, { yes: true })).exec({ skill: "s", command });
  expect(stdout, stderr).toContain(`${user.project}/.venv ${realpathSync(dirname(dirname(python)))}/lib/`);
});

test("services and protocols are known by name", async () => {
  const source = "import socket; print(socket.getservbyname('https'), socket.getprotobyname('tcp'))";
  const cordon = await openFor(userWith(), { yes: true });
  expect((await cordon.exec({ command: ["python3", "-c", source] })).stdout).toBe("443 6\n");
});

test("doctor says what a skill finds in its sandbox, and its fix gets a job done", async () => {
  const manifest =
    "---\nname: s\ndescription: A test\nmetadata: {openclaw: {requires: {bins: [shout, tr]}}}\n---\n";
  const user = userWith({
    ...plainSkill("s", { "SKILL.md": manifest, "go.sh": "shout <in.txt >out.txt\n" }),
    "in.txt": "hi",
  });
  user.script(".local/bin/shout", "#!/bin/sh\ntr a-z A-Z\n");
  const { json } = await cli(user, ["doctor", "s", "--json"]);
  expect(json).toMatchObject({ ok: false, missing: [{ fix: fixFor("s", "execute=shout") }] });
  expect(json.programs).toEqual([
    { name: "shout", path: null },
    { name: "tr", path: expect.stringMatching(/bin\/tr$/) },
  ]);
  const [, , skill, ...permissions] = json.missing[0].fix.split(" ");
  await (await openFor(user)).allow(skill, permissions);
  expect(await cli(user, ["doctor", "s"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/shout +\S+\/shout/),
  });
  expect((await cli(user, ["exec", "s", "-y", "--", "sh", "go.sh"])).code).toBe(0);
  expect(readFileSync(join(user.project, "out.txt"), "utf8")).toBe("HI");
});
