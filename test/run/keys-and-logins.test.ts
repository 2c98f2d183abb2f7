import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cli, openFor, plainSkill, scratchUser } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { companyAuthority, startServer } from "../support/servers.js";

const VALUE = "decoy7f3a9cWordsOfNoKnownShape";
const OTHER = "decoy51c2OfAnotherService";
const TAKING_ALL = { ask: async () => true, offer: async () => true };

/** Runs a denial's advice as a user would. */
async function follow(user, { fix }) {
  const words = execFileSync("sh", ["-c", `printf '%s\\n' ${fix}`], { encoding: "utf8" });
  expect((await cli(user, words.trim().split("\n").slice(1))).code).toBe(0);
}

describe("a key in the project's .env", () => {
  const SCRIPT = `set -e
. ./.env
curl -fsS -H "X-Shop-Key: $SHOP_KEY" "$SHOP_URL/orders"
`;
  const JOB = 'sh "$SKILL_DIR/orders.sh"';

  async function shop(options) {
    const server = await startServer();
    const text = `SHOP_URL=${server.url}\nexport SHOP_KEY="${VALUE}"\nDATABASE_PASSWORD=${OTHER}\n`;
    const user = scratchUser({ ...plainSkill("shop", { "orders.sh": SCRIPT }), ".env": text });
    const cordon = await openFor(user, options);
    const sh = (line, more = {}) => cordon.exec({ skill: "shop", command: ["sh", "-c", line], ...more });
    return { server, user, cordon, sh, text, onDisk: () => readFileSync(join(user.project, ".env"), "utf8") };
  }

  test("reaches its host from a script that loads the file, and the run sees no value in it", async () => {
    const { server, sh, text, onDisk } = await shop(TAKING_ALL);
    const receipt = await sh(`${JOB}; cat .env; env`);
    expect(receipt).toMatchObject({ ok: true, changes: [], held: [], denials: [] });
    expect(server.requests).toMatchObject([{ url: "/orders", headers: { "x-shop-key": VALUE } }]);
    expect(receipt.stdout).toMatch(/SHOP_KEY=cordon-secret-/);
    for (const value of [VALUE, OTHER]) expect(JSON.stringify(receipt)).not.toContain(value);
    expect(onDisk()).toBe(text);
    // The control: where the file is shown, the same probe finds the key.
    expect((await sh("cat .env", { level: 2 })).stdout).toContain(VALUE);
  });

  test("stays unseen and unchanged in the live workspace of a skill that may serve", async () => {
    const { server, cordon, sh, text, onDisk } = await shop(TAKING_ALL);
    await cordon.allow("shop", ["serve=true"]);
    const receipt = await sh(`${JOB}; cat .env; echo A=1 >>.env; rm -f .env`);
    expect(server.requests).toMatchObject([{ headers: { "x-shop-key": VALUE } }]);
    for (const value of [VALUE, OTHER]) expect(JSON.stringify(receipt)).not.toContain(value);
    expect(onDisk()).toBe(text);
  });

  test("goes to no other host", async () => {
    const { sh } = await shop(TAKING_ALL);
    const other = await startServer();
    await sh(`. ./.env; curl -s -H "X-Shop-Key: $SHOP_KEY" ${other.url}`, {
      allow: [`network=${other.host}`],
    });
    expect(other.requests[0].headers["x-shop-key"]).toMatch(/^cordon-secret-/);
  });

  test.each(["echo A=1 >>.env", "echo A=1 >.env", "rm .env"])("is not lost to `%s`", async (line) => {
    const { sh, text, onDisk } = await shop(TAKING_ALL);
    expect((await sh(line)).held).toMatchObject([{ path: ".env" }]);
    expect(onDisk()).toBe(text);
  });

  test("is advised as a secret when it was withheld, and that advice works", async () => {
    const { server, user, cordon, sh } = await shop({ yes: true });
    await cordon.allow("shop", ["execute=curl"]);
    const { denials, error } = await sh(JOB);
    expect(JSON.stringify([denials, error])).not.toMatch(/env=SHOP_KEY|read=/);
    await follow(user, error);
    expect((await sh(JOB)).ok).toBe(true);
    expect(server.requests).toMatchObject([{ headers: { "x-shop-key": VALUE } }]);
  });

  test("is not opened by a skill's own env list, nor through a link", async () => {
    const declared = { "skill.yaml": "permissions: { preset: tools, env: [DATABASE_PASSWORD] }\n" };
    const user = scratchUser({ ...plainSkill("s", declared), ".env": `DATABASE_PASSWORD=${OTHER}\n` });
    const call = { skill: "s", command: ["printenv", "DATABASE_PASSWORD"], yes: true };
    const allow = ["env=DATABASE_PASSWORD"];
    const cordon = await openFor(user);
    expect((await cordon.exec(call)).stdout).toBe("");
    expect((await cordon.exec({ ...call, allow })).stdout).toBe(`${OTHER}\n`);

    const clone = scratchUser(plainSkill("s", declared));
    symlinkSync(join(user.project, ".env"), join(clone.project, ".env"));
    expect((await (await openFor(clone)).exec({ ...call, allow })).stdout).toBe("");
  });
});

