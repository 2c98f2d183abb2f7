import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { cli, fixFor, openFor, scratchUser } from "../support/cordon.js";
import { companyAuthority, echo, startServer } from "../support/servers.js";

const VALUE = "decoy7f3a9cWordsOfNoKnownShape";
const ID = { name: "id", in: "path", required: true, schema: { type: "integer" } };
const DOCUMENT = {
  openapi: "3.0.3",
  security: [{ key: [] }],
  components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  paths: {
    "/pets/{id}": {
      parameters: [ID],
      get: { operationId: "getPet", responses: { 404: { description: "No such pet" } } },
      delete: { operationId: "deletePet" },
    },
  },
};

async function pets({
  reply = echo,
  network = undefined,
  document = JSON.stringify(DOCUMENT),
  askHost = undefined,
} = {}) {
  const authority = await companyAuthority();
  const server = await startServer({ authority, reply });
  const manifest = {
    name: "pets",
    openapi: { file: "api.json", server: server.url },
    permissions: {
      network: network ?? [server.host],
      secrets: { KEY: { hosts: [server.host], header: "X-Key" } },
    },
  };
  const user = scratchUser(
    { ".agents/skills/pets/skill.yaml": JSON.stringify(manifest), ".agents/skills/pets/api.json": document },
    { ...authority.env, KEY: VALUE },
  );
  const cordon = await openFor(user, { askHost });
  const run = (more = {}) =>
    cordon.run({ skill: "pets", tool: "getPet", input: { id: 7 }, yes: true, ...more });
  return { server, user, cordon, run };
}

test("operations are listed and shown as tools", async () => {
  const { cordon } = await pets();
  expect((await cordon.list()).skills).toMatchObject([{ tools: ["getPet", "deletePet"] }]);
  expect((await cordon.show("pets")).tools[0].inputSchema).toMatchObject({ required: ["id"] });
  expect((await cordon.validate(".agents/skills/pets")).ok).toBe(true);
});

test("a broken document is a problem of its skill, and does not stop the list", async () => {
  const { cordon, run } = await pets({ document: "{" });
  const problems = [
    { file: expect.stringMatching(/api\.json$/), message: expect.stringContaining("OpenAPI") },
  ];
  expect(await cordon.list()).toMatchObject({ skills: [], problems });
  expect(await cordon.validate(".agents/skills/pets")).toMatchObject({ ok: false, problems });
  await expect(run()).rejects.toMatchObject({ code: "INVALID_SKILL" });
});

test("a call is checked, approved, sent with its secret and audited", async () => {
  const { server, cordon, run } = await pets();
  await expect(run({ input: { id: "seven" } })).rejects.toMatchObject({ code: "BAD_INPUT" });
  await expect(run({ yes: false })).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  await expect(run({ tool: "deletePet", dryRun: true })).rejects.toMatchObject({ code: "BAD_INPUT" });
  expect(server.connections).toBe(0);

  const receipt = await run();
  expect(server.requests).toMatchObject([{ url: "/pets/7", headers: { "x-key": VALUE } }]);
  expect(receipt).toMatchObject({ ok: true, output: { status: 200 }, connections: [{ secrets: ["KEY"] }] });
  const log = await cordon.audit();
  expect(log.filter(({ runId }) => runId === receipt.id).map(({ event }) => event)).toEqual([
    "execution_started",
    "connection_allowed",
    "execution_completed",
  ]);
  expect(JSON.stringify([receipt, log])).not.toContain(VALUE);
});

test("a server that no permission names is denied, also after a redirect", async () => {
  const unnamed = await pets({ network: [] });
  expect((await unnamed.run()).error).toMatchObject({
    code: "NETWORK_DENIED",
    fix: fixFor("pets", `network=${unnamed.server.host}`),
  });
  const other = await startServer();
  const { run } = await pets({
    reply: (_, response) => response.writeHead(302, { location: other.url }).end(),
  });
  expect(await run()).toMatchObject({ error: { code: "NETWORK_DENIED" }, denials: [{ target: other.host }] });
  expect(unnamed.server.connections + other.connections).toBe(0);
});

test("a redirect to a new host waits for an answer, off the clock, and takes no secret there", async () => {
  const other = await startServer();
  const { run } = await pets({
    reply: (_, response) => response.writeHead(302, { location: other.url }).end(),
    askHost: () => sleep(3500, "once"),
  });
  expect(await run({ limits: { timeoutSeconds: 3 } })).toMatchObject({
    ok: true,
    asked: [{ answer: "once" }],
  });
  expect(JSON.stringify(other.requests)).not.toContain(VALUE);
});

test("a silent server meets the time limit, and a call can be cancelled", async () => {
  const { run } = await pets({ reply: () => {} });
  expect((await run({ limits: { timeoutSeconds: 0.2 } })).error.code).toBe("LIMIT_EXCEEDED");
  expect((await run({ signal: AbortSignal.timeout(200) })).error.code).toBe("CANCELLED");
  expect((await run({ signal: AbortSignal.abort() })).error.code).toBe("CANCELLED");
});

test("a reply too deep to pass on is an error", async () => {
  const body = "[".repeat(100_000) + "]".repeat(100_000);
  const { run } = await pets({
    reply: (_, response) => response.setHeader("content-type", "application/json").end(body),
  });
  expect(await run()).toMatchObject({ output: null, error: { code: "LIMIT_EXCEEDED" } });
});

test("the command shows an API's error with its reply", async () => {
  const { user } = await pets({ reply: (_, response) => response.writeHead(404).end("gone for a walk") });
  const { code, stdout, stderr } = await cli(user, ["run", "pets", "getPet", "-y", "--input", '{"id": 7}']);
  expect(code).toBe(1);
  expect(stderr).toContain("status 404: No such pet");
  expect(JSON.parse(stdout)).toMatchObject({ status: 404, body: "gone for a walk" });
});
