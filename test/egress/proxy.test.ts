import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { companyProxyFor } from "../../src/egress/company-proxy.js";
import { companyAuthority, listenOnLoopback, startServer } from "../support/servers.js";
import { received, startProxy } from "./support.js";

const GET = "GET /x HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";

function socksConnect(name, port, command = 1) {
  return Buffer.from([5, 1, 0, 5, command, 0, 3, name.length, ...Buffer.from(name), port >> 8, port & 255]);
}

describe("one port serves", () => {
  test("HTTP, with a body and without the proxy's own headers", async () => {
    const server = await startServer();
    const { send, egress } = await startProxy({ network: [server.host] });
    const headers = { "proxy-authorization": "x", "transfer-encoding": "chunked" };
    expect(
      (await send(`${server.url}/a/../b?c=%20`, { method: "DELETE", body: "hello", headers })).status,
    ).toBe(200);
    expect(server.requests).toMatchObject([
      { url: "/a/../b?c=%20", body: "hello", headers: { host: server.host } },
    ]);
    expect(server.requests[0].headers).not.toHaveProperty("proxy-authorization");
    expect(egress.endCall()).toEqual([{ target: server.host, outcome: "allowed", count: 1 }]);
  });

  test("CONNECT and SOCKS5, keeping bytes that were sent before the answer", async () => {
    const server = await startServer();
    const { open } = await startProxy({ network: [server.host] });
    const byConnect = open(`CONNECT ${server.host} HTTP/1.1\r\n\r\n${GET}`);
    expect(await received(byConnect)).toContain('"url":"/x"');
    const bySocks = open(Buffer.concat([socksConnect("localhost", server.port), Buffer.from(GET)]));
    expect(await received(bySocks)).toContain('"url":"/x"');
  });

  test("a large download, unchanged and after the answer, to a client that reads slowly", async () => {
    const sent = randomBytes(24 * 2 ** 20);
    const target = `127.0.0.1:${await listenOnLoopback(createServer((socket) => socket.end(sent)))}`;
    const { open } = await startProxy({ network: [target] });
    const chunks = [];
    for await (const chunk of open(`CONNECT ${target} HTTP/1.1\r\n\r\n`)) {
      if (chunks.push(chunk) % 20 === 0) await setTimeout(5);
    }
    const answer = Buffer.from("HTTP/1.1 200 Connection established\r\n\r\n");
    expect(Buffer.concat(chunks).equals(Buffer.concat([answer, sent]))).toBe(true);
  });

  test("a client that finishes sending before the reply", async () => {
    const shout = createServer({ allowHalfOpen: true }, (socket) => {
      let heard = "";
      socket.on("data", (chunk) => (heard += chunk)).on("end", () => socket.end(heard.toUpperCase()));
    });
    const target = `127.0.0.1:${await listenOnLoopback(shout)}`;
    const { open } = await startProxy({ network: [target] });
    const client = open(`CONNECT ${target} HTTP/1.1\r\n\r\n`);
    await once(client, "data");
    expect(await received(client.end("quiet"))).toBe("QUIET");
  });
});

test("a denial reaches neither the server nor the resolver, in any protocol, and is recorded", async () => {
  const { send, tunnel, open, egress, lookups } = await startProxy({ network: ["good.test"] });
  expect(await send("http://bad.test:8080/")).toMatchObject({
    status: 403,
    body: expect.stringContaining("bad.test"),
  });
  expect((await tunnel("bad.test:8080")).status).toBe(403);
  expect((await received(open(socksConnect("bad.test", 8080)))).charCodeAt(3)).toBe(2);
  expect(lookups).toEqual([]);
  expect(egress.endCall()).toMatchObject([{ outcome: "denied", count: 3, pattern: "bad.test:8080" }]);
  expect(egress.endCall()).toEqual([]);
});

test("a name is resolved once and connected to at the checked address", async () => {
  const server = await startServer();
  const names = { "api.test": ["127.0.0.1"] };
  const open = await startProxy({ network: true, names });
  expect((await open.send(`http://api.test:${server.port}/`)).status).toBe(403);
  expect(server.connections).toBe(0);

  const { send, lookups } = await startProxy({ network: ["api.test", server.host], names });
  for (const _ of [1, 2]) expect((await send(`http://api.test:${server.port}/`)).status).toBe(200);
  expect((await send("http://api.test:1/")).status).toBe(403);
  expect(lookups).toEqual(["api.test"]);
});

