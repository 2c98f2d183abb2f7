import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { apiSkill } from "../support/api-skill.js";
import { cli, fixFor, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { companyAuthority, startServer } from "../support/servers.js";
import { startWebSocketServer } from "../support/websocket-server.js";

const VALUE = "decoy-value-7f3a9c";
const manifest = (permissions) => plainSkill("web", { "skill.yaml": JSON.stringify({ permissions }) });

async function withSkill(permissions, variables = {}) {
  const user = withoutScan(scratchUser(manifest(permissions), { KEY: VALUE, ...variables }));
  const cordon = await openFor(user, { yes: true });
  return { user, cordon, exec: (command, more = {}) => cordon.exec({ skill: "web", command, ...more }) };
}

/** Sends each `METHOD URL` with the secret's placeholder, and prints the statuses. */
const requests = (...lines) => [
  ...["python", "-c"],
  `import os, sys, requests
for line in sys.argv[1:]:
    method, url = os.path.expandvars(line).split()
    print(requests.request(method, url, headers={"Authorization": os.environ.get("KEY")}).status_code, end=" ")`,
  ...lines,
];

describe("rules", () => {
  test("allow what they name over TLS, and each refusal has the command that lifts it", async () => {
    const authority = await companyAuthority();
    const reply = ({ url }, response) =>
      url.endsWith("/moved") ? response.writeHead(302, { location: "/admin" }).end() : response.end();
    const { url, host, requests: seen } = await startServer({ authority, reply });
    const { user, cordon, exec } = await withSkill({ network: [`get ${host}/repos/Me/*`] }, authority.env);
    const command = requests(
      `GET ${url}/repos/Me/a`,
      `POST ${url}/repos/Me/a?t=private`,
      `GET ${url}/repos/Me/moved`,
    );

    const { stdout, denials } = await exec(command);
    expect(stdout).toBe("200 403 403 ");
    expect(seen.map(({ url }) => url)).toEqual(["/repos/Me/a", "/repos/Me/moved"]);
    expect(denials).toMatchObject([
      { target: `POST ${host}/repos/Me/a`, fix: fixFor("web", `'network=POST ${host}/repos/Me/a'`) },
      { target: `GET ${host}/admin`, permission: `network=GET ${host}/admin` },
    ]);
    const log = (await cli(user, ["audit", "--json"])).stdout;
    for (const { fix } of denials) expect(log).toContain(fix);
    expect(JSON.stringify(denials)).not.toContain("private");

    await cordon.allow("web", [denials[0].permission]);
    expect(await exec(command, { allow: [denials[1].permission] })).toMatchObject({
      stdout: "200 200 200 ",
      denials: [],
    });
    expect((await cordon.revoke("web", [`network=post ${host}/repos/Me/a`])).allowed).toEqual([]);
    expect((await exec(command)).stdout).toBe("200 403 403 ");
  });

  test.each([
    ["curl", "-fsS", "--http2"],
    ["node", "-e", "fetch(process.argv[1]).then((reply) => process.exit(reply.ok ? 0 : 1))"],
  ])("hold for %s, which trusts Cordon's authority unasked", async (...client) => {
    const authority = await companyAuthority();
    const { url, host, requests: seen } = await startServer({ authority });
    const { exec } = await withSkill({ execute: ["curl"], network: [`GET ${host}/a`] }, authority.env);
    expect((await exec([...client, `${url}/a`])).ok).toBe(true);
    expect((await exec([...client, `${url}/b`])).ok).toBe(false);
    expect(seen).toMatchObject([{ url: "/a" }]);
  });

  test("keep a secret in a path out of the advice, which still works", async () => {
    const { url, host } = await startServer();
    const { exec } = await withSkill(
      { network: [`GET ${host}/a`], env: ["HOOK"], secrets: { KEY: { hosts: [host] } } },
      { HOOK: "decoy-hook-1234567" },
    );
    const command = requests(`POST ${url}/bot$KEY/$HOOK/send`);
    const { denials, connections } = await exec(command);
    expect(denials).toMatchObject([{ permission: `network=POST ${host}/*/*/send` }]);
    expect(connections).toMatchObject([{ request: "POST /*/*/send" }]);
    expect((await exec(command, { allow: [denials[0].permission] })).stdout).toBe("200 ");
  });

  test("confine a secret beside a wider pattern, and revoking the last one asks again", async () => {
    const server = await startServer();
    const user = scratchUser(manifest({ network: [server.host] }), { KEY: VALUE });
    const cordon = await openFor(withoutScan(user));
    const rule = `network=GET ${server.host}/a`;
    await cordon.allow("web", [`network=${server.host}`, rule, `secrets=KEY@${server.host}`]);
    const exec = () =>
      cordon.exec({ skill: "web", command: requests(`GET ${server.url}/a`, `GET ${server.url}/b`) });

    expect(await exec()).toMatchObject({
      stdout: "200 200 ",
      denials: [{ kind: "secret", target: "KEY", permission: `network=GET ${server.host}/b` }],
    });
    expect(server.requests.map(({ headers }) => headers.authorization === VALUE)).toEqual([true, false]);
    await cordon.revoke("web", [rule]);
    await expect(exec()).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  });

  test("hold for the redirects that Cordon follows for an OpenAPI tool", async () => {
    const reply = ({ url }, response) =>
      url === "/orders"
        ? response.writeHead(307, { location: "/orders/../v2?s=1" }).end()
        : response.end("ok");
    const server = await startServer({ reply });
    const user = scratchUser(apiSkill("shop", { url: server.url, host: `GET ${server.host}/orders/**` }));
    const cordon = await openFor(user, { yes: true });
    const call = (allow) => cordon.run({ skill: "shop", tool: "listOrders", input: {}, allow });

    const refused = await call([]);
    expect(refused.error).toMatchObject({
      code: "NETWORK_DENIED",
      fix: fixFor("shop", `'network=GET ${server.host}/v2'`),
    });
    expect(server.requests).toHaveLength(1);
    expect((await call([refused.denials[0].permission])).output).toMatchObject({ body: "ok" });
  });
});

/** Each opens a WebSocket with the secret's placeholder, says hello, and prints the answer. */
const CLIENTS = {
  "Node's ws": [
    ...["node", "-e"],
    `const socket = new (require("./ws"))(process.argv[1], { headers: { authorization: process.env.KEY ?? "none" } });
socket.on("open", () => socket.send("hello")).on("message", (data) => { console.log(String(data)); socket.close(); });`,
  ],
  "Python's websockets": [
    ...["python", "-c"],
    `import os, sys
from websockets.sync.client import connect
with connect(sys.argv[1], additional_headers={"Authorization": os.environ.get("KEY", "none")}) as socket:
    socket.send("hello")
    print(socket.recv())`,
  ],
};

describe.each(["ws", "wss"])("over %s", (scheme) => {
  describe.each(["a host", "a rule", "a rule and a secret"])("with %s", (how) => {
    test.each(Object.keys(CLIENTS))("%s talks to the server", async (client) => {
      const company = await companyAuthority();
      const onWebSocket = (socket, { headers: { authorization } }) =>
        socket.on("message", (data) => {
          socket.send(`${data} ${authorization.slice(0, 3)}`, { fin: false });
          socket.send(authorization.slice(3));
        });
      const server = await startWebSocketServer({
        onWebSocket,
        authority: scheme === "wss" ? company : undefined,
      });
      const hasSecret = how.includes("secret");
      const { user, exec } = await withSkill(
        {
          filesystem: "read",
          network: [how === "a host" ? server.host : `GET ${server.host}/live`],
          secrets: hasSecret ? { KEY: { hosts: [server.host] } } : {},
        },
        { ...company.env, ...(!hasSecret && { KEY: undefined }) },
      );
      cpSync("node_modules/ws", join(user.project, "ws"), { recursive: true });
      const open = (path) => exec([...CLIENTS[client], `${scheme}://${server.host}${path}`]);

      expect(await open("/live")).toMatchObject({
        ok: true,
        stdout: expect.stringMatching(hasSecret ? /^hello cordon-secret-\w+\n$/ : /^hello none\n$/),
      });
      expect(server.requests).toMatchObject([{ headers: { authorization: hasSecret ? VALUE : "none" } }]);
      if (how !== "a rule") return;
      expect(await open("/other")).toMatchObject({
        stderr: expect.stringContaining("403"),
        denials: [{ permission: expect.stringMatching(/^network=GET \S+\/other$/) }],
      });
    });
  });
});
