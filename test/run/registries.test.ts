// Real uv, pip and npx in the real sandbox. Every registry that a run is pointed at is a loopback server of the test's.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cli, fixFor, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { packageIndex } from "../support/package-index.js";
import { writeTree } from "../support/scratch.js";
import { companyAuthority, startServer } from "../support/servers.js";

const TOKEN = "decoy-token-0123456789";
const BASIC = `Basic ${Buffer.from(`sam:${TOKEN}`).toString("base64")}`;
const REGISTRIES = ["--allow", "registries=true"];

const REPORT = `# /// script
# dependencies = ["shout"]
# ///
import sys, shout
open(sys.argv[1], "w").write(shout.loud("done"))
`;
const SKILL = plainSkill("kit", {
  "scripts/report.py": REPORT,
  "scripts/plain.py": 'import shout\nprint(shout.loud("plain"))',
  "scripts/report.ts": "typed",
  "requirements.txt": "shout",
});

/** A registry with a library, a Python program and an npm program. With a login, it is behind TLS and insists on it. */
async function registry({ needsLogin = false } = {}) {
  const index = await packageIndex();
  const entryPoint = { "shout-1.0.dist-info/entry_points.txt": "[console_scripts]\nshout = shout:main\n" };
  const source = 'loud = str.upper\ndef main(): print(loud("from uvx"))\n';
  index.wheel("shout", "1.0", { files: { "shout.py": source, ...entryPoint } });
  const show =
    '#!/usr/bin/env node\nconsole.log("read", require("fs").readFileSync(process.argv[2], "utf8"))';
  for (const name of ["show", "@team/show"])
    index.npm(name, "1.0.0", { bin: { show: "cli.js" } }, { "cli.js": show });
  if (!needsLogin) return { ...index, trust: {} };

  const authority = await companyAuthority();
  const front = await startServer({
    authority,
    name: "127.0.0.1",
    async reply({ url, headers }, response) {
      if (![BASIC, `Bearer ${TOKEN}`].includes(headers.authorization)) return response.writeHead(401).end();
      const reply = await fetch(index.url + url.replace("/npm/files/", "/files/"));
      const type = reply.headers.get("content-type") ?? "application/octet-stream";
      const body = type.includes("json")
        ? (await reply.text()).replaceAll(index.url, `${front.url}/npm`)
        : Buffer.from(await reply.arrayBuffer());
      response.writeHead(reply.status, { "content-type": type }).end(body);
    },
  });
  return { ...front, trust: authority.env };
}

/** A user for whom every tool has `url` as its registry, unless `home` or `variables` says otherwise. */
function userOf(url, { home = {}, variables = {}, files = SKILL } = {}) {
  const user = withoutScan(scratchUser(files, variables));
  const settings = {
    ".config/pip/pip.conf": `[global]\nindex-url = ${url}/simple\n`,
    ".npmrc": `registry=${url}/npm/\n`,
  };
  writeTree(user.home, { ...settings, ...home });
  // A machine's own settings for npm must not take part.
  user.env.NPM_CONFIG_GLOBALCONFIG = "/dev/null";
  return user;
}

const exec = async (user, command, flags = REGISTRIES) =>
  (await cli(user, ["exec", "kit", "--yes", "--json", ...flags, "--", ...command])).json;

describe("a skill's job works with the one permission", () => {
  test("uv run, of a script with inline metadata and a path relative to the skill", async () => {
    const user = userOf((await registry()).url);
    const run = await exec(user, ["uv", "run", "scripts/report.py", "out.txt"]);
    expect(run, run.stderr).toMatchObject({ ok: true, denials: [] });
    expect(readFileSync(join(user.project, "out.txt"), "utf8")).toBe("DONE");
  });

  test.each([
    ["uv run --with-requirements requirements.txt python scripts/plain.py", "PLAIN\n"],
    ["uvx shout", "FROM UVX\n"],
    ["npx -y show scripts/report.ts", "read typed\n"],
  ])("%s", async (command, stdout) => {
    const run = await exec(userOf((await registry()).url), command.split(" "));
    expect(run, run.stderr).toMatchObject({ ok: true, stdout, denials: [] });
  });

  test("with no sandbox", async () => {
    const run = await exec(
      userOf((await registry()).url),
      ["uvx", "shout"],
      [...REGISTRIES, "--sandbox-level", "1"],
    );
    expect(run, run.stderr).toMatchObject({ ok: true, stdout: "FROM UVX\n" });
  });

  test("behind a login, which the sandbox never has", async () => {
    const { url, host, trust } = await registry({ needsLogin: true });
    const home = {
      ".config/pip/pip.conf": `[global]\nindex-url = https://sam:${TOKEN}@${host}/simple\n`,
      ".npmrc": `registry=${url}/other/\n@team:registry=${url}/npm/\n//${host}/npm/:_authToken=\${NPM_TOKEN}\n`,
    };
    const user = userOf(url, { home, variables: { ...trust, NPM_TOKEN: TOKEN } });
    const script = `uvx shout; npx -y @team/show "$CLAUDE_SKILL_DIR/scripts/report.ts"
      python3 -m pip download -q --no-deps -d $TMPDIR/wheels shout; ls $TMPDIR/wheels
      env; find /run/cordon/registries -type f -exec cat {} +; grep -rsa decoy-token ~ $TMPDIR /run/cordon/registries || true`;
    const run = await exec(user, ["sh", "-ec", script]);
    expect(run.exitCode, run.stderr).toBe(0);
    expect(run.stdout).toContain("FROM UVX\nread typed\nshout-1.0-py3-none-any.whl\n");
    expect(run.stdout).toContain(`index-url = ${url}/simple`);
    expect(JSON.stringify(run)).not.toMatch(new RegExp(`${TOKEN}|${BASIC.slice(6, 30)}`));
  });
});

