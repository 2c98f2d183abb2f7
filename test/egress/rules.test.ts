import { describe, expect, test } from "vitest";
import { companyAuthority, startServer } from "../support/servers.js";
import { received, startProxy } from "./support.js";

const VALUE = "decoy-value-7f3a9c";
const denied = (egress) => egress.endCall().filter(({ outcome }) => outcome === "denied");

describe("a host with only rules", () => {
  test("gets what was compared, over TLS too", async () => {
    const authority = await companyAuthority();
    const [plain, secure] = [await startServer(), await startServer({ authority })];
    const network = [plain, secure].map(({ host }) => `GET ${host}/a/*`);
    const { send, egress } = await startProxy({ network, env: authority.env });
    await send(`${plain.url}//x/../%61/./b?q=%2f..`);
    expect(plain.requests).toMatchObject([{ url: "/a/b?q=%2f.." }]);
    expect((await send(`${secure.url}/a/b`)).status).toBe(200);
    expect((await send(`${secure.url}/a/b?token=1`, { method: "DELETE" })).status).toBe(403);
    expect((await send(`${plain.url}/a/..;/b`)).status).toBe(403);
    expect([plain.connections, secure.connections]).toEqual([1, 1]);
    expect(denied(egress).map(({ request, pattern }) => [request, pattern])).toEqual([
      ["DELETE /a/b", `DELETE ${secure.host}/a/b`],
      ["GET", undefined],
    ]);
  });

  test("has each request on a connection checked, also after an offer to upgrade", async () => {
    const server = await startServer();
    const { tunnel } = await startProxy({ network: [`POST ${server.host}/a`] });
    const { socket } = await tunnel(server.host);
    socket.write("POST /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhi");
    socket.once("data", () => socket.write("POST /b HTTP/1.1\r\nContent-Length: 0\r\n\r\n"));
    expect(await received(socket)).toMatch(/^HTTP\/1.1 200.*HTTP\/1.1 403/s);
    expect(server.requests).toMatchObject([{ url: "/a", body: "hi" }]);
    expect(server.requests[0].headers.upgrade).toBeUndefined();
  });

  test.each(["SSH-2.0-client\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ""])(
    "gets no stream of %j",
    async (bytes) => {
      const server = await startServer();
      const { tunnel, egress } = await startProxy({
        network: [`${server.host}/**`],
        limits: { handshakeMs: 1000 },
      });
      const { socket } = await tunnel(server.host);
      socket.write(bytes);
      await received(socket);
      expect(server.connections).toBe(0);
      expect(denied(egress)).toMatchObject([
        { pattern: server.host, reason: expect.stringContaining("no HTTP") },
      ]);
    },
  );

  test("is not opened by another name for its address", async () => {
    const server = await startServer();
    const names = { "alias.test": ["127.0.0.1"] };
    const { send, tunnel } = await startProxy({ network: ["*", `GET ${server.host}/a`], names });
    for (const host of ["alias.test", "localhost", "127.0.0.1"]) {
      const { socket } = await tunnel(`${host}:${server.port}`);
      socket.write("GET /b HTTP/1.1\r\n\r\n");
      expect(await received(socket)).toContain("403");
    }
    expect(server.connections).toBe(0);
    expect((await send(`http://alias.test:${server.port}/a`)).status).toBe(200);
  });

  test("at a private address is offered the same rule for that address", async () => {
    const server = await startServer();
    const [names, url] = [{ "wiki.test": ["127.0.0.1"] }, `http://wiki.test:${server.port}/a/b`];
    const first = await startProxy({ network: ["GET wiki.test/a/*"], names });
    await first.send(url);
    const [{ pattern }] = denied(first.egress);
    expect(pattern).toBe(`GET ${server.host}/a/*`);
    const second = await startProxy({ network: ["GET wiki.test/a/*", pattern], names });
    expect((await second.send(url)).status).toBe(200);
  });

  test("is still subject to deniedHosts", async () => {
    const server = await startServer();
    const { tunnel } = await startProxy({ network: [`${server.host}/**`], deniedHosts: ["127.0.0.1"] });
    expect(await tunnel(server.host)).toMatchObject({
      status: 403,
      reason: expect.stringContaining("deniedHosts"),
    });
  });

  test("has a bounded record of refused requests", async () => {
    const server = await startServer();
    const { send, egress } = await startProxy({ network: [`${server.host}/a`] });
    for (let n = 0; n < 110; n += 1) await send(`${server.url}/${n}`);
    const record = denied(egress);
    expect(record).toHaveLength(101);
    expect(record.at(-1)).toMatchObject({ request: "(further requests)", count: 10 });
  });
});

test("beside a wider pattern, a secret goes only where a rule matches, and all replies are masked", async () => {
  const authority = await companyAuthority();
  const reply = (_request, response) => response.end(VALUE);
  const [server, otherPort] = [
    await startServer({ authority, name: "api.test", reply }),
    await startServer({ authority, name: "api.test" }),
  ];
  const { send, egress } = await startProxy({
    network: ["*.test", "127.0.0.1", `GET api.test:${server.port}/a/*`],
    names: { "api.test": ["127.0.0.1"] },
    secrets: { KEY: { hosts: ["api.test"] } },
    secretValues: { KEY: VALUE },
    env: authority.env,
  });
  const key = egress.placeholders.KEY;
  const get = (path, { port } = server) =>
    send(`https://api.test:${port}${path}`, { headers: { authorization: key } });
  for (const path of ["/a/b", "//other", "/a/b%2Fc"]) expect((await get(path)).body).toBe(key);
  await get("/a/b", otherPort);
  expect(
    [...server.requests, ...otherPort.requests].map(({ url, headers }) => [url, headers.authorization]),
  ).toEqual([
    ["/a/b", VALUE],
    ["//other", key],
    ["/a/b%2Fc", key],
    ["/a/b", key],
  ]);
  expect(egress.endCall()[0].withheld).toEqual({ name: "KEY", pattern: `GET api.test:${server.port}/other` });
});