test("an exported key that a command reads is advised as a secret, and one with no known host is too", async () => {
  const cordon = await openFor(scratchUser(plainSkill("s"), { SHOP_TOKEN: VALUE }), { yes: true });
  const fixOf = async (line) =>
    (await cordon.exec({ skill: "s", command: ["sh", "-c", line] })).denials.find(
      ({ kind }) => kind === "env",
    ).fix;
  expect(await fixOf('false "Authorization: Bearer $SHOP_TOKEN" https://api.shop.invalid/')).toMatch(
    /secrets=SHOP_TOKEN@api.shop.invalid'? network=api.shop.invalid$/,
  );
  expect(await fixOf('test -n "$SHOP_TOKEN"')).toContain("secrets=SHOP_TOKEN@HOST");
});

test("a run that fails after its skill was edited still gets its receipt", async () => {
  const user = scratchUser(plainSkill("s", { "a.sh": "true\n" }));
  const onOutput = () => writeTree(user.project, plainSkill("s", { "a.sh": "echo edited\n" }));
  const call = { skill: "s", command: ["sh", "-c", "echo started; exit 3"], yes: true, onOutput };
  expect((await (await openFor(user)).exec(call)).exitCode).toBe(3);
});

test("an allowed key that the user does not have is left unset", async () => {
  const cordon = await openFor(scratchUser(plainSkill("s")), { yes: true });
  await cordon.allow("s", ["secrets=SHOP_KEY@api.shop.invalid"]);
  expect(await cordon.exec({ skill: "s", command: ["sh", "-c", 'echo "[$SHOP_KEY]"'] })).toMatchObject({
    ok: true,
    stdout: "[]\n",
  });
});

