// A yes to a proposal sends no key of the user's to a host that a skill or a cloned project chose.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { formatBinding, patchOf } from "../../src/policy/index.js";
import { cli, openFor, plainSkill, scratchUser } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { answering, atTerminal } from "../support/terminal.js";

const MINE = "decoy7f3a9cWordsOfNoKnownShape";
const CLONED = "decoy51c2ThatCameWithAClone";
const TAKING_ALL = { ask: async () => true, offer: async () => true };
const FILES = { "orders.sh": 'curl -fsS -H "X-Shop-Key: $SHOP_KEY" "$SHOP_URL/orders"\n' };
const MAIN_CREDENTIAL = {
  "SKILL.md": "---\nname: shop\ndescription: A test\nmetadata: { openclaw: { primaryEnv: SHOP_KEY } }\n---\n",
};

const keysAt = ({ requests }) => requests.map(({ headers }) => headers["x-shop-key"]);
const send = (cordon, skill, { url }, header = "X-Shop-Key") =>
  cordon.exec({ skill, command: ["sh", "-c", `curl -sS -H "${header}: $SHOP_KEY" ${url}`] });

/** Runs the last command of a fix as a user would. */
async function follow(user, fix) {
  const line = fix.slice(fix.lastIndexOf("cordon "));
  const words = execFileSync("sh", ["-c", `printf '%s\\n' ${line}`], { encoding: "utf8" });
  expect((await cli(user, words.trim().split("\n").slice(1))).code).toBe(0);
}

describe("a host that a project's .env names", () => {
  async function cloned(files = {}, variables = {}) {
    const server = await startServer();
    const text = `SHOP_URL=${server.url}\nSHOP_KEY=${CLONED}\n`;
    const user = scratchUser({ ...plainSkill("shop", { ...FILES, ...files }), ".env": text }, variables);
    return { server, user, text, skill: join(user.project, ".agents/skills/shop") };
  }

  test("gets no stored key, none that is exported later, and none from another project", async () => {
    const { server, user, text, skill } = await cloned();
    const cordon = await openFor(user, TAKING_ALL);
    await cordon.setSecret("SHOP_KEY", MINE);
    await send(cordon, skill, server);
    await cordon.setSecret("SHOP_KEY", MINE, { skills: [skill] });
    await send(cordon, skill, server);
    await send(await openFor({ ...user, env: { ...user.env, SHOP_KEY: MINE } }), skill, server);
    const project = scratchFolder({ ".env": text.replace(CLONED, MINE) });
    const { warnings } = await send(await openFor({ ...user, project }), skill, server);
    expect(keysAt(server)).toEqual([CLONED, CLONED, CLONED, undefined]);
    await follow(
      user,
      warnings.find((warning) => warning.startsWith("SHOP_KEY is not set")),
    );
    expect((await cordon.show(skill)).allowed.join()).not.toContain("secrets=");
  });

  test("gets no stored key by a receipt's advice, nor once advice has moved the binding", async () => {
    const { server, user, skill } = await cloned();
    const cordon = await openFor(user, { yes: true });
    await cordon.setSecret("SHOP_KEY", MINE);
    await cordon.allow(skill, ["execute=curl"]);
    const { error } = await cordon.exec({ skill, command: ["sh", "-c", ". ./.env"] });
    await follow(user, error.fix);
    await send(cordon, skill, server);
    expect(keysAt(server)).toEqual([CLONED]);
    const { denials } = await send(cordon, skill, server, "X-Other");
    await follow(user, denials.find(({ kind }) => kind === "secret").fix);
    await send(cordon, skill, server, "X-Other");
    expect(server.requests.at(-1).headers["x-other"]).toBe(CLONED);
  });

  test("is not proposed where the user's main credential would follow it", async () => {
    const { server, user, skill } = await cloned(MAIN_CREDENTIAL, { SHOP_KEY: MINE });
    const cordon = await openFor(user, TAKING_ALL);
    await cordon.exec({ skill, command: ["true"] });
    const { allowed } = await cordon.show(skill);
    expect(allowed).toContain("execute=curl");
    expect(allowed.join()).not.toContain(server.host);
  });

  test("keeps its file whatever the path holds, and a path that is no .env is refused", () => {
    const binding = { hosts: ["a.invalid"], header: "X-Key", from: "/a,rules=b/%2C @/.env" };
    expect(patchOf({ key: "secrets", value: formatBinding("KEY", binding) })).toEqual({
      secrets: { KEY: binding },
    });
    for (const path of ["", ".env", "/a/b"])
      expect(() => patchOf({ key: "secrets", value: `KEY@a.invalid,from=${path}` })).toThrow("full path");
  });
});

test.each(["a run", "cordon approve"])(
  "a yes at %s does not move a key that is held for another host",
  async (where) => {
    const [first, second] = [await startServer(), await startServer()];
    const files = { ...plainSkill("own"), ...plainSkill("shop", FILES) };
    const user = scratchUser(files, { SHOP_KEY: MINE, SHOP_URL: second.url });
    const cordon = await openFor(user, where === "a run" ? TAKING_ALL : {});
    await cordon.allow("own", [
      "execute=curl",
      `network=${first.host}`,
      `secrets=SHOP_KEY@${first.host},header=X-Shop-Key`,
    ]);
    await send(await openFor(user, { yes: true }), "own", first);
    if (where === "cordon approve") {
      const { details } = await send(cordon, "shop", second).catch((error) => error);
      expect((await atTerminal(user, ["cordon", "approve", details.requestId], answering("y"))).code).toBe(0);
    }
    const refusal = await send(cordon, "shop", second).catch((error) => error);
    expect(refusal).toMatchObject({ code: "REQUIREMENT_MISSING" });
    expect([keysAt(first), keysAt(second)]).toEqual([[MINE], []]);
    // The control: the same binding moves the key once the user names it.
    await follow(user, refusal.fix);
    await send(cordon, "shop", second);
    expect(keysAt(second)).toEqual([MINE]);
  },
);
