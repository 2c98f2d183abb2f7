// A value goes only to the skills and hosts that it was given for.
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, test } from "vitest";
import { coversHost } from "../../src/policy/index.js";
import { repository } from "../supply/sources.js";
import { cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { says, startModel } from "../swarm/providers.js";

const CALLER = `import os, urllib.request
def main(url):
    return urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": os.environ["KEY"]})).status`;

function skillFor(name, ...servers) {
  const hosts = servers.map(({ host }) => host);
  return pythonSkill(name, CALLER, { permissions: { network: hosts, secrets: { KEY: { hosts } } } });
}

const keysAt = ({ requests }) => requests.map(({ headers }) => headers.authorization);
const failure = (work) =>
  work.then(
    () => expect.unreachable(),
    (error) => error,
  );

/** Runs the first command of a fix, or the one after its remark. */
const follow = (user, line, input?) => cli(user, line.split("  #")[0].split(" ").slice(1), input);

async function withWeather(variables = {}) {
  const [first, second] = [await startServer(), await startServer()];
  const user = scratchUser(skillFor("weather", first), variables);
  const cordon = await openFor(user, { yes: true });
  const call = (skill, { url }, through = cordon) => through.run({ skill, input: { url } });
  return { first, second, user, cordon, call, add: (files) => writeTree(user.project, files) };
}

describe("a stored value", () => {
  test("does not go to a later skill, which gets its own by following the fix", async () => {
    const { first, second, user, cordon, call, add } = await withWeather();
    await cordon.setSecret("KEY", "weather-key");
    add(skillFor("notes", second));
    const { fix, message } = await failure(call("notes", second));
    expect(message).toContain(`weather at ${first.host}`);
    expect((await follow(user, fix, "notes-key")).code).toBe(0);
    await call("notes", second);
    await call("weather", first);
    expect([keysAt(first), keysAt(second)]).toEqual([["weather-key"], ["notes-key"]]);

    await cordon.removeSecret("KEY", { skills: ["notes"] });
    await expect(call("notes", second)).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
    expect((await cordon.secrets()).values).toEqual([
      { name: "KEY", skills: [join(user.project, ".agents/skills/weather")], hosts: [first.host] },
    ]);
    expect(readdirSync(join(user.env.CORDON_HOME, "secrets"))).toHaveLength(1);
  });

  test("is replaced by setting it again, unless the new one could be another service's", async () => {
    const { first, second, cordon, call, add } = await withWeather();
    await cordon.setSecret("KEY", "old");
    await cordon.setSecret("KEY", "new");
    add(skillFor("notes", second));
    await expect(cordon.setSecret("KEY", "notes-key")).rejects.toMatchObject({ code: "BAD_INPUT" });
    await call("weather", first);
    expect(keysAt(first)).toEqual(["new"]);
  });

  test("serves all the skills in view that use it for the same hosts, and a later one once allowed", async () => {
    const { first, user, cordon, call, add } = await withWeather();
    add(skillFor("forecast", first));
    await cordon.setSecret("KEY", "shared");
    await call("forecast", first);
    add(skillFor("later", first));
    const { fix } = await failure(call("later", first));
    await follow(user, fix.split("value: ")[1]);
    await call("later", first);
    expect(keysAt(first)).toEqual(["shared", "shared"]);
  });

  test("is not lent for another host, even by `allow` or a flag", async () => {
    const { second, cordon, call, add } = await withWeather();
    await cordon.setSecret("KEY", "weather-key");
    add(skillFor("notes", second));
    const allow = [`secrets=KEY@${second.host}`];
    await cordon.allow("notes", allow);
    await expect(call("notes", second)).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
    await expect(cordon.exec({ command: ["true"], allow })).rejects.toMatchObject({
      code: "REQUIREMENT_MISSING",
    });
  });

  test("does not follow an update to a new host until the user names that host", async () => {
    const { first, second, user, cordon, call, add } = await withWeather();
    await cordon.setSecret("KEY", "weather-key");
    add(skillFor("weather", first, second));
    const { fix } = await failure(call("weather", second));
    expect(keysAt(second)).toEqual([]);
    await follow(user, fix);
    await call("weather", second);
    expect(keysAt(second)).toEqual(["weather-key"]);
  });

  test("stays with its project when another has a skill of the same name", async () => {
    const { first, second, user, cordon, call } = await withWeather();
    await cordon.setSecret("KEY", "first-key");
    const project = writeTree(join(user.root, "other"), {});
    const other = await openFor({ ...user, project }, { yes: true });
    await expect(other.setSecret("KEY", "second-key")).rejects.toMatchObject({ code: "BAD_INPUT" });
    writeTree(project, skillFor("weather", second));
    await expect(call("weather", second, other)).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
    await other.setSecret("KEY", "second-key");
    await call("weather", second, other);
    await call("weather", first);
    expect([keysAt(first), keysAt(second)]).toEqual([["first-key"], ["second-key"]]);
  });

  test("is not inherited by a skill of the same name from another source", async () => {
    const { first, cordon, call } = await withWeather();
    const published = () =>
      repository({ ...skillFor("fetched", first), ".agents/skills/fetched/note": String(Math.random()) }).url;
    await cordon.add(published(), { yes: true });
    await cordon.setSecret("KEY", "key", { skills: ["fetched"] });
    await call("fetched", first);
    await cordon.remove(["fetched"]);
    await cordon.add(published(), { yes: true });
    await expect(call("fetched", first)).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
    expect(keysAt(first)).toEqual(["key"]);
  });

  test("that no skill used yet goes to only one of two that start together", async () => {
    const { first, second, user, cordon, call, add } = await withWeather();
    rmSync(join(user.project, ".agents"), { recursive: true });
    await cordon.setSecret("KEY", "key");
    add({ ...skillFor("weather", first), ...skillFor("notes", second) });
    await Promise.allSettled([call("weather", first), call("notes", second)]);
    expect([...keysAt(first), ...keysAt(second)]).toEqual(["key"]);
  });

  test("is never given as a plain variable", async () => {
    const { cordon } = await withWeather();
    await cordon.setSecret("KEY", "weather-key");
    const { stdout } = await cordon.exec({ command: ["sh", "-c", "echo [$KEY]"], allow: ["env=KEY"] });
    expect(stdout).toBe("[]\n");
  });

  test("goes to a swarm's model only if it was given for that host", async () => {
    const { user, cordon } = await withWeather();
    await cordon.setSecret("KEY", "weather-key");
    const { model, calls } = await startModel(() => says("done"));
    const plan = { goal: "Test", model: { ...model, secret: "KEY" }, agents: [{ name: "a" }] };
    const { error } = await cordon.swarmRun({ plan });
    await follow(user, error.fix, "model-key");
    await cordon.swarmRun({ plan });
    expect(calls.map(({ key }) => key)).toEqual(["model-key"]);
  });

  test("of the first release stays with the skills that were approved for it", async () => {
    const [first, second] = [await startServer(), await startServer()];
    const user = scratchUser({ ...skillFor("weather", first), ...skillFor("notes", second) });
    const home = user.env.CORDON_HOME;
    cpSync(join(import.meta.dirname, "../fixtures/format-1/state"), home, { recursive: true });
    writeTree(home, { "secrets/KEY": "old-key" });
    const database = new DatabaseSync(join(home, "cordon.db"));
    database
      .prepare("insert into approvals values ('sha256:0', ?, ?, '[]')")
      .run(
        join(user.project, ".agents/skills/weather"),
        JSON.stringify([{ key: "secrets", value: `KEY@${first.host},header=Authorization` }]),
      );
    database.close();
    const cordon = await openFor(user, { yes: true });
    await failure(cordon.run({ skill: "notes", input: { url: second.url } }));
    await cordon.run({ skill: "weather", input: { url: first.url } });
    expect([keysAt(first), keysAt(second)]).toEqual([["old-key"], []]);
  });
});

describe("an exported value", () => {
  test("serves any skill for the hosts that it first went to, and another host once allowed", async () => {
    const { first, second, user, call, add } = await withWeather({ KEY: "exported" });
    await call("weather", first);
    add({ ...skillFor("forecast", first), ...skillFor("notes", second) });
    await call("forecast", first);
    const { fix } = await failure(call("notes", second));
    expect([keysAt(first), keysAt(second)]).toEqual([["exported", "exported"], []]);
    await follow(user, fix.split("value: ")[1]);
    await call("notes", second);
    expect(keysAt(second)).toEqual(["exported"]);
  });

  test("wins over a stored one, unless that was stored for the skill by name", async () => {
    const { first, cordon, call } = await withWeather({ KEY: "exported" });
    await cordon.setSecret("KEY", "stored");
    await call("weather", first);
    await cordon.setSecret("KEY", "named", { skills: ["weather"] });
    await call("weather", first);
    expect(keysAt(first)).toEqual(["exported", "named"]);
  });
});

test.each([
  ["api.example.com", "api.example.com:443", true],
  ["api.example.com:443", "api.example.com", false],
  ["*.example.com", "eu.example.com", true],
  ["*.example.com", "*.eu.example.com:443", true],
  ["example.com", "*.example.com", false],
  ["*.example.com", "badexample.com", false],
  ["127.0.0.1:80", "127.0.0.1:81", false],
])("whether a value for %s may go to %s", (given, wanted, expected) => {
  expect(coversHost(given, wanted)).toBe(expected);
});
