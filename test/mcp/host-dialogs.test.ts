import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { startServer } from "../support/servers.js";
import { CLIENTS, connect, declineAfterReading } from "./clients.js";

const choose = (allow) => ({ action: "accept", content: { allow } });

async function asking(reply, options = {}) {
  const server = await startServer();
  const user = withoutScan(scratchUser(fetchingSkill(), { CORDON_AUTO_APPROVE: "1" }));
  const answer = reply && vi.fn(reply);
  const agent = await connect(user, { answer, ...options });
  const fetch = (urls = [server.url], extra = undefined) => agent.call("web__main", { urls }, extra);
  return { ...agent, server, answer, fetch, cordon: await openFor(user) };
}

test.each(CLIENTS)("over %s, one run goes on through several questions", async (kind) => {
  const answers = ["once", "for this run", "no", "always"];
  const { server, answer, fetch, cordon } = await asking(() => choose(answers.shift()), { kind });
  const other = await startServer();
  const result = await fetch([server.url, server.url, server.url, other.url, other.url]);
  expect(result.output).toEqual([200, 200, 200, "denied", "denied"]);
  expect(result.asked.map((one) => one.answer)).toEqual(["once", "run", "no"]);
  expect(await cordon.audit({ event: "execution_started" })).toHaveLength(1);
  const [{ message, requestedSchema }] = answer.mock.calls[0];
  expect(message).toContain(
    `Allow a connection to ${server.host}, a server on this machine? The skill "web"`,
  );
  expect(requestedSchema.properties.allow.default).toBe("no");

  for (const _ of [1, 2]) expect((await fetch()).output).toEqual([200]);
  expect(answer).toHaveBeenCalledTimes(4);
  const [{ details }] = await cordon.audit({ event: "permission_allowed" });
  expect(details.decidedBy).toMatchObject({ channel: "mcp-dialog", personPresent: true });
});

test.each([
  ["has no elicitation", undefined, undefined],
  ["accepts an empty form", () => ({ action: "accept", content: {} }), "no"],
  ["declines by itself", () => ({ action: "decline" }), "none"],
  ["is dismissed", () => ({ action: "cancel" }), "none"],
  ["is declined by its person", declineAfterReading, "no"],
])("a client that %s allows nothing", async (_, reply, recorded) => {
  const { fetch, server } = await asking(reply);
  const { output, asked } = await fetch();
  expect([output, asked?.[0].answer, server.connections]).toEqual([["denied"], recorded, 0]);
});

const GIVES_UP = (url) =>
  `import urllib.request as r\ntry: r.urlopen("${url}", timeout=2)\nexcept OSError: print("gave up")`;

test("a run that ends takes its dialog back, where the revision allows that", async () => {
  const { call, server, client, answer } = await asking(() => {}, { kind: "stdio 2025" });
  let withdrawn: Promise<unknown> | undefined;
  client.setRequestHandler("elicitation/create", (request, { mcpReq }) => {
    answer(request.params);
    withdrawn = once(mcpReq.signal, "abort");
    return withdrawn.then(() => choose("once"));
  });
  const result = await call("execute_code", { language: "python", code: GIVES_UP(server.url) });
  expect(result).toMatchObject({ stdout: "gave up\n", asked: [{ answer: "none" }] });
  expect(answer.mock.calls[0][0].requestedSchema.properties.allow.enum).not.toContain("always");
  await withdrawn;
});

test("an answer that comes after the run has ended gets its result, and allows nothing", async () => {
  const { call, server, cordon } = await asking(async () => {
    while ((await cordon.audit({ event: "execution_completed" })).length === 0) await sleep(100);
    return choose("always");
  });
  const result = await call("run_command", {
    skill_name: "web",
    language: "python",
    code: GIVES_UP(server.url),
  });
  expect(result).toMatchObject({ stdout: "gave up\n", asked: [{ answer: "none" }] });
  expect((await cordon.allow("web", [])).allowed).toEqual([]);
});

test("no argument answers, and an answer with a made-up key runs nothing", async () => {
  const { client, call, server, cordon } = await asking(() => choose("no"));
  const input = { urls: [server.url] };
  expect((await call("run_skill", { skill_name: "web", input, askHost: "always" })).error.code).toBe(
    "BAD_INPUT",
  );
  const { content } = await client.callTool({
    ...{ name: "web__main", arguments: input },
    ...{ requestState: "host:made-up", inputResponses: { host: choose("always") } },
  });
  expect(JSON.parse(content[0].text).error.code).toBe("NOT_FOUND");
  expect(await cordon.audit({ event: "execution_started" })).toEqual([]);
});