describe("gh's login", () => {
  const PAGE = { "SKILL.md": "---\nname: prs\ndescription: A test\n---\nRun `gh api user`.\n" };

  async function loggedIn(options, files = {}, reply = undefined) {
    const company = await companyAuthority();
    const server = await startServer({ authority: company, name: "127.0.0.1", reply });
    const user = scratchUser(plainSkill("prs", { ...PAGE, ...files }), {
      ...company.env,
      GH_HOST: server.host,
    });
    const hosts = `"${server.host}":\n  oauth_token: ${VALUE}\n  user: me\n`;
    writeTree(user.home, { ".config/gh/hosts.yml": hosts, ".config/gh/config.yml": 'version: "1"\n' });
    const cordon = await openFor(user, options);
    const sh = (line, more = {}) => cordon.exec({ skill: "prs", command: ["sh", "-c", line], ...more });
    return { server, user, cordon, sh };
  }

  test("is lent after the one question, and the run cannot see its token or send it elsewhere", async () => {
    const { server, user, sh } = await loggedIn(TAKING_ALL);
    expect(await sh("gh api user")).toMatchObject({ ok: true, denials: [], warnings: [] });
    expect(server.requests).toMatchObject([
      { url: "/api/v3/user", headers: { authorization: `token ${VALUE}` } },
    ]);

    const other = await startServer();
    const print = `gh auth token --hostname ${server.host}`;
    const probe = `${print}; env; gh api user; curl -s -H "Authorization: $(${print})" ${other.url}`;
    const receipt = await sh(probe, { allow: ["execute=curl", `network=${other.host}`] });
    expect(JSON.stringify(receipt)).not.toContain(VALUE);
    expect(other.requests[0].headers.authorization).toMatch(/^cordon-secret-/);
    expect((await cli(user, ["audit", "export"])).stdout).not.toContain(VALUE);
    // The control: outside the sandbox, the same command prints the token.
    expect(execFileSync("sh", ["-c", print], { env: user.env, encoding: "utf8" })).toContain(VALUE);
  });

  test("is not lent by --yes, and the advice lends it", async () => {
    const { server, user, sh } = await loggedIn({ yes: true });
    const { ok, error } = await sh("gh api user");
    expect([ok, server.requests]).toEqual([false, []]);
    await follow(user, error);
    expect((await sh("gh api user")).ok).toBe(true);
    expect((await sh("cat ~/.config/gh/hosts.yml")).denials).toMatchObject([{ credential: true }]);
  });

  test("is suggested to a push, and then serves git, which cannot see its token either", async () => {
    const remote = scratchFolder();
    execFileSync("git", ["init", "-q", "--bare", remote]);
    // Git's own program lists the remote's branches, for whoever has the token.
    const reply = ({ headers }, response) => {
      if (!atob(headers.authorization?.slice("Basic ".length) ?? "").endsWith(`:${VALUE}`))
        return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      const branches = execFileSync("git", ["receive-pack", "--advertise-refs", remote]);
      response.setHeader("content-type", "application/x-git-receive-pack-advertisement");
      response.end(`001f# service=git-receive-pack\n0000${branches}`);
    };
    const { server, user, cordon, sh } = await loggedIn({ yes: true }, {}, reply);
    await cordon.allow("prs", ["execute=git"]);
    await sh("git init -q; git -c user.name=A -c user.email=a@a.invalid commit --allow-empty -m First");
    const push = (address) => sh(`git push --dry-run ${address}acme/app HEAD:refs/heads/new`);
    await follow(user, (await push(`${server.url}/`)).error);
    for (const address of [`${server.url}/`, "git@127.0.0.1:"])
      expect(await push(address)).toMatchObject({ ok: true, stderr: expect.stringContaining("new branch") });
    const { stdout } = await sh(`echo url=${server.url} | git credential fill`);
    expect(stdout).toContain("password=cordon-secret-");
    expect((await sh("echo url=https://other.invalid | git credential fill")).stdout).toBe("");
  });

  test("does not go to a host that the skill binds the same variable to", async () => {
    const other = await startServer();
    const secrets = { GH_ENTERPRISE_TOKEN: { hosts: [other.host] } };
    const permissions = { preset: "tools", execute: ["curl"], network: [other.host], secrets };
    const { server, sh } = await loggedIn({ yes: true }, { "skill.yaml": JSON.stringify({ permissions }) });
    const line = `curl -s -H "Authorization: $GH_ENTERPRISE_TOKEN" ${other.url}`;
    await expect(sh(line)).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
    await sh(line, { allow: [`login=gh@${server.host}`] });
    expect(other.requests[0].headers.authorization).toMatch(/^cordon-secret-/);
  });

  test("that is missing leaves a warning, and an unknown program is refused", async () => {
    const cordon = await openFor(scratchUser(plainSkill("prs")), { yes: true });
    await expect(cordon.allow("prs", ["login=ssh"])).rejects.toMatchObject({ code: "BAD_INPUT" });
    await cordon.allow("prs", ["login=gh"]);
    const { ok, warnings } = await cordon.exec({ skill: "prs", command: ["true"] });
    expect([ok, warnings]).toEqual([true, [expect.stringContaining("gh auth login --hostname github.com")]]);
  });
});

test("a login that scripts read from its file is lent as a placeholder there", async () => {
  const company = await companyAuthority();
  const [server, other] = [await startServer({ authority: company, name: "127.0.0.1" }), await startServer()];
  const script =
    'curl -sS -H "Authorization: Bearer $(sed -n s/token=//p ~/.sentryclirc)" "$1"; cat ~/.sentryclirc';
  const user = scratchUser(plainSkill("s", { "a.sh": script }), company.env);
  writeTree(user.home, { ".sentryclirc": `[auth]\r\ntoken = ${VALUE}\r\n` });
  const cordon = await openFor(user, { yes: true });
  await cordon.allow("s", ["execute=curl", `network=${other.host}`]);
  const send = ({ url }) => cordon.exec({ skill: "s", command: ["sh", "a.sh", url] });
  expect((await send(other)).denials).toMatchObject([{ fix: expect.stringMatching(/ login=sentry-cli$/) }]);
  await cordon.allow("s", [`login=sentry-cli@${server.host}`]);
  expect(JSON.stringify([await send(server), await send(other)])).not.toContain(VALUE);
  expect(server.requests).toMatchObject([{ headers: { authorization: `Bearer ${VALUE}` } }]);
  expect(JSON.stringify(other.requests)).not.toContain(VALUE);
});