test("ending a call closes its tunnels, and the listener serves the next call", async () => {
  const server = await startServer();
  const { tunnel, send, open, egress, terms } = await startProxy({ network: [server.host] });
  const { socket } = await tunnel(server.host);
  expect(egress.endCall()).toHaveLength(1);
  expect(await received(socket)).toBe("");
  expect(await received(open(`CONNECT ${server.host} HTTP/1.1\r\n\r\n`))).toBe("");
  expect(server.connections).toBe(1);
  egress.beginCall(terms);
  await send(server.url);
  expect(egress.endCall()).toEqual([{ target: server.host, outcome: "allowed", count: 1 }]);
});

test("a lookup that is still under way when the call ends is recorded", async () => {
  const resolve = vi.fn(() => new Promise(() => {}));
  const { open, egress } = await startProxy({ network: ["slow.test"], resolve });
  open("CONNECT slow.test:443 HTTP/1.1\r\n\r\n");
  await vi.waitFor(() => expect(resolve).toHaveBeenCalled(), 10_000);
  expect(egress.endCall()).toMatchObject([{ target: "slow.test:443", outcome: "failed" }]);
});

describe("a company proxy", () => {
  async function companyProxy(behind) {
    const seen = [];
    const note = ({ method, url, headers }) => seen.push([method, url, headers["proxy-authorization"]]);
    const server = createHttpServer((request, response) => note(request) && response.end("via proxy"));
    server.on("connect", (request, client) => {
      note(request);
      if (!behind) return client.end("HTTP/1.1 407 Who are you\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(connect(behind.port, "127.0.0.1").on("error", () => {})).pipe(client);
    });
    return { seen, address: `http://me:p%40ss@127.0.0.1:${await listenOnLoopback(server)}` };
  }

  test("carries allowed traffic, with its login and the company's authority, and never denied traffic", async () => {
    const authority = await companyAuthority();
    const { seen, address } = await companyProxy(await startServer({ authority, name: "api.test" }));
    const env = { HTTPS_PROXY: address, http_proxy: address, ...authority.env };
    const { send, tunnel } = await startProxy({ network: ["api.test"], env });
    expect((await send("https://api.test/a")).body).toContain('"url":"/a"');
    expect((await send("http://api.test/b")).body).toBe("via proxy");
    expect((await tunnel("other.test:443")).status).toBe(403);
    const login = `Basic ${btoa("me:p@ss")}`;
    expect(seen).toEqual([
      ["CONNECT", "api.test:443", login],
      ["GET", "http://api.test/b", login],
    ]);
  });

  test("is sent a login with a bare percent sign as it was typed", () => {
    const env = { HTTPS_PROXY: "http://me:100%@proxy.test:3128" };
    const { headers } = companyProxyFor(env, "https", { host: "api.test", port: 443 }, []);
    expect(headers).toEqual({ "proxy-authorization": `Basic ${btoa("me:100%")}` });
  });

  test.each(["wiki", "wiki.internal", "app.localhost"])(
    "resolves %s only if a permission names it",
    async (name) => {
      const { seen, address } = await companyProxy();
      const env = { http_proxy: address };
      const anyPublic = await startProxy({ network: true, env });
      expect((await anyPublic.send(`http://${name}/`)).status).toBe(403);
      expect(anyPublic.egress.endCall()).toMatchObject([{ outcome: "denied", pattern: name }]);
      expect(seen).toEqual([]);
      expect((await (await startProxy({ network: [name], env })).send(`http://${name}/`)).status).toBe(200);
    },
  );

  test("that refuses is named, without its password", async () => {
    const env = { HTTPS_PROXY: (await companyProxy()).address };
    const { tunnel, egress } = await startProxy({ network: true, env });
    expect((await tunnel("api.test:443")).status).toBe(502);
    expect(egress.endCall()).toMatchObject([{ outcome: "failed", reason: "your proxy answered 407" }]);
  });

  test.each([
    ["*", false],
    ["corp.test", false],
    ["other.test, .CORP.test", false],
    ["*.corp.test:443", false],
    ["10.0.0.0/8", false],
    ["corp.test:80", true],
    ["orp.test,fd00::/8,::1", true],
  ])("with NO_PROXY=%s is used: %s", (NO_PROXY, used) => {
    const env = { ALL_PROXY: "proxy.test:3128", NO_PROXY };
    const proxy = companyProxyFor(env, "https", { host: "wiki.corp.test", port: 443 }, ["10.1.2.3"]);
    expect(proxy !== undefined).toBe(used);
  });
});

describe("bad clients and servers", () => {
  test("random bytes never stop the proxy", async () => {
    const server = await startServer();
    const { open, send } = await startProxy({ network: [server.host], limits: { handshakeMs: 200 } });
    const starts = [
      "",
      "\x05",
      "\x05\x01\x00\x05\x01\x00",
      "CONNECT ",
      "GET http://",
      `GET ${server.url}/ HTTP/1.1\r\n`,
    ];
    const samples = fc.sample(fc.tuple(fc.constantFrom(...starts), fc.uint8Array({ maxLength: 60 })), 150);
    await Promise.all(
      samples.map(([start, rest]) => received(open(Buffer.concat([Buffer.from(start), rest])).end())),
    );
    expect((await send(server.url)).status).toBe(200);
  });

  test.each([
    ["GET /relative HTTP/1.1\r\n\r\n", "400"],
    ["CONNECT no-port HTTP/1.1\r\n\r\n", "400"],
    [`GET http://a.test/ HTTP/1.1\r\nX: ${"x".repeat(2000)}\r\n\r\n`, "431"],
  ])("a malformed request %# is answered", async (request, status) => {
    const { open } = await startProxy({ limits: { headerBytes: 1024 } });
    expect(await received(open(request))).toContain(`HTTP/1.1 ${status}`);
  });

  test("SOCKS5 offers no BIND or UDP", async () => {
    const { open, lookups } = await startProxy({ network: true });
    for (const command of [2, 3])
      expect((await received(open(socksConnect("a.test", 53, command)))).charCodeAt(3)).toBe(7);
    expect(lookups).toEqual([]);
  });

  test("a client that drips its header is cut off", async () => {
    const { open } = await startProxy({ limits: { handshakeMs: 150 } });
    const client = open("GET http://a.test/ HTTP/1.1\r\nX: ");
    const drip = setInterval(() => client.write("x"), 20);
    expect(await received(client).finally(() => clearInterval(drip))).toBe("");
  });

  test("a silent server ends a request and a tunnel at the idle limit", async () => {
    const server = await startServer({ reply: () => {} });
    const { send, tunnel } = await startProxy({ network: [server.host], limits: { idleMs: 100 } });
    expect(await send(server.url)).toMatchObject({ status: 502, body: expect.stringContaining("silent") });
    expect(await received((await tunnel(server.host)).socket)).toBe("");
  });

  test.each([
    ["nonsense", "not HTTP\r\n\r\n"],
    ["an oversized header", `HTTP/1.1 200 OK\r\nX: ${"x".repeat(70_000)}\r\n\r\n`],
    ["an unasked upgrade", "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"],
    ["nothing", ""],
  ])("a server that answers with %s gives 502", async (_, answer) => {
    const target = `127.0.0.1:${await listenOnLoopback(createServer((socket) => socket.resume().end(answer)))}`;
    const { send } = await startProxy({ network: [target] });
    expect((await send(`http://${target}/`)).status).toBe(502);
  });

  test("an endless reply stops when the client leaves", async () => {
    let stopped: unknown;
    const reply = (_, response) => {
      stopped = once(response, "close");
      const more = () => response.write(Buffer.alloc(65_536), () => response.destroyed || setImmediate(more));
      more();
    };
    const server = await startServer({ reply });
    const { open } = await startProxy({ network: [server.host] });
    const client = open(`GET ${server.url}/ HTTP/1.1\r\n\r\n`);
    await once(client, "data");
    client.destroy();
    await expect(stopped).resolves.toEqual([]);
  });

  test("connections and pipelined requests past the limit are dropped", async () => {
    const server = await startServer({ reply: () => {} });
    const { open, tunnel } = await startProxy({ network: [server.host], limits: { connections: 2 } });
    expect(await received(open(`GET ${server.url}/ HTTP/1.1\r\n\r\n`.repeat(50)))).toBe("");
    expect(server.connections).toBeLessThanOrEqual(2);
    for (const _ of [1, 2]) expect((await tunnel(server.host)).status).toBe(200);
    expect(await received(open(`CONNECT ${server.host} HTTP/1.1\r\n\r\n`))).toBe("");
  });

  test("clients that leave cannot pile up connections that are still being opened", async () => {
    let opened = 0;
    const silent = await listenOnLoopback(createServer(() => (opened += 1)));
    const env = { HTTPS_PROXY: `127.0.0.1:${silent}` };
    const { open } = await startProxy({ network: ["api.test"], env, limits: { connections: 2 } });
    for (let tries = 0; tries < 6; tries += 1) {
      const client = open("CONNECT api.test:443 HTTP/1.1\r\n\r\n").resume();
      await vi.waitFor(() => expect(opened > tries || client.destroyed).toBe(true), 10_000);
      client.resetAndDestroy();
      await setTimeout(20);
    }
    expect(opened).toBe(2);
  });

  test("targets past the limit are refused and counted", async () => {
    const server = await startServer();
    const { tunnel, egress } = await startProxy({ network: [server.host], limits: { targets: 2 } });
    for (const target of ["a.test:1", "b.test:1", "c.test:1", server.host])
      expect((await tunnel(target)).status).toBe(403);
    expect(egress.endCall().map(({ count }) => count)).toEqual([1, 1, 2]);
  });
});