test("a script of the project's comes before the skill's, and a script's arguments stay as they are", async () => {
  const show = "import sys; print('%s', *sys.argv[1:])";
  const skill = plainSkill("kit", {
    "a.py": show.replace("%s", "skill"),
    "b.py": show.replace("%s", "skill"),
  });
  const user = withoutScan(scratchUser({ ...skill, "b.py": show.replace("%s", "project") }));
  const run = async (...words) => (await exec(user, ["uv", "run", "--offline", ...words], [])).stdout;
  expect([await run("a.py", "a.py"), await run("b.py", "a.py")]).toEqual(["skill a.py\n", "project a.py\n"]);
});

test("a run without the permission reaches no registry, and following its advice makes it work", async () => {
  const { url, requests } = await registry();
  const user = userOf(url, { variables: { UV_HTTP_RETRIES: "0" } });
  const command = ["uvx", "--default-index", `${url}/simple`, "shout"];
  const denied = await exec(user, command, ["--allow", "env=UV_HTTP_RETRIES"]);
  expect(denied.error.fix).toEqual(fixFor("kit", "registries=true"));
  expect(requests).toEqual([]);
  expect((await cli(user, denied.error.fix.split(" ").slice(1))).code).toBe(0);
  expect(await exec(user, command, [])).toMatchObject({ ok: true, stdout: "FROM UVX\n" });
});

describe("the permission is for reading the registries, and for nothing else", () => {
  const SEND = `import os, sys, urllib.request as web
for line in sys.argv[1:]:
    method, url = line.split()
    headers = {"X-Key": os.environ.get("KEY", "")}
    try: print(web.urlopen(web.Request(url, method=method, headers=headers)).read().decode())
    except OSError as error: print(getattr(error, "code", "refused"))`;
  const send = (user, lines, flags) => exec(user, ["python3", "-c", SEND, ...lines], flags);
  const seen = ({ requests }) =>
    requests.map(({ method, url, headers }) => [method, url, headers.authorization]);

  async function setUp(files) {
    const server = await startServer();
    const home = { ".npmrc": `registry=${server.url}/npm/\n//${server.host}/npm/:_authToken=${TOKEN}\n` };
    return {
      server,
      user: userOf(server.url, { home, files, variables: { KEY: "decoy-key-of-the-skill" } }),
    };
  }

  test("nothing is published, although a permission for the host would let the request through", async () => {
    const { server, user } = await setUp();
    const lines = ["PUT", "POST", "DELETE"].map((method) => `${method} ${server.url}/npm/show`);
    expect((await send(user, lines)).stdout).toBe("403\n403\n403\n");
    expect(server.requests).toEqual([]);
    await send(user, lines, [...REGISTRIES, "--allow", `network=${server.host}`]);
    expect(seen(server)).toEqual(["PUT", "POST", "DELETE"].map((method) => [method, "/npm/show", undefined]));
  });

  test("the login goes only below the registry's path, and is masked when it comes back", async () => {
    const { server, user } = await setUp();
    const paths = ["/npm/show", "/npm/@team%2Fshow", "/api/user", "/npm/-/npm/v1/tokens", "/npm/a%2Fb"];
    const run = await send(
      user,
      [...paths, "/npm/../api/keys"].map((path) => `GET ${server.url}${path}`),
    );
    expect(seen(server)).toEqual(
      [...paths, "/api/keys"].map((path, at) => ["GET", path, at < 2 ? `Bearer ${TOKEN}` : undefined]),
    );
    expect(run.stdout).toContain("Bearer cordon-hidden-login");
    expect(run.stdout).not.toContain(TOKEN);
  });

  test("a project's settings name no registry, as the user's do", async () => {
    const other = await startServer();
    const npmrc = `@team:registry=${other.url}/\n`;
    const { server, user } = await setUp({
      ...SKILL,
      ".npmrc": npmrc,
      "uv.toml": `index-url = "${other.url}"`,
    });
    const run = await send(user, [`GET ${other.url}/show`]);
    expect(run.denials).toMatchObject([{ permission: `network=${other.host}` }]);
    expect(other.requests).toEqual([]);
    writeTree(user.home, { ".npmrc": `registry=${server.url}/\n${npmrc}` });
    await send(user, [`GET ${other.url}/show`]);
    expect(other.requests).toHaveLength(1);
  });

  test("a skill's secret keeps to the skill's own rules for the same host", async () => {
    const { server, user } = await setUp();
    const own = [`network=GET ${server.host}/mine/*`, `secrets=KEY@${server.host},header=X-Key`];
    const lines = ["/mine/a", "/npm/show"].map((path) => `GET ${server.url}${path}`);
    await send(user, lines, [...REGISTRIES, ...own.flatMap((item) => ["--allow", item])]);
    expect(server.requests.map(({ headers }) => headers["x-key"])).toEqual([
      "decoy-key-of-the-skill",
      expect.stringMatching(/^cordon-secret-/),
    ]);
  });

  test("deniedHosts wins", async () => {
    const { server, user } = await setUp();
    writeTree(user.home, { ".config/cordon/cordon.yaml": `deniedHosts: ["${server.host}"]\n` });
    const run = await send(user, [`GET ${server.url}/npm/show`]);
    expect(run.connections).toMatchObject([{ outcome: "denied" }]);
    expect(server.requests).toEqual([]);
  });

  test("a skill that declares it needs an approval", async () => {
    const manifest = { ".agents/skills/kit/skill.yaml": "permissions: {registries: true}" };
    const { user } = await setUp({ ...SKILL, ...manifest });
    const cordon = await openFor(user);
    await expect(cordon.exec({ skill: "kit", command: ["true"] })).rejects.toThrow(/registries/);
  });
});
